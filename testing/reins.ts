import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, onTestFinished, TestRunner } from "vitest";
import { apply, readToApply } from "../cli/commands/apply.ts";
import { describeRemark } from "../cli/definitions/source.ts";
import { findReins } from "../cli/local/mount.ts";
import { ReinsClient } from "../client/index.ts";
import { randomHex } from "../src/lib/random.ts";
import { backgroundReply } from "./background.ts";
import { type Fetch, network } from "./network.ts";
import { describeRequest, Script, type ScriptedModel, type ScriptedReply } from "./script.ts";
import { type ScriptReply, type SeenRequest, startStandIn } from "./stand-in/index.ts";
import { type LocalWorker, startWorker } from "./worker.ts";

export interface LocalReinsOptions {
  /** The path of wrangler's configuration. By default, the one that wrangler finds from the current folder. */
  config?: string;
  /** The one that `createReins` was given. */
  basePath?: string;
  /** A folder of definitions to apply, as `reins apply` would. */
  folder?: string;
  /** The Worker's variables and secrets, over those of the configuration. .dev.vars is never read. */
  vars?: Record<string, string>;
  /** The stored secrets that definitions name as `${secrets.NAME}`. */
  secrets?: Record<string, string>;
  /** Answers the Worker's requests to other servers. One that it leaves unanswered may go only to loopback. */
  fetch?: Fetch;
}

export interface LocalReins<Env = Record<string, unknown>> {
  /** Has every scope in the tenant `default`. */
  client: ReinsClient;
  /** The Worker's origin, without the base path. */
  url: string;
  /** The Worker's bindings. */
  env: Env;
  /** Needed only after a start in a hook. Otherwise it is closed as the test or the file ends. */
  close(): Promise<void>;
}

/** The price is made up, and lets an agent with a budget or a cost limit run. */
const MODEL = { model: "scripted", price: { input: 1, output: 5 } };
const PROVIDER_VARS = ["OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "MODEL"];
/** How long the end of a test waits for the tasks that it left running. */
const SETTLE_MS = 3000;
/** A task that has only just started may not be in the list yet. */
const LISTED_MS = 500;

/** The script in use, and what has gone wrong since the last check. */
class Session {
  script: Script | undefined;
  closing: Promise<void> | undefined;
  readonly faults: unknown[] = [];

  async answer({ model, system, messages, tools }: SeenRequest): Promise<ScriptReply> {
    const request = { model, system, messages, tools };
    try {
      const reply = backgroundReply(system) ?? (await this.script?.answer(request));
      if (reply !== undefined) return reply;
      throw new Error(`The model has no script. Call scriptedModel first. It was asked:\n${describeRequest(request)}`);
    } catch (error) {
      this.faults.push(error);
      // Not a 500, which would be retried.
      return { status: 400, error: "The test's script has no reply to this request." };
    }
  }

  /** Later faults mostly follow from the first. */
  check(): void {
    const faults = this.faults.splice(0);
    if (faults.length > 0) throw faults[0];
  }
}

const sessions = new WeakMap<object, Session>();

/** Lets running tasks come to rest, and cancels those that do not or that sleep, so that none takes the next test's replies. */
async function settle({ tasks }: ReinsClient): Promise<void> {
  const signal = AbortSignal.timeout(SETTLE_MS);
  for await (const { id } of tasks.list({ status: "running", top_level: true }))
    await tasks.wait(id, { signal }).catch(() => tasks.cancel(id).catch(() => {}));
  for await (const { task_id } of tasks.pending({ kind: "timer" })) await tasks.cancel(task_id).catch(() => {});
}

async function load(client: ReinsClient, { folder, secrets = {} }: LocalReinsOptions): Promise<void> {
  for (const name of ["default", "fast"]) await client.request("PUT", `/v1/models/${name}`, { body: MODEL });
  for (const [name, value] of Object.entries(secrets))
    await client.request("PUT", `/v1/secrets/${encodeURIComponent(name)}`, { body: { value } });
  if (folder === undefined) return;
  const { errors } = await apply(readToApply(folder), () => client, false);
  const text = errors.map(describeRemark).join("\n");
  if (text) throw new Error(text.replace(/Store it with `reins secrets set \w+`/g, "Give it in the option `secrets`"));
}

/** Starts the project's Worker on workerd, with empty storage and a model that only follows `scriptedModel`. */
export async function startReins<Env = Record<string, unknown>>(
  options: LocalReinsOptions = {},
): Promise<LocalReins<Env>> {
  const fixed = PROVIDER_VARS.find((name) => options.vars?.[name] !== undefined);
  if (fixed) throw new TypeError(`\`vars\` cannot set ${fixed}, since the model of a test is the script.`);
  const isInTest = TestRunner.getCurrentTest() !== undefined;
  const session = new Session();
  const onFault = (error: unknown): void => void session.faults.push(error);
  const model = await startStandIn({
    script: (request) => session.answer(request),
    onRefusal: ({ message }) => onFault(new Error(`The scripted model refused a request: ${message}`)),
    record: false,
    cache: false,
  });
  let worker: LocalWorker | undefined;
  const stop = (): Promise<void> => {
    session.closing ??= Promise.resolve(worker?.close()).finally(model.close);
    return session.closing;
  };
  const close = (): Promise<void> => stop().then(() => session.check());

  try {
    const key = options.vars?.ADMIN_KEY ?? randomHex(24);
    const vars = {
      SECRETS_KEY: randomHex(24),
      ALLOW_PRIVATE_URLS: "true",
      OTEL_EXPORTER_OTLP_ENDPOINT: "",
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "",
      ...options.vars,
      ADMIN_KEY: key,
      OPENAI_BASE_URL: model.url,
      OPENAI_API_KEY: "no-key-in-a-test",
      ANTHROPIC_API_KEY: "",
      MODEL: MODEL.model,
    };
    worker = await startWorker({ config: options.config, vars, outbound: network(model.url, options.fetch, onFault) });
    const client = new ReinsClient({ url: await findReins(worker.origin, options.basePath ?? "", "`basePath`"), key });
    await load(client, options);

    if (isInTest) onTestFinished(close);
    else {
      // For a test with no script. One that has a script is checked after its tasks have come to rest.
      afterEach(() => (session.script ? undefined : session.check()));
      afterAll(close);
    }
    const reins = { client, url: worker.origin, env: worker.env as Env, close };
    sessions.set(reins, session);
    return reins;
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Gives the model its replies for the current test, which fails unless each is asked for and no more are. */
export function scriptedModel(reins: LocalReins<unknown>, replies: readonly ScriptedReply[]): ScriptedModel {
  const session = sessions.get(reins);
  if (!session) throw new TypeError("scriptedModel(reins, replies) takes what `await startReins()` gave.");
  if (!TestRunner.getCurrentTest()) throw new Error("Call scriptedModel inside a test, since it ends with that test.");
  if (session.script)
    throw new Error("This Reins has a script already. A test has one, and tests that share a Reins cannot overlap.");
  const script = new Script(replies);
  session.script = script;
  onTestFinished(async () => {
    try {
      // The test may have closed the Worker.
      if (!session.closing) await settle(reins.client);
      if (!session.closing && script.leftOver()) await sleep(LISTED_MS).then(() => settle(reins.client));
    } finally {
      session.script = undefined;
    }
    session.check();
    const leftOver = script.leftOver();
    if (leftOver) throw leftOver;
  });
  return script;
}
