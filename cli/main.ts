#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { parseArgs } from "node:util";
import { ReinsError } from "../client/index.ts";
import { own } from "../src/lib/json.ts";
import { messageOf } from "../src/lib/result.ts";
import { nearest } from "../src/lib/text.ts";
import { CliError, type Command, EXIT, misuse } from "./common/command.ts";
import { connect } from "./common/connection.ts";
import { note, print, table } from "./common/terminal.ts";

/** A new command is one file in commands/ and one line here. Each loads on use, since some need the server's schemas. */
const COMMANDS: Record<string, () => Promise<{ command: Command }>> = {
  init: () => import("./commands/init.ts"),
  dev: () => import("./commands/dev.ts"),
  apply: () => import("./commands/apply.ts"),
  export: () => import("./commands/export.ts"),
  backup: () => import("./commands/backup.ts"),
  restore: () => import("./commands/restore.ts"),
  check: () => import("./commands/check.ts"),
  run: () => import("./commands/run.ts"),
  chat: () => import("./commands/chat.ts"),
  tasks: () => import("./commands/tasks.ts"),
  files: () => import("./commands/files.ts"),
  documents: () => import("./commands/documents.ts"),
  signal: () => import("./commands/signal.ts"),
  trace: () => import("./commands/trace.ts"),
  usage: () => import("./commands/usage.ts"),
  approve: () => import("./commands/approve.ts"),
  eval: () => import("./commands/eval.ts"),
  backtest: () => import("./commands/backtest.ts"),
  promote: () => import("./commands/promote.ts"),
  keys: () => import("./commands/keys.ts"),
  secrets: () => import("./commands/secrets.ts"),
};

const SHARED = { url: { type: "string" }, json: { type: "boolean" }, help: { type: "boolean", short: "h" } } as const;
const SHARED_HELP = "Every command takes --url (or REINS_URL), --json and --help. The key comes from REINS_KEY.";

async function overview(): Promise<string> {
  const rows = Object.entries(COMMANDS).map(async ([name, load]) => [`  ${name}`, (await load()).command.summary]);
  return `Usage: reins COMMAND, or reins --version\n\n${table(await Promise.all(rows))}\n\n${SHARED_HELP}`;
}

function usageOf({ usage }: Command): string {
  return usage.map((form) => `  reins ${form}`).join("\n");
}

function readArguments(command: Command, args: string[]): ReturnType<typeof parseArgs> {
  const options = { ...command.options, ...SHARED };
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    const unknown = /^Unknown option '--([^']+)'/.exec(messageOf(error))?.[1];
    const why = unknown
      ? `There is no option --${unknown}. Did you mean --${nearest(unknown, Object.keys(options))}?`
      : messageOf(error);
    throw misuse(`${why}\n${usageOf(command)}`);
  }
}

async function dispatch([name, ...rest]: string[]): Promise<number> {
  if (name === undefined || ["help", "--help", "-h"].includes(name)) {
    if (name === "help" && rest[0]) return dispatch([rest[0], "--help"]);
    print(await overview());
    return name ? EXIT.ok : EXIT.usage;
  }
  if (name === "--version") {
    print(JSON.parse(readFileSync(findPackageJSON(import.meta.url) ?? "", "utf8")).version);
    return EXIT.ok;
  }
  if (name.startsWith("-")) throw misuse(`The command comes first, before ${name}. \`reins help\` lists the commands.`);
  const load = own(COMMANDS, name);
  if (!load) throw misuse(`There is no command '${name}'. Did you mean '${nearest(name, Object.keys(COMMANDS))}'?`);
  const { command } = await load();
  const { values: flags, positionals: args } = readArguments(command, rest);
  if (flags.help) {
    print(`${command.summary}\n\n${usageOf(command)}\n\n${SHARED_HELP}`);
    return EXIT.ok;
  }
  const [least, most] = command.arity;
  if (args.length < least || args.length > most)
    throw misuse(`Too ${args.length < least ? "few" : "many"} arguments.\n${usageOf(command)}`);
  // An empty folder name would mean the current folder, and an empty task id the list of all tasks.
  if (args.includes("")) throw misuse("An argument is empty. Check for a shell variable that is not set.");
  const json = flags.json === true;
  return command.run({
    args,
    flags,
    json,
    connect: () => connect(flags.url as string | undefined),
    report: (value, text) => (json ? console.log(JSON.stringify(value)) : print(text)),
  });
}

function explain(error: unknown, json: boolean): number {
  // A failed system call is the user's to fix, such as a folder that cannot be written. Anything else is a bug.
  if (!(error instanceof CliError || error instanceof ReinsError || (error instanceof Error && "syscall" in error)))
    throw error;
  const { code = "cli_error", details } = error as Partial<ReinsError>;
  if (json) console.log(JSON.stringify({ error: { code, message: error.message, details } }));
  note(`reins: ${error.message}`, "red");
  if (error instanceof CliError) return error.exit;
  return ["unreachable", "unexpected_reply", "unauthorized", "forbidden"].includes(code) ? EXIT.noAccess : EXIT.failed;
}

// A reader such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? EXIT.ok : EXIT.failed),
);
const words = process.argv.slice(2);
process.exitCode = await dispatch(words).catch((error: unknown) => explain(error, words.includes("--json")));
