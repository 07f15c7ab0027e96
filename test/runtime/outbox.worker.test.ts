// What passes between a task's object and D1, with the spans in the main database and in TRACES_DB.
import { describe, expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { call, eventually, isIdle, readStream, steps, useReins } from "../support/reins.ts";
import { expectError } from "../support/replies.ts";

const WRITES = "INSERT|UPDATE|DELETE";
const threeSteps = (first) => ({
  script: steps(first(call("lookup", { n: 1 })), call("lookup", { n: 2 }), "Done"),
  tools: { lookup: { effect: "read" } },
});
const SPANS = 6;

describe.each(["DB", "TRACES_DB"])("with spans in %s", (binding) => {
  const reins = useReins({ tracesDb: binding === "TRACES_DB" });
  const spans = (id, from = binding) =>
    reins.control({ op: "d1", binding: from, sql: "SELECT * FROM all_spans WHERE task_id = ?", params: [id] });
  const row = async (id) => (await reins.d1("SELECT status, seq, due_at FROM tasks WHERE id = ?", id))[0];
  const alarm = async (world, id) => (await world.object(id, "state")).alarm_in_ms;
  const sweep = async () => {
    await reins.skip(180_000);
    await reins.control({ op: "sweep" });
  };
  async function held() {
    const thinking = gate();
    const world = await reins.world(threeSteps(thinking.hold));
    const { id } = await world.start();
    await thinking.reached;
    return { world, id, open: thinking.open };
  }

  test("invariant 6: steps go on while every D1 write hangs", async () => {
    const { world, id, open } = await held();
    await reins.set({ d1: { match: WRITES, hang: true } });
    // The outbox's batch is now on its way, and stuck.
    await eventually(() => reins.control({ op: "held" })).toBeGreaterThan(0);
    open();
    const task = await world.api.get(`/v1/tasks/${id}?wait=20`);
    expect([task.status, (await row(id)).status]).toEqual(["completed", "running"]);
    await reins.set({ d1: null });
    await eventually(() => row(id)).toEqual({ status: "completed", seq: task.seq, due_at: null });
    expect(await spans(id)).toHaveLength(SPANS);
  });

  test("invariant 6: an outage, with a reset in it, delays the row and the spans and loses neither", async () => {
    const { world, id, open } = await held();
    await reins.set({ d1: { match: WRITES } });
    open();
    const task = await world.rest(id);
    expect(task.output).toBe("Done");
    await eventually(() => alarm(world, id)).toBeGreaterThan(70_000);
    await world.object(id, "crash");
    expect([(await row(id)).status, await spans(id)]).toEqual(["running", []]);
    await reins.set({ d1: null });
    await world.object(id, "fire");
    await eventually(() => row(id)).toEqual({ status: "completed", seq: task.seq, due_at: null });
    expect(await spans(id)).toHaveLength(SPANS);
    const [{ usd }] = await reins.d1("SELECT max(usd) AS usd FROM spend WHERE tenant = ?", world.tenant);
    expect(usd).toBeCloseTo(task.usage.cost_usd, 9);
    await eventually(() => alarm(world, id)).toBe(null);
  });

  test("erasing leaves nothing of a task, and its Idempotency-Key cannot bring it back", async () => {
    const world = await reins.world({ script: () => call("pay"), tools: { pay: { approval: true } } });
    const create = () =>
      world.api.send("POST", "/v1/tasks?wait=60", { agent: "agent", input: "Go" }, { "idempotency-key": "k" });
    const { id } = (await create()).body;
    await eventually(async () => (await world.api.get("/v1/pending")).data).toHaveLength(1);
    expect(await spans(id)).toHaveLength(1);
    await world.api.delete(`/v1/tasks/${id}`);
    expect([await row(id), await spans(id), (await world.api.get("/v1/pending")).data]).toEqual([undefined, [], []]);
    expect(await world.journal(id)).toBe("[[],[]]");
    for (const path of ["", "/events", "/trace", "/steps/1/request"])
      expectError(await world.api.send("GET", `/v1/tasks/${id}${path}`), 404, "not_found");
    expectError(await world.api.send("DELETE", `/v1/tasks/${id}`), 404, "not_found");
    expectError(await create(), 409, "conflict", /erased/);
    await eventually(() => isIdle(world, id)).toBe(true);
  });

  test("erasing a running task stops it, and a batch that was already on its way writes nothing back", async () => {
    const working = gate();
    const world = await reins.world({ script: () => call("work"), tools: { work: { handler: working.hold({}) } } });
    await reins.set({ d1: { match: "INTO (tasks|span_packs)", hang: true } });
    const created = world.start();
    const id = (await working.reached).headers["idempotency-key"].split(".")[0];
    // Both the request's own write of the row and the outbox's batch are stuck.
    await eventually(() => reins.control({ op: "held" })).toBe(2);
    const erased = world.api.delete(`/v1/tasks/${id}`);
    await eventually(() => world.journal(id)).toBe("[[],[]]");
    await reins.set({ d1: null });
    await Promise.all([erased, created]);
    working.open();
    expect([await row(id), await spans(id), await world.journal(id)]).toEqual([undefined, [], "[[],[]]"]);
    expect(world.requests).toHaveLength(1);
  });

  test("an erasure during an outage is a 503 that finishes by itself, and ends the stream", async () => {
    const { world, id, open } = await held();
    const joined = Promise.withResolvers();
    const headers = { authorization: `Bearer ${world.api.key}` };
    const stream = readStream(`${reins.url}/v1/tasks/${id}/events`, headers, () => joined.resolve());
    await joined.promise;
    await reins.set({ hurry: false, d1: { match: WRITES } });
    expectError(await world.api.send("DELETE", `/v1/tasks/${id}`), 503, "storage_unavailable", /is erased/);
    expect((await stream).frames.at(-1)).toEqual({ type: "end", status: "erased" });
    open();
    await reins.set({ hurry: true, d1: null });
    await eventually(() => row(id)).toBe(undefined);
  });

  if (binding === "TRACES_DB") {
    test("its outage holds up neither the task's row nor the trace, and the sweep covers the spans", async () => {
      const world = await reins.world(threeSteps((reply) => reply));
      await reins.set({ d1: { binding, match: "" } });
      const { id } = await world.run();
      await eventually(() => alarm(world, id)).toBeGreaterThan(70_000);
      expect(await row(id)).toMatchObject({ status: "completed", due_at: expect.any(Number) });
      expect(await world.spans(id)).toHaveLength(SPANS);
      await reins.set({ d1: null });
      await sweep();
      await eventually(() => spans(id)).toHaveLength(SPANS);
      expect(await spans(id, "DB")).toEqual([]);
    });
    return;
  }

  test.each([
    ["replace a newer one", () => {}, "completed"],
    ["outlive an erasure", (world, id) => world.api.delete(`/v1/tasks/${id}`), undefined],
  ])("a row that arrives late does not %s", async (_name, meanwhile, expected) => {
    const world = await reins.world();
    // The request's own write begins with the row, and the outbox's batch with the spans.
    await reins.set({ d1: { match: "INTO tasks", first: true, hang: true } });
    const created = world.start();
    await eventually(async () => (await world.api.get("/v1/tasks?status=completed")).data).toHaveLength(1);
    const [{ id }] = (await world.api.get("/v1/tasks")).data;
    await meanwhile(world, id);
    expect(await reins.control({ op: "held" })).toBe(1);
    await reins.set({ d1: null });
    await created;
    expect((await row(id))?.status).toBe(expected);
  });

  test("a request is not acknowledged until its row is there, and repeating it makes no second task", async () => {
    const world = await reins.world();
    const create = () =>
      world.api.send("POST", "/v1/tasks", { agent: "agent", input: "Go" }, { "idempotency-key": "k" });
    await reins.set({ d1: { match: WRITES } });
    const refused = await create();
    expectError(refused, 503, "storage_unavailable", /same Idempotency-Key/);
    await reins.set({ d1: null });
    const { id } = (await create()).body;
    expect(refused.headers.get("location")).toBe(`/v1/tasks/${id}`);
    expect([(await world.rest(id)).output, world.requests.length]).toEqual(["Done", 1]);
    expect(await row(id)).toBeDefined();
  });

  test("a failed read backs off for longer each time, and the run goes on when D1 is back", async () => {
    const world = await reins.world(threeSteps((reply) => reply));
    await reins.set({ hurry: false, d1: { match: "FROM secrets" } });
    const { id } = await world.start();
    const delays = async () =>
      (await world.events(id))
        .filter(({ type }) => type === "run.delayed")
        .map(({ at, retry_at }) => Date.parse(retry_at) - Date.parse(at));
    await eventually(async () => (await delays()).length).toBeGreaterThan(1);
    const [first, second] = await delays();
    expect(second).toBeGreaterThan(first);
    expect(world.calls).toEqual([]);
    await reins.set({ hurry: true, d1: null });
    expect((await world.rest(id)).output).toBe("Done");
    expect(world.calls).toHaveLength(2);
  });

  test("a read that never comes back ends the run by name, and resume goes on", async () => {
    const world = await reins.world({ ...threeSteps((reply) => reply), agent: { limits: { timeout_s: 3600 } } });
    await reins.set({ d1: { match: "FROM secrets" } });
    const { id } = await world.start();
    await eventually(async () => {
      const ahead = await alarm(world, id);
      if (ahead > 60_000) await reins.skip(ahead).then(() => world.object(id, "fire"));
      return (await world.api.get(`/v1/tasks/${id}`)).error?.code;
    }).toBe("storage_unavailable");
    await reins.set({ d1: null });
    expect((await world.api.post(`/v1/tasks/${id}/resume?wait=60`)).output).toBe("Done");
  });

  test("the sweep wakes a task whose alarm was lost, once it is overdue and not before", async () => {
    const world = await reins.world();
    await reins.set({ dropAlarms: true });
    const { id } = await world.start({ limits: { timeout_s: 60 } });
    await reins.set({ dropAlarms: false });
    await reins.control({ op: "sweep" });
    expect([await alarm(world, id), world.requests.length]).toEqual([null, 0]);
    await sweep();
    expect(await world.rest(id)).toMatchObject({ status: "completed", output: "Done" });
  });

  test("the sweep delivers the spans of a cancelled task whose alarm was lost", async () => {
    const world = await reins.world({ script: () => call("pay"), tools: { pay: { approval: true } } });
    const { id } = await world.run();
    await eventually(() => alarm(world, id)).toBeGreaterThan(70_000);
    await reins.set({ dropAlarms: true });
    await world.api.post(`/v1/tasks/${id}/cancel`);
    await reins.set({ dropAlarms: false });
    await sweep();
    await eventually(async () => (await spans(id)).map(({ kind }) => kind)).toContain("run");
  });

  test("invariant 7: a task whose alarms never come is failed, not swept for ever", async () => {
    const world = await reins.world();
    await reins.set({ dropAlarms: true });
    const { id } = await world.start();
    for (let round = 0; round < 6; round++) await sweep();
    expect((await world.api.get(`/v1/tasks/${id}`)).error).toMatchObject({ code: "stalled" });
  });

  test("invariant 7: a finished task has no alarm, and a waiting one only that of its expiry", async () => {
    const world = await reins.world({ script: steps(call("pay"), "Paid"), tools: { pay: { approval: true } } });
    const { id, pending } = await world.run();
    await eventually(() => alarm(world, id)).toBeGreaterThan(6.9 * 86_400_000);
    await eventually(async () => (await row(id)).due_at).toBe(Date.parse(pending[0].expires_at));
    await world.settle(pending[0], { action: "approve" });
    await eventually(() => row(id)).toMatchObject({ status: "completed", due_at: null });
    await eventually(() => alarm(world, id)).toBe(null);
  });
});
