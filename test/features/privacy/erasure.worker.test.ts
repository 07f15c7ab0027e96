import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { ReinsClient } from "../../../client/index.ts";
import { gate } from "../../support/gate.ts";
import { trigger } from "../../support/hooks.ts";
import { memoryWorld } from "../../support/memory.ts";
import { call, eventually, isIdle, steps, useReins } from "../../support/reins.ts";

const persist = mkdtempSync(join(tmpdir(), "reins-erasure-"));
afterAll(() => rmSync(persist, { recursive: true, force: true }));
const reins = useReins({ persist });
const cron = () => reins.control({ op: "sweep" });
const status = async (world, method, path, body, headers) => (await world.api.send(method, path, body, headers)).status;
const listed = async (world, what = "tasks") => (await world.api.get(`/v1/${what}`)).data;
const idle = (world, id) => eventually(() => isIdle(world, id)).toBe(true);

/** Another object may go idle and remove its log at any moment. */
function contentOf(file) {
  try {
    return readFileSync(join(persist, file));
  } catch {
    return "";
  }
}

/** Puts rows ahead of the user's tasks at rest, so that a request to erase the user does not reach those. */
function addBacklog(world, user) {
  return reins.d1(
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
    INSERT INTO tasks SELECT 'task_' || ?1 || i, ?1, 1, 'running', 'agents/agent', ?2, NULL, 1, 0, NULL, 0, '{}' FROM n`,
    world.tenant,
    user,
  );
}

describe("once a user's erasure is accepted", () => {
  test("their tasks write nothing and send no webhook, however many memories are still to go", async () => {
    const held = gate();
    const script = steps(call("pay"), held.hold(call("pay", { again: true })), "Done");
    const world = await memoryWorld(reins, { script, tools: { pay: { parameters: { type: "object" } } } });
    await world.api.put("/v1/webhooks/hook", { url: world.url("hook") });
    for (let batch = 0; batch < 5; batch++) await world.add(Array(450).fill("secret"));
    const { id } = await world.start({ user: "ann" });
    await held.reached;
    expect((await world.api.delete("/v1/users/ann")).status).toBe("erasing");
    held.open();
    expect([await status(world, "GET", `/v1/tasks/${id}?wait=60`), await listed(world)]).toEqual([404, []]);
    await idle(world, id);
    expect(world.calls.map(({ name }) => name)).toEqual(["pay"]);
  });

  test("a task that the request did not reach is in no list and on no route, and nothing revives it", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, { user: "ann", conversation: "chat" });
    const talk = (await post({ text: "Before" })).body.task_id;
    const mcp = (id) => ({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "get_task", arguments: { task_id: id } },
    });
    const routes = [
      (id) => status(world, "GET", `/v1/tasks/${id}`),
      (id) => status(world, "GET", `/v1/tasks/${id}/events`),
      (id) => status(world, "GET", `/v1/tasks/${id}/trace`),
      (id) => status(world, "POST", `/v1/tasks/${id}/messages`, { input: "More" }),
      (id) => status(world, "POST", `/v1/tasks/${id}/fork`, { step: 1 }),
      (id) => status(world, "POST", "/v1/datasets/set/cases", { task_id: id }),
      (_id, key) => status(world, "POST", "/v1/tasks", { agent: "agent", input: "Go", user: "ann" }, key),
      async (id) => {
        const headers = {
          authorization: `Bearer ${world.api.key}`,
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
        };
        const reply = await fetch(`${reins.url}/mcp?user=ann`, {
          method: "POST",
          headers,
          body: JSON.stringify(mcp(id)),
        });
        return (await reply.text()).includes("There is no such task") ? 404 : 200;
      },
    ];
    const keys = routes.map((_, n) => ({ "idempotency-key": `k${n}` }));
    const ids = await Promise.all(keys.map(async (key) => (await world.start({ user: "ann" }, key)).id));
    const [left, bob] = [await world.run({ user: "ann" }), await world.run({ user: "bob" })];
    await eventually(() =>
      reins.d1("SELECT id FROM tasks WHERE tenant = ? AND due_at IS NOT NULL", world.tenant),
    ).toEqual([]);
    await addBacklog(world, "ann");
    const asked = world.requests.length;

    expect((await world.api.delete("/v1/users/ann")).status).toBe("erasing");
    expect(await world.journal(ids[0])).toContain("Go");
    expect((await listed(world)).map(({ id }) => id)).toEqual([bob.id]);
    expect((await world.api.get("/v1/users/ann/export")).tasks).toEqual([]);
    expect(await Promise.all(routes.map((route, n) => route(ids[n], keys[n])))).toEqual(routes.map(() => 404));
    expect(world.requests).toHaveLength(asked);
    const next = (await post({ text: "After" })).body.task_id;
    expect(next).not.toBe(talk);

    for (let minute = 0; minute < 6; minute++) await reins.skip(60_000).then(cron);
    expect(await world.journal(left.id)).toBe("[[],[]]");
    expect(await reins.d1("SELECT id FROM tasks WHERE tenant = ? AND user = 'ann'", world.tenant)).toEqual([
      { id: next },
    ]);
    expect(await reins.d1("SELECT stage FROM user_erasures WHERE tenant = ?", world.tenant)).toEqual([
      { stage: "done" },
    ]);
  });

  test("a fork whose history was read just before does not survive", async () => {
    const world = await reins.world();
    const { id } = await world.run({ user: "ann", input: "annword" });
    await idle(world, id);
    await reins.set({ d1: { match: "FROM catalog_revisions", hang: true } });
    const forking = world.api.send("POST", `/v1/tasks/${id}/fork`, { step: 1 });
    await eventually(() => reins.control({ op: "held" })).toBe(1);
    expect((await world.api.delete("/v1/users/ann")).status).toBe("erased");
    await reins.set({ d1: null });
    expect([(await forking).status, await listed(world)]).toEqual([404, []]);
  });
});

describe("erasure reaches", () => {
  test("a case that was given its own id and user, also once it is edited, and no case that was written by hand", async () => {
    const world = await reins.world();
    const { id } = await world.run({ user: "ann", input: { say: "annword 退款\n" } });
    const added = await world.api.post("/v1/datasets/set/cases", { task_id: id, id: "refund", user: "tester" });
    await world.api.put("/v1/datasets/copy", [{ ...added.case, expected: "Done" }]);
    await world.api.put("/v1/datasets/own", [{ id: "refund", user: "ann", input: "By hand" }]);
    expect((await world.api.get("/v1/users/ann/export")).cases).toHaveLength(2);
    await world.api.delete("/v1/users/ann");
    const kept = JSON.stringify([
      await reins.d1("SELECT body FROM dataset_cases"),
      await reins.d1("SELECT * FROM captured_cases"),
    ]);
    expect(kept).toContain("By hand");
    expect(kept).not.toContain("annword");
  });

  test("the trials of such a case, which ran as another user", async () => {
    const world = await reins.world({ script: (request) => request.messages[0].text });
    const { id } = await world.run({ user: "ann", input: "trialword" });
    await world.api.put("/v1/datasets/set", [{ id: "own", input: "By hand" }]);
    await world.api.post("/v1/datasets/set/cases", { task_id: id, id: "refund", user: "tester" });
    const run = await world.api.post("/v1/evals", { agent: "agent", dataset: "set" });
    await eventually(async () => (await world.api.get(`/v1/evals/${run.id}`)).status).not.toBe("running");
    await world.api.delete("/v1/users/ann");
    expect([...new Set((await listed(world)).map(({ input_preview }) => input_preview))]).toEqual(["By hand"]);
    expect(JSON.stringify(await reins.d1("SELECT * FROM eval_trials"))).not.toContain("trialword");
  });

  test("the free pages of the task's own database, and its tombstone stays", async () => {
    const world = await reins.world();
    const [body, key] = [{ agent: "agent", input: "pageword ".repeat(5000) }, { "idempotency-key": "k" }];
    const { id } = await world.api.post("/v1/tasks?wait=60", body, key);
    await idle(world, id);
    const holding = () =>
      readdirSync(persist, { recursive: true }).filter(
        (file) => /Task.*\.sqlite(-wal)?$/.test(file) && contentOf(file).includes("pageword"),
      );
    expect(holding()).not.toEqual([]);
    await world.api.delete(`/v1/tasks/${id}`);
    expect(holding()).toEqual([]);
    await world.object(id, "crash");
    expect(await status(world, "POST", "/v1/tasks", body, key)).toBe(409);
  });

  test("a task's child, by the cron, when the alarm that would erase it is lost", async () => {
    const world = await reins.world();
    await world.api.put("/v1/workflows/flow", { steps: [{ id: "a", agent: "agent", input: "childword" }] });
    const { id } = await world.run({ agent: undefined, workflow: "flow" });
    await eventually(() => listed(world)).toHaveLength(2);
    const child = (await listed(world)).find(({ parent_id }) => parent_id).id;
    await Promise.all([idle(world, id), idle(world, child)]);
    await reins.set({ dropAlarms: true });
    expect(await status(world, "DELETE", `/v1/tasks/${id}`)).toBe(503);
    await reins.set({ dropAlarms: false });
    await cron();
    expect([await status(world, "GET", `/v1/tasks/${child}`), await listed(world)]).toEqual([404, []]);
  });

  test("no task of another tenant", async () => {
    const [world, other] = [await reins.world(), await reins.world()];
    const { id } = await world.run();
    expect(await status(other, "DELETE", `/v1/tasks/${id}`)).toBe(404);
    await cron();
    expect([await status(world, "GET", `/v1/tasks/${id}`), (await listed(world)).length]).toEqual([200, 1]);
  });

  test.each(["..", "."])("the user %s, whom a path cannot hold", async (user) => {
    const world = await reins.world();
    const [, dash] = [await world.run({ user }), await world.run({ user: "-" })];
    const client = new ReinsClient({ url: reins.url, key: world.api.key });
    expect(await client.request("GET", `/v1/users/${user}/export`, { query: { limit: 5 } })).toMatchObject({
      user,
      tasks: [{ user }],
    });
    expect(await status(world, "DELETE", `/v1/users/bob?user=${user}`)).toBe(400);
    expect(await client.request("DELETE", `/v1/users/${user}`)).toEqual({ user, status: "erased" });
    expect((await listed(world)).map(({ id }) => id)).toEqual([dash.id]);
  });
});
