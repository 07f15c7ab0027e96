import type { KeyCaller } from "../../adapters/access/caller.ts";
import { catalogOf } from "../../adapters/catalog/pin.ts";
import { save } from "../../adapters/catalog/save.ts";
import { readVersion } from "../../adapters/catalog/store.ts";
import { skillSchema } from "../../definitions/schemas/skill.ts";
import { sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import type { JsonObject } from "../../lib/json.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { requireNoRestore } from "../backup/progress.ts";
import { type ChangeRow, selectChanges, skillIn } from "./changes.ts";
import type { DraftSkill } from "./learning/procedures.ts";
import { commit, type Move, type Retirement, untilCommitted } from "./store/commit.ts";
import type { Memory } from "./store/memory.ts";
import { holderOf, type MemoryScope, type Requester, scopeIn } from "./store/scope.ts";
import { supersede } from "./store/supersede.ts";
import type { Withdrawal } from "./store/withdraw.ts";

/** Safe to repeat: the catalog makes no new version of an unchanged body. */
async function saveSkill(
  services: Services,
  { tenant, key_id, scopes }: KeyCaller,
  skill: DraftSkill,
): Promise<Result<unknown>> {
  if (!scopes.includes("manage"))
    return fail("forbidden", "Approving a skill saves a definition, which needs the scope manage.");
  const free = await requireNoRestore(services.db, tenant);
  if (!free.ok) return free;
  const { name, description, body } = skill;
  const address = { tenant, kind: "skills", name } as const;
  const taken = await readVersion(services.db, address, null);
  if (taken && (taken.body.body !== body || taken.body.description !== description)) {
    return fail(
      "conflict",
      `There is already a skill '${name}'. Approve this one with {"skill": {"name": "another-name"}}.`,
    );
  }
  const definition = taken?.body ?? (skillSchema.parse({ description, body }) as JsonObject);
  return save(catalogOf(services.db, tenant, services), services, address, { body: definition, key_id });
}

async function releaseHeld(shards: Shards, scope: MemoryScope, id: string): Promise<Withdrawal> {
  const [held, wanted] = await shards
    .at(scope.id)
    .batch<[Memory, Retirement]>([
      sql`SELECT * FROM memories WHERE change_id = ${id} AND status = 'pending'`,
      sql`SELECT memory_id, successor_id FROM memory_retirements WHERE change_id = ${id}`,
    ]);
  const { outdated, ...plan } = await supersede(shards, scope, held, wanted);
  const released = held.map((memory): Move => {
    const superseded_by = outdated.get(memory.id);
    return { memory, to: superseded_by ? "superseded" : "active", superseded_by };
  });
  return { ...plan, moves: [...plan.moves, ...released] };
}

/** Applies a pending change. `edits` alters a proposed skill before it is saved. */
export function approveChange(
  services: Services,
  caller: KeyCaller,
  { requester, id, edits }: { requester: Requester; id: string; edits: Partial<DraftSkill> | undefined },
): Promise<Result<null>> {
  const { shards } = services;
  return untilCommitted(async () => {
    const change = await (await holderOf(shards, requester, sql`memory_changes`, id)).first<ChangeRow>(
      sql`${selectChanges(requester)} AND c.id = ${id}`,
    );
    if (!change) return fail("not_found", "There is no such change.");
    if (change.status === "applied") return ok(null);
    if (change.status !== "pending")
      return fail("conflict", `The change is ${change.status}. Only a pending one can be approved.`);
    const proposed = skillIn(change);
    if (edits && !proposed)
      return fail("invalid_request", `skill: This change is a ${change.kind}, and proposes no skill. Leave it out.`);
    const skill = proposed && { ...proposed, ...edits };
    const saved = skill && (await saveSkill(services, caller, skill));
    if (saved && !saved.ok) return saved;

    const log = [
      sql`UPDATE memory_changes SET status = 'applied', approved_at = ${Date.now()}, approved_by = ${requester.key_id},
        detail = coalesce(${skill && JSON.stringify({ skill })}, detail) WHERE id = ${id}`,
      // What was proposed gives way to what is done.
      sql`DELETE FROM memory_retirements WHERE change_id = ${id}`,
    ];
    const plan = { scope: scopeIn(change), change_id: id, revision: change.revision, log };
    return (await commit(shards, { ...plan, ...(await releaseHeld(shards, plan.scope, id)) })) ? ok(null) : null;
  });
}
