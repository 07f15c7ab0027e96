import { type Database, sql } from "../../../lib/db/database.ts";
import type { Backup } from "../../../runtime/ports/backup.ts";
import { deleteMemories } from "../store/forget.ts";
import { scrubbable, scrubFromIndex } from "../store/search-index.ts";

const CLEARED = { rows: 500, scopes: 100 };

/** From the claim until the restore ends, the tenant's memory takes no other write. So all of it is the restore's. */
async function isVacant(db: Database, tenant: string, claim: boolean): Promise<boolean> {
  const isEmpty = sql`NOT EXISTS (SELECT 1 FROM memory_scopes WHERE tenant = ${tenant})`;
  const [, found] = await db.idempotentBatch([
    sql`INSERT OR IGNORE INTO memory_restores SELECT ${tenant}, 0 WHERE ${Number(claim)} AND ${isEmpty}`,
    sql`SELECT 1 WHERE ${isEmpty} OR (${Number(claim)} AND EXISTS (SELECT 1 FROM memory_restores WHERE tenant = ${tenant}))`,
  ]);
  return Boolean(found?.length);
}

/** Without the claim it deletes nothing, since the memory is then the tenant's own. */
async function abandon(db: Database, tenant: string): Promise<boolean> {
  const claimed = sql`(SELECT tenant FROM memory_restores WHERE tenant = ${tenant})`;
  const scopes = sql`(SELECT id FROM memory_scopes WHERE tenant = ${claimed} ORDER BY id LIMIT ${CLEARED.scopes})`;
  const first = sql`SELECT seq, id, text FROM memories WHERE scope_id IN ${scopes} ORDER BY scope_id, seq LIMIT ${CLEARED.rows}`;
  const changes = sql`(SELECT id FROM memory_changes WHERE scope_id IN ${scopes} ORDER BY scope_id, seq LIMIT ${CLEARED.rows})`;
  const outcomes = await db.idempotentBatch([
    sql`UPDATE memory_restores SET page = ${Number.MAX_SAFE_INTEGER} WHERE tenant = ${tenant}`,
    ...deleteMemories(sql`(SELECT id FROM ${scrubbable(first)})`, scrubFromIndex),
    sql`DELETE FROM memory_pool_flushes WHERE change_id IN ${changes}`,
    sql`DELETE FROM memory_absent_tasks WHERE (scope_id, task_id) IN (SELECT scope_id, task_id FROM memory_changes WHERE id IN ${changes})`,
    sql`DELETE FROM memory_changes WHERE id IN ${changes}`,
    sql`DELETE FROM memory_scopes WHERE id IN ${scopes} AND NOT EXISTS (SELECT 1 FROM memories WHERE scope_id = memory_scopes.id)
      AND NOT EXISTS (SELECT 1 FROM memory_changes WHERE scope_id = memory_scopes.id)`,
    sql`DELETE FROM memory_embedders WHERE tenant = ${claimed}`,
    sql`DELETE FROM memory_restores WHERE tenant = ${tenant} AND NOT EXISTS ${scopes}`,
    sql`SELECT 1 WHERE EXISTS ${claimed}`,
  ]);
  return outcomes.at(-1)?.length === 0;
}

export const memoryBackup: Backup = {
  carries: [
    {
      name: "memory_changes",
      tables: ["memory_changes", "memory_pool_flushes", "memory_absent_tasks"],
      read: async ({ shards }, backup, cursor) => (await import("./read.ts")).readChanges(shards, backup, cursor),
      write: async ({ shards }, restore, rows, page) =>
        (await import("./write.ts")).writePage(shards, restore, rows, page),
    },
    {
      name: "memories",
      tables: [
        "memories",
        "memory_scopes",
        "memory_retirements",
        "memory_index",
        "memory_words",
        "memory_word_counts",
        "memory_embedders",
      ],
      read: async ({ shards }, backup, cursor) => (await import("./read.ts")).readAllScopes(shards, backup, cursor),
      isVacant: async ({ shards }, tenant, claim) =>
        !(await shards.each((db) => isVacant(db, tenant, claim))).includes(false),
      write: async ({ shards }, restore, rows, page) =>
        (await import("./write.ts")).writePage(shards, restore, rows, page),
      finish: async ({ shards }, tenant) =>
        void (await shards.each((db) =>
          db.idempotentBatch([sql`DELETE FROM memory_restores WHERE tenant = ${tenant}`]),
        )),
      abandon: async ({ shards }, tenant) => !(await shards.each((db) => abandon(db, tenant))).includes(false),
    },
  ],
  scratch: ["memory_leases", "memory_restores", "user_erasures"],
};
