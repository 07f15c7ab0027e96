import { type Database, type Statement, sql, when } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { digest } from "../../../lib/hash.ts";

/** Whose memories these are: one user's or one pool's, within a tenant. */
export interface MemoryScope {
  /** Derived from the names, so that no call has to look it up. */
  id: string;
  tenant: string;
  user: string | null;
  pool: string | null;
}

export function userScope(tenant: string, user: string): MemoryScope {
  return { id: digest([tenant, "user", user]), tenant, user, pool: null };
}

export function poolScope(tenant: string, pool: string): MemoryScope {
  return { id: digest([tenant, "pool", pool]), tenant, user: null, pool };
}

export type Owner = { user: string } | { pool: string };

export function scopeOfOwner(tenant: string, owner: Owner): MemoryScope {
  return "user" in owner ? userScope(tenant, owner.user) : poolScope(tenant, owner.pool);
}

/** What a task recalls from, the user's scope first. */
export function scopesOf(holder: { tenant: string; user: string | null; pools: readonly string[] }): MemoryScope[] {
  const { tenant, user, pools } = holder;
  const shared = [...new Set(pools)].map((pool) => poolScope(tenant, pool));
  return user === null ? shared : [userScope(tenant, user), ...shared];
}

/** The scope that a row names, from the row joined with `memory_scopes`. */
export function scopeIn({ scope_id, tenant, user, pool }: ScopeColumns): MemoryScope {
  return { id: scope_id, tenant, user, pool };
}

export type ScopeColumns = Omit<MemoryScope, "id"> & { scope_id: string };

/** Who is asking for something by its id. With a scope, what belongs to another is not found. */
export interface Requester {
  tenant: string;
  key_id: string;
  scope: MemoryScope | undefined;
}

/** A condition on the scope `s`. An erasure deletes that row first, which hides at once all that it has yet to delete. */
export function visibleTo({ tenant, scope }: Pick<Requester, "tenant" | "scope">): Statement {
  return sql`s.tenant = ${tenant} ${when(scope, sql`AND s.id = ${scope?.id ?? ""}`)}`;
}

/** The tenants that a restore is filling. Nothing else writes their memory, and their own models are not there yet. */
export const BEING_RESTORED = sql`(SELECT tenant FROM memory_restores)`;

/** The database that has the requester's memory or change with this id, if any has. */
export async function holderOf(
  shards: Shards,
  requester: Pick<Requester, "tenant" | "scope">,
  table: Statement,
  id: string,
): Promise<Database> {
  if (requester.scope) return shards.at(requester.scope.id);
  return shards.holding(
    sql`SELECT 1 FROM ${table} t CROSS JOIN memory_scopes s ON s.id = t.scope_id WHERE t.id = ${id} AND ${visibleTo(requester)}`,
  );
}

export async function readScopes<Row>(
  shards: Shards,
  scopes: readonly MemoryScope[],
  query: (own: readonly MemoryScope[]) => Statement,
): Promise<Row[]> {
  return (await Promise.all((await shards.together(scopes)).map(({ db, items }) => db.all<Row>(query(items))))).flat();
}
