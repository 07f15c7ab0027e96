// The user's Worker on workerd, built by the user's own wrangler.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type * as Wrangler from "wrangler";
import { QUIET, wranglerOf } from "../cli/local/wrangler.ts";
import { messageOf } from "../src/lib/result.ts";

export interface WorkerOptions {
  /** Without it, wrangler looks for its configuration from the current folder up. */
  config: string | undefined;
  vars: Record<string, string>;
  /** Takes every request that the Worker sends. */
  outbound(request: Request): Promise<Response>;
}

export interface LocalWorker {
  origin: string;
  env: unknown;
  close(): Promise<void>;
}

/** Headers that Node's `fetch` sets for itself, and Miniflare's own. */
const OF_THE_HOP = /^(?:host|content-length|transfer-encoding|mf-.*)$/;

interface Database {
  prepare(sql: string): unknown;
  batch(statements: unknown[]): Promise<unknown>;
}

/** The files of each D1 binding's `migrations_dir`, in order. Reins makes its own tables. */
async function migrate(wrangler: typeof Wrangler, config: Wrangler.Unstable_Config, env: unknown): Promise<void> {
  const own = /^(?:DB|TRACES_DB|REINS_DB_\d+)$/;
  const hasOthers = config.d1_databases.some(({ binding }: { binding: string }) => !own.test(binding));
  for (const { binding, migrations_dir } of config.d1_databases) {
    // The default folder is for the app's database, if it has one apart from those of Reins.
    if (!migrations_dir && hasOthers && own.test(binding)) continue;
    const folder = resolve(dirname(config.configPath ?? ""), migrations_dir ?? "migrations");
    const db = (env as Record<string, Database>)[binding];
    if (!db || !existsSync(folder)) continue;
    const files = readdirSync(folder).filter((file) => file.endsWith(".sql"));
    for (const file of files.sort(new Intl.Collator("en", { numeric: true }).compare)) {
      const statements = wrangler.unstable_splitSqlQuery(readFileSync(join(folder, file), "utf8"));
      if (statements.length === 0) continue;
      await db.batch(statements.map((sql) => db.prepare(sql))).catch((error: unknown) => {
        throw new Error(`${join(folder, file)} failed on ${binding}: ${messageOf(error)}`);
      });
    }
  }
}

/** Wrangler reports a failed build or start only as an event, and its `ready` does not wait for the Worker. */
function started({ raw }: Awaited<ReturnType<typeof Wrangler.unstable_startWorker>>): Promise<void> {
  return new Promise((done, reject) => {
    raw.once("reloadComplete", () => done());
    for (const event of ["error", "buildFailed"])
      raw.once(event, (failure: { cause?: unknown }) => reject(failure.cause ?? failure));
  });
}

/** Its storage is temporary, no binding is remote, and no setting comes from .dev.vars, .env or the shell. */
export async function startWorker({ config: path, vars, outbound }: WorkerOptions): Promise<LocalWorker> {
  for (const [name, value] of Object.entries(QUIET)) process.env[name] ??= value;
  // Else wrangler can be told to hand the Worker the whole environment, with the keys in it.
  process.env.CLOUDFLARE_LOAD_DEV_VARS_FROM_DOT_ENV = "false";
  const wrangler: typeof Wrangler = createRequire(import.meta.url)(wranglerOf(path ? dirname(path) : "."));
  const config = wrangler.unstable_readConfig({ config: path }, { hideWarnings: true });
  if (!config.configPath)
    throw new Error(`There is no wrangler.toml or wrangler.jsonc in ${resolve()}. Give its path as \`config\`.`);
  // The secrets that the configuration requires get made-up values.
  const required = (config.secrets?.required ?? []).map((name: string) => [name, `test-${name}`]);
  const values = Object.entries<string>({ ...Object.fromEntries(required), ...vars });

  let uncaught: string | undefined;
  const worker = await wrangler.unstable_startWorker({
    config: config.configPath,
    // With an empty list, wrangler would read .dev.vars.
    envFiles: [join(import.meta.dirname, "no-such-file.env")],
    bindings: Object.fromEntries(values.map(([name, value]) => [name, { type: "plain_text", value }])),
    dev: {
      server: { hostname: "127.0.0.1", port: 0 },
      remote: false,
      persist: false,
      watch: false,
      inspector: false,
      inferOriginFromRoutes: false,
      logLevel: "none",
      structuredLogsHandler: ({ level, message }) => {
        uncaught ??= /Uncaught .*/s.exec(message)?.[0];
        console[level === "error" ? "error" : "log"](message);
      },
      // Miniflare has Request and Response classes of its own.
      outboundService: async (sent: Request) => {
        const body = sent.body && (await sent.arrayBuffer());
        const headers = [...sent.headers].filter(([name]) => !OF_THE_HOP.test(name));
        return outbound(new Request(sent.url, { method: sent.method, headers, body }));
      },
    },
  });
  try {
    await started(worker);
    const env = await worker.raw.runtimes[0]?.mf?.getBindings();
    await migrate(wrangler, config, env);
    return { origin: (await worker.url).origin, env, close: () => worker.dispose() };
  } catch (error) {
    await worker.dispose().catch(() => {});
    // Wrangler's own error blames the runtime for a mistake in the Worker's code.
    throw uncaught ? new Error(`The Worker did not start. ${uncaught}`) : error;
  }
}
