import { z } from "zod";
import { type Database, type Statement, sql, when } from "../../lib/db/database.ts";
import { sha256 } from "../../lib/hash.ts";
import { type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { randomHex } from "../../lib/random.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import type { KeyCaller } from "./caller.ts";
import { ADMIN, type Scope, scopeSchema } from "./caller.ts";

export const keySchema = z.object({
  id: z.string(),
  name: z.string(),
  tenant: z.string(),
  scopes: z.array(scopeSchema),
  created_at: z.iso.datetime(),
});
type Key = z.infer<typeof keySchema>;

interface KeyRow {
  id: string;
  name: string;
  tenant: string;
  scopes: string;
  created_at: number;
}

function view({ id, name, tenant, scopes, created_at }: KeyRow): Key {
  return { id, name, tenant, scopes: JSON.parse(scopes) as Scope[], created_at: isoTime(created_at) };
}

/** The admin key sees every tenant's keys, and any other key its own tenant's. */
function visibleTo(caller: KeyCaller): ReturnType<typeof sql> {
  return caller === ADMIN ? sql`TRUE` : sql`tenant = ${caller.tenant}`;
}

export async function issueKey(
  db: Database,
  issuer: KeyCaller,
  request: { name: string; tenant?: string; scopes?: Scope[] },
): Promise<Result<Key & { key: string }>> {
  const { name, tenant = issuer.tenant, scopes = issuer.scopes } = request;
  if (tenant !== issuer.tenant && issuer !== ADMIN) {
    return fail("forbidden", `Only the admin key makes keys for another tenant. This key's is '${issuer.tenant}'.`);
  }
  const beyond = scopes.filter((scope) => !issuer.scopes.includes(scope));
  if (beyond.length > 0) return fail("forbidden", `A key cannot grant scopes that it lacks: ${beyond.join(", ")}.`);

  const key = `reins_${randomHex(24)}`;
  const row = {
    id: `key_${randomHex(12)}`,
    name,
    tenant,
    scopes: JSON.stringify([...new Set(scopes)]),
    created_at: Date.now(),
  };
  await db.all(
    sql`INSERT INTO keys VALUES (${row.id}, ${tenant}, ${name}, ${sha256(key)}, ${row.scopes}, ${row.created_at})`,
  );
  return ok({ ...view(row), key });
}

const MAX_SEEN = 1000;
const seen = new Map<string, KeyCaller>();

export async function findKey(db: Database, key: string): Promise<KeyCaller | undefined> {
  if (!/^reins_[0-9a-f]{48}$/.test(key)) return undefined;
  const hash = sha256(key);
  const row = await db.first<KeyRow>(sql`SELECT * FROM keys WHERE hash = ${hash}`);
  seen.delete(hash);
  if (!row) return undefined;
  const caller = { kind: "key", key_id: row.id, name: row.name, tenant: row.tenant, scopes: view(row).scopes } as const;
  if (seen.set(hash, caller).size > MAX_SEEN) seen.delete(seen.keys().next().value as string);
  return caller;
}

/** Whose it was when it was last found. A key never changes, but it may have been revoked since, so this opens nothing by itself. */
export function lastHolder(key: string): KeyCaller | undefined {
  return seen.get(sha256(key));
}

export function isLiveKey(id: string): Statement {
  return id === ADMIN.key_id ? sql`TRUE` : sql`EXISTS (SELECT 1 FROM keys WHERE id = ${id})`;
}

export async function keyExists(db: Database, id: string): Promise<boolean> {
  return id === ADMIN.key_id || (await db.first(sql`SELECT 1 FROM keys WHERE id = ${id}`)) !== undefined;
}

export async function listKeys(
  db: Database,
  caller: KeyCaller,
  { limit, cursor = [], tenant }: PageRequest & { tenant?: string },
): Promise<Page<Key>> {
  const [at = 0, id = ""] = cursor;
  const rows = await db.all<KeyRow>(sql`
    SELECT * FROM keys WHERE ${visibleTo(caller)} ${when(tenant, sql`AND tenant = ${tenant ?? ""}`)}
    AND (created_at, id) > (${at}, ${id}) ORDER BY created_at, id LIMIT ${limit + 1}`);
  return toPage(rows, limit, (row) => [row.created_at, row.id], view);
}

export async function getKey(db: Database, caller: KeyCaller, id: string): Promise<Key | undefined> {
  const row = await db.first<KeyRow>(sql`SELECT * FROM keys WHERE id = ${id} AND ${visibleTo(caller)}`);
  return row && view(row);
}

export async function revokeKey(db: Database, caller: KeyCaller, id: string): Promise<boolean> {
  const rows = await db.all(sql`DELETE FROM keys WHERE id = ${id} AND ${visibleTo(caller)} RETURNING id`);
  return rows.length > 0;
}
