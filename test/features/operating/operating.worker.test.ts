import { parse } from "csv-parse/sync";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { call, client, eventually, inTurn, PRICE, steps, useReins } from "../../support/reins.ts";
import { expectError } from "../../support/replies.ts";

const reins = useReins({ vars: { TASK_RETENTION_DAYS: "90", UPKEEP_USD_PER_DAY: "1" } });
const [MINUTE, DAY] = [60_000, 86_400_000];

const query = (path, params) => `${path}?${new URLSearchParams(params)}`;
const found = async ({ api }, params) => (await api.get(query("/v1/tasks", params))).data.map(({ id }) => id);
/** Waits until D1 has all that these tasks have to send. */
const flushed = (world, ...tasks) =>
  Promise.all(tasks.map(({ id }) => eventually(async () => (await world.object(id, "state")).alarm_in_ms).toBe(null)));
const ran = async (world, body) => {
  const task = await world.run(body);
  await flushed(world, task);
  return task;
};
const tick = async (ms = MINUTE) => {
  await reins.skip(ms);
  await reins.control({ op: "sweep" });
};

describe("search", () => {
  async function shop() {
    const world = await reins.world({
      tools: {
        find: { effect: "read", handler: () => ({ note: "first line\nCarrier: 顺丰速运", tracking: "SF-889900" }) },
      },
      script: (request) =>
        request.messages[0].text.includes("退款") ? steps(call("find"), "Your parcel is late.")(request) : "Hello",
    });
    const refund = await ran(world, {
      input: "我的订单ORD-1042还没到，要退款",
      user: "li",
      metadata: { ticket: "Z77123" },
    });
    const other = await ran(world, {
      input: "Order ORD-7 and invoice INV-1042, please. 款式不错，退一步说",
      user: "bo",
    });
    return { world, refund, other };
  }

  test("finds words and ids of the user, the agent and tools, in Chinese too, and only in its tenant", async () => {
    const { world, refund, other } = await shop();
    for (const q of [
      "退款",
      "顺丰",
      "ORD-1042",
      "ord1042",
      "ＯＲＤ－１０４２",
      "parcels",
      "sf-889900",
      "carrier",
      "77123",
      refund.id,
      "late 退款",
    ])
      expect(await found(world, { q }), q).toEqual([refund.id]);
    expect(await found(world, { q: "1042" })).toEqual([other.id, refund.id]);
    expect(await found(world, { q: "1042", user: "li" })).toEqual([refund.id]);
    for (const q of ["tracking", "invoice 退款", 'parcel" OR "hello', "user:bo parcel"])
      expect(await found(world, { q }), q).toEqual([]);
    expect(await found(await reins.world(), { q: "退款" })).toEqual([]);
  });

  test("joins the words of different turns, pages, and goes by time", async () => {
    const { world, refund, other } = await shop();
    await reins.skip(2 * DAY);
    await flushed(world, await world.say(other.id, "Also a giraffe"));
    const late = await ran(world, { input: "giraffe 1042" });
    expect(await found(world, { q: "giraffe invoice" })).toEqual([other.id]);
    const first = await world.api.get(query("/v1/tasks", { q: "1042", limit: 2 }));
    expect(await found(world, { q: "1042", cursor: first.next_cursor })).toEqual([refund.id]);
    for (const words of [{}, { q: "1042" }]) {
      expect(await found(world, { ...words, since: late.created_at })).toEqual([late.id]);
      expect(await found(world, { ...words, until: other.created_at.slice(0, 10) })).toEqual([other.id, refund.id]);
    }
  });

  test("refuses a search of nothing, a wrong period, and a user's token", async () => {
    const world = await reins.world();
    expectError(await world.api.send("GET", "/v1/tasks?q=the+%3F"), 400, "invalid_request");
    expectError(await world.api.send("GET", "/v1/tasks?since=2027-02-01&until=2027-01-01"), 400, "invalid_request");
    const { token } = await world.api.post("/v1/users/li/token", { agents: ["agent"] });
    expect((await client(reins.url, token).send("GET", "/v1/tasks?q=risk")).status).toBe(403);
  });

  test("an erased task leaves no term in the index's pages, and one past its retention is not found", async () => {
    const { world, refund, other } = await shop();
    await flushed(world, await world.say(refund.id, "A zebra too"));
    const termsOf = async ({ id }) =>
      JSON.parse((await reins.d1("SELECT terms FROM task_terms WHERE task_id = ?", id))[0].terms);
    const shared = await termsOf(other);
    // A page holds a term without the start that it shares with the one before.
    const own = (await termsOf(refund)).filter((term) => !shared.includes(term)).map((term) => term.slice(4));
    const left = async () => {
      const pages = (await reins.d1("SELECT hex(block) AS hex FROM task_words_data"))
        .map(({ hex }) => Buffer.from(hex, "hex"))
        .join();
      return own.filter((end) => pages.includes(end)).length;
    };
    expect(await left()).toBe(own.length);
    await world.api.delete("/v1/users/li");
    expect([await left(), await found(world, { q: "1042" })]).toEqual([0, [other.id]]);
    await tick(91 * DAY);
    expect(await found(world, { q: "1042" })).toEqual([]);
    expect(await reins.d1("SELECT 1 FROM task_terms WHERE task_id = ?", other.id)).toEqual([]);
  });
});

describe("usage", () => {
  const usage = async ({ api }, params) => (await api.get(query("/v1/usage", params))).data;
  const FIELDS = ["input_tokens", "cached_tokens", "output_tokens", "cost_usd"];
  const total = (rows) => FIELDS.map((field) => Number(rows.reduce((sum, row) => sum + row[field], 0).toFixed(7)));

  test("every grouping adds up to the tasks' own figures, children and paid tools included, though a batch is repeated", async () => {
    const world = await reins.world({ tools: { pay: { cost_usd: 0.25 } } });
    await world.api.put("/v1/agents/helper", {
      instructions: "You are the helper.",
      model: "fast",
      memory: { recall: false, write: "off" },
    });
    await world.api.put("/v1/agents/agent", { ...world.agent, agents: ["helper"] });
    const boss = steps(call("pay"), call("delegate", { agent: "helper", task: "Help" }), "Done");
    world.script = (request) => (request.model.endsWith("fast") ? "Helped" : boss(request));
    const tasks = [await ran(world, { user: "=ada" }), await ran(world, { user: "李雷" })];
    await reins.skip(DAY);
    // Its next batch repeats all that it has sent.
    await world.object(tasks[0].id, "restore", {
      stored: { kv: { outbox: { delivered: 0, failures: 0, retry_at: 0 } }, sql: [] },
    });
    await flushed(world, await world.say(tasks[0].id, "More"));
    tasks.push(await ran(world));
    const own = await Promise.all(tasks.map(async ({ id }) => (await world.rest(id)).usage));
    for (const group_by of ["user", "agent", "model", "day", "purpose"])
      await eventually(async () => total(await usage(world, { group_by }))).toEqual(total(own));
    const users = await usage(world, { group_by: "user" });
    expect(users.map((row) => [row.user, row.runs, total([row])])).toEqual([
      [null, 2, total([own[2]])],
      ["=ada", 3, total([own[0]])],
      ["李雷", 2, total([own[1]])],
    ]);
    expect((await usage(world, { group_by: "model" })).map(({ model, runs }) => [model?.split(".")[1], runs])).toEqual([
      [undefined, 0],
      ["fast", 3],
      ["main", 4],
    ]);
    const days = await usage(world, { user: "=ada" });
    expect(days.map(({ runs }) => runs)).toEqual([2, 1]);
    expect((await usage(world, { group_by: "user", since: days[1].day })).map(({ user }) => user)).toEqual([
      null,
      "=ada",
    ]);
    const page = await world.api.get("/v1/usage?group_by=user&limit=2");
    expect(await usage(world, { group_by: "user", cursor: page.next_cursor })).toEqual([users[2]]);

    const csv = await fetch(`${reins.url}/v1/usage?group_by=user&format=csv`, {
      headers: { authorization: `Bearer ${world.api.key}` },
    });
    const rows = parse(Buffer.from(await csv.arrayBuffer()), { bom: true, columns: true });
    expect(rows.map(({ user, cost_usd }) => [user, Number(cost_usd)])).toEqual(
      ["", "'=ada", "李雷"].map((user, at) => [user, users[at].cost_usd]),
    );

    expect((await world.api.get("/v1/users/李雷/export")).usage).toHaveLength(1);
    await world.api.delete("/v1/users/李雷");
    const after = await usage(world, { group_by: "user" });
    expect([after.map(({ user }) => user), total(after)]).toEqual([[null, "=ada"], total(own)]);
  });

  test("holds judges, memory and embeddings, and upkeep stops at its cap while search goes on by words", async () => {
    const world = await reins.world({
      agent: { memory: { recall: true }, spot_check: { percent: 100, graders: [{ judge: "Polite?" }] } },
      script: ({ system }) =>
        system.includes("Help the user") ? "Done" : JSON.stringify({ memories: [], pass: true, reason: "Yes" }),
    });
    await world.api.put("/v1/models/embedding", { model: "embedder", price: { ...PRICE, input: 100_000 } });
    await ran(world, { user: "ada", input: "I live in Oslo" });
    await world.api.post("/v1/memories", { user: "ada", items: [{ text: "Ada likes tea" }] });
    const search = () => world.api.post("/v1/memories/search", { user: "ada", query: "tea" });
    await tick();
    const purposes = await usage(world, { group_by: "purpose" });
    expect(purposes.filter(({ cost_usd }) => cost_usd > 0).map(({ purpose }) => purpose)).toEqual([
      "agent",
      "embedding",
      "judge",
      "memory",
    ]);
    expect((await search()).data[0].text).toBe("Ada likes tea");
    expect(await usage(world, { group_by: "purpose" })).toEqual(purposes);
    expectError(
      await world.api.send("POST", "/v1/memories/consolidate", { user: "ada" }),
      429,
      "budget_exceeded",
      /UPKEEP_USD_PER_DAY/,
    );
    await reins.skip(DAY);
    await search();
    expect((await usage(world, { group_by: "purpose" })).at(-1).purpose).toBe("search");
  });

  test.each([
    "group_by=team",
    "group_by=model&user=ada",
    "group_by=user&agent=agent",
    "since=2020-01-01",
    "until=2026-12-01T00:00:00Z",
  ])("refuses %s", async (asked) => {
    expectError(await reins.admin.send("GET", `/v1/usage?${asked}`), 400, "invalid_request");
  });
});

test("traces give each tool's errors and latency, and each cause leads to its tasks and spans", async () => {
  const refused = () => new Response("Card expired", { status: 422 });
  const slowly = async () => (await reins.skip(5000)) && "Found";
  const world = await reins.world({
    tools: { refund: { handler: inTurn(refused, "Paid", refused, "Paid") }, find: { effect: "read", handler: slowly } },
    script: steps(call("find"), call("refund"), "Done"),
  });
  const tasks = [await ran(world), await ran(world), await ran(world), await ran(world)];
  world.script = () => ({ status: 401 });
  const failed = await ran(world);
  const { tools, failures, cache_misses } = await world.api.get("/v1/traces?agent=agent");
  expect(tools).toMatchObject([
    { tool: "refund", calls: 4, errors: 2, error_rate: 0.5 },
    { tool: "find", calls: 4, error_rate: 0 },
  ]);
  expect(tools[1].latency_ms_p50).toBeGreaterThanOrEqual(5000);
  expect(failures.map(({ cause, count }) => [cause, count])).toEqual([
    ["tool:refund:http_422", 2],
    [`model:${world.tenant}.main:${failed.error.code}`, 1],
    [`run:failed:${failed.error.code}`, 1],
  ]);
  for (const cause of [failures[0].cause, "tool:refund"])
    expect(await found(world, { cause })).toEqual([tasks[2].id, tasks[0].id]);
  expect(await found(world, { cause: failures[2].cause })).toEqual([failed.id]);
  expect(await found(world, { cause: cache_misses[0].cause })).toHaveLength(4);
  expect(await found(world, { tool: "find" })).toHaveLength(4);
  const { data } = await world.api.get(query("/v1/spans", { cause: failures[0].cause }));
  expect(data.map(({ task_id, attributes }) => [task_id, attributes.result])).toEqual(
    [2, 0].map((at) => [tasks[at].id, expect.stringContaining("Card expired")]),
  );

  await world.api.post(`/v1/tasks/${failed.id}/resume?wait=60`, {});
  await flushed(world, failed);
  await world.api.delete(`/v1/tasks/${tasks[0].id}`);
  expect((await world.api.get("/v1/traces")).failures.map(({ count }) => count)).toEqual([2, 1, 1]);
});

describe("a canary", () => {
  const LABEL = "/v1/agents/agent/labels/production";
  const USERS = Array.from({ length: 12 }, (_, index) => `user${index}`);

  async function released() {
    const world = await reins.world({
      tools: { find: { description: "Old tool" } },
      agent: { spot_check: { percent: 100, graders: [{ contains: "Old" }] } },
      script: ({ tools }) => tools.find(({ name }) => name === "find").description,
    });
    await world.api.put(LABEL, { version: 1 });
    await world.tool("find", { description: "New tool" });
    world.everyone = () => Promise.all(USERS.map((user) => ran(world, { agent: "agent@production", user })));
    return world;
  }

  test("keeps each user on one side, shows both sides, and is promoted exactly as it was frozen", async () => {
    const world = await released();
    expect(await world.api.put(`${LABEL}/canary`, { version: 1, percent: 50 })).toMatchObject({
      number: 1,
      frozen: expect.arrayContaining(["tools/find@2"]),
    });
    await world.tool("find", { description: "Untried tool" });
    const first = await world.everyone();
    const onCanary = first.filter(({ side }) => side === "canary");
    expect(first.map(({ output }) => output)).toEqual(
      first.map(({ side }) => (side === "canary" ? "New tool" : "Old tool")),
    );
    await world.api.post(`/v1/tasks/${onCanary[0].id}/feedback`, { score: 0.25 });
    await flushed(world, onCanary[0]);
    const { sides } = await world.api.get(`${LABEL}/canary`);
    expect(sides).toMatchObject({
      canary: { runs: onCanary.length, completion_rate: 1, feedback_mean: 0.25, spot_check_pass_rate: 0 },
      stable: { runs: 12 - onCanary.length, feedback_mean: null, spot_check_pass_rate: 1 },
    });
    expect((await world.api.get("/v1/metrics?agent=agent")).groups.map(({ side }) => side).sort()).toEqual([
      "canary",
      "stable",
    ]);
    await ran(world);
    const runs = async (asked) => (await world.api.get(`/v1/metrics?${asked}`)).metrics.runs;
    expect([
      await runs("agent=agent"),
      await runs("agent=agent@production"),
      await runs("agent=agent@prod"),
      await runs("side=canary"),
    ]).toEqual([13, 12, 0, onCanary.length]);

    await world.api.put(`${LABEL}/canary`, { version: 1, percent: 60 });
    for (const { user } of onCanary)
      expect((await world.run({ agent: "agent@production", user })).output).toBe("New tool");
    expectError(await world.api.send("POST", `${LABEL}/canary/promote`, { number: 2 }), 412, "precondition_failed");
    await world.api.post(`${LABEL}/canary/promote`, { number: 1 });
    const stable = first.find(({ side }) => side === "stable");
    expect(await world.say(stable.id, "Again")).toMatchObject({ output: "New tool" });
    expectError(await world.api.send("GET", `${LABEL}/canary`), 404, "not_found");
    await world.api.post(`${LABEL}/rollback`, {});
    expect((await world.say(stable.id, "Again")).output).toBe("Old tool");
  });

  test("ends when its label is moved or rolled back, and its percent can change though its tool is archived", async () => {
    const world = await released();
    const status = async () => (await world.api.send("GET", `${LABEL}/canary`)).status;
    await world.api.put(`${LABEL}/canary`, { version: 1, percent: 100 });
    await world.api.put(LABEL, { version: 1 });
    expect(await status()).toBe(404);
    await world.api.put(`${LABEL}/canary`, { version: 1, percent: 50 });
    await world.api.put(LABEL, { version: 1 });
    expect(await status(), "the label has not moved").toBe(200);
    await world.api.delete("/v1/tools/find");
    expect(await world.api.put(`${LABEL}/canary`, { version: 1, percent: 100 })).toMatchObject({
      number: 2,
      percent: 100,
    });
    await world.api.post(`${LABEL}/rollback`, {});
    expect((await world.run({ agent: "agent@production" })).output).toBe("Old tool");
  });

  test("is undone at once, and needs a label and a version", async () => {
    const world = await released();
    await world.api.put(`${LABEL}/canary`, { version: 1, percent: 100 });
    const { id, output } = await world.run({ agent: "agent@production" });
    await world.api.delete(`${LABEL}/canary`);
    expect([output, (await world.say(id, "Again")).output]).toEqual(["New tool", "Old tool"]);
    expectError(
      await world.api.send("PUT", "/v1/agents/agent/labels/other/canary", { version: 1, percent: 5 }),
      404,
      "not_found",
    );
    expect((await world.api.send("PUT", `${LABEL}/canary`, { version: 9, percent: 5 })).text).toContain("no version 9");
    expectError(await world.api.send("PUT", `${LABEL}/canary`, { version: 1, percent: 101 }), 400, "invalid_request");
  });

  test("goes with its label, which is deleted only if nothing names it", async () => {
    const world = await released();
    await world.api.put(LABEL, { version: 1 });
    await world.api.put(`${LABEL}/canary`, { version: 1, percent: 100 });
    await world.api.put("/v1/workflows/flow", { steps: [{ id: "a", agent: "agent@production", input: "Go" }] });
    expectError(await world.api.send("DELETE", LABEL), 409, "conflict", /workflows\/flow/);
    await world.api.delete("/v1/workflows/flow");
    await world.api.delete(LABEL);
    expect((await world.api.get("/v1/agents/agent")).labels).toEqual({});
    expect((await world.api.put(LABEL, { version: 1 })).previous).toBe(null);
    expectError(await world.api.send("GET", `${LABEL}/canary`), 404, "not_found");
  });
});

describe("an alert", () => {
  async function watched(alert, options) {
    const world = await reins.world(options);
    await world.api.put("/v1/webhooks/pager", { url: world.url("pager"), events: ["alert.fired", "alert.resolved"] });
    await world.api.put("/v1/alerts/watch", alert);
    world.told = () => world.sent("pager").map(({ args }) => args.type);
    world.state = async () => (await world.api.get("/v1/alert-states")).data[0];
    return world;
  }

  test("is sent once as it fires and once as it ends, signed, and only to webhooks that name it", async () => {
    const world = await watched(
      { when: "completion_rate < 0.9", agent: "agent", description: "Support is failing" },
      { script: () => ({ status: 401 }) },
    );
    await world.api.put("/v1/webhooks/tasks", { url: world.url("tasks") });
    await tick();
    expect(await world.state()).toMatchObject({
      firing: false,
      undecided: "Nothing in the window gives completion_rate",
      webhooks: ["pager"],
    });
    await ran(world);
    await reins.skip(MINUTE);
    await Promise.all([reins.control({ op: "sweep" }), reins.control({ op: "sweep" })]);
    await tick();
    await tick(30 * MINUTE);
    expect([world.told(), (await world.state()).firing]).toEqual([["alert.fired"], true]);
    const [{ args, text, headers }] = world.sent("pager");
    expect(args).toMatchObject({
      data: { name: "watch", values: { completion_rate: 0 } },
      text: "watch has fired: Support is failing\ncompletion_rate = 0",
    });
    const { webhook } = await world.api.get("/v1/signing-secrets");
    expect(headers["webhook-signature"]).toBe(
      new Webhook(webhook).sign(headers["webhook-id"], new Date(headers["webhook-timestamp"] * 1000), text),
    );
    world.script = () => "Done";
    await ran(world);
    await tick();
    await tick();
    expect(world.told()).toEqual(["alert.fired", "alert.resolved"]);
    expect(world.sent("tasks").map((each) => each.args.type)).toEqual(["task.failed", "task.completed"]);
  });

  test("a spent budget counts against completion, and fires", async () => {
    const world = await watched(
      { when: "budget_refusals > 0" },
      {
        agent: { budget: { usd_per_day: 0.01 } },
        tools: { pay: { cost_usd: 0.009 } },
        script: steps(call("pay"), "Done"),
      },
    );
    const statuses = [];
    while (statuses.at(-1) !== 429 && statuses.length < 9) {
      const { status, body } = await world.api.send("POST", "/v1/tasks?wait=60", { agent: "agent", input: "Go" });
      if (status === 200) await flushed(world, body);
      statuses.push(status === 200 ? body.status : status);
    }
    const completed = statuses.filter((status) => status === "completed").length;
    expect((await world.api.get("/v1/metrics")).metrics).toMatchObject({
      budget_refusals: statuses.length - completed,
      completion_rate: completed / statuses.length,
    });
    await tick();
    expect(world.told()).toEqual(["alert.fired"]);
  });

  test("an approval that waits too long fires, and a receiver that is down hears of both changes in order", async () => {
    const world = await watched(
      { when: "oldest_approval_s > 3600" },
      { tools: { pay: { approval: true } }, script: steps(call("pay"), "Done") },
    );
    const { pending } = await world.run();
    await eventually(async () => (await world.api.get("/v1/pending")).data).toHaveLength(1);
    await tick(50 * MINUTE);
    expect(world.told()).toEqual([]);
    world.handlers.pager = inTurn(new Response("", { status: 503 }), new Response("", { status: 503 }), {});
    await tick(20 * MINUTE);
    await flushed(world, await world.settle(pending[0], { action: "approve" }));
    await tick();
    expect((await world.api.get("/v1/deliveries?failing=true")).data).toMatchObject([
      { event: "alert.fired", attempts: 2 },
    ]);
    await tick(10 * MINUTE);
    expect(world.told()).toEqual(["alert.fired", "alert.fired", "alert.fired", "alert.resolved"]);
  });

  test("on one tool ends when it is archived", async () => {
    const down = { effect: "read", handler: () => new Response("", { status: 404 }) };
    const world = await watched(
      { when: "'find' in tools && tools.find.error_rate > 0.5" },
      { tools: { find: down }, script: steps(call("find"), "Done") },
    );
    await ran(world);
    await tick();
    await world.api.delete("/v1/alerts/watch");
    await tick();
    await tick();
    expect(world.told()).toEqual(["alert.fired", "alert.resolved"]);
  });

  test.each([
    { when: "completion_rat < 1" },
    { when: "runs" },
    { when: "runs > '5'" },
    { when: "true", agent: "nobody" },
    { when: "true", window_s: 1e6 },
  ])("%j is refused", async (alert) =>
    expect((await reins.admin.send("PUT", "/v1/alerts/bad", alert)).status).toBe(400),
  );
});

test("with a backlog in many jobs, one tick advances each, and no invocation passes 50 calls to D1", async () => {
  const script = ({ system }) =>
    system.includes("Help the user")
      ? "Done"
      : JSON.stringify({ decisions: [], summaries: [], profile: "A user", skill: null });
  const world = await reins.world({ script });
  await world.api.put("/v1/models/embedding", { model: "embedder" });
  await world.api.put("/v1/webhooks/pager", { url: world.url("pager"), events: ["alert.fired"] });
  const many = Array.from({ length: 12 }, (_, index) => `n${index}`);
  for (const name of many) {
    await world.api.put(`/v1/triggers/${name}`, { agent: "agent", cron: "0 * * * *", input: "Go" });
    await world.api.put(`/v1/alerts/${name}`, { when: "runs >= 0" });
  }
  await world.api.post("/v1/memories", { user: "ada", items: many.map((text) => ({ text })) });
  await reins.d1("UPDATE memory_scopes SET consolidate_at = 0 WHERE tenant = ?", world.tenant);
  await tick(60 * MINUTE);
  expect(await found(world, {})).toHaveLength(12);
  expect(world.sent("pager")).toHaveLength(12);
  expect(
    await reins.d1("SELECT 1 FROM memory_index WHERE tenant = ? AND model = '' AND term_count = 1", world.tenant),
  ).toEqual([]);
  expect((await world.api.get("/v1/users/ada/profile")).text).toBe("A user");
  for (const name of many) await world.api.delete(`/v1/triggers/${name}`);
});

test("an erased task's object stores nothing after 30 days, unless its conversation has gone on", async () => {
  const world = await reins.world();
  const once = () =>
    world.api.send("POST", "/v1/tasks?wait=60", { agent: "agent", input: "Go" }, { "idempotency-key": "k" });
  await world.api.put("/v1/secrets/HOOK", { value: "hook-secret" });
  await world.api.put("/v1/triggers/chat", {
    agent: "agent",
    verify: { scheme: "bearer", secret: "${secrets.HOOK}" },
    conversation: "one",
  });
  const say = async () => (await client(reins.url, "hook-secret").post(`/hooks/${world.tenant}/chat`, {})).task_id;
  const ids = [(await once()).body.id, await say()];
  for (const id of ids) await world.api.delete(`/v1/tasks/${id}`);
  const next = await say();
  expect((await once()).status).toBe(409);

  // The minute in which the cron looks at this id.
  const { skew } = await reins.skip(31 * DAY);
  await tick(
    ((Number.parseInt(ids[0].slice(5, 7), 16) - (((Date.now() + skew) / MINUTE) % 256) + 256) % 256) * MINUTE + 1000,
  );
  for (const id of ids) await world.object(id, "fire");
  await eventually(() => world.object(ids[0], "kv")).toEqual({});
  expect(await world.object(ids[0], "sql", { sql: "SELECT name FROM sqlite_master WHERE name = 'events'" })).toEqual(
    [],
  );
  expect(await say()).toBe(next);
  expect((await once()).status).toBe(200);
  expect(await found(world, {})).toContain(ids[0]);
});

test("an alert on tools is refused if it could not decide", async () => {
  const { api } = await reins.world();
  const status = async (when) => (await api.send("PUT", "/v1/alerts/tools", { when })).status < 300;
  const rules = ["tools", "tools.refund.error_rate", "tools.refund.eror_rate > 0", "tools['crm.add'].errors > 0"];
  expect(await Promise.all(rules.map(status))).toEqual([false, false, false, true]);
});

test("under retention a user's usage becomes nobody's after 400 days, and not before", async () => {
  const world = await reins.world();
  const { created_at, usage } = await ran(world, { user: "ada" });
  const day = created_at.slice(0, 10);
  const rows = async () => (await world.api.get(`/v1/usage?group_by=user&since=${day}&until=${day}`)).data;
  await tick(390 * DAY);
  expect(await rows()).toMatchObject([{ user: "ada" }]);
  await tick(45 * DAY);
  expect(await rows()).toMatchObject([{ user: null, output_tokens: usage.output_tokens }]);
});
