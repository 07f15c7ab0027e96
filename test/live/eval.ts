// The shop's dataset on a real model, through `reins eval`. Arguments go to that command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Api } from "../../examples/api.ts";
import { loadShop } from "../../examples/shop/load.ts";
import { findProvider, readSettings } from "../../scripts/local-settings.ts";
import { bundle, startWorker } from "../../scripts/runtime.ts";
import { ROOT } from "../../scripts/wrangler.ts";
import { randomHex } from "../../src/common/hash.ts";

const provider = findProvider(process.env, readSettings(join(ROOT, ".dev.vars")))?.settings;
if (!provider?.MODEL) {
  console.error(
    "Set MODEL, and OPENAI_BASE_URL or OPENAI_API_KEY, in the environment or .dev.vars (docs/real-model.md).",
  );
  process.exit(1);
}

const ADMIN_KEY = randomHex(24);
const vars = { ...provider, ADMIN_KEY, SECRETS_KEY: randomHex(24), ALLOW_PRIVATE_URLS: "true" };
const worker = await startWorker({ bundle: await bundle("src/index.ts"), vars, directFetch: true });
try {
  const api = new Api(worker.url, ADMIN_KEY);
  // A model on a small CPU can take minutes to read its first prompt.
  await api.send("PUT", "/v1/models/live", { model: provider.MODEL, timeout_s: 600, params: { max_tokens: 300 } });
  // The dataset mocks every tool, so nothing is sent to this address.
  await loadShop(api, worker.url, { model: "live", limits: { max_steps: 8, timeout_s: 1800 } });
  const dataset = join(ROOT, "examples/shop/evals/support.yaml");
  const args = [
    join(ROOT, "cli/main.ts"),
    "eval",
    dataset,
    "--agent",
    "support",
    "--concurrency",
    "1",
    ...process.argv.slice(2),
  ];
  const env = { ...process.env, REINS_URL: worker.url, REINS_KEY: ADMIN_KEY };
  [process.exitCode] = await once(spawn(process.execPath, args, { env, stdio: "inherit" }), "exit");
} finally {
  await worker.close();
}
