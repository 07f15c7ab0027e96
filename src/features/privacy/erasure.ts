// Erasing a user first queues their tasks for erasure, which hides them, and erases those that can still act. The rest
// goes in stages: `memories`, during which the scope takes no writes, then `tasks`, until none is queued, then `done`.
// What is left at the end is a hash of the name and a time, which late flushes respect.

import { type Database, type Statement, StorageError, sql } from "../../lib/db/database.ts";
import { inShard } from "../../lib/db/faults.ts";
import type { Shards } from "../../lib/db/shards.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { AT_REST, queueErasuresIn } from "../../runtime/store/task-erasures.ts";
import { eraseQueued, RETRY_MS } from "../../runtime/tasks/erase.ts";
import { deleteMemories } from "../memory/store/forget.ts";
import { type MemoryScope, userScope } from "../memory/store/scope.ts";
import { scrubbable, scrubFromIndex } from "../memory/store/search-index.ts";

const ROWS = 250;
/** The request itself erases this many tasks, and more if more can still act. An invocation may call 1,000 objects. */
const TASKS = { least: 100, most: 800 };
/** For one invocation. */
const ROUNDS = 8;

interface Erasure {
  tenant: string;
  user: string;
  erased_at: number;
  stage: "memories" | "tasks" | "done";
}

/** Gives the stage that the erasure is at afterwards. */
async function eraseRows(shards: Shards, { id }: MemoryScope): Promise<Erasure["stage"]> {
  // Another invocation may have ended this stage, and the user may have new memories since.
  const erasing = sql`(SELECT scope_id FROM user_erasures WHERE scope_id = ${id} AND stage = 'memories')`;
  const first = sql`SELECT seq, id, text FROM memories WHERE scope_id = ${erasing} ORDER BY seq LIMIT ${ROWS}`;
  const outcomes = await shards.at(id).batch<Pick<Erasure, "stage">[]>([
    ...deleteMemories(sql`(SELECT id FROM ${scrubbable(first)})`, scrubFromIndex),
    sql`DELETE FROM memory_changes WHERE seq IN (SELECT seq FROM memory_changes WHERE scope_id = ${erasing} LIMIT ${ROWS})`,
    sql`UPDATE user_erasures SET stage = 'tasks' WHERE scope_id = ${erasing}
      AND NOT EXISTS (SELECT 1 FROM memories WHERE scope_id = ${id}) AND NOT EXISTS (SELECT 1 FROM memory_changes WHERE scope_id = ${id})`,
    sql`SELECT stage FROM user_erasures WHERE scope_id = ${id}`,
  ]);
  return outcomes.at(-1)?.[0]?.stage ?? "done";
}

/** Queues the user's tasks in every database, of which the list must be new: one may have been added a moment ago. */
async function queueTasks(
  { shards }: Services,
  { tenant, user, erased_at }: Erasure,
  alongside: Statement[] = [],
): Promise<void> {
  const theirs = sql`tenant = ${tenant} AND user = ${user} AND created_at <= ${erased_at}`;
  const { missing } = await shards.answering((db) => queueErasuresIn(shards, db, theirs, alongside), erased_at);
  if (missing[0]) throw new StorageError(inShard(missing[0], "It did not answer"));
}

function otherDataOf({ features }: Services, { tenant, user }: Erasure): Statement[] {
  return features.flatMap((feature) => feature.eraseUser?.({ tenant, user }) ?? []);
}

/** Null while any of the user's tasks is still queued. */
async function finish(services: Services, erasure: Erasure): Promise<"done" | null> {
  const { db, shards } = services;
  const { tenant, user, erased_at } = erasure;
  const { id } = userScope(tenant, user);
  // A task's row can reach D1 after the request, as a new child's does.
  await queueTasks(services, erasure);
  if (await db.first(sql`SELECT 1 FROM task_erasures WHERE tenant = ${tenant} AND user = ${user} LIMIT 1`)) return null;
  await shards.each((each) => each.batch(otherDataOf(services, erasure)));
  await shards.at(id).all(sql`UPDATE user_erasures SET stage = 'done', user = NULL, due_at = NULL
    WHERE scope_id = ${id} AND erased_at = ${erased_at} AND stage = 'tasks'`);
  return "done";
}

/** True once nothing is left. */
async function advance(services: Services, erasure: Erasure): Promise<boolean> {
  let stage: Erasure["stage"] | null = erasure.stage;
  for (let round = 0; stage !== null && stage !== "done" && round < ROUNDS; round++) {
    stage =
      stage === "memories"
        ? await eraseRows(services.shards, userScope(erasure.tenant, erasure.user))
        : await finish(services, erasure);
  }
  return stage === "done";
}

/** Hides all of the user's data at once, and erases as much as one invocation may. The cron does the rest. */
export async function eraseUser(services: Services, tenant: string, user: string): Promise<boolean> {
  const { id } = userScope(tenant, user);
  const erasure: Erasure = { tenant, user, erased_at: Date.now(), stage: "memories" };
  const recording = services.shards
    .at(id)
    .idempotentBatch([
      sql`INSERT OR REPLACE INTO user_erasures VALUES (${id}, ${tenant}, ${user}, ${erasure.erased_at}, 'memories', ${erasure.erased_at})`,
      sql`DELETE FROM memory_scopes WHERE id = ${id}`,
    ]);
  // A database that is down holds up no other. Once the erasure is recorded, the cron goes back for it.
  recording.catch(() => undefined);
  const [queued] = await Promise.allSettled([queueTasks(services, erasure, otherDataOf(services, erasure))]);
  const theirs = sql`tenant = ${tenant} AND user = ${user}`;
  const active = sql`(SELECT count(*) FROM task_erasures WHERE ${theirs} AND due_at < ${AT_REST})`;
  await eraseQueued(services, theirs, sql`max(${TASKS.least}, min(${TASKS.most}, ${active}))`);
  await recording;
  if (queued.status === "fulfilled") return advance(services, erasure);
  await eraseRows(services.shards, userScope(tenant, user));
  throw queued.reason;
}

/** For the cron. True if more may be due. */
export async function continueErasures(services: Services, db: Database): Promise<boolean> {
  const now = Date.now();
  const erasure = await db.first<Erasure>(sql`
    UPDATE user_erasures SET due_at = ${now + RETRY_MS} WHERE scope_id = (
      SELECT scope_id FROM user_erasures WHERE due_at <= ${now} ORDER BY due_at LIMIT 1)
    RETURNING tenant, user, erased_at, stage`);
  // It is due again shortly, and a database that it waits for must not keep the next user waiting.
  if (erasure) await advance(services, erasure).catch(console.warn);
  return erasure !== undefined;
}
