// What a person or a backend does to single memories.

import { sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { digest } from "../../lib/hash.ts";
import type { JsonObject } from "../../lib/json.ts";
import { type Failure, fail, ok, type Result } from "../../lib/result.ts";
import { getMemory, type Located, selectMemories, viewOf } from "./read.ts";
import { busy, commit, logChange, newChangeId, notLogged, retire, untilCommitted } from "./store/commit.ts";
import { type Draft, draft, type Kind, type MemoryView } from "./store/memory.ts";
import { holderOf, type MemoryScope, type Requester, scopeIn } from "./store/scope.ts";
import { withdraw } from "./store/withdraw.ts";

export interface Item {
  text: string;
  kind: Kind;
  at?: string;
  conversation?: string;
  confidence?: number;
  metadata?: JsonObject;
}

/** Only the fields that were given. */
function columnsOf({ at, metadata, ...plain }: Partial<Item>): Partial<Draft> {
  return { ...plain, ...(at && { at: Date.parse(at) }), ...(metadata && { metadata: JSON.stringify(metadata) }) };
}

export async function addMemories(
  shards: Shards,
  scope: MemoryScope,
  items: readonly Item[],
  { key_id, idempotencyKey }: { key_id: string; idempotencyKey: string | undefined },
): Promise<Result<{ change_id: string; data: MemoryView[] }>> {
  const id = idempotencyKey === undefined ? newChangeId() : `chg_${digest([scope.id, idempotencyKey]).slice(0, 24)}`;
  const request = idempotencyKey === undefined ? undefined : digest(items);
  const added = items.map((item) => draft({ ...columnsOf(item), text: item.text, kind: item.kind }));
  const log = [logChange(scope, { id, kind: "add", created_by: key_id, digest: request })];
  await commit(shards, { scope, change_id: id, provided: notLogged(id), added, log });

  const [[change], rows] = await shards
    .at(scope.id)
    .batch<[{ digest: string | null }, Located]>([
      sql`SELECT digest FROM memory_changes WHERE id = ${id}`,
      sql`${selectMemories({ tenant: scope.tenant, scope })} AND m.change_id = ${id} ORDER BY m.seq`,
    ]);
  if (!change || rows.length === 0) return busy();
  if (change.digest === (request ?? null)) return ok({ change_id: id, data: rows.map(viewOf) });
  return fail(
    "idempotency_conflict",
    "This Idempotency-Key was used with other items. Use a new key for a new request.",
  );
}

function whyFixed({ id, kind, status, superseded_by, document, change_id, pool, user }: Located): Failure | undefined {
  const refuse = (why: string): Failure => fail("conflict", `The memory ${id} ${why}.`);
  if (kind === "document")
    return refuse(`is part of a document. PUT or DELETE /v1/pools/${pool}/documents/${document}`);
  if (kind === "profile")
    return refuse(
      `is a profile. PUT /v1/${user === null ? `pools/${pool}` : `users/${encodeURIComponent(user)}`}/profile`,
    );
  if (status === "superseded") return refuse(`was superseded. Change ${superseded_by} instead`);
  if (status === "pending") return refuse(`awaits review. Approve or revert ${change_id} first`);
  return status === "active" ? undefined : refuse(`is ${status}. Add a new one instead`);
}

/** Supersedes the memory with an edited copy, or archives it when there is no edit. Gives the one or the other. */
export function changeMemory(
  shards: Shards,
  requester: Requester,
  id: string,
  edit: Partial<Item> | null,
): Promise<Result<MemoryView>> {
  return untilCommitted(async () => {
    const [[read], [old]] = await (await holderOf(shards, requester, sql`memories`, id)).batch<
      [{ revision: number }, Located]
    >([
      sql`SELECT revision FROM memory_scopes WHERE id = (SELECT scope_id FROM memories WHERE id = ${id})`,
      sql`${selectMemories(requester)} AND m.id = ${id}`,
    ]);
    if (!old) return fail("not_found", "There is no such memory.");
    if (!edit && old.status === "archived") return ok(viewOf(old));
    const refusal = whyFixed(old);
    if (refusal) return refusal;

    const { text, kind, at, confidence, task_id, role, conversation, metadata } = old;
    const isReworded = !edit || (edit.text ?? text) !== text;
    const kept = {
      text,
      kind,
      at,
      confidence,
      task_id,
      role,
      conversation,
      metadata,
      position: old.position ?? old.seq,
    };
    const next = edit && draft({ ...kept, sources: isReworded ? "[]" : old.sources, ...columnsOf(edit) });
    const [scope, change_id] = [scopeIn(old), newChangeId()];
    const log = [logChange(scope, { id: change_id, kind: next ? "edit" : "archive", created_by: requester.key_id })];
    const plan = isReworded
      ? await withdraw(shards, scope, [{ memory: old, successor: next?.id }])
      : { added: [], ...retire([old], next?.id) };
    const added = [...(next ? [next] : []), ...plan.added];
    if (!(await commit(shards, { scope, change_id, ...read, ...plan, added, log }))) return null;
    const changed = await getMemory(shards, { ...requester, scope }, next?.id ?? id);
    return changed ? ok(changed) : busy();
  });
}
