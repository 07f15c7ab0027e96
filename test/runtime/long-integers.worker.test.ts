// An integer that a double would round, on each path that JSON takes. Bodies are text, since JavaScript would round it too.
import { describe, expect, test } from "vitest";
import { ReinsClient } from "../../client/index.ts";
import { visitor } from "../support/chat.ts";
import { deliveries, trigger } from "../support/hooks.ts";
import { call, eventually, lastText, results, steps, useReins } from "../support/reins.ts";

const reins = useReins();
const [ID, NEXT] = ["7351902846150283917", "7351902846150283918"];
const ORDER = `{"order":${ID}}`;
/** As Reins holds and shows it. */
const HELD = { order: ID };
const schema = { type: "object", properties: { order: { type: "integer", format: "int64" } }, required: ["order"] };
const pay = { parameters: schema };
const report = (request) => results(request).join("|");
const bodies = (world, name = "pay") => world.sent(name).map(({ text }) => text);

describe("a model's call sends the number", () => {
  const text = { tool_protocol: "text" };
  const inJson = { ...text, profile: "vllm" };
  const raw = (...events) => ({ raw: events.map((each) => JSON.stringify(each).replace('"ORDER"', ORDER)) });
  const asObject = { index: 0, id: "c1", function: { name: "pay", arguments: "ORDER" } };
  const item = { type: "function_call", id: "f1", call_id: "c1", name: "pay", arguments: "ORDER" };
  const block = { type: "tool_use", id: "toolu_1", name: "pay", input: "ORDER" };

  test.each([
    ["over Chat", {}, call("pay", ORDER)],
    ["over Responses", { api: "responses" }, call("pay", ORDER)],
    ["over Messages", { api: "messages" }, call("pay", ORDER)],
    ["as an object over Chat", {}, raw({ choices: [{ delta: { tool_calls: [asObject] }, finish_reason: "stop" }] })],
    [
      "as an object over Responses",
      { api: "responses" },
      raw({ type: "response.completed", response: { status: "completed", output: [item] } }),
    ],
    [
      "as Claude's whole input",
      { api: "messages" },
      raw({ type: "message", content: [block], stop_reason: "tool_use" }),
    ],
    ["with a trailing comma", {}, call("pay", `{"order":${ID},}`)],
    ["with a bare key", {}, call("pay", `{order: ${ID}}`)],
    ["encoded twice", {}, call("pay", JSON.stringify(ORDER))],
    ["in quotes", {}, call("pay", HELD)],
    ["in tags", text, `<tool_call>{"name":"pay","arguments":${ORDER}}</tool_call>`],
    ["in XML", text, `<function=pay><parameter=order>${ID}</parameter></function>`],
    ["in ReAct", text, `Action: pay\nAction Input: ${ID}\n`],
    ["in a JSON reply", inJson, `{"thought":"Pay","name":"pay","arguments":${ORDER}}`],
  ])("%s", async (_name, model, reply) => {
    const world = await reins.world({ script: steps(reply, "Done"), tools: { pay }, model });
    expect([(await world.run()).output, bodies(world)]).toEqual(["Done", [ORDER]]);
  });

  test.each([
    ["alone", {}, ORDER],
    ["in a sentence", {}, `Here it is: ${ORDER}`],
    ["in a JSON reply", inJson, `{"thought":"Easy","answer":${ORDER}}`],
  ])("and structured output keeps the digits, %s", async (_name, model, reply) => {
    const world = await reins.world({ script: () => reply, tools: { pay }, model, agent: { output_schema: schema } });
    expect((await world.run()).output).toEqual(HELD);
  });
});

test("a definition's choices and rules tell it from the next integer", async () => {
  const script = steps(call("pay", `{"order":${NEXT}}`), call("pay", ORDER), report);
  const world = await reins.world({ script, tools: { pay } });
  const definition = `{"description": "Pays", "http": {"url": "${world.url("pay")}"}, "approval": "args.order == ${ID}",
    "parameters": {"type": "object", "properties": {"order": {"type": "integer", "enum": [${ID}]}}}}`;
  await world.api.put("/v1/tools/pay", definition);
  const { pending } = await world.run();
  expect([pending[0].args, bodies(world)]).toEqual([HELD, []]);
  expect((await world.settle(pending[0], { action: "approve" })).output).toContain(`must be "${ID}", but is "${NEXT}"`);
  expect(bodies(world)).toEqual([ORDER]);
});

test("input, metadata, messages, edited arguments and a client's result keep it", async () => {
  const world = await reins.world({
    script: steps(call("pay", { order: 1 }), call("look"), report, "Done"),
    tools: {
      pay: { ...pay, approval: true, http: { query: { shop: "${metadata.order}" } } },
      look: { client: true, result_schema: schema },
    },
    agent: { input_schema: schema },
  });
  const started = await world.api.post("/v1/tasks?wait=60", `{"agent":"agent","input":${ORDER},"metadata":${ORDER}}`);
  expect(lastText(world.requests[0])).toContain(ID);
  const edited = await world.settle(started.pending[0], `{"action":"approve","args":${ORDER}}`);
  expect([bodies(world), world.sent("pay")[0].url.search]).toEqual([[ORDER], `?shop=${ID}`]);
  const { output } = await world.settle(edited.pending[0], `{"action":"answer","value":{"order":${NEXT}}}`);
  expect(output).toContain(NEXT);
  await world.api.post(`/v1/tasks/${started.id}/messages?wait=60`, `{"input":${ORDER}}`);
  expect(lastText(world.requests.at(-1))).toContain(ID);
  const client = new ReinsClient({ url: reins.url, key: world.api.key });
  expect((await client.tasks.get(started.id)).metadata).toEqual(HELD);
});

test("a workflow carries it from its input and a signal to a tool, its output and a webhook", async () => {
  const world = await reins.world({ tools: { pay } });
  world.handlers.hook = () => new Response(ORDER);
  const ok = `response.body.order == ${ID} && response.body.order != ${NEXT}`;
  await world.api.put("/v1/webhooks/hook", { url: world.url("hook"), events: ["task.completed"], ok });
  await world.api.put("/v1/workflows/flow", {
    input_schema: schema,
    output_schema: schema,
    steps: [
      { id: "paid", wait: { signal: "paid:${input.order}" } },
      { id: "pay", tool: "pay", when: "steps.paid.output == input", input: "${steps.paid.output}" },
    ],
    output: { order: "${int(input.order) + 1}" },
  });
  const { id } = await world.api.post("/v1/tasks?wait=60", `{"workflow":"flow","input":${ORDER}}`);
  await world.api.post(`/v1/tasks/${id}/signals`, `{"name":"paid:${ID}","value":${ORDER}}`);
  await eventually(async () => (await deliveries(world)).map(({ status }) => status)).toEqual(["delivered"]);
  expect([bodies(world), world.sent("hook")[0].args.data.output]).toEqual([[ORDER], { order: NEXT }]);
});

test("triggers, memories and the OpenAI, MCP and chat endpoints keep it", async () => {
  const world = await reins.world({ script: () => ORDER, agent: { input_schema: schema, output_schema: schema } });
  const post = await trigger(reins, world, { input: { order: "${body.order}" } });
  const form = { "content-type": "application/x-www-form-urlencoded" };
  for (const [body, headers] of [[ORDER], [`order=${ID}`, form], [`payload=${ORDER}`, form]])
    expect((await world.rest((await post(body, headers)).body.task_id)).output).toEqual(HELD);

  const messages = [{ role: "user", content: ORDER }];
  const { choices } = await world.api.post("/openai/v1/chat/completions", { model: "agent", messages });
  expect(JSON.parse(choices[0].message.content)).toEqual(HELD);

  const mcp = await fetch(`${reins.url}/mcp`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${world.api.key}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    },
    body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"agent_agent","arguments":{"input":${ORDER}}}}`,
  });
  expect(await mcp.text()).toContain(`"output":{"order":"${ID}"}`);
  expect(world.requests.map((request) => lastText(request).includes(ID))).toEqual(Array(5).fill(true));

  await world.api.post("/v1/memories", `{"user":"li","items":[{"text":"Has an order","metadata":${ORDER}}]}`);
  expect((await world.api.get("/v1/memories?user=li")).data[0].metadata).toEqual(HELD);
});

test("a browser's tool gets it and gives it back", async () => {
  const script = steps(call("look", ORDER), report);
  const world = await reins.world({ script, tools: { look: { ...pay, client: true } } });
  const browser = await visitor(reins, world);
  await (await browser.open()).sendMessage({ text: "Hi" });
  const part = (await browser.history()).messages.at(-1).parts.at(-1);
  expect(part.input).toEqual(HELD);
  const parts = `[{"type":"${part.type}","toolCallId":"${part.toolCallId}","state":"output-available","output":${NEXT}}]`;
  const reply = await fetch(`${reins.url}/chat/agent`, {
    method: "POST",
    headers: { authorization: `Bearer ${browser.api.key}`, "content-type": "application/json" },
    body: `{"id":"c1","message":{"role":"assistant","parts":${parts}}}`,
  });
  await reply.text();
  expect(lastText(world.requests[1])).toContain(NEXT);
});

test.each([
  ["application/json", `[{"input":${ORDER},"tool_mocks":{"pay":${ORDER}},"expected":${ORDER}}]`],
  ["application/yaml", `- {input: {order: ${ID}}, tool_mocks: {pay: {order: ${ID}}}, expected: {order: ${ID}}}`],
  ["application/jsonl", `{"input":${ORDER},"tool_mocks":{"pay":${ORDER}},"expected":${ORDER}}`],
  ["text/csv", `input_json;tool_mocks;expected\n"{""order"":${ID}}";"{""pay"":{""order"":${ID}}}";${ID}`],
])("a dataset in %s keeps it in an input, a mock and what is expected", async (type, text) => {
  const world = await reins.world({ script: steps(call("pay", ORDER), report), tools: { pay } });
  await world.api.put("/v1/agents/agent", { ...world.agent, output_schema: schema });
  await world.api.put("/v1/datasets/set", text, { "content-type": type });
  expect((await world.api.get("/v1/datasets/set")).cases).toMatchObject([{ input: HELD, tool_mocks: { pay: HELD } }]);
  const { metrics } = await world.api.post("/v1/evals?wait=60", { dataset: "set", agent: "agent" });
  expect(metrics.pass_rate).toBe(1);
});

test.each([
  ["a result", "return tools.pay(await tools.find())", [ORDER], /ok/],
  ["its args", "return tools.pay(args)", [ORDER], /ok/],
  ["a BigInt", `return tools.pay({ order: BigInt("${NEXT}") - 1n })`, [ORDER], /ok/],
  [
    "a file",
    `await tools.reins_write_file({ path: "a.txt", content: '${ORDER}' });
    return tools.pay(JSON.parse(await tools.reins_read_file({ path: "a.txt" })))`,
    [ORDER],
    /ok/,
  ],
  ["a number, which is refused", `return tools.pay({ order: ${ID} })`, [], /order is too long.*as a string/],
])("a script takes it from %s", async (_name, code, sent, told) => {
  const world = await reins.world({
    script: steps(call("run_code", `{"code":${JSON.stringify(code)},"args":${ORDER}}`), report),
    tools: { pay, find: { handler: () => new Response(ORDER) } },
    agent: { tools: ["pay", "find", "run_code"], files: true },
  });
  expect([(await world.run()).output, bodies(world)]).toEqual([expect.stringMatching(told), sent]);
});

test("a body that is written out sends it as a number, and inside a text as digits", async () => {
  const body = { lines: [{ id: "${args.order}" }], note: "Order ${args.order}" };
  const world = await reins.world({
    tools: { pay: { ...pay, http: { body } } },
    script: steps(call("pay", ORDER), "Done"),
  });
  await world.run();
  expect(bodies(world)).toEqual([`{"lines":[{"id":${ID}}],"note":"Order ${ID}"}`]);
});

test("an OpenAPI tool sends it in a path, a query and a body", async () => {
  const world = await reins.world({
    script: steps(call("shop.pay", `{"id":${ID},"of":[${ID}],"body":${ORDER}}`), "Done"),
  });
  const { order } = schema.properties;
  const parameters = [
    { name: "id", in: "path", schema: order },
    { name: "of", in: "query", schema: { type: "array", items: order } },
  ];
  const post = { operationId: "pay", parameters, requestBody: { content: { "application/json": { schema } } } };
  const document = { openapi: "3.1.0", servers: [{ url: world.url("pay") }], paths: { "/{id}": { post } } };
  await world.api.put("/v1/tools/shop", { openapi: { document } });
  await world.api.put("/v1/agents/agent", { ...world.agent, tools: ["shop.pay"] });
  await world.run();
  expect(world.calls.map(({ url, text }) => [url.href.split("/pay")[1], text])).toEqual([[`/${ID}?of=${ID}`, ORDER]]);
});

test("a TypeScript tool gets a bigint, also after an approval, and what is no integer is refused", async () => {
  const calls = [`{"orders":[${ID}]}`, `{"orders":[${ID}],"boxes":2}`, `{"orders":[${ID}0]}`, '{"orders":[1.5]}'];
  const script = steps(...calls.map((args) => call("ship", args)), report);
  const world = await reins.world({ script, agent: { tools: ["ship"] } });
  const [item] = (await world.run()).pending;
  expect(item.args).toEqual({ orders: [ID], boxes: 2 });
  const { output } = await world.settle(item, { action: "approve" });
  expect(output.split(/\|(?=[{E])/)).toEqual([
    `{"next":"${NEXT}"}`,
    '{"next":"7351902846150283919"}',
    expect.stringMatching(/was not run: orders.0/),
    expect.stringMatching(/was not run: orders.0/),
  ]);
});
