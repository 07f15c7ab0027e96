import type { Binding } from "../../lib/db/binding.ts";
import type { Services } from "../ports/services.ts";
import { withTask } from "../ports/task-object.ts";
import { claimOverdue, eraseIndex, writeIndex } from "../store/task-index.ts";

/** A failover can hold an alarm up for a minute. */
const GRACE_MS = 120_000;
const BATCH = 100;

/** Wakes the tasks whose alarm seems lost. Each answers with its true state, which corrects its row. */
export async function sweep({ env }: Services, db: Binding): Promise<boolean> {
  const overdue = await claimOverdue(db, Date.now() - GRACE_MS, BATCH);
  const answers = await Promise.allSettled(
    overdue.map(({ tenant, id }) => withTask(env, tenant, id, (task) => task.wake())),
  );
  const statements = answers.flatMap((answer) => {
    const entry = answer.status === "fulfilled" && answer.value;
    if (!entry) return [];
    // During a deploy, a Worker that knows only `DB` may have written a second row there.
    return (entry.home ?? 0) === db.home ? writeIndex(entry) : eraseIndex(entry.summary.id);
  });
  if (statements.length > 0) await db.batch(statements);
  return overdue.length === BATCH;
}
