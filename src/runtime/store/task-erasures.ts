// The tasks whose erasure was asked for and is not known to be complete. A row hides its task, and the cron tries
// again until the object says that nothing is left. `DB` has all of them. A further database has a copy of its own tasks',
// which only hides them from its lists.

import { inParameters } from "../../lib/db/any-of.ts";
import type { Binding } from "../../lib/db/binding.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import type { IndexEntry } from "./task-index.ts";

/** A new row's `due_at` only gives its place: roots that can still act, then such children, then tasks at rest. */
export const AT_REST = 2;

const PLACE = sql`iif(due_at IS NOT NULL OR status IN ('running', 'waiting'), parent_id IS NOT NULL, ${AT_REST})`;

/** For the tasks of one database. `which` is a condition on `tasks`. The rows come from there, so that no tenant can name another's task. */
export function queueErasures(which: Statement): Statement {
  return sql`INSERT OR IGNORE INTO task_erasures SELECT id, tenant, user, ${PLACE}, 0 FROM tasks WHERE ${which}`;
}

const COPIED_AT_ONCE = 1000;

async function copyToMain({ main }: Shards, { home }: Binding, rows: unknown[]): Promise<void> {
  if (rows.length === 0) return;
  await main.idempotentBatch(
    inParameters(rows).map(
      (json) => sql`INSERT OR IGNORE INTO task_erasures
        SELECT value ->> 'task_id', value ->> 'tenant', value ->> 'user', value ->> 'due_at', ${home} FROM json_each(${json})`,
    ),
  );
}

/** Queues the tasks of one database, and runs `alongside` there in the same transaction. */
export async function queueErasuresIn(
  shards: Shards,
  db: Binding,
  which: Statement,
  alongside: Statement[] = [],
): Promise<void> {
  const [, queued = []] = await db.idempotentBatch([
    queueErasures(which),
    sql`SELECT * FROM task_erasures WHERE ${db.home} AND task_id IN (SELECT id FROM tasks WHERE ${which})`,
    ...alongside,
  ]);
  await copyToMain(shards, db, queued);
}

/** For the cron, since a request may have been cut off between hiding a task and telling `DB`. */
export async function repeatErasures(shards: Shards, db: Binding): Promise<void> {
  if (db.home > 0) await copyToMain(shards, db, await db.all(sql`SELECT * FROM task_erasures LIMIT ${COPIED_AT_ONCE}`));
}

/** For a task whose object has begun its erasure, and whose row may be gone already. */
export function queueUnfinished({ id, tenant }: { id: string; tenant: string }, home: number): Statement {
  return sql`INSERT OR IGNORE INTO task_erasures VALUES (${id}, ${tenant}, NULL, ${AT_REST}, ${home})`;
}

/** For when a fork's row is first written: its source may have been erased since its history was read. */
export function queueIfSourceErased({ tenant, summary, home = 0 }: IndexEntry, source: string): Statement {
  return sql`INSERT OR IGNORE INTO task_erasures SELECT ${summary.id}, ${tenant}, ${summary.user}, 0, ${home}
    WHERE EXISTS (SELECT 1 FROM task_erasures WHERE task_id = ${source}) OR EXISTS (SELECT 1 FROM tombstones WHERE task_id = ${source})`;
}

export function dropErasure(taskId: string): Statement {
  return sql`DELETE FROM task_erasures WHERE task_id = ${taskId}`;
}

export function selectErasure(taskId: string): Statement {
  return sql`SELECT tenant, task_id AS id FROM task_erasures WHERE task_id = ${taskId}`;
}

/** Follows a column that holds a task's id. */
export const NOT_BEING_ERASED = sql`NOT IN (SELECT task_id FROM task_erasures)`;
