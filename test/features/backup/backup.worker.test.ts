// Two deployments with different SECRETS_KEYs. The model and the embeddings are stand-ins.
import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { abandonRestore, checkBackup, restoreBackup } from "../../../client/backup.ts";
import { ReinsClient } from "../../../client/index.ts";
import { Api } from "../../../harness/api.ts";
import { KINDS } from "../../../src/definitions/kinds.ts";
import { FEATURES } from "../../../src/features/index.ts";
import { createFixtures, operationsOf, sampleScript } from "../../support/fixtures.ts";
import { checkIndexAfterEach, fact, memoryWorld, replacing, texts } from "../../support/memory.ts";
import { client, useReins } from "../../support/reins.ts";

const old = useReins();
const fresh = useReins({ vars: { SECRETS_KEY: "n".repeat(32), TASK_RETENTION_DAYS: "30" } });
checkIndexAfterEach(fresh);
const scratch = mkdtempSync(join(tmpdir(), "reins-backup-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const DAY_MS = 86_400_000;
const HOSTILE = "'); DROP TABLE memories; -- \"\\ \u0000 \u{1F600}";
const QUERIES = ["tea", "退款 几天", "Where does she live", "DROP TABLE", "green or black"];

function cli(reins, key, ...args) {
  const env = { REINS_URL: reins.url, REINS_KEY: key, NODE_COMPILE_CACHE: join(scratch, "cache") };
  return new Promise((done) =>
    execFile(process.execPath, [resolve("cli/main.ts"), ...args], { cwd: scratch, env }, (error, out, err) =>
      done({ code: error?.code ?? 0, out, err }),
    ),
  );
}

let tenants = 0;
async function emptyTenant(reins, tenant = `empty${tenants++}`) {
  const { key } = await reins.admin.post("/v1/keys", { name: "restore", tenant });
  const own = new ReinsClient({ url: reins.url, key, retries: 0 });
  const restore = (lines) => restoreBackup(own, fileOf(lines));
  return { tenant, api: client(reins.url, key), restore, abandon: () => abandonRestore(own) };
}

const fileOf = (lines) => new Blob([lines.map((line) => JSON.stringify(line)).join("\n")]);
const rowsOf = (lines, section) => lines.filter((line) => line.section === section).flatMap(({ rows }) => rows);

/** `between` runs after each reply. */
async function backUp({ api }, between = () => {}) {
  const lines = [];
  for (let query = ""; ; ) {
    const { data, next_cursor } = await api.get(`/v1/backup${query}`);
    lines.push(...data);
    if (!next_cursor) return lines;
    await between(data[0]);
    query = `?cursor=${next_cursor}`;
  }
}

/** A list through all of its pages, since a cursor is a deployment's own. */
async function read(api, path) {
  const { status, headers, body } = await api.send("GET", path);
  for (let cursor = body.next_cursor; cursor; ) {
    const page = await api.get(`${path}${path.includes("?") ? "&" : "?"}cursor=${cursor}`);
    body.data.push(...page.data);
    cursor = page.next_cursor;
  }
  return { status, etag: headers.get("etag"), body: { ...body, next_cursor: undefined } };
}

/** One of everything, and a past that only versions, labels and the log of changes tell. */
async function livedIn() {
  const world = await memoryWorld(old, { script: sampleScript, embedding: { model: "embedder" } });
  const { api, tenant } = world;
  const { ids } = await createFixtures(new Api(old.url, api.key), tenant, "marked");
  const document = {
    openapi: "3.1.0",
    servers: [{ url: "https://shop.example.com" }],
    paths: { "/orders": { get: { operationId: "listOrders" } } },
  };
  await world.tool("spec", { handler: () => document });
  await api.put("/v1/tools/shop", { openapi: { url: world.url("spec") } });
  await api.put("/v1/skills/fees", { description: "手续费", body: "读表。", files: { "参考/表.md": HOSTILE } });
  for (const [version, instructions] of ["好的提示", "Undone", "Bad"].entries()) {
    await api.put("/v1/agents/support", { instructions, tools: ["shop.*"], skills: ["fees"] });
    if (version < 2) await api.put("/v1/agents/support/labels/production", { version: version + 1 });
  }
  await api.post("/v1/agents/support/labels/production/rollback");
  await api.put("/v1/skills/fees", { description: "Later", body: "Later" });
  await api.put("/v1/triggers/daily", { agent: "support@production", cron: "0 9 * * *", input: "Go" });
  await api.delete("/v1/tools/spec");
  await api.post("/v1/datasets/captured/cases", { task_id: ids[0] });
  await api.put("/v1/datasets/large", { cases: Array.from({ length: 600 }, (_, n) => ({ input: `问题 ${n}` })) });

  world.answers.extract = () => ({ memories: [fact("Ann lives in Oslo", "I live in Oslo")] });
  await world.flush(["I live in Oslo", "Noted"]);
  world.answers.extract = () => ({ memories: [fact("Ann lives in Bergen", "I live in Bergen now")] });
  world.answers.compare = replacing("Oslo", "Ann lives in Bergen");
  await world.flush(["I live in Bergen now", "Noted"]);
  world.answers.extract = () => ({ memories: [fact("Ann lives in Paris", "I live in Paris now")] });
  world.answers.compare = replacing("Bergen", "Ann lives in Paris");
  await world.flush(["I live in Paris now", "Noted"], { write: "review" });
  world.answers.compare = undefined;
  world.answers.extract = () => ({ memories: [fact("Green tea sells out", "Green tea sells out")] });
  await world.flush(["Green tea sells out", "Noted"], { user: null, write_pool: "sample" });

  const li = { user: "李雷'; --" };
  const turns = ["Green or black?", "Green", "Sugar?", "None"].map((text) => ({
    text,
    kind: "episode",
    conversation: "c",
  }));
  const [, green] = await world.add(turns, li);
  await api.send("PATCH", `/v1/memories/${green.id}`, { text: "Jasmine" });
  const items = [{ text: HOSTILE, confidence: 0.1 + 0.2, metadata: { 键: [1] } }, "退款需要七天", "Likes tea", "Wrong"];
  const [, , archived] = await world.add(items, li);
  await api.delete(`/v1/memories/${archived.id}`);
  await world.revert((await world.add(["Reverted"]))[0].source.change_id);
  for (const text of ["# 退款\n\n三十天内。", "# 退款\n\n七天内可以退款。"])
    await api.put(`/v1/pools/sample/documents/${encodeURIComponent("政策.md")}`, { text });
  await world.consolidate(li);
  await world.cron();
  return Object.assign(world, { users: ["ann", li.user], pools: ["sample"] });
}

/** What the docs say is not carried, and what reads no tenant's data. A new GET route is compared unless it is put here. */
const NOT_COMPARED =
  /^\/(?:health|openapi\.json|chat\/|v1\/(?:backup|tasks|pending|evals|backtests|metrics|traces|spans|usage|alert-states|feedback|spot-checks|deliveries|keys?|secrets|signing-secrets)\b|oauth\/|v1\/users\/\{user\}\/grants)/;

/** Every path and query that shows something of this tenant, by the route's operation. */
async function readsOf({ api, users, pools }) {
  const list = async (path) => (await read(api, path)).body.data;
  const owners = [...users.map((user) => ({ user })), ...pools.map((pool) => ({ pool }))].map(
    (each) => new URLSearchParams(each),
  );
  const values = {
    users,
    pools,
    labels: ["live", "production"],
    memories: (await Promise.all(owners.map((owner) => list(`/v1/memories?status=all&${owner}`))))
      .flat()
      .map(({ id }) => id),
    "memory-changes": (await list("/v1/memory-changes")).map(({ id }) => id),
  };
  const queries = {
    listMemories: owners.flatMap((owner) => [`${owner}&limit=3`, `${owner}&status=all`, `${owner}&status=pending`]),
    "/v1/memory-changes": ["limit=4", "status=pending", ...owners],
  };
  const references = {};
  for (const kind of KINDS) {
    const all = [...(await list(`/v1/${kind}`)), ...(await list(`/v1/${kind}?archived=true`))];
    values[kind] = all.map(({ name }) => name);
    queries[`/v1/${kind}`] = ["", "archived=true"];
    references[`/v1/${kind}/{name}`] = all.flatMap(({ name, version, labels }) =>
      [...Array.from({ length: version }, (_, at) => at + 1), ...Object.keys(labels)].map(
        (pin) => `/v1/${kind}/${name}@${pin}`,
      ),
    );
  }
  const fill = (path) => {
    const [, before, parameter] = /([^/]+)\/(\{\w+\})/.exec(path) ?? [];
    if (!parameter) return [path];
    if (!values[before]) throw new Error(`Give ${path} its values here, or say in the docs that it is not carried`);
    return values[before].flatMap((value) => fill(path.replace(parameter, encodeURIComponent(value))));
  };
  const operations = operationsOf(await api.get("/openapi.json"));
  return operations
    .filter(({ method, path }) => method === "GET" && !NOT_COMPARED.test(path))
    .map(({ operationId, path }) => ({
      operationId,
      paths: [...fill(path), ...(references[path] ?? [])].flatMap((each) =>
        (queries[operationId] ?? queries[path] ?? [""]).map((query) => `${each}?${query}`),
      ),
    }));
}

/** Scores depend on the clock in their last digits. */
async function searches({ users, pools }, api) {
  const found = [];
  for (const owner of [...users.map((user) => ({ user })), ...pools.map((pool) => ({ pool }))])
    for (const query of QUERIES) found.push((await api.post("/v1/memories/search", { ...owner, query })).data);
  return found;
}
const nearly = (found) =>
  JSON.parse(JSON.stringify(found), (key, value) =>
    key === "score" || key === "decay" ? expect.closeTo(value, 3) : value,
  );

let [source, lines] = [];
beforeAll(async () => {
  await fresh.admin.get("/v1/agents");
  source = await livedIn();
  lines = await backUp(source);
});

test("every table is declared as carried or not, once, and the docs name what is not", async () => {
  const tables = await old.d1("SELECT name FROM sqlite_master WHERE type = 'table'");
  const declared = FEATURES.flatMap(({ backup: { carries = [], leaves = {}, scratch: others = [] } = {} }) => [
    ...carries.flatMap((section) => section.tables),
    ...Object.values(leaves).flat(),
    ...others,
  ]);
  const own = tables
    .map(({ name }) => name)
    .filter((name) => !/^(?:sqlite_|_cf_|memory_words_|task_words_)/.test(name));
  expect(declared.sort(), "Name a new table in its feature's `backup`").toEqual(own.sort());
  const page = readFileSync("docs/reference/backup.md", "utf8").toLowerCase();
  expect(lines[0].not_carried.filter((what) => !page.includes(what.toLowerCase()))).toEqual([]);
});

describe("a restore into a new deployment", () => {
  let [target, backedUp, restored] = [];
  beforeAll(async () => {
    // Another tenant's rows come first, so that no memory keeps its rowid.
    const items = ["One", "Two", "Three"].map((text) => ({ text }));
    await (await emptyTenant(fresh)).api.post("/v1/memories", { user: "ann", items });
  });

  test("gives the same answer to every read", async () => {
    target = await emptyTenant(fresh, source.tenant);
    backedUp = await cli(old, source.api.key, "backup", "all.jsonl.gz");
    restored = await cli(fresh, target.api.key, "restore", "all.jsonl.gz");
    expect([backedUp, restored]).toMatchObject([{ code: 0 }, { code: 0 }]);

    const withoutTasks = ({
      body: { tasks, spend, deliveries, spot_checks, backtest_changes, usage, ...body },
      ...reply
    }) => ({ ...reply, body });
    for (const { operationId, paths } of await readsOf(source)) {
      const all = (api) => Promise.all(paths.map(async (path) => withoutTasks(await read(api, path))));
      const [before, after] = [await all(source.api), await all(target.api)];
      const saysSomething = ({ status, body }) => status === 200 && body.data?.length !== 0;
      expect(before.some(saysSomething), `${operationId} has something to compare`).toBe(true);
      expect(after, operationId).toEqual(before);
    }
    const found = await searches(source, source.api);
    expect(await searches(source, target.api)).toEqual(nearly(found));
    expect(found.flat().filter(({ score_parts }) => score_parts.meaning && score_parts.context)).not.toEqual([]);
    expect(texts(found.flat())).toEqual(expect.arrayContaining([HOSTILE, "退款需要七天", "Green tea sells out"]));
  });

  test("says which secrets to set and what is not carried, and holds no secret or key", () => {
    expect(restored.out).toMatch(
      /reins secrets set sample --hosts .*\nNot carried: the values of secrets; API keys; .*tasks.*\n.*erasure/,
    );
    expect(restored.err).toMatch(/triggers\/daily now fires/);
    const file = join(scratch, "all.jsonl.gz");
    expect(statSync(file).mode & 0o077).toBe(0);
    const text = gunzipSync(readFileSync(file)).toString();
    expect([text.includes("好的提示"), text.includes("secret-marked"), text.includes(source.api.key)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("runs the promoted prompt with its frozen skill and loaded operations, and not the later version", async () => {
    const world = fresh.adopt(source.tenant, { key: target.api.key }, () => "Done");
    expect(await world.run({ agent: "support@production" })).toMatchObject({ status: "completed" });
    expect(JSON.stringify(world.requests[0])).toMatch(/好的提示.*手续费/s);
    expect(JSON.stringify(world.requests[0].tools)).toContain("listOrders");
    expect(await target.api.put("/v1/agents/support/labels/production", { version: 3 })).toMatchObject({
      generation: 3,
    });
  });

  test("lets a pending review be approved and a change be reverted, and is not undone by a second run", async () => {
    const { api } = target;
    const homes = async () =>
      texts((await api.get("/v1/memories?user=ann&kind=fact")).data).filter((text) => /lives/.test(text));
    const [{ id }] = (await api.get("/v1/memory-changes?status=pending&user=ann")).data;
    await api.post(`/v1/memory-changes/${id}/approve`);
    expect(await cli(fresh, api.key, "restore", "all.jsonl.gz")).toMatchObject({
      code: 0,
      out: expect.stringContaining("Nothing was written"),
    });
    expect(await homes()).toEqual(["Ann lives in Paris"]);
    await api.post(`/v1/memory-changes/${id}/revert`);
    expect(await homes()).toEqual(["Ann lives in Bergen"]);
  });

  test("lets an erasure reach a user's memory and captured cases", async () => {
    await target.api.delete("/v1/users/ann");
    expect((await target.api.get("/v1/datasets/captured")).cases).toMatchObject([{ input: "(erased)" }]);
    expect(rowsOf(await backUp(target), "memories").filter(({ owner }) => owner?.user === "ann")).toEqual([]);
  });
});

describe("a file that is not whole", () => {
  test.each([
    ["without its last line", () => fileOf(lines.slice(0, -1)), /cut short/],
    ["without a page", () => fileOf(lines.toSpliced(2, 1)), /follows page 1/],
    ["with another backup after it", () => fileOf([...lines, ...lines]), /does not belong/],
    ["cut within a line", () => fileOf(lines).slice(0, 5000), /damaged/],
    ["cut within its gzip", async () => new Blob([gzipSync(await fileOf(lines).bytes()).subarray(0, -3)]), /cut short/],
    ["that is empty", () => new Blob([]), /cut short/],
    ["of another kind", () => new Blob(["instructions: Help\n"]), /not a backup/],
  ])("%s is refused", async (_what, file, message) => {
    await expect(checkBackup(await file())).rejects.toThrow(message);
  });

  test("writes nothing, and a failed backup leaves the earlier file", async () => {
    const { api, tenant } = await emptyTenant(fresh);
    writeFileSync(join(scratch, "cut"), await fileOf(lines.slice(0, -1)).text());
    expect(await cli(fresh, api.key, "restore", "cut")).toMatchObject({
      code: 1,
      err: expect.stringContaining("cut short"),
    });
    writeFileSync(join(scratch, "short.gz"), gzipSync(await fileOf(lines).bytes()).subarray(0, -3));
    expect(await cli(fresh, api.key, "restore", "short.gz")).toMatchObject({
      code: 1,
      err: expect.stringContaining("cut short"),
    });
    expect(await fresh.d1("SELECT * FROM restores WHERE tenant = ?", tenant)).toEqual([]);
    expect(await cli(old, "wrong", "backup", "cut", "--force")).toMatchObject({ code: 5 });
    expect(readdirSync(scratch).filter((name) => name.startsWith("cut"))).toEqual(["cut"]);
    expect(readFileSync(join(scratch, "cut"), "utf8")).toContain('"start"');
  });

  test.each([{ format: 2 }, { sections: ["holograms"] }])("one from a later release is refused: %j", async (later) => {
    await expect((await emptyTenant(fresh)).restore(lines.with(0, { ...lines[0], ...later }))).rejects.toThrow(
      /later release/,
    );
  });

  test("the server takes no end and no page out of order", async () => {
    const { api } = await emptyTenant(fresh);
    await api.put("/v1/restore", lines[0]);
    for (const line of [lines.at(-1), lines[2]]) expect((await api.send("PUT", "/v1/restore", line)).status).toBe(409);
  });
});

describe("a restore that is cut off", () => {
  const FAILING = { match: "UPDATE restores SET pages", error: "D1 is overloaded" };
  const all = async ({ api }) => texts((await api.get("/v1/memories?user=ann&status=all")).data);

  async function cutOff() {
    const target = await emptyTenant(fresh);
    // The last page is written, and the note of that is lost.
    await fresh.set({ d1: { ...FAILING, allow: lines.findLastIndex(({ count }) => count > 0) - 1 } });
    await expect(target.restore(lines)).rejects.toThrow(/overloaded/);
    await fresh.set({ d1: null });
    return target;
  }

  test("shows no definition, takes no other write, and goes on when it is run again", async () => {
    const target = await cutOff();
    const { api } = target;
    expect((await api.get("/v1/agents")).data).toEqual([]);
    const refused = [
      await api.send("PUT", "/v1/agents/support", { instructions: "Mine" }),
      await api.send("PUT", "/v1/definitions", { definitions: [] }),
      await api.send("PUT", "/v1/users/ann/profile", { text: "Mine" }),
      await api.send("PUT", "/v1/restore", (await backUp(source))[0]),
    ];
    expect(refused.map(({ status }) => status)).toEqual([409, 409, 409, 409]);
    // The tenant's own models are not there yet, so no other may be given its memory.
    await fresh.d1("UPDATE memory_scopes SET consolidate_at = 1 WHERE tenant = ?", target.tenant);
    await fresh.control({ op: "sweep" });
    expect(
      await fresh.d1("SELECT DISTINCT consolidate_at AS at FROM memory_scopes WHERE tenant = ?", target.tenant),
    ).toEqual([{ at: 1 }]);

    await target.restore(lines);
    expect(await all(target)).toEqual(await all(source));
    expect(await api.get("/v1/agents/support@production")).toMatchObject({ instructions: "好的提示" });
    await api.put("/v1/users/ann/profile", { text: "Mine" });
  });

  test("after it has gone live leaves the memory open for writes once it is abandoned", async () => {
    const target = await emptyTenant(fresh);
    await fresh.set({ d1: { match: "^DELETE FROM memory_restores" } });
    await expect(target.restore(lines)).rejects.toThrow();
    await fresh.set({ d1: null });
    await target.abandon();
    expect((await target.api.post("/v1/memories", { user: "new", items: [{ text: "Likes tea" }] })).data).toHaveLength(
      1,
    );
  });

  test("can be abandoned, which leaves nothing, and never touches a tenant's own data", async () => {
    const counts = async () => {
      const tables = await fresh.d1(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB '*_words*' AND name != 'keys'",
      );
      return fresh.d1(`SELECT ${tables.map(({ name }) => `(SELECT count(*) FROM ${name}) AS ${name}`)}`);
    };
    const before = await counts();
    const target = await cutOff();
    await target.abandon();
    expect(await counts()).toEqual(before);
    await target.restore(lines);
    await target.abandon();
    expect(await all(target)).toEqual(await all(source));
  });
});

describe("tenants", () => {
  test.each([
    ["definitions", (api) => api.put("/v1/models/m", { model: "m" })],
    ["memories", (api) => api.put("/v1/users/ann/profile", { text: "Mine" })],
  ])("one with %s of its own is refused, and stays open for writes", async (what, write) => {
    const target = await emptyTenant(fresh);
    await write(target.api);
    await expect(target.restore(lines)).rejects.toThrow(`already has ${what}`);
    await target.api.post("/v1/memories", { user: "ann", items: [{ text: "More" }] });
    await target.api.put("/v1/models/more", { model: "m" });
  });

  test("a copy under another name lives beside the original, and changes nothing of it", async () => {
    const before = await backUp(source);
    const copy = await emptyTenant(old);
    await copy.restore(lines);
    const found = await searches(source, copy.api);
    expect(found.map(texts)).toEqual((await searches(source, source.api)).map(texts));
    for (const { id } of (await copy.api.get("/v1/memory-changes")).data)
      await copy.api.send("POST", `/v1/memory-changes/${id}/revert`);
    await copy.api.delete("/v1/users/ann");
    expect((await backUp(source)).map(({ rows }) => rows)).toEqual(before.map(({ rows }) => rows));
  });

  const withRow = (target, section, row) => {
    const { backup } = lines[0];
    return [
      { ...lines[0], tenant: target.tenant },
      { type: "page", backup, number: 1, section, count: 1, rows: [row] },
      { type: "end", backup, pages: 1 },
    ];
  };
  const unlinked = {
    sources: [],
    retirements: [],
    superseded_by: null,
    in_place_of: null,
  };

  test.each([
    ["id", (theirs) => theirs.id],
    ["change_id", (theirs) => theirs.change_id],
    ["superseded_by", (theirs) => theirs.id],
    ["sources", (theirs) => [theirs.id]],
    ["retirements", (theirs) => [[theirs.change_id, null]]],
  ])("a row whose %s is another tenant's is refused", async (field, value) => {
    const target = await emptyTenant(old);
    const unused = { ...unlinked, id: `mem_${target.tenant}`, change_id: `chg_${target.tenant}` };
    const theirs = rowsOf(lines, "memories").find(({ type }) => type === "memory");
    await expect(
      target.restore(withRow(target, "memories", { ...theirs, ...unused, [field]: value(theirs) })),
    ).rejects.toThrow(/another tenant/);
    await target.restore(withRow(target, "memories", { ...theirs, ...unused }));
  });

  test.each([
    ["versions", { tenant: "t0" }, /rows\.0\.tenant: Unknown field/],
    ["versions", { "body) --": "x" }, /Unknown field/],
    ["versions", { body: "{not json" }, /rows\.0\.body/],
    ["versions", { kind: "keys" }, /rows\.0\.kind/],
    ["memory_changes", { scope_id: "x" }, /Unknown field/],
  ])("a row of %s with %j is refused", async (section, change, message) => {
    const target = await emptyTenant(fresh);
    await expect(target.restore(withRow(target, section, { ...rowsOf(lines, section)[0], ...change }))).rejects.toThrow(
      message,
    );
  });

  test("a section is no table's name", async () => {
    const target = await emptyTenant(fresh);
    await expect(target.restore(withRow(target, "keys", {}))).rejects.toThrow(/no section/);
  });

  test("a user who was erased in the new deployment is left out", async () => {
    const target = await emptyTenant(fresh);
    await target.api.delete("/v1/users/ann");
    await target.restore(lines.with(0, { ...lines[0], created_at: "2020-01-01T00:00:00Z" }));
    expect((await target.api.get("/v1/users")).data.map(({ user }) => user)).toEqual([source.users[1]]);
  });
});

describe("a backup of a deployment in use", () => {
  test("fails if a definition changes while they are read", async () => {
    const world = await old.world();
    const promote = (line) =>
      line?.section === "definitions" && world.api.put("/v1/agents/agent", { instructions: "New" });
    await expect(backUp(world, promote)).rejects.toThrow(/409.*changed while/);
  });

  test("has many small scopes and a large one each as it was at one moment", async () => {
    const world = await memoryWorld(old, { answers: { compare: replacing("Oslo", "Ann lives in Paris") } });
    const [first] = await world.add(["Ann has a cat", "Ann lives in Oslo"]);
    world.answers.extract = () => ({ memories: [fact("Ann lives in Paris", "I live in Paris now")] });
    await world.flush(["I live in Paris now", "Noted"], { write: "review" });
    for (const part of [0, 1, 2]) await world.add(Array.from({ length: 400 }, (_, n) => `Note ${part}.${n}`));
    for (let n = 0; n < 12; n++) await world.add([`Only ${n}`], { user: `user${n}` });
    const [pending] = await world.changes("status=pending");

    let hasChanged = false;
    const taken = await backUp(world, async (line) => {
      if (hasChanged || !line?.rows?.some(({ id }) => id === first.id)) return;
      hasChanged = true;
      await world.api.send("PATCH", `/v1/memories/${first.id}`, { text: "Ann has a dog" });
      await world.api.post(`/v1/memory-changes/${pending.id}/approve`);
    });
    const target = await emptyTenant(fresh, world.tenant);
    const { counts } = await target.restore(taken);
    const paths = [
      "memories?user=ann&status=all&limit=1000",
      "memory-changes?",
      `memory-changes/${pending.id}`,
      "users",
    ];
    for (const path of paths)
      expect(await read(target.api, `/v1/${path}`), path).toEqual(await read(world.api, `/v1/${path}`));
    expect(texts((await target.api.post("/v1/memories/search", { user: "ann", query: "cat dog" })).data)).toEqual([
      "Ann has a dog",
    ]);
    expect(
      await fresh.d1(
        "SELECT count(*) AS memories FROM memories JOIN memory_scopes s ON s.id = scope_id WHERE tenant = ?",
        world.tenant,
      ),
    ).toEqual([{ memories: counts.memories }]);
  });

  test("carries versions that are each near a row's limit", async () => {
    const world = await old.world();
    for (const mark of ['"', "\\", "\n"])
      await world.api.put("/v1/skills/big", {
        description: "Big",
        body: "Big",
        files: { "a.txt": mark.repeat(520_000) },
      });
    const target = await emptyTenant(fresh);
    const taken = await backUp(world);
    await target.restore(taken);
    expect(taken.filter(({ section }) => section === "versions").length).toBeGreaterThan(1);
    for (const version of [1, 3])
      expect(await target.api.get(`/v1/skills/big@${version}`)).toEqual(
        await world.api.get(`/v1/skills/big@${version}`),
      );
  });
});

describe("after a restore", () => {
  const edited = (change) =>
    lines.map((line) =>
      line.section === "versions"
        ? { ...line, rows: line.rows.map((row) => (row.name === "daily" ? { ...row, ...change(row) } : row)) }
        : line,
    );

  test("a schedule does not fire the times since it was saved", async () => {
    const target = await emptyTenant(fresh);
    const hour = (new Date().getUTCHours() + 12) % 24;
    await target.restore(
      edited((row) => ({ created_at: row.created_at - 9 * DAY_MS, body: row.body.replace("0 9", `0 ${hour}`) })),
    );
    await fresh.control({ op: "sweep" });
    expect((await target.api.get("/v1/deliveries")).data).toEqual([]);
    const [{ next_at }] = await fresh.d1("SELECT next_at FROM schedules WHERE tenant = ?", target.tenant);
    expect(new Date(next_at).getUTCHours()).toBe(hour);
  });

  test("a definition that a save would refuse is named, and a broken schedule fails only one tick", async () => {
    const { warnings } = await (await emptyTenant(fresh)).restore(
      edited((row) => ({ body: row.body.replace("0 9", "x y") })),
    );
    expect(warnings).toEqual([expect.stringMatching(/triggers\/daily could not be saved here.*not a schedule/)]);
    await fresh.control({ op: "try_sweep" });
    await fresh.control({ op: "sweep" });
  });

  test("retention reaches the turns of tasks that stayed behind, and keeps the facts", async () => {
    const target = await emptyTenant(fresh);
    const aged = (line) =>
      line.section?.startsWith("memor")
        ? { ...line, rows: line.rows.map((row) => (row.type === "change" ? { ...row, created_at: 1 } : row)) }
        : line;
    await target.restore(lines.map(aged));
    const other = await emptyTenant(fresh);
    await other.restore(lines);
    await fresh.control({ op: "sweep" });
    const of = async ({ api }, kind) => texts((await api.get(`/v1/memories?user=ann&kind=${kind}`)).data);
    expect(await of(target, "episode")).toEqual([]);
    expect(await of(target, "fact")).toContain("Ann lives in Bergen");
    expect(await of(other, "episode")).toContain("I live in Bergen now");
  });
});
