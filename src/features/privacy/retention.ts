// Rows are stored in about the order of their times, so the old ones are found from the table's start, with no index.

import type { Binding } from "../../lib/db/binding.ts";
import { type Database, sql } from "../../lib/db/database.ts";
import { DAY_MS, isoTime } from "../../lib/time.ts";
import { eraseOrphanedRows } from "../../runtime/outbox/erasure.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { type TaskAddress, withTask } from "../../runtime/ports/task-object.ts";
import { queueUnfinished } from "../../runtime/store/task-erasures.ts";

const TASKS = 50;
const TASKS_LOOKED_AT = 500;

interface OldTask {
  position: number;
  id: string;
  tenant: string;
  seq: number;
  created_at: number;
  is_due: number;
}

/** Old tasks that are still in use gather at the table's start, so each call goes on from a bookmark, round and round. */
async function nextDue(db: Database, cutoff: number): Promise<{ due: OldTask[]; hasMore: boolean }> {
  const ahead = sql`tasks WHERE rowid > coalesce((SELECT position FROM bookmarks WHERE name = 'retention'), 0) ORDER BY rowid`;
  const rows = await db.all<OldTask>(sql`
    SELECT rowid AS position, id, tenant, seq, created_at, parent_id IS NULL AND status NOT IN ('running', 'waiting')
      AND summary ->> 'updated_at' < ${isoTime(cutoff)} AS is_due
    FROM ${ahead} LIMIT iif((SELECT created_at FROM ${ahead} LIMIT 1) < ${cutoff}, ${TASKS_LOOKED_AT}, 0)`);
  const due = rows.filter(({ is_due }) => is_due).slice(0, TASKS);
  const last = due[TASKS - 1] ?? rows[TASKS_LOOKED_AT - 1];
  const hasMore = last !== undefined && last.created_at < cutoff;
  await db.all(
    hasMore
      ? sql`INSERT OR REPLACE INTO bookmarks VALUES ('retention', ${last.position})`
      : sql`DELETE FROM bookmarks WHERE name = 'retention'`,
  );
  return { due, hasMore };
}

/** Erases the tasks that ended long enough ago, each with its children. One that runs or waits is never taken. True if more may be due. */
export async function pruneTasks(services: Services, db: Binding): Promise<boolean> {
  const { env, settings } = services;
  if (settings.retention.taskDays === null) return false;
  const { due: old, hasMore } = await nextDue(db, Date.now() - settings.retention.taskDays * DAY_MS);
  const [orphans, unfinished]: [string[], TaskAddress[]] = [[], []];
  await Promise.all(
    old.map(({ id, tenant, seq }) =>
      withTask(env, tenant, id, async (task) => {
        // The row may lag behind a task that has just been given a new message.
        const now = await task.read(0);
        if (!now.ok) orphans.push(id);
        else if (now.value.seq === seq && !(await task.erase()).ok) unfinished.push({ id, tenant });
      }),
    ),
  );
  if (unfinished.length > 0) await services.db.batch(unfinished.map((task) => queueUnfinished(task, db.home)));
  await eraseOrphanedRows(services, db, orphans);
  return hasMore;
}
