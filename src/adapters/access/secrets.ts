import { z } from "zod";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import { type Keyring, seal } from "./seal.ts";

/** A task reads all of its tenant's secrets, so that it can redact any of them. */
const MAX_SECRETS = 200;

export const secretSchema = z.object({
  name: z.string(),
  hosts: z.array(z.string()).nullable(),
  updated_at: z.iso.datetime(),
});
type Secret = z.infer<typeof secretSchema>;

export interface SecretRow {
  name: string;
  sealed: string;
  hosts: string | null;
  updated_at: number;
}

export function secretView({ name, hosts, updated_at }: Omit<SecretRow, "sealed">): Secret {
  return { name, hosts: hosts === null ? null : (JSON.parse(hosts) as string[]), updated_at: isoTime(updated_at) };
}

export async function putSecret(
  db: Database,
  keys: Keyring,
  tenant: string,
  secret: { name: string; value: string; hosts?: string[] | null },
): Promise<Result<Secret>> {
  const { name, value } = secret;
  const hosts = secret.hosts && JSON.stringify(secret.hosts.map((host) => host.toLowerCase()));
  // A new value must not lift the restriction by saying nothing of it.
  const stored = sql`(SELECT hosts FROM secrets WHERE tenant = ${tenant} AND name = ${name})`;
  const [[row]] = await db.idempotentBatch<[SecretRow]>([
    sql`
    INSERT OR REPLACE INTO secrets
    SELECT ${tenant}, ${name}, ${seal(keys, ["secret", tenant, name], value)}, ${hosts === undefined ? stored : hosts}, ${Date.now()}
    WHERE (SELECT count(*) FROM secrets WHERE tenant = ${tenant} AND name != ${name}) < ${MAX_SECRETS}
    RETURNING *`,
  ]);
  return row
    ? ok(secretView(row))
    : fail("invalid_request", `A tenant has at most ${MAX_SECRETS} secrets. Delete one.`);
}

export function selectSecrets(tenant: string): Statement {
  return sql`SELECT * FROM secrets WHERE tenant = ${tenant}`;
}

export async function listSecrets(db: Database, tenant: string, { limit, cursor }: PageRequest): Promise<Page<Secret>> {
  const rows = await db.all<SecretRow>(
    sql`${selectSecrets(tenant)} AND name > ${cursor?.[0] ?? ""} ORDER BY name LIMIT ${limit + 1}`,
  );
  return toPage(rows, limit, (row) => [row.name], secretView);
}

export async function deleteSecret(db: Database, tenant: string, name: string): Promise<boolean> {
  const rows = await db.all(sql`DELETE FROM secrets WHERE tenant = ${tenant} AND name = ${name} RETURNING name`);
  return rows.length > 0;
}
