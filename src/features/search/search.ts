import { subjectKey } from "../../core/journal/ids.ts";
import type { TaskSummary } from "../../definitions/api/task.ts";
import { sql, when } from "../../lib/db/database.ts";
import { type PartialPage, pageOfAll } from "../../lib/db/merge.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { invalid, ok, type Result } from "../../lib/result.ts";
import { matching, type TaskFilter } from "../../runtime/store/task-index.ts";
import { KEYS_A_MS } from "./store.ts";
import { hashed, tag, termsOfQuery } from "./terms.ts";

export interface Search extends TaskFilter {
  q?: string;
  tool?: string;
  model?: string;
  cause?: string;
}

export function isSearch({ q, tool, model, cause }: Search): boolean {
  return (q ?? tool ?? model ?? cause) !== undefined;
}

/** Newest first. It reads rows only for the tasks that have every term. */
export async function searchTasks(
  shards: Shards,
  tenant: string,
  search: Search,
): Promise<Result<PartialPage<TaskSummary>>> {
  const { q, tool, model, cause, user, since = 0, until, limit, cursor } = search;
  const said = termsOfQuery(q ?? "");
  if (q !== undefined && said.length === 0)
    return invalid([{ path: "q", message: 'It has nothing to search for. Words as common as "the" are not kept' }]);
  const terms = [
    ...said,
    ...(tool === undefined ? [] : [tag("tool", tool)]),
    ...(model === undefined ? [] : [tag("model", model)]),
    ...(cause === undefined ? [] : [tag("cause", cause)]),
    ...(user === undefined ? [] : [tag("user", user)]),
    ...((search.agent ?? search.workflow) ? [tag("subject", subjectKey(search))] : []),
  ];
  const before = Math.min(
    cursor ? Number(cursor[0]) + 1 : Number.MAX_SAFE_INTEGER,
    ((until ?? Number.MAX_SAFE_INTEGER) + 1) * KEYS_A_MS,
  );
  // Two databases may give the same key to tasks of one millisecond.
  const query = sql`
    SELECT key, id, summary FROM task_words CROSS JOIN task_terms ON key = task_words.rowid CROSS JOIN tasks ON id = task_id
    WHERE task_words MATCH ${terms.map((term) => `"${hashed(tenant, term)}"`).join(" ")}
      AND task_words.rowid >= CAST(${since * KEYS_A_MS} AS INTEGER) AND task_words.rowid < CAST(${before} AS INTEGER)
      ${when(cursor, sql`AND (+key, +id) < (${cursor?.[0] ?? 0}, ${cursor?.[1] ?? ""})`)}
      AND +tenant = ${tenant} AND ${matching(search)} ${when(search.takeover, sql`AND summary -> 'takeover' IS NOT NULL`)}
    ORDER BY task_words.rowid DESC LIMIT ${limit + 1}`;
  type Row = { key: number; id: string; summary: string };
  const order = { key: ({ key, id }: Row) => [key, id], descending: true, limit, isWhole: search.isWhole };
  return ok(await pageOfAll(shards, query, order, ({ summary }) => JSON.parse(summary) as TaskSummary));
}
