// The Worker on real workerd, for tests and benchmarks.
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, parse, relative, resolve } from "node:path";
import { promisify } from "node:util";
import { convertV4MiniflareOptions, Miniflare, type V4WorkerOptions } from "miniflare";
import { CONFIG, QUIET, ROOT, WRANGLER } from "./wrangler.ts";

export interface WorkerOptions {
  /** A path that `bundle` returned. */
  bundle: string;
  /** Added to those of wrangler.toml. A developer's .dev.vars is never read. */
  vars: Record<string, string>;
  /** A folder for the objects and D1. Without it they are gone after `close`. */
  persist?: string;
  /** Binds a second database as TRACES_DB. */
  tracesDb?: boolean;
  /** Binds so many further databases, from REINS_DB_1 on. */
  shards?: number;
  /** Binds these names to the databases that go by other names, as a mistake in wrangler.toml would. */
  misbound?: Record<string, string>;
  port?: number;
  /** Leaves out the hop that keeps requests on loopback: for a real provider, or for timing. */
  directFetch?: boolean;
  /** Drops the Worker's logs. */
  quiet?: boolean;
  /** Takes each of the Worker's log lines, in place of the console. */
  onLog?: (message: string) => void;
  /** Opens V8's inspector, at `miniflare.getInspectorURL()`. */
  inspect?: boolean;
}

export interface RunningWorker {
  /** Has no trailing slash. */
  url: string;
  miniflare: Miniflare;
  close(): Promise<void>;
}

export function shardNames(count: number = 0): string[] {
  return Array.from({ length: count }, (_, index) => `REINS_DB_${index + 1}`);
}

/** Miniflare can restrict a binding's network but not `fetch`, so the Worker's requests go through this one. */
const FENCE = {
  name: "loopback-only",
  modules: true,
  script: "export default { fetch: (request, env) => env.LOOPBACK.fetch(request) };",
  serviceBindings: { LOOPBACK: { network: { allow: ["127.0.0.0/8", "::1/128"] } } },
} satisfies V4WorkerOptions;

/** What wrangler.toml comes to, kept beside each bundle, since loading wrangler would cost every test file seconds. */
const SETTINGS = "settings.json";

function folderFor(name: string): string {
  return join(ROOT, ".cache", "bundles", name.replace(/\W+/g, "-"));
}

/** Lets `startWorker` run a script that was built in any way. */
export async function withSettings(script: string): Promise<string> {
  const { unstable_getMiniflareWorkerOptions, unstable_readConfig } = await import("wrangler");
  const config = unstable_readConfig({ config: CONFIG });
  // Wrangler looks for .dev.vars beside this path, and the bundle's folder has none.
  const { workerOptions } = unstable_getMiniflareWorkerOptions({ ...config, userConfigPath: script });
  const settings = { ...workerOptions, name: config.name, bindings: config.vars };
  writeFileSync(join(dirname(script), SETTINGS), JSON.stringify(settings));
  return script;
}

/** Builds an entry point, given from the project's root, in parts as a deploy does. Returns the script's path. */
export async function bundle(entry: string): Promise<string> {
  const source = resolve(ROOT, entry);
  const folder = folderFor(relative(ROOT, source));
  await promisify(execFile)(process.execPath, [join(ROOT, "scripts", "build-worker.js"), source, folder]);
  return withSettings(join(folder, `${parse(source).name}.js`));
}

/** What `wrangler deploy` would upload under a configuration. Beside the script, `upload` is the request's body. */
export async function dryRun(name: string, config: string, entry?: string): Promise<string> {
  const folder = folderFor(name);
  rmSync(folder, { recursive: true, force: true });
  const output = ["--outdir", folder, "--outfile", join(folder, "upload")];
  const args = [WRANGLER, "deploy", ...(entry ? [entry] : []), "--dry-run", "--config", config, ...output];
  await promisify(execFile)(process.execPath, args, { cwd: dirname(config), env: { ...process.env, ...QUIET } });
  return withSettings(join(folder, `${parse(entry ?? "index").name}.js`));
}

/** An entry point as one module, which wrangler bundles by itself. */
export async function bundleWhole(entry: string): Promise<string> {
  const { unstable_readConfig } = await import("wrangler");
  const { name, compatibility_date, compatibility_flags, keep_names } = unstable_readConfig({ config: CONFIG });
  const config = join(ROOT, ".cache", "whole.json");
  mkdirSync(dirname(config), { recursive: true });
  writeFileSync(config, JSON.stringify({ name, compatibility_date, compatibility_flags, keep_names }));
  return dryRun(`whole-${entry}`, config, resolve(ROOT, entry));
}

/** The modules of a bundle, its script first. */
export function modulesOf(script: string): { type: "ESModule" | "CompiledWasm" | "Data"; path: string }[] {
  const others = readdirSync(dirname(script)).filter((file) => /\.(?:part\.js|wasm|bin)$/.test(file));
  return [script, ...others.map((file) => join(dirname(script), file))].map((path) => ({
    type: path.endsWith(".js") ? "ESModule" : path.endsWith(".bin") ? "Data" : "CompiledWasm",
    path,
  }));
}

export function settingsOf(script: string): V4WorkerOptions {
  return JSON.parse(readFileSync(join(dirname(script), SETTINGS), "utf8")) as V4WorkerOptions;
}

/** Starts a bundle with the bindings and compatibility settings of wrangler.toml. It can reach only loopback. */
export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const { onLog } = options;
  const folder = dirname(options.bundle);
  const settings = settingsOf(options.bundle);
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: "127.0.0.1",
      port: options.port ?? 0,
      cf: false,
      logRequests: false,
      handleStructuredLogs: options.quiet ? () => {} : onLog && (({ message }) => onLog(message)),
      inspectorPort: options.inspect ? 0 : undefined,
      resourcePersistencePath: options.persist,
      unsafeTriggerHandlers: true,
      workers: [
        {
          ...settings,
          d1Databases: {
            ...settings.d1Databases,
            ...(options.tracesDb && { TRACES_DB: { id: "traces" } }),
            ...Object.fromEntries(
              shardNames(options.shards).map((name) => [name, { id: options.misbound?.[name] ?? name }]),
            ),
          },
          modulesRoot: folder,
          modules: modulesOf(options.bundle),
          bindings: { ...settings.bindings, ...options.vars },
          outboundService: options.directFetch ? undefined : FENCE.name,
        },
        ...(options.directFetch ? [] : [{ ...FENCE, compatibilityDate: settings.compatibilityDate }]),
      ],
    }),
  );
  try {
    return { url: (await miniflare.ready).origin, miniflare, close: () => miniflare.dispose() };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}
