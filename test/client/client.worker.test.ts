import { readdirSync, readFileSync } from "node:fs";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { ReinsClient, verifyToolCall, verifyWebhook } from "../../client/index.ts";
import { gate } from "../support/gate.ts";
import { call, eventually, inTurn, steps, useReins } from "../support/reins.ts";

const reins = useReins();
const GO = { agent: "agent", input: "Go" };
const ANSWER = "退款已经办好了 😀 and here is the rest of a rather long answer.";
const clientOf = (world, options) => new ReinsClient({ url: reins.url, key: world.api.key, ...options });
const textOf = (events) => events.flatMap((event) => (event.type === "text.delta" ? [event.text] : [])).join("");
const stored = (events) => events.filter((event) => "seq" in event);

/** A network that carries each request to the server, and loses the first replies. */
function losing(count, seen = []) {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (seen.push(init.headers) > count) return response;
    await response.text();
    throw new TypeError("fetch failed");
  };
}

/** A network that cuts each stream in the middle of the frame after its nth stored event. */
function cutting(nth) {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (!url.includes("/events") || !response.body) return response;
    const text = await response.text();
    const cut = [...text.matchAll(/^id: /gm)][nth]?.index;
    return new Response(cut ? text.slice(0, cut + 20) : text, { headers: response.headers });
  };
}

describe("requests", () => {
  test("a task whose replies are lost is still created once", async () => {
    const world = await reins.world();
    const seen = [];
    expect(await clientOf(world, { fetch: losing(2, seen) }).tasks.run(GO)).toMatchObject({ output: "Done" });
    expect(seen).toHaveLength(3);
    expect(world.requests).toHaveLength(1);
  });

  test("when retries run out, the error has the key with which to try again", async () => {
    const world = await reins.world();
    const error = await clientOf(world, { fetch: losing(9), retries: 0 })
      .tasks.run(GO)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "unreachable", status: 0 });
    await clientOf(world).tasks.run(GO, { idempotencyKey: error.idempotencyKey });
    expect(world.requests).toHaveLength(1);
  });

  test("a POST that has no idempotency key is not repeated", async () => {
    const world = await reins.world();
    const client = clientOf(world, { fetch: losing(1) });
    await expect(client.request("POST", "/v1/keys", { body: { name: "once" } })).rejects.toThrow("did not answer");
    const names = (await Array.fromAsync(client.list("/v1/keys", { limit: 1 }))).map(({ name }) => name);
    expect(names.sort()).toEqual(["once", "test"]);
  });

  test("a refusal is thrown at once with its details, and a key may be in Chinese", async () => {
    const seen = [];
    const { tasks } = clientOf(await reins.world(), { fetch: losing(0, seen) });
    await expect(tasks.create({ ...GO, usr: "a" })).rejects.toMatchObject({ status: 400, details: [{ path: "usr" }] });
    expect(seen).toHaveLength(1);
    await tasks.run(GO, { idempotencyKey: "工单-1" });
    await expect(tasks.run({ ...GO, input: "Other" }, { idempotencyKey: "工单-1" })).rejects.toMatchObject({
      status: 409,
    });
  });

  test("a page that is not from Reins, and a key that cannot be sent, are named as such", async () => {
    const portal = new ReinsClient({
      url: reins.url,
      key: "k",
      fetch: async () => new Response("<html>Log in</html>"),
    });
    await expect(portal.tasks.get("task_1")).rejects.toMatchObject({ code: "unexpected_reply" });
    expect(() => new ReinsClient({ url: reins.url, key: "sk\nsecret" })).toThrow(/^The key is empty or/);
    expect(() => new ReinsClient({ url: reins.url, key: undefined })).toThrow(/^The key is empty or/);
    expect(() => new ReinsClient({ url: "reins.example.com", key: "k" })).toThrow("https://");
  });

  test("a path cannot change the host, and keeps a query of its own through all pages", async () => {
    const seen = [];
    const client = clientOf(await reins.world(), { fetch: losing(0, seen) });
    await expect(client.request("GET", "v1/agents")).rejects.toThrow("must begin with a slash");
    expect(seen).toEqual([]);
    const models = await Array.fromAsync(client.list("/v1/models?limit=1"));
    expect(models.map(({ name }) => name)).toEqual(["default", "fast"]);
    expect(seen.length).toBeGreaterThan(1);
  });

  test("an approval is found in the inbox and decided, and the backend verifies the call", async () => {
    const world = await reins.world({
      script: steps(call("pay", { to: "李" }), "Paid"),
      tools: { pay: { approval: true } },
    });
    const { tasks } = clientOf(world);
    const { id, pending } = await tasks.run({ ...GO, user: "ada" });
    await eventually(() => Array.fromAsync(tasks.pending())).toMatchObject([{ id: pending[0].id }]);
    await tasks.decide(id, pending[0].id, { action: "approve" });
    expect((await tasks.wait(id)).output).toBe("Paid");

    const { tool } = await world.api.get("/v1/signing-secrets");
    const [{ url, headers, text }] = world.calls;
    const request = new Request(url, { method: "POST", headers, body: text });
    expect(await verifyToolCall(request, tool)).toMatchObject({ task_id: id, user: "ada" });
    expect(await request.json()).toEqual({ to: "李" });
    expect(await verifyToolCall(new Request(url, { method: "POST", headers, body: "{}" }), tool)).toBeUndefined();
    await expect(verifyToolCall({ method: "POST", url, headers, body: {} }, tool)).rejects.toThrow("raw body");
  });
});

test("a delivery from the Worker verifies, and a fork is a task of its own", async () => {
  const world = await reins.world();
  const { tasks } = clientOf(world);
  const task = await tasks.run({ ...GO, webhook_url: world.url("hook") });
  await eventually(() => world.sent("hook")).toHaveLength(1);
  const [{ headers, text }] = world.sent("hook");
  const { webhook } = await world.api.get("/v1/signing-secrets");
  expect(await verifyWebhook({ headers, body: text }, webhook)).toMatchObject({
    type: "task.completed",
    data: { id: task.id },
  });
  const fork = await tasks.fork(task.id, { step: 1 }, { wait: 60 });
  expect([fork.status, fork.id === task.id]).toEqual(["completed", false]);
});

describe("files", () => {
  const BYTES = Uint8Array.from({ length: 256 }, (_, byte) => 255 - byte);

  test("any bytes under any name come back the same, though replies are lost", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    const lossy = () => clientOf(world, { fetch: losing(1) }).tasks;
    const path = "报告/50% of a?b#c %2F.bin";
    expect(await lossy().putFile(id, path, BYTES, { version: 0 })).toEqual({ path, size: 256, version: 1 });
    expect(await lossy().getFile(id, path)).toEqual(BYTES);
    const { tasks } = clientOf(world);
    await expect(tasks.putFile(id, path, BYTES.toReversed(), { version: 0 })).rejects.toMatchObject({ status: 412 });
    await tasks.putFile(id, path, "", { version: 1 });
    expect(await tasks.files(id)).toEqual([{ path, size: 0, version: 2 }]);
    expect(await tasks.getFile(id, path)).toHaveLength(0);
  });

  test("a missing file, a path that leaves the task and a proxy's page are errors", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    await expect(clientOf(world).tasks.getFile(id, "a")).rejects.toMatchObject({ code: "not_found" });
    await expect(clientOf(world).tasks.getFile(id, "../trace")).rejects.toThrow("not a file's path");
    const { tasks } = clientOf(world, { fetch: async () => new Response("<h1>Sign in</h1>") });
    await expect(tasks.getFile(id, "a")).rejects.toMatchObject({ code: "unexpected_reply" });
  });
});

describe("events", () => {
  test("a stream that is cut again and again gives each event and each character once", async () => {
    const world = await reins.world({ script: steps(call("act"), ANSWER), tools: { act: {} } });
    const { tasks } = clientOf(world, { fetch: cutting(3), retries: 1 });
    const { id } = await tasks.create(GO);
    const events = await Array.fromAsync(tasks.events(id));
    expect(stored(events)).toEqual(await world.events(id));
    expect(textOf(events)).toBe(ANSWER);
    expect(events.at(-1)).toEqual({ type: "end", status: "completed" });
    const after = stored(events).at(-1).seq;
    expect(await Array.fromAsync(tasks.events(id, { after }))).toEqual([{ type: "end", status: "completed" }]);
  });

  test("text that a new connection repeats is dropped, and a failed attempt starts it afresh", async () => {
    const delta = (offset, text) => ({ type: "text.delta", step: 1, offset, text });
    // A stand-in for the server, since a real cut cannot be placed inside a step's text.
    const connections = [
      [{ type: "step.started", seq: 1 }, delta(0, "Wro")],
      [delta(0, "Wrong"), { type: "step.failed", seq: 2 }, { type: "step.started", seq: 3 }, delta(0, "你好")],
      [
        { type: "step.completed", seq: 4, step: 1, text: "你好世界" },
        { type: "end", status: "completed" },
      ],
    ];
    const frames = () => connections.shift().map((event) => `data: ${JSON.stringify(event)}\n\n`);
    const network = async () => new Response(frames().join(""), { headers: { "content-type": "text/event-stream" } });
    const events = await Array.fromAsync(
      new ReinsClient({ url: reins.url, key: "k", fetch: network }).tasks.events("t"),
    );
    expect(events.filter(({ type }) => type === "text.delta")).toEqual([
      delta(0, "Wro"),
      delta(3, "ng"),
      delta(0, "你好"),
      delta(2, "世界"),
    ]);
  });

  test("an abort ends the wait for a task that goes on, and a token follows it to its end", async () => {
    const held = gate();
    const world = await reins.world({ script: inTurn(held.hold(ANSWER)) });
    const { tasks } = clientOf(world);
    const { id } = await tasks.create(GO);
    const stop = new AbortController();
    const reading = Array.fromAsync(tasks.events(id, { signal: stop.signal }));
    await held.reached;
    stop.abort(new Error("Enough"));
    await expect(reading).rejects.toThrow("Enough");
    const browser = new ReinsClient({ url: reins.url, key: (await tasks.token(id)).token });
    const following = Array.fromAsync(browser.tasks.events(id));
    held.open();
    expect(textOf(await following)).toBe(ANSWER);
  });

  test("an unknown task, and a stream that never gets anywhere, are given up on", async () => {
    const world = await reins.world();
    await expect(
      clientOf(world)
        .tasks.events(`task_${"0".repeat(32)}`)
        .next(),
    ).rejects.toMatchObject({ status: 404 });
    const { tasks } = clientOf(world, { fetch: cutting(0), retries: 1 });
    await expect(tasks.events((await tasks.run(GO)).id).next()).rejects.toMatchObject({ code: "unreachable" });
  });
});

test("a webhook verifies only with its own body, secret and time", async () => {
  const secret = (await reins.admin.get("/v1/signing-secrets")).webhook;
  const body = JSON.stringify({ type: "task.completed", data: { output: "好" } });
  const signed = (at) => ({
    "Webhook-Id": "msg_1",
    "Webhook-Timestamp": String(Math.floor(at / 1000)),
    "Webhook-Signature": new Webhook(secret).sign("msg_1", new Date(at), body),
  });
  const headers = signed(Date.now());
  expect(await verifyWebhook(new Request(reins.url, { method: "POST", headers, body }), secret)).toEqual(
    JSON.parse(body),
  );
  expect(await verifyWebhook({ headers, body: Buffer.from(body) }, secret)).toEqual(JSON.parse(body));
  for (const forged of [
    { headers, body: `${body} ` },
    { headers: {}, body },
    { headers: signed(Date.now() - 600_000), body },
  ])
    expect(await verifyWebhook(forged, secret)).toBeUndefined();
  expect(await verifyWebhook({ headers, body }, `whsec_${btoa("x".repeat(32))}`)).toBeUndefined();
  await expect(verifyWebhook({ headers, body }, "")).rejects.toThrow("secret is empty");
});

test("at run time the client imports only its own files and three libraries that run anywhere", () => {
  const source = [...readdirSync("client").map((file) => `client/${file}`), "src/definitions/api/backup-file.ts"]
    .map((file) => readFileSync(file, "utf8"))
    .join("")
    .replace(/^(?:import|export) type [^;]* from .*$/gm, "");
  const imported = new Set(
    [...source.matchAll(/(?: from |import\()"(?!\.\/|.*backup-file)(.+?)"/g)].map(([, name]) => name),
  );
  expect([...imported].sort()).toEqual(["eventsource-parser", "jose", "standardwebhooks"]);
  expect(source).not.toMatch(/\b(?:Buffer|process)\./);
});
