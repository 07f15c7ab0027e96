import { expect, test } from "vitest";
import { eventually, useReins } from "../support/reins.ts";

const reins = useReins({ vars: { ALLOW_PRIVATE_URLS: "false" } });

const tool = (name, url = "https://shop.example.com/x") => ({
  kind: "tools",
  name,
  body: { description: name, http: { url } },
});
const agent = (name, body = {}) => ({ kind: "agents", name, body: { instructions: "Help.", ...body } });
const api = (...ids) => {
  const paths = Object.fromEntries(ids.map((operationId) => [`/${operationId}`, { get: { operationId } }]));
  const document = { openapi: "3.1.0", servers: [{ url: "https://shop.example.com" }], paths };
  return { kind: "tools", name: "shop", body: { openapi: { document } } };
};
const dataset = { kind: "datasets", name: "cases", body: { cases: [{ input: "退款" }] } };

const apply = (world, definitions, query = "") => world.api.send("PUT", `/v1/definitions${query}`, { definitions });
const stored = ({ tenant }) =>
  Promise.all(
    ["definitions", "heads", "dataset_cases"].map((table) =>
      reins.d1(`SELECT * FROM ${table} WHERE tenant = ?`, tenant),
    ),
  );

test("a set that refers to itself in any order is saved, as the dry run said, and again is unchanged", async () => {
  const world = await reins.world();
  const set = [
    agent("agent", { agents: ["helper@1"] }),
    agent("helper", { tools: ["shop.getOrder", "pay"] }),
    api("getOrder"),
    tool("pay"),
    dataset,
  ];
  const before = await stored(world);
  const tried = (await apply(world, set, "?dry_run=true")).body;
  expect(await stored(world)).toEqual(before);
  expect((await apply(world, set)).body).toEqual({ ...tried, dry_run: false });
  expect(tried.changes.map(({ action, version }) => `${action} ${version}`)).toEqual([
    "update 2",
    ...Array(4).fill("create 1"),
  ]);
  expect((await world.api.get("/v1/datasets/cases")).cases).toMatchObject([{ input: "退款" }]);
  expect(await world.api.get("/v1/tools/shop")).toMatchObject({ operation_ids: ["getOrder"] });
  expect(await world.run()).toMatchObject({ status: "completed" });

  await world.api.delete("/v1/tools/pay");
  const { changes } = (await apply(world, set)).body;
  expect(changes.map(({ action }) => action)).toEqual(["unchanged", "unchanged", "unchanged", "create", "unchanged"]);
  expect(await world.api.put("/v1/tools/pay", tool("pay").body)).toMatchObject({ version: 1, archived: false });
});

const trigger = { kind: "triggers", name: "daily", body: { agent: "new@production", cron: "0 9 * * *", input: "Go" } };
test.each([
  [
    "a private URL, and a misspelt operation beside it",
    [tool("pay", "http://10.0.0.1/pay"), api("getOrder"), agent("a", { tools: ["pay", "shop.getOrdr"] })],
    [/2\.body\.http\.url: .*ALLOW_PRIVATE_URLS/, /4\.body\.tools\.1: .*'getOrder'/],
  ],
  ["a misspelt tool of the set", [tool("getOrder"), agent("a", { tools: ["getOrdr"] })], [/Did you mean 'getOrder'/]],
  [
    "a rule that names no tool",
    [
      tool("getOrder"),
      agent("a", { tools: ["getOrder"], spot_check: { percent: 1, graders: [{ must_not_call: "getOrdr" }] } }),
    ],
    [/getOrdr/],
  ],
  [
    "a cost limit with no price",
    [
      { kind: "models", name: "m", body: { model: "unheard-of" } },
      agent("a", { model: "m", limits: { max_cost_usd: 1 } }),
    ],
    [/needs a price/],
  ],
  ["a label that a new agent cannot have", [agent("new"), trigger], [/has no label 'production'/]],
  [
    "a version that will not exist",
    [tool("pay"), agent("a", { tools: ["pay@2"] })],
    [/no version 2\. The latest is 1/],
  ],
  ["a circle", [agent("a", { agents: ["b"] }), agent("b", { agents: ["a"] })], [/a → b → a/, /b → a → b/]],
  [
    "a document that cannot be read, but not those that use it",
    [api(), agent("a", { tools: ["shop.*"] })],
    [/no operation/],
  ],
  [
    "a wrong field, but not those that use it",
    [agent("b", { tols: [] }), agent("a", { agents: ["b"] })],
    [/2\.body\.tols: /],
  ],
  [
    "a bad case",
    [{ ...dataset, name: "twice", body: { cases: [1, 2].map(() => ({ id: "x", input: "a" })) } }],
    [/cases\.1\.id/],
  ],
  ["a name that is given twice", [tool("pay"), tool("pay")], [/tools\/pay is given twice/]],
  ["too many", Array.from({ length: 1000 }, (_, n) => tool(`t${n}`)), [/One apply takes 1000/]],
])("%s is found by the dry run, and nothing is saved", async (_what, faulty, expected) => {
  const world = await reins.world();
  const before = await stored(world);
  const set = [tool("fine"), dataset, ...faulty];
  const [tried, applied] = [await apply(world, set, "?dry_run=true"), await apply(world, set)];
  expect(applied.status).toBe(400);
  expect(applied.body.error.details.map(({ path, message }) => `${path}: ${message}`)).toEqual(
    expected.map((each) => expect.stringMatching(each)),
  );
  expect(tried.body).toEqual(applied.body);
  expect(await stored(world)).toEqual(before);
});

test("a long integer means what it would in a PUT", async () => {
  const world = await reins.world();
  const send = (entry) =>
    world.api.send(
      "PUT",
      "/v1/definitions",
      JSON.stringify({ definitions: [entry] }).replace('"N"', "9007199254740993"),
    );
  await send({ ...dataset, body: { cases: [{ input: { order: "N" } }] } });
  expect((await world.api.get("/v1/datasets/cases")).cases).toMatchObject([{ input: { order: "9007199254740993" } }]);
  const pay = {
    ...tool("pay"),
    body: { description: "Pay", http: { url: "https://shop.example.com", body: { id: "N" } } },
  };
  expect((await send(pay)).body.error.details).toMatchObject([{ path: "definitions.0.body.http.body.id" }]);
});

test("a label and an earlier version mean what is stored, and not the set's", async () => {
  const world = await reins.world();
  await apply(world, [api("old")]);
  await world.api.put("/v1/tools/shop/labels/live", { version: 1 });
  const pinned = [agent("a", { tools: ["shop.old@live"] }), agent("b", { tools: ["shop.old@1"] })];
  expect(
    (await apply(world, [api("new"), ...pinned, agent("c", { tools: ["shop.old"] })])).body.error.details,
  ).toMatchObject([{ path: "definitions.3.body.tools.0" }]);
  expect((await apply(world, [api("new"), ...pinned])).status).toBe(200);
});

test("a save by another request after the checks undoes the whole set", async () => {
  const world = await reins.world();
  await reins.set({ d1: { match: "iif\\(coalesce\\(\\(SELECT revision", hang: true } });
  const applying = apply(world, [tool("pay"), dataset]);
  await eventually(() => reins.control({ op: "held" })).toBe(1);
  await world.api.delete("/v1/agents/agent");
  const before = await stored(world);
  await reins.set({ d1: null });
  expect((await applying).status).toBe(409);
  expect(await stored(world)).toEqual(before);
});

test("a trigger that approves needs that scope, also in a dry run, unless it is unchanged", async () => {
  const world = await reins.world({ secrets: { HOOK: { value: "s".repeat(32) } } });
  const body = {
    verify: { scheme: "bearer", secret: "${secrets.HOOK}" },
    settle: { item: "${body.id}", action: "approve", actor: "${body.by}", approvers: ["li"] },
  };
  const set = [{ kind: "triggers", name: "ok", body }];
  const manager = { api: await world.keyWith("manage") };
  expect((await apply(manager, set, "?dry_run=true")).text).toContain("scope approve");
  expect([(await apply(world, set)).status, (await apply(manager, set)).status]).toEqual([200, 200]);
});

// The harness fails a test whose request passes the Free plan's 50 calls to D1.
test("a thousand definitions that refer to stored ones fit one invocation", async () => {
  const world = await reins.world();
  const many = (make) => Array.from({ length: 500 }, (_, n) => make(n));
  await apply(world, [...many((n) => tool(`t${n}`)), ...many((n) => agent(`child${n}`, { tools: [`t${n}`] }))]);
  expect(
    (
      await apply(
        world,
        many((n) => agent(`lost${n}`, { tools: [`none${n}`] })),
        "?dry_run=true",
      )
    ).status,
  ).toBe(400);
  const { body } = await apply(world, [
    ...many((n) => agent(`a${n}`, { agents: [`child${n}`] })),
    ...many((n) => tool(`u${n}`)),
  ]);
  expect(body.changes.filter(({ action }) => action === "create")).toHaveLength(1000);
});
