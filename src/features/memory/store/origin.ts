// Who wrote a memory of a pool: an operator, a task under `write_pool`, or a task from before there was one.
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import type { MemoryScope } from "./scope.ts";

/** Whether the change `c` of the memory `m`, or of any part of it if it is a summary, meets the condition. */
function anyPart(condition: Statement): Statement {
  return sql`EXISTS (
    WITH RECURSIVE part(id) AS (
      SELECT m.id UNION SELECT j.value FROM part CROSS JOIN memories p ON p.id = part.id CROSS JOIN json_each(p.sources) j
      WHERE p.kind = 'summary')
    SELECT 1 FROM part CROSS JOIN memories p ON p.id = part.id CROSS JOIN memory_changes c ON c.id = p.change_id
    WHERE p.kind != 'episode' AND ${condition})`;
}

/**
 * For the memory `m` of a pool: it is a task's turn, or rests on a flush that neither `write_pool` nor a reviewer
 * allowed. Version 1 wrote these for any task without a user.
 */
export const UNINVITED = sql`(CASE m.kind WHEN 'document' THEN 0 WHEN 'episode' THEN m.task_id IS NOT NULL ELSE ${anyPart(
  sql`c.kind = 'flush' AND c.approved_at IS NULL AND c.id NOT IN (SELECT change_id FROM memory_pool_flushes)`,
)} END)`;

/** A condition on the memory `m`, which is in one of these scopes. */
export function isInvited(scopes: readonly MemoryScope[]): Statement {
  const pools = scopes.flatMap(({ id, pool }) => (pool === null ? [] : id));
  return pools.length === 0 ? sql`1` : sql`(m.scope_id NOT IN ${oneOf(pools)} OR NOT ${UNINVITED})`;
}

export function markPoolFlush(changeId: string): Statement {
  return sql`INSERT INTO memory_pool_flushes VALUES (${changeId})`;
}

/** Those of a pool's memories that came through the API, in whole or in part. Tasks never change them. */
export async function byOperator(
  shards: Shards,
  scope: MemoryScope,
  memories: readonly { id: string }[],
): Promise<Set<string>> {
  if (scope.pool === null || memories.length === 0) return new Set();
  const rows = await shards.at(scope.id).all<{ id: string }>(sql`
    SELECT m.id FROM memories m WHERE m.id IN ${oneOf(memories.map(({ id }) => id))}
    AND (m.kind = 'episode' AND m.task_id IS NULL OR ${anyPart(sql`c.kind NOT IN ('flush', 'consolidation')`)})`);
  return new Set(rows.map(({ id }) => id));
}
