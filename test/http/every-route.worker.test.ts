// Who may call what, for every operation of the served OpenAPI document. A new route is called without a change here.
// If it needs a body or a new kind of resource, the last test fails until test/support/fixtures.ts gives it one.
import { Validator } from "@cfworker/json-schema";
import { beforeAll, expect, test, vi } from "vitest";
import { Api } from "../../harness/api.ts";
import { createApp, createWholeApi } from "../../src/http/app.ts";
import { createFixtures, inSafeOrder, operationsOf, sampleScript } from "../support/fixtures.ts";
import { ADMIN_KEY, client, useReins } from "../support/reins.ts";

const reins = useReins();
const MARK = "confidential";
let [document, operations, keyed, scopes, owner, fixtures, allBut, untouched] = [];

const names = (some) => some.map(({ operationId }) => operationId).sort();
const scopesOf = ({ security }) => security.flatMap((way) => way.key ?? []);
const scoped = () => keyed.filter((each) => scopesOf(each).length < scopes.length);
const takesToken = ({ security }) => security.some((way) => way.task_token);
const byName = (replies, pick) => Object.fromEntries(replies.map((reply) => [reply.operationId, pick(reply)]));

/** Sends the call that works for the owner. */
async function send(operation, key, change = {}) {
  const example = fixtures.exampleFor(operation);
  const { body, query } = example;
  const params = { ...example.params, ...change.params };
  const path = operation.path.replace(/\{(\w+)\}/g, (_all, name) => encodeURIComponent(params[name]));
  const isText = typeof body === "string";
  const sent = isText ? body : JSON.stringify(body);
  const response = await fetch(`${reins.url}${path}?${new URLSearchParams(query)}`, {
    method: operation.method,
    headers: {
      ...(key && { authorization: `Bearer ${key}` }),
      ...(sent && { "content-type": isText ? "text/plain" : "application/json" }),
      accept: change.accept ?? (operation.path === "/mcp" ? "application/json, text/event-stream" : "*/*"),
    },
    body: sent,
  });
  const { status, headers } = response;
  return { ...operation, body, asked: path + sent, status, headers, text: await response.text() };
}

async function sendEach(some, key, change) {
  const replies = [];
  for (const operation of inSafeOrder(some)) replies.push(await send(operation, key, change));
  return replies;
}

/** What the owner's reading routes answer, and its rows in each table that names a tenant. */
async function ownersState() {
  // Metrics are of a period that ends now, and each backup has an id of its own.
  const reading = keyed.filter(
    ({ method, operationId }) => method === "GET" && !["getMetrics", "readBackup"].includes(operationId),
  );
  const state = byName(await sendEach(reading, owner.api.key), ({ text }) => text);
  const tables = await reins.d1("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%tenant TEXT%'");
  expect(tables.length).toBeGreaterThan(8);
  for (const { name } of tables) state[name] = await reins.d1(`SELECT * FROM ${name} WHERE tenant = ?`, owner.tenant);
  return { ...state, modelRequests: owner.requests.length };
}

/** The operations whose reply holds the owner's words, or an id of the owner's that the request did not give. */
function leaks(replies) {
  const secrets = [MARK, owner.keyId, ...fixtures.ids, ...Object.values(JSON.parse(untouched.getSigningSecrets))];
  const isLeak = ({ asked, text }) => secrets.some((each) => each && text.includes(each) && !asked.includes(each));
  return names(replies.filter(isLeak));
}

function expectAsDescribed(replies) {
  const faults = ({ schema }, value) =>
    new Validator({ ...schema, components: document.components }, "2020-12").validate(value).errors;
  for (const { operationId, requestBody, body, responses, status, headers, text } of replies) {
    const [type] = headers.get("content-type").split(";");
    const described = responses[status < 400 ? status : "default"]?.content?.[type];
    expect(described, `${operationId} answered ${status} in ${type}`).toBeDefined();
    expect(faults(described, type === "application/json" ? JSON.parse(text) : text), operationId).toEqual([]);
    if (typeof body === "object")
      expect(faults(requestBody.content["application/json"], body), `the body of ${operationId}`).toEqual([]);
  }
}

async function tenantWith(mark) {
  const world = await reins.world({ script: sampleScript });
  return [world, await createFixtures(new Api(reins.url, world.api.key), world.tenant, mark)];
}

beforeAll(async () => {
  document = await client(reins.url).get("/openapi.json");
  operations = operationsOf(document);
  keyed = operations.filter(({ security }) => security.some((way) => way.key));
  scopes = [...new Set(keyed.flatMap(scopesOf))];
  [owner, fixtures] = await tenantWith(MARK);
  // Keys are made first, as they are part of the state that must not change.
  allBut = new Map();
  for (const needed of new Set(scoped().map((each) => scopesOf(each).join())))
    allBut.set(needed, (await owner.keyWith(...scopes.filter((scope) => !needed.split(",").includes(scope)))).key);
  const hasSettled = async () => {
    const before = JSON.stringify(untouched);
    untouched = await ownersState();
    return JSON.stringify(untouched) === before;
  };
  await vi.waitUntil(hasSettled, 60_000);
});

test("the document lists every route that the Worker serves, and four of them need no key", async () => {
  const documented = new Set(operations.flatMap(({ method, path }) => [`${method} ${path}`, `ALL ${path}`]));
  const served = [...createApp().routes, ...(await createWholeApi()).routes].map(
    ({ method, path }) => `${method} ${path.replace(/:(\w+)(?:\{.*?\})?/g, "{$1}")}`,
  );
  expect(served.filter((route) => !documented.has(route) && !/^ALL .*\*$/.test(route))).toEqual([]);
  expect(names(operations.filter(({ security }) => security.length === 0))).toEqual([
    "finishAuthorization",
    "getHealth",
    "getOpenApi",
    "receiveDelivery",
  ]);
});

test.each([
  ["no key", undefined],
  ["a wrong key", "wrong"],
  ["a well-formed key that nobody made", `reins_${"0".repeat(48)}`],
])("%s gets 401", async (_name, key) => {
  const replies = await sendEach(keyed, key);
  expectAsDescribed(replies);
  const seen = byName(replies, ({ status, headers }) => `${status} ${headers.get("www-authenticate")}`);
  expect(seen).toEqual(byName(keyed, () => "401 Bearer"));
  expect(leaks(replies)).toEqual([]);
});

test("a key with every scope but those that the document names gets 403", async () => {
  const replies = [];
  for (const operation of scoped()) replies.push(await send(operation, allBut.get(scopesOf(operation).join())));
  expect(byName(replies, ({ status }) => status)).toEqual(byName(scoped(), () => 403));
  expect(names(keyed.filter((each) => !scoped().includes(each)))).toEqual(["getOwnKey"]);
  expect(leaks(replies)).toEqual([]);
});

test("each scope that the document names is enough by itself", async () => {
  const world = await reins.world({ script: sampleScript });
  const refused = [];
  for (const scope of scopes) {
    const open = keyed.filter((each) => scopesOf(each).includes(scope));
    const replies = await sendEach(open, (await world.keyWith(scope)).key);
    refused.push(...replies.filter(({ status }) => status === 401 || status === 403));
  }
  // These show what a task did, so they need `read` too. A restore can bring a trigger that approves.
  expect(names(refused)).toEqual(["addCase", "createBacktest", "getBacktest", "getSealing", "restoreLine"]);
});

test("a task token opens seven routes of its own task, and nothing else", async () => {
  const world = await reins.world();
  const { id } = await world.run();
  const { token } = await world.api.post(`/v1/tasks/${id}/token`);
  const admitted = async (params) => (await sendEach(keyed, token, { params })).filter(({ status }) => status !== 403);
  const replies = await admitted({ id });
  expectAsDescribed(replies);
  const opened = names(replies);
  expect(opened).toEqual([
    "cancelTask",
    "getTask",
    "getValue",
    "giveFeedback",
    "listEvents",
    "sendMessage",
    "settlePending",
  ]);
  expect(opened).toEqual(names(keyed.filter(takesToken)));
  expect(await admitted({ id: (await world.run()).id })).toEqual([]);
  const owners = await sendEach(keyed.filter(takesToken), token);
  expect(byName(owners, ({ status }) => status)).toEqual(byName(owners, () => 403));
});

test("a user's token opens the same of its own tasks, and starts and lists them", async () => {
  const world = await reins.world();
  const { token } = await world.api.post("/v1/users/li/token", { agents: ["agent"] });
  const { id } = await client(reins.url, token).post("/v1/tasks?wait=60", { agent: "agent", input: "Go" });
  const admitted = async (params) => (await sendEach(keyed, token, { params })).filter(({ status }) => status !== 403);
  const replies = await admitted({ id });
  expectAsDescribed(replies);
  // The example starts an agent that is not the token's.
  expect(names(replies)).toEqual(
    [...names(keyed.filter(takesToken)), "confirmGrant", "createAuthorizationLink", "listTasks"].sort(),
  );
  expect(names(await admitted({ id: (await world.run({ user: "li" })).id }))).toEqual(["confirmGrant", "listTasks"]);
});

test("no key or token stands in for a trigger's secret", async () => {
  const hook = operations.find(({ operationId }) => operationId === "receiveDelivery");
  const [world] = await tenantWith("hooked");
  const { token } = await world.api.post(`/v1/tasks/${(await world.run()).id}/token`);
  const status = async (key) => (await send(hook, key, { params: { tenant: world.tenant } })).status;
  const keys = [undefined, world.api.key, ADMIN_KEY, token, `secret-${MARK}`, "secret-hooked"];
  expect(await Promise.all(keys.map(status))).toEqual([401, 401, 401, 401, 401, 200]);
});

test.each([
  ["another tenant's key", async () => (await reins.world({ script: sampleScript })).api.key, () => true],
  ["the admin key, but for keys,", () => ADMIN_KEY, ({ path }) => !path.startsWith("/v1/keys")],
])("%s finds nothing of the owner's", async (_name, keyOf, applies) => {
  const key = await keyOf();
  // A PUT makes the caller's own thing of that name, which the other calls would then find.
  const makes = ({ method, path }) => method === "PUT" && !/\/(?:labels|files)\//.test(path);
  const { true: making, false: seeking } = Object.groupBy(keyed.filter(applies), makes);
  const replies = await sendEach(seeking, key);
  const withPath = replies.filter(({ path }) => path.includes("{"));
  // Users and pools are only names, so the caller has its own, which are empty.
  expect(names(withPath.filter(({ status }) => status !== 404))).toEqual([
    "createUserToken",
    "eraseUser",
    "exportUser",
    "listDocuments",
    "listGrants",
  ]);
  expect(byName(replies, ({ text }) => text)).toMatchObject({
    createTask: expect.stringContaining("unknown_agent"),
    createEval: expect.stringContaining("not_found"),
    createChatCompletion: expect.stringContaining("model_not_found"),
    callMcp: expect.stringContaining('"isError":true'),
  });
  const events = keyed.find(({ operationId }) => operationId === "listEvents");
  for (const type of ["text/event-stream", "application/x-ndjson"])
    expect((await send(events, key, { accept: type })).status).toBe(404);
  expect(leaks([...replies, ...(await sendEach(making, key))])).toEqual([]);
});

test("a tenant that uses the same names reaches only its own things", async () => {
  const [twin] = await tenantWith("twin");
  const replies = await sendEach(keyed, twin.api.key);
  expect(leaks(replies)).toEqual([]);
  const byId = replies.filter(({ asked }) => fixtures.ids.some((id) => asked.includes(id)));
  expect(byId.length).toBeGreaterThan(25);
  expect(byName(byId, ({ status }) => status)).toEqual(byName(byId, () => 404));
});

test("none of those calls changed anything of the owner's", async () => {
  expect(await ownersState()).toEqual(untouched);
});

test("each of those calls works for the owner, as the document describes it", async () => {
  // These need a provider, or the admin key.
  const apart = ["confirmGrant", "deleteGrant", "getSealing"];
  const replies = await sendEach(
    keyed.filter(({ operationId }) => !apart.includes(operationId)),
    owner.api.key,
  );
  const failed = replies.filter(({ status, text }) => status >= 300 || text.includes('"isError":true'));
  // Only an empty tenant takes a restore.
  expect(byName(failed, ({ text }) => text)).toEqual({ restoreLine: expect.stringContaining("No restore of this") });
  // This shows that a leak would be seen.
  expect(leaks(replies).length).toBeGreaterThan(keyed.length / 2);
  expectAsDescribed(replies);
});
