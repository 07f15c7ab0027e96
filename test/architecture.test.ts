// The rules of docs/architecture.md that the import graph can show. Imports of types count like any other.
import { readFileSync } from "node:fs";
import { cruise } from "dependency-cruiser";
import { expect, test } from "vitest";

/** Each may import only from those before it. */
const LAYERS = [
  "src/lib/",
  "src/definitions/",
  "src/core/",
  "src/adapters/",
  "src/runtime/",
  "src/features/",
  "src/http/",
  "durable-objects/",
  "src/reins.ts",
  "src/index.ts",
];

/** What each folder outside the Worker may import, beside itself. */
const MAY_IMPORT = {
  "client/": ["src/lib/", "src/definitions/"],
  "cli/": ["client/", "src/lib/", "src/definitions/", "src/features/evals/views.ts"],
  "console/": ["client/", "src/lib/", "src/definitions/", "src/core/journal/statechart.ts"],
  "widget/": ["console/ui/markdown.tsx", "console/ui/enter.ts", "src/lib/", "src/definitions/"],
  "testing/": ["client/", "cli/", "src/lib/", "src/features/memory/learning/prompts.ts"],
  "harness/": ["client/", "cli/", "testing/", "src/", "durable-objects/"],
  "scripts/": ["client/", "cli/", "testing/", "src/", "harness/"],
  "bench/": ["client/", "testing/", "src/", "durable-objects/", "harness/", "scripts/build-worker.js"],
  "test/": ["client/", "cli/", "testing/", "console/", "src/", "harness/", "scripts/"],
};

const MAX_FILES = 22;

/** Packages that only compute. Add one here only if it does no I/O and reads no clock. */
const PURE_PACKAGES = [
  "xstate",
  "zod",
  "zod/v4/core",
  "fastest-levenshtein",
  "stemmer",
  "re2js",
  "@eslint-community/regexpp",
  "@cfworker/json-schema",
  "@marcbachmann/cel-js",
  "@marcbachmann/cel-js/evaluator",
  "decimal.js",
  "node:crypto",
];
const IMPURE =
  /\bDate\.now\b|\bnew Date\(\)|\bperformance\.|\bMath\.random\b|\b(?:fetch|setTimeout|setInterval|randomBytes|randomUUID|getRandomValues|import)\(|\b(?:console|scheduler|process|globalThis)\.|\b(?:async|await)\s/g;

const { output } = await cruise([...LAYERS, ...Object.keys(MAY_IMPORT)], {
  tsPreCompilationDeps: "specify",
  doNotFollow: "node_modules",
  exclude: "^bench/peers/|^console/files|/\\.(copy-|wrangler/)",
});
const modules = new Map(
  output.modules
    .filter(({ source }) => /^(?!node_modules).*\/.*\.(?:tsx?|js)$/.test(source) && !source.includes("node_modules"))
    .map(({ source, dependencies }) => [source, dependencies]),
);
const imports = [...modules].flatMap(([from, dependencies]) =>
  dependencies.filter(({ resolved }) => modules.has(resolved)).map(({ resolved }) => [from, resolved]),
);
const filesIn = (...folders) => [...modules.keys()].filter((file) => folders.some((folder) => file.startsWith(folder)));
const code = (file) => readFileSync(file, "utf8").replace(/\/\*.*?\*\/|^\s*\/\/.*?$/gms, "");

function wrongWay(edges) {
  const allowed = {
    ...MAY_IMPORT,
    ...Object.fromEntries(LAYERS.map((layer, index) => [layer, LAYERS.slice(0, index)])),
    "src/reins.ts": [...LAYERS.slice(0, -2), "client/"],
  };
  return edges.filter(([from, to]) => {
    const home = Object.keys(allowed).find((folder) => from.startsWith(folder));
    return !home || ![home, ...allowed[home]].some((folder) => to.startsWith(folder));
  });
}

/** The imports that close a circle among the parts of any one folder: its subfolders, and its own files as one more. */
function circles(edges) {
  const parts = edges.flatMap(([from, to]) => {
    const [a, b] = [from, to].map((file) => [...file.split("/").slice(0, -1), "*"]);
    const depth = a.findIndex((name, index) => name !== b[index]) + 1;
    return depth > 0
      ? [{ from: a.slice(0, depth).join("/"), to: b.slice(0, depth).join("/"), edge: `${from} > ${to}` }]
      : [];
  });
  const next = Map.groupBy(parts, ({ from }) => from);
  const reaches = (start, goal) => {
    const seen = new Set([start]);
    for (const part of seen) for (const { to } of next.get(part) ?? []) seen.add(to);
    return seen.has(goal);
  };
  return parts.filter(({ from, to }) => reaches(to, from)).map(({ edge }) => edge);
}

/** What loading these files loads in turn, and what any of it does that a pure function would not. */
function impurities(roots) {
  const files = new Set(roots);
  const faults = [];
  for (const file of files) {
    for (const { module, resolved, preCompilationOnly } of modules.get(file)) {
      if (preCompilationOnly) continue;
      if (modules.has(resolved)) files.add(resolved);
      else if (!PURE_PACKAGES.includes(module) && !PURE_PACKAGES.includes(`node:${module}`))
        faults.push(`${file} imports ${module}`);
    }
    const uses = (code(file).match(IMPURE) ?? []).map((use) => use.trim());
    // The loop awaits only its host.
    faults.push(
      ...uses.filter((use) => file !== "src/core/loop.ts" || !/^a/.test(use)).map((use) => `${file} uses ${use}`),
    );
  }
  return faults;
}

test("imports go one way through the layers, and tests import no benchmark or example", () => {
  expect(imports).toContainEqual(["src/core/journal/pinned.ts", "src/definitions/schemas/agent.ts"]);

  expect(wrongWay(imports)).toEqual([]);
  const bad = [
    ["src/core/loop.ts", "src/runtime/services.ts"],
    ["test/a.test.ts", "bench/run.ts"],
    ["src/stray.ts", "src/lib/json.ts"],
  ];
  expect(wrongWay(bad)).toEqual(bad);
});

test("no two folders import each other, at any depth", () => {
  // src/reins.ts joins the two top-level folders, and is the only file that may.
  expect(circles(imports.filter(([from]) => from !== "src/reins.ts"))).toEqual([]);
  expect(
    circles([
      ["a/b/1.ts", "a/c/d/2.ts"],
      ["a/c/3.ts", "a/4.ts"],
      ["a/5.ts", "a/b/1.ts"],
      ["a/b/1.ts", "e/6.ts"],
    ]),
  ).toEqual(["a/b/1.ts > a/c/d/2.ts", "a/c/3.ts > a/4.ts", "a/5.ts > a/b/1.ts"]);
});

test(`no folder has more than ${MAX_FILES} files of its own`, () => {
  const folders = Map.groupBy(modules.keys(), (file) => file.replace(/[^/]*$/, ""));
  expect([...folders].filter(([, files]) => files.length > MAX_FILES).map(([folder]) => folder)).toEqual([]);
});

test("all of the core, and all that it loads, does no I/O and reads no clock", () => {
  expect(filesIn("src/core/workflow/", "src/core/team/").length).toBeGreaterThan(8);
  expect(impurities(filesIn("src/core/"))).toEqual([]);
});

test("the check of purity sees a clock, a platform import and I/O that is imported at a distance", () => {
  expect(impurities(["durable-objects/task.ts"])).toEqual(
    expect.arrayContaining([
      "durable-objects/task.ts imports cloudflare:workers",
      "src/lib/timers.ts uses Date.now",
      "src/adapters/tools/http/index.ts uses fetch(",
    ]),
  );
});

test("the engine takes the time and chance from its clock", () => {
  const files = filesIn("src/runtime/engine/", "src/runtime/effects/", "src/runtime/commands/", "src/runtime/outbox/");
  expect(files.length).toBeGreaterThan(20);
  expect(files.filter((file) => /\bDate\.now\b|\bMath\.random\b|\bsetTimeout\b/.test(code(file)))).toEqual([]);
});

test("only the loop has effects performed, and each rule has one home", () => {
  const users = (pattern) =>
    filesIn("src/", "durable-objects/")
      .filter((file) => pattern.test(code(file)))
      .sort();
  const callers = (name) => users(new RegExp(`(?<!function )\\b${name}\\((?![^)]*: )`));
  expect(callers("drive")).toEqual(["src/runtime/engine/engine.ts"]);
  expect(callers("perform")).toEqual(["src/core/loop.ts", "src/runtime/engine/runner.ts"]);
  for (const effect of ["askModel", "callTool"]) expect(callers(effect)).toEqual(["src/runtime/effects/perform.ts"]);
  expect(callers("sendCall")).toEqual(["src/runtime/effects/call-tool.ts"]);
  expect(users(/type: "create", task/)).toEqual(["src/runtime/tasks/start.ts"]);
  expect(callers("publicEvent")).toEqual(["src/runtime/views/audience.ts"]);
});
