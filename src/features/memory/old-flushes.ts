// The data half of the migration `memory-2`. Version 1 let any task without a user write to a pool, and kept a child's
// text as the user's turns. It runs in the cron, since it has no bound in size, and since objects of the old version go
// on writing for minutes after a deploy. Search hides a pool's part of it from the start.
import { oneOf } from "../../lib/db/any-of.ts";
import { type Database, sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { commit, type Move } from "./store/commit.ts";
import type { Memory } from "./store/memory.ts";
import { UNINVITED } from "./store/origin.ts";
import { type ScopeColumns, scopeIn } from "./store/scope.ts";

/** One round looks at this many rows after the bookmark, and handles some of one scope. */
const WINDOW = 20_000;
const MEMORIES_A_ROUND = 1000;
const ROUNDS = 4;

const BOOKMARK = sql`coalesce((SELECT position FROM bookmarks WHERE name = 'old_flushes'), 0)`;

/** An archived fact counts while something that it superseded has yet to come back. */
const DUE = sql`FROM memories m NOT INDEXED CROSS JOIN memory_scopes s ON s.id = m.scope_id
  WHERE m.seq > ${BOOKMARK} AND m.seq <= ${BOOKMARK} + ${WINDOW} AND CASE
    WHEN m.status = 'archived' AND m.kind NOT IN ('summary', 'episode') THEN EXISTS (SELECT 1 FROM memories WHERE superseded_by = m.id)
    ELSE m.status = 'active' OR (m.status = 'pending' AND m.kind = 'episode') END
  AND CASE WHEN s.pool IS NOT NULL THEN ${UNINVITED}
    ELSE m.kind = 'episode' AND EXISTS (SELECT 1 FROM tasks WHERE id = m.task_id AND parent_id IS NOT NULL) END`;

type Found = Memory & { uninvited: number };

function moveOf(memory: Found): Move[] {
  if (memory.status === "archived") return [];
  if (!memory.uninvited) return [{ memory, to: "active" }];
  return [{ memory, to: memory.kind === "episode" ? "archived" : memory.kind === "summary" ? "reverted" : "pending" }];
}

/** False when there is no more to do. */
async function holdSome(shards: Shards, db: Database): Promise<boolean> {
  const newest = sql`coalesce((SELECT max(seq) FROM memories), 0)`;
  const [moved, [first]] = await db.batch<[{ is_behind: number }, ScopeColumns & { revision: number }]>([
    sql`INSERT INTO bookmarks
      SELECT 'old_flushes', coalesce((SELECT m.seq - 1 ${DUE} ORDER BY m.seq LIMIT 1), min(${BOOKMARK} + ${WINDOW}, ${newest}))
      WHERE ${newest} > ${BOOKMARK} ON CONFLICT DO UPDATE SET position = excluded.position
      RETURNING position < ${newest} AS is_behind`,
    sql`SELECT m.scope_id, s.tenant, s.user, s.pool, s.revision ${DUE} ORDER BY m.seq LIMIT 1`,
  ]);
  if (!first) return Boolean(moved[0]?.is_behind);

  // With each comes all that it superseded, down to what an operator wrote.
  const found = await db.all<Found>(sql`
    WITH RECURSIVE found(id, uninvited) AS (
      SELECT * FROM (SELECT m.id, 1 ${DUE} AND s.id = ${first.scope_id} ORDER BY m.seq LIMIT ${MEMORIES_A_ROUND})
      UNION SELECT m.id, ${UNINVITED} FROM found CROSS JOIN memories m ON m.superseded_by = found.id WHERE found.uninvited)
    SELECT m.*, found.uninvited FROM found CROSS JOIN memories m ON m.id = found.id`);
  const moves = found.flatMap(moveOf);
  const held = moves.flatMap(({ memory, to }) => (to === "pending" ? memory.id : []));
  const log = [
    sql`UPDATE memory_changes SET status = 'pending'
      WHERE status = 'applied' AND id IN (SELECT change_id FROM memories WHERE id IN ${oneOf(held)})`,
  ];
  await commit(shards, { scope: scopeIn(first), change_id: "", revision: first.revision, moves, log, settled: true });
  return true;
}

/** For the cron: archives those turns, puts those facts up for review, and restores what they superseded. */
export async function holdOldFlushes({ shards }: { shards: Shards }, db: Database): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) if (!(await holdSome(shards, db))) return;
}
