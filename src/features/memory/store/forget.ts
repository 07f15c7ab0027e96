import type { Deployment } from "../../../adapters/deployment/deployment.ts";
import { type Database, type Statement, sql, when } from "../../../lib/db/database.ts";
import { DAY_MS } from "../../../lib/time.ts";
import { BEING_RESTORED } from "./scope.ts";
import { removeFromIndex } from "./search-index.ts";

/** Deletes memories outright. `ids` is a subquery on `memories` that gives the same rows each time it runs. */
export function deleteMemories(ids: Statement, unindex: typeof removeFromIndex = removeFromIndex): Statement[] {
  return [
    ...unindex(ids),
    sql`DELETE FROM memory_retirements WHERE memory_id IN ${ids}`,
    sql`DELETE FROM memories WHERE id IN ${ids}`,
  ];
}

/** Part of a task's erasure: its turns go, and its calls. The facts that were learned from it stay. */
export function forgetTask(taskId: string, onlyInScope?: string): Statement[] {
  const its = sql`task_id = ${taskId} ${when(onlyInScope, sql`AND +scope_id = ${onlyInScope ?? ""}`)}`;
  return [
    // A revert or an approval that has already read these turns must read again.
    sql`UPDATE memory_scopes SET revision = revision + 1 WHERE id IN (SELECT scope_id FROM memory_changes WHERE ${its})`,
    ...deleteMemories(sql`(SELECT id FROM memories WHERE ${its} AND kind = 'episode')`),
    sql`UPDATE memory_changes SET detail = NULL WHERE ${its}`,
  ];
}

const ABSENT_A_MINUTE = 50;

/** For the cron: restored turns end when retention would have erased their tasks. */
export async function forgetAbsentTasks({ settings }: Deployment, db: Database): Promise<void> {
  if (settings.retention.taskDays === null) return;
  const old = await db.all<{ scope_id: string; task_id: string }>(sql`
    SELECT scope_id, task_id FROM memory_absent_tasks a WHERE ended_at < ${Date.now() - settings.retention.taskDays * DAY_MS}
    AND NOT EXISTS (SELECT 1 FROM memory_scopes WHERE id = a.scope_id AND tenant IN ${BEING_RESTORED}) LIMIT ${ABSENT_A_MINUTE}`);
  if (old.length === 0) return;
  await db.batch(
    old.flatMap(({ scope_id, task_id }) => [
      ...forgetTask(task_id, scope_id),
      sql`DELETE FROM memory_absent_tasks WHERE scope_id = ${scope_id} AND task_id = ${task_id}`,
    ]),
  );
}
