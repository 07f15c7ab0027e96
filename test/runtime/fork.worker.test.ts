import { describe, expect, test } from "vitest";
import { call, inTurn, results, steps, useReins } from "../support/reins.ts";

const reins = useReins();
const tools = { look: { effect: "read", handler: () => ({ text: `${"x".repeat(20_000)} NEEDLE` }) }, pay: {} };
const echo = (request) =>
  `${/You are \w+/.exec(request.system)}: ${request.messages.filter(({ role }) => role === "user").map(({ text }) => text.split("\n")[0])}`;

async function finished() {
  const world = await reins.world({
    script: steps(call("look"), call("pay"), echo),
    tools,
    agent: { instructions: "You are one" },
  });
  const task = await world.run({ input: "First", user: "u1", metadata: { a: 1 } });
  return {
    world,
    task,
    fork: (body, headers) => world.api.send("POST", `/v1/tasks/${task.id}/fork?wait=60`, body, headers),
  };
}

test("a fork sends the request that its step sent, on the version that took it, and its writes need approval", async () => {
  const { world, task, fork } = await finished();
  await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "You are two" });
  const { body } = await fork({ step: 2 });
  expect(body).toMatchObject({
    status: "waiting",
    version: 1,
    user: "u1",
    metadata: { a: 1 },
    forked_from: { task_id: task.id, step: 2 },
  });
  expect(world.requests[3].body).toEqual(world.requests[1].body);
  expect([world.sent("look").length, world.sent("pay").length]).toEqual([1, 1]);
  const done = await world.settle(body.pending[0], { action: "approve" });
  expect(done.output).toBe(task.output);
  expect(done.usage.input_tokens).toBeLessThan(task.usage.input_tokens);
  expect((await world.spans(done.id)).filter(({ kind }) => kind === "model")).toHaveLength(2);
  expect(await world.api.get(`/v1/tasks/${task.id}`)).toEqual(task);
});

test("another agent version and input go on from the same history", async () => {
  const { world, fork } = await finished();
  await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "You are two" });
  expect((await fork({ step: 3, agent: "agent@2", input: "Also" })).body.output).toBe("You are two: First,Also");
});

test("an input takes the place of a message that the step was the first to see", async () => {
  const { world, fork } = await finished();
  world.script = echo;
  expect((await fork({ step: 1, input: "Other" })).body).toMatchObject({
    output: "You are one: Other",
    working_memory: { goal: "Other" },
  });
});

test("a fork keeps its handles after a reset, and after its source is erased", async () => {
  const { world, task, fork } = await finished();
  const { body } = await fork({ step: 3 });
  await world.api.delete(`/v1/tasks/${task.id}`);
  await world.object(body.id, "crash");
  world.script = (request) =>
    results(request).length > 2 ? results(request)[2] : call("read_archive", { query: "NEEDLE" });
  expect((await world.say(body.id, "Find it")).output).toContain("x NEEDLE");
});

test("the same key gives the same fork, and a wrong step or agent gives none", async () => {
  const { world, fork } = await finished();
  const [first, second] = await Promise.all([1, 2].map(() => fork({ step: 3 }, { "idempotency-key": "k" })));
  expect(second.body.id).toBe(first.body.id);
  expect((await fork({ step: 2 }, { "idempotency-key": "k" })).status).toBe(409);
  expect((await fork({ step: 4 })).body.error.message).toMatch(/no step 4.*taken 3/);
  expect((await fork({ step: 1, agent: "nobody" })).body.error.code).toBe("unknown_agent");
  expect((await world.api.get("/v1/tasks")).data).toHaveLength(2);
});

test("a fork keeps raised limits only for a key that may raise them, and tighter ones for any", async () => {
  const world = await reins.world();
  const task = await world.run({ limits: { max_steps: 500, timeout_s: 30 } });
  const limitsFor = async (api) => {
    const { id } = await api.post(`/v1/tasks/${task.id}/fork?wait=60`, { step: 1 });
    return (await world.events(id)).findLast(({ type }) => type === "run.started").limits;
  };
  expect(await limitsFor(await world.keyWith("run"))).toMatchObject({ max_steps: 15, timeout_s: 30 });
  expect(await limitsFor(world.api)).toMatchObject({ max_steps: 500, timeout_s: 30 });
});

describe("calls that share a step's number", () => {
  /** Each call's request, asked for by its event and by its span, is the one that the model got. */
  async function expectOwnRequests(world, id, numbers) {
    const started = (await world.events(id)).filter(({ type }) => type === "step.started");
    const spans = (await world.spans(id)).filter(({ kind }) => kind === "model").map(({ attributes }) => attributes);
    const sent = world.requests.map(({ body }) => JSON.stringify(body));
    expect([started.map(({ step }) => step), new Set(sent).size]).toEqual([numbers, numbers.length]);
    for (const calls of [started, spans]) {
      const replies = calls.map(({ step, seq }) =>
        world.api.send("GET", `/v1/tasks/${id}/steps/${step}/request?seq=${seq}`),
      );
      expect((await Promise.all(replies)).map(({ text }) => text)).toEqual(sent);
    }
    return started;
  }

  test("a step that failed and the next message's each have their own request, and their own fork", async () => {
    const world = await reins.world({
      script: inTurn(call("look"), { status: 400, error: { message: "No" } }, "Done"),
      tools,
    });
    const { id } = await world.run();
    await world.say(id, "Again");
    const [first, failed] = await expectOwnRequests(world, id, [1, 2, 2]);
    for (const seq of [first.seq, 1, 9999]) {
      const { status, body } = await world.api.send("GET", `/v1/tasks/${id}/steps/2/request?seq=${seq}`);
      expect([status, body.error.message]).toEqual([404, expect.stringContaining(`began at ${failed.seq}, `)]);
      expect((await world.api.send("POST", `/v1/tasks/${id}/fork`, { step: 2, seq })).status).toBe(400);
    }
    for (const [index, seq] of [
      [1, failed.seq],
      [2, undefined],
    ]) {
      await world.api.post(`/v1/tasks/${id}/fork?wait=60`, { step: 2, seq });
      expect(world.requests.at(-1).messages).toEqual(world.requests[index].messages);
    }
  });

  test("so have a closing call and the step after the resume", async () => {
    const world = await reins.world({ script: inTurn(call("look"), "So far", "Done"), tools });
    const { id } = await world.run({ limits: { max_steps: 1 } });
    await world.api.post(`/v1/tasks/${id}/resume?wait=60`, { limits: { max_steps: 5 } });
    await expectOwnRequests(world, id, [1, 2, 2]);
  });
});
