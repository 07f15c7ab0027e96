import { existsSync, lstatSync, readFileSync, writeFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { basename, join, resolve } from "node:path";
import { isObject, type JsonObject, parseJson } from "../../src/lib/json.ts";
import { randomHex } from "../../src/lib/random.ts";
import { CliError, defineCommand, EXIT } from "../common/command.ts";
import { writeFiles } from "../common/files.ts";
import { ignoreInGit } from "../common/settings.ts";
import { SCRIPTS, SOURCES, TOOLING } from "../local/starter.ts";

const NEEDED = { dependencies: ["zod"], devDependencies: ["typescript", "vitest", "wrangler"] };
/** Wrangler would read either these or the new project's files, and not both. */
const SHADOWED = ["wrangler.json", "wrangler.jsonc", ".env"];
const VITEST_SETTINGS = ["vite", "vitest"].flatMap((tool) =>
  ["ts", "mts", "cts", "js", "mjs", "cjs"].map((ending) => `${tool}.config.${ending}`),
);
/** What `npm init` writes as the script `test`. */
const NO_TEST = /^echo "Error: no test specified"/;

function nextSteps(hasReins: boolean): string {
  return `Next, in that folder:
  1. npm install${hasReins ? "" : " SOURCE, where SOURCE is the git URL or the tarball of Reins"}
  2. npm test. It needs no key
  3. Set OPENAI_API_KEY and MODEL in .dev.vars, and OPENAI_BASE_URL unless the provider is OpenAI.
     For Claude, ANTHROPIC_API_KEY alone is enough
  4. npm run dev
  5. In another terminal: npx --no reins chat assistant`;
}

function localSettings(): string {
  return `ADMIN_KEY=${randomHex(24)}\nSECRETS_KEY=${randomHex(24)}\nOPENAI_API_KEY=\nOPENAI_BASE_URL=\nANTHROPIC_API_KEY=\nMODEL=\n# Lets a tool or a model be on this machine. A deploy does not upload this file.\nALLOW_PRIVATE_URLS=true\n`;
}

/** Where the package's parts are, which in a workspace is further up. Wrangler does not know them behind a link. */
function partsFrom(folder: string): string | undefined {
  const parts = "node_modules/reins/dist/worker";
  for (let up = ""; resolve(folder, up) !== resolve(folder, up, ".."); up += "../") {
    const found = lstatSync(join(folder, up, "node_modules/reins"), { throwIfNoEntry: false });
    if (found) return found.isSymbolicLink() ? undefined : up + parts;
  }
  return parts;
}

/** Reins's own configuration under another name, so that the bindings are always those of this version. */
function configuration(folder: string): string {
  const name =
    basename(resolve(folder))
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-")
      .slice(0, 50)
      .replace(/-$/, "") ?? "agents";
  const own = readFileSync(join(import.meta.dirname, "../../wrangler.toml"), "utf8");
  const parts = partsFrom(folder);
  // Only a clone has the build step, and the script that it runs.
  return own
    .replace(/\n(?:#.*\n)*\[build\]\n(?:.+\n)*/, "")
    .replace(/^main = .*/m, 'main = "src/index.ts"')
    .replace(/^(#.*\nfind_additional_modules.*\nbase_dir = ).*(\nrules.*\n)/m, (_all, before, after) =>
      parts ? `${before}${JSON.stringify(parts)}${after}` : "",
    )
    .replace(/^((?:database_)?name) = "reins"/gm, `$1 = "${name}"`);
}

function readManifest(file: string): JsonObject {
  const manifest = parseJson(readFileSync(file, "utf8").replace(/^\uFEFF/, ""));
  if (!isObject(manifest)) throw new CliError(`Nothing was written, since ${file} is not a JSON object. Mend it.`);
  return manifest;
}

function section(manifest: JsonObject, name: string): JsonObject {
  const value = manifest[name];
  return isObject(value) ? value : {};
}

function packagesOf(manifest: JsonObject): JsonObject {
  return { ...section(manifest, "dependencies"), ...section(manifest, "devDependencies") };
}

/** Adds the scripts and the packages that are missing, at the versions that Reins is tested with. */
function completed(manifest: JsonObject): JsonObject {
  const versions = packagesOf(readManifest(findPackageJSON(import.meta.url) ?? ""));
  const scripts = Object.entries(section(manifest, "scripts")).filter(([, text]) => !NO_TEST.test(String(text)));
  const sections = Object.entries(NEEDED).map(([name, wanted]) => {
    const missing = wanted.filter((each) => !(each in packagesOf(manifest))).map((each) => [each, versions[each]]);
    return [name, { ...section(manifest, name), ...Object.fromEntries(missing) }];
  });
  return { ...manifest, scripts: { ...SCRIPTS, ...Object.fromEntries(scripts) }, ...Object.fromEntries(sections) };
}

export const command = defineCommand({
  summary: "Write a Worker with a TypeScript tool, its wrangler.toml, a first agent and a test",
  usage: ["init [DIR]"],
  arity: [0, 1],
  options: {},
  async run({ args: [folder = "."], report }) {
    const has = (name: string): boolean => existsSync(join(folder, name));
    const own = SHADOWED.find(has);
    if (own) {
      throw new CliError(
        `Nothing was written, since this project has its own ${own}. To add Reins to it, follow node_modules/reins/docs/guides/typescript.md, or give an empty folder.`,
      );
    }
    const file = join(folder, "package.json");
    const manifest = completed(existsSync(file) ? readManifest(file) : { private: true, type: "module" });
    const tooling = Object.entries(TOOLING).filter(
      ([name]) => !(name.startsWith("vitest.") ? VITEST_SETTINGS : [name]).some(has),
    );
    const files = writeFiles(
      folder,
      {
        ...SOURCES,
        "wrangler.toml": configuration(folder),
        ".dev.vars": localSettings(),
        ...Object.fromEntries(tooling),
      },
      { advice: "Give an empty folder, and copy from it what you need." },
    );
    writeFileSync(file, `${JSON.stringify(manifest, null, 2)}\n`);
    files.push(file);
    ignoreInGit(folder, ["node_modules", ".wrangler", ".dev.vars"]);
    const next = nextSteps("reins" in packagesOf(manifest));
    report({ files }, `${files.map((each) => `Wrote ${each}`).join("\n")}\n\n${next}`);
    return EXIT.ok;
  },
});
