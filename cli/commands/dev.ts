import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ReinsClient } from "../../client/index.ts";
import { messageOf } from "../../src/lib/result.ts";
import { CliError, defineCommand, EXIT, misuse } from "../common/command.ts";
import { LOCAL_URL } from "../common/connection.ts";
import {
  ensureSecrets,
  findProvider,
  ignoreInGit,
  missingSecrets,
  readSettings,
  settingsFile,
} from "../common/settings.ts";
import { note, print } from "../common/terminal.ts";
import { readFolder } from "../definitions/folder.ts";
import { describeRemark } from "../definitions/source.ts";
import { interruption, requireFreePort, startDevServer } from "../local/dev-server.ts";
import { findReins } from "../local/mount.ts";
import { stampOf } from "../local/saves.ts";
import { wranglerOf } from "../local/wrangler.ts";
import { apply, describeChange, isEmpty } from "./apply.ts";

const POLL_MS = 250;
/** The server may come to accept what it refused: a tool is added in code, or a secret is stored. */
const RETRY_MS = 3000;

/** Prints what it saves. Gives the errors and the warnings as lines. */
async function applyOnce(folder: string, client: () => ReinsClient): Promise<{ errors: string[]; warnings: string[] }> {
  try {
    // A project may have all its agents in code, and a tools/ folder for something else.
    const found = readFolder(folder);
    if (isEmpty(found)) return { errors: [], warnings: [] };
    const { changes, errors, warnings } = await apply(found, client, false);
    for (const change of changes) if (change.action !== "unchanged") print(describeChange(change));
    return { errors: errors.map(describeRemark), warnings: warnings.map(describeRemark) };
  } catch (error) {
    return { errors: [messageOf(error)], warnings: [] };
  }
}

/** Applies the folder now, calls `announce`, and applies it again after each save until `signal` aborts. */
async function keepApplied(
  folder: string,
  client: () => ReinsClient,
  announce: () => void,
  signal: AbortSignal,
): Promise<void> {
  let [applied, failure, triedAt] = ["", "", 0];
  async function catchUp(): Promise<void> {
    const stamp = stampOf(folder);
    const isSaved = stamp !== applied;
    if (!isSaved && !(failure && Date.now() > triedAt + RETRY_MS)) return;
    const { errors, warnings } = await applyOnce(folder, client);
    const text = errors.join("\n");
    if (signal.aborted) return;
    if (isSaved) for (const warning of warnings) note(warning, "yellow");
    if (text && (isSaved || text !== failure)) note(`${text}\nMend it and save again.`, "red");
    if (failure && !text) note("The folder is applied.");
    [applied, failure, triedAt] = [stamp, text, Date.now()];
  }
  await catchUp();
  announce();
  while (!signal.aborted) {
    await sleep(POLL_MS);
    await catchUp();
  }
}

function prepareSettings(): string {
  const file = settingsFile(".");
  const missing = missingSecrets(file);
  // .gitignore has no effect on a file that is already tracked.
  if (missing.length > 0 && spawnSync("git", ["ls-files", "--error-unmatch", file]).status === 0) {
    throw new CliError(
      `Reins needs local keys, and git tracks ${file}. Run \`git rm --cached ${file}\`, or copy it to a .dev.vars that git ignores.`,
    );
  }
  if (missing.length > 0) {
    ensureSecrets(file);
    ignoreInGit(".", [file]);
    note(`Added ${missing.join(" and ")} to ${file}.`);
  }
  if (!findProvider({}, readSettings(file)))
    note(`${file} names no model provider. Set ANTHROPIC_API_KEY there, or OPENAI_API_KEY and MODEL.`, "yellow");
  return file;
}

export const command = defineCommand({
  summary: "Run this folder's Worker with its cron, and apply the definitions on each save",
  usage: ["dev [DIR] [--base-path PATH] [--port N]"],
  arity: [0, 1],
  options: { "base-path": { type: "string" }, port: { type: "string" } },
  async run({ args: [folder = "."], flags, json }) {
    if (json || "url" in flags) throw misuse("`reins dev` starts a server of its own, and takes no --url or --json.");
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw misuse(`${folder} is not a folder. Give the one that holds agents/, tools/ and the like.`);
    // Before anything is written, in case this is the wrong folder.
    wranglerOf(".");
    if (flags.port !== undefined) await requireFreePort(flags.port);
    const file = prepareSettings();
    const key = (): string => readSettings(file).ADMIN_KEY ?? "";

    const interrupted = interruption();
    const ending = new AbortController();
    const server = startDevServer({ project: ".", port: flags.port, logLevel: "log" });
    const serve = async (): Promise<void> => {
      const url = await findReins(await server.ready, flags["base-path"] ?? "", "--base-path");
      const announce = (): void => {
        print(`\nReins is running at ${url}. This link opens the console, signed in:\n`);
        print(`  ${url}/#key=${encodeURIComponent(key())}\n`);
        print(`${url === LOCAL_URL ? "" : `For other commands, set REINS_URL=${url}. `}Press Ctrl+C to stop.`);
      };
      await keepApplied(folder, () => new ReinsClient({ url, key: key(), retries: 0 }), announce, ending.signal);
    };
    try {
      await Promise.race([interrupted, serve(), server.crashed]);
      return EXIT.ok;
    } finally {
      ending.abort();
      await server.stop();
    }
  },
});
