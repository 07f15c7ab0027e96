import { describe, expect, test } from "vitest";
import { newTaskId } from "../../src/runtime/tasks/start.ts";
import { extendsRequest } from "../../testing/stand-in/index.ts";
import { gate } from "../support/gate.ts";
import { call, eventually, inTurn, results, steps, useReins } from "../support/reins.ts";

const reins = useReins();
const keyOf = ({ headers }) => headers["idempotency-key"];
const taskOf = (request) => keyOf(request).split(".")[0];

/** A run with every effect: two reads at once, an idempotent call, and two writes in one reply. */
const shop = {
  script: steps(
    {
      calls: [
        { name: "find", args: { id: 1 } },
        { name: "find", args: { id: 2 } },
      ],
    },
    call("hold", { id: 1 }),
    {
      calls: [
        { name: "pay", args: { id: 1 } },
        { name: "pay", args: { id: 2 } },
      ],
    },
    (request) => results(request).join(" "),
  ),
  tools: {
    find: { effect: "read", handler: ({ args }) => `found${args.id}` },
    hold: { effect: "idempotent", handler: ({ args }) => `held${args.id}` },
    pay: { effect: "write", handler: ({ args }) => `paid${args.id}` },
  },
};
const ANSWER = "found1 found2 held1 paid1 paid2";

/** Does what an honest operator would: looks in the backend's books, and says what happened. */
async function finish(world, id) {
  const settled = [];
  for (let task = await world.rest(id); ; task = await world.rest(id)) {
    if (task.status !== "waiting") return { task, settled };
    const [item] = task.pending;
    expect(item).toMatchObject({ kind: "unknown_outcome", tool: "pay" });
    const happened = world.sent("pay").some((sent) => taskOf(sent) === id && sent.args.id === item.args.id);
    settled.push(happened ? "answer" : "retry");
    await world.settle(item, happened ? { action: "answer", value: `paid${item.args.id}` } : { action: "retry" });
  }
}

describe.each(["before", "after"])("a reset just %s a commit", (when) => {
  test("at every commit of a run gives the same answer, and repeats no write", async () => {
    const world = await reins.world(shop);
    const calm = await world.run();
    expect(calm.output).toBe(ANSWER);
    const { commits } = await world.object(calm.id, "state");
    expect(commits).toBeGreaterThan(20);
    const keys = Array.from({ length: commits }, (_each, index) => `commit ${index + 1}`);
    const plans = keys.map((key, index) => [
      `${world.tenant}/${newTaskId(world.tenant, key)}`,
      { commit: index + 1, when },
    ]);
    await reins.set({ crashes: Object.fromEntries(plans) });

    const decisions = await Promise.all(
      keys.map(async (key) => {
        const { id } = await world.start({ input: `(${key})` }, { "idempotency-key": key });
        const { task, settled } = await finish(world, id);
        expect(task, key).toMatchObject({ status: "completed", output: ANSWER, usage: { steps: 4 } });
        await eventually(async () => (await world.object(id, "state")).crashes).toBe(1);
        const calls = world.calls.filter((sent) => taskOf(sent) === id);
        const paid = calls.filter(({ name }) => name === "pay").map(({ args }) => args.id);
        expect([paid, new Set(calls.map(keyOf)).size], key).toEqual([[1, 2], 5]);
        const bodies = world.requests
          .filter(({ messages }) => messages[0].text.includes(`(${key})`))
          .map(({ body }) => body);
        expect([4, 5], key).toContain(bodies.length);
        expect(
          bodies.slice(1).filter((body, index) => !extendsRequest(bodies[index], body)),
          key,
        ).toEqual([]);
        return settled;
      }),
    );
    // Each write is in doubt at one commit at least.
    expect(decisions.flat().length).toBeGreaterThanOrEqual(2);
  });
});

describe("invariant 1: the journal is the truth", () => {
  test("rows are only ever added, and every view is the same after a reset and without D1", async () => {
    const world = await reins.world({ ...shop, tools: { ...shop.tools, pay: { ...shop.tools.pay, approval: true } } });
    const { id, pending } = await world.run();
    const rows = () => world.object(id, "sql", { sql: "SELECT * FROM events ORDER BY seq" });
    const views = () =>
      Promise.all(["", "/events", "/trace", "/steps/3/request"].map((path) => world.api.get(`/v1/tasks/${id}${path}`)));
    const [early, before] = [await rows(), await views()];
    await world.object(id, "crash");
    await reins.set({ d1: { match: "\\b(tasks|span_packs|definitions|pending)\\b" } });
    expect(await views()).toEqual(before);
    await reins.set({ d1: null });

    for (const item of pending) await world.settle(item, { action: "approve" });
    const task = await world.rest(id);
    const late = await rows();
    expect(late.slice(0, early.length)).toEqual(early);
    expect(late.map(({ seq, format }) => [seq, format])).toEqual(late.map((_row, index) => [index + 1, 1]));
    await world.object(id, "crash");
    expect(await world.rest(id)).toEqual({ ...task, output: ANSWER, seq: late.length });
  });

  test("a journal in a newer format is refused, not misread", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    await eventually(async () => (await world.object(id, "state")).alarm_in_ms).toBe(null);
    await eventually(async () => (await world.api.get("/v1/tasks")).data[0].status).toBe("completed");
    await reins.set({ hurry: false });
    await world.object(id, "sql", { sql: "UPDATE events SET format = 999 WHERE seq = 2" });
    await world.object(id, "crash");
    expect((await world.api.send("POST", `/v1/tasks/${id}/messages`, { input: "More" })).status).toBe(500);
    expect(world.requests).toHaveLength(1);
  });
});

test("invariant 2: a step costs two commits for the model and two for its tool", async () => {
  const commitsFor = async (count) => {
    const lookups = Array.from({ length: count }, (_each, id) => call("find", { id }));
    const world = await reins.world({ ...shop, script: steps(...lookups, "Done") });
    return (await world.object((await world.run()).id, "state")).commits;
  };
  expect((await commitsFor(6)) - (await commitsFor(1))).toBe(5 * 4);
});

test("invariant 3: an attempt is in the journal before it is made, under our own id", async () => {
  const [thinking, paying] = [gate(), gate()];
  const reply = (id) => ({ calls: [{ id: "same", name: "pay", args: { id } }] });
  const world = await reins.world({
    script: steps(thinking.hold(reply(1)), reply(2), "Done"),
    tools: { pay: { handler: paying.hold({}) } },
  });
  const { id } = await world.start();
  await thinking.reached;
  expect((await world.events(id)).at(-1)).toMatchObject({ type: "step.started", step: 1 });
  thinking.open();
  await paying.reached;
  expect((await world.events(id)).at(-1)).toMatchObject({ type: "tool.started", call_id: "1.0" });
  paying.open();
  await world.rest(id);
  expect(world.calls.map(keyOf)).toEqual([`${id}.1.0`, `${id}.2.0`]);
});

test.each([
  ["read", 2, "completed"],
  ["idempotent", 2, "completed"],
  ["write", 1, "waiting"],
])("invariant 4: a reset during a call whose effect is %s sends it %i time(s)", async (effect, sent, status) => {
  const working = gate();
  const world = await reins.world({
    script: steps(call("work"), "Done"),
    tools: { work: { effect, handler: inTurn(working.hold({}), {}) } },
  });
  const { id } = await world.start();
  await working.reached;
  await world.object(id, "crash");
  expect((await world.rest(id)).status).toBe(status);
  await world.object(id, "crash");
  expect((await world.rest(id)).status).toBe(status);
  expect(world.calls.map(keyOf)).toEqual(Array(sent).fill(`${id}.1.0`));
  working.open();
});

test("invariant 5: each request extends the one before, across a reset, a reminder, a new day and a new run", async () => {
  const odd = { calls: [{ name: "find", args: '{ "z": 1.0,  "id": 1 }' }], reasoning: "hm" };
  const world = await reins.world({ ...shop, script: steps(odd, odd, odd, "One", "Two") });
  const { id } = await world.run();
  await world.object(id, "crash");
  await reins.skip(86_400_000);
  expect((await world.say(id, "More")).output).toBe("Two");
  const bodies = world.requests.map(({ body }) => body);
  expect(bodies.slice(1).map((body, index) => extendsRequest(bodies[index], body))).toEqual([true, true, true, true]);
  expect((await world.events(id)).map(({ kind }) => kind)).toContain("repeat");
});

// The runtime takes two seconds to bring a cut alarm back, so these run side by side.
describe.concurrent("resets without end", () => {
  const lookups = (count) => steps(...Array.from({ length: count }, (_each, id) => call("find", { id })), "Done");

  /** Starts a task whose object is reset during each model call that `hits` picks. */
  async function underFire(script, hits) {
    const world = await reins.world(shop);
    const id = newTaskId(world.tenant, "k");
    world.script = async (request) => {
      if (hits(world.requests.length)) await world.object(id, "crash");
      return script(request);
    };
    await world.start({}, { "idempotency-key": "k" });
    return { world, id };
  }

  async function restInTheEnd(world, id) {
    for (;;) {
      const { status, body } = await world.api.send("GET", `/v1/tasks/${id}?wait=60`);
      if (status !== 503) return body;
    }
  }

  test("a deploy storm: ten resets do not stop a run that makes progress between them", async () => {
    const { world, id } = await underFire(lookups(9), (count) => count % 2 === 1);
    expect(await restInTheEnd(world, id)).toMatchObject({ status: "completed", output: "Done", usage: { steps: 10 } });
    expect([(await world.object(id, "state")).crashes, world.requests.length, world.calls.length]).toEqual([10, 20, 9]);
  });

  test("a caller's wait outlasts five resets", async () => {
    const { world, id } = await underFire(lookups(4), (count) => count % 2 === 1);
    expect((await world.api.get(`/v1/tasks/${id}?wait=120`)).status).toBe("completed");
  });

  test("invariant 7: a reset during the same model call every time fails the run after four paid calls", async () => {
    const { world, id } = await underFire(lookups(0), (count) => count <= 20);
    const task = await restInTheEnd(world, id);
    expect(task.error).toMatchObject({ code: "interrupted", message: expect.stringMatching(/restarted/) });
    expect(world.requests).toHaveLength(4);
    expect(task.usage.input_tokens).toBeGreaterThan(0);
    world.script = () => "Done";
    expect((await world.api.post(`/v1/tasks/${id}/resume?wait=60`)).output).toBe("Done");
  });

  test("a reset during the same read every time ends as an error that the model is told", async () => {
    const world = await reins.world({ ...shop, script: steps(call("find"), (request) => results(request)[0]) });
    world.handlers.find = (request) => world.object(taskOf(request), "crash");
    const { id } = await world.start();
    expect((await restInTheEnd(world, id)).output).toMatch(/after 4 attempts/);
    expect(world.calls).toHaveLength(4);
  });
});

describe("oversize values", () => {
  /** workerd takes larger rows than production does, so the size is measured. */
  async function largestRow(world, id) {
    const sql =
      "SELECT max(length(CAST(data AS BLOB))) AS bytes FROM (SELECT data FROM events UNION ALL SELECT data FROM chunks)";
    return (await world.object(id, "sql", { sql }))[0].bytes;
  }

  test("a 3 MB result is kept whole, in rows under 2 MB", async () => {
    const large = `${"汉😀".repeat(450_000)}END`;
    const world = await reins.world({
      script: steps(call("find"), "Done"),
      tools: { find: { effect: "read", handler: () => large } },
    });
    const { id, output } = await world.run();
    expect(output).toBe("Done");
    expect(await largestRow(world, id)).toBeLessThan(2_000_000);
    const parts = await world.object(id, "sql", {
      sql: "SELECT data FROM chunks WHERE kind = 'attachment' ORDER BY part",
    });
    expect(JSON.parse(parts.map(({ data }) => data).join("")) === large).toBe(true);
  });

  test("800,000 CJK characters come back whole after a reset, and D1 gets only a preview", async () => {
    const input = "汉字😀".repeat(270_000);
    const world = await reins.world();
    const { id, status } = await world.run({ input });
    expect(status).toBe("completed");
    await world.object(id, "crash");
    expect((await world.events(id))[0].input === input).toBe(true);
    expect(await largestRow(world, id)).toBeLessThan(2_000_000);
    const [{ size }] = await reins.d1("SELECT length(summary) AS size FROM tasks WHERE id = ?", id);
    expect(size).toBeLessThan(2000);
  });

  test("128 tools and 120 open items pass the limit of 100 bound parameters", async () => {
    const world = await reins.world({ tools: { pay: { approval: true } } });
    const names = Array.from({ length: 127 }, (_each, index) => `tool${index}`);
    await Promise.all(names.map((name) => world.tool(name, { defer: true })));
    await world.api.put("/v1/agents/agent", { ...world.agent, tools: ["pay", ...names] });
    world.script = () => ({ calls: Array.from({ length: 120 }, (_each, id) => ({ name: "pay", args: { id } })) });
    const { id, pending } = await world.run();
    expect(pending).toHaveLength(120);
    await eventually(async () => (await world.api.get("/v1/pending?limit=1000")).data).toHaveLength(120);
    await world.api.post(`/v1/tasks/${id}/cancel`);
    await eventually(() => reins.d1("SELECT seq FROM all_spans WHERE task_id = ?", id)).toHaveLength(122);
  });
});
