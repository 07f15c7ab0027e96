// The deploy script's logic, against a STAND-IN wrangler and a STAND-IN Worker. Nothing here reaches Cloudflare.
import { hash } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { readSettings } from "../../cli/common/settings.ts";
import { WRANGLER } from "../../harness/wrangler.ts";
import { deploy } from "../../scripts/deploy-steps.ts";
import { sendJson, serve } from "../../testing/stand-in/loopback.ts";

const OLD = { ADMIN_KEY: "old admin key", SECRETS_KEY: "old secrets key" };
const GIVEN = { ADMIN_KEY: "a".repeat(32), SECRETS_KEY: "s".repeat(32) };
const DATABASES = [{ database_name: "reins" }];
const inEnvironment = (keys) => Object.entries(keys).map((entry) => vi.stubEnv(...entry));
beforeEach(() => void inEnvironment({ ADMIN_KEY: "", SECRETS_KEY: "" }));
afterEach(() => vi.unstubAllEnvs());

async function setUp(state = {}) {
  const folder = mkdtempSync(join(tmpdir(), "reins-deploy-test-"));
  const [file, keyFile] = [join(folder, "account.json"), join(folder, "keys", "reins.env")];
  const account = () => JSON.parse(readFileSync(file, "utf8"));
  const worker = await serve(async ({ url, headers }, response) => {
    const { variable, broken } = account();
    const refuse = (status, code, message) => sendJson(response, status, { error: { code, message } });
    if (url !== "/health/storage") refuse(404, "not_found", "No such route");
    else if (variable !== `DEPLOY_CHECK:${hash("sha256", headers.authorization.slice(7))}`)
      refuse(401, "unauthorized", "No");
    else if (broken) refuse(503, "storage_unavailable", "D1 did not answer.");
    else sendJson(response, 200, { status: "ok" });
  });
  onTestFinished(() => worker.close().then(() => rmSync(folder, { recursive: true })));
  writeFileSync(file, JSON.stringify({ commands: [], databases: {}, url: worker.url, ...state }));
  const said = [];
  const wrangler = join(import.meta.dirname, "stand-in-wrangler.ts");
  const base = {
    wrangler,
    target: ["--config", file],
    name: "reins",
    variables: [],
    databases: [],
    keyFile,
    patienceMs: 0,
  };
  return {
    account,
    keyFile,
    said,
    change: (more) => writeFileSync(file, JSON.stringify({ ...account(), ...more })),
    run: (options) => deploy({ ...base, ask: async () => "oc", say: (line) => said.push(line), ...options }),
  };
}

test("a first deploy makes both secrets and keeps a private copy, and a second changes neither", async () => {
  const { run, account, keyFile, said } = await setUp();
  await run();
  const { secrets, secretsFile, url } = account();
  expect(secrets).toEqual({
    ADMIN_KEY: expect.stringMatching(/^\w{64}$/),
    SECRETS_KEY: expect.stringMatching(/^\w{64}$/),
  });
  expect(readSettings(keyFile)).toEqual(secrets);
  expect(statSync(keyFile).mode & 0o077).toBe(0);
  expect(existsSync(secretsFile)).toBe(false);
  expect(said.join("\n")).toContain(`running at ${url}`);
  expect(said.join("\n")).not.toMatch(/\w{64}/);
  rmSync(keyFile);
  await run({ newSecretsKey: true });
  expect(account().secrets).toEqual(secrets);
});

test.each([
  [{ ANTHROPIC_API_KEY: "a" }, []],
  [{}, ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "MODEL"]],
  [{ ANTHROPIC_API_KEY: "a", OPENAI_API_KEY: "o" }, ["MODEL"]],
])("a deploy with %j asks for %j", async (secrets, asked) => {
  const { run, said } = await setUp({ secrets: { ...OLD, ...secrets } });
  await run();
  expect(said.join().match(/\w+_API_KEY|MODEL/g) ?? []).toEqual(asked);
});

test("a missing ADMIN_KEY is made without touching SECRETS_KEY", async () => {
  const { run, account, keyFile } = await setUp({ secrets: { SECRETS_KEY: OLD.SECRETS_KEY } });
  await run();
  expect(account().secrets).toEqual({ ...OLD, ADMIN_KEY: readSettings(keyFile).ADMIN_KEY });
  expect(readSettings(keyFile).SECRETS_KEY).toBeUndefined();
});

test.each([
  ["no login", { listError: "In a non-interactive environment, it's necessary to set a CLOUDFLARE_API_TOKEN" }],
  ["an outage", { listError: "A request to the Cloudflare API failed. Account not found. [code: 10013]" }],
  ["no output", { listOutput: "" }],
  ["a list of another shape", { listOutput: '[\n{"binding": "SECRETS_KEY"}]' }],
])("when listing secrets meets %s, nothing is deployed", async (_what, fault) => {
  const { run, account } = await setUp({ secrets: OLD, ...fault });
  await expect(run({ newSecretsKey: true })).rejects.toThrow("could not be listed");
  expect(account()).toMatchObject({ secrets: OLD, commands: ["secret list"] });
});

test("a Worker that exists without the secret gets one only when asked, and never over a variable", async () => {
  const { run, account } = await setUp({ secrets: {} });
  await expect(run()).rejects.toThrow("--new-secrets-key");
  await run({ variables: ["SECRETS_KEY"], newSecretsKey: true });
  expect(Object.keys(account().secrets)).toEqual(["ADMIN_KEY"]);
  await run({ newSecretsKey: true });
  expect(Object.keys(account().secrets)).toEqual(["ADMIN_KEY", "SECRETS_KEY"]);
});

test("a build that would deploy under another name than the one listed is refused", async () => {
  vi.stubEnv("WRANGLER_CI_OVERRIDE_NAME", "other");
  const { run, account } = await setUp();
  await expect(run()).rejects.toThrow("'other'");
  expect(account().commands).toEqual([]);
});

test.each(["fails", "declined"])("after an upload that %s, the next try uses the same secrets", async (how) => {
  const { run, account, change, keyFile } = await setUp({ deploy: how });
  await expect(run()).rejects.toThrow("did not finish");
  const kept = readSettings(keyFile);
  change({ deploy: "works" });
  await run();
  expect(account().secrets).toEqual(kept);
});

test.each([
  ["a first deploy whose database does not answer", { broken: true }, /is deployed, but.*D1 did not answer/],
  ["a later one, which knows no key", { broken: true, secrets: OLD }, /is deployed, but.*D1 did not answer/],
  ["one that the old version answers for", { lags: true, secrets: OLD }, /earlier version still answers/],
])("%s fails the check", async (_what, state, message) => {
  const { run, said } = await setUp(state);
  await expect(run()).rejects.toThrow(message);
  expect(said.join()).not.toContain("running");
});

test("with nobody at a terminal no key is made, and those of the environment never replace one", async () => {
  const { run, account, keyFile, said } = await setUp();
  const unattended = { ask: undefined, databases: DATABASES, location: "apac" };
  await expect(run(unattended)).rejects.toThrow(/no ADMIN_KEY or SECRETS_KEY.*environment variable/);
  inEnvironment({ ...GIVEN, SECRETS_KEY: "short" });
  await expect(run(unattended)).rejects.toThrow(/SECRETS_KEY.*under 32/);
  expect(account().commands).toEqual(["secret list", "secret list"]);
  inEnvironment(GIVEN);
  await run(unattended);
  inEnvironment({ SECRETS_KEY: "t".repeat(32) });
  await run(unattended);
  expect([account().secrets, existsSync(keyFile)]).toEqual([GIVEN, false]);
  expect(said.join()).not.toMatch(/\w{32}/);
  expect(said.join()).toContain("exists, and stays where it is");
});

test.each([
  ["the flag", { location: "weur", taskLocation: "wnam" }, "weur"],
  ["the tasks' hint", { taskLocation: "apac-ne" }, "apac"],
  ["an answer, when D1 lacks the tasks' place", { taskLocation: "sam" }, "oc"],
])("a new database is placed by %s", async (_what, options, place) => {
  const { run, account } = await setUp({ secrets: OLD, databases: { old: "enam" } });
  const others = [
    { database_name: "old" },
    { database_name: "a", database_id: "1" },
    { database_name: "b", jurisdiction: "eu" },
  ];
  await run({ databases: [...DATABASES, ...others], ...options });
  expect(account().databases).toEqual({ old: "enam", reins: place });
});

test.each([
  ["no location", {}, { ask: undefined }, /--location PLACE/],
  ["an unknown location", {}, { location: "asia" }, /one of .*apac.*not 'asia'/],
  ["databases that cannot be listed", { d1Fails: "list" }, {}, /could not be listed.*code: 10000/s],
  ["a database that cannot be made", { d1Fails: "create" }, {}, /could not be made.*code: 10000/s],
])("with %s, nothing is deployed", async (_what, state, options, message) => {
  const { run, account } = await setUp({ secrets: OLD, ...state });
  await expect(run({ databases: DATABASES, ...options })).rejects.toThrow(message);
  expect([account().databases, account().commands.includes("deploy")]).toEqual([{}, false]);
});

test("a dry run lists nothing and keeps nothing", async () => {
  const { run, account, keyFile } = await setUp();
  await run({ dryRun: true });
  expect([account().commands, account().secrets, existsSync(keyFile)]).toEqual([["deploy"], undefined, false]);
});

test("the installed wrangler still has the words and behaviour that the script relies on", () => {
  const source = readFileSync(WRANGLER, "utf8");
  const relied = [
    'if (isWorkerNotFoundError(e)) throw new UserError$1(`Worker "${scriptName}"${args.env ? ` (env: ${args.env})` : ""} not found.',
    'JSON.stringify(secrets, null, "  ")',
    '"secrets-file": {',
    "keepSecrets: true",
    "keepVars: Boolean(args.keepVars || config.keep_vars)",
    "...location && { primary_location_hint: location }",
    "log(JSON.stringify(dbs, null, 2))",
    ...["wnam", "enam", "weur", "eeur", "apac", "oc"].map((place) => `\t${place}: `),
    "WRANGLER_OUTPUT_FILE_PATH",
    "targets: result.targets",
  ];
  expect(relied.filter((words) => !source.includes(words))).toEqual([]);
});
