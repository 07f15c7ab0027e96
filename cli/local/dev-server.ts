import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { isObject, parseJson } from "../../src/lib/json.ts";
import { messageOf } from "../../src/lib/result.ts";
import { CliError, misuse } from "../common/command.ts";
import type { Settings } from "../common/settings.ts";
import { QUIET, wranglerOf } from "./wrangler.ts";

export interface DevServerOptions {
  /** The folder with wrangler's configuration. */
  project: string;
  /** In place of those in the project's .dev.vars. */
  settings?: Settings;
  /** Without it, 8787, or a free one when that is busy. */
  port?: string;
  /** `log` also shows the Worker's `console.log`, and requests other than the API's. */
  logLevel?: "warn" | "log";
}

export interface DevServer {
  /** The server's address. Never settles if wrangler exits first. */
  ready: Promise<string>;
  /** Rejects when wrangler exits. */
  crashed: Promise<never>;
  stop(): Promise<void>;
}

const STOP_GRACE_MS = 5000;
/** For output that is still in the pipe as wrangler exits. A child that it left may hold the pipe open for good. */
const LAST_WORDS_MS = 200;
const CRON_MS = 60_000;
/** The expression is for a Worker that has other crons too, and tells them apart by it. */
const CRON_PATH = `/cdn-cgi/local/scheduled?${new URLSearchParams({ cron: "* * * * *" })}`;

/** Wrangler's line for a request to the API. The console and each apply make many. */
const API_REQUEST = /^\[wrangler:info\] [A-Z]+ \S*\/v1\//;

/** Heads wrangler's table of the Worker's parts: some 170 lines, at the start and after each save. */
const MODULES_HEADING = "Attaching additional modules:";

/** Gives a test of whether to show each line of one of wrangler's streams, which must get them in order. */
export function outputFilter(): (line: string) => boolean {
  let isInModules = false;
  return (line) => {
    const text = stripVTControlCharacters(line);
    if (text === MODULES_HEADING) {
      isInModules = true;
      return false;
    }
    if (isInModules && /^[┌│├└]/.test(text)) {
      isInModules = !text.startsWith("└");
      return false;
    }
    return !API_REQUEST.test(text);
  };
}

function forward(from: Readable | null, to: NodeJS.WriteStream, signal: AbortSignal): void {
  if (!from) return;
  const isShown = outputFilter();
  createInterface({ input: from, signal }).on("line", (line) => {
    if (isShown(line)) to.write(`${line}\n`);
  });
}

/** Wrangler expands `$NAME` in an env file, and the format has no escape for a quote. */
function envLine([name, value]: [string, string]): string {
  const quote = ["'", "`"].find((mark) => !value.includes(mark)) ?? '"';
  return `${name}=${quote}${value.replaceAll("$", "\\$")}${quote}\n`;
}

/** A file rather than --var, which would show the provider's key in the list of processes. */
function envFileOf(settings: Settings): string {
  const folder = mkdtempSync(join(tmpdir(), "reins-"));
  const file = join(folder, "settings.env");
  writeFileSync(file, Object.entries(settings).map(envLine).join(""), { mode: 0o600 });
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return file;
}

/** Wrangler would refuse the port too, but can leave its bundler running when it does. */
export async function requireFreePort(port: string): Promise<void> {
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw misuse(`--port must be a number up to 65535, not '${port}'.`);
  const probe = createServer().listen(Number(port), "127.0.0.1");
  await once(probe, "listening").catch((error: unknown) => {
    throw new CliError(`Cannot use --port ${port} (${messageOf(error)}). Choose another, or leave the flag out.`);
  });
  await once(probe.close(), "close");
}

/** Settles at Ctrl+C. The handlers stay, since it can arrive twice: from the terminal and through a launcher. */
export function interruption(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve());
  });
}

/** Starts `wrangler dev`, and fires the Worker's cron as it starts and then each minute. */
export function startDevServer({ project, settings, port, logLevel = "warn" }: DevServerOptions): DevServer {
  const args = [
    ...["dev", "--ip", "127.0.0.1", "--inspector-port", "0", "--log-level", logLevel, "--test-scheduled"],
    ...(settings ? ["--env-file", envFileOf(settings)] : []),
    ...(port ? ["--port", port] : []),
  ];
  const child = fork(wranglerOf(project), args, {
    cwd: project,
    env: { ...QUIET, ...(process.stdout.isTTY && process.stdout.hasColors() && { FORCE_COLOR: "1" }), ...process.env },
    execArgv: ["--no-warnings"],
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  const muted = new AbortController();
  forward(child.stdout, process.stdout, muted.signal);
  forward(child.stderr, process.stderr, muted.signal);
  process.once("exit", () => child.kill());
  const exited = once(child, "exit");
  const crashed = exited.then(async () => {
    await sleep(LAST_WORDS_MS);
    throw new CliError("wrangler dev stopped. Its own message above says why.");
  });
  const ready = new Promise<string>((resolve) => {
    child.on("message", (text) => {
      const message = parseJson(String(text));
      if (isObject(message) && message.event === "DEV_SERVER_READY") resolve(`http://127.0.0.1:${message.port}`);
    });
  });
  // Wrangler fires no cron triggers by itself. A tick that fails is made up for by the next.
  void ready.then((url) => {
    const tick = (): Promise<unknown> => fetch(url + CRON_PATH).catch(() => {});
    void tick();
    setInterval(tick, CRON_MS).unref();
  });

  async function stop(): Promise<void> {
    // Its bundler complains at length when it is stopped.
    muted.abort();
    child.kill();
    const overdue = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
    await exited;
    clearTimeout(overdue);
    for (const stream of [child.stdout, child.stderr]) stream?.destroy();
  }
  return { ready, crashed, stop };
}
