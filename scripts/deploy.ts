// Usage: npm run deploy -- [--env NAME] [--location PLACE] [--dry-run] [--new-secrets-key]
import { join } from "node:path";
import { parseArgs } from "node:util";
import { unstable_readConfig } from "wrangler";
import { ask } from "../cli/common/prompt.ts";
import { CONFIG, ROOT, WRANGLER } from "../harness/wrangler.ts";
import { messageOf } from "../src/lib/result.ts";
import { deploy } from "./deploy-steps.ts";

try {
  // No other flag is passed on: --name, for one, makes `secret list` and `deploy` mean different Workers under --env.
  const { values: flags } = parseArgs({
    options: {
      env: { type: "string" },
      location: { type: "string" },
      "dry-run": { type: "boolean" },
      "new-secrets-key": { type: "boolean" },
    },
  });
  const {
    name = "",
    vars,
    d1_databases,
  } = unstable_readConfig({ config: CONFIG, env: flags.env }, { hideWarnings: true });
  await deploy({
    wrangler: WRANGLER,
    target: ["--config", CONFIG, ...(flags.env ? ["--env", flags.env] : [])],
    name,
    variables: Object.keys(vars),
    databases: d1_databases,
    location: flags.location,
    taskLocation: String(vars.TASK_LOCATION_HINT ?? ""),
    ask: process.stdin.isTTY && !process.env.CI ? ask : undefined,
    keyFile: join(ROOT, ".deploy", `${name}.env`),
    dryRun: flags["dry-run"] === true,
    newSecretsKey: flags["new-secrets-key"] === true,
    say: console.log,
  });
} catch (error) {
  console.error(`reins: ${messageOf(error)}`);
  process.exitCode = 1;
}
