// Rows are stored in about the order of their times, so the old ones are found from the table's start, with no index.
import { DAY_MS, isoTime } from "../common/time.ts";
import { sql } from "../db/database.ts";
import type { Services } from "../services.ts";
import { eraseIndex } from "../tasks/task-index.ts";
import { withTask } from "../tasks/task-object.ts";

const SPANS = 1000;
const SPAN_ROUNDS = 20;
const TASKS = 50;

export async function pruneSpans({ traces, settings }: Services): Promise<void> {
  const cutoff = Date.now() - settings.retention.traceDays * DAY_MS;
  for (let round = 0; round < SPAN_ROUNDS; round++) {
    const deleted = await traces.all(sql`
      DELETE FROM spans WHERE (SELECT ended_at FROM spans ORDER BY rowid LIMIT 1) < ${cutoff}
      AND rowid IN (SELECT rowid FROM spans ORDER BY rowid LIMIT ${SPANS}) AND ended_at < ${cutoff} RETURNING 1`);
    if (deleted.length < SPANS) return;
  }
}

/** Erases the tasks that ended long enough ago, each with its children. One that runs or waits is never taken. */
export async function pruneTasks({ db, env, settings }: Services): Promise<void> {
  if (settings.retention.taskDays === null) return;
  const cutoff = Date.now() - settings.retention.taskDays * DAY_MS;
  const firstYoung = sql`SELECT rowid FROM tasks WHERE created_at >= ${cutoff} ORDER BY rowid LIMIT 1`;
  const old = await db.all<{ id: string; tenant: string; seq: number }>(sql`
    SELECT id, tenant, seq FROM tasks WHERE rowid < coalesce((${firstYoung}), (SELECT max(rowid) + 1 FROM tasks))
    AND parent_id IS NULL AND status NOT IN ('running', 'waiting') AND summary ->> 'updated_at' < ${isoTime(cutoff)}
    ORDER BY rowid LIMIT ${TASKS}`);
  await Promise.all(
    old.map(({ id, tenant, seq }) =>
      withTask(env, tenant, id, async (task) => {
        // The row may lag behind a task that has just been given a new message.
        const now = await task.read(0);
        if (!now.ok) await db.batch(eraseIndex(id));
        else if (now.value.seq === seq) await task.erase();
      }),
    ),
  );
}
