import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { DAY_MS } from "../../lib/time.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { notErased, pruneTombstones } from "../../runtime/store/tombstones.ts";
import type { SpanRecord } from "../../runtime/views/spans.ts";

/** One statement for any number of spans. Safe to repeat, and void once the task is erased. */
export function writeSpans(task: { id: string; tenant: string }, spans: SpanRecord[]): Statement {
  const rows = spans.map(({ seq, kind, name, status, start, end, attributes }) => [
    seq,
    kind,
    name,
    status,
    start,
    end,
    attributes,
  ]);
  return sql`
    INSERT OR IGNORE INTO spans
    SELECT ${task.id}, value ->> 0, ${task.tenant}, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value -> 6
    FROM json_each(${JSON.stringify(rows)}) WHERE ${notErased(task.id)}`;
}

export function eraseSpans(taskId: string): Statement {
  return sql`DELETE FROM spans WHERE task_id = ${taskId}`;
}

export const spansMigration: Migration = {
  id: "spans-1",
  statements: [
    `CREATE TABLE spans (
      task_id TEXT NOT NULL, seq INTEGER NOT NULL, tenant TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
      status TEXT NOT NULL, started_at INTEGER NOT NULL, ended_at INTEGER NOT NULL, attributes TEXT NOT NULL,
      UNIQUE (task_id, seq))`,
  ],
};

const SPANS = 1000;

/** Rows are stored in about the order of their times, so the old ones are found from the table's start, with no index. */
export async function pruneSpans({ db, traces, settings }: Services): Promise<boolean> {
  const cutoff = Date.now() - settings.retention.traceDays * DAY_MS;
  const isOld = sql`(SELECT ended_at FROM spans ORDER BY rowid LIMIT 1) < ${cutoff}`;
  const [deleted = []] = await traces.batch<unknown[]>([
    sql`DELETE FROM spans WHERE rowid IN (SELECT rowid FROM spans ORDER BY rowid LIMIT iif(${isOld}, ${SPANS}, 0)) AND ended_at < ${cutoff} RETURNING 1`,
    ...(traces === db ? [] : [pruneTombstones()]),
  ]);
  return deleted.length === SPANS;
}
