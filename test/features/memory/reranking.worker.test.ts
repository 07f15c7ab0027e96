import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { readBody, sendJson, serve } from "../../../testing/stand-in/loopback.ts";
import { memoryWorld, texts } from "../../support/memory.ts";
import { call, lastText, PRICE, steps, useReins } from "../../support/reins.ts";

const reins = useReins({ vars: { RERANK_MODEL: "from-settings" } });

// A stand-in reranker. It knows the sea's animals in the languages that it reads, and favours texts about Oslo.
const READS = { english: /Whales|sharks/, both: /Whales|sharks|鲸鱼|章鱼/ };
const results = (scores) => scores.map((relevance_score, index) => ({ index, relevance_score })).reverse();
const scoresOf = ({ model, documents }) =>
  documents.map((text) => (READS[model].test(text) || /Oslo|奥斯陆/.test(text) ? 4 : text.length / 10 - 9));
const isTest = ({ documents }) => READS.both.test(documents.join());
let server = null;
let seen = [];
let answer = null;
beforeAll(async () => {
  server = await serve(async (request, response) => {
    const body = JSON.parse(await readBody(request));
    seen.push({ url: request.url, ...body });
    const usual = { results: results(scoresOf(body)), usage: { total_tokens: 1000 } };
    const reply = answer ? answer(body, response, usual) : usual;
    if (reply) sendJson(response, 200, reply);
  });
});
beforeEach(() => {
  [seen, answer] = [[], null];
});
afterAll(() => server.close());

const ENGLISH = ["Took a trip", "Her long trip to Oslo", "Last winter's trip went north by train"];
const CHINESE = ["喜欢旅行", "去奥斯陆旅行", "去年冬天的旅行是坐火车一路向北"];
const RERANKED = [ENGLISH[1], ENGLISH[0], ENGLISH[2]];

async function worldWith(definition = {}, memories = ENGLISH, options = {}) {
  const world = await memoryWorld(reins, options);
  await world.add(memories);
  await world.api.put("/v1/models/rerank", { model: "english", base_url: server.url, ...definition });
  return world;
}

test("the search route is reordered before it is cut, and scores still fall down the list", async () => {
  const world = await worldWith({}, ENGLISH.slice(0, 2));
  const found = await world.search("trip");
  expect(found.map(({ text, score_parts }) => [text, score_parts.rerank])).toEqual([
    [ENGLISH[1], 1],
    [ENGLISH[0], 0],
  ]);
  expect(found[0].score).toBeGreaterThan(found[1].score);
  const { data } = await world.api.post("/v1/memories/search", { user: "ann", query: "trip", limit: 1 });
  expect(texts(data)).toEqual([ENGLISH[1]]);
  const asked = { url: "/rerank", model: "english", query: "trip", documents: [ENGLISH[0], ENGLISH[1]] };
  expect(seen.slice(1)).toEqual([asked, asked]);
});

test("recall and search_memory are reordered, and the task pays for each request", async () => {
  const script = steps(call("search_memory", { query: "trip" }), "Done");
  const world = await worldWith({ price: PRICE }, ENGLISH, { script, agent: { memory: { write: "off" } } });
  const { id } = await world.run({ user: "ann", input: "trip" });
  expect(world.requests.map(lastText)).toEqual(Array(2).fill(expect.stringMatching(/Oslo.*Took.*train/s)));
  const { spans } = await world.api.get(`/v1/tasks/${id}/trace`);
  expect(spans.filter(({ attributes }) => attributes.purpose === "rerank")).toMatchObject(
    Array(3).fill({ name: "english", attributes: { usage: { input_tokens: 1000 }, cost_usd: 0.001 } }),
  );
});

test("RERANK_MODEL is called at the deployment's provider", async () => {
  const world = await memoryWorld(reins);
  await world.add(ENGLISH);
  expect((await world.search("trip"))[0].score_parts.rerank).toBe(1);
});

test.each([
  ["probabilities", (scores) => ({ results: results(scores.map((score) => 1 / (1 + Math.exp(-score)))) })],
  ["a list named data", (scores) => ({ data: results(scores) })],
])("%s give the same result", async (_, reply) => {
  const world = await worldWith();
  const usual = await world.search("trip");
  answer = (body) => reply(scoresOf(body));
  const found = await world.search("trip");
  expect(texts(found)).toEqual(RERANKED);
  expect(found[1].score_parts.rerank).toBeCloseTo(usual[1].score_parts.rerank, 3);
});

test("a model is not asked about a language that it fails in, until it is tested again an hour later", async () => {
  const world = await worldWith({}, CHINESE);
  for (const _ of [1, 2]) expect(texts(await world.search("旅行"))).toEqual(CHINESE);
  expect(seen.map(isTest)).toEqual([true]);
  answer = (body) => ({ results: results(scoresOf({ ...body, model: "both" })) });
  await reins.skip(3_600_001);
  expect(texts(await world.search("旅行"))[0]).toBe(CHINESE[1]);
});

test("among mixed languages, what the model cannot read is not sent and keeps its place", async () => {
  const unread = ["trip 票", "trip ταξίδι"];
  const world = await worldWith({}, [...ENGLISH, ...unread]);
  const order = texts(await world.search("trip"));
  expect(seen.at(-1).documents).toEqual(ENGLISH);
  answer = (_, response) => void response.destroy();
  const plain = texts(await world.search("trip"));
  expect(order).not.toEqual(plain);
  expect(unread.map((text) => order.indexOf(text))).toEqual(unread.map((text) => plain.indexOf(text)));
});

test("a model whose scores are well formed and mean nothing is never used", async () => {
  answer = ({ documents }) => ({ results: results(documents.map((_, index) => index)) });
  expect(texts(await (await worldWith()).search("trip"))).toEqual(ENGLISH);
  expect(seen).toHaveLength(1);
});

test.each([
  ["an error", (_, response) => sendJson(response, 503, { error: { message: "Down" } })],
  ["a web page", (_, response) => void response.end("<title>Log in</title>")],
  ["a cut reply", (_, response) => void response.end('{"results": [')],
  ["no answer", () => undefined],
  ["too few scores", () => ({ results: results([1, 2]) })],
  ["too many scores", () => ({ results: results([1, 2, 9, 4]) })],
  ["a score that is no number", () => ({ results: results([1, null, 9]) })],
  ["one index twice", () => ({ results: [...results([1, 9]), { index: 1, relevance_score: 9 }] })],
])("after %s a reply goes on with the usual order, and the model rests for a while", async (_, fault) => {
  const world = await worldWith({ timeout_s: 1 }, ENGLISH, { agent: { memory: { write: "off" } } });
  answer = (body, response, usual) => (isTest(body) ? usual : fault(body, response));
  expect(await world.run({ user: "ann", input: "trip" })).toMatchObject({ status: "completed", output: "Done" });
  expect(lastText(world.requests[0])).toMatch(/Took.*Oslo.*train/s);
  answer = null;
  expect(texts(await world.search("trip"))).toEqual(ENGLISH);
  expect(seen).toHaveLength(2);
  await reins.skip(30_001);
  expect(texts(await world.search("trip"))).toEqual(RERANKED);
});

test("equal scores change nothing", async () => {
  answer = (body, _, usual) => (isTest(body) ? usual : { results: results([0.5, 0.5, 0.5]) });
  expect(texts(await (await worldWith()).search("trip"))).toEqual(ENGLISH);
});

test("at most 50 texts are sent, each short enough for a small model, and one result needs no request", async () => {
  const many = Array.from({ length: 60 }, (_, index) => `The trip ${index} ${"and so on ".repeat(300)}`);
  const world = await worldWith({}, [...many, "A kayak"]);
  await world.search("kayak");
  expect(seen).toEqual([]);
  const query = "the trip ".repeat(2000);
  expect((await world.api.post("/v1/memories/search", { user: "ann", query, limit: 100 })).data).toHaveLength(60);
  const { documents, query: sent } = seen.at(-1);
  expect(documents).toHaveLength(50);
  expect(Math.max(...documents.map((text) => sent.length + text.length))).toBeLessThan(1700);
});
