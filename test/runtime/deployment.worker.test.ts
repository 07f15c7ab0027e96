// Workers of their own, each started with other settings or an empty D1.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { startWorker } from "../../harness/workerd.ts";
import { FEATURES } from "../../src/features/index.ts";
import { migrate } from "../../src/lib/db/migrate.ts";
import { migrationsOf } from "../../src/runtime/services.ts";
import { startStandIn } from "../../testing/stand-in/index.ts";
import { ADMIN_KEY, client, eventually } from "../support/reins.ts";
import { expectError } from "../support/replies.ts";

const SECRETS_KEY = "s".repeat(32);
const task = { agent: "agent", input: "Go" };

async function deploy(vars, persist) {
  const worker = await startWorker({ bundle: inject("bundle"), vars, persist });
  let closing = null;
  const close = () => (closing ??= worker.close());
  onTestFinished(close);
  const control = (body) => client(worker.url).post("/__test", body);
  return { url: worker.url, api: client(worker.url, ADMIN_KEY), control, close };
}

describe("a missing setting is named, with its fix", () => {
  test("without ADMIN_KEY the API is closed, whatever is sent as a key", async () => {
    const { url } = await deploy({ ADMIN_KEY: " ", SECRETS_KEY });
    for (const key of [undefined, " ", "undefined", ADMIN_KEY]) {
      const reply = await client(url, key).send("GET", "/v1/tasks");
      expectError(reply, 503, "missing_setting", /ADMIN_KEY is not set.*wrangler secret put ADMIN_KEY/);
    }
    expect(await client(url).get("/health")).toEqual({ status: "ok" });
    expect((await client(url).get("/openapi.json")).openapi).toBe("3.1.0");
  });

  test("MODEL, and a SECRETS_KEY that is too short", async () => {
    const { api } = await deploy({ ADMIN_KEY, SECRETS_KEY: "s".repeat(31) });
    const { warnings } = await api.put("/v1/agents/agent", { instructions: "Help" });
    expect(warnings).toMatchObject([{ code: "missing_setting" }]);
    expectError(await api.send("POST", "/v1/tasks", task), 503, "missing_setting", /MODEL is not set/);
    await api.put("/v1/models/default", { model: "m" });
    for (const request of [
      ["POST", "/v1/tasks", task],
      ["PUT", "/v1/secrets/A", { value: "v" }],
      ["GET", "/v1/signing-secrets"],
    ]) {
      expectError(await api.send(...request), 503, "missing_setting", /SECRETS_KEY.*32/);
    }
  });
});

test("with no provider key and no ALLOW_PRIVATE_URLS, a task and a private URL are both refused up front", async () => {
  const { api } = await deploy({ ADMIN_KEY, SECRETS_KEY, MODEL: "m" });
  await api.put("/v1/agents/agent", { instructions: "Help" });
  expectError(await api.send("POST", "/v1/tasks", task), 503, "missing_setting", /OPENAI_API_KEY is not set/);

  // Saving connects to nothing, and no task ever uses these.
  const tool = { description: "A tool" };
  for (const url of [
    "http://shop.example.com/",
    "https://localhost/",
    "https://127.0.0.1/",
    "https://[::1]/",
    "https://2130706433/",
  ]) {
    for (const [kind, field, body] of [
      ["tools", "http.url", { ...tool, http: { url } }],
      ["tools", "mcp.url", { mcp: { url } }],
      ["tools", "precheck.url", { ...tool, client: true, precheck: { url } }],
      ["models", "base_url", { model: "m", base_url: url }],
    ]) {
      const reply = await api.send("PUT", `/v1/${kind}/private`, body);
      expectError(reply, 400, "invalid_request", new RegExp(`^${field}: .*ALLOW_PRIVATE_URLS`));
    }
  }
  expect((await api.get("/v1/tools")).data.filter(({ in_code }) => !in_code)).toEqual([]);
  expect((await api.put("/v1/tools/public", { ...tool, http: { url: "https://shop.example.com/" } })).version).toBe(1);
});

test("SECRETS_KEY changes with no outage, a mistyped old key spoils nothing, and the old key can then go", async () => {
  const folder = await mkdtemp(join(tmpdir(), "reins-"));
  const model = await startStandIn({ script: () => "Done", apiKey: "the-model-key" });
  onTestFinished(() => Promise.all([model.close(), rm(folder, { recursive: true, force: true })]));
  const vars = { ADMIN_KEY, SECRETS_KEY: "t".repeat(32), ALLOW_PRIVATE_URLS: "true" };

  const before = await deploy({ ...vars, SECRETS_KEY }, folder);
  await before.api.put("/v1/secrets/KEY", { value: "the-model-key" });
  await before.api.put("/v1/models/default", { model: "m", base_url: model.url, api_key: "${secrets.KEY}" });
  await before.api.put("/v1/agents/agent", { instructions: "Help" });
  const { id } = await before.api.post("/v1/tasks?wait=60", task);
  const { token } = await before.api.post(`/v1/tasks/${id}/token`);
  const { key } = await before.api.post("/v1/keys", { name: "kept", tenant: "other" });
  const userKey = async (url) => {
    const issued = await client(url, ADMIN_KEY).post("/v1/users/li/token", { agents: ["agent"] });
    return (await client(url, issued.token).get("/chat/agent/c1")).user_key;
  };
  const signing = (url) =>
    Promise.all([...[ADMIN_KEY, key].map((each) => client(url, each).get("/v1/signing-secrets")), userKey(url)]);
  await before.api.post("/v1/signing-secrets/rotate", {});
  const held = await signing(before.url);
  await before.close();

  const mistyped = await deploy({ ...vars, SECRETS_KEY_PREVIOUS: "z".repeat(32) }, folder);
  await mistyped.control({ op: "sweep" });
  expect(await mistyped.api.get("/v1/secrets-key")).toMatchObject({ unreadable: 1 });
  expectError(await client(mistyped.url, token).send("GET", `/v1/tasks/${id}`), 401, "unauthorized");
  const { error } = await mistyped.api.post(`/v1/tasks/${id}/messages?wait=60`, { input: "More" });
  expect(error).toEqual({
    code: "secret_unavailable",
    message: expect.stringMatching(/KEY.*SECRETS_KEY_PREVIOUS.*PUT/),
  });
  await mistyped.close();

  const both = await deploy({ ...vars, SECRETS_KEY_PREVIOUS: SECRETS_KEY }, folder);
  expect((await both.api.post(`/v1/tasks/${id}/resume?wait=60`)).output).toBe("Done");
  expect((await client(both.url, token).get(`/v1/tasks/${id}`)).output).toBe("Done");
  expect(await signing(both.url)).toEqual(held);
  expect(await both.api.get("/v1/secrets-key")).toEqual({ has_previous: true, left: 3, unreadable: 0 });
  await both.control({ op: "sweep" });
  expect(await both.api.get("/v1/secrets-key")).toEqual({ has_previous: true, left: 0, unreadable: 0 });
  expectError(await client(both.url, key).send("GET", "/v1/secrets-key"), 403, "forbidden");
  await both.close();

  const after = await deploy(vars, folder);
  expect((await after.api.post("/v1/tasks?wait=60", task)).output).toBe("Done");
  expect(await signing(after.url)).toEqual(held);
  const rotated = await after.api.post("/v1/signing-secrets/rotate", {});
  expect([rotated.tool === held[0].tool, rotated.previous.tool]).toEqual([false, held[0].tool]);
  expect([held[2], await userKey(after.url)]).toEqual([expect.stringMatching(/^\w{32}$/), held[2]]);
});

describe("migrations", () => {
  const applied = async (control) =>
    (await control({ op: "d1", sql: "SELECT id FROM migrations ORDER BY id" })).map(({ id }) => id);
  const all = migrationsOf(FEATURES)
    .db.map(({ id }) => id)
    .concat("bound-as:DB")
    .sort();

  test("twelve first requests that all found D1 empty each succeed, and each migration is applied once", async () => {
    const { api, control } = await deploy({ ADMIN_KEY, SECRETS_KEY });
    await control({ op: "set", hooks: { d1: { match: "INSERT INTO migrations", hang: true } } });
    const replies = Array.from({ length: 12 }, (_each, index) => api.send("POST", "/v1/keys", { name: `k${index}` }));
    await eventually(() => control({ op: "held" })).toBe(12);
    await control({ op: "set", hooks: { d1: null } });
    expect((await Promise.all(replies)).map(({ status }) => status)).toEqual(Array(12).fill(200));
    expect(await applied(control)).toEqual(all);
    expect((await api.get("/v1/keys")).data).toHaveLength(12);
  });

  test("one that fails leaves nothing behind, and an older database gets only what it lacks", async () => {
    const { api, control } = await deploy({ ADMIN_KEY, SECRETS_KEY });
    const d1 = (sql) => control({ op: "d1", sql });
    const [first] = migrationsOf(FEATURES).db;
    await d1("CREATE TABLE migrations (id TEXT PRIMARY KEY, applied_at INTEGER NOT NULL)");
    for (const sql of [...first.statements, `INSERT INTO migrations VALUES ('${first.id}', 0)`]) await d1(sql);
    await d1("CREATE TABLE tasks (someone_elses TEXT)");
    expectError(await api.send("GET", "/v1/keys"), 503, "database_conflict", /the table tasks/);
    expect(await applied(control)).toEqual([first.id]);
    await d1("DROP TABLE tasks");
    expect((await api.get("/v1/keys")).data).toEqual([]);
    expect(await applied(control)).toEqual(all);
  });
});

test("a database whose names another program has taken is named, and left as it was", async () => {
  const worker = await startWorker({ bundle: inject("bundle"), vars: { ADMIN_KEY, SECRETS_KEY }, tracesDb: true });
  onTestFinished(() => worker.close());
  const api = client(worker.url, ADMIN_KEY);
  const d1 = (sql, binding) => client(worker.url).post("/__test", { op: "d1", sql, binding });
  const schema = () => d1("SELECT name FROM sqlite_master WHERE name NOT LIKE '_cf%'");
  await d1("CREATE TABLE orders (id)");
  for (const [create, named] of [
    ["TABLE Tasks (id)", "table Tasks"],
    ["INDEX tasks_by_user ON orders (id)", "index tasks_by_user"],
    ["INDEX keys ON orders (id)", "index keys"],
    ["VIEW runs AS SELECT 1", "view runs"],
    ["TABLE memory_words_data (id)", "table memory_words_data"],
    ["TABLE migrations (id TEXT PRIMARY KEY, applied_at INTEGER NOT NULL)", "table migrations"],
    ["TABLE migrations (id INTEGER PRIMARY KEY, migration, batch)", "table migrations"],
    ["TABLE migrations (version)", "table migrations"],
  ]) {
    await d1(`CREATE ${create}`);
    const before = await schema();
    expectError(
      await api.send("GET", "/v1/tasks"),
      503,
      "database_conflict",
      new RegExp(`as DB already has the ${named}, which`),
    );
    expect(await schema()).toEqual(before);
    await d1(`DROP ${named}`);
  }
  for (const name of ["spans", "tombstones"]) await d1(`CREATE TABLE ${name} (id)`, "TRACES_DB");
  expect((await api.get("/v1/tasks")).data).toEqual([]);
  const both = /as TRACES_DB already has the table spans, the table tombstones,/;
  expectError(await api.send("GET", "/health/storage"), 503, "database_conflict", both);

  // As when an upgrade needs a name that was free until then.
  const later = [...migrationsOf(FEATURES).db, { id: "later", statements: ["CREATE TABLE orders (id)"] }];
  await expect(migrate(await worker.miniflare.getD1Database("DB"), later, "DB")).rejects.toThrow(
    "has the table orders, which",
  );
});
