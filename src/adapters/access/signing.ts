// A tenant's signing secrets are derived from SECRETS_KEY and a salt, so it has them without a write, and a rotation only
// changes the salt. Backends hold them, so they must outlive a change of SECRETS_KEY: they are then carried, in a sealed row.

import { z } from "zod";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { own } from "../../lib/json.ts";
import { randomHex } from "../../lib/random.ts";
import { DAY_MS, isoTime } from "../../lib/time.ts";
import { deriveKey } from "./derive.ts";
import { type Keyring, seal, unsealJson } from "./seal.ts";

const pair = z.object({ webhook: z.string(), tool: z.string() });
type Pair = z.infer<typeof pair>;
export const signingSecretsSchema = pair.extend({ previous: pair.extend({ expires_at: z.iso.datetime() }).nullable() });
export type SigningSecrets = z.infer<typeof signingSecretsSchema>;

export interface SigningRow {
  tenant: string;
  salt: string;
  previous_salt: string;
  rotated_at: number;
  /** What is carried. */
  sealed: string | null;
}

/** `tenants` is a query that gives their names. Each has a row. */
export function selectSigningOf(tenants: Statement): Statement {
  return sql`SELECT tenant, coalesce(salt, '') AS salt, coalesce(previous_salt, '') AS previous_salt,
      coalesce(rotated_at, 0) AS rotated_at, sealed
    FROM (${tenants}) LEFT JOIN signing_salts USING (tenant) LEFT JOIN carried_secrets USING (tenant)`;
}

export function selectSigning(tenant: string): Statement {
  return selectSigningOf(sql`SELECT ${tenant} AS tenant`);
}

interface Carried {
  /** By salt. */
  pairs: Record<string, Pair>;
  /** What each user's `user_key` derives from. */
  users: string;
}

/** What is not carried comes from the key that sealed the tenant's row, and without a row from the older key. */
function derivedFor(
  [current, previous]: Keyring,
  { tenant, sealed }: SigningRow,
): { pairOf(salt: string): Pair; users: string } {
  const open = (key: string | undefined): Carried | undefined =>
    key && sealed ? unsealJson([key], ["signing", tenant], sealed) : undefined;
  const underCurrent = open(current);
  const key = underCurrent ? current : (previous ?? current);
  const { pairs = {}, users = deriveKey(key, "users", tenant).toString("hex") } = underCurrent ?? open(previous) ?? {};
  const pairOf = (salt: string): Pair =>
    own(pairs, salt) ?? {
      webhook: `whsec_${deriveKey(key, "webhook", tenant, salt).toString("base64")}`,
      tool: `toolsec_${deriveKey(key, "tool", tenant, salt).toString("hex")}`,
    };
  return { pairOf, users };
}

/** Browsers keep a user's chat under it, so neither a rotation nor a change of SECRETS_KEY changes it. */
export function userKey(keys: Keyring, row: SigningRow, user: string): string {
  return deriveKey(derivedFor(keys, row).users, "user-key", user).toString("hex", 0, 16);
}

export function signingSecrets(keys: Keyring, row: SigningRow): SigningSecrets {
  const { pairOf } = derivedFor(keys, row);
  const expires = row.rotated_at + DAY_MS;
  const previous = expires > Date.now() ? { ...pairOf(row.previous_salt), expires_at: isoTime(expires) } : null;
  return { ...pairOf(row.salt), previous };
}

/** Seals what the tenant now has under the current key, unless its row has changed since it was read. */
export function carrySigning(keys: Keyring, row: SigningRow): Statement {
  const { pairOf, users } = derivedFor(keys, row);
  const pairs = Object.fromEntries([row.salt, row.previous_salt].map((salt) => [salt, pairOf(salt)]));
  return sql`INSERT INTO carried_secrets VALUES (${row.tenant}, ${seal(keys, ["signing", row.tenant], JSON.stringify({ pairs, users } satisfies Carried))})
    ON CONFLICT DO UPDATE SET sealed = excluded.sealed WHERE sealed IS ${row.sealed}`;
}

export async function readSigning(db: Database, tenant: string): Promise<SigningRow> {
  return (await db.first<SigningRow>(selectSigning(tenant))) as SigningRow;
}

/**
 * A second rotation retires the pair that backends still hold, so a retry must not be one. The salt begins with a
 * mark of the request that made it, and a request with the same mark changes nothing.
 */
export async function rotateSalts(
  db: Database,
  keys: Keyring,
  tenant: string,
  idempotencyKey: string = randomHex(16),
): Promise<SigningRow> {
  const mark = digest(idempotencyKey);
  // The old key may have leaked, so the new pair must not come from it.
  const carrying = keys[1] === undefined ? [] : [carrySigning(keys, await readSigning(db, tenant))];
  const rows = await db.batch<SigningRow[]>([
    ...carrying,
    sql`INSERT INTO signing_salts VALUES (${tenant}, ${mark + randomHex(16)}, '', ${Date.now()})
      ON CONFLICT DO UPDATE SET previous_salt = salt, salt = excluded.salt, rotated_at = excluded.rotated_at
      WHERE instr(salt, ${mark}) != 1`,
    selectSigning(tenant),
  ]);
  return rows.at(-1)?.[0] as SigningRow;
}
