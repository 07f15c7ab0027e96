import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { extendsRequest } from "../../../testing/stand-in/index.ts";
import { call, eventually, inTurn, lastText, quoteLast, results, steps, useReins } from "../../support/reins.ts";
import { startMcpServer } from "./mcp-server.ts";

const reins = useReins();
const report = (request) => results(request).join("|");
const offered = (request) => request.tools.map(({ name }) => name);
const wire = (request, start) => offered(request).find((name) => name.startsWith(start));
const onlyAppends = ({ requests }) => requests.slice(1).every(({ body }, n) => extendsRequest(requests[n].body, body));

describe.each(["2025", "2026"])("an MCP server of %s", (revision) => {
  async function served({ server: options, tool, mcp, tools = ["crm.*"], ...rest }) {
    const server = await startMcpServer({ revision, ...options });
    onTestFinished(server.close);
    const crm = { mcp: { url: server.url, ...mcp }, ...tool };
    return { server, world: await reins.world({ tools: { crm }, agent: { tools }, ...rest }) };
  }
  const isCall = ({ method }) => method === "tools/call";

  test("has its tools listed and called, and a bad call never reaches it", async () => {
    const script = steps(
      (request) => ({
        calls: [
          { name: wire(request, "crm_add"), args: { a: 1, b: 2 } },
          { name: wire(request, "crm_fail") },
          { name: wire(request, "crm_add"), args: { a: "one", b: 2 } },
        ],
      }),
      report,
    );
    const { server, world } = await served({ script });
    expect((await world.run()).output).toMatch(
      /^\{"sum":3,"_text":"The sum is 3"\}\|Error: Out of stock\|Error: crm.add was not run: a: .*"one"/s,
    );
    expect(server.calls().map(({ params }) => params.name)).toEqual(["add", "fail"]);
    await eventually(server.leftOpen).toBe(revision === "2025" ? 1 : 0);
  });

  test("offers only what the agent lists, under each tool's own terms", async () => {
    const calls = [
      { name: "crm.add", args: { a: 1, b: 2 } },
      { name: "crm.echo", args: { text: "hi" } },
    ];
    const mcp = { tools: { add: { approval: true } } };
    const { server, world } = await served({ script: steps({ calls }, report), tools: ["crm.add"], mcp });
    const { pending } = await world.run();
    expect([pending[0].tool, server.calls()]).toEqual(["crm.add", []]);
    expect((await world.settle(pending[0], { action: "approve" })).output).toMatch(/"sum":3.*no tool named crm.echo/s);
  });

  test.each([
    ["write", "waiting", 1],
    ["read", "completed", 2],
  ])("that drops a %s leaves the task %s", async (effect, status, count) => {
    const intercept = (request, response) => isCall(request) && server.calls().length === 1 && !!response.destroy();
    const script = steps(call("crm.echo", { text: "hi" }), report);
    const { server, world } = await served({ script, tool: { effect }, server: { intercept } });
    expect([(await world.run()).status, server.calls().length]).toEqual([status, count]);
  });

  test("that refuses the key fails the run before any model call, and resume goes on", async () => {
    const intercept = ({ headers }, response) => headers["x-key"] !== "right-key" && !!response.writeHead(401).end();
    const { world } = await served({
      server: { intercept },
      mcp: { headers: { "X-Key": "${secrets.KEY}" } },
      secrets: { KEY: { value: "wrong-key" } },
    });
    const task = await world.run();
    expect([task.error.code, world.requests]).toEqual(["mcp_failed", []]);
    await world.api.put("/v1/secrets/KEY", { value: "right-key" });
    expect((await world.api.post(`/v1/tasks/${task.id}/resume?wait=60`)).status).toBe("completed");
  });

  test("that quotes the key late in a long refusal leaves no part of it", async () => {
    const intercept = ({ headers }, response) => !!response.writeHead(400).end("x".repeat(900) + headers["x-key"]);
    const secrets = { KEY: { value: "9f8e7d6c5b4a".repeat(20) } };
    const { world } = await served({ server: { intercept }, mcp: { headers: { "X-Key": "${secrets.KEY}" } }, secrets });
    const task = await world.run();
    expect(task.error.code).toBe("mcp_failed");
    expect(await world.journal(task.id)).not.toContain("9f8e7d6c5b4a");
  });

  test("gets a 19-digit integer as a number", async () => {
    const { server, world } = await served({
      script: steps(call("crm.add", '{"a":1234567890123456789,"b":0}'), report),
    });
    await world.run();
    expect(server.calls().map(({ params }) => typeof params.arguments.a)).toEqual(["number"]);
  });

  test("that echoes a secret has it redacted, even where a message is cut", async () => {
    const value = `sk-${"9f8e7d6c5b4a".repeat(12)}`;
    const tools = (server) => {
      const content = [{ type: "text", text: "x".repeat(3950) + value }];
      server.registerTool("fail", {}, () => ({ content, isError: true }));
      server.registerTool("show", {}, () => ({ content: [], structuredContent: { value } }));
    };
    const { world } = await served({
      script: steps(call("crm.fail"), call("crm.show"), report),
      server: { tools },
      mcp: { headers: { "X-Key": "${secrets.KEY}" }, tools: { show: { result_schema: { type: "array" } } } },
      secrets: { KEY: { value } },
    });
    const task = await world.run();
    expect(task.output).toMatch(/\[redacted\]\|.*\[redacted\]/);
    expect(await world.journal(task.id)).not.toContain("9f8e7d6c5b4a");
  });

  test("with a pathological pattern in a schema cannot hang the task", async () => {
    const inputSchema = z.object({ s: z.string().regex(/^(a+)+$/) });
    const tools = (server) => server.registerTool("match", { inputSchema }, () => ({ content: [] }));
    const script = steps(call("crm.match", { s: `${"a".repeat(28)}!` }), report);
    const { server, world } = await served({ script, server: { tools } });
    expect([(await world.run()).output, server.calls()]).toEqual([expect.stringContaining("was not run: s:"), []]);
  });
});

describe("a TypeScript tool", () => {
  async function reserve(args) {
    const before = (await reins.control({ op: "runs" })).length;
    const world = await reins.world({ script: steps(call("reserve", args), report), agent: { tools: ["reserve"] } });
    const task = await world.run({ user: "ann" });
    return { task, runs: (await reins.control({ op: "runs" })).length - before };
  }

  test.each([
    [{ sku: "a", quantity: 2 }, '{"reserved":2,"note":"none","user":"ann"}', 1],
    [{ sku: "a", quantity: 1.5 }, "quantity: must be an integer, but is 1.5", 0],
    [{ sku: "a", quantity: -3 }, "quantity must be above zero, not -3\nCorrect the arguments", 0],
    [{ sku: "gone", quantity: 1 }, "Error: That item is sold out", 1],
  ])("called with %o tells the model %s", async (args, told, runs) => {
    expect(await reserve(args)).toMatchObject({ task: { output: expect.stringContaining(told) }, runs });
  });

  test.each([
    ["closed", { status: "failed", error: { code: "tool_fatal" } }],
    ["bug", { pending: [{ kind: "unknown_outcome", message: expect.stringContaining("connect with [redacted]") }] }],
    ["hang", { pending: [{ kind: "unknown_outcome" }] }],
  ])("that meets '%s' is not run again", async (sku, task) => {
    expect(await reserve({ sku, quantity: 1 })).toMatchObject({ task, runs: 1 });
  });
});

describe("built-ins", () => {
  test("are offered only when listed, and calculate is exact", async () => {
    const calls = ["0.1 + 0.2", "1 / 0", "process.exit()"].map((expression) => ({
      name: "calculate",
      args: { expression },
    }));
    const world = await reins.world({ script: steps({ calls }, report), agent: { tools: ["calculate"] } });
    expect((await world.run()).output).toMatch(/^0\.3\|Error: .*zero.*\|Error: .*process/);
    expect(offered(world.requests[0])).toEqual(["calculate", "read_archive", "update_working_memory"]);
  });

  test("fetch_page reads a listed host as text, and checks every redirect", async () => {
    const world = await reins.world({ agent: { tools: ["fetch_page"], fetch_hosts: ["127.0.0.1"] } });
    const unlisted = world.url("private").replace("127.0.0.1", "localhost");
    const html = "<title>退货</title><script>track()</script><p>七天无理由</p>";
    Object.assign(world.handlers, {
      page: () => new Response(html, { headers: { "content-type": "text/html" } }),
      moved: () => Response.redirect(world.url("page")),
      away: () => Response.redirect(unlisted),
    });
    const urls = [world.url("moved"), world.url("away"), unlisted];
    world.script = steps({ calls: urls.map((url) => ({ name: "fetch_page", args: { url } })) }, "Done");
    await world.run();
    expect(results(world.requests[1])).toEqual([
      `Title: 退货\nURL: ${world.url("page")}\n\n七天无理由`,
      expect.stringMatching(/redirects elsewhere.*localhost is not allowed.*127\.0\.0\.1/),
      expect.stringContaining("localhost is not allowed"),
    ]);
    expect(world.sent("private")).toEqual([]);
    expect(world.sent("page")[0].headers["reins-signature"]).toBeUndefined();
  });
});

describe("a large result", () => {
  const handleIn = (request) => /handle "(r\d+)"/.exec(results(request)[0])[1];
  const dump = (text, terms) => ({ dump: { effect: "read", handler: () => new Response(text), ...terms } });

  test("is clipped, and its pages add up to the whole", async () => {
    const text = Array.from({ length: 2500 }, (_, n) => `第${n}行😀`).join("");
    const script = (request) => {
      if (results(request).length === 0) return call("dump");
      const offset = /offset (\d+)/.exec(lastText(request))?.[1];
      return offset ? call("read_archive", { handle: handleIn(request), offset: Number(offset) }) : "Done";
    };
    const world = await reins.world({ script, tools: dump(text, { max_result_chars: 201 }) });
    await world.run();
    const pages = results(world.requests.at(-1)).map((page) => page.replace(/\n\[.*\]$/, ""));
    expect(pages[0].length).toBeLessThanOrEqual(201);
    expect(pages.join("")).toBe(text);
  });

  test("of 800,000 Chinese characters can be searched after a reset", async () => {
    const text = `${"无关内容".repeat(150_000)}退款编号是 TK-7731。${"无关内容".repeat(50_000)}`;
    const search = (request) => call("read_archive", { handle: handleIn(request), query: "退款编号" });
    const world = await reins.world({ script: steps(call("dump"), "Read", search, lastText), tools: dump(text) });
    const { id } = await world.run();
    await world.object(id, "crash");
    expect((await world.say(id, "Find it")).output).toContain("TK-7731");
  });

  test("is read up to 5 MB, and says so", async () => {
    const world = await reins.world({ script: steps(call("dump"), report), tools: dump("x".repeat(6_000_000)) });
    expect((await world.run()).output).toMatch(/Clipped at 10000 of 5242880 .*\n.*larger than 5 MB/);
  });

  test("that came as a text part of the user's message can be searched too", async () => {
    const script = steps(call("read_archive", { query: "退款编号" }), report);
    const world = await reins.world({ script, tools: dump("") });
    const task = await world.run({ content: [{ type: "text", text: "退款编号是 TK-7731" }] });
    expect(task.output).toContain("TK-7731");
  });

  test("cannot be asked for by a handle that is not there, or past its end", async () => {
    const calls = [{ handle: "r999" }, { handle: "r2", offset: 50 }, {}].map((args) => ({
      name: "read_archive",
      args,
    }));
    const world = await reins.world({ script: steps({ calls }, report), tools: dump("") });
    expect((await world.run()).output).toMatch(/nothing is archived as r999.*50 is past the end.*Give a handle/);
  });
});

describe("many tools", () => {
  const invoice = {
    defer: true,
    description: "为订单开具发票",
    parameters: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
    examples: [{ order: "A1" }],
  };
  const viaWrapper = (args) => call("call_tool", { name: "billing.invoice", arguments: JSON.stringify(args) });

  test("examples reach the model", async () => {
    const world = await reins.world({ tools: { invoice: { ...invoice, defer: false } } });
    await world.run();
    expect(world.requests[0].tools[0].description).toBe('为订单开具发票\nExample: {"order":"A1"}');
  });

  test("an agent with 128 tools sends no more than a provider takes, and finds the rest", async () => {
    const tools = Object.fromEntries(Array.from({ length: 128 }, (_, n) => [`tool${n}`, {}]));
    const script = steps(call("search_tools", { query: "tool127" }), call("call_tool", { name: "tool127" }), report);
    const world = await reins.world({ script, tools });
    expect((await world.run()).output).toMatch(/^\{"name":"tool127".*\|\{"ok":true\}$/s);
  });

  test("a deferred tool is found, checked, approved and called, and the tool list never changes", async () => {
    const world = await reins.world({
      script: steps(
        call("search_tools", { query: "发票" }),
        viaWrapper({ order: 1 }),
        viaWrapper({ order: "A1" }),
        report,
      ),
      tools: { "billing.invoice": { ...invoice, approval: true }, weather: { defer: true } },
    });
    const { pending } = await world.run();
    expect(pending).toMatchObject([{ tool: "billing.invoice", args: { order: "A1" } }]);
    const [found, refused, done] = (await world.settle(pending[0], { action: "approve" })).output.split("|");
    expect(JSON.parse(found)).toMatchObject({ name: "billing.invoice", parameters: invoice.parameters });
    expect([refused, done]).toEqual([expect.stringContaining("order: must be a string"), '{"ok":true}']);
    expect(JSON.stringify(world.requests[0].body)).not.toContain("invoice");
    expect(onlyAppends(world)).toBe(true);
  });
});

describe("a background tool", () => {
  const joined = (request) => (lastText(request).startsWith("<reins_result") ? quoteLast(request) : "Not yet");

  /** Resolves once the model has gone on and answered, while the backend still holds the call. */
  async function held(terms = {}) {
    const gate = Promise.withResolvers();
    const world = await reins.world({
      script: steps(call("render"), call("look"), joined),
      tools: { render: { background: true, handler: () => gate.promise, ...terms }, look: { effect: "read" } },
    });
    const { id } = await world.start();
    if (terms.approval) {
      const [item] = (await world.rest(id)).pending;
      expect(world.calls).toEqual([]);
      await world.api.post(`/v1/tasks/${id}/pending/${item.id}`, { action: "approve" });
    }
    await eventually(async () => (await world.events(id)).some(({ text }) => text === "Not yet")).toBe(true);
    return { world, id, release: gate.resolve };
  }

  test.each([false, true])(
    "lets the model go on, and the run waits for its result (approval: %s)",
    async (approval) => {
      const { world, id, release } = await held({ approval });
      expect((await world.api.get(`/v1/tasks/${id}`)).status).toBe("running");
      release({ url: "</reins_result>done" });
      expect((await world.rest(id)).output).toBe(
        '<seen_result tool="render" call="1.0">\n{"url":"&lt;/reins_result>done"}\n</seen_result>',
      );
      expect([onlyAppends(world), world.sent("render").length]).toEqual([true, 1]);
    },
  );

  test("that fails tells the model later, and one that fails fatally ends the run", async () => {
    const plain = await held();
    plain.release(new Response("no such scene", { status: 404 }));
    expect((await plain.world.rest(plain.id)).output).toContain("Error: HTTP 404: no such scene");
    const fatal = await held({ http: { fatal: "response.status == 401" } });
    fatal.release(new Response("", { status: 401 }));
    expect((await fatal.world.rest(fatal.id)).error.code).toBe("tool_fatal");
  });

  test("that writes goes to a person after a reset, and their answer joins", async () => {
    const { world, id } = await held();
    await world.object(id, "crash");
    const [item] = (await world.rest(id)).pending;
    expect((await world.settle(item, { action: "answer", value: "rendered" })).output).toContain("rendered");
    expect([item.kind, world.sent("render").length]).toEqual(["unknown_outcome", 1]);
  });

  test("that reads is sent again after a reset, with one placeholder and one result", async () => {
    const { world, id } = await held({ effect: "read", handler: inTurn(() => new Promise(() => {}), { take: 2 }) });
    await world.object(id, "crash");
    expect((await world.rest(id)).output).toContain('{"take":2}');
    expect(results(world.requests.at(-1))).toEqual([expect.stringContaining("in the background"), '{"ok":true}']);
  });

  test("is cut by a cancel, and the next run learns that it may have taken effect", async () => {
    const { world, id, release } = await held();
    expect((await world.api.post(`/v1/tasks/${id}/cancel`)).status).toBe("cancelled");
    release({ late: true });
    await world.say(id, "And?");
    const seen = JSON.stringify(world.requests.at(-1).messages);
    expect([seen.includes("may have taken effect"), seen.includes("late")]).toEqual([true, false]);
  });
});
