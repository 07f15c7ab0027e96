// A STAND-IN for wrangler, which asks Cloudflare nothing. It keeps an "account" in the file that follows --config, and
// prints what wrangler 4.173's source prints. deploy.test.ts checks those words against the real one.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";

const args = process.argv.slice(2);
const flag = (name) => (args.includes(name) ? args[args.indexOf(name) + 1] : undefined);
const account = JSON.parse(readFileSync(flag("--config"), "utf8"));
account.commands.push(
  args
    .slice(
      0,
      args.findIndex((arg) => arg.startsWith("--")),
    )
    .join(" "),
);

function fail(message) {
  console.error(`\u001b[31m✘ [ERROR]\u001b[0m ${message}`);
  process.exitCode = 1;
}

if (args[0] === "secret") {
  if (account.listError) fail(account.listError);
  else if (account.listOutput !== undefined) console.log(account.listOutput);
  else if (!account.secrets)
    fail('Worker "reins" not found.\n\nIf this is a new Worker, run `wrangler deploy` first to create it.');
  else
    console.log(
      JSON.stringify(
        Object.keys(account.secrets).map((name) => ({ name, type: "secret_text" })),
        null,
        "  ",
      ),
    );
} else if (args[0] === "d1") {
  if (account.d1Fails === args[1]) fail("Authentication error [code: 10000]");
  else if (args[1] === "create") account.databases[args[2]] = flag("--location");
  else
    console.log(
      JSON.stringify(
        Object.keys(account.databases).map((name) => ({ uuid: "0", name })),
        null,
        2,
      ),
    );
} else if (account.deploy === "fails") process.exitCode = 1;
else if (account.deploy !== "declined" && !args.includes("--dry-run")) {
  if (!account.lags) account.variable = flag("--var");
  account.secretsFile = flag("--secrets-file");
  account.secrets = {
    ...account.secrets,
    ...(account.secretsFile && JSON.parse(readFileSync(account.secretsFile, "utf8"))),
  };
  const entries = [{ type: "wrangler-session" }, { type: "deploy", targets: ["schedule: * * * * *", account.url] }];
  for (const entry of entries) appendFileSync(process.env.WRANGLER_OUTPUT_FILE_PATH, `${JSON.stringify(entry)}\n`);
}
writeFileSync(flag("--config"), JSON.stringify(account));
