// `npm run test:package`: installs Reins as a user would, in empty folders outside the checkout, and uses it there.
// Only the model is a stand-in.
import assert from "node:assert/strict";
import { hash } from "node:crypto";
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { dryRun, startWorker } from "../../harness/workerd.ts";
import { ROOT } from "../../harness/wrangler.ts";
import { followGuide } from "./guide.ts";
import { install, npx, run } from "./project.ts";

const MANIFEST = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const NOT_SOURCE = /^(?:node_modules|dist|\.git|\.cache|\.wrangler|\.deploy|\.dev\.vars|\.env)$/;
const PAGE = `import { ReinsClient, type Task } from "reins/client";
export const task: Promise<Task> = new ReinsClient({ url: location.origin, key: "token" }).tasks.get("id");
// @ts-expect-error A status is one of six.
export const status: Task["status"] = "unheard of";
`;

async function tarball(scratch: string): Promise<string> {
  const name = await run(ROOT, "npm", ["pack", "--silent", "--pack-destination", scratch]);
  return join(scratch, name.trim());
}

/** A repository of the files as they are now, committed or not. */
async function gitUrl(scratch: string): Promise<string> {
  const repository = join(scratch, "repository");
  cpSync(ROOT, repository, { recursive: true, filter: (path) => !NOT_SOURCE.test(relative(ROOT, path)) });
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "Snapshot"]])
    await run(repository, "git", args);
  return `git+${pathToFileURL(repository)}`;
}

/** Every schema that `init` points an editor at is in the package. */
function checkSchemas(project: string): void {
  const read = (...path: string[]): string => readFileSync(join(project, ...path), "utf8");
  const listed = Object.keys(JSON.parse(read(".vscode/settings.json"))["yaml.schemas"]);
  assert.equal(listed.length, 10);
  for (const file of listed) assert.match(JSON.parse(read(file)).title, /^Reins /);
  const named = /\$schema=(\S+)/.exec(read("agents/assistant.yaml"))?.[1] ?? "";
  assert.deepEqual(JSON.parse(read("agents", named)).required, ["instructions"]);
}

/** Every relative link in the package's Markdown leads to something that it ships. */
function checkLinks(project: string): void {
  const root = join(project, "node_modules/reins");
  const pages = globSync(["*.md", "docs/**/*.md"], { cwd: root });
  assert.ok(pages.includes("README.md") && pages.length > 30);
  const broken = pages.flatMap((page) => {
    const prose = readFileSync(join(root, page), "utf8").replace(/```.*?```|`[^`\n]*`/gs, "");
    const links = [...prose.matchAll(/\]\(([^):#]+)[)#]/g)].map(([, link = ""]) => link);
    return links.filter((link) => !existsSync(join(root, dirname(page), link))).map((link) => `${page}: ${link}`);
  });
  assert.deepEqual(broken, []);
}

/** The steps of docs/reference/package.md, up to `init`. */
async function start(project: string, source: string): Promise<void> {
  mkdirSync(project);
  await run(project, "npm", ["init", "-y"]);
  await install(project, source);
  assert.equal((await npx(project, ["reins", "--version"])).trim(), MANIFEST.version);
  await npx(project, ["reins", "init"]);
  checkSchemas(project);
  checkLinks(project);
}

/** The project of `init` uploads Reins in parts. Without those settings, as in a released project, it is one module that runs. */
async function checkUploads(project: string): Promise<void> {
  const settings = readFileSync(join(project, "wrangler.toml"), "utf8");
  writeFileSync(
    join(project, "whole.toml"),
    settings.replace(/^(?:find_additional_modules|base_dir|rules) = .*\n/gm, ""),
  );
  const holdsLibraries = async (config: string): Promise<boolean> => {
    const script = await dryRun(`package-${config}`, join(project, config));
    const worker = await startWorker({
      bundle: script,
      vars: { ADMIN_KEY: "a".repeat(48), SECRETS_KEY: "b".repeat(48) },
    });
    try {
      for (const path of ["/", "/openapi.json"]) assert.equal((await fetch(worker.url + path)).status, 200);
    } finally {
      await worker.close();
    }
    return readFileSync(script).length > 5_000_000;
  };
  assert.deepEqual([await holdsLibraries("wrangler.toml"), await holdsLibraries("whole.toml")], [false, true]);
}

async function walk(project: string): Promise<string> {
  await install(project);
  assert.match(await run(project, "npm", ["test"]), /Tests +1 passed/);
  await run(project, "npm", ["run", "typecheck"]);
  // The client's types must hold in a browser too, with nothing skipped.
  writeFileSync(join(project, "page.ts"), PAGE);
  const options = ["--ignoreConfig", "--noEmit", "--strict", "--module", "preserve", "--lib", "es2024,dom"];
  await npx(project, ["tsc", ...options, "page.ts"]);
  await Promise.all([followGuide(project), checkUploads(project)]);
  return "tarball: the test and types of `reins init`, and the guide's test, types and `reins dev`";
}

/** The digest of each file of the installed package. */
function contentsOf(project: string): string[] {
  const root = join(project, "node_modules/reins");
  const entries = readdirSync(join(root, "dist"), { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  // The hashes in names, and the paths in source maps, depend on where node_modules was.
  const plain = (text: string): string => text.replace(/-[A-Z2-7]{8}\./g, ".");
  return [join(root, "package.json"), ...files.filter((file) => !file.endsWith(".map"))]
    .map((file) => `${plain(relative(root, file))} ${hash("sha1", plain(readFileSync(file, "latin1")))}`)
    .sort();
}

const scratch = mkdtempSync(join(tmpdir(), "reins-package-"));
const [packed, cloned] = [join(scratch, "tarball"), join(scratch, "git-url")];
try {
  const started = Date.now();
  // Copied first, since packing writes in the checkout.
  const url = await gitUrl(scratch);
  const installed = tarball(scratch).then(async (source) => {
    await start(packed, source);
    return contentsOf(packed);
  });
  // What holds for the tarball holds for the same bytes, so the long walk is made once.
  const fromGit = Promise.allSettled([installed, start(cloned, url)]).then(async ([, outcome]) => {
    if (outcome.status === "rejected") throw outcome.reason;
    assert.deepEqual(contentsOf(cloned), await installed);
    return "git URL: `reins init`, and every file is the same as the tarball's";
  });
  const checks = [installed.then(() => walk(packed)), fromGit].map((check) =>
    check.then(
      (what) => console.log(`PASS ${what} (${Math.round((Date.now() - started) / 1000)} s)`),
      (error: unknown) => {
        console.error("FAIL", error);
        process.exitCode = 1;
      },
    ),
  );
  await Promise.all(checks);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
