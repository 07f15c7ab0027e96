import type { TaskView } from "../../definitions/api/task.ts";
import type { Database, Statement } from "../../lib/db/database.ts";
import { clashIn, describeFault } from "../../lib/db/faults.ts";
import { logged } from "../../lib/log.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import type { Services } from "../ports/services.ts";
import { type Accepted, withTask } from "../ports/task-object.ts";
import { selectErasure } from "../store/task-erasures.ts";
import { type IndexEntry, writeIndex } from "../store/task-index.ts";

/**
 * The sweep finds a task whose alarm is lost only by its row, so no request is acknowledged without one.
 * `alongside` is for `DB`, and goes in the same transaction if the row is there. A task that turns out to await erasure is erased at once.
 */
export async function confirmIndexed(
  { db, shards, env }: Services,
  entry: IndexEntry,
  alongside: Statement[] = [],
): Promise<Result<null>> {
  const { id } = entry.summary;
  try {
    const isQueued = async (place: Database, statements: Statement[]): Promise<boolean> =>
      (await place.idempotentBatch([...statements, selectErasure(id)])).at(-1)?.length !== 0;
    const home = shards.of(entry);
    const queued = [await isQueued(home, [...writeIndex(entry), ...(home === db ? alongside : [])])];
    if (home !== db && alongside.length > 0) queued.push(await isQueued(db, alongside));
    if (!queued.includes(true)) return ok(null);
  } catch (error) {
    const message = `The task has stored the request, but D1 did not confirm it. ${describeFault(error)}`;
    return { ok: false, problem: clashIn(error) ?? logged(error, { code: "storage_unavailable", message }) };
  }
  await withTask(env, entry.tenant, id, (task) => task.erase());
  return fail("not_found", "The task has been erased.");
}

/** The task, once its row is confirmed. The request is safe to repeat with the same idempotency key. */
export async function confirmed(services: Services, accepted: Result<Accepted>): Promise<Result<TaskView>> {
  if (!accepted.ok) return accepted;
  const indexed = await confirmIndexed(services, accepted.value.entry);
  return indexed.ok ? ok(accepted.value.task) : indexed;
}
