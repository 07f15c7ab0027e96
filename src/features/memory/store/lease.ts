// One flush at a time compares its facts with a scope's, so that none pays for an answer that another makes outdated.
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import type { MemoryScope } from "./scope.ts";

/** How long a flush that has crashed or hangs holds up the others. */
const LEASE_MS = 120_000;

/** False, with nothing written, while another flush has it. */
export async function takeLease(shards: Shards, scope: MemoryScope, changeId: string): Promise<boolean> {
  const now = Date.now();
  const taken = await shards.at(scope.id).first(sql`
    INSERT INTO memory_leases VALUES (${scope.id}, ${changeId}, ${now + LEASE_MS})
    ON CONFLICT DO UPDATE SET change_id = excluded.change_id, expires_at = excluded.expires_at
    WHERE change_id = excluded.change_id OR expires_at <= ${now} RETURNING 1`);
  return taken !== undefined;
}

export function endLease(scope: MemoryScope, changeId: string): Statement {
  return sql`DELETE FROM memory_leases WHERE scope_id = ${scope.id} AND change_id = ${changeId}`;
}
