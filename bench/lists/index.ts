// The D1 rows that each list and a cron tick read, at 10,000 tasks and at 100,000.
import type { Api } from "../../harness/api.ts";
import { startRig } from "../../harness/scenarios/rig.ts";
import { bundle } from "../../harness/workerd.ts";
import { type Cursor, encodeCursor } from "../../src/lib/page.ts";
import { type Row, verdict } from "../common/suite.ts";
import { clone, SPAN_MS, takeSeeds } from "./clone.ts";
import { COMMON_TASKS, commonTraffic, type Landmarks, query, rareTraffic, script } from "./traffic.ts";

const SIZES = [10_000, 100_000] as const;
const PAGE = 20;
/** How far into a list its deep page is. */
const DEPTH = 0.8;
/** A scan reads the entry past its range if there is one, and ids are random, so a count moves by a few. */
const SPARE_ROWS = 5;

interface List {
  /** As OpenAPI has it. */
  route: string;
  path?: string;
  /** Each names some filters, which are tried with every mix of their values, or with the one after `=`. */
  filters: string[];
  /** Parameters that only say whose a thing is. */
  unused?: string[];
  values?: Record<string, string[]>;
  deep?: Cursor;
  /** What its cost is known to follow, since an index for it would cost more in writes than it saves. */
  grows?: string;
}

interface Parameter {
  name: string;
  in: string;
  schema: { enum?: string[] };
}
type Paths = Record<string, { get?: { parameters?: Parameter[] } }>;

/** By a line's title. `read` has, for each mix of values, the rows that each page read. */
type Counts = Map<string, { read: number[][]; grows?: string }>;

async function listsOf(api: Api, copies: number, marks: Landmarks): Promise<List[]> {
  const { task, parent, evalId, change, memory } = marks;
  const ago = (share: number): Cursor => [Math.round(Date.now() - SPAN_MS * share), ""];
  const deepIn = async (table: string): Promise<Cursor> =>
    (await query<{ seq: number }>(api, `SELECT max(seq) AS seq FROM ${table}`)).map(({ seq }) =>
      Math.round(seq * (1 - DEPTH)),
    );
  const subjects = { agent: ["common", "rare"], workflow: ["flow", "none"] };
  const definitions = [
    "agents",
    "tools",
    "skills",
    "workflows",
    "models",
    "triggers",
    "webhooks",
    "datasets",
    "connections",
    "alerts",
  ];
  const named: Record<string, string> = { tools: "look", workflows: "flow", triggers: "inbox", webhooks: "results" };
  return [
    {
      route: "/v1/tasks",
      filters: [
        ...["", "status", "top_level", "agent", "workflow", "user", "parent"],
        ...[
          "status top_level",
          "agent top_level",
          "user top_level",
          "parent status",
          "failed_tools",
          "takeover",
          "since until",
        ],
      ],
      // The suite search-reads has these.
      unused: ["q", "tool", "cause", "model"],
      values: {
        ...subjects,
        top_level: ["true"],
        failed_tools: ["true"],
        takeover: ["true"],
        since: ["2000-01-01"],
        until: ["2999-01-01"],
        user: ["busy", "quiet"],
        parent: [parent],
      },
      deep: ago(DEPTH),
    },
    {
      route: "/v1/tasks",
      filters: ["agent status", "agent status top_level"],
      values: { ...subjects, top_level: ["true"], status: ["waiting", "completed", "stopped", "failed", "cancelled"] },
      deep: ago(DEPTH),
    },
    ...[
      { filters: ["agent=rare status=running"], grows: "the tasks that run now" },
      { filters: ["agent=stuck status=completed"], grows: "that agent's tasks" },
      { filters: ["user=busy status=failed", "user=busy agent=rare"], grows: "that user's tasks" },
    ].map((list) => ({ route: "/v1/tasks", deep: ago(DEPTH), ...list })),
    {
      route: "/v1/tasks/{id}/events",
      path: `/v1/tasks/${task}/events`,
      filters: ["", "after"],
      values: { after: ["3"] },
    },
    {
      route: "/v1/pending",
      filters: ["", "kind", "task_id"],
      unused: ["actor"],
      values: { task_id: [task] },
      deep: ago(1 - DEPTH),
    },
    { route: "/v1/pending", filters: ["tool=none"], grows: "the open items" },
    { route: "/v1/spot-checks", filters: ["", "agent", "workflow", "outcome"], values: subjects },
    { route: "/v1/alert-states", filters: [""] },
    {
      route: "/v1/deliveries",
      filters: ["", "direction", "status", "name", "task_id", "direction status", "name status", "failing"],
      values: { failing: ["true"], name: ["results", "inbox", "none"], task_id: [task] },
      deep: ago(DEPTH),
    },
    {
      route: "/v1/metrics",
      filters: ["", "agent", "workflow", "version", "side", "since until"],
      values: { ...subjects, version: ["1", "2"], since: ["2000-01-01"], until: ["2999-01-01"] },
    },
    {
      route: "/v1/evals",
      filters: ["", "dataset", "agent", "workflow", "dataset agent"],
      values: { ...subjects, dataset: ["common", "rare"] },
      deep: ago(DEPTH),
    },
    {
      route: "/v1/evals/{id}/results",
      path: `/v1/evals/${evalId}/results`,
      filters: ["", "outcome", "case"],
      values: { case: ["passes", "none"] },
      deep: [Math.round(2 * copies * DEPTH)],
    },
    {
      route: "/v1/memories",
      filters: [
        "user",
        "pool",
        "user status",
        "user kind",
        "user task_id",
        "user change_id",
        "pool document",
        "user status kind",
      ],
      values: { user: ["busy"], pool: ["manuals"], task_id: [task], change_id: [change], document: ["kettle"] },
      deep: await deepIn("memories"),
    },
    {
      route: "/v1/memories/{id}/history",
      path: `/v1/memories/${memory}/history`,
      filters: ["", "user"],
      unused: ["pool"],
      values: { user: ["busy"] },
    },
    {
      route: "/v1/memory-changes",
      filters: ["", "user", "pool", "status", "kind", "task_id", "status kind", "user task_id"],
      values: { user: ["busy", "quiet"], pool: ["manuals"], task_id: [task] },
      deep: await deepIn("memory_changes"),
    },
    {
      route: "/v1/memory-changes",
      filters: ["user status", "user kind"],
      values: { user: ["busy"] },
      deep: await deepIn("memory_changes"),
      grows: "that user's changes",
    },
    { route: "/v1/pools/{pool}/documents", path: "/v1/pools/manuals/documents", filters: [""], deep: ["kettle-8"] },
    { route: "/v1/users/{user}/export", path: "/v1/users/busy/export", filters: [""], unused: ["user"] },
    { route: "/v1/keys", filters: ["", "tenant"], values: { tenant: ["default"] } },
    { route: "/v1/secrets", filters: [""] },
    ...definitions.flatMap((kind) => [
      { route: `/v1/${kind}`, filters: ["", "archived"], values: { archived: ["true"] } },
      { route: `/v1/${kind}/{name}/versions`, path: `/v1/${kind}/${named[kind] ?? "common"}/versions`, filters: [""] },
    ]),
  ];
}

function queryOf(paths: Paths, route: string): Parameter[] {
  return paths[route]?.get?.parameters?.filter((parameter) => parameter.in === "query") ?? [];
}

/** The suite search-reads has the first two, a trace is read from its task, and a backup reads everything. */
const ELSEWHERE = ["/v1/usage", "/v1/spans", "/v1/tasks/{id}/trace", "/v1/backup"];

/** A new list or filter fails the suite until it is measured. */
function requireAll(paths: Paths, measured: List[]): void {
  for (const route of Object.keys(paths).filter((each) => !ELSEWHERE.includes(each))) {
    const names = queryOf(paths, route).map(({ name }) => name);
    const own = measured.filter((each) => each.route === route);
    const filters =
      own.length > 0 &&
      own.flatMap((list) => [...list.filters, ...(list.unused ?? [])]).flatMap((each) => each.split(/[ =]/));
    if (!filters && names.includes("cursor")) throw new Error(`${route} is a list that is not measured`);
    const missing = filters && names.find((name) => ![...filters, "limit", "cursor", "format", "token"].includes(name));
    if (missing) throw new Error(`The filter ${missing} of ${route} is not measured`);
  }
}

function mixes(names: string[], valuesOf: (name: string) => string[]): Record<string, string>[] {
  const [filter, ...rest] = names;
  if (!filter) return [{}];
  const [name = "", fixed] = filter.split("=");
  return (fixed ? [fixed] : valuesOf(name)).flatMap((value) =>
    mixes(rest, valuesOf).map((more) => ({ [name]: value, ...more })),
  );
}

async function rowsRead(api: Api, path: string): Promise<number> {
  const response = await api.fetch("GET", path);
  await response.arrayBuffer();
  return Number(response.headers.get("rows-read") ?? Number.NaN);
}

async function measureLists(api: Api, all: List[], counts: Counts): Promise<void> {
  const { paths } = await api.send<{ paths: Paths }>("GET", "/openapi.json");
  requireAll(paths, all);
  for (const { route, path = route, filters, values, deep, grows } of all) {
    const parameters = queryOf(paths, route);
    const limit: Record<string, string> = parameters.some(({ name }) => name === "limit")
      ? { limit: String(PAGE) }
      : {};
    const pages = [limit, ...(deep ? [{ ...limit, cursor: encodeCursor(deep) }] : [])];
    const valuesOf = (name: string): string[] => {
      const found = values?.[name] ?? parameters.find((parameter) => parameter.name === name)?.schema.enum;
      if (!found) throw new Error(`The filter ${name} of ${route} has no values to try`);
      return found;
    };
    for (const filter of filters) {
      const title = `${route}${filter && `?${filter.replaceAll(" ", "&")}`}`;
      const requests = mixes(filter.split(" "), valuesOf);
      const read: number[][] = [];
      for (const mix of requests) {
        const each: number[] = [];
        for (const page of pages) each.push(await rowsRead(api, `${path}?${new URLSearchParams({ ...mix, ...page })}`));
        read.push(each);
      }
      counts.set(title, { read, grows });
    }
  }
}

async function measure(built: string, tasks: number): Promise<Counts> {
  const rig = await startRig({ built, script, backend: () => "A result" });
  const { api } = rig;
  try {
    await commonTraffic(rig);
    await takeSeeds(api);
    await api.send("PUT", "/v1/models/common", { model: "stand-in" });
    await api.send("PUT", "/v1/skills/common", { description: "A skill", body: "Be brief." });
    const marks = await rareTraffic(rig);
    const copies = tasks / COMMON_TASKS;
    await clone(api, copies, marks.evalId);
    const [{ copied = 0 } = {}] = await query<{ copied: number }>(
      api,
      "SELECT count(*) AS copied FROM tasks WHERE id GLOB '*-*'",
    );
    if (copied !== tasks) throw new Error(`There are ${copied} copied tasks, and not ${tasks}`);

    const counts: Counts = new Map();
    await measureLists(api, await listsOf(api, copies, marks), counts);
    // The first tick looks for an embedding model.
    await rowsRead(api, "/cron");
    counts.set("A cron tick with nothing due", { read: [[await rowsRead(api, "/cron?TASK_RETENTION_DAYS=30")]] });
    await query(api, "UPDATE tasks SET due_at = 0 WHERE status = 'running' AND id GLOB '*-*'");
    const busy = await rowsRead(api, "/cron?TASK_RETENTION_DAYS=1&TRACE_RETENTION_DAYS=1");
    return counts.set("A cron tick with a backlog to wake and to erase", {
      read: [[busy]],
      grows: "as much of its backlog as it clears",
    });
  } finally {
    await rig.close();
  }
}

export async function lists(): Promise<Row[]> {
  const built = await bundle("bench/workers/metered.ts");
  const [small, large] = [await measure(built, SIZES[0]), await measure(built, SIZES[1])];
  const most = (read: number[][]): string =>
    (read[0] ?? []).map((_, page) => Math.max(...read.map((each) => each[page] ?? 0)).toLocaleString("en")).join(" / ");
  return [...small].map(([title, { read: before, grows }]) => {
    const after = large.get(title)?.read ?? [];
    const isFlat = before.flat().every((rows, index) => (after.flat()[index] ?? Number.NaN) <= rows + SPARE_ROWS);
    return {
      "Rows read, first / deep page": title,
      Requests: String(before.flat().length),
      "10,000 tasks": most(before),
      "100,000 tasks": most(after),
      Target: grows ? `Grows with ${grows}` : verdict("No growth", isFlat),
    };
  });
}
