import { z } from "zod";
import { sql } from "../../lib/db/database.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import { memoryBackup } from "./backup/index.ts";
import { changeSchema, listChanges } from "./changes.ts";
import { compactionFlushJob, flushJob, scopesWritten } from "./flush-job.ts";
import { consolidation } from "./learning/consolidate.ts";
import { holdOldFlushes } from "./old-flushes.ts";
import { listMemories } from "./read.ts";
import { embeddings } from "./search/backfill.ts";
import { searchMemoryTool } from "./search-tool.ts";
import { forgetAbsentTasks, forgetTask } from "./store/forget.ts";
import { memorySchema } from "./store/memory.ts";
import { memoryMigrations } from "./store/migrations.ts";
import { profileSchema, readProfile } from "./store/profile.ts";
import { userScope } from "./store/scope.ts";
import { rebuildIndex } from "./store/search-index.ts";
import { profilesFor, readMemoryAhead, recallFor, recallScope, withdrawnFrom } from "./task-recall.ts";

export const memory: Feature = {
  migrations: memoryMigrations,
  backup: memoryBackup,
  builtins: [searchMemoryTool],
  toolsFor: (task, { agent }) => (recallScope(task, agent) ? [searchMemoryTool.tool] : []),
  readAhead: readMemoryAhead,
  prompt: profilesFor,
  async messageContext(context, message) {
    const shown = context.state.recalled.map(({ id }) => id);
    return { memories: await recallFor(context, message, shown, context.signal) };
  },
  withdrawn: withdrawnFrom,
  jobs: [flushJob, compactionFlushJob],
  cron: [
    { name: "old flushes", calls: 20, isSpread: true, run: holdOldFlushes },
    { name: "memory index", calls: 8, isSpread: true, run: (_services, db) => rebuildIndex(db) },
    { name: "restored memories", calls: 6, isSpread: true, run: forgetAbsentTasks },
    embeddings,
    consolidation,
  ],
  userData: {
    profile: {
      schema: profileSchema.nullable(),
      read: async ({ shards }, { tenant, user }) => (await readProfile(shards, tenant, { user })) ?? null,
    },
    memories: {
      schema: z.array(memorySchema),
      list: ({ shards }, { tenant, user }, page) =>
        listMemories(shards, userScope(tenant, user), { ...page, status: "all" }),
    },
    changes: {
      schema: z.array(changeSchema),
      list: ({ shards }, { tenant, user }, page) =>
        listChanges(shards, { tenant, scope: userScope(tenant, user) }, page),
    },
  },
  hasKey: (key) =>
    sql`EXISTS (SELECT 1 FROM memory_scopes WHERE id = ${key}) OR EXISTS (SELECT 1 FROM user_erasures WHERE scope_id = ${key})`,
  keysOf: scopesWritten,
  // A user's memories are too many for one batch, so privacy/erasure.ts deletes them in rounds.
  eraseTask: (id) => forgetTask(id),
};
