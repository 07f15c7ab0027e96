import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { randomHex } from "../../src/lib/random.ts";

export type Settings = Record<string, string>;

export interface Provider {
  source: "the environment" | ".dev.vars";
  settings: Settings;
}

const SECRETS = ["ADMIN_KEY", "SECRETS_KEY"];
const MODELS = ["MODEL", "FAST_MODEL", "EMBEDDING_MODEL", "RERANK_MODEL"];
const PROVIDER = ["OPENAI_BASE_URL", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", ...MODELS];

function pick(from: NodeJS.Dict<string>, names: string[] = Object.keys(from)): Settings {
  return Object.fromEntries(names.flatMap((name) => (from[name] ? [[name, from[name]]] : [])));
}

/** The file that `wrangler dev` reads. It ignores .env once there is a .dev.vars. */
export function settingsFile(project: string): string {
  const [usual, other] = [join(project, ".dev.vars"), join(project, ".env")];
  return !existsSync(usual) && existsSync(other) ? other : usual;
}

/** Adds the lines that the project's .gitignore lacks. */
export function ignoreInGit(project: string, lines: string[]): void {
  const file = join(project, ".gitignore");
  const present = existsSync(file) ? readFileSync(file, "utf8") : "";
  const missing = lines.filter((line) => !present.split(/\r?\n/).includes(line));
  if (missing.length > 0) appendFileSync(file, `${/[^\n]$/.test(present) ? "\n" : ""}${missing.join("\n")}\n`);
}

/** The settings in a .dev.vars file, without the blank ones. */
export function readSettings(file: string): Settings {
  return existsSync(file) ? pick(parseEnv(readFileSync(file, "utf8").replace(/^\uFEFF/, ""))) : {};
}

export function missingSecrets(file: string): string[] {
  const present = readSettings(file);
  return SECRETS.filter((name) => !present[name]);
}

/** Adds the secrets that the file lacks. It only appends: a new SECRETS_KEY would make stored secrets unreadable. */
export function ensureSecrets(file: string): void {
  const lines = missingSecrets(file).map((name) => `${name}=${randomHex(24)}\n`);
  if (lines.length === 0) return;
  const endsMidLine = existsSync(file) && /[^\n]$/.test(readFileSync(file, "utf8"));
  appendFileSync(file, (endsMidLine ? "\n" : "") + lines.join(""), { mode: 0o600 });
}

/**
 * The address and the key come from one place, so that a key exported for one provider is never sent to another
 * that the file names. An address counts for more than a key alone; between equals, the environment wins.
 * As in the Worker, Anthropic's settings count only when there is none of OpenAI's.
 */
export function findProvider(environment: NodeJS.Dict<string>, file: Settings): Provider | undefined {
  const fromEnvironment = pick(environment, PROVIDER);
  const isOtherMaker = file.ANTHROPIC_API_KEY && (environment.OPENAI_API_KEY || environment.OPENAI_BASE_URL);
  const namesProvider = file.OPENAI_BASE_URL || file.ANTHROPIC_BASE_URL || (isOtherMaker && !file.OPENAI_API_KEY);
  const candidates: Provider[] = [
    // Models in the file belong to the file's provider, when it names one.
    { source: "the environment", settings: { ...(!namesProvider && pick(file, MODELS)), ...fromEnvironment } },
    { source: ".dev.vars", settings: { ...pick(file, PROVIDER), ...pick(environment, MODELS) } },
  ];
  const having = (...names: string[]): Provider | undefined =>
    candidates.find(({ settings }) => names.every((name) => settings[name]));
  return (
    having("OPENAI_BASE_URL") ??
    having("OPENAI_API_KEY") ??
    having("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY") ??
    having("ANTHROPIC_API_KEY")
  );
}

/** The file's settings, with whatever it says about a provider replaced. */
export function withProvider(file: Settings, provider: Settings): Settings {
  const others = Object.keys(file).filter((name) => !PROVIDER.includes(name));
  return { ...pick(file, others), ...provider };
}
