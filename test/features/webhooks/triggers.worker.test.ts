import { createHmac } from "node:crypto";
import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { describe, expect, test } from "vitest";
import { feishuHeaders, feishuRequest } from "../../support/feishu.ts";
import { deliveries, HOOK_SECRET, slackHeaders, trigger } from "../../support/hooks.ts";
import { client, eventually, lastText, useReins } from "../../support/reins.ts";

const reins = useReins();
const MINUTE = 60_000;
const now = async () => Date.now() + (await reins.skip(0)).skew;
const tasks = async (world) => (await world.api.get("/v1/tasks")).data;
const inputs = async (world, id) =>
  (await world.events(id)).filter(({ type }) => type === "message.received").map(({ input }) => input);
const once = (key) => ({ "idempotency-key": key });

const SIGNERS = {
  standard: (body, secret, at) => ({
    "webhook-id": "msg_1",
    "webhook-timestamp": String(at),
    "webhook-signature": `v1,c3RhbGU= ${new Webhook(secret).sign("msg_1", new Date(at * 1000), body)}`,
  }),
  github: async (body, secret) => ({ "x-hub-signature-256": await sign(secret, body), "x-github-delivery": "d1" }),
  stripe: (payload, secret, timestamp) => ({
    "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload, secret, timestamp }),
  }),
  slack: (body, secret, at) => slackHeaders(secret, body, at),
  shopify: (body, secret) => ({ "x-shopify-hmac-sha256": createHmac("sha256", secret).update(body).digest("base64") }),
  bearer: (_body, secret) => ({ authorization: `Bearer ${secret}`, ...once("k1") }),
};

describe("signatures", () => {
  test.each(Object.keys(SIGNERS))("%s: copies start one task, and a forgery starts none", async (scheme) => {
    const world = await reins.world();
    const post = await trigger(reins, world, {}, scheme);
    const body = '{\r\n  "id": "evt_1",  "event_id": "Ev1", "text": "退款 \\u00e9", "order": 12345678901234567890 }';
    const at = Math.floor((await now()) / 1000);
    const signed = await SIGNERS[scheme](body, HOOK_SECRET, at);

    const refused = [
      await post(body, await SIGNERS[scheme](body, HOOK_SECRET.replace("M", "N"), at)),
      await post(body, { authorization: "" }),
      ...(scheme === "bearer" ? [] : [await post(body.replace("\r", ""), signed)]),
    ];
    for (const off of ["bearer", "github", "shopify"].includes(scheme) ? [] : [-400, 400])
      refused.push(await post(body, await SIGNERS[scheme](body, HOOK_SECRET, at + off)));
    expect(refused.map(({ status }) => status)).toEqual(refused.map(() => 401));
    expect(await tasks(world)).toEqual([]);
    expect(await deliveries(world, "status=rejected")).not.toEqual([]);

    const copies = await Promise.all([1, 2, 3].map(() => post(body, signed)));
    const [{ id }, ...others] = await tasks(world);
    expect(others).toEqual([]);
    expect(copies.map(({ body }) => body)).toEqual(copies.map(() => ({ task_id: id })));
    expect(await inputs(world, id)).toEqual([
      { id: "evt_1", event_id: "Ev1", text: "退款 é", order: "12345678901234567890" },
    ]);
    expect(await deliveries(world, `task_id=${id}`)).toMatchObject([{ status: "accepted", attempts: 3, name: "hook" }]);
  });

  test("Svix's headers are the standard ones", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, {}, "standard");
    const signed = SIGNERS.standard("{}", HOOK_SECRET, Math.floor((await now()) / 1000));
    const svix = Object.fromEntries(
      Object.entries(signed).map(([name, value]) => [name.replace("webhook", "svix"), value]),
    );
    const replies = [await post("{}", svix), await post("{}", signed), await post("[]", svix)];
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 401]);
    expect(await tasks(world)).toHaveLength(1);
  });

  test("a general HMAC is read from its header, which no template sees, and a multipart form gives its fields", async () => {
    const world = await reins.world();
    const verify = { scheme: "hmac", secret: "${secrets.HOOK}", header: "X-Proof", prefix: "v1=" };
    const post = await trigger(reins, world, { verify, input: ["${body}", "${'x-proof' in headers}"] }, "hmac");
    const form = new FormData();
    for (const [name, value] of [
      ["subject", "退款"],
      ["to", "a"],
      ["to", "b"],
    ])
      form.append(name, value);
    form.append("scan", new File([new Uint8Array([255, 0])], "发票.pdf", { type: "application/pdf" }));
    const encoded = new Response(form);
    const bytes = new Uint8Array(await encoded.arrayBuffer());
    const proof = (body) => createHmac("sha256", HOOK_SECRET).update(body).digest("hex").toUpperCase();
    const send = (body, given) => post(body, { "content-type": encoded.headers.get("content-type"), "x-proof": given });
    const replies = [
      await send(bytes, proof(bytes)),
      await send("x", `v1=${proof("x")}`),
      await send(bytes, `v1=${proof(bytes)}`),
    ];
    expect(replies.map(({ status }) => status)).toEqual([401, 400, 200]);
    expect(await inputs(world, replies[2].body.task_id)).toEqual([
      [{ subject: "退款", to: ["a", "b"], scan: { filename: "发票.pdf", type: "application/pdf", size: 2 } }, false],
    ]);
    const headless = { agent: "agent", verify: { ...verify, header: undefined } };
    expect((await world.api.send("PUT", "/v1/triggers/hook", headless)).text).toContain("verify.header");
  });

  test("Feishu's challenge needs no signature, its events do, and each starts one task without the app's token", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, {}, "feishu");
    const sealed = (event, key = HOOK_SECRET) => feishuRequest(event, key)[0];
    const send = (body) => post(body, feishuHeaders(body, HOOK_SECRET));
    const challenge = { type: "url_verification", challenge: "c1", token: "t" };
    const event = { schema: "2.0", header: { event_id: "e1", token: "t" }, event: { text: "你好" } };
    expect((await post(sealed(challenge))).body).toEqual({ challenge: "c1" });
    const refused = [await post(challenge), await post(sealed(challenge, "other")), await post(sealed(event))];
    expect(new Set(refused.map(({ status, text }) => status + text)).size).toBe(1);
    expect([refused[0].status, (await send(JSON.stringify(event))).status]).toEqual([401, 400]);
    const [first, copy] = [await send(sealed(event)), await send(sealed(event))];
    expect(copy.body).toEqual(first.body);
    expect(await inputs(world, first.body.task_id)).toEqual([{ ...event, header: { event_id: "e1" } }]);
  });

  test("a GitHub request under another delivery id is a copy, and another body under the same id is not", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, {}, "github");
    const send = async (body, id) =>
      (await post(body, { ...(await SIGNERS.github(body, HOOK_SECRET)), "x-github-delivery": id })).body.task_id;
    const first = await send('{"issue":1}', "d1");
    expect(await send('{"issue":1}', "d2")).toBe(first);
    expect(await send('{"issue":2}', "d1")).not.toBe(first);
    expect(await tasks(world)).toHaveLength(2);
  });

  test("a GitHub delivery that was recorded under its delivery id is still known when it is sent again", async () => {
    const world = await reins.world();
    const signed = await SIGNERS.github("{}", HOOK_SECRET);
    const recording = await trigger(reins, world, { dedupe: "${headers['x-github-delivery']}" }, "github");
    const first = await recording("{}", signed);
    const post = await trigger(reins, world, {}, "github");
    expect([(await post("{}", signed)).body, (await tasks(world)).length]).toEqual([first.body, 1]);
  });

  test("a signed request under another Content-Type is a copy", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, {}, "slack");
    const body = "command=%2Fask&trigger_id=1.2";
    const signed = slackHeaders(HOOK_SECRET, body, Math.floor((await now()) / 1000));
    for (const type of ["application/x-www-form-urlencoded", "text/plain"])
      expect((await post(body, { ...signed, "content-type": type })).status).toBe(200);
    expect(await tasks(world)).toHaveLength(1);
  });

  test("handshakes are answered only when signed, and start nothing", async () => {
    const world = await reins.world();
    const slack = await trigger(reins, world, {}, "slack");
    const body = JSON.stringify({ type: "url_verification", challenge: "abc" });
    expect((await slack(body)).status).toBe(401);
    expect((await slack(body, slackHeaders(HOOK_SECRET, body))).body).toEqual({ challenge: "abc" });
    const github = await trigger(reins, world, {}, "github");
    const ping = { ...(await SIGNERS.github("{}", HOOK_SECRET)), "x-github-event": "ping" };
    expect((await github("{}", ping)).body).toEqual({ skipped: true });
    expect(await tasks(world)).toEqual([]);
  });

  test("a missing trigger, an archived one and a deleted secret let nothing in", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world);
    expect((await client(reins.url, HOOK_SECRET).send("POST", "/hooks/default/hook", {})).status).toBe(404);
    await world.api.delete("/v1/secrets/HOOK");
    expect((await post({})).status).toBe(503);
    expect((await deliveries(world))[0].error).toMatch(/HOOK does not exist/);
    await world.api.delete("/v1/triggers/hook");
    expect((await post({})).status).toBe(404);
  });
});

describe("deliveries", () => {
  test("forms, wrapped JSON and text are read, and no credential reaches a template", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, { input: { body: "${body}", key: "${headers.?authorization}" } });
    const seen = async (body, type) =>
      (await inputs(world, (await post(body, { "content-type": type })).body.task_id))[0];
    const form = "application/x-www-form-urlencoded";
    expect(await seen("text=%E4%BD%A0+a&tag=1&tag=2", form)).toEqual({ body: { text: "你 a", tag: ["1", "2"] } });
    expect(await seen(`payload=${encodeURIComponent('{"a":1}')}`, form)).toEqual({ body: { a: 1 } });
    expect(await seen("disk ${secrets.HOOK} full", "text/plain")).toEqual({ body: "disk ${secrets.HOOK} full" });
    expect((await post("{broken")).body.error.code).toBe("invalid_json");
  });

  test("a value that is absent or null starts no task, unless the template allows for it", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, {
      user: "${body.customer}",
      metadata: { org: "${body.org}", note: "${body.?note}" },
    });
    for (const body of ['{"customer": null, "org": "a"}', '{"customer": "c"}', '{"customer": "c", "org": null}'])
      expect((await post(body)).body.error.code).toBe("trigger_failed");
    expect(await tasks(world)).toEqual([]);
    await post('{"customer": "c", "org": "a"}');
    expect(await tasks(world)).toMatchObject([{ user: "c" }]);
  });

  test("a rule that is false or fails skips, and dedupe names what counts as a copy", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, { when: "body.level > 2", dedupe: "${body.alert}" });
    expect((await post({ level: 1 })).body).toEqual({ skipped: true });
    expect((await post({})).body).toEqual({ skipped: true });
    expect((await deliveries(world, "status=skipped")).filter(({ error }) => /level/.test(error))).toHaveLength(1);
    for (const body of [
      { level: 3, alert: 1 },
      { level: 4, alert: 1 },
      { level: 3, alert: 2 },
    ])
      await post(body);
    expect(await tasks(world)).toHaveLength(2);
  });

  test("a failed delivery is kept, and starts its one task when retried after the trigger is corrected", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, { input: "${body.txet}" });
    expect(await post({ text: "Hi" }, once("a"))).toMatchObject({ status: 422, text: expect.stringContaining("txet") });
    const [failed] = await deliveries(world, "status=failed");
    const retry = (api) => api.send("POST", `/v1/deliveries/${failed.id}/retry`, {});
    expect((await retry(reins.admin)).status).toBe(404);
    await trigger(reins, world, { input: "${body.text}" });
    const { body } = await retry(world.api);
    expect(body).toMatchObject({ status: "accepted", error: null });
    expect((await post({ text: "Hi" }, once("a"))).body.task_id).toBe(body.task_id);
    expect(await inputs(world, body.task_id)).toEqual(["Hi"]);
    expect((await retry(world.api)).status).toBe(409);
  });

  test("a delivery is not acknowledged while D1 cannot confirm it, and its copy adds nothing", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, { conversation: "one" });
    await reins.set({ d1: { match: "INSERT INTO deliveries" } });
    expect((await post({ n: 1 }, once("a"))).status).toBe(503);
    await reins.set({ d1: null });
    expect(await inputs(world, (await post({ n: 1 }, once("a"))).body.task_id)).toEqual([{ n: 1 }]);
  });

  test("a trigger starts a workflow", async () => {
    const world = await reins.world();
    await world.api.put("/v1/workflows/flow", { steps: [{ id: "a", agent: "agent", input: "${input.q}" }] });
    const { body } = await (await trigger(reins, world, { workflow: "flow" }))({ q: "Hi" });
    expect(await world.rest(body.task_id)).toMatchObject({ workflow: "flow", output: "Done" });
  });

  test("a definition that could not work is refused with its field", async () => {
    const world = await reins.world({ secrets: { S: { value: "secret-value" } } });
    const verify = { scheme: "github", secret: "${secrets.S}" };
    for (const [definition, path] of [
      [{}, "verify"],
      [{ verify: { ...verify, secret: "plain" } }, "verify.secret"],
      [{ verify: { ...verify, secret: "${secrets.NONE}" } }, "verify.secret"],
      [{ verify, agent: "nobody" }, "agent"],
      [{ verify, input: "${secrets.S}" }, "input"],
      [{ verify, when: "task.id == 'x'" }, "when"],
      [{ cron: "0 9 * * 1" }, "input"],
      ...["61 * * * *", "* * * * * *", "0 0 30 2 *"].map((cron) => [{ cron, input: "Go" }, "cron"]),
      ...["Beijing", "CST", "bst"].map((timezone) => [{ cron: "0 9 * * 1", input: "Go", timezone }, "timezone"]),
    ]) {
      const { body } = await world.api.send("PUT", "/v1/triggers/bad", { agent: "agent", ...definition });
      expect(
        body.error?.details.map((detail) => detail.path),
        JSON.stringify(definition),
      ).toEqual([path]);
    }
  });
});

describe("conversations", () => {
  const chat = { input: "${body.text}", user: "${body.user}", conversation: "${body.thread}" };

  test("racing messages and their copies reach one task once each, and another user gets another", async () => {
    const world = await reins.world();
    const post = await trigger(reins, world, chat);
    const texts = ["a", "b", "c", "d"];
    const answers = await Promise.all(
      [...texts, ...texts].map((text) => post({ text, user: 7, thread: 1 }, once(text))),
    );
    const id = answers[0].body.task_id;
    expect(answers.map(({ body }) => body.task_id)).toEqual(answers.map(() => id));
    expect((await inputs(world, id)).sort()).toEqual(texts);
    expect(await world.rest(id)).toMatchObject({ user: "7", status: "completed" });
    expect((await post({ text: "e", user: 8, thread: 1 })).body.task_id).not.toBe(id);

    await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "Be brief." });
    await post({ text: "f", user: 7, thread: 1 });
    expect((await world.rest(id)).version).toBe(2);
  });

  test("after an erasure a copy brings nothing back, and a new message starts afresh", async () => {
    const world = await reins.world({ script: lastText });
    const post = await trigger(reins, world, chat);
    const say = async (text) => (await post({ text, user: "mei", thread: 1 }, once(text))).body.task_id;
    const first = await say("private");
    expect((await post({ note: "private", user: "mei" })).status).toBe(422);
    await world.api.delete("/v1/users/mei");
    const rows = async () => JSON.stringify(await reins.d1("SELECT * FROM deliveries WHERE tenant = ?", world.tenant));
    await eventually(rows).not.toMatch(/private|mei/);

    expect(await say("private")).toBe(first);
    expect(await tasks(world)).toEqual([]);
    const second = await say("again");
    expect(await say("more")).toBe(second);
    expect(await inputs(world, second)).toEqual(["again", "more"]);
  });
});

describe("the cron", () => {
  const tick = () => reins.control({ op: "sweep" });
  const fired = async (world) => (await tasks(world)).map(({ input_preview }) => input_preview).sort();

  test("a schedule fires in its time zone, once, after a missed minute and a failed write", async () => {
    const world = await reins.world();
    await reins.skip(1440 * MINUTE - ((await now()) % (1440 * MINUTE)));
    const day = new Date(await now()).toISOString().slice(0, 10);
    const schedule = { agent: "agent", cron: "0,1 9 * * *", timezone: "Asia/Shanghai", input: "${scheduled_at}" };
    await world.api.put("/v1/triggers/daily", schedule);
    await reins.skip(59 * MINUTE);
    await tick();
    expect(await fired(world)).toEqual([]);

    await reins.skip(5 * MINUTE);
    await reins.set({ d1: { match: "INSERT INTO schedules" } });
    await tick().catch(() => {});
    await reins.set({ d1: null });
    await Promise.all([tick(), tick()]);
    expect(await fired(world)).toEqual([`${day}T01:00:00.000Z`, `${day}T01:01:00.000Z`]);

    await world.api.delete("/v1/triggers/daily");
    await tick();
    await reins.skip(1440 * MINUTE);
    await world.api.put("/v1/triggers/daily", schedule);
    await tick();
    expect(await fired(world)).toHaveLength(2);
    await reins.skip(1440 * MINUTE);
    await tick();
    expect(await fired(world)).toHaveLength(4);
    await world.api.delete("/v1/triggers/daily");
  });

  test("schedules that need more D1 calls than one tick may make get through over several", async () => {
    const world = await reins.world();
    await reins.skip(1440 * MINUTE - ((await now()) % (1440 * MINUTE)));
    const names = Array.from({ length: 15 }, (_, index) => `/v1/triggers/at-one-${index}`);
    for (const name of names) await world.api.put(name, { agent: "agent", cron: "0 1 * * *", input: "Go" });
    await reins.skip(61 * MINUTE);
    for (let minute = 0; minute < 3; minute++) {
      await reins.set({ d1: { match: "INSERT INTO (schedules|deliveries)", allow: 10 } });
      await tick().catch(() => {});
    }
    await reins.set({ d1: null });
    const movedOn = await reins.d1(
      "SELECT name FROM schedules WHERE tenant = ? AND next_at > ?",
      world.tenant,
      await now(),
    );
    expect(movedOn).toHaveLength(15);
    expect(await fired(world)).toHaveLength(15);
    for (const name of names) await world.api.delete(name);
    // The refused calls were counted too.
    await reins.control({ op: "peaks" });
  });

  test("a log entry leaves after 30 days, and not before", async () => {
    const world = await reins.world();
    await (await trigger(reins, world, { when: "false" }))({});
    for (const [days, left] of [
      [29, 1],
      [2, 0],
    ]) {
      await reins.skip(days * 1440 * MINUTE);
      await tick();
      expect(await deliveries(world)).toHaveLength(left);
    }
  });
});
