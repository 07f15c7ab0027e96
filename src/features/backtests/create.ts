import { catalogOf, pinNode } from "../../adapters/catalog/pin.ts";
import { type Drafts, resolve } from "../../adapters/catalog/resolve.ts";
import { checkBody } from "../../adapters/catalog/save.ts";
import { linkOf, nameOf, subjectKey } from "../../core/journal/ids.ts";
import type { Pinned } from "../../core/journal/pinned.ts";
import { DEFAULT_BACKTEST_TASKS, type NewBacktest } from "../../definitions/api/backtest.ts";
import { MAX_DEFINITION_BYTES } from "../../definitions/files/written.ts";
import type { Kind } from "../../definitions/schemas/reference.ts";
import { sql } from "../../lib/db/database.ts";
import { firstOfAll } from "../../lib/db/merge.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { digest } from "../../lib/hash.ts";
import { type Detail, fail, failUnder, invalid, ok, type Result } from "../../lib/result.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { NOT_BEING_ERASED } from "../../runtime/store/task-erasures.ts";
import { type BacktestRow, LEASE_MS, type Queue, type Totals } from "./store.ts";

/** Each draft has passed its kind's schema. */
export type BacktestRequest = Omit<NewBacktest, "drafts"> & { drafts: Drafts };

/** Without what no rule reads, since it is sent to every task. */
function rulesOnly(pinned: Pinned): Pinned {
  if (!pinned.agent) return pinned;
  const unread = { description: undefined, examples: undefined, parameters: {}, result_schema: undefined };
  return {
    ...pinned,
    agent: { ...pinned.agent, instructions: "" },
    tools: pinned.tools.map((tool) => ({ ...tool, ...unread })),
    models: { main: [], fast: [], embedding: null },
  };
}

function strayAgents({ agent, drafts }: BacktestRequest): Detail[] {
  const own = nameOf({ agent });
  return Object.keys(drafts.agents ?? {})
    .filter((name) => name !== agent)
    .map((name) => ({
      path: `drafts.agents.${name}`,
      message:
        name === own
          ? `A draft takes the place of ${agent}, so the two cannot be tried together. Set agent to '${own}'`
          : `Only a draft of '${own}' has a bearing on its tasks. Remove this one`,
    }));
}

/** A draft under a misspelt name would change nothing, and its rule would seem harmless. */
function strayTools({ agent, drafts }: BacktestRequest, { tools, servers }: Pinned): Detail[] {
  return Object.keys(drafts.tools ?? {})
    .filter(
      (name) =>
        ![...tools, ...servers].some(
          (each) => each.name === name || (each.version === 0 && each.name.startsWith(`${name}.`)),
        ),
    )
    .map((name) => ({
      path: `drafts.tools.${name}`,
      message: `The agent '${agent}' does not list this tool. Correct its name, or add a draft of the agent that does`,
    }));
}

async function rulesOf(services: Services, tenant: string, request: BacktestRequest): Promise<Result<string>> {
  const { drafts } = request;
  const strays = strayAgents(request);
  if (strays.length > 0) return invalid(strays);
  const whole = { tools: { ...drafts.tools }, agents: { ...drafts.agents } };
  const catalog = { ...catalogOf(services.db, tenant, services), drafts: whole };
  for (const kind of ["tools", "agents"] satisfies Kind[]) {
    for (const [name, body] of Object.entries(drafts[kind] ?? {})) {
      const checked = await checkBody(catalog, services, { kind, name }, body);
      if (!checked.ok) return failUnder(`drafts.${kind}.${name}`, checked.problem);
      whole[kind][name] = checked.value.body;
    }
  }
  const node = await resolve(catalog, linkOf(request));
  const pinned = node.ok ? await pinNode(node.value, services) : node;
  if (!pinned.ok) return pinned;
  const unused = strayTools(request, pinned.value);
  if (unused.length > 0) return invalid(unused);
  const rules = JSON.stringify(rulesOnly(pinned.value));
  return Buffer.byteLength(rules) > MAX_DEFINITION_BYTES
    ? fail("body_too_large", "The rules of this agent and its tools are over 1 MB. Try a draft with fewer tools.")
    : ok(rules);
}

/** Newest first. A trial's child has its `eval_id`, but a fork's child is known only by its root. */
async function pastTasks(shards: Shards, tenant: string, request: BacktestRequest): Promise<string[]> {
  const { since, limit = DEFAULT_BACKTEST_TASKS } = request;
  const rows = await firstOfAll<{ id: string; created_at: number }>(
    shards,
    sql`
    SELECT id, created_at FROM tasks t INDEXED BY tasks_by_subject
    WHERE tenant = ${tenant} AND subject = ${subjectKey(request)} AND is_top IN (1, 0)
    AND created_at >= ${since === undefined ? 0 : Date.parse(since)} AND id ${NOT_BEING_ERASED}
    AND summary ->> 'eval_id' IS NULL AND summary ->> 'forked_from' IS NULL
    AND (parent_id IS NULL OR NOT EXISTS (
      WITH RECURSIVE above (id, fork) AS (
        SELECT t.parent_id, NULL UNION ALL
        SELECT p.parent_id, p.summary ->> 'forked_from' FROM above CROSS JOIN tasks p ON p.id = above.id)
      SELECT 1 FROM above WHERE fork IS NOT NULL))
    ORDER BY created_at DESC, id DESC LIMIT ${limit}`,
    { key: ({ created_at, id }) => [created_at, id], descending: true },
    limit,
  );
  return rows.map(({ id }) => id);
}

async function chooseTasks(shards: Shards, tenant: string, request: BacktestRequest): Promise<Result<string[]>> {
  const { tasks, limit } = request;
  if (!tasks) return ok(await pastTasks(shards, tenant, request));
  const foreign = await shards.gather<{ position: number; subject: string }>(sql`
    SELECT named.key AS position, subject FROM json_each(${JSON.stringify(tasks)}) named CROSS JOIN tasks t ON t.id = named.value
    WHERE tenant = ${tenant} AND subject != ${subjectKey(request)} AND t.id ${NOT_BEING_ERASED} LIMIT 50`);
  const faults = foreign.map(({ position, subject }) => ({
    path: `tasks.${position}`,
    message: `${tasks[position]} ran ${subject}, not ${subjectKey(request)}. Leave it out`,
  }));
  return faults.length > 0 ? invalid(faults) : ok([...new Set(tasks)].slice(0, limit));
}

/** Stores the backtest with its rules and its tasks, so that the cron ends it if this request gets no further. */
export async function createBacktest(
  services: Services,
  { id, tenant }: Pick<BacktestRow, "id" | "tenant">,
  request: BacktestRequest,
): Promise<Result<BacktestRow>> {
  const { db } = services;
  const stored = sql`SELECT * FROM backtests WHERE id = ${id}`;
  let row = await db.first<BacktestRow>(stored);
  if (!row) {
    const rules = await rulesOf(services, tenant, request);
    if (!rules.ok) return rules;
    const tasks = await chooseTasks(services.shards, tenant, request);
    if (!tasks.ok) return tasks;
    const queue: Queue = { pass: 1, left: tasks.value, again: [] };
    const totals: Totals = {
      ...{ tasks: tasks.value.length, judged: 0, skipped: 0, failed: 0, calls: 0, answers: 0, observed: 0 },
      ...{ changes: 0, allowed: 0, refused: 0, approval: 0 },
    };
    const now = Date.now();
    [, [row]] = await db.idempotentBatch<[never, BacktestRow]>([
      sql`INSERT OR IGNORE INTO backtests VALUES (${id}, ${tenant}, ${digest(request)}, ${now}, ${now + LEASE_MS}, 0,
        ${JSON.stringify(totals)}, ${JSON.stringify(queue)}, ${rules.value})`,
      stored,
    ]);
  }
  return row?.request === digest(request)
    ? ok(row)
    : fail("idempotency_conflict", "This Idempotency-Key started a backtest with another body. Use a new key.");
}
