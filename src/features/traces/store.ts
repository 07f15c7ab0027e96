import type { Binding } from "../../lib/db/binding.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { DAY_MS } from "../../lib/time.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { notErased, pruneTombstones } from "../../runtime/store/tombstones.ts";
import type { SpanRecord } from "../../runtime/views/spans.ts";

/** One row for all the spans of a batch, since rows are what D1 bills. Safe to repeat with more, and void once the task is erased. */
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
    INSERT INTO span_packs SELECT ${task.id}, ${spans[0]?.seq ?? 0}, ${task.tenant}, ${spans.at(-1)?.end ?? 0}, ${JSON.stringify(rows)}
    WHERE ${notErased(task.id)}
    ON CONFLICT DO UPDATE SET ended_at = excluded.ended_at, spans = excluded.spans WHERE length(excluded.spans) > length(spans)`;
}

/** Format 1 has a row in `spans` for each. */
const TABLES = [sql`spans`, sql`span_packs`];

export function eraseSpans(taskId: string): Statement[] {
  return TABLES.map((table) => sql`DELETE FROM ${table} WHERE task_id = ${taskId}`);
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

export const spanPacksMigration: Migration = {
  id: "span-packs-1",
  statements: [
    `CREATE TABLE span_packs (
      task_id TEXT NOT NULL, seq INTEGER NOT NULL, tenant TEXT NOT NULL, ended_at INTEGER NOT NULL, spans TEXT NOT NULL,
      UNIQUE (task_id, seq))`,
    `CREATE VIEW all_spans AS SELECT * FROM spans UNION ALL
      SELECT task_id, value ->> 0, tenant, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value -> 6
      FROM span_packs, json_each(spans)`,
  ],
};

const ROWS = 1000;

/** Rows are stored in about the order of their times, so the old ones are found from a table's start, with no index. */
export async function pruneSpans({ traces, settings }: Services, db: Binding): Promise<boolean> {
  const cutoff = Date.now() - settings.retention.traceDays * DAY_MS;
  const statements = TABLES.map((table) => {
    const isOld = sql`(SELECT ended_at FROM ${table} ORDER BY rowid LIMIT 1) < ${cutoff}`;
    return sql`DELETE FROM ${table} WHERE rowid IN (SELECT rowid FROM ${table} ORDER BY rowid LIMIT iif(${isOld}, ${ROWS}, 0))
      AND ended_at < ${cutoff} RETURNING 1`;
  });
  // A database keeps the spans that it had before TRACES_DB was bound.
  const deleted = await Promise.all([
    db.batch(statements),
    traces && db.home === 0 ? traces.batch([...statements, pruneTombstones()]) : [],
  ]);
  return deleted.flat().some(({ length }) => length === ROWS);
}
