import { type Statement, sql } from "../../lib/db/database.ts";
import { DAY_MS } from "../../lib/time.ts";

/** Goes first in an erasure, so that a batch which was already on its way writes nothing back. */
export function tombstone(taskId: string): Statement {
  return sql`INSERT OR IGNORE INTO tombstones VALUES (${taskId}, ${Date.now()})`;
}

export function notErased(taskId: string): Statement {
  return sql`NOT EXISTS (SELECT 1 FROM tombstones WHERE task_id = ${taskId})`;
}

/** No batch is on its way for so long. */
const KEPT_MS = 7 * DAY_MS;
const PRUNED_AT_ONCE = 20_000;

/** The table has no index by time, so each minute looks at the ids that begin with two other digits. */
export function pruneTombstones(): Statement {
  const start = `task_${(Math.floor(Date.now() / 60_000) % 256).toString(16).padStart(2, "0")}`;
  return sql`DELETE FROM tombstones WHERE task_id IN (SELECT task_id FROM tombstones
    WHERE task_id BETWEEN ${start} AND ${`${start}g`} AND erased_at < ${Date.now() - KEPT_MS} LIMIT ${PRUNED_AT_ONCE})`;
}
