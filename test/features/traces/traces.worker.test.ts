import { afterAll, describe, expect, test } from "vitest";
import { ReinsClient } from "../../../client/index.ts";
import { traceReader } from "../../../console/task/trace-reader.ts";
import { readBody, serve } from "../../../testing/stand-in/loopback.ts";
import { call, eventually, inTurn, steps, useReins } from "../../support/reins.ts";
import { teamOn } from "../../support/team.ts";

const spansIn = (body) => body.resourceSpans[0].scopeSpans[0].spans;
const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** A stand-in for an OTLP collector. */
const collector = { answer: () => 200, taken: [], refused: 0 };
const server = await serve(async (request, response) => {
  const text = (await readBody(request)).toString();
  const status =
    request.url === "/v1/traces" && request.headers.authorization === "Basic a b=" ? collector.answer() : 401;
  if (status === 200) collector.taken.push(...spansIn(JSON.parse(text)));
  else collector.refused += 1;
  response.writeHead(status).end("{}");
});
afterAll(() => server.close());
const exported = (traceId) => collector.taken.filter((span) => span.traceId === traceId);

const reins = useReins({
  vars: {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${server.url}/`,
    OTEL_EXPORTER_OTLP_HEADERS: "x=1, Authorization=Basic%20a%20b=",
  },
});
const metricsOf = (world, query = "") => world.api.get(`/v1/metrics?${query}`);

describe("OTLP", () => {
  test("joins the caller's trace, links children to their parent, and holds no content unless asked", async () => {
    const world = await teamOn(reins)({
      tools: { look: { effect: "read", handler: () => new Response("private result", { status: 404 }) } },
      agents: { helper: { tools: ["look"], reply: steps(call("look", { q: "private args" }), "private answer") } },
      workflow: { steps: [{ id: "one", agent: "helper", input: "private input" }] },
    });
    const [traceId, parent] = ["ab".repeat(16), "cd".repeat(8)];
    const task = await world.api.post(
      "/v1/tasks?wait=60",
      { workflow: "flow", input: "Go" },
      { traceparent: `00-${traceId}-${parent}-01` },
    );
    const pulled = spansIn(await world.api.get(`/v1/tasks/${task.id}/trace?format=otlp`));
    await eventually(() => exported(traceId).length).toBe(pulled.length);
    expect(exported(traceId)).toEqual(expect.arrayContaining(pulled));
    expect(pulled.filter((span) => !pulled.some(({ spanId }) => spanId === span.parentSpanId))).toMatchObject([
      { name: "invoke_workflow flow", parentSpanId: parent },
    ]);
    const named = (start) => pulled.find(({ name }) => name.startsWith(start));
    expect(attributesOf(named("chat "))).toMatchObject({
      "gen_ai.operation.name": "chat",
      "gen_ai.usage.input_tokens": expect.stringMatching(/^[1-9]/),
    });
    expect(attributesOf(named("execute_tool look"))).toMatchObject({
      "gen_ai.tool.name": "look",
      "error.type": "error",
    });
    expect(JSON.stringify(pulled)).not.toContain("private");
    expect(JSON.stringify(await world.api.get(`/v1/tasks/${task.id}/trace?format=otlp&content=true`))).toContain(
      "private args",
    );
    await eventually(async () => (await metricsOf(world)).groups).toHaveLength(2);
    expect((await metricsOf(world)).metrics).toMatchObject({
      runs: 1,
      cost_usd_mean: task.usage.cost_usd,
      steps_mean: 2,
      valid_tool_call_rate: 1,
    });
    expect((await metricsOf(world, "workflow=flow")).metrics).toMatchObject({ runs: 1, steps_mean: null });
  });

  test("ignores a broken traceparent, skips an unsampled trace, and outlasts a collector's outage", async () => {
    const world = await reins.world();
    await world.api.post(
      "/v1/tasks?wait=60",
      { agent: "agent", input: "Go" },
      { traceparent: `00-${"ef".repeat(16)}-${"cd".repeat(8)}-00` },
    );
    collector.answer = inTurn(503, 429, 522, 530, 200);
    const { id } = await world.start({}, { traceparent: `00-${"0".repeat(32)}-${"cd".repeat(8)}-01` });
    await eventually(() => exported(id.slice(5)).map(({ name }) => name.split(" ")[0])).toEqual([
      "chat",
      "invoke_agent",
    ]);
    expect(collector.refused).toBe(4);
    expect(exported("ef".repeat(16))).toEqual([]);
  });

  test("drops what the collector will never take, and leaves no alarm", async () => {
    const world = await reins.world();
    [collector.answer, collector.refused] = [() => 400, 0];
    const { id } = await world.run();
    await eventually(async () => [collector.refused, (await world.object(id, "info")).alarm_in_ms]).toEqual([1, null]);
    expect((await metricsOf(world)).metrics.runs).toBe(1);
    collector.answer = () => 200;
  });
});

describe("OTLP with content", () => {
  const OTEL_EXPORTER_OTLP_TRACES_HEADERS = "Authorization=Basic%20a%20b=";
  const asked = useReins({
    vars: {
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${server.url}/v1/traces`,
      OTEL_EXPORTER_OTLP_TRACES_HEADERS,
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true",
    },
  });

  test("gives each run its own input and its output, beyond the previews", async () => {
    const world = await asked.world({ script: () => "长".repeat(500) });
    const { id } = await world.run({ input: "First" });
    await world.say(id, "Second");
    const runs = () =>
      exported(id.slice(5))
        .filter(({ name }) => name === "invoke_agent agent")
        .map(attributesOf);
    await eventually(runs).toHaveLength(2);
    const said = (key) => runs().map((run) => JSON.parse(run[key])[0].parts[0].content);
    expect(said("gen_ai.input.messages")).toEqual(["First", "Second"]);
    expect(said("gen_ai.output.messages")[1]).toHaveLength(500);
  });
});

test("a task's events download as JSON Lines", async () => {
  const world = await reins.world();
  const { id } = await world.run();
  const download = (task) =>
    fetch(`${reins.url}/v1/tasks/${task}/events?format=jsonl`, {
      headers: { authorization: `Bearer ${world.api.key}` },
    });
  const lines = (await (await download(id)).text()).trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(await world.events(id));
  expect((await download(`task_${"0".repeat(32)}`)).status).toBe(404);
});

describe("a trace in pages", () => {
  const byId = (spans) => spans.toSorted((a, b) => a.id.localeCompare(b.id));
  const tasksOf = (world, fetch) => new ReinsClient({ url: reins.url, key: world.api.key, fetch }).tasks;

  test("holds each span of a tree once, at any size, with children that wait or were resumed", async () => {
    const world = await teamOn(reins)({
      tools: { look: { effect: "read" }, pay: { approval: true } },
      agents: {
        leaf: { tools: ["look"], reply: steps(call("look"), "Seen") },
        payer: { tools: ["pay"], reply: steps(call("pay"), "Paid") },
        shaky: inTurn({ status: 400, error: { message: "No" } }, "Fine"),
      },
    });
    await world.api.put("/v1/workflows/inner", {
      steps: [{ id: "each", agent: "leaf", for_each: [1, 2, 3, 4, 5, 6, 7], input: "Go" }],
    });
    await world.api.put("/v1/workflows/flow", {
      steps: [
        { id: "many", workflow: "inner", input: "Go" },
        { id: "shaky", agent: "shaky", input: "Go", needs: ["many"] },
        { id: "pay", agent: "payer", input: "Go", needs: ["shaky"] },
      ],
    });
    const { id, status } = await world.flow();
    expect([status, (await world.resume(id)).status]).toEqual(["failed", "waiting"]);
    const whole = await world.spans(id);
    expect(new Set(whole.map(({ task_id }) => task_id)).size).toBeGreaterThan(10);
    for (const limit of [2, 5, 1000]) {
      const pages = await Array.fromAsync(tasksOf(world).tracePages(id, { limit }));
      expect(byId(pages.flatMap(({ spans }) => spans))).toEqual(byId(whole));
      const ended = pages.map(({ spans }) => spans.filter(({ ended_at }) => ended_at).length);
      expect(Math.max(...ended)).toBeLessThanOrEqual(limit);
    }
    expect(await traceReader(tasksOf(world), id, 7)()).toEqual(whole);

    const first = await world.api.get(`/v1/tasks/${id}/trace?limit=4&format=otlp`);
    expect(spansIn(first)).toHaveLength(4);
    await world.api.delete(`/v1/tasks/${id}`);
    expect((await world.api.send("GET", `/v1/tasks/${id}/trace?cursor=${first.next_cursor}`)).status).toBe(404);
  });

  test("the console asks again only for what can have changed", async () => {
    const world = await reins.world({ script: inTurn("One", { status: 400, error: { message: "No" } }, "Two") });
    const { id } = await world.run();
    await world.say(id, "More");
    let requests = 0;
    const counted = (url, init) => fetch(url, init).finally(() => requests++);
    const read = traceReader(tasksOf(world, counted), id, 1);
    expect([await read(), requests]).toEqual([await world.spans(id), 4]);
    expect([await read(), requests]).toEqual([await world.spans(id), 5]);
    await world.api.post(`/v1/tasks/${id}/resume?wait=60`, {});
    expect(await read()).toEqual(await world.spans(id));
  });

  test("is refused with another list's cursor, and put off by an object that a deploy has not reached", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    const get = (query) => world.api.send("GET", `/v1/tasks/${id}/trace?${query}`);
    for (const query of [
      "limit=0",
      "limit=1001",
      "cursor=x",
      `cursor=${btoa('[1,"task_a"]')}`,
      `cursor=${btoa("[-1]")}`,
    ])
      expect((await get(query)).status, query).toBe(400);
    await reins.set({ lacking: { [`${world.tenant}/${id}`]: "tracePart" } });
    expect((await get("limit=1")).body.error.code).toBe("storage_unavailable");
    await reins.set({ lacking: {} });
  });
});
