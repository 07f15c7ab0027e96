import { createHash } from "node:crypto";
import { jwtVerify } from "jose";
import { describe, expect, test } from "vitest";
import { call, client, readStream, results, steps, useReins } from "../../support/reins.ts";
import { expectError, pages } from "../../support/replies.ts";

const reins = useReins();
const DAY_MS = 86_400_000;
const asker = { script: steps(call("pay", { amount: 5 }), "Paid"), tools: { pay: { approval: true } } };

describe("keys", () => {
  test("run starts, read reads, approve approves and manage erases, and none does another's job", async () => {
    const world = await reins.world(asker);
    const [run, read, approve, manage] = await Promise.all(
      ["run", "read", "approve", "manage"].map((scope) => world.keyWith(scope)),
    );
    const { id, pending } = await run.post("/v1/tasks?wait=60", { agent: "agent", input: "Pay" });
    const item = `/v1/tasks/${id}/pending/${pending[0].id}?wait=60`;
    expectError(await run.send("POST", item, { action: "approve" }), 403, "forbidden", /scope approve/);
    expectError(await run.send("GET", `/v1/tasks/${id}`), 403, "forbidden", /needs the scope read.*has run/);
    expectError(await run.send("PUT", "/v1/agents/agent", world.agent), 403, "forbidden", /manage/);
    expectError(await read.send("POST", `/v1/tasks/${id}/cancel`), 403, "forbidden", /run/);
    expectError(await approve.send("DELETE", `/v1/tasks/${id}`), 403, "forbidden", /manage/);
    expect(world.sent("pay")).toEqual([]);
    expect((await approve.post(item, { action: "approve" })).output).toBe("Paid");
    expect((await read.get(`/v1/tasks/${id}`)).status).toBe("completed");
    expect(await manage.delete(`/v1/tasks/${id}`)).toEqual({ id, deleted: true });
  });

  test("a key is shown once, stored as a hash, and dead as soon as it is revoked", async () => {
    const { api } = await reins.world();
    const made = await api.send("POST", "/v1/keys", { name: "客服'; --" });
    const { id, key } = made.body;
    expect(made.headers.get("cache-control")).toBe("no-store");
    const [row] = await reins.d1("SELECT * FROM keys WHERE id = ?", id);
    expect(row.hash).toBe(createHash("sha256").update(key).digest("hex"));
    expect(JSON.stringify([row, await api.get("/v1/keys"), await api.get(`/v1/keys/${id}`)])).not.toContain(key);
    expect((await client(reins.url, key).get(`/v1/keys/${id}`)).name).toBe("客服'; --");
    await api.delete(`/v1/keys/${id}`);
    expectError(await client(reins.url, key).send("GET", "/v1/tasks"), 401, "unauthorized", /revoked/);
    expectError(await api.send("DELETE", `/v1/keys/${id}`), 404, "not_found");
  });

  test("a key never has more than its issuer, and only the admin key reaches another tenant", async () => {
    const [world, other] = [await reins.world(), await reins.world()];
    const manager = await world.keyWith("manage");
    expect((await manager.post("/v1/keys", { name: "child" })).scopes).toEqual(["manage"]);
    expectError(await manager.send("POST", "/v1/keys", { name: "x", scopes: ["run"] }), 403, "forbidden", /lacks: run/);
    expectError(await world.api.send("POST", "/v1/keys", { name: "x", tenant: other.tenant }), 403, "forbidden");
    const namedAdmin = client(reins.url, (await reins.admin.post("/v1/keys", { name: "admin" })).key);
    expectError(await namedAdmin.send("POST", "/v1/keys", { name: "x", tenant: other.tenant }), 403, "forbidden");

    expect((await pages(world.api, "/v1/keys?limit=2")).map((page) => page.length)).toEqual([2, 1]);
    expect((await world.api.get(`/v1/keys?tenant=${other.tenant}`)).data).toEqual([]);
    expect((await reins.admin.get(`/v1/keys?tenant=${other.tenant}`)).data).toMatchObject([{ id: other.keyId }]);
  });
});

describe("tenants", () => {
  test("references and idempotency keys stay within a tenant", async () => {
    const [one, two] = [await reins.world(asker), await reins.world()];
    expectError(await two.api.send("PUT", "/v1/agents/a", one.agent), 400, "unknown_reference");
    const once = { "idempotency-key": "same" };
    expect((await one.start({}, once)).id).not.toBe((await two.start({}, once)).id);
  });
});

describe("secrets", () => {
  const value = "sk-live-密钥/+=0123456789";
  const withSecret = (secret) => ({
    secrets: { SHOP: secret },
    script: steps(call("echo"), (request) => results(request)[0]),
    tools: {
      echo: (world) => ({
        effect: "read",
        http: { url: `${world.url("echo")}?key=\${secrets.SHOP}` },
        handler: ({ url }) => ({ plain: url.searchParams.get("key"), encoded: url.search }),
      }),
    },
  });

  test("a new value keeps the secret's hosts, unless null lifts them", async () => {
    const { api } = await reins.world({ secrets: { A: { value: "old", hosts: ["api.example.com"] } } });
    expect((await api.put("/v1/secrets/A", { value })).hosts).toEqual(["api.example.com"]);
    expect((await api.put("/v1/secrets/A", { value, hosts: null })).hosts).toBeNull();
  });

  test("a secret reaches its tool, and is in no reply, journal, prompt or table", async () => {
    const world = await reins.world(withSecret({ value, hosts: ["127.0.0.1"] }));
    const task = await world.run();
    expect(world.sent("echo")[0].url.searchParams.get("key")).toBe(value);
    expect(JSON.parse(task.output)).toEqual({ plain: "[redacted]", encoded: "?key=[redacted]" });
    expect((await world.api.get("/v1/secrets")).data).toEqual([
      { name: "SHOP", hosts: ["127.0.0.1"], updated_at: expect.any(String) },
    ]);
    expectError(await world.api.send("GET", "/v1/secrets/SHOP"), 405, "method_not_allowed");
    const tables = await Promise.all(
      ["secrets", "definitions", "tasks", "all_spans"].map((table) => reins.d1(`SELECT * FROM ${table}`)),
    );
    const kept = JSON.stringify([tables, await world.journal(task.id), world.requests.map(({ body }) => body)]);
    for (const form of ["0123456789", Buffer.from(value).toString("base64url")]) expect(kept).not.toContain(form);
  });

  test("it is not sent to a host outside its list, and resume goes on once the list is right", async () => {
    const world = await reins.world(withSecret({ value, hosts: ["API.Example.com"] }));
    const task = await world.run();
    expect(task.error.code).toBe("tool_fatal");
    expect(task.error.message).toContain("only to api.example.com, not to 127.0.0.1");
    expect(world.calls).toEqual([]);
    await world.api.put("/v1/secrets/SHOP", { value, hosts: null });
    world.script = steps(call("echo"), call("echo"), "Fine");
    expect((await world.api.post(`/v1/tasks/${task.id}/resume?wait=60`)).output).toBe("Fine");
    expect(world.calls).toHaveLength(1);
  });

  test("a deleted secret fails the run by name, and a stored row is of no use to another tenant", async () => {
    const [one, two] = [await reins.world(withSecret({ value })), await reins.world(withSecret({ value: "other" }))];
    const sealed = "(SELECT sealed FROM secrets WHERE tenant = ?)";
    await reins.d1(`UPDATE secrets SET sealed = ${sealed} WHERE tenant = ?`, one.tenant, two.tenant);
    expect((await two.run()).status).toBe("failed");
    await one.api.delete("/v1/secrets/SHOP");
    expect((await one.run()).error.message).toMatch(/SHOP does not exist.*PUT \/v1\/secrets\/SHOP/);
    expect([...one.calls, ...two.calls]).toEqual([]);
  });

  test.each([
    ["a value without quotes", '{"value": hunter2hunter2}'],
    ["a bare value", "hunter2hunter2"],
    ["a bare value in quotes", '"hunter2hunter2"'],
    ["a value that is too long", { value: "hunter2".repeat(2000) }],
    ["a misspelt field", { vaule: "hunter2hunter2" }],
    ["a host that is a URL", { value: "hunter2hunter2", hosts: ["https://shop.example/"] }],
  ])("the refusal of %s does not repeat the secret", async (_name, body) => {
    const reply = await reins.admin.send("PUT", "/v1/secrets/SHOP", body);
    expect(reply.status).toBe(400);
    expect(reply.text).not.toContain("hunter");
  });

  test("a tenant's 201st secret is refused, and its others can still be replaced", async () => {
    const { api, tenant } = await reins.world();
    await reins.d1(
      `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
       INSERT INTO secrets SELECT ?, 'S' || i, '', NULL, 0 FROM n`,
      tenant,
    );
    expectError(await api.send("PUT", "/v1/secrets/MORE", { value }), 400, "invalid_request", /at most 200/);
    expect((await api.put("/v1/secrets/S7", { value })).name).toBe("S7");
    expect((await pages(api, "/v1/secrets?limit=150")).map((page) => page.length)).toEqual([150, 50]);
  });
});

describe("signing secrets", () => {
  test("after a rotation both secrets sign for a day, and then only the new one", async () => {
    const world = await reins.world({ script: steps(call("ping"), "Done"), tools: { ping: {} } });
    const signedBy = async (secret) => {
      await world.run();
      const { headers } = world.calls.at(-1);
      const options = { clockTolerance: 30 * 86_400 };
      const valid = (token) => jwtVerify(token ?? "", Buffer.from(secret), options).then(Boolean, () => false);
      return [await valid(headers["reins-signature"]), await valid(headers["reins-signature-previous"])];
    };
    const old = await world.api.get("/v1/signing-secrets");
    expect(old).toMatchObject({ webhook: expect.stringMatching(/^whsec_/), previous: null });
    expect(await signedBy(old.tool)).toEqual([true, false]);

    const fresh = await world.api.post("/v1/signing-secrets/rotate");
    expect(fresh.previous).toMatchObject({ tool: old.tool, webhook: old.webhook });
    expect(fresh.webhook).not.toBe(old.webhook);
    await reins.skip(DAY_MS - 600_000);
    expect([await signedBy(fresh.tool), await signedBy(old.tool)]).toEqual([
      [true, false],
      [false, true],
    ]);
    await reins.skip(600_000);
    expect(await signedBy(old.tool)).toEqual([false, false]);
    expect(await world.api.get("/v1/signing-secrets")).toEqual({ ...fresh, previous: null });
  });

  test("a rotation that is sent twice with one Idempotency-Key keeps the secret that backends still hold", async () => {
    const { api } = await reins.world();
    const rotate = (key) => api.post("/v1/signing-secrets/rotate", {}, { "idempotency-key": key });
    const old = await api.get("/v1/signing-secrets");
    const [first, again] = await Promise.all([rotate("a"), rotate("a")]);
    expect(again).toEqual(first);
    expect(again.previous.tool).toBe(old.tool);
    expect((await rotate("b")).previous.tool).toBe(first.tool);
    // A key that is used again must not bring a retired secret back.
    expect([old.tool, first.tool]).not.toContain((await rotate("a")).tool);
    expectError(await api.send("POST", "/v1/signing-secrets/rotate", { keep_s: 0 }), 400, "invalid_request", /keep_s/);
  });
});

describe("a task token", () => {
  const tokenFor = async (api, id, body) => client(reins.url, (await api.post(`/v1/tasks/${id}/token`, body)).token);

  test("answers a client tool but no approval, and sees no prompt, tool result, metadata or cost", async () => {
    const world = await reins.world({
      script: steps(call("lookup", { q: "PRIVATE" }), call("locate"), call("pay", { to: "PRIVATE" }), "All paid"),
      tools: { lookup: { handler: () => "PRIVATE" }, locate: { client: true }, pay: { approval: true } },
      agent: { instructions: "PRIVATE" },
    });
    const { id, pending } = await world.run({ input: "PRIVATE", user: "PRIVATE", metadata: { plan: "PRIVATE" } });
    const browser = await tokenFor(world.api, id);
    const seen = [await browser.get(`/v1/tasks/${id}`)];
    expect(seen[0].pending).toEqual(pending);
    const answer = { action: "answer", value: "Oslo" };
    seen.push(await browser.post(`/v1/tasks/${id}/pending/${pending[0].id}?wait=60`, answer));
    expect(seen[1]).toMatchObject({ status: "waiting", pending: [] });

    const [approval] = (await world.rest(id)).pending;
    const refused = await browser.send("POST", `/v1/tasks/${id}/pending/${approval.id}`, { action: "approve" });
    expectError(refused, 403, "forbidden", /approve/);
    expect(world.sent("pay")).toEqual([]);
    await world.settle(approval, { action: "approve" });
    const { frames } = await readStream(`${reins.url}/v1/tasks/${id}/events?token=${browser.key}`);
    expect(frames.at(-2)).toMatchObject({ type: "task.completed", output: "All paid" });
    seen.push(frames, await browser.get(`/v1/tasks/${id}/events`), await browser.post(`/v1/tasks/${id}/cancel`));
    expect(JSON.stringify(seen)).not.toMatch(/PRIVATE|lookup|cost_usd|key_/);
  });

  test("sees the code of a failure, but not a message that may quote a tool", async () => {
    const world = await reins.world({
      script: steps(call("lookup")),
      tools: { lookup: { http: { fatal: "true" }, handler: () => new Response("PRIVATE", { status: 403 }) } },
    });
    const task = await world.run();
    expect(task.error.message).toContain("PRIVATE");
    const browser = await tokenFor(world.api, task.id);
    const seen = [await browser.get(`/v1/tasks/${task.id}`), await browser.get(`/v1/tasks/${task.id}/events`)];
    expect(seen[0].error.code).toBe("tool_fatal");
    expect(JSON.stringify(seen)).not.toContain("PRIVATE");
  });

  test("ends when it expires, when it is altered, and with the key that made it", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    const issuer = await world.api.post("/v1/keys", { name: "issuer" });
    const shortLived = await tokenFor(world.api, id, { ttl_s: 600 });
    const orphan = await tokenFor(client(reins.url, issuer.key), id);
    const [header, claims, signature] = shortLived.key.split(".");
    const longer = { ...JSON.parse(Buffer.from(claims, "base64url").toString()), exp: 4e9 };
    const altered = client(
      reins.url,
      `${header}.${Buffer.from(JSON.stringify(longer)).toString("base64url")}.${signature}`,
    );
    const statuses = () =>
      Promise.all([shortLived, orphan, altered].map(async (api) => (await api.send("GET", `/v1/tasks/${id}`)).status));
    expect(await statuses()).toEqual([200, 200, 401]);
    await reins.skip(602_000);
    expect(await statuses()).toEqual([401, 200, 401]);
    await world.api.delete(`/v1/keys/${issuer.id}`);
    expect(await statuses()).toEqual([401, 401, 401]);
  });

  test("is taken from the URL only on the events, and a key never is", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    const { key: token } = await tokenFor(world.api, id);
    const status = async (path) => (await client(reins.url).send("GET", `/v1/tasks/${id}${path}`)).status;
    expect(await status(`/events?token=${token}`)).toBe(200);
    expect(await status(`?token=${token}`)).toBe(401);
    expect(await status(`/events?token=${world.api.key}`)).toBe(401);
    expect(await status(`/events?token=${reins.admin.key}`)).toBe(401);
  });
});
