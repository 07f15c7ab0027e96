import type { KeyCaller } from "../../adapters/access/caller.ts";
import { archive } from "../../adapters/catalog/store.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { type ChangeRow, selectChanges, skillIn } from "./changes.ts";
import { selectChunks } from "./documents.ts";
import { commit, type Move, untilCommitted } from "./store/commit.ts";
import { type Memory, STATEMENT_KINDS } from "./store/memory.ts";
import { selectActiveProfile } from "./store/profile.ts";
import { holderOf, type MemoryScope, type Requester, scopeIn } from "./store/scope.ts";
import { type Removal, withdraw } from "./store/withdraw.ts";

/** What the change added, and the summaries made from any of it since, which would go on saying it. */
function undoneBy(id: string): Statement {
  return sql`(
    WITH RECURSIVE undone(id, superseded_by) AS (
      SELECT id, superseded_by FROM memories WHERE change_id = ${id} AND status != 'reverted'
      UNION SELECT m.id, m.superseded_by FROM undone CROSS JOIN memories m ON m.id = undone.superseded_by
      WHERE m.kind = 'summary' AND EXISTS (SELECT 1 FROM json_each(m.sources) WHERE value = undone.id)
        AND EXISTS (SELECT 1 FROM memory_changes WHERE id = m.change_id AND kind = 'consolidation'))
    SELECT id FROM undone)`;
}

/**
 * What the undone memories replaced comes back, unless they have been replaced in turn. Then it passes to that
 * later memory, and comes back if that one is reverted too.
 */
function movesOf(undone: readonly Memory[], replaced: readonly Memory[]): Move[] {
  const successors = new Map(undone.map(({ id, superseded_by }) => [id, superseded_by]));
  const heir = (id: string | null): string | undefined =>
    id !== null && successors.has(id) ? heir(successors.get(id) ?? null) : (id ?? undefined);
  return [
    ...undone.map((memory): Move => ({ memory, to: "reverted" })),
    ...replaced
      .filter(({ id }) => !successors.has(id))
      .map((memory): Move => {
        const superseded_by = heir(memory.superseded_by);
        return { memory, to: superseded_by ? "superseded" : "active", superseded_by };
      }),
  ];
}

/** A document or a profile has one active version, so an old one does not come back beside a newer. */
async function behindNewer(shards: Shards, scope: MemoryScope, moves: Move[]): Promise<Move[]> {
  const isSingle = ({ memory, to }: Move): boolean => to === "active" && ["document", "profile"].includes(memory.kind);
  const document = moves.find(isSingle)?.memory.document;
  if (document === undefined) return moves;
  const active = await shards
    .at(scope.id)
    .first<Memory>(sql`${document === null ? selectActiveProfile(scope) : selectChunks(scope, document)} LIMIT 1`);
  if (!active || moves.some(({ memory }) => memory.id === active.id)) return moves;
  return moves.map((move) => (isSingle(move) ? { ...move, to: "superseded", superseded_by: active.id } : move));
}

/** What the change said and is no longer to be recalled. A consolidation's summaries give way to their parts, which say the same. */
function removalsOf(change: ChangeRow, undone: readonly Memory[], moves: readonly Move[]): Removal[] {
  if (change.kind === "consolidation") return [];
  const restored = new Set(moves.flatMap(({ memory, to }) => (to === "active" ? memory.text : [])));
  const ids = new Set(undone.map(({ id }) => id));
  return undone
    .filter(
      ({ change_id, kind, text }) => change_id === change.id && STATEMENT_KINDS.includes(kind) && !restored.has(text),
    )
    .filter(({ status, superseded_by }) => status !== "archived" && (superseded_by === null || ids.has(superseded_by)))
    .map((memory) => ({ memory }));
}

/** Undoes a change, stops and undoes a running one, or rejects a pending one. */
export function revertChange(
  shards: Shards,
  caller: KeyCaller,
  { requester, id }: { requester: Requester; id: string },
): Promise<Result<null>> {
  return untilCommitted(async () => {
    const [[change], undone, replaced] = await (await holderOf(shards, requester, sql`memory_changes`, id)).batch<
      [ChangeRow, Memory, Memory]
    >([
      sql`${selectChanges(requester)} AND c.id = ${id}`,
      sql`SELECT * FROM memories WHERE id IN ${undoneBy(id)}`,
      sql`SELECT * FROM memories WHERE superseded_by IN ${undoneBy(id)} UNION ALL
        SELECT * FROM memories WHERE status = 'archived'
        AND id IN (SELECT memory_id FROM memory_retirements WHERE change_id = ${id} AND successor_id IS NULL)`,
    ]);
    if (!change) return fail("not_found", "There is no such change.");
    if (change.status === "reverted" || change.status === "rejected") return ok(null);
    const isPending = change.status === "pending";
    if (!isPending && !caller.scopes.includes("manage")) {
      return fail("forbidden", "Reverting a change that has been applied needs the scope manage.");
    }
    const skill = isPending ? null : skillIn(change);
    if (skill) await archive(shards.main, { tenant: requester.tenant, kind: "skills", name: skill.name });

    const scope = scopeIn(change);
    const log = [
      sql`UPDATE memory_changes SET status = ${isPending ? "rejected" : "reverted"}, reverted_at = ${Date.now()},
        reverted_by = ${requester.key_id} WHERE id = ${id}`,
      sql`UPDATE memory_scopes SET consolidation_id = NULL, consolidate_at = NULL WHERE id = ${scope.id} AND consolidation_id = ${id}`,
    ];
    const handled = await behindNewer(shards, scope, movesOf(undone, replaced));
    const removals = removalsOf(change, undone, handled);
    const plan = await withdraw(shards, scope, removals, { handled, isTasks: change.kind === "flush" });
    const moves = [...handled, ...plan.moves];
    // A consolidation that was not wanted must not bring on the next one.
    const settled = (isPending && plan.added.length === 0) || change.kind === "consolidation";
    return (await commit(shards, { scope, change_id: id, revision: change.revision, ...plan, moves, log, settled }))
      ? ok(null)
      : null;
  });
}
