// After a change of SECRETS_KEY, all that the old key sealed is sealed anew.

import { z } from "zod";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { type Keyring, keyMark, seal, unseal } from "./seal.ts";
import { carrySigning, type SigningRow, selectSigningOf } from "./signing.ts";

/** Each table with a column `sealed`, and the purpose that its rows are sealed for. */
const TABLES = [
  { table: sql`secrets`, purpose: sql`json_array('secret', tenant, name)` },
  { table: sql`grants`, purpose: sql`json_array('grant', tenant, user, connection, audience)` },
];
const AT_ONCE = 200;

interface Row {
  position: number;
  purpose: string;
  sealed: string;
  total: number;
}

export const sealingSchema = z.object({
  has_previous: z.boolean().meta({ description: "SECRETS_KEY_PREVIOUS is set" }),
  left: z.int().meta({ description: "What is still to be sealed anew. At 0, SECRETS_KEY_PREVIOUS may go" }),
  unreadable: z.int().meta({ description: `Of up to ${AT_ONCE} of each kind, how many neither key opens` }),
});

/** A random share, so that rows which neither key opens cannot keep the others waiting. */
async function readOthers(db: Database, keys: Keyring): Promise<{ rows: Row[][]; tenants: (SigningRow & Row)[] }> {
  const others = (query: Statement): Statement => sql`SELECT *, count(*) OVER () AS total FROM (${query})
    WHERE substr(coalesce(sealed, ''), -8) != ${keyMark(keys)} ORDER BY random() LIMIT ${AT_ONCE}`;
  const [tenants = [], ...rows] = await db.batch<(SigningRow & Row)[]>([
    others(
      selectSigningOf(
        sql`SELECT 'default' AS tenant UNION SELECT tenant FROM keys UNION SELECT tenant FROM catalog_revisions`,
      ),
    ),
    ...TABLES.map(({ table, purpose }) =>
      others(sql`SELECT rowid AS position, ${purpose} AS purpose, sealed FROM ${table} WHERE sealed != ''`),
    ),
  ]);
  return { rows, tenants };
}

const purposeOf = ({ purpose }: Row): string[] => JSON.parse(purpose) as string[];

const opens = (keys: Keyring, { tenant, sealed }: SigningRow): boolean =>
  sealed === null || unseal(keys, ["signing", tenant], sealed) !== undefined;

export async function readSealing(db: Database, keys: Keyring): Promise<z.infer<typeof sealingSchema>> {
  const { rows, tenants } = await readOthers(db, keys);
  const has_previous = keys[1] !== undefined;
  const total = [tenants, ...rows].reduce((sum, [first]) => sum + (first?.total ?? 0), 0);
  const unreadable =
    rows.flat().filter((row) => unseal(keys, purposeOf(row), row.sealed) === undefined).length +
    tenants.filter((row) => !opens(keys, row)).length;
  return { has_previous, left: has_previous ? total - unreadable : 0, unreadable };
}

/** A row that neither key opens stays as it is, since the right key may yet be given. */
export async function reseal(db: Database, keys: Keyring): Promise<void> {
  const { rows, tenants } = await readOthers(db, keys);
  const opened = TABLES.flatMap(({ table }, index) =>
    (rows[index] ?? []).flatMap((row) => {
      const value = unseal(keys, purposeOf(row), row.sealed);
      return value === undefined
        ? []
        : sql`UPDATE ${table} SET sealed = ${seal(keys, purposeOf(row), value)} WHERE rowid = ${row.position} AND sealed = ${row.sealed}`;
    }),
  );
  // A mistyped SECRETS_KEY_PREVIOUS has never opened anything, and would give other pairs than those that backends hold.
  const isMistyped =
    rows.flat().length > 0 &&
    opened.length === 0 &&
    !(await db.first(sql`SELECT 1 FROM carried_secrets WHERE substr(sealed, -8) = ${keyMark(keys)} LIMIT 1`));
  const carried = tenants.filter((row) => !isMistyped && opens(keys, row)).map((row) => carrySigning(keys, row));
  if (opened.length + carried.length > 0) await db.idempotentBatch([...opened, ...carried]);
}
