// `npm start`: the Worker under `wrangler dev`, the examples, and one task.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ensureSecrets, findProvider, readSettings, type Settings, withProvider } from "../cli/common/settings.ts";
import { interruption, requireFreePort, startDevServer } from "../cli/local/dev-server.ts";
import type { Task } from "../harness/api.ts";
import { KeepingApi } from "../harness/keeping-api.ts";
import { narrate } from "../harness/narrate.ts";
import { startShop } from "../harness/shop/backend.ts";
import { invoicesScript } from "../harness/shop/collector.ts";
import { startShopPage } from "../harness/shop/page.ts";
import { shopScript } from "../harness/shop/script.ts";
import { teamsScript } from "../harness/teams/script.ts";
import { ROOT } from "../harness/wrangler.ts";
import { DEFAULT_CLAUDE, readProvider } from "../src/adapters/deployment/settings.ts";
import { messageOf } from "../src/lib/result.ts";
import { startStandIn } from "../testing/stand-in/index.ts";
import { loadExamples } from "./examples.ts";

const DEV_VARS = join(ROOT, ".dev.vars");
const LOADED = join(ROOT, ".wrangler", "state", "examples.json");
// A task keeps the addresses that its run began with, so these stay the same across restarts when they can.
const SHOP_PORT = 8701;
const STAND_IN_PORT = 8702;
const SHOP_PAGE_PORT = 8703;
const STAND_IN = {
  model: "stand-in",
  profile: "openai",
  api: "chat",
  price: { input: 1, cached_input: 0.1, output: 5 },
};
const STAND_IN_NOTICE = `Model: a STAND-IN, not a language model. It follows a few fixed rules, and its prices are made up.
  For a real one, set ANTHROPIC_API_KEY, or else OPENAI_API_KEY and MODEL (and OPENAI_BASE_URL,
  unless it is OpenAI's), in the environment or in .dev.vars.`;

async function preferringPort<T>(port: number, start: (port: number) => Promise<T>): Promise<T> {
  return start(port).catch(() => start(0));
}

async function chooseModel(file: Settings): Promise<{ settings: Settings; isStandIn: boolean }> {
  const provider = findProvider(process.env, file);
  if (provider) {
    const { prefix, baseUrl } = readProvider(provider.settings);
    const { MODEL = prefix === "ANTHROPIC" ? DEFAULT_CLAUDE : "the default" } = provider.settings;
    const host = URL.parse(baseUrl)?.host ?? baseUrl;
    console.log(`Model: ${MODEL} at ${host}, with the address and key from ${provider.source}.`);
    return { settings: provider.settings, isStandIn: false };
  }
  console.log(STAND_IN_NOTICE);
  const { url } = await preferringPort(STAND_IN_PORT, (port) =>
    startStandIn({
      script: (request) => teamsScript(request) ?? invoicesScript(request) ?? shopScript(request),
      record: false,
      port,
    }),
  );
  return {
    settings: { OPENAI_BASE_URL: url, OPENAI_API_KEY: "no-key-needed", MODEL: STAND_IN.model },
    isStandIn: true,
  };
}

function invitation(url: string, key: string, shopPage: string): string {
  const body = JSON.stringify({ agent: "support", user: "ada", input: "Please refund order A1002." });
  // cmd.exe knows only double quotes.
  const quoted = process.platform === "win32" ? JSON.stringify(body) : `'${body}'`;
  return `
Reins is running at ${url}. This link opens the console, signed in:

  ${url}/#key=${encodeURIComponent(key)}

This one opens a shop, where you chat as its customer:

  ${shopPage}

Or try:

  curl "${url}/v1/tasks?wait=60" -H "Authorization: Bearer ${key}" -H "Content-Type: application/json" -d ${quoted}

A1003 waits for an approval, A1004 is outside the policy, and the user "li" has B2001.
The agent "collector" and the workflows "report" and "checklist" are loaded too: see docs/guides. Press Ctrl+C to stop.`;
}

/** Gives no task if an edit of the user's keeps the example from starting. */
async function runExample(api: KeepingApi, shopUrl: string, isStandIn: boolean): Promise<Task | undefined> {
  if (isStandIn) await api.send("PUT", "/v1/models/stand-in", STAND_IN);
  await loadExamples(api, shopUrl, isStandIn ? { model: STAND_IN.model } : {});
  const input = "My kettle leaks. Can I get my money back for order A1001?";
  const run = (): Promise<Task> => narrate(api, { agent: "support", user: "ada", input });
  if (api.notes.length === 0) return run();
  console.log(
    `\n${api.notes.join("\n")}\nTo start again from the examples' files, stop this and delete .wrangler/state.`,
  );
  for await (const { name, model } of api.client.list<{ name: string; model?: string }>("/v1/agents")) {
    if (!isStandIn && model === STAND_IN.model)
      console.log(`The agent ${name} still has \`model: ${model}\`. Take that line out to use your provider.`);
  }
  return run().catch((error: unknown) => void console.log(`\nThe example did not run: ${messageOf(error)}`));
}

async function main(): Promise<number> {
  const { values: flags } = parseArgs({ options: { once: { type: "boolean" }, port: { type: "string" } } });
  const interrupted = interruption().then(() => (flags.once ? 1 : 0));

  if (flags.port) await requireFreePort(flags.port);
  ensureSecrets(DEV_VARS);
  const file = readSettings(DEV_VARS);
  const key = file.ADMIN_KEY ?? "";
  const model = await chooseModel(file);
  // The shop listens first: tasks left by an earlier start call it as soon as the Worker is up.
  const secret = Promise.withResolvers<string>();
  const shop = await preferringPort(SHOP_PORT, (port) => startShop(secret.promise, port));
  const settings = { ...withProvider(file, model.settings), ALLOW_PRIVATE_URLS: "true" };
  const server = startDevServer({ project: ROOT, settings, port: flags.port });

  const demonstrate = async (): Promise<number> => {
    const api = new KeepingApi(await server.ready, key, LOADED);
    secret.resolve(await api.toolSecret());
    const task = await runExample(api, shop.url, model.isStandIn);
    if (flags.once) return task?.status === "completed" ? 0 : 1;
    const page = await preferringPort(SHOP_PAGE_PORT, (port) => startShopPage(api, port));
    console.log(invitation(api.url, key, page.url));
    return interrupted;
  };
  try {
    return await Promise.race([interrupted, demonstrate(), server.crashed]);
  } finally {
    await server.stop();
  }
}

// An explicit exit, since the shop and the stand-in are still listening.
process.exit(
  await main().catch((error: unknown) => {
    console.error(`reins: ${messageOf(error)}`);
    return 1;
  }),
);
