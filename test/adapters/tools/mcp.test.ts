import { fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { callMcpTool, listMcpTools } from "../../../src/adapters/tools/mcp/requests.ts";
import { MAX_RESULT_BYTES } from "../../../src/core/tools/attempt.ts";
import { startMcpServer } from "./mcp-server.ts";

async function start(options) {
  const server = await startMcpServer(options);
  onTestFinished(server.close);
  const controller = new AbortController();
  const target = { url: new URL(server.url), headers: { Authorization: "Bearer k" }, signal: controller.signal };
  return { ...server, controller, target, call: (name, args = {}, schema) => callMcpTool(target, name, args, schema) };
}

/** Answers one method in place of the server. */
const on = (method, answer) => (request, response) => {
  if (request.method === method) answer(response, request);
  return request.method === method;
};
const status = (code, headers) => (response) => response.writeHead(code, headers).end("no");
const rpc = (reply) => (response, request) => {
  const body = typeof reply === "function" ? reply(request) : reply;
  response.writeHead(200, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: request.id, ...body }));
};
const stream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });
const returning = (result) => (server) => server.registerTool("tool", {}, () => result);
const listing = (result) => ({ result: { resultType: "complete", ttlMs: 0, cacheScope: "private", ...result } });

describe.each(["2025", "2026"])("a %s server", (revision) => {
  test("lists its tools and leaves nothing open", async () => {
    const server = await start({ revision });
    const { tools } = await listMcpTools(server.target);
    expect(tools.map(({ name }) => name)).toEqual(["add", "echo", "fail"]);
    expect(tools[0]).toMatchObject({ description: "Adds two numbers", parameters: { required: ["a", "b"] } });
    expect(server.requests.length).toBeLessThanOrEqual(5);
    await expect.poll(server.leftOpen).toBe(0);
  });

  test("runs a call in few requests, each with the headers", async () => {
    const server = await start({ revision });
    expect(await server.call("add", { a: 1, b: 2 })).toEqual({
      kind: "done",
      value: { sum: 3, _text: "The sum is 3" },
    });
    const handshake = ["server/discover", "initialize", "notifications/initialized"];
    expect(server.requests.map(({ method }) => method)).toEqual(
      revision === "2025" ? [...handshake, "tools/call", "DELETE"] : ["server/discover", "tools/call"],
    );
    expect(server.requests.every(({ headers }) => headers.authorization === "Bearer k")).toBe(true);
    await expect.poll(server.leftOpen).toBe(0);
  });

  test.each([
    [{ n: [1] }, ['{ "n": [1] }', "[1]", "1"], { n: [1] }],
    [{ result: "好" }, ["好"], { result: "好" }],
    [{ n: 1 }, ["1", "Two more are hidden"], { n: 1, _text: "Two more are hidden" }],
    [{ n: 1 }, [{ type: "resource_link", uri: "file:///b", name: "b" }], { n: 1, _text: "[resource b: file:///b]" }],
  ])("gives the structure %j with what %j adds to it", async (structuredContent, texts, value) => {
    const content = texts.map((text) => (text.type ? text : { type: "text", text }));
    const { call } = await start({ revision, tools: returning({ content, structuredContent }) });
    expect((await call("tool")).value).toEqual(value);
  });

  test.each(["application/json", "text/event-stream"])("keeps a long integer's digits in %s", async (type) => {
    const intercept = on("tools/call", (response, { id }) => {
      const result = '{"resultType":"complete","content":[],"structuredContent":{"order_id":7351902846150283917}}';
      const message = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`;
      response.writeHead(200, { "content-type": type }).end(type.startsWith("text") ? `data: ${message}\n\n` : message);
    });
    const { call } = await start({ revision, intercept });
    expect((await call("add")).value).toEqual({ order_id: "7351902846150283917" });
  });

  test("gives text as it is and names what is not text", async () => {
    const content = [
      { type: "text", text: "你好" },
      { type: "image", data: "AAAA", mimeType: "image/png" },
      { type: "resource", resource: { uri: "file:///a", text: "inside" } },
      { type: "resource_link", uri: "file:///b", name: "b" },
    ];
    const { call } = await start({ revision, tools: returning({ content }) });
    expect((await call("tool")).value).toBe("你好\n[image (image/png), not shown]\ninside\n[resource b: file:///b]");
  });

  test("a failing tool, bad arguments and an unknown tool are errors", async () => {
    const { call } = await start({ revision });
    expect(await call("fail")).toEqual({ kind: "error", message: "Out of stock" });
    expect(await call("add", { a: "x" })).toEqual({ kind: "error", message: expect.stringContaining("number") });
    expect(await call("nope")).toEqual({ kind: "error", message: expect.stringContaining("nope") });
  });

  test.each([
    ["a 500", status(500), { kind: "unanswered" }],
    ["a 503", status(503, { "retry-after": "2" }), { kind: "unanswered", retry_after_ms: 2000 }],
    ["a reset", (response) => response.destroy(), { kind: "unanswered" }],
    ["a stream that ends early", (response) => stream(response).end(": hi\n\n"), { kind: "unanswered" }],
    [
      "a stream that breaks",
      (response) => stream(response).write(": hi\n\n", () => response.destroy()),
      { kind: "unanswered" },
    ],
    ["an internal error", rpc({ error: { code: -32603, message: "oops" } }), { kind: "unanswered" }],
    ["an error of the server's own", rpc({ error: { code: -32001, message: "timeout" } }), { kind: "unanswered" }],
    ["a malformed result", rpc({ result: { resultType: "complete", content: 7 } }), { kind: "unanswered" }],
    ["a web page", status(200, { "content-type": "text/html" }), { kind: "unanswered" }],
    ["a redirect", status(307, { location: "/other" }), { kind: "unanswered" }],
    ["a 429", status(429, { "retry-after": "3" }), { kind: "busy", retry_after_ms: 3000 }],
    ["a 404", status(404), { kind: revision === "2025" ? "busy" : "error" }],
    ["a 401", status(401), { kind: "error" }],
    ["a header mismatch", rpc({ error: { code: -32020, message: "headers" } }), { kind: "error" }],
  ])("after %s the call is not sent again", async (_name, answer, expected) => {
    const server = await start({ revision, intercept: on("tools/call", answer) });
    expect(await server.call("echo", { text: "a" })).toMatchObject(expected);
    expect(server.calls()).toHaveLength(1);
    await expect.poll(server.leftOpen).toBe(0);
  });

  test.each([
    ["a 503", status(503), { kind: "busy" }],
    ["a 429", status(429, { "retry-after": "1" }), { kind: "busy", retry_after_ms: 1000 }],
    ["a reset", (response) => response.destroy(), { kind: "busy" }],
    ["a 401", status(401), { kind: "error", message: expect.stringContaining("mcp.headers") }],
    ["a 404", status(404), { kind: "error" }],
    ["a web page", status(200, { "content-type": "text/html" }), { kind: "error" }],
    [
      "a redirect",
      status(307, { location: "/other" }),
      { kind: "error", message: expect.stringContaining("redirect") },
    ],
  ])("%s in the handshake means that nothing happened", async (_name, answer, expected) => {
    const server = await start({ revision, intercept: (_request, response) => Boolean(answer(response)) });
    expect(await server.call("echo")).toMatchObject(expected);
    expect(await listMcpTools(server.target)).toMatchObject(expected);
    expect(server.calls()).toEqual([]);
  });

  test("a timeout while the tool runs is unanswered, and still ends the session", async () => {
    const hang = () => new Promise(() => server.controller.abort());
    const server = await start({ revision, tools: (mcp) => mcp.registerTool("slow", {}, hang) });
    expect(await server.call("slow")).toEqual({ kind: "unanswered", message: expect.stringContaining("in time") });
    await expect.poll(server.leftOpen).toBe(0);
  });

  test("a timeout in the handshake is busy, and an earlier one sends nothing", async () => {
    const server = await start({ revision, intercept: on("server/discover", () => server.controller.abort()) });
    expect((await server.call("echo")).kind).toBe("busy");
    expect((await server.call("echo")).kind).toBe("busy");
    expect(server.requests).toHaveLength(1);
    await expect.poll(server.leftOpen).toBe(0);
  });

  test("a huge result is cut and says so", async () => {
    const content = [{ type: "text", text: "x".repeat(MAX_RESULT_BYTES + 1000) }];
    const server = await start({ revision, tools: returning({ content }) });
    const { kind, truncated, value } = await server.call("tool");
    expect([kind, truncated]).toEqual(["done", true]);
    expect(value.slice(0, 100)).toContain("xxxx");
    expect(value.length).toBeLessThan(MAX_RESULT_BYTES);
    await expect.poll(server.leftOpen).toBe(0);
  });

  test("a flood that holds no result is not taken for one", async () => {
    const flood = (response) => stream(response).write(`: ${"x".repeat(1000)}\n\n`.repeat(6000));
    const { call } = await start({ revision, intercept: on("tools/call", flood) });
    expect(await call("echo")).toEqual({ kind: "unanswered", message: expect.stringContaining("bytes") });
  });

  test("follows the pages of a list", async () => {
    const tool = (name) => ({ name, inputSchema: { type: "object" } });
    const pages = ({ params }) =>
      listing(params?.cursor ? { tools: [tool("b")] } : { tools: [tool("a")], nextCursor: "2" });
    const { target } = await start({ revision, intercept: on("tools/list", rpc(pages)) });
    expect((await listMcpTools(target)).tools.map(({ name }) => name)).toEqual(["a", "b"]);
  });

  test("a list that never ends is refused", async () => {
    const { target } = await start({
      revision,
      intercept: on("tools/list", rpc(listing({ tools: [], nextCursor: "1" }))),
    });
    expect(await listMcpTools(target)).toEqual({ kind: "error", message: expect.stringContaining("20 pages") });
  });
});

test("on a 2025 server, one odd tool does not hide the others", async () => {
  const tools = [7, { name: "bare" }, { name: "untyped", inputSchema: { properties: {} } }];
  const { target } = await start({ revision: "2025", intercept: on("tools/list", rpc(listing({ tools }))) });
  expect((await listMcpTools(target)).tools).toEqual([
    { name: "bare", description: "", parameters: { type: "object" } },
    { name: "untyped", description: "", parameters: { type: "object", properties: {} } },
  ]);
});

test("a 2025 stream that breaks is resumed without a second call", async () => {
  const intercept = (request, response) => {
    const answer = { jsonrpc: "2.0", id: server.calls()[0]?.id, result: { content: [{ type: "text", text: "late" }] } };
    if (request.method === "tools/call") stream(response).end("id: 1\nretry: 1\ndata:\n\n");
    if (request.method === "GET") stream(response).end(`id: 2\ndata: ${JSON.stringify(answer)}\n\n`);
    return response.writableEnded;
  };
  const server = await start({ revision: "2025", intercept });
  expect(await server.call("echo")).toEqual({ kind: "done", value: "late" });
  expect(server.calls()).toHaveLength(1);
});

test("a 2026 tool that asks for input is an error, and is not called again", async () => {
  const server = await start({ revision: "2026", tools: returning(inputRequired({ requestState: "again" })) });
  expect(await server.call("tool")).toEqual({ kind: "error", message: expect.stringContaining("more input") });
  expect(server.calls()).toHaveLength(1);
});

test("a 2026 tool gets the headers that its schema asks for", async () => {
  const schema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  const tools = (mcp) => mcp.registerTool("tool", { inputSchema: fromJsonSchema(schema) }, () => ({ content: [] }));
  const server = await start({ revision: "2026", tools });
  expect((await server.call("tool", { region: "eu" })).kind).toBe("error");
  expect((await server.call("tool", { region: "eu" }, schema)).kind).toBe("done");
  expect(server.calls().map(({ headers }) => headers["mcp-param-region"])).toEqual([undefined, "eu"]);
});

test("a tool that runs only as one of MCP's tasks is not offered", async () => {
  const tools = ["required", "optional"].map((taskSupport) => ({
    name: taskSupport,
    inputSchema: { type: "object" },
    execution: { taskSupport },
  }));
  const { target } = await start({ revision: "2025", intercept: on("tools/list", rpc({ result: { tools } })) });
  expect((await listMcpTools(target)).tools.map(({ name }) => name)).toEqual(["optional"]);
});

test("a long integer in a listed schema keeps its digits", async () => {
  const order = '{"type":"integer","const":7351902846150283917,"maximum":9223372036854775807}';
  const tools = `[{"name":"find","inputSchema":{"type":"object","properties":{"order":${order}}}}]`;
  const intercept = on("tools/list", (response, { id }) =>
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(`{"jsonrpc":"2.0","id":${id},"result":{"tools":${tools}}}`),
  );
  const listed = await listMcpTools((await start({ revision: "2025", intercept })).target);
  expect(listed.tools[0].parameters.properties.order).toEqual({
    type: "integer",
    const: "7351902846150283917",
    maximum: 2 ** 63,
  });
});
