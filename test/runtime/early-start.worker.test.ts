// A task's object reads while its caller is still being checked. Nothing that has changed may be missed for that.
import { describe, expect, test } from "vitest";
import { client, eventually, lastText, useReins } from "../support/reins.ts";

const reins = useReins();
const budget = { usd_per_day: 100 };
const reserved = ({ tenant }) => reins.d1("SELECT task_id FROM reservations WHERE tenant = ?", tenant);
const chatBody = (id) => ({ id: "chat", message: { id, role: "user", parts: [{ type: "text", text: "Hi" }] } });

/** A world whose key and definitions the isolate has already seen. */
async function warm(options = {}) {
  const world = await reins.world({ ...options, agent: { budget, ...options.agent } });
  const task = await world.run({ user: "ann" });
  await eventually(() => reins.d1("SELECT status FROM tasks WHERE id = ?", task.id)).toEqual([{ status: "completed" }]);
  await reins.d1("DELETE FROM reservations WHERE tenant = ?", world.tenant);
  const both = async (api = world.api) => [
    await api.send("POST", "/v1/tasks?wait=60", { agent: "agent", input: "Again", user: "ann" }),
    await api.send("POST", `/v1/tasks/${task.id}/messages?wait=60`, { input: "Again" }),
  ];
  return Object.assign(world, { task, both });
}

describe("a caller who is refused", () => {
  test("with a revoked key starts nothing, keeps no reservation, and learns nothing of the task or the request", async () => {
    const world = await warm();
    const requests = [
      ["/v1/tasks", { agent: "agent", input: "Again" }],
      ["/v1/tasks", { agent: "missing", input: "Again" }],
      ["/v1/tasks", { nonsense: true }],
      [`/v1/tasks/${world.task.id}/messages`, { input: "Again" }],
      [`/v1/tasks/task_${"0".repeat(32)}/messages`, { input: "Again" }],
    ];
    for (const [path, body] of requests) {
      const { id, key } = await world.api.post("/v1/keys", { name: "brief" });
      await client(reins.url, key).get("/v1/agents");
      await world.api.delete(`/v1/keys/${id}`);
      expect((await client(reins.url, key).send("POST", path, body)).status).toBe(401);
    }
    expect(await reserved(world)).toEqual([]);
    expect(world.requests).toHaveLength(1);
    expect((await world.api.get("/v1/tasks")).data).toMatchObject([{ id: world.task.id }]);
    expect(await world.journal(world.task.id)).not.toContain("Again");
  });

  test("with the token of a revoked key gets no further in a chat", async () => {
    const world = await warm();
    const { id, key } = await world.api.post("/v1/keys", { name: "brief" });
    const { token } = await client(reins.url, key).post("/v1/users/ann/token", { agents: ["agent"] });
    const say = async (message) => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const reply = await fetch(`${reins.url}/chat/agent`, {
        method: "POST",
        headers,
        body: JSON.stringify(chatBody(message)),
      });
      await reply.text();
      return reply.status;
    };
    expect(await say("one")).toBe(200);
    await world.api.delete(`/v1/keys/${id}`);
    expect(await say("two")).toBe(401);
    expect(world.requests).toHaveLength(2);
  });

  test("because D1 cannot say who it is starts nothing", async () => {
    const world = await warm();
    await reins.set({ d1: { match: "FROM keys" } });
    expect((await world.both()).map(({ status }) => status)).toEqual([503, 503]);
    await reins.set({ d1: null });
    expect(world.requests).toHaveLength(1);
    expect(await reserved(world)).toEqual([]);
  });
});

test("the budget is reserved while the key is looked up, and nothing is stored until it is found", async () => {
  const world = await warm();
  await reins.set({ d1: { match: "FROM keys", hang: true } });
  const reply = world.say(world.task.id, "Again");
  await eventually(() => reserved(world)).toEqual([{ task_id: world.task.id }]);
  expect(await world.journal(world.task.id)).not.toContain("Again");
  await reins.set({ d1: null });
  expect(await reply).toMatchObject({ status: "completed" });
  expect(lastText(world.requests.at(-1))).toContain("Again");
});

describe("what changed a moment ago counts for a first and for a later message", () => {
  test("a new version", async () => {
    const world = await warm();
    for (const [index, send] of [() => world.run(), () => world.say(world.task.id, "Again")].entries()) {
      await world.api.put("/v1/agents/agent", { ...world.agent, instructions: `Edition ${index}.` });
      await send();
      expect(world.requests.at(-1).system).toContain(`Edition ${index}.`);
    }
  });

  test("a version that refuses the input, and what was reserved on the old one is given back", async () => {
    const world = await warm();
    await world.api.put("/v1/agents/agent", { ...world.agent, input_schema: { type: "object" } });
    expect((await world.both()).map(({ status }) => status)).toEqual([400, 400]);
    expect(await reserved(world)).toEqual([]);
  });

  test("a spent budget", async () => {
    const world = await warm();
    await reins.d1("UPDATE spend SET usd = 101 WHERE tenant = ?", world.tenant);
    expect((await world.both()).map(({ body }) => body.error.code)).toEqual(["budget_exceeded", "budget_exceeded"]);
    expect(world.requests).toHaveLength(1);
  });

  test("a budget that was raised", async () => {
    const world = await warm();
    await reins.d1("UPDATE spend SET usd = 101 WHERE tenant = ?", world.tenant);
    await world.api.put("/v1/agents/agent", { ...world.agent, budget: { usd_per_day: 200 } });
    expect((await world.both()).map(({ body }) => body.status)).toEqual(["completed", "completed"]);
  });

  test("a memory that was added or deleted", async () => {
    const world = await warm({ agent: { memory: { write: "off" } } });
    const ask = async () => {
      await world.say(world.task.id, "Which city do I live in?");
      return JSON.stringify(world.requests.at(-1).messages);
    };
    expect(await ask()).not.toContain("Lyon");
    await world.api.post("/v1/memories", { user: "ann", items: [{ text: "Ann lives in the city of Lyon." }] });
    expect(await ask()).toContain("Lyon");
    const [{ id }] = (await world.api.get("/v1/memories?user=ann")).data;
    await world.api.delete(`/v1/memories/${id}`);
    expect(await ask()).not.toContain("Lyon");
  });
});

describe("what was prepared for one request serves no other", () => {
  async function revokedToken(world) {
    const { id, key } = await world.api.post("/v1/keys", { name: "brief" });
    const { token } = await client(reins.url, key).post("/v1/users/ann/token", { agents: ["agent"] });
    await world.api.delete(`/v1/keys/${id}`);
    return client(reins.url, token);
  }
  const start = (api, headers) => api.send("POST", "/v1/tasks?wait=60", { agent: "agent", input: "Hi" }, headers);

  test("a revoked token uses up none of its user's messages, and after one try reserves nothing", async () => {
    const world = await warm();
    const revoked = await revokedToken(world);
    for (let count = 0; count < 21; count++) expect((await start(revoked)).status).toBe(401);
    await reins.set({ d1: { match: "^SELECT 1 FROM keys", hang: true } });
    const refusal = start(revoked);
    await eventually(() => reins.control({ op: "held" })).toBe(1);
    await world.api.get("/v1/tasks");
    expect(await reserved(world)).toEqual([]);
    await reins.set({ d1: null });
    expect((await refusal).status).toBe(401);
    const { token } = await world.api.post("/v1/users/ann/token", { agents: ["agent"] });
    expect((await start(client(reins.url, token))).status).toBe(200);
  });

  test("a copy of a request that is stalled runs the version that was saved between them", async () => {
    const { admin } = reins;
    await admin.put("/v1/agents/agent", { instructions: "First edition" });
    const own = client(reins.url, (await admin.post("/v1/keys", { name: "own" })).key);
    await start(own);
    const headers = { "idempotency-key": "stalled" };
    await reins.set({ d1: { match: "FROM keys", hang: true } });
    const stalled = start(own, headers);
    await eventually(() => reins.control({ op: "held" })).toBe(1);
    // Long enough for the object to have pinned the first.
    await new Promise((resolve) => setTimeout(resolve, 500));
    const { version } = await admin.put("/v1/agents/agent", { instructions: "Second edition" });
    expect((await start(admin, headers)).body.version).toBe(version);
    await reins.set({ d1: null });
    await stalled;
  });
});
