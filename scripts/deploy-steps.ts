import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { readSettings, type Settings } from "../cli/common/settings.ts";
import { ReinsClient, ReinsError } from "../client/index.ts";
import { QUIET } from "../harness/wrangler.ts";
import { sha256 } from "../src/lib/hash.ts";
import { isObject, parseJson } from "../src/lib/json.ts";
import { randomHex } from "../src/lib/random.ts";
import { messageOf } from "../src/lib/result.ts";

export interface Deployment {
  /** The path of wrangler's program. */
  wrangler: string;
  /** The flags that choose the Worker, the same for every command. */
  target: string[];
  name: string;
  /** The names under [vars]. */
  variables: string[];
  databases: { database_name?: string; database_id?: string; jurisdiction?: string }[];
  /** Where a database that does not exist yet is made. */
  location?: string;
  /** TASK_LOCATION_HINT, which serves as the location if D1 has that place too. */
  taskLocation?: string;
  /** Asks whoever runs the deploy. Absent in CI and without a terminal, where a file that it writes may be lost. */
  ask?(question: string): Promise<string | undefined>;
  /** Where generated secrets are kept. Cloudflare never shows them again. */
  keyFile: string;
  dryRun: boolean;
  newSecretsKey: boolean;
  say(line: string): void;
  /** How long a new address may take to answer. */
  patienceMs?: number;
}

const GENERATED = ["ADMIN_KEY", "SECRETS_KEY"];
const MIN_KEY_CHARS = 32;
const LOCATIONS = ["wnam", "enam", "weur", "eeur", "apac", "oc"];

/** Runs a command that asks nothing. `names` are those in the list that it printed, if it succeeded and printed one. */
async function query(
  { wrangler, target }: Deployment,
  args: string[],
): Promise<{ failed: boolean; said: string; names?: string[] }> {
  const env = { ...process.env, ...QUIET, WRANGLER_LOG: "log" };
  const child = spawn(process.execPath, [wrangler, ...args, ...target], { env, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  const said = stripVTControlCharacters(stderr + stdout).trim();
  // A notice may come before the list.
  const listed = parseJson(stdout.slice(Math.max(0, stdout.search(/^\[\]?\r?$/m))));
  const names = Array.isArray(listed) ? listed.map((each) => isObject(each) && each.name) : undefined;
  if (code === 0 && names?.every((each) => typeof each === "string")) return { failed: false, said, names };
  return { failed: code !== 0, said };
}

/** The names of the Worker's secrets, or null when it does not exist. Any other failure must never read as "none". */
async function listSecrets(deployment: Deployment): Promise<string[] | null> {
  const { name } = deployment;
  const { failed, said, names } = await query(deployment, ["secret", "list", "--format", "json"]);
  if (names) return names;
  // Wrangler has these words for Cloudflare's codes 10007 and 10090 alone.
  if (failed && /Worker "[^"]+"(?: \(env: [^)]+\))? not found\./.test(said)) return null;
  const advice = "Log in with `npx wrangler login`. With several accounts, also set CLOUDFLARE_ACCOUNT_ID.";
  throw new Error(
    `The secrets of '${name}' could not be listed, so nothing was deployed. ${advice} Wrangler said:\n\n${said}`,
  );
}

/** From the environment, else from the file, else new. A new one is on disk before it is uploaded, so none is lost. */
function secretsFor({ keyFile, ask, name: worker, say }: Deployment, names: string[]): Settings {
  const kept = readSettings(keyFile);
  const short = names.find((name) => (process.env[name]?.trim().length || MIN_KEY_CHARS) < MIN_KEY_CHARS);
  if (short)
    throw new Error(`${short} in the environment has under ${MIN_KEY_CHARS} characters, so nothing was deployed.`);
  const given = (name: string): string | undefined => process.env[name]?.trim() || undefined;
  const lacking = names.filter((name) => !given(name) && !kept[name]);
  if (lacking.length > 0 && !ask) {
    throw new Error(
      `'${worker}' has no ${lacking.join(" or ")}, so nothing was deployed. In CI or without a terminal, a key that is made here could be lost with the machine. Make each with \`openssl rand -hex 32\`, keep a copy, and give it as an environment variable of that name.`,
    );
  }
  const secrets = Object.fromEntries(names.map((name) => [name, given(name) ?? kept[name] ?? randomHex(32)]));
  for (const name of lacking) {
    mkdirSync(dirname(keyFile), { recursive: true });
    appendFileSync(keyFile, `\n${name}=${secrets[name]}\n`, { mode: 0o600 });
  }
  for (const name of names)
    say(
      `Setting ${name} from ${given(name) ? "the environment" : keyFile}. Keep a copy: Cloudflare never shows a secret.`,
    );
  return secrets;
}

async function chooseLocation({ location, taskLocation = "", ask }: Deployment, database: string): Promise<string> {
  const places = LOCATIONS.join(", ");
  let place = location ?? LOCATIONS.find((each) => taskLocation.split("-")[0] === each);
  while (!place || !LOCATIONS.includes(place)) {
    place = (
      await ask?.(`The database '${database}' cannot be moved later. Which is nearest your users: ${places}? `)
    )?.trim();
    if (place === undefined) {
      throw new Error(
        `The database '${database}' does not exist yet and cannot be moved later, so nothing was deployed. Add \`-- --location PLACE\`, with the one nearest your users: ${places}.`,
      );
    }
  }
  return place;
}

/** `wrangler deploy` would make them too, but near this machine. One with a jurisdiction is left to it. */
async function createDatabases(deployment: Deployment): Promise<void> {
  const { databases, location, say } = deployment;
  const named = databases.flatMap((each) => (each.database_id || each.jurisdiction ? [] : (each.database_name ?? [])));
  if (named.length === 0) return;
  const { names, said } = await query(deployment, ["d1", "list", "--json"]);
  if (!names) throw new Error(`The databases could not be listed, so nothing was deployed. Wrangler said:\n\n${said}`);
  let place: string | undefined;
  for (const name of new Set(named)) {
    if (names.includes(name)) {
      if (location) say(`The database '${name}' exists, and stays where it is.`);
      continue;
    }
    place ??= await chooseLocation(deployment, name);
    const made = await query(deployment, ["d1", "create", name, "--location", place]);
    if (made.failed)
      throw new Error(
        `The database '${name}' could not be made, so nothing was deployed. Wrangler said:\n\n${made.said}`,
      );
    say(`Made the database '${name}' in ${place}.`);
  }
}

/** Wrangler finds the databases by name, and adds the file's secrets to those that the Worker has. Returns its targets. */
async function upload({ wrangler, target, dryRun }: Deployment, secrets: Settings, flags: string[]): Promise<string[]> {
  const folder = mkdtempSync(join(tmpdir(), "reins-deploy-"));
  const [secretsFile, outputFile] = [join(folder, "secrets.json"), join(folder, "output.jsonl")];
  const clean = (): void => rmSync(folder, { recursive: true, force: true });
  // Ctrl+C reaches wrangler too. Outliving it lets the file of secrets be removed.
  const outlive = (): void => {};
  process.on("SIGINT", outlive);
  try {
    const args = [wrangler, "deploy", ...target, ...flags];
    if (Object.keys(secrets).length > 0) {
      writeFileSync(secretsFile, JSON.stringify(secrets), { mode: 0o600 });
      args.push("--secrets-file", secretsFile);
    }
    const env = { ...QUIET, ...process.env, WRANGLER_OUTPUT_FILE_PATH: outputFile };
    const [code] = await once(spawn(process.execPath, args, { env, stdio: "inherit" }), "close");
    const entries = existsSync(outputFile) ? readFileSync(outputFile, "utf8").split("\n").map(parseJson) : [];
    const targets = entries.filter(isObject).findLast(({ type }) => type === "deploy")?.targets;
    // Wrangler exits with 0, and names no targets, when one of its questions is answered with no.
    if (code !== 0 || !(dryRun || Array.isArray(targets)))
      throw new Error("`wrangler deploy` did not finish. Mend what it reports above. It is safe to run this again.");
    return Array.isArray(targets) ? targets.map(String) : [];
  } finally {
    process.off("SIGINT", outlive);
    clean();
  }
}

function addressAmong(targets: string[]): string | undefined {
  const domain = targets.map((each) => /^([\w.-]+) \(custom domain/.exec(each)?.[1]).find(Boolean);
  return targets.find((each) => /^https?:\/\/[^*\s]+$/.test(each)) ?? (domain && `https://${domain}`);
}

/** Only the version just uploaded knows the token. Its check makes the tables, writes a row and calls a task's object. */
async function checkHealth(url: string, token: string, patienceMs: number): Promise<void> {
  const client = new ReinsClient({ url, key: token, retries: 0 });
  const until = Date.now() + patienceMs;
  for (;;) {
    try {
      const { status } = await client.request<{ status?: string }>("GET", "/health/storage");
      if (status !== "ok") throw new Error("It does not answer as Reins does.");
      return;
    } catch (error) {
      const code = error instanceof ReinsError ? error.code : undefined;
      if (code === "database_conflict" || Date.now() >= until) {
        const why = code === "unauthorized" ? "An earlier version still answers." : messageOf(error);
        const isLate = code !== "database_conflict" && code !== "storage_unavailable";
        throw new Error(
          `The Worker is deployed, but its check failed: ${why} ${isLate ? "A new version or address can take minutes. " : ""}It is safe to run this again.`,
        );
      }
      await pause(2000);
    }
  }
}

export async function deploy(deployment: Deployment): Promise<void> {
  const { name, variables, location, say } = deployment;
  if (location !== undefined && !LOCATIONS.includes(location))
    throw new Error(`--location is one of ${LOCATIONS.join(", ")}, not '${location}'.`);
  if (deployment.dryRun) {
    await upload(deployment, { ADMIN_KEY: "dry-run", SECRETS_KEY: "dry-run" }, ["--dry-run"]);
    return say("Dry run: the Worker builds. Cloudflare was not asked, and no secret was made.");
  }
  // `wrangler deploy` obeys this variable, and `wrangler secret list` does not.
  const renamed = process.env.WRANGLER_CI_OVERRIDE_NAME;
  if (renamed && renamed !== name)
    throw new Error(`This build deploys to '${renamed}', but wrangler.toml names '${name}'. Make them the same.`);

  const listed = await listSecrets(deployment);
  const present = [...(listed ?? []), ...variables];
  const missing = GENERATED.filter((each) => !present.includes(each));
  if (listed && missing.includes("SECRETS_KEY") && !deployment.newSecretsKey) {
    throw new Error(
      `'${name}' exists and has no secret SECRETS_KEY, so nothing was deployed. If it has one as a plain variable, store that value with \`npx wrangler secret put SECRETS_KEY\`. If it never had one, run \`npm run deploy -- --new-secrets-key\`.`,
    );
  }
  const secrets = secretsFor(deployment, missing);
  await createDatabases(deployment);

  const token = randomHex(32);
  const url = addressAmong(await upload(deployment, secrets, ["--var", `DEPLOY_CHECK:${sha256(token)}`]));
  if (!url) return say("Deployed, but not checked: it has neither a workers.dev address nor a custom domain.");
  await checkHealth(url, token, deployment.patienceMs ?? 90_000);
  say(`\nReins is running at ${url}`);
  for (const line of providerAdvice(present)) say(line);
}

/** What is left to do before a task can run, given the names of the settings that the Worker has. */
function providerAdvice(present: string[]): string[] {
  const hasOpenAi = present.includes("OPENAI_API_KEY") || present.includes("OPENAI_BASE_URL");
  if (present.includes("ANTHROPIC_API_KEY") && !hasOpenAi) return [];
  const advice = hasOpenAi
    ? []
    : ["For Claude, this is all: npx wrangler secret put ANTHROPIC_API_KEY. For any other:"];
  if (!present.includes("OPENAI_API_KEY"))
    advice.push("Give it your provider's key: npx wrangler secret put OPENAI_API_KEY");
  if (!present.includes("MODEL"))
    advice.push(
      "Name a model: set MODEL, and OPENAI_BASE_URL unless it is OpenAI's, under [vars] in wrangler.toml, and deploy again.",
    );
  return advice;
}
