// `RECORD_FORMAT=2 npm test -- --project worker` stores tasks and a D1 dump in test/formats/2, as this version writes
// them, and `2-spread` does so with four databases. A released folder is never recorded again.
import { mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { shardNames } from "../../harness/workerd.ts";
import { gate } from "../support/gate.ts";
import { eventually, useReins } from "../support/reins.ts";
import { ORIGINS, script } from "./script.ts";

const shards = process.env.RECORD_FORMAT.endsWith("-spread") ? 3 : 0;
const reins = useReins({ shards });
const folder = new URL(`${process.env.RECORD_FORMAT}/`, import.meta.url);

/** One statement a line. A contentless FTS5 table is dumped as its terms. */
async function dump(query) {
  const own = "sql IS NOT NULL AND name NOT GLOB '_cf_*' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '*_words_*'";
  const objects = await query(`SELECT type, name, sql FROM sqlite_master WHERE ${own} ORDER BY type != 'table', rowid`);
  const statements = [];
  for (const { type, name, sql } of objects) {
    statements.push(sql.replace(/\s+/g, " "));
    if (type !== "table" || sql.includes("VIRTUAL")) continue;
    const columns = (await query(`PRAGMA table_info(${name})`)).map((column) => `quote("${column.name}")`);
    const rows = await query(`SELECT ${columns.join(" || ', ' || ")} AS row FROM ${name}`);
    statements.push(
      ...rows.map(({ row }) => `INSERT INTO ${name} VALUES (${row.replaceAll("\n", "' || char(10) || '")})`),
    );
  }
  for (const { name } of objects.filter((each) => each.name.endsWith("_words"))) {
    await query(`CREATE VIRTUAL TABLE dumped_${name} USING fts5vocab(${name}, instance)`);
    const terms = await query(`SELECT doc, quote(group_concat(term, ' ')) AS terms FROM dumped_${name} GROUP BY doc`);
    statements.push(...terms.map(({ doc, terms }) => `INSERT INTO ${name} (rowid, terms) VALUES (${doc}, ${terms})`));
  }
  return statements;
}

test("records the stored formats", async () => {
  const held = gate();
  const world = await reins.world({
    script,
    secrets: { SHOP: { value: "shop-secret-for-tests" } },
    tools: {
      find: { effect: "read", max_result_chars: 200, handler: () => ({ notes: "订单 7 ".repeat(60), total: 39.9 }) },
      refund: { approval: true, http: { headers: { "X-Shop": "${secrets.SHOP}" } } },
      pay: { handler: held.hold({}) },
    },
    skills: { refunds: { description: "Refunds", body: "Be kind.", triggers: { keywords: ["refund"] } } },
    agent: { memory: {}, context: { max_turns: 6 } },
  });
  const { api } = world;
  await api.put("/v1/agents/agent/labels/production", { version: 1 });
  await api.put("/v1/workflows/flow", {
    steps: [{ id: "a", agent: "agent", input: "${input}" }],
    output: "${steps.a.output}",
  });
  await api.put("/v1/triggers/mail", { agent: "agent", verify: { scheme: "bearer", secret: "${secrets.SHOP}" } });
  await api.put("/v1/webhooks/done", { url: world.url("hook"), events: ["task.completed"] });
  await api.put("/v1/datasets/set", {
    cases: [{ id: "one", input: "Use find", graders: [{ rule: "task.status == 'completed'" }] }],
  });
  await api.send("PUT", "/v1/users/ann/profile", { text: "- Prefers tea" });
  await api.put("/v1/agents/agent", { ...world.agent, budget: { usd_per_day: 5 } });
  await api.put("/v1/agents/agent/labels/trial", { version: 1 });
  await api.put("/v1/agents/agent/labels/trial/canary", { version: 2, percent: 10 });
  await api.put("/v1/alerts/failing", { when: "failed_runs > 3" });
  await api.put("/v1/pools/shop/documents/rules.md", { text: "# 退款\n\n七天内可以退款。" });
  const evaluation = await api.post("/v1/evals?wait=60", { dataset: "set", agent: "agent" });

  const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
  const first = { agent: "agent@production", user: "ann", input: "I keep bees. Use find", content: [image] };
  const finished = await api.post("/v1/tasks?wait=60", first, { "idempotency-key": "first" });
  for (const run of [2, 3, 4]) await world.say(finished.id, `Run ${run}. Use find`);
  await api.post(`/v1/tasks/${finished.id}/feedback`, { score: 1, comment: "好" });
  const waiting = await world.run({ input: "Use find refund" });
  const flow = await world.run({ agent: undefined, workflow: "flow", input: "Use refund" });
  await eventually(() => reins.d1("SELECT id FROM tasks WHERE due_at < ?", Date.now() + 86_400_000)).toEqual([]);
  world.handlers.hook = () => new Response(null, { status: 503 });
  const unheard = await world.run({ input: "Use find" });
  // Its second attempt is followed by a gap of minutes, in which it is recorded.
  await eventually(async () => (await api.get(`/v1/deliveries?task_id=${unheard.id}`)).data[0]?.attempts).toBe(2);
  const running = await world.start({ input: "Use find pay" });
  await held.reached;
  const { seq } = await api.get(`/v1/tasks/${running.id}`);
  await eventually(() => reins.d1("SELECT seq FROM tasks WHERE id = ?", running.id)).toEqual([{ seq }]);
  expect((await world.events(finished.id)).map(({ type }) => type)).toContain("context.compacted");

  const names = { finished: finished.id, waiting: waiting.id, running: running.id, flow: flow.id, unheard: unheard.id };
  const paths = [
    ...Object.values(names).flatMap((id) =>
      ["", "/events?limit=1000", "/trace"].map((view) => `/v1/tasks/${id}${view}`),
    ),
    ...[1, 8].map((step) => `/v1/tasks/${finished.id}/steps/${step}/request`),
    ...["tasks", "pending", "keys", "secrets", "signing-secrets", "deliveries", "memory-changes"].map(
      (list) => `/v1/${list}`,
    ),
    ...["agents/agent", "tools/refund", "skills/refunds", "workflows/flow", "triggers/mail", "datasets/set"].map(
      (each) => `/v1/${each}`,
    ),
    ...[
      "/v1/agents/agent/labels/trial/canary",
      "/v1/alerts/failing",
      "/v1/memories?pool=shop",
      "/v1/tasks?q=bees",
      "/v1/usage?group_by=user&user=ann",
      "/v1/memories?user=ann",
      "/v1/users/ann/profile",
      `/v1/evals/${evaluation.id}`,
      `/v1/evals/${evaluation.id}/results`,
    ],
  ];
  const replies = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await api.get(path)])));
  const objects = {};
  for (const { id } of await reins.d1("SELECT id FROM tasks"))
    objects[id] = { sql: await dump((sql) => world.object(id, "sql", { sql })), kv: await world.object(id, "kv") };

  const save = (file, text) => {
    const portable = text.replaceAll(reins.model.url, ORIGINS.model).replaceAll(reins.backend.url, ORIGINS.backend);
    writeFileSync(new URL(file, folder), `${portable}\n`);
  };
  const { skew } = await reins.skip(0);
  mkdirSync(folder);
  for (const binding of ["DB", ...shardNames(shards)]) {
    const statements = await dump((sql) => reins.d1In(binding, sql));
    save(binding === "DB" ? "d1.sql" : `${binding}.sql`, statements.map((statement) => `${statement};`).join("\n"));
  }
  save(
    "tasks.json",
    JSON.stringify({ at: Date.now() + skew, tenant: world.tenant, key: api.key, first, names, objects }, null, 1),
  );
  save(
    "replies.json",
    `{\n${Object.entries(replies)
      .map((entry) => entry.map((part) => JSON.stringify(part)).join(": "))
      .join(",\n")}\n}`,
  );
  held.open();
});
