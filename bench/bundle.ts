// What a deploy uploads, and what it costs to start, for Reins and for the floor.
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import type { Plugin } from "esbuild";
import { isHeavy } from "../harness/heavy.ts";
import { bundleWhole, dryRun, modulesOf, withSettings } from "../harness/workerd.ts";
import { CONFIG, QUIET, ROOT, WRANGLER } from "../harness/wrangler.ts";
import { buildWorker, loadedAtStart } from "../scripts/build-worker.js";
import { median, type Row, type SuiteOptions, verdict } from "./common/suite.ts";
import { COUNTS_CPU, firstTaskCpuMs, loadingCpuMs } from "./speed/cold-start.ts";
import { startWorkload } from "./speed/workload.ts";

const LARGEST = 8;
/** Cloudflare refuses a Worker that is past either. */
const LIMITS = { bytes: 64 * 2 ** 20, startUpMs: 1000 };
const FOLDER = join(ROOT, ".cache", "bundle-suite");
const [FLOOR, REINS, LEAN, WHOLE, OTHER] = ["Floor", "Reins", "No heavy libraries", "As one module", "Other checkout"];

/** Leaves them out, with the data that they read. A start or a task that asked for one would fail. */
const withoutHeavy: Plugin = {
  name: "without-heavy",
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ path }) =>
      isHeavy(path) || /\.(?:wasm|bin)$/.test(path) ? { external: true } : undefined,
    ),
};

/** The time that wrangler's profiler finds a fresh workerd busy while it loads the modules. */
async function startUpMs(script: string): Promise<number> {
  const files = ["--worker", join(dirname(script), "upload"), "--outfile", join(FOLDER, "start-up.cpuprofile")];
  const options = { cwd: ROOT, env: { ...process.env, ...QUIET, WRANGLER_LOG: "log", FORCE_COLOR: "0" } };
  const { stdout } = await promisify(execFile)(process.execPath, [WRANGLER, "check", "startup", ...files], options);
  const active = /Active: ([\d.]+) ms/.exec(stdout)?.[1];
  if (active === undefined) throw new Error(`\`wrangler check startup\` gave no active time:\n${stdout}`);
  return Number(active);
}

/** Bytes by npm package, or by folder for our own code, the largest first. */
function byPart(files: Map<string, number>): [string, number][] {
  const partOf = (path: string): string =>
    /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? `${path.split("/")[0]}/`;
  return [...Map.groupBy(files, ([path]) => partOf(path))]
    .map(([part, group]): [string, number] => [part, group.reduce((sum, [, bytes]) => sum + bytes, 0)])
    .toSorted(([, a], [, b]) => b - a);
}

const whole = (value: number): string => Math.round(value).toLocaleString("en");

export async function bundleSize({ rounds = 5, against }: SuiteOptions): Promise<Row[]> {
  const loaded = byPart(loadedAtStart(await buildWorker("src/index.ts", join(FOLDER, "all")), "src/index.ts"));
  await buildWorker("src/index.ts", join(FOLDER, "lean"), [withoutHeavy]);
  const ours = await dryRun("deployed", CONFIG);
  const scripts = new Map([
    [FLOOR, await bundleWhole("bench/workers/floor.ts")],
    [REINS, ours],
    [LEAN, await withSettings(join(FOLDER, "lean", "index.js"))],
    [WHOLE, await bundleWhole("src/index.ts")],
  ]);
  if (against) scripts.set(OTHER, await dryRun("other", join(against, "wrangler.toml")));

  /** The median for each build but those left out. They take turns, so that the machine's load falls on all alike. */
  async function measure(
    once: (script: string, name: string) => Promise<number>,
    ...but: string[]
  ): Promise<Map<string, number>> {
    const builds = [...scripts].filter(([name]) => !but.includes(name));
    const values = new Map(builds.map(([name]): [string, number[]] => [name, []]));
    for (let round = 0; round < rounds; round++) {
      for (const [name, script] of builds) values.get(name)?.push(await once(script, name));
    }
    return new Map([...values].map(([name, each]) => [name, median(each)]));
  }
  const row = (Measure: string, values: Iterable<[string, number]>, Target = ""): Row => ({
    Measure,
    ...Object.fromEntries([...scripts.keys()].map((name) => [name, ""])),
    ...Object.fromEntries([...values].map(([name, value]) => [name, whole(value)])),
    Target,
  });
  const ratio = (values: Map<string, number>, to: string): string =>
    values.has(to) ? `${((values.get(REINS) ?? 0) / (values.get(to) ?? 0)).toFixed(2)} of "${to}"` : "";

  const profiled = await measure(startUpMs, LEAN);
  const isWithin = (profiled.get(REINS) ?? 0) < LIMITS.startUpMs;
  const rows = [row("Start-up, ms", profiled, verdict(`under ${LIMITS.startUpMs} ms`, isWithin))];
  if (COUNTS_CPU) {
    const loading = await measure(loadingCpuMs);
    const isHalved = (loading.get(REINS) ?? 0) <= (loading.get(OTHER) ?? 0) / 2;
    const toOther = against ? `; ${verdict(`${ratio(loading, OTHER)}, at most 0.5`, isHalved)}` : "";
    rows.push(row("Start-up, CPU ms", loading, ratio(loading, LEAN) + toOther));
    const [workload, stored] = [await startWorkload(), mkdtempSync(join(tmpdir(), "reins-cold-"))];
    try {
      const first = (script: string, name: string): Promise<number> =>
        firstTaskCpuMs(script, workload, join(stored, name));
      for (const [name, script] of scripts) if (name !== FLOOR && name !== LEAN) await first(script, name);
      // Without a YAML parser it cannot store a definition, so it runs on a copy of what Reins stored.
      cpSync(join(stored, REINS), join(stored, LEAN), { recursive: true });
      const cold = await measure(first, FLOOR);
      rows.push(row("Cold to a first answer, CPU ms", cold, ratio(cold, OTHER)));
    } finally {
      await workload.close();
      rmSync(stored, { recursive: true, force: true });
    }
  }

  const contentOf = (script: string): Buffer => Buffer.concat(modulesOf(script).map(({ path }) => readFileSync(path)));
  const sizes = (size: (content: Buffer) => number): [string, number][] =>
    [...scripts].map(([name, script]) => [name, size(contentOf(script)) / 1024]);
  const fits = verdict(`under ${LIMITS.bytes / 2 ** 20} MiB`, contentOf(ours).length < LIMITS.bytes);
  return [
    ...rows,
    row(
      "Gzipped, KiB",
      sizes((content) => gzipSync(content).length),
    ),
    row(
      "Raw, KiB",
      sizes(({ length }) => length),
      fits,
    ),
    row("Loaded at start-up, KiB", [[REINS, loaded.reduce((sum, [, bytes]) => sum + bytes, 0) / 1024]]),
    ...loaded.slice(0, LARGEST).map(([part, bytes]) => row(`of which ${part}`, [[REINS, bytes / 1024]])),
  ];
}
