// A backtest's life: its rounds, faults, erasure and bad input.
import { beforeAll, describe, expect, test } from "vitest";
import { backtest, checks, edited } from "../../support/backtests.ts";
import { call, eventually, steps, useReins } from "../../support/reins.ts";
import { expectError } from "../../support/replies.ts";

const reins = useReins();
const NEVER = { refund: { checks: [{ rule: "false", message: "Not ${args.note}" }] } };
const STORING = "UPDATE backtests SET round";

const nobody = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => `task_${String(from + index).padStart(32, "0")}`);
const stored = (id) => reins.d1("SELECT change FROM backtest_changes WHERE backtest_id = ?", id);

async function cron(afterMs) {
  await reins.skip(afterMs);
  await reins.control({ op: "sweep" });
}

/** Each user has one task, with one call that `NEVER` refuses. */
async function shop(...users) {
  const script = steps(({ messages }) => call("refund", { note: messages[0].text.split("\n")[0] }), "Done");
  const world = await reins.world({ tools: { refund: {} }, script });
  const ids = [];
  for (const user of users) ids.push((await world.run({ user, input: `words of ${user}` })).id);
  const start = async (tasks, headers) =>
    world.api.post("/v1/backtests", { ...(await edited(world, NEVER)), tasks }, headers);
  const read = (id, wait = 0) => world.api.get(`/v1/backtests/${id}?wait=${wait}`);
  return { world, ids, start, read };
}

describe("a backtest of several rounds", () => {
  let [world, ids, start, read, tasks] = [];
  beforeAll(async () => {
    ({ world, ids, start, read } = await shop("ann", "bob", "cy"));
    tasks = [ids[0], ...nobody(120), ids[1], ...nobody(100, 120), ids[2]];
  });
  async function expectWhole(id) {
    const { status, totals, changes } = await read(id, 30);
    expect([status, changes.map(({ task_id }) => task_id)]).toEqual(["completed", ids]);
    expect(totals).toMatchObject({ tasks: 223, judged: 3, skipped: 220, calls: 3, changes: 3 });
  }

  test("goes on by itself, over several alarms, with no caller and no cron", async () => {
    const { id } = await start([ids[0], ...nobody(520), ids[1]]);
    expect((await read(id, 60)).totals).toMatchObject({ judged: 2, skipped: 520, changes: 2 });
  });

  test("is ended by the cron when the request got no further than storing it", async () => {
    await reins.set({ d1: { match: STORING } });
    const { id, status, totals } = await start(tasks);
    await reins.set({ d1: null });
    expect([status, totals.judged]).toEqual(["running", 0]);
    await cron(61_000);
    await expectWhole(id);
  });

  test("counts nothing twice when the object that carries it on is reset in the middle", async () => {
    await reins.set({ d1: { match: STORING, allow: 1, hang: true } });
    const { id } = await start(tasks);
    await eventually(() => reins.control({ op: "held" })).toBe(1);
    expect(await read(id)).toMatchObject({ status: "running", totals: { judged: 1, skipped: 99 } });
    await world.object(ids[0], "crash");
    await reins.set({ d1: null });
    await cron(61_000);
    await expectWhole(id);
  });

  test("is made once by copies of a request that race, and its key takes no other body", async () => {
    const key = { "idempotency-key": "once" };
    const copies = await Promise.all([1, 2, 3].map(() => start(tasks, key)));
    expect(new Set(copies.map(({ id }) => id)).size).toBe(1);
    await expectWhole(copies[0].id);
    expect(await start(tasks, key)).toEqual(await read(copies[0].id));
    expectError(await world.api.send("POST", "/v1/backtests", { agent: "agent" }, key), 409, "idempotency_conflict");
  });
});

describe("a task whose object cannot answer", () => {
  test("is asked again, as one of an older version is", async () => {
    const { ids, start, read, world } = await shop("ann", "bob");
    await reins.set({ lacking: { [`${world.tenant}/${ids[0]}`]: "backtest" } });
    const { id, status, totals } = await start(ids);
    expect([status, totals]).toMatchObject(["running", { judged: 1, skipped: 0, failed: 0 }]);
    await reins.set({ lacking: {} });
    await cron(31_000);
    expect(await read(id)).toMatchObject({ status: "completed", totals: { judged: 2, changes: 2 } });
  });

  test("fails the backtest in the end, which keeps what the others gave", async () => {
    const { ids, start, read, world } = await shop("ann", "bob");
    await world.object(ids[0], "sql", { sql: "UPDATE events SET format = 999" });
    const { id } = await start(ids);
    for (let pass = 2; pass <= 10; pass++) await cron(31_000);
    expect(await read(id)).toMatchObject({
      status: "failed",
      totals: { judged: 1, failed: 1 },
      changes: [{ task_id: ids[1] }],
    });
  });
});

test("more than 1,000 changes are all counted, and the first 1,000 listed", async () => {
  const calls = Array.from({ length: 51 }, (_, index) => ({ name: "find", args: { index } }));
  const world = await reins.world({
    tools: { find: { effect: "read", ...checks("false") } },
    script: steps(...Array(4).fill({ calls }), "Done"),
    agent: { limits: { max_repeats: 10 } },
  });
  await Promise.all([1, 2, 3, 4, 5].map(() => world.run()));
  const { totals, changes } = await backtest(world, { find: { checks: undefined } });
  expect([totals.changes, totals.allowed, changes.length]).toEqual([1020, 1020, 1000]);
});

describe("a user's words in a change", () => {
  test("are in their export, and go with their task or with them", async () => {
    const { world, ids, start, read } = await shop("ann", "bob", "cy");
    const [first, second] = [await start(ids), await start(ids)];
    const page = await world.api.get("/v1/users/ann/export?limit=1");
    const next = await world.api.get(`/v1/users/ann/export?limit=1&cursor=${page.next_cursor}`);
    expect([...page.backtest_changes, ...next.backtest_changes]).toMatchObject(
      [first.id, second.id]
        .sort()
        .map((backtest_id) => ({ backtest_id, task_id: ids[0], message: "Not words of ann" })),
    );

    await world.api.delete("/v1/users/ann");
    await world.api.delete(`/v1/tasks/${ids[1]}`);
    expect(await read(first.id)).toEqual({ ...first, changes: [first.changes[2]] });
    expect(await stored(first.id)).toHaveLength(1);
    expect((await start(ids)).totals).toMatchObject({ judged: 1, skipped: 2 });
  });

  test("are hidden and skipped as soon as the task's erasure is asked for", async () => {
    const { world, ids, start, read } = await shop("ann");
    const { id } = await start(ids);
    await reins.d1("INSERT INTO task_erasures VALUES (?, ?, 'ann', 2, 0)", ids[0], world.tenant);
    expect([(await read(id)).changes, (await start(ids)).totals.skipped]).toEqual([[], 1]);
  });

  test("are not written back by a round that had read the task before its erasure", async () => {
    const { world, ids, start } = await shop("ann");
    await reins.set({ d1: { match: STORING, hang: true } });
    const started = start(ids);
    await eventually(() => reins.control({ op: "held" })).toBe(1);
    await world.api.delete(`/v1/tasks/${ids[0]}`);
    await reins.set({ d1: null });
    const { id, status } = await started;
    expect([status, await stored(id)]).toEqual(["completed", []]);
  });

  test("go with the backtest after 30 days", async () => {
    await reins.d1("DELETE FROM backtests");
    const { world, ids, start } = await shop("ann");
    const { id } = await start(ids);
    await cron(29 * 86_400_000);
    expect(await stored(id)).toHaveLength(1);
    await cron(2 * 86_400_000);
    expect(await stored(id)).toEqual([]);
    expectError(await world.api.send("GET", `/v1/backtests/${id}`), 404, "not_found");
  });
});

describe("bad input", () => {
  let [world, ids] = [];
  beforeAll(async () => {
    ({ world, ids } = await shop("ann"));
  });
  const post = (body) => world.api.send("POST", "/v1/backtests", { agent: "agent", ...body });
  const client = { description: "A tool", client: true };

  test.each([
    [{ agent: undefined }, "invalid_request", /agent: Required/],
    [{ agent: "agnet" }, "unknown_agent", /Did you mean 'agent'/],
    [{ tasks: [] }, "invalid_request", /tasks/],
    [{ tasks: ["x"] }, "invalid_request", /tasks\.0: A task's id/],
    [{ tasks: nobody(1), since: "2026-01-01" }, "invalid_request", /either tasks or since/],
    [{ since: "last week" }, "invalid_request", /since: Give a date/],
    [{ limit: 10_001 }, "invalid_request", /limit/],
    [{ drafts: { skills: {} } }, "invalid_request", /drafts\.skills: Unknown field/],
    [{ drafts: { tools: { refnd: client } } }, "invalid_request", /drafts\.tools\.refnd: .* does not list/],
    [{ drafts: { tools: { refund: { ...client, name: "other" } } } }, "invalid_request", /refund\.name/],
    [{ drafts: { agents: { other: { instructions: "Hi" } } } }, "invalid_request", /Only a draft of 'agent'/],
    [{ agent: "agent@1", drafts: { agents: { agent: { instructions: "Hi" } } } }, "invalid_request", /Set agent to/],
  ])("%j is refused", async (body, code, message) => {
    expectError(await post(body), 400, code, message);
  });

  test.each([
    ["tools", "refund", { ...client, check: [] }],
    ["tools", "refund", { ...client, ...checks("args.amount <") }],
    ["tools", "refund", { description: "A tool", http: { url: "https://shop.example/${secrets.NONE}" } }],
    ["agents", "agent", { instructions: "Hi", tools: ["refnd"] }],
    ["agents", "agent", { instructions: "Hi", answer: checks("has_result('refund')") }],
  ])("a draft in %s of %s is refused as its save is: %j", async (kind, name, body) => {
    const { code, details } = (await world.api.send("PUT", `/v1/${kind}/${name}`, body)).body.error;
    expect((await post({ drafts: { [kind]: { [name]: body } } })).body.error).toMatchObject({
      code,
      details: details.map(({ path, message }) => ({ path: `drafts.${kind}.${name}.${path}`, message })),
    });
  });

  test("a draft of the agent may list a tool that is only a draft", async () => {
    const agents = { agent: { ...world.agent, tools: ["refund", "policy"] } };
    const tools = { policy: client, refund: { ...client, ...checks("has_result('policy')") } };
    expect((await post({ drafts: { agents, tools } })).body.changes).toMatchObject([
      { message: "Broke has_result('policy')" },
    ]);
    expectError(await world.api.send("GET", "/v1/tools/policy"), 404, "not_found");
  });

  test("many drafts with secrets are checked within an invocation's calls to D1", async () => {
    await world.api.put("/v1/secrets/KEY", { value: "a-long-enough-secret" });
    const tool = { description: "A tool", http: { url: world.url("any"), headers: { "X-Key": "${secrets.KEY}" } } };
    const tools = Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`tool${index}`, tool]));
    const agents = { agent: { ...world.agent, tools: Object.keys(tools) } };
    expect((await post({ drafts: { agents, tools } })).body.status).toBe("completed");
  });

  test("another agent's task is refused, and another tenant's is not found", async () => {
    await world.api.put("/v1/agents/other", world.agent);
    expectError(await post({ agent: "other", tasks: ids }), 400, "invalid_request", /tasks\.0: .* ran agents\/agent/);
    const stranger = await shop();
    expect(await stranger.start(ids)).toMatchObject({ totals: { judged: 0, skipped: 1 }, changes: [] });
  });

  test("a key needs both manage and read", async () => {
    const { id } = (await post()).body;
    const statuses = async (api) => [
      (await api.send("POST", "/v1/backtests", { agent: "agent" })).status,
      (await api.send("GET", `/v1/backtests/${id}`)).status,
    ];
    for (const scope of ["manage", "read"]) expect(await statuses(await world.keyWith(scope))).toEqual([403, 403]);
    expect(await statuses(await world.keyWith("manage", "read"))).toEqual([200, 200]);
  });
});
