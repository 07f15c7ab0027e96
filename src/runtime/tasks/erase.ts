import { oneOf } from "../../lib/db/any-of.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Result } from "../../lib/result.ts";
import { tryEach } from "../../lib/try-each.ts";
import { eraseOrphanedRows } from "../outbox/erasure.ts";
import type { Services } from "../ports/services.ts";
import { type TaskAddress, withTask } from "../ports/task-object.ts";
import { queueErasuresIn, selectErasure } from "../store/task-erasures.ts";

/** Under the cron's period, so that its next run finds the erasure due. */
export const RETRY_MS = 30_000;
const TASKS_A_ROUND = 160;
const ORPHANS_AT_ONCE = 20;

function eraseObject({ env }: Services, { tenant, id }: TaskAddress): Promise<Result<null>> {
  return withTask(env, tenant, id, (task) => task.erase());
}

/** Erases one task and its children. If that is cut short, the cron ends it. */
export async function eraseTask(services: Services, address: TaskAddress): Promise<Result<null>> {
  const { db, shards } = services;
  const { tenant, id } = address;
  // The object can stop and empty itself without D1, so a failure here must not keep it from that.
  const which = sql`id = ${id} AND tenant = ${tenant}`;
  await shards
    .holding(sql`SELECT 1 FROM tasks WHERE ${which}`)
    .then((home) => queueErasuresIn(shards, home, which))
    .catch(console.warn);
  const erased = await eraseObject(services, address);
  if (erased.ok)
    await db.all(sql`DELETE FROM task_erasures WHERE task_id = ${id} AND tenant = ${tenant}`).catch(console.warn);
  return erased;
}

/** Call it before a request reaches a task. One that awaits erasure is erased now, and the request finds no task. */
export async function eraseIfQueued(services: Services, id: string): Promise<void> {
  const queued = await services.db.first<TaskAddress>(selectErasure(id));
  if (queued) await eraseObject(services, queued);
}

/** Erases at once the first `limit` of the queued tasks that are due and meet the condition. Gives how many it took. */
export async function eraseQueued(services: Services, which: Statement, limit: Statement): Promise<number> {
  const { db, shards } = services;
  const now = Date.now();
  const claimed = await db.all<TaskAddress & { home: number }>(sql`
    UPDATE task_erasures SET due_at = ${now + RETRY_MS} WHERE task_id IN (
      SELECT task_id FROM task_erasures WHERE ${which} AND due_at <= ${now} ORDER BY due_at LIMIT ${limit})
    RETURNING tenant, task_id AS id, home`);
  const answers = await Promise.allSettled(claimed.map((address) => eraseObject(services, address)));
  const emptied = claimed.filter((_, index) => {
    const answer = answers[index];
    return answer?.status === "fulfilled" && (answer.value.ok || answer.value.problem.code === "not_found");
  });
  const listed = (rows: { id: string }[]): Statement => oneOf(rows.map(({ id }) => id));
  await tryEach([...Map.groupBy(emptied, ({ home }) => home)], async ([number, own]) => {
    const home = shards.of({ home: number });
    const [, orphans] = await home.idempotentBatch<[never, { id: string }]>([
      sql`DELETE FROM task_erasures WHERE task_id IN ${listed(own)} AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = task_id)`,
      sql`SELECT id FROM tasks WHERE id IN ${listed(own)}`,
    ]);
    if (home !== db)
      await db.idempotentBatch([
        sql`DELETE FROM task_erasures WHERE task_id IN ${listed(own)} AND task_id NOT IN ${listed(orphans)}`,
      ]);
    await eraseOrphanedRows(
      services,
      home,
      orphans.slice(0, ORPHANS_AT_ONCE).map(({ id }) => id),
    );
  });
  return claimed.length;
}

/** For the cron. True if more may be due. */
export async function continueTaskErasures(services: Services): Promise<boolean> {
  return (await eraseQueued(services, sql`TRUE`, sql`${TASKS_A_ROUND}`)) === TASKS_A_ROUND;
}
