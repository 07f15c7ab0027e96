// One deployment on four real D1 databases.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { restoreBackup, writeBackup } from "../../../client/backup.ts";
import { ReinsClient } from "../../../client/index.ts";
import { shardNames } from "../../../harness/workerd.ts";
import { loadStored } from "../../formats/stored.ts";
import { gate } from "../../support/gate.ts";
import { fact, memoryWorld, texts } from "../../support/memory.ts";
import { call, eventually, lastText, steps, useReins } from "../../support/reins.ts";

const SHARDS = shardNames(3);
const ALL = ["DB", ...SHARDS];
const MINUTE = 60_000;
const USERS = Array.from({ length: 12 }, (_, n) => `用户${n}`);
const ids = (rows) => rows.map(({ id }) => id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The databases in which the query gives a row. */
async function holders(reins, sql, ...params) {
  const found = await Promise.all(ALL.map((binding) => reins.d1In(binding, sql, ...params).catch(() => [])));
  return ALL.filter((_, at) => found[at].length > 0);
}
const homeOf = async (reins, id) => (await holders(reins, "SELECT 1 FROM tasks WHERE id = ?", id)).join();
const placeOf = async (reins, { tenant }, name) =>
  (
    await holders(reins, "SELECT 1 FROM memory_scopes WHERE tenant = ? AND coalesce(user, pool) = ?", tenant, name)
  ).join();
const settled = (reins, { tenant }) =>
  eventually(() =>
    reins.d1("SELECT id FROM tasks WHERE tenant = ? AND due_at IS NOT NULL AND status != 'waiting'", tenant),
  ).toEqual([]);

async function paged({ api }, path) {
  const rows = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await api.get(`${path}${cursor && `&cursor=${cursor}`}`);
    rows.push(...page.data);
    cursor = page.next_cursor;
  }
  return rows;
}

/** Runs tasks until every further database has one. */
async function inEach(reins, run) {
  const found = new Map();
  for (let n = 0; found.size < SHARDS.length; n++) {
    const task = await run(n);
    found.set(await homeOf(reins, task.id), task);
    if (n > 60) throw new Error("The tasks are not spread");
  }
  return found;
}

describe("adding databases to a deployment of format 1", () => {
  const persist = mkdtempSync(join(tmpdir(), "reins-shards-"));
  const reins = useReins({ shards: 0, persist });
  afterAll(() => rmSync(persist, { recursive: true, force: true }));
  const add = (user, text) => old.world.api.post("/v1/memories", { user, items: [{ text }] });
  const said = async (user) => texts((await old.world.api.get(`/v1/memories?user=${user}`)).data);
  let old = null;
  const started = [];

  beforeAll(async () => {
    old = await loadStored(reins, "1");
    await reins.skip(MINUTE);
    await old.world.api.get("/v1/tasks");
    await reins.deploy({ shards: 2 });
    await reins.admin.get("/health/storage");
  });

  test("new tasks go there at once, and new users' memory only when no older isolate can be left", async () => {
    const { world } = old;
    for (let n = 0; n < 16; n++) started.push(await world.run({ input: "Use refund" }));
    expect(new Set(await Promise.all(started.map(({ id }) => homeOf(reins, id))))).toEqual(new Set(SHARDS.slice(0, 2)));
    await add("early", "Likes plums");
    await reins.skip(10 * MINUTE);
    for (const user of [...USERS, "early", "ann"]) await add(user, "Likes figs");
    expect([await placeOf(reins, world, "early"), await placeOf(reins, world, "ann")]).toEqual(["DB", "DB"]);
    expect(new Set(await Promise.all(USERS.map((user) => placeOf(reins, world, user))))).toEqual(
      new Set(SHARDS.slice(0, 2)),
    );
  });

  test("with one more, nothing moves, nothing is lost, and tasks that waited go on", async () => {
    const { world } = old;
    const places = () =>
      Promise.all([...USERS.map((user) => placeOf(reins, world, user)), ...started.map(({ id }) => homeOf(reins, id))]);
    const [before, listed] = [await places(), await paged(world, "/v1/tasks?limit=3")];
    await reins.deploy({ shards: 3 });
    await reins.admin.get("/health/storage");
    expect(await paged(world, "/v1/tasks?limit=3")).toEqual(listed);
    expect(ids(listed)).toEqual(expect.arrayContaining([old.finished, old.waiting, ...ids(started)]));
    await reins.skip(10 * MINUTE);
    for (const user of USERS) {
      expect(await said(user)).toEqual(["Likes figs"]);
      await add(user, "Likes tea");
      expect(await said(user)).toEqual(["Likes tea", "Likes figs"]);
    }
    expect(await said("early")).toEqual(["Likes figs", "Likes plums"]);
    expect(await said("ann")).toContain("养蜜蜂 (keeps bees)");
    for (const { pending } of started)
      expect((await world.settle(pending[0], { action: "approve" })).status).toBe("completed");
    expect(world.sent("refund")).toHaveLength(started.length);
    expect(await places()).toEqual(before);
    await inEach(reins, () => world.run({ input: "Use find" }));
  });

  test("one that is nearly full takes nothing new until it has room again", async () => {
    const tick = async (sizes) => {
      await reins.set({ sizes });
      await reins.control({ op: "sweep" });
      await reins.skip(6 * MINUTE);
    };
    await tick({ REINS_DB_1: 9e9 });
    for (let n = 0; n < 15; n++) {
      await add(`late${n}`, "Likes figs");
      const { id } = await old.world.run({ input: "Use find" });
      expect([await homeOf(reins, id), await placeOf(reins, old.world, `late${n}`)]).not.toContain("REINS_DB_1");
    }
    await tick({});
    await inEach(reins, () => old.world.run({ input: "Use find" }));
  });

  test("a new one that hangs holds nothing up", async () => {
    await reins.deploy({ shards: 4 });
    await reins.set({ d1: { match: ".", binding: "REINS_DB_4", hang: true } });
    expect(await said("early")).toHaveLength(2);
    expect((await old.world.run({ input: "Use find" })).status).toBe("completed");
    expect(await reins.control({ op: "held" })).toBeGreaterThan(0);
    await reins.deploy({ shards: 3 });
  });

  test("one that loses its binding is named, and is not taken for empty", async () => {
    await reins.deploy({ shards: 2 });
    expect((await old.world.api.get("/v1/tasks")).unavailable).toEqual(["REINS_DB_3"]);
    const listing = new ReinsClient({ url: reins.url, key: old.world.api.key }).tasks.list();
    await expect(Array.fromAsync(listing)).rejects.toThrow("not whole: REINS_DB_3");
    for (const { status, body } of [
      await old.world.api.send("GET", "/v1/usage?group_by=day"),
      await reins.admin.send("GET", "/health/storage"),
    ])
      expect([status, body.error.message]).toEqual([503, expect.stringContaining("check the binding REINS_DB_3")]);
    expect((await old.world.run({ input: "Use find" })).status).toBe("completed");
  });

  test("two that have changed places are refused, and nothing is written to them", async () => {
    await reins.deploy({ shards: 3, misbound: { REINS_DB_1: "REINS_DB_2", REINS_DB_2: "REINS_DB_1" } });
    expect((await reins.admin.send("GET", "/health/storage")).body.error).toMatchObject({
      code: "database_conflict",
      message: expect.stringContaining("bound as REINS_DB_1 holds the rows of REINS_DB_2"),
    });
    expect((await old.world.api.send("GET", `/v1/memories?user=${USERS[0]}`)).status).toBeGreaterThanOrEqual(500);
    expect(
      (await old.world.api.send("POST", "/v1/memories", { user: USERS[0], items: [{ text: "No" }] })).status,
    ).toBeGreaterThanOrEqual(500);
    await reins.deploy({ shards: 3 });
    expect(await said(USERS[0])).toEqual(["Likes tea", "Likes figs"]);
  });

  test("a fifth binding of a database that is in use takes no rows", async () => {
    await reins.deploy({ shards: 4, misbound: { REINS_DB_4: "REINS_DB_1" } });
    const listed = ids(await paged(old.world, "/v1/tasks?limit=100"));
    expect(new Set(listed).size).toBe(listed.length);
    expect((await reins.admin.send("GET", "/health/storage")).body.error.message).toContain(
      "REINS_DB_4 holds the rows of REINS_DB_1",
    );
  });
});

describe("on four databases", () => {
  const reins = useReins({ shards: 3, vars: { TASK_RETENTION_DAYS: "30" } });
  beforeAll(() => reins.admin.get("/health/storage"));
  const down = (binding) => reins.set({ d1: { match: ".", binding, error: "It is down" } });
  const answers = { extract: ({ turns }) => ({ memories: [fact(`Said ${turns[0].text}`, turns[0].text)] }) };

  async function busyWorld(options = {}) {
    const world = await memoryWorld(reins, {
      answers: { ...answers },
      tools: { find: { effect: "read" } },
      script: steps(call("find"), "Done"),
      ...options,
    });
    await world.api.put("/v1/webhooks/all", { url: world.url("hook"), events: ["task.completed"] });
    world.tasks = await Promise.all(
      [...USERS, ...USERS].map((user, n) => world.run({ user, input: `退款 order A${1000 + n}` })),
    );
    await settled(reins, world);
    return world;
  }

  test("keys and definitions are in DB, and tasks, spans and memory are not", async () => {
    const { tenant } = await busyWorld();
    const where = (table) => holders(reins, `SELECT 1 FROM ${table} WHERE tenant = ?`, tenant);
    for (const table of ["keys", "definitions", "spend"]) expect(await where(table), table).toEqual(["DB"]);
    for (const table of ["tasks", "all_spans", "runs", "deliveries", "usage_users"])
      expect(await where(table), table).toEqual(SHARDS);
    expect(await where("memory_scopes")).not.toContain("DB");
    expect((await where("memory_scopes")).length).toBeGreaterThan(1);
  });

  test("lists, search and reports are of all of them, page by page", async () => {
    const world = await busyWorld({ agent: { spot_check: { percent: 100, graders: [{ rule: "true" }] } } });
    const { api } = world;
    const tasks = await Promise.all(world.tasks.map(({ id }) => api.get(`/v1/tasks/${id}`)));
    const newest = tasks.toSorted((a, b) => (a.created_at + a.id < b.created_at + b.id ? 1 : -1));
    expect(ids(await paged(world, "/v1/tasks?limit=5"))).toEqual(ids(newest));
    expect(ids(await paged(world, "/v1/tasks?q=退款&limit=1")).sort()).toEqual(ids(tasks).sort());
    expect(ids((await api.get("/v1/tasks?q=A1007")).data)).toEqual([tasks[7].id]);
    expect((await paged(world, "/v1/spans?tool=find&limit=5")).map(({ task_id }) => task_id).sort()).toEqual(
      ids(tasks).sort(),
    );
    expect((await api.get("/v1/users?prefix=用户")).data.map(({ user }) => user)).toEqual(USERS.toSorted());

    const deliveries = await paged(world, "/v1/deliveries?limit=5");
    expect(deliveries.map(({ task_id }) => task_id).sort()).toEqual(ids(tasks).sort());
    await api.post(`/v1/deliveries/${deliveries[0].id}/retry`);
    await eventually(() => reins.d1("SELECT status, attempts FROM deliveries WHERE id = ?", deliveries[0].id)).toEqual([
      { status: "delivered", attempts: 2 },
    ]);

    const changes = await paged(world, "/v1/memory-changes?limit=5");
    expect(changes.map(({ task_id }) => task_id).sort()).toEqual(ids(tasks).sort());

    const cost = sum(tasks.map(({ usage }) => usage.cost_usd));
    for (const group of ["user", "day", "agent", "model"]) {
      const rows = await paged(world, `/v1/usage?group_by=${group}&limit=5`);
      expect(sum(rows.map(({ cost_usd }) => cost_usd)), group).toBeCloseTo(cost, 7);
      expect(new Set(rows.map((row) => row[group])).size, group).toBe(rows.length);
    }
    const { metrics, groups, spot_checks } = await api.get("/v1/metrics");
    expect([metrics.runs, groups.length, spot_checks[0].passed]).toEqual([24, 1, 24]);
    expect((await api.get("/v1/traces")).tools).toMatchObject([{ tool: "find", calls: 24 }]);
    expect((await api.post("/v1/backtests?wait=60", { agent: "agent" })).totals).toMatchObject({
      tasks: 24,
      judged: 24,
    });
  });

  test("recall joins a user and a pool from two databases, and a memory is found by its id alone", async () => {
    const world = await memoryWorld(reins, {
      embedding: { model: "embed" },
      agent: { memory: { pools: ["shop"], write: "off" } },
      script: () => "Done",
    });
    const [shared] = await world.add(["Refunds for kettles take seven days"], { pool: "shop" });
    let [user, own] = [];
    for (let n = 0; !user || (await placeOf(reins, world, user)) === (await placeOf(reins, world, "shop")); n++) {
      user = `u${n}`;
      [own] = await world.add(["Bought two kettles in May"], { user });
    }
    await world.cron();
    expect(await reins.d1("SELECT key FROM memory_index WHERE tenant = ? AND vector IS NULL", world.tenant)).toEqual(
      [],
    );
    const { id } = await world.run({ user, input: "My kettles, bought in May, and refunds in seven days" });
    for (const { text } of [shared, own]) expect(lastText(world.requests.at(-1))).toContain(text);

    await world.api.send("PATCH", `/v1/memories/${own.id}`, { text: "Bought one teapot" });
    expect(texts((await world.api.get(`/v1/memories/${own.id}/history`)).data)).toEqual([
      "Bought one teapot",
      own.text,
    ]);
    await world.say(id, "Thanks");
    const prompt = JSON.stringify(world.requests.at(-1).messages);
    expect([prompt.includes(shared.text), prompt.includes(own.text)]).toEqual([true, false]);
    await world.revert(shared.source.change_id);
    expect(await world.list("pool=shop")).toEqual([]);
    expect((await (await reins.world()).api.send("GET", `/v1/memories/${own.id}`)).status).toBe(404);
  });

  test("a daily budget is one sum, also of what was spent before it was set", async () => {
    const world = await reins.world();
    const tasks = await Promise.all(USERS.map(() => world.run()));
    await settled(reins, world);
    const spent = sum(tasks.map(({ usage }) => usage.cost_usd));
    await world.api.put("/v1/agents/agent", { ...world.agent, budget: { usd_per_day: spent * 0.99 } });
    const start = () => world.api.send("POST", "/v1/tasks?wait=60", { agent: "agent", input: "Go" });
    expect((await start()).body.error.code).toBe("budget_exceeded");

    await world.api.put("/v1/agents/agent", { ...world.agent, budget: { usd_per_day: spent * 1.5 } });
    const more = await Promise.all(Array.from({ length: 30 }, start));
    const total = spent + sum(more.map(({ body }) => body.usage?.cost_usd ?? 0));
    expect(total).toBeGreaterThan(spent * 1.2);
    expect(total).toBeLessThan(spent * 1.5 * 1.15);
  });

  test("a tree stays in one database, and its items reach the inbox", async () => {
    const world = await reins.world({ tools: { pay: { approval: true } }, script: steps(call("pay"), "Paid") });
    await world.api.put("/v1/workflows/flow", {
      steps: [{ id: "a", agent: "agent", for_each: [1, 2, 3, 4], input: "Go" }],
      output: "Done",
    });
    const { id } = await world.run({ agent: undefined, workflow: "flow" });
    await eventually(async () => (await world.api.get(`/v1/tasks?parent=${id}`)).data).toHaveLength(4);
    expect(await holders(reins, "SELECT 1 FROM tasks WHERE tenant = ?", world.tenant)).toHaveLength(1);
    await eventually(async () => (await paged(world, "/v1/pending?limit=1")).length).toBeGreaterThan(0);
  });

  test("a user's export is whole, and their erasure leaves nothing in any database", async () => {
    const world = await memoryWorld(reins, { answers, agent: { budget: { usd_per_user_per_day: 5 } } });
    const found = await inEach(reins, () => world.run({ user: "zelda", input: "zeldaword" }));
    const bob = await world.run({ user: "bob", input: "bobword" });
    await settled(reins, world);
    const exported = await world.api.get("/v1/users/zelda/export");
    expect(exported.tasks.length).toBe(Math.min(10, (await world.api.get("/v1/tasks?user=zelda")).data.length));
    expect([exported.memories.length > 0, exported.usage.length, exported.spend.length]).toEqual([true, 1, 1]);

    const place = await placeOf(reins, world, "zelda");
    const apart = found.get(SHARDS.find((name) => name !== place));
    await world.api.delete(`/v1/tasks/${apart.id}`);
    expect(await world.list(`user=zelda&kind=episode&task_id=${apart.id}`)).toEqual([]);

    expect((await world.api.delete("/v1/users/zelda")).status).toBe("erased");
    const tables = await reins.d1In(
      "DB",
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB '*_words*'",
    );
    for (const { name } of tables)
      expect(JSON.stringify(await reins.d1(`SELECT * FROM ${name}`)), name).not.toContain("zelda");
    expect(ids((await world.api.get("/v1/tasks")).data)).toEqual([bob.id]);
    expect(await reins.d1("SELECT * FROM task_erasures")).toEqual([]);
  });

  test("a flush that is under way elsewhere writes nothing once its task is erased", async () => {
    const held = gate();
    const world = await memoryWorld(reins, {
      answers: { extract: held.hold({ memories: [fact("Keeps bees", "I keep bees")] }) },
    });
    const { id } = await world.run({ user: "ann", input: "I keep bees" });
    await held.reached;
    await world.api.send("DELETE", `/v1/tasks/${id}`);
    held.open();
    await world.flush(["I keep bees"], { task_id: id });
    expect(await world.list()).toEqual([]);
  });

  test("a backup has all of them, and restores to the same reads", async () => {
    const world = await busyWorld();
    await world.add(["退款需要七天"], { pool: "shop" });
    const { key } = await reins.admin.post("/v1/keys", { name: "copy", tenant: "copy" });
    const [from, to] = [world.api.key, key].map((each) => new ReinsClient({ url: reins.url, key: each }));
    const parts = [];
    await writeBackup(from, (bytes) => parts.push(bytes));
    await restoreBackup(to, new Blob(parts));
    const copy = reins.adopt("copy", { key });
    for (const owner of ["pool=shop", ...USERS.map((user) => `user=${user}`)]) {
      const [before, after] = await Promise.all(
        [world, copy].map((each) => paged(each, `/v1/memories?status=all&${owner}`)),
      );
      expect([before.length > 0, texts(after)], owner).toEqual([true, texts(before)]);
    }
    expect(await paged(copy, "/v1/memory-changes?limit=7")).toHaveLength(25);
    expect(await reins.d1("SELECT * FROM memory_restores")).toEqual([]);
  });

  test("one that is down delays only its own share, says so, and catches up", async () => {
    const world = await memoryWorld(reins, {
      answers,
      tools: { pay: { approval: true } },
      agent: { budget: { usd_per_day: 5 } },
      script: steps(call("pay"), "Paid"),
    });
    for (const user of USERS) await world.add(["Likes tea"], { user });
    const places = await Promise.all(USERS.map((user) => placeOf(reins, world, user)));
    const [sick] = places;
    const well = USERS[places.findIndex((place) => place !== sick)];
    const waiting = await inEach(reins, () => world.run({ user: well }));
    await eventually(async () => ids((await world.api.get("/v1/pending")).data)).toEqual(
      expect.arrayContaining([...waiting.values()].map(({ pending }) => pending[0].id)),
    );
    await reins.set({ hurry: false });
    await down(sick);

    const inbox = await world.api.get("/v1/pending");
    expect(inbox.unavailable).toEqual([sick]);
    for (const [home, { id, pending }] of waiting) {
      expect(inbox.data.some(({ task_id }) => task_id === id)).toBe(home !== sick);
      const { status } = await world.api.send("POST", `/v1/tasks/${id}/pending/${pending[0].id}?wait=60`, {
        action: "approve",
      });
      expect(status).toBe(home === sick ? 503 : 200);
      expect((await world.rest(id)).status).toBe("completed");
    }
    expect(texts(await world.list(`user=${well}&kind=fact`))).toContain("Likes tea");
    for (const path of [
      "/v1/metrics",
      "/v1/usage?group_by=day",
      `/v1/users/${well}/export`,
      `/v1/memories?user=${USERS[0]}`,
    ]) {
      const { status, body } = await world.api.send("GET", path);
      expect([status, body.error.message], path).toEqual([503, expect.stringContaining(sick)]);
    }

    await reins.set({ d1: null });
    await world.object(waiting.get(sick).id, "fire");
    await eventually(async () => ids((await world.api.get("/v1/tasks?status=completed")).data).sort()).toEqual(
      ids([...waiting.values()]).sort(),
    );
    expect(world.sent("pay")).toHaveLength(3);
  });

  test("an erasure that finds one down does the rest, and the cron ends it", async () => {
    const world = await memoryWorld(reins, { answers });
    const found = await inEach(reins, () => world.run({ user: "ann" }));
    await settled(reins, world);
    const place = await placeOf(reins, world, "ann");
    const sick = SHARDS.find((name) => name !== place);
    await down(sick);
    expect((await world.api.send("DELETE", "/v1/users/ann")).status).toBe(503);
    expect([await world.list(), (await world.api.get("/v1/tasks")).data]).toEqual([[], []]);
    await reins.set({ d1: null });
    for (let tick = 0; tick < 3; tick++) await reins.skip(MINUTE).then(world.cron);
    expect((await world.api.send("GET", `/v1/tasks/${found.get(sick).id}`)).status).toBe(404);
    expect(await reins.d1("SELECT stage FROM user_erasures WHERE tenant = ?", world.tenant)).toEqual([
      { stage: "done" },
    ]);
  });

  test("one that hangs holds up no erasure of what is elsewhere", async () => {
    const world = await reins.world();
    const found = await inEach(reins, (n) => world.run({ user: `u${n}` }));
    await settled(reins, world);
    const { id, user } = found.get("REINS_DB_1");
    const stuck = found.get("REINS_DB_2").id;
    await reins.d1In("DB", "INSERT INTO task_erasures VALUES (?, ?, ?, 0, 2)", stuck, world.tenant, user);
    await reins.set({ hurry: false, d1: { match: ".", binding: "REINS_DB_2", hang: true } });
    const erasing = world.api.send("DELETE", `/v1/users/${user}`);
    await eventually(() => reins.d1("SELECT task_id FROM task_erasures WHERE tenant = ?", world.tenant)).toEqual([
      { task_id: stuck },
    ]);
    await eventually(() => homeOf(reins, id)).toBe("");
    await reins.set({ d1: null });
    expect((await erasing).status).toBe(503);
  });

  test("a task that was hidden without DB being told is still erased", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    await reins.d1In(await homeOf(reins, id), "INSERT INTO task_erasures VALUES (?, ?, NULL, 0, 0)", id, world.tenant);
    for (let tick = 0; tick < 2; tick++) await reins.skip(MINUTE).then(() => reins.control({ op: "sweep" }));
    expect((await world.api.send("GET", `/v1/tasks/${id}`)).status).toBe(404);
  });

  test("an alert counts all of them, and does not end while one is down", async () => {
    const world = await reins.world({ script: () => ({ status: 401 }) });
    await inEach(reins, () => world.run());
    await settled(reins, world);
    const { length } = (await world.api.get("/v1/tasks")).data;
    await world.api.put("/v1/alerts/failing", { when: `failed_runs >= ${length}` });
    const state = async () => (await world.api.get("/v1/alert-states")).data[0];
    await reins.control({ op: "sweep" });
    expect((await state()).firing).toBe(true);
    await down("REINS_DB_2");
    await reins.skip(MINUTE);
    await reins.control({ op: "try_sweep" });
    expect(await state()).toMatchObject({ firing: true, undecided: "REINS_DB_2 did not answer" });
  });

  test("the sweep finds a lost alarm in each, and removes a row that an older Worker wrote to DB", async () => {
    const world = await reins.world();
    await reins.set({ dropAlarms: true });
    const [{ id }] = (await inEach(reins, () => world.start())).values();
    await reins.d1In(
      "DB",
      "INSERT INTO tasks VALUES (?, ?, 3, 'running', 'agents/agent', NULL, NULL, 1, 0, 0, 0, '{}')",
      id,
      world.tenant,
    );
    await reins.set({ dropAlarms: false });
    await reins.skip(3 * MINUTE);
    await reins.control({ op: "sweep" });
    await eventually(() =>
      reins.d1("SELECT id FROM tasks WHERE tenant = ? AND status != 'completed'", world.tenant),
    ).toEqual([]);
    expect(SHARDS).toContain(await homeOf(reins, id));
  });

  test("one tick consolidates and erases a backlog that a single round could not", async () => {
    const world = await memoryWorld(reins);
    for (let n = 0; n < 30; n++) await world.add(["Likes tea"], { user: `u${n}` });
    for (let n = 0; n < 20; n++) await Promise.all(Array.from({ length: 10 }, () => world.run()));
    await settled(reins, world);
    await reins.set({ hurry: false });
    await reins.skip(31 * 24 * 60 * MINUTE);
    await world.cron();
    expect(await reins.d1("SELECT id FROM tasks WHERE tenant = ?", world.tenant)).toEqual([]);
    expect(
      await reins.d1("SELECT id FROM memory_scopes WHERE tenant = ? AND consolidate_at IS NOT NULL", world.tenant),
    ).toEqual([]);
    expect(world.asked("profile")).toHaveLength(30);
  });
});

describe("on one database", () => {
  const reins = useReins({ shards: 0 });

  test("a tick wakes a backlog of overdue tasks in several invocations", async () => {
    const { tenant } = await reins.world();
    const numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)";
    await reins.d1(
      `${numbers} INSERT INTO tasks SELECT printf('task_%032x', i), ?, 3, 'running', '', NULL, NULL, 1, 0, 0, 0, '{}' FROM n`,
      tenant,
    );
    await reins.set({ hurry: false });
    await reins.control({ op: "sweep" });
    expect(await reins.d1("SELECT id FROM tasks WHERE due_at = 0")).toEqual([]);
    expect((await reins.control({ op: "peaks" })).object_calls.count).toBeLessThan(200);
  });
});
