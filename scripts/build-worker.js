// Builds the Worker as an entry and its parts. workerd compiles a module only when it is first imported, but wrangler
// would join them all into one, which every start then has to parse. Nothing is minified: that saves a start little, and a
// stack that Reins logs is text, to which Cloudflare applies no source map.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
/** The files that a build leaves. */
const BUILT = /\.(?:js|map|wasm|bin)$/;

/**
 * With `{ z }`, esbuild keeps all of zod and its 60 languages. With `* as z` it keeps what is used.
 * @type {import("esbuild").Plugin}
 */
const usedZod = {
  name: "used-zod",
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8").replace(/^import \{ z \} from "zod"/m, 'import * as z from "zod"'),
    }));
  },
};

/**
 * Reins only posts with the `openai` client, so its own gets empty classes for `chat`, `files` and the other resources,
 * which are most of the package. Any other file that imports `openai` gets all of it.
 * @type {import("esbuild").Plugin}
 */
const bareOpenAi = {
  name: "bare-openai",
  setup({ onResolve, onLoad, resolve }) {
    onResolve({ filter: /^openai$/ }, async ({ importer, resolveDir, kind }) => {
      if (!/transport[\\/]exchange\.ts$/.test(importer)) return undefined;
      const { path } = await resolve("openai/client", { resolveDir, kind });
      return { namespace: "openai", path: "index", pluginData: path };
    });
    onResolve({ filter: /^\.\/client\.mjs$/, namespace: "openai" }, ({ pluginData }) => ({
      path: pluginData,
      suffix: "?bare",
      pluginData,
    }));
    onLoad({ filter: /client\.mjs$/, namespace: "file" }, ({ path, suffix }) =>
      suffix === "?bare" ? { contents: readFileSync(path), pluginData: { client: path } } : undefined,
    );
    onResolve({ filter: /^\.\/resources\// }, ({ pluginData }) =>
      pluginData?.client ? { namespace: "openai", path: "resources", pluginData: pluginData.client } : undefined,
    );
    onLoad({ filter: /./, namespace: "openai" }, ({ path, pluginData }) => {
      const names = readFileSync(pluginData, "utf8").match(/(?<=new API\.)\w+/g) ?? [];
      const contents =
        path === "index"
          ? 'export { OpenAI } from "./client.mjs"; export { APIError } from "./core/error.mjs";'
          : [...new Set(names)].map((name) => `export class ${name} {}`).join("\n");
      return { contents, resolveDir: dirname(pluginData), pluginData };
    });
  },
};

/**
 * Writes the entry's own name with `.js` into the folder, and beside it the files `*.part.js` that wrangler.toml names.
 * @param {string} entry From the project's root.
 * @param {string} folder
 * @param {import("esbuild").Plugin[]} plugins
 */
export async function buildWorker(entry, folder, plugins = []) {
  await import("./build-console.js");
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outdir: folder,
    chunkNames: "[name]-[hash].part",
    bundle: true,
    splitting: true,
    sourcemap: true,
    sourcesContent: false,
    metafile: true,
    write: false,
    loader: { ".wasm": "copy", ".bin": "copy" },
    plugins: [...plugins, usedZod, bareOpenAi],
    // With "module", XState comes as an ES module, whose unused parts can be left out.
    conditions: ["workerd", "worker", "browser", "module"],
    // The rest is as wrangler has it.
    format: "esm",
    target: "es2024",
    external: ["node:*", "cloudflare:*"],
    define: { "process.env.NODE_ENV": '"production"', "navigator.userAgent": '"Cloudflare-Workers"' },
  });

  // As for the console: untouched when nothing changed, and renamed into place.
  mkdirSync(folder, { recursive: true });
  for (const { path, contents } of outputFiles) {
    if (existsSync(path) && readFileSync(path).equals(contents)) continue;
    writeFileSync(`${path}.${process.pid}`, contents);
    renameSync(`${path}.${process.pid}`, path);
  }
  const written = new Set(outputFiles.map(({ path }) => basename(path)));
  for (const file of readdirSync(folder)) {
    if (BUILT.test(file) && !written.has(file)) rmSync(join(folder, file), { force: true });
  }
  return metafile;
}

/**
 * The bytes of each source file in the modules that an entry loads before it runs.
 * @param {import("esbuild").Metafile} metafile
 * @param {string} entry
 */
export function loadedAtStart({ outputs }, entry) {
  const loaded = new Set(Object.values(outputs).filter(({ entryPoint }) => entryPoint === entry));
  for (const { imports } of loaded) {
    for (const { path, kind } of imports) if (kind === "import-statement" && outputs[path]) loaded.add(outputs[path]);
  }
  const sources = [...loaded].flatMap(({ inputs }) => Object.entries(inputs));
  return new Map(sources.map(([path, { bytesInOutput }]) => [path, bytesInOutput]));
}

// Usage: node scripts/build-worker.js [ENTRY FOLDER]
const [, program = "", entry = "src/index.ts", folder = join(ROOT, ".cache", "worker")] = process.argv;
if (basename(program) === "build-worker.js") await buildWorker(entry, folder);
