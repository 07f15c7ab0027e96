// Usage: node scripts/launch.js FILE [ARGUMENTS]
// Runs FILE under a Node that the tooling supports, with the dependencies installed. It is the only script that
// has to work on Node 20 in a fresh clone, so it is plain JavaScript and imports no package.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, lstatSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const WINDOWS = process.platform === "win32";
const PARENT = process.ppid;

/** @param {string} message */
function say(message) {
  console.error(`reins: ${message}`);
}

/** @param {string} message @returns {never} */
function giveUp(message) {
  say(message);
  process.exit(1);
}

/** Wrangler needs 22.19, and Node 23 runs TypeScript files only from 23.6. @returns {boolean} */
function nodeIsSupported() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  return major >= 24 || (major === 23 && minor >= 6) || (major === 22 && minor >= 19);
}

/** Puts a Node first on PATH, for whatever its children start by name. @param {string} node */
function environmentFor(node) {
  const name = Object.keys(process.env).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
  return { ...process.env, [name]: dirname(node) + delimiter + (process.env[name] ?? "") };
}

/** @param {string} node @param {string[]} args Free of spaces and quotes. @param {"pipe" | 2} stdout */
function npm(node, args, stdout) {
  /** @type {import("node:child_process").SpawnSyncOptionsWithStringEncoding} */
  const options = { cwd: ROOT, env: environmentFor(node), encoding: "utf8", stdio: ["ignore", stdout, "inherit"] };
  const script = process.env.npm_execpath;
  if (script?.endsWith("npm-cli.js")) return spawnSync(node, [script, ...args], options);
  // On Windows npm is a .cmd file, which only a shell can start.
  return spawnSync(["npm", ...args].join(" "), { ...options, shell: true });
}

/** @param {string} program @returns {boolean} */
function runs(program) {
  return spawnSync(program, ["--version"]).status === 0;
}

/** @returns {string | undefined} */
function nodeFromConda() {
  const prefix = join(ROOT, ".cache", "node24");
  const node = WINDOWS ? join(prefix, "node.exe") : join(prefix, "bin", "node");
  if (runs(node)) return node;
  if (!runs("micromamba")) return undefined;
  say("fetching Node 24 from conda-forge into .cache/node24");
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge"];
  spawnSync("micromamba", [...args, "nodejs=24"], { stdio: ["ignore", 2, "inherit"] });
  return runs(node) ? node : undefined;
}

/** Only asks npm where that Node is: running under `npm exec` would put a shell in the way of signals. */
function nodeFromNpm() {
  say("taking Node 24 from npm's package node@24");
  const args = ["exec", "--yes", "--package=node@24", "--", "node", "-p", "process.execPath"];
  const node = npm(process.execPath, args, "pipe").stdout?.trim().split("\n").at(-1);
  // With install scripts turned off the package holds no program, and the old Node answers.
  return node && node !== process.execPath && runs(node) ? node : undefined;
}

/** @returns {string} */
function findNode() {
  if (nodeIsSupported()) return process.execPath;
  say(`this is Node ${process.versions.node} and the tooling needs 22.19 or later, so the command runs under Node 24`);
  return nodeFromConda() ?? nodeFromNpm() ?? giveUp("could not get Node 24. Install it from https://nodejs.org.");
}

/** @param {string} file @returns {Record<string, { version?: string, optional?: boolean }>} */
function lockedPackages(file) {
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).packages : {};
}

/** npm writes its record of node_modules last, so an interrupted install counts as stale too. @returns {boolean} */
function dependenciesAreCurrent() {
  const installed = lockedPackages(join(ROOT, "node_modules", ".package-lock.json"));
  return Object.entries(lockedPackages(join(ROOT, "package-lock.json"))).every(([path, wanted]) =>
    path in installed ? installed[path]?.version === wanted.version : path === "" || wanted.optional,
  );
}

/** @param {string} node */
function installDependencies(node) {
  // `npm ci` empties the folder first, and a linked one belongs to another checkout.
  if (lstatSync(join(ROOT, "node_modules"), { throwIfNoEntry: false })?.isSymbolicLink()) {
    return say("node_modules differs from package-lock.json, but it is a link, so it is left as it is");
  }
  say("installing dependencies");
  const { status } = npm(node, ["ci", "--include=dev", "--no-audit", "--no-fund"], 2);
  if (status !== 0) giveUp("`npm ci` failed. Mend what it reports above, then run this command again.");
}

const node = findNode();
if (!dependenciesAreCurrent()) installDependencies(node);

const child = spawn(node, process.argv.slice(2), {
  cwd: ROOT,
  env: { WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false", ...environmentFor(node) },
  stdio: "inherit",
});
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  // Windows sends Ctrl+C to the child too, and `kill` there would end it before it has cleaned up.
  process.on(signal, () => WINDOWS || child.kill(signal));
}
// npm passes a signal to the shell that it started us with, and some shells die without passing it on.
if (process.env.npm_lifecycle_event) setInterval(() => process.ppid === PARENT || child.kill(), 250);
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
