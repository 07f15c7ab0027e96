// Writes a page of a backup, as one transaction in each database, which may be repeated.

import { inParameters, oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { digest } from "../../../lib/hash.ts";
import { fail, messageOf, ok, type Result } from "../../../lib/result.ts";
import { parseWith } from "../../../lib/validate.ts";
import type { Restoring } from "../../../runtime/ports/backup.ts";
import { scopeOfOwner } from "../store/scope.ts";
import { addToIndex, removeFromIndex, startScrubbing } from "../store/search-index.ts";
import { type Row, type RowOf, rowsSchema } from "./rows.ts";

const ID_FIELDS = [
  "id",
  "change_id",
  "superseded_by",
  "in_place_of",
  "sources",
  "retirements",
  "consolidation_id",
  "consolidated_to",
];

/** Gives the row with every id that it holds passed through `map`. */
function mapIds(row: Row, map: (id: string) => string): Row {
  const within = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(within) : typeof value === "string" ? map(value) : value;
  return Object.fromEntries(
    Object.entries(row).map(([field, value]) => [field, ID_FIELDS.includes(field) ? within(value) : value]),
  ) as Row;
}

/** One statement for each parameter's worth of items. It reads an item as `value`. */
function each(items: readonly unknown[], statement: (items: Statement) => Statement): Statement[] {
  return inParameters(items).map((json) => statement(sql`json_each(${json}) j`));
}

/**
 * Breaks a constraint, and so ends the batch, if the restore has gone past this page or ended, or if an id is that of
 * another tenant's row. A reference would let a later revert or removal reach that row.
 */
function guards(tenant: string, page: number, ids: string[]): Statement[] {
  const isForeign = (
    table: Statement,
  ): Statement => sql`EXISTS (SELECT 1 FROM ${table} t WHERE t.id = value AND ${tenant} IS NOT coalesce(
    (SELECT tenant FROM memory_scopes WHERE id = t.scope_id), (SELECT tenant FROM user_erasures WHERE scope_id = t.scope_id)))`;
  return [
    sql`INSERT OR REPLACE INTO memory_restores
      VALUES (${tenant}, (SELECT ${page} FROM memory_restores WHERE tenant = ${tenant} AND page <= ${page}))`,
    ...each(
      ids,
      (list) => sql`INSERT INTO memory_restores SELECT NULL, 0 FROM ${list}
      WHERE ${isForeign(sql`memories`)} OR ${isForeign(sql`memory_changes`)}`,
    ),
  ];
}

const HAS_SCOPE = sql`EXISTS (SELECT 1 FROM memory_scopes WHERE id = value ->> 'scope_id')`;
type Placed<Type extends Row["type"]> = RowOf<Type> & { scope_id: string };

function writeChanges(tenant: string, changes: Placed<"change">[]): Statement[] {
  const decided = changes.flatMap(({ id, status }) => (status === "pending" || status === "rejected" ? [] : id));
  return [
    // As at an approval, what was proposed gives way to what was done.
    sql`DELETE FROM memory_retirements WHERE change_id IN (SELECT id FROM memory_changes WHERE id IN ${oneOf(decided)} AND +status = 'pending')`,
    ...each(
      changes,
      (list) => sql`INSERT INTO memory_changes
      SELECT NULL, value ->> 'id', ${tenant}, value ->> 'scope_id', value ->> 'kind', value ->> 'status', value ->> 'task_id',
        value ->> 'created_at', value ->> 'created_by', value ->> 'approved_at', value ->> 'approved_by',
        value ->> 'reverted_at', value ->> 'reverted_by', value ->> 'digest', json(value ->> 'detail')
      FROM ${list} WHERE ${HAS_SCOPE} ORDER BY j.key
      ON CONFLICT DO UPDATE SET status = excluded.status, approved_at = excluded.approved_at, approved_by = excluded.approved_by,
        reverted_at = excluded.reverted_at, reverted_by = excluded.reverted_by, detail = excluded.detail`,
    ),
    sql`INSERT OR IGNORE INTO memory_pool_flushes SELECT * FROM ${oneOf(changes.flatMap(({ id, by_write_pool }) => (by_write_pool ? id : [])))}`,
    ...each(
      changes.flatMap(({ scope_id, task_id, created_at }) =>
        task_id === null ? [] : { scope_id, task_id, created_at },
      ),
      (
        list,
      ) => sql`INSERT INTO memory_absent_tasks SELECT value ->> 'scope_id', value ->> 'task_id', value ->> 'created_at'
        FROM ${list} WHERE ${HAS_SCOPE} ON CONFLICT DO UPDATE SET ended_at = max(ended_at, excluded.ended_at)`,
    ),
  ];
}

function writeMemories(tenant: string, memories: Placed<"memory">[]): Statement[] {
  if (memories.length === 0) return [];
  const ids = oneOf(memories.map(({ id }) => id));
  const searched = memories.filter(({ status, kind }) => status === "active" && kind !== "profile");
  return [
    ...removeFromIndex(ids),
    ...each(
      memories.map(({ embedding: _, retirements: __, ...row }) => row),
      (list) => sql`INSERT INTO memories
        SELECT NULL, value ->> 'id', value ->> 'scope_id', value ->> 'change_id', value ->> 'kind', value ->> 'status',
          value ->> 'superseded_by', value ->> 'at', value ->> 'confidence', value ->> 'task_id', value ->> 'role',
          value ->> 'conversation', value ->> 'document', value ->> 'position', value ->> 'sources', value ->> 'created_at',
          value ->> 'updated_at', value ->> 'metadata', value ->> 'text'
        FROM ${list} WHERE ${HAS_SCOPE} ORDER BY j.key
        ON CONFLICT DO UPDATE SET status = excluded.status, superseded_by = excluded.superseded_by, sources = excluded.sources,
          updated_at = excluded.updated_at`,
    ),
    ...each(
      memories.flatMap(({ id, in_place_of }) => (in_place_of ? [[id, in_place_of]] : [])),
      (list) => sql`UPDATE memories SET position = (SELECT seq FROM memories turn WHERE turn.id = j.value ->> 1)
        FROM ${list} WHERE memories.id = j.value ->> 0`,
    ),
    ...each(
      memories.flatMap(({ id, scope_id, retirements }) =>
        retirements.map(([change, successor]) => ({ id, scope_id, change, successor })),
      ),
      (list) => sql`INSERT OR REPLACE INTO memory_retirements
        SELECT value ->> 'id', value ->> 'change', value ->> 'successor' FROM ${list} WHERE ${HAS_SCOPE}`,
    ),
    ...addToIndex(
      tenant,
      searched.map(({ id, text, document, embedding }) => ({ id, text, document, stored: embedding ?? undefined })),
    ),
  ];
}

function statementsOf({ tenant, from, began }: Restoring, given: Row[], page: number): Statement[] {
  const ids = new Set<string>();
  // An id is unique in a database, and the tenant that the backup was made of may be in this one.
  const own = (id: string): string => (from === tenant ? id : `${id.slice(0, 4)}${digest([tenant, id]).slice(0, 24)}`);
  const rows = given.map((row) =>
    mapIds(row, (id) => {
      ids.add(own(id));
      return own(id);
    }),
  );
  const scopes = new Map<string, object>();
  function placed<Type extends "change" | "memory" | "scope">(type: Type): Placed<Type>[] {
    const byId = new Map<string, Placed<Type>>();
    for (const row of rows) {
      if (row.type === "embedder" || row.type !== type) continue;
      const scope = scopeOfOwner(tenant, row.owner);
      scopes.set(scope.id, scope);
      byId.set("id" in row ? row.id : scope.id, { ...row, scope_id: scope.id } as Placed<Type>);
    }
    return [...byId.values()];
  }
  const writes = [
    ...writeChanges(tenant, placed("change")),
    ...writeMemories(tenant, placed("memory")),
    ...each(
      placed("scope"),
      (list) => sql`UPDATE memory_scopes SET consolidate_at = value ->> 'consolidate_at',
        consolidation_id = value ->> 'consolidation_id', consolidated_at = value ->> 'consolidated_at',
        consolidated_seq = coalesce((SELECT seq FROM memories WHERE id = value ->> 'consolidated_to'), 0)
      FROM ${list} WHERE memory_scopes.id = value ->> 'scope_id'`,
    ),
    ...rows
      .filter((row) => row.type === "embedder")
      .map(
        ({ model, dimensions, baseline }) => sql`INSERT OR REPLACE INTO memory_embedders
        VALUES (${tenant}, NULL, ${model}, ${dimensions}, ${baseline}, ${Date.now()})`,
      ),
  ];
  return [
    ...guards(tenant, page, [...ids]),
    // A user who has been erased here since the backup gets no scope, and so no rows.
    ...each(
      [...scopes.values()],
      (list) => sql`INSERT OR IGNORE INTO memory_scopes (id, tenant, user, pool, revision)
      SELECT value ->> 'id', ${tenant}, value ->> 'user', value ->> 'pool', 1 FROM ${list}
      WHERE NOT EXISTS (SELECT 1 FROM user_erasures WHERE scope_id = value ->> 'id' AND erased_at >= ${began})`,
    ),
    ...writes,
  ];
}

export async function writePage(
  shards: Shards,
  restore: Restoring,
  given: unknown[],
  page: number,
): Promise<Result<null>> {
  const rows = parseWith(rowsSchema, given);
  if (!rows.ok) return rows;
  const scopes = rows.value.map((row) => (row.type === "embedder" ? null : scopeOfOwner(restore.tenant, row.owner).id));
  const placeOf = await shards.placeAll(scopes.filter((id) => id !== null));
  try {
    await shards.each(async (db) => {
      const own = rows.value.filter((_, at) => !scopes[at] || placeOf(scopes[at]).home === db.home);
      await startScrubbing(db);
      await db.idempotentBatch(statementsOf(restore, own, page));
    });
    return ok(null);
  } catch (error) {
    const [, column] = /NOT NULL constraint failed: memory_restores\.(\w+)/.exec(messageOf(error)) ?? [];
    if (!column) throw error;
    return fail(
      "conflict",
      column === "tenant"
        ? `Page ${page} has an id that another tenant uses. Run \`reins restore --abandon\`, and restore to a tenant with another name.`
        : "Another run of this restore has gone further, or has ended it.",
    );
  }
}
