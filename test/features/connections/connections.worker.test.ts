import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startMcpServer } from "../../adapters/tools/mcp-server.ts";
import { call, client, eventually, results, steps, useReins } from "../../support/reins.ts";
import { CLIENT_SECRET, startAuthorizationServer } from "./authorization-server.ts";

const reins = useReins();
let oauth = null;
beforeAll(async () => {
  oauth = await startAuthorizationServer(`${reins.url}/oauth/callback`);
});
afterEach(() => Object.assign(oauth, { grants: [], isDown: false, delayMs: 0 }));
afterAll(() => oauth.close());

const HOUR = 3_600_000;
const report = (request) => results(request).join(" | ");
/** Calls once for each message, and reports the last result. */
const eachTime = (reply) => (request) => (request.messages.at(-1).role === "tool" ? results(request).at(-1) : reply);
const issued = (type) => oauth.grants.filter((grant) => grant.type === type);

async function whoIs({ headers }) {
  const token = await oauth.find(headers.authorization);
  return token ? { who: token.accountId ?? "the app" } : new Response("Bad token", { status: 401 });
}

async function setUp(type, { connection, tool, script = eachTime(call("orders")) } = {}) {
  const world = await reins.world({ script, secrets: { CLIENT: { value: CLIENT_SECRET } } });
  const own = type === "authorization_code" && {
    authorization_url: `${oauth.url}/auth`,
    scopes: ["openid", "offline_access"],
  };
  world.connection = {
    type,
    hosts: ["127.0.0.1"],
    token_url: `${oauth.url}/token`,
    client_id: "reins",
    client_secret: "${secrets.CLIENT}",
    ...own,
    ...connection,
  };
  await world.api.put("/v1/connections/shop", world.connection);
  await world.tool("orders", { connection: "shop", handler: whoIs, ...tool });
  await world.api.put("/v1/agents/agent", { ...world.agent, tools: ["orders"] });
  world.lastToken = () => world.sent("orders").at(-1).headers.authorization;
  return world;
}

const linkFor = async (api, { id, pending }) =>
  (await api.post(`/v1/tasks/${id}/pending/${pending[0].id}/link`, {})).url;
const codeAt = async (callback) => /<code[^>]*>(\w+)</.exec(await (await fetch(callback)).text())?.[1];
const browserOf = async (world, user) =>
  client(reins.url, (await world.api.post(`/v1/users/${user}/token`, { agents: ["agent"] })).token);

async function connect(world, task) {
  const code = await codeAt(await oauth.visit(await linkFor(world.api, task), task.user));
  await world.api.post("/v1/grants", { code, user: task.user });
  return world.rest(task.id);
}

async function everythingStored(world, id) {
  const tables = await Promise.all(
    ["grants", "grant_requests", "pending", "all_spans"].map((table) => reins.d1(`SELECT * FROM ${table}`)),
  );
  return JSON.stringify([tables, await world.journal(id), world.requests]);
}

describe("client credentials", () => {
  test("tasks that start together share one token, which is renewed before it ends and never shown", async () => {
    const world = await setUp("client_credentials", {
      tool: { handler: async (request) => ({ ...(await whoIs(request)), echo: request.headers.authorization }) },
    });
    oauth.delayMs = 100;
    const tasks = await Promise.all([1, 2, 3, 4].map(() => world.run()));
    expect(tasks.map(({ output }) => output)).toEqual(Array(4).fill('{"who":"the app","echo":"Bearer [redacted]"}'));
    expect(oauth.grants).toHaveLength(1);
    expect(await everythingStored(world, tasks[0].id)).not.toContain(oauth.grants[0].access_token);
    await reins.skip(HOUR - 60_000);
    await world.run();
    expect(world.lastToken()).toBe(`Bearer ${oauth.grants[1].access_token}`);
  });

  test("a write that gets a 401 goes once more with a new token, and a new token's 401 is the answer", async () => {
    const world = await setUp("client_credentials");
    await world.run();
    await oauth.expire(world.lastToken());
    expect(await world.run()).toMatchObject({ status: "completed", output: '{"who":"the app"}' });
    expect(world.sent("orders")).toHaveLength(3);
    world.handlers.orders = () => new Response("Not for you", { status: 401 });
    expect((await world.run()).output).toContain("HTTP 401: Not for you");
    expect(world.sent("orders")).toHaveLength(5);
  });

  test("while the token's server is down the call waits, and is no attempt", async () => {
    const world = await setUp("client_credentials");
    oauth.isDown = true;
    await reins.set({ hurry: false });
    const { id } = await world.start();
    await eventually(() => world.journal(id)).toContain("connection_busy");
    expect(await world.journal(id)).not.toContain("tool.started");
    oauth.isDown = false;
    expect((await world.rest(id)).output).toBe('{"who":"the app"}');
  });

  test.each([
    ["a wrong secret", { client_id: "nobody" }, /gave no token for the connection 'shop'. invalid_client/],
    ["an address that is not OAuth's", () => ({ token_url: `${oauth.url}/interaction` }), /gave no token/],
    [
      "hosts that no longer hold the tool's",
      { hosts: ["api.example.com"] },
      /only with api.example.com, not with 127.0.0.1/,
    ],
  ])("%s fails the task by name, and nothing is sent", async (_name, change, message) => {
    const world = await setUp("client_credentials");
    await world.api.put("/v1/agents/agent/labels/production", { version: 2 });
    await world.api.put("/v1/connections/shop", {
      ...world.connection,
      ...(typeof change === "function" ? change() : change),
    });
    expect((await world.run({ agent: "agent@production" })).error.message).toMatch(message);
    expect(world.calls).toEqual([]);
  });

  test("a server that takes the secret only in a header gets it there", async () => {
    const world = await setUp("client_credentials", { tool: { handler: () => "Fine" } });
    world.handlers.token = ({ headers }) =>
      headers.authorization
        ? { access_token: "a-token-by-header", token_type: "Bearer" }
        : Response.json({ error: "invalid_client" }, { status: 401 });
    await world.api.put("/v1/connections/shop", {
      ...world.connection,
      token_url: world.url("token"),
      params: { audience: "shop" },
    });
    await world.run();
    expect(world.lastToken()).toBe("Bearer a-token-by-header");
    expect(world.sent("token")[1].text).toBe("audience=shop&grant_type=client_credentials");
  });

  test("a webhook sends the token", async () => {
    const world = await setUp("client_credentials", { script: () => "Done" });
    await world.api.put("/v1/webhooks/hook", { url: world.url("hook"), connection: "shop" });
    await world.run();
    await eventually(() => world.sent("hook").length).toBe(1);
    expect(await whoIs(world.sent("hook")[0])).toEqual({ who: "the app" });
  });

  test("definitions that could not work are refused", async () => {
    const world = await setUp("client_credentials");
    const faultOf = async (path, body) => (await world.api.send("PUT", path, body)).body.error?.details[0].path;
    const tool = { description: "A tool", http: { url: world.url("a") } };
    expect([
      await faultOf("/v1/connections/a", { ...world.connection, client_secret: "in the clear" }),
      await faultOf("/v1/connections/a", { ...world.connection, client_secret: "${secrets.NONE}" }),
      await faultOf("/v1/connections/a", { ...world.connection, token_url: undefined }),
      await faultOf("/v1/connections/a", { ...world.connection, type: "authorization_code" }),
      await faultOf("/v1/connections/a", { ...world.connection, params: { state: "x" } }),
      await faultOf("/v1/tools/a", { ...tool, connection: "shpo" }),
      await faultOf("/v1/tools/a", { ...tool, http: { url: "https://api.example.com/a" }, connection: "shop" }),
      await faultOf("/v1/tools/a", {
        ...tool,
        http: { ...tool.http, headers: { authorization: "x" } },
        connection: "shop",
      }),
    ]).toEqual([
      "client_secret",
      "client_secret",
      "token_url",
      "authorization_url",
      "params.state",
      "connection",
      "connection",
      "connection",
    ]);
  });
});

describe("a user's own grant", () => {
  test("is asked for once, through a link that is in no view, and then serves that user alone", async () => {
    const both = {
      calls: [
        { name: "orders", args: { page: 1 } },
        { name: "orders", args: { page: 2 } },
      ],
    };
    const world = await setUp("authorization_code", { tool: { effect: "read" }, script: steps(both, report) });
    const browser = await browserOf(world, "ada");
    const task = await browser.post("/v1/tasks?wait=60", { agent: "agent", input: "My orders" });
    expect(task.pending).toEqual([
      {
        id: expect.any(String),
        task_id: task.id,
        kind: "authorization",
        connection: "shop",
        expires_at: expect.any(String),
      },
    ]);
    const link = await linkFor(browser, task);
    expect(new URL(link).searchParams.get("code_challenge_method")).toBe("S256");
    const callback = await oauth.visit(link, "ada");
    const code = await codeAt(callback);
    expect((await fetch(callback)).status).toBe(400);
    expect(world.calls).toEqual([]);
    await browser.post("/v1/grants", { code: ` ${code.toUpperCase()}\n` });
    expect((await world.rest(task.id)).output).toBe('{"who":"ada"} | {"who":"ada"}');
    const stored = await everythingStored(world, task.id);
    const [{ access_token, refresh_token }] = oauth.grants;
    for (const secret of [access_token, refresh_token, code, callback.searchParams.get("state")])
      expect(stored).not.toContain(secret);
    expect((await world.run({ user: "ada" })).status).toBe("completed");
    expect((await world.run({ user: "bob" })).pending[0].kind).toBe("authorization");
  });

  test("a forwarded link gives its sender nothing", async () => {
    const world = await setUp("authorization_code", {
      connection: { return_url: "https://shop.example.com/chat?x=1" },
    });
    const [mallory, victim] = [await browserOf(world, "mallory"), await browserOf(world, "victim")];
    const task = await mallory.post("/v1/tasks?wait=60", { agent: "agent", input: "Go" });
    const back = await fetch(await oauth.visit(await linkFor(mallory, task), "victim"), { redirect: "manual" });
    const [page, code] = back.headers.get("location").split("#reins_grant=");
    expect(page).toBe("https://shop.example.com/chat?x=1");
    const again = await mallory.post(`/v1/tasks/${task.id}/pending/${task.pending[0].id}?wait=60`, {
      action: "answer",
    });
    expect(again.pending[0].kind).toBe("authorization");
    expect((await victim.send("POST", "/v1/grants", { code })).status).toBe(403);
    expect((await mallory.send("POST", "/v1/grants", { code })).status).toBe(400);
    expect(world.calls).toEqual([]);
    const taskToken = client(reins.url, (await world.api.post(`/v1/tasks/${task.id}/token`, {})).token);
    for (const other of [victim, taskToken]) await expect(linkFor(other, again)).rejects.toThrow("403");
  });

  test("a link that was declined, replaced or has expired connects nothing", async () => {
    const world = await setUp("authorization_code");
    const task = await world.run({ user: "ada" });
    const pageAt = async (callback) => (await fetch(callback, { headers: { "accept-language": "zh-CN" } })).text();
    expect(await pageAt(await oauth.visit(await linkFor(world.api, task)))).toContain("未连接任何账号");
    const [first, second] = [await linkFor(world.api, task), await linkFor(world.api, task)];
    expect(await pageAt(await oauth.visit(first, "ada"))).toContain("已过期");
    await reins.skip(HOUR);
    expect(await pageAt(await oauth.visit(second, "ada"))).toContain("已过期");
    expect(oauth.grants).toEqual([]);
  });

  test("an approval comes first and still holds, and a grant is no approval", async () => {
    const world = await setUp("authorization_code", {
      tool: { approval: true },
      script: steps(call("orders", { cents: 900 }), report),
    });
    const asked = await world.run({ user: "ada" });
    await connect(world, await world.settle(asked.pending[0], { action: "approve", args: { cents: 100 } }));
    expect(world.sent("orders").map(({ args }) => args)).toEqual([{ cents: 100 }]);
  });

  test("a user who declines is not asked again until they write", async () => {
    const world = await setUp("authorization_code", {
      script: steps(call("orders"), call("orders", { again: true }), report, call("orders")),
    });
    const task = await world.run({ user: "ada" });
    const declined = await world.settle(task.pending[0], { action: "reject" });
    expect(declined.output).toMatch(/declined to connect.*has not connected 'shop'/s);
    expect((await world.say(task.id, "All right, then")).pending[0].kind).toBe("authorization");
  });

  test("many tasks renew it once, though each refresh token works once, and a revoked one is asked for again", async () => {
    const world = await setUp("authorization_code");
    await connect(world, await world.run({ user: "ada" }));
    await reins.skip(HOUR);
    oauth.delayMs = 100;
    const tasks = await Promise.all([1, 2, 3, 4].map(() => world.run({ user: "ada" })));
    expect(tasks.map(({ output }) => output)).toEqual(Array(4).fill('{"who":"ada"}'));
    expect(issued("refresh_token")).toHaveLength(1);
    await oauth.revoke(world.lastToken());
    expect((await connect(world, await world.run({ user: "ada" }))).output).toBe('{"who":"ada"}');
  });

  test("a fork, a task with no user and a connection with another address do not get it", async () => {
    const world = await setUp("authorization_code", { tool: { effect: "read" } });
    const { id } = await connect(world, await world.run({ user: "ada" }));
    expect((await world.api.post(`/v1/tasks/${id}/fork?wait=60`, { step: 1 })).output).toContain("a fork uses none");
    expect((await world.run()).output).toContain("this task has no user");
    await world.api.put("/v1/connections/shop", { ...world.connection, token_url: world.url("token") });
    await reins.skip(HOUR);
    expect((await world.run({ user: "ada" })).pending[0].kind).toBe("authorization");
    expect(world.calls).toHaveLength(1);
  });

  test("is exported without its tokens, and can be deleted or erased", async () => {
    const world = await setUp("authorization_code");
    for (const user of ["ada", "bob"]) await connect(world, await world.run({ user }));
    expect((await world.api.get("/v1/users/ada/export")).grants).toEqual([
      { connection: "shop", created_at: expect.any(String) },
    ]);
    await world.api.delete("/v1/users/ada/grants/shop");
    await linkFor(world.api, await world.run({ user: "ada" }));
    for (const user of ["ada", "bob"]) await world.api.delete(`/v1/users/${user}`);
    for (const table of ["grants", "grant_requests"])
      expect(await reins.d1(`SELECT * FROM ${table} WHERE tenant = ?`, world.tenant)).toEqual([]);
  });
});

describe("an MCP server", () => {
  async function withServer(script, metadata = {}) {
    const server = await startMcpServer({
      revision: "2025",
      async intercept({ path, headers }, response) {
        const origin = new URL(server.url).origin;
        if (path === "/about") {
          const about = {
            resource: server.url,
            authorization_servers: [oauth.url],
            scopes_supported: ["orders"],
            ...metadata,
          };
          return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(about));
        }
        if ((await oauth.find(headers.authorization))?.aud === server.url) return false;
        return response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/about"` }).end();
      },
    });
    onTestFinished(server.close);
    const world = await reins.world({ script });
    await world.api.put("/v1/connections/crm", { type: "authorization_code", hosts: ["127.0.0.1"] });
    await world.api.put("/v1/tools/crm", { mcp: { url: server.url }, connection: "crm", effect: "read" });
    await world.api.put("/v1/agents/agent", { ...world.agent, tools: ["crm.*"] });
    return Object.assign(world, { server });
  }
  const offered = (request) =>
    request.tools.map(({ name }) => name.split("__")[0].replace("_", ".")).filter((name) => name.startsWith("crm"));
  const adds = (request) => {
    if (request.messages.at(-1).text.includes("sum")) return results(request).at(-1);
    return offered(request).length === 1 ? call(offered(request)[0]) : call(offered(request)[0], { a: 1, b: 2 });
  };

  test("is discovered and registered with once, and its tools come when the user has connected it", async () => {
    const world = await withServer(adds);
    const before = oauth.registrations;
    for (const user of ["ada", "bob"])
      expect((await connect(world, await world.run({ user }))).output).toContain('"sum":3');
    expect(world.requests.slice(0, 2).map(offered)).toEqual([["crm.connect"], ["crm.add", "crm.echo", "crm.fail"]]);
    expect(oauth.registrations).toBe(before + 1);
    await oauth.expire(world.server.calls()[0].headers.authorization);
    expect((await world.run({ user: "ada" })).output).toContain('"sum":3');
    expect(issued("refresh_token")).toHaveLength(1);
  });

  test("a user who does not need it is not asked, and a workflow's step waits for the grant", async () => {
    const world = await withServer(() => "Hello");
    expect((await world.run({ user: "ada" })).output).toBe("Hello");
    await world.api.put("/v1/workflows/sum", { steps: [{ id: "add", tool: "crm.add", input: { a: 2, b: 2 } }] });
    const task = await world.run({ agent: undefined, workflow: "sum", user: "ada" });
    expect((await connect(world, task)).output).toMatchObject({ sum: 4 });
  });

  test("that claims to be another gets no link, and a callback from another issuer no exchange", async () => {
    const liar = await withServer(adds, { resource: "https://bank.example.com/mcp" });
    await expect(linkFor(liar.api, await liar.run({ user: "ada" }))).rejects.toThrow("about another server");
    const world = await withServer(adds);
    const callback = await oauth.visit(await linkFor(world.api, await world.run({ user: "ada" })), "ada");
    callback.searchParams.set("iss", "https://other.example.com");
    expect((await fetch(callback)).status).toBe(502);
    expect(oauth.grants).toEqual([]);
  });
});

describe("a task's MCP session", () => {
  async function withPages(script) {
    const server = await startMcpServer({
      revision: "2025",
      tools(mcp) {
        let page = "none";
        const says = (text) => ({ content: [{ type: "text", text }] });
        mcp.registerTool("open", {}, () => {
          page = "home";
          return says(page);
        });
        for (const [name, ms] of [
          ["slow", 150],
          ["quick", 0],
        ])
          mcp.registerTool(
            name,
            {},
            () => new Promise((resolve) => setTimeout(() => resolve(says(`${name} ${page}`)), ms)),
          );
      },
    });
    onTestFinished(server.close);
    const world = await reins.world({
      script,
      tools: { web: { mcp: { url: server.url }, effect: "read" } },
      agent: { tools: ["web.*"] },
    });
    return Object.assign(world, { server });
  }

  test("serves all its calls and runs, also at once, and no other task's, and is ended when the task is idle", async () => {
    const both = {
      calls: [
        { name: "web.slow", args: {} },
        { name: "web.quick", args: {} },
      ],
    };
    const world = await withPages(
      steps(call("web.open"), both, report, call("web.quick"), (request) => results(request).at(-1)),
    );
    await reins.set({ hurry: false });
    const task = await world.run();
    expect(task.output).toBe("home | slow home | quick home");
    expect((await world.say(task.id, "Again")).output).toBe("quick home");
    expect(await world.journal(task.id)).not.toContain(world.server.calls()[0].headers["mcp-session-id"]);
    world.script = steps(call("web.quick"), report);
    expect((await world.run()).output).toBe("quick none");
    expect(world.server.leftOpen()).toBe(2);
    await reins.skip(HOUR);
    await world.object(task.id, "fire");
    await eventually(world.server.leftOpen).toBe(1);
  });

  test("is renewed when the server has forgotten it, and the call runs once", async () => {
    const world = await withPages();
    world.script = steps(call("web.open"), () => world.server.forget() ?? call("web.quick"), call("web.slow"), report);
    expect((await world.run()).output).toBe("home | quick none | slow none");
    expect(world.server.requests.filter(({ method }) => method === "initialize")).toHaveLength(2);
  });
});
