import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import type { Json } from "../../lib/json.ts";
import { notErased } from "./tombstones.ts";

const PRUNED_AT_ONCE = 500;

export async function readCached(
  db: Database,
  tenant: string,
  key: string,
  maxAgeS: number,
): Promise<{ output: Json } | null> {
  const row = await db.first<{ output: string }>(sql`
    SELECT output FROM step_cache WHERE tenant = ${tenant} AND key = ${key} AND created_at > ${Date.now() - maxAgeS * 1000}`);
  return row ? { output: JSON.parse(row.output) as Json } : null;
}

export function writeCached(
  task: { id: string; tenant: string },
  cache: { key: string; ttl_s: number },
  output: Json,
  at: number,
): Statement {
  return sql`INSERT OR REPLACE INTO step_cache
    SELECT ${task.tenant}, ${cache.key}, ${task.id}, ${at}, ${at + cache.ttl_s * 1000}, ${JSON.stringify(output)} WHERE ${notErased(task.id)}`;
}

export function eraseCached(taskId: string): Statement {
  return sql`DELETE FROM step_cache WHERE task_id = ${taskId}`;
}

export function pruneCache(): Statement {
  return sql`DELETE FROM step_cache WHERE rowid IN (SELECT rowid FROM step_cache WHERE expires_at < ${Date.now()} LIMIT ${PRUNED_AT_ONCE})`;
}
