// Compiles the package into dist/, since Node strips no types under node_modules. As `prepare` it also runs for a
// git install, on whatever Node the user has, so it is plain JavaScript.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const DIST = join(ROOT, "dist");
const COMPILER = join(ROOT, "node_modules", "typescript", "bin", "tsc");

// A checkout runs its sources, so installing its own dependencies needs no build. In a git install, npm runs
// `prepare` once more when it packs, and INIT_CWD is then the user's project.
const { npm_lifecycle_event, npm_command = "", npm_config_global, INIT_CWD } = process.env;
const isOwnInstall =
  ["ci", "install"].includes(npm_command) && !npm_config_global && relative(ROOT, INIT_CWD ?? "") === "";
if (npm_lifecycle_event === "prepare" && isOwnInstall) process.exit(0);

if (!existsSync(COMPILER)) {
  console.error("reins: the build needs TypeScript. Run `npm ci --include=dev` first.");
  process.exit(1);
}
rmSync(DIST, { recursive: true, force: true });
const { status } = spawnSync(process.execPath, [COMPILER, "-p", "tsconfig.build.json"], {
  cwd: ROOT,
  stdio: ["ignore", 2, 2],
});
if (status !== 0) process.exit(1);
const WORKER = join(DIST, "worker");
const { buildWorker } = await import("./build-worker.js");
/**
 * Left to the user's bundler, so that `client(env)` throws the `ReinsError` of `reins/client`.
 * @type {import("esbuild").Plugin}
 */
const sharedClient = {
  name: "shared-client",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\.\/client\/index\.ts$/ }, () => ({ path: "../client/index.js", external: true })),
};
const { inputs } = await buildWorker("src/reins.ts", WORKER, [sharedClient]);
writeFileSync(join(DIST, "src", "reins.js"), 'export * from "../worker/reins.js";\n');
const packages = new Set(Object.keys(inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
const licences = [...packages].sort().flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((file) => /^(?:licen[cs]e|notice)/i.test(file))
    .map((file) => `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(ROOT, folder, file), "utf8")}`),
);
licences.push(`QuickJS\n\n${readFileSync(join(ROOT, "src", "adapters", "sandbox", "quickjs.LICENSE"), "utf8")}`);
writeFileSync(join(WORKER, "LICENSES"), licences.join("\n\n"));
// `reins init` starts from this file. The package has Reins built, so a user's Worker needs no build step.
const configuration = readFileSync(join(ROOT, "wrangler.toml"), "utf8");
writeFileSync(join(DIST, "wrangler.toml"), configuration.replace(/\n(?:#.*\n)*\[build\]\n(?:.+\n)*/, ""));
const { jsonSchemas } = await import(pathToFileURL(join(DIST, "cli", "definitions", "json-schemas.js")).href);
mkdirSync(join(DIST, "schemas"));
for (const [kind, schema] of Object.entries(jsonSchemas()))
  writeFileSync(join(DIST, "schemas", `${kind}.json`), `${JSON.stringify(schema, null, 2)}\n`);
chmodSync(join(DIST, "cli", "main.js"), 0o755);
