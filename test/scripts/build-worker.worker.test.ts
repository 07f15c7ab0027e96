// The Worker's build: what a start loads, and that the rest loads when it is asked for.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { afterAll, expect, inject, test } from "vitest";
import { HEAVY, isHeavy } from "../../harness/heavy.ts";
import { modulesOf, settingsOf } from "../../harness/workerd.ts";
import { ROOT } from "../../harness/wrangler.ts";
import { buildWorker, loadedAtStart } from "../../scripts/build-worker.js";

mkdirSync(join(ROOT, ".cache"), { recursive: true });
const folder = mkdtempSync(join(ROOT, ".cache", "build-"));
writeFileSync(join(folder, "gone-AAAAAAAA.part.js"), "");
const metafile = await buildWorker("src/index.ts", folder);
afterAll(() => rmSync(folder, { recursive: true }));

/** Runs a function's body in workerd, beside the modules of a build. */
async function runBeside(script: string, body: string): Promise<string> {
  const { compatibilityDate } = settingsOf(inject("bundle"));
  const contents = `export default { async fetch() { return new Response(await (async () => { ${body} })().catch((error) => error.stack)); } };`;
  const modules = [{ type: "ESModule", path: join(script, "../probe.js"), contents }, ...modulesOf(script)];
  const options = { cf: false, compatibilityDate, modulesRoot: join(script, ".."), modules };
  const miniflare = new Miniflare(convertV4MiniflareOptions(options));
  try {
    return await (await miniflare.dispatchFetch("http://localhost/")).text();
  } finally {
    await miniflare.dispose();
  }
}

test("a start loads no heavy library, nor what manages definitions or reads documents, and stays small", () => {
  const loaded = loadedAtStart(metafile, "src/index.ts");
  const files = [...loaded.keys()];
  // A name that the build no longer has would pass unseen.
  expect(HEAVY.filter((name) => !Object.keys(metafile.inputs).some((file) => file.includes(name)))).toEqual([]);
  expect(files).toEqual(expect.arrayContaining(["src/core/loop.ts", "src/http/v1/task-actions.ts"]));

  expect(files.filter(isHeavy)).toEqual([]);
  const unneeded = /zod\/v4\/locales\/(?!en\.)|openai\/resources\/|src\/http\/managing|openapi\/load|oauth\/discovery/;
  expect(files.filter((file) => unneeded.test(file) && loaded.get(file))).toEqual([]);
  expect([...loaded.values()].reduce((sum, bytes) => sum + bytes)).toBeLessThan(2.75 * 2 ** 20);
});

test("every part loads in workerd, where a module's top level may do no I/O, and none is left from an older build", async () => {
  const parts = readdirSync(folder).filter((file) => file.endsWith(".part.js"));
  expect(parts).not.toContain("gone-AAAAAAAA.part.js");
  const body = `for (const part of ${JSON.stringify(parts)}) await import("./" + part); return "Loaded";`;
  expect(await runBeside(join(folder, "index.js"), body)).toBe("Loaded");
});

test("a stack names its functions, and only Reins's own `openai` client loses its resources", async () => {
  const entry = join(folder, "own.ts");
  writeFileSync(
    entry,
    `export { OpenAI } from "openai";
    export { exchange } from "../../src/adapters/models/transport/exchange.ts";
    export { readBasePath } from "../../src/http/base-path.ts";`,
  );
  await buildWorker(entry, join(folder, "own"));
  const body = `const { OpenAI, readBasePath } = await import("./own.js");
    readBasePath(typeof new OpenAI({ apiKey: "unused" }).chat.completions.create);`;
  expect(await runBeside(join(folder, "own", "own.js"), body)).toMatch(/basePath 'function'.*\n +at readBasePath /);
});
