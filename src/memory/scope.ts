import { digest } from "../common/hash.ts";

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

/** The user's scope comes first, and the first is the one that a run writes to. */
export function scopesOf(holder: { tenant: string; user: string | null; pools: readonly string[] }): MemoryScope[] {
  const { tenant, user, pools } = holder;
  const shared = [...new Set(pools)].map((pool) => poolScope(tenant, pool));
  return user === null ? shared : [userScope(tenant, user), ...shared];
}
