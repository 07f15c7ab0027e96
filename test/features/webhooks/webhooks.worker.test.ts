import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { gate } from "../../support/gate.ts";
import { deliveries } from "../../support/hooks.ts";
import { call, eventually, inTurn, steps, useReins } from "../../support/reins.ts";

const reins = useReins();
const answer =
  (status, text = "", headers = {}) =>
  () =>
    new Response(text || null, { status, headers });
const statuses = async (world) => (await deliveries(world)).map(({ status }) => status).sort();
const verify = (secret, { text, headers }) => new Webhook(secret).verify(text, headers);

function listen(world, name, handler, definition = {}) {
  world.handlers[name] = handler;
  return world.api.put(`/v1/webhooks/${name}`, { url: world.url(name), ...definition });
}

test("a webhook and a webhook_url get the task, which standardwebhooks verifies under both secrets of a rotation", async () => {
  const world = await reins.world({ script: () => "好的" });
  await listen(world, "hook");
  const before = await world.api.get("/v1/signing-secrets");
  const after = await world.api.post("/v1/signing-secrets/rotate", {});
  const task = await world.run({ webhook_url: `${world.url("own")}?k=\${secrets.X}` });
  await eventually(() => statuses(world)).toEqual(["delivered", "delivered"]);

  const sent = [...world.sent("hook"), ...world.sent("own")];
  expect(sent.map(({ headers }) => headers["webhook-id"]).sort()).toEqual(
    (await deliveries(world)).map(({ id }) => id).sort(),
  );
  const stranger = (await reins.admin.get("/v1/signing-secrets")).webhook;
  for (const request of sent) {
    for (const { webhook } of [before, after])
      expect(verify(webhook, request)).toEqual({ type: "task.completed", timestamp: task.updated_at, data: task });
    expect(() => verify(stranger, request)).toThrow();
  }
  expect(world.sent("own")[0].url.searchParams.get("k")).toBe("${secrets.X}");
});

test("events and when choose what is sent, and children send nothing", async () => {
  const world = await reins.world({ script: steps(call("pay"), "Paid"), tools: { pay: { approval: true } } });
  await world.api.put("/v1/workflows/flow", { steps: [{ id: "a", agent: "agent", input: "Go" }] });
  await listen(world, "all");
  await listen(world, "ends", undefined, { events: ["task.completed"] });
  await listen(world, "never", undefined, { when: "task.user == 'nobody'" });
  await listen(world, "broken", undefined, { when: "task.metadata.absent > 1", events: ["task.completed"] });
  const task = await world.run({ agent: undefined, workflow: "flow" });
  await eventually(() => world.sent("all").length).toBe(1);
  await world.settle(world.sent("all")[0].args.data.pending[0], { action: "approve" });
  await eventually(() => statuses(world)).toEqual(["delivered", "delivered", "delivered", "skipped"]);
  const told = (name) => world.sent(name).map(({ args }) => `${args.type} ${args.data.id}`);
  expect(told("all")).toEqual([`task.waiting ${task.id}`, `task.completed ${task.id}`]);
  expect([...told("ends"), ...told("never"), ...told("broken")]).toEqual([`task.completed ${task.id}`]);
});

test("a retry is held to the webhook's when and events, as they are then", async () => {
  const world = await reins.world();
  await listen(world, "hook", undefined, { when: "task.metadata.absent > 1" });
  await world.run({ user: "ada" });
  await eventually(() => statuses(world)).toEqual(["skipped"]);
  const [{ id }] = await deliveries(world);
  const retry = async (definition, outcome) => {
    await listen(world, "hook", undefined, definition);
    await world.api.post(`/v1/deliveries/${id}/retry`, {});
    await eventually(() => world.api.get(`/v1/deliveries/${id}`)).toMatchObject(outcome);
  };
  const skipped = (why) => ({ status: "skipped", attempts: 0, error: expect.stringMatching(why) });
  await retry({ when: "task.metadata.absent > 1" }, skipped(/^when: .*absent/));
  await retry({ when: "task.user == 'li'" }, skipped(/^when: The rule gave false/));
  await retry({ events: ["task.failed"] }, skipped(/^events: /));
  expect(world.sent("hook")).toEqual([]);
  await retry({ when: "task.user == 'ada'" }, { status: "delivered", attempts: 1, error: null });
  expect(world.sent("hook")).toHaveLength(1);
});

test("a tenant's first webhook hears of a task that was already waiting", async () => {
  const world = await reins.world({ script: steps(call("pay"), "Paid"), tools: { pay: { approval: true } } });
  const task = await world.run();
  await listen(world, "hook");
  await world.api.post(`/v1/tasks/${task.id}/cancel`, {});
  await eventually(() => world.sent("hook").map(({ args }) => args.type)).toEqual(["task.cancelled"]);
});

test("a tenant's first webhook hears of a run that was under way", async () => {
  const held = gate();
  const world = await reins.world({
    script: steps(held.hold(call("pay")), "Paid"),
    tools: { pay: { approval: true } },
  });
  await world.start();
  await held.reached;
  await listen(world, "hook");
  held.open();
  await eventually(() => world.sent("hook").map(({ args }) => args.type)).toEqual(["task.waiting"]);
});

test("a tenant's first webhook hears once of a run under way and of the next, and the sweep knows of its retries", async () => {
  const held = gate();
  const world = await reins.world({ script: steps(held.hold("One"), "Two") });
  const { id } = await world.start();
  await held.reached;
  await listen(world, "hook", answer(503, "", { "retry-after": "600" }));
  held.open();
  const dueAt = async () =>
    (await reins.d1("SELECT due_at FROM tasks WHERE id = ? AND status = 'completed'", id))[0]?.due_at;
  await eventually(dueAt).toEqual(expect.any(Number));
  await world.say(id, "More");
  await eventually(() => statuses(world)).toEqual(["pending", "pending"]);
  expect(world.sent("hook").map(({ args }) => args.data.output)).toEqual(["One", "Two"]);
});

test("an eval's trial and a fork send nothing", async () => {
  const world = await reins.world();
  await listen(world, "hook");
  const task = await world.run({ webhook_url: world.url("own") });
  const fork = await world.api.post(`/v1/tasks/${task.id}/fork?wait=60`, { step: 1 });
  await world.api.put("/v1/datasets/set", [{ id: "a", input: "Go" }]);
  const held = gate();
  world.script = steps(held.hold("Done"));
  const { id } = await world.api.post("/v1/evals", { dataset: "set", agent: "agent" });
  await held.reached;
  await reins.skip(61_000);
  held.open();
  await world.api.get(`/v1/evals/${id}?wait=60`);
  const [trial] = (await world.api.get(`/v1/evals/${id}/results`)).data;
  // With no alarm left, a task has no outbox job left.
  for (const each of [task.id, fork.id, trial.task_id]) {
    expect((await world.api.get(`/v1/tasks/${each}`)).status).toBe("completed");
    await eventually(async () => (await world.object(each, "state")).alarm_in_ms).toBe(null);
  }
  expect([...world.sent("hook"), ...world.sent("own")].map(({ args }) => args.data.id)).toEqual([task.id, task.id]);
});

test("a 410 from one task's own address leaves the webhook to the other tasks", async () => {
  const world = await reins.world();
  await listen(world, "issues", ({ url }) => answer(url.pathname.endsWith("/1") ? 410 : 200)(), {
    url: `${world.url("issues")}/\${task.metadata.issue}`,
  });
  await world.run({ metadata: { issue: 1 } });
  await eventually(() => statuses(world)).toEqual(["failed"]);
  await world.run({ metadata: { issue: 2 } });
  await eventually(() => statuses(world)).toEqual(["delivered", "failed"]);
});

test("a run that ends with a message queued behind it still reports its own output", async () => {
  const closing = gate();
  const world = await reins.world({
    script: inTurn(call("look"), closing.hold("Last words"), "Second"),
    tools: { look: { effect: "read" } },
    agent: { limits: { max_steps: 1 } },
  });
  await listen(world, "hook");
  const { id } = await world.start();
  await closing.reached;
  await world.api.post(`/v1/tasks/${id}/messages`, { input: "More" });
  closing.open();
  await eventually(() => world.sent("hook").length).toBe(2);
  expect(
    world
      .sent("hook")
      .map(({ args }) => args.data)
      .sort((a, b) => a.run - b.run),
  ).toMatchObject([
    { run: 1, status: "stopped", output: "Last words" },
    { run: 2, status: "completed", output: "Second" },
  ]);
});

test("a receiver that hangs holds up neither the task's next run nor another receiver", async () => {
  const [world, held] = [await reins.world(), gate()];
  await listen(world, "a-dead", held.hold({}));
  await listen(world, "b-alive");
  const { id } = await world.run();
  await held.reached;
  expect(await world.say(id, "More")).toMatchObject({ status: "completed", run: 2 });
  await eventually(() => statuses(world)).toEqual(["delivered", "delivered"]);
  expect(world.sent("b-alive")).toHaveLength(2);
  held.open();
  await eventually(async () => (await deliveries(world, "status=delivered")).length).toBe(4);
});

test("a 410 archives the webhook, a redirect is not followed, and an echoed secret is not logged", async () => {
  await reins.set({ hurry: false });
  const world = await reins.world({ secrets: { TOKEN: { value: "xoxb-very-secret" } } });
  const later = { "retry-after": "3600" };
  const headers = { authorization: "Bearer ${secrets.TOKEN}" };
  await listen(world, "gone", answer(410));
  await listen(world, "moved", answer(307, "", { location: world.url("elsewhere"), ...later }));
  await listen(world, "echo", ({ headers }) => answer(200, `bad ${headers.authorization}`, later)(), {
    headers,
    ok: "response.body.ok",
  });
  await listen(world, "unmade", undefined, { body: "Hi ${task.metadata.absent}" });
  await world.run();
  await eventually(() => statuses(world)).toEqual(["failed", "failed", "pending", "pending"]);

  const log = Object.fromEntries((await deliveries(world)).map((entry) => [entry.name, entry]));
  expect(log.moved.error).toMatch(/307, and redirects are not followed/);
  expect(Date.parse(log.moved.next_attempt_at) - Date.parse(log.moved.updated_at)).toBeGreaterThan(3_500_000);
  expect(log.echo.error).toMatch(/fails the rule ok: bad Bearer \[redacted\]/);
  expect(log.unmade.error).toMatch(/absent/);
  expect([...world.sent("elsewhere"), ...world.sent("unmade")]).toEqual([]);
  expect((await world.api.get("/v1/webhooks/gone")).archived).toBe(true);
  expect((await world.api.send("POST", `/v1/deliveries/${log.gone.id}/retry`, {})).status).toBe(409);
});

test("a log that D1 refuses is written later, without a second request", async () => {
  const world = await reins.world();
  await listen(world, "hook");
  await reins.set({ hurry: false, d1: { match: "INSERT INTO deliveries" } });
  const { id } = await world.run();
  await eventually(() => world.sent("hook").length).toBe(1);
  await eventually(async () => (await world.object(id, "state")).alarm_in_ms).toBeGreaterThan(0);
  await reins.set({ d1: null });
  await eventually(() => statuses(world)).toEqual(["delivered"]);
  expect(world.sent("hook")).toHaveLength(1);
});

test("erasing a task ends its retries and removes their log", async () => {
  const world = await reins.world();
  await listen(world, "hook", ({ text }) => answer(503, text, { "retry-after": "3600" })());
  const { id } = await world.run();
  await eventually(() => statuses(world)).toEqual(["pending"]);
  await world.api.delete(`/v1/tasks/${id}`);
  expect(await deliveries(world)).toEqual([]);
  // All that is left to do is to drop the tombstone.
  await eventually(async () => (await world.object(id, "state")).alarm_in_ms).toBeGreaterThan(29 * 86_400_000);
});

test("an address or a header that could not work is refused", async () => {
  const world = await reins.world();
  const refusal = async (...request) => (await world.api.send(...request)).body.error.details[0].path;
  const put = (body) => refusal("PUT", "/v1/webhooks/bad", { url: world.url("x"), ...body });
  expect(await refusal("POST", "/v1/tasks", { agent: "agent", input: "Go", webhook_url: "example" })).toBe(
    "webhook_url",
  );
  expect(await put({ url: "https://${task.metadata.host}/x" })).toBe("url");
  expect(await put({ headers: { "Webhook-Id": "1" } })).toBe("headers.Webhook-Id");
  expect(await put({ events: ["task.done"] })).toBe("events.0");
  expect(await put({ body: "${secrets.X}" })).toBe("body");
});

// It moves the clock by days, so it comes last.
test("a failing receiver gets the same id and bytes on the standard schedule, across a crash, and again on request", async () => {
  await reins.set({ hurry: false });
  const world = await reins.world({ script: inTurn("First", "Second") });
  await listen(world, "hook", answer(500), { when: "task.run == 1" });
  const { id } = await world.run();
  const entry = async () => (await deliveries(world))[0];
  for (const [index, minutes] of [5 / 60, 5, 30, 120, 300, 600, 840, 1200, 1440].entries()) {
    await eventually(entry).toMatchObject({ status: "pending", attempts: index + 1, response_status: 500 });
    const { next_attempt_at, updated_at } = await entry();
    const gap = Date.parse(next_attempt_at) - Date.parse(updated_at);
    expect(gap / (minutes * 60_000)).toBeCloseTo(1.05, 0.9);
    if (index === 1) await world.say(id, "More");
    if (index === 2) await world.object(id, "crash");
    await reins.skip(gap + 100);
    await world.object(id, "fire");
  }
  await eventually(entry).toMatchObject({ status: "failed", attempts: 10, next_attempt_at: null });

  world.handlers.hook = undefined;
  await world.api.post(`/v1/deliveries/${(await entry()).id}/retry`, {});
  await eventually(entry).toMatchObject({ status: "delivered", attempts: 11, error: null });
  const sent = world.sent("hook");
  expect(new Set(sent.map(({ text, headers }) => headers["webhook-id"] + text)).size).toBe(1);
  expect(sent.at(-1).args.data).toMatchObject({ run: 1, output: "First" });
  expect(Number(sent.at(-1).headers["webhook-timestamp"])).toBeGreaterThan(
    Number(sent[0].headers["webhook-timestamp"]),
  );
});
