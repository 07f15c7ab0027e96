import type { z } from "zod";
import type { alertStateSchema } from "../../definitions/api/metrics.ts";
import { type Database, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import type { JsonObject } from "../../lib/json.ts";
import { type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { isoTime } from "../../lib/time.ts";

/** `changes` counts an alert's firings and ends, so it is odd while the alert fires. */
export const alertsMigration: Migration = {
  id: "alerts-1",
  statements: [
    `CREATE TABLE alert_states (
      tenant TEXT NOT NULL, name TEXT NOT NULL, changes INTEGER NOT NULL, changed_at INTEGER, checked_at INTEGER NOT NULL,
      seen TEXT NOT NULL, undecided TEXT, PRIMARY KEY (tenant, name)) WITHOUT ROWID`,
    "CREATE INDEX all_alerts ON heads (tenant, name, version, archived_at) WHERE kind = 'alerts'",
  ],
};

interface Row {
  name: string;
  changes: number | null;
  changed_at: number | null;
  checked_at: number | null;
  seen: string | null;
  undecided: string | null;
}

export async function listAlertStates(
  db: Database,
  tenant: string,
  { limit, cursor }: PageRequest,
): Promise<Page<z.infer<typeof alertStateSchema>>> {
  const [rows, listeners] = await db.batch<[Row, { name: string }]>([
    sql`SELECT name, changes, changed_at, checked_at, seen, undecided FROM heads LEFT JOIN alert_states USING (tenant, name)
      WHERE tenant = ${tenant} AND kind = 'alerts' AND archived_at IS NULL AND name > ${cursor?.[0] ?? ""} ORDER BY name LIMIT ${limit + 1}`,
    sql`SELECT name FROM heads JOIN definitions USING (tenant, kind, name, version) WHERE tenant = ${tenant} AND kind = 'webhooks'
      AND archived_at IS NULL AND 'alert.fired' IN (SELECT value FROM json_each(body, '$.events'))`,
  ]);
  const timeOf = (time: number | null): string | null => (time === null ? null : isoTime(time));
  return toPage(
    rows,
    limit,
    ({ name }) => [name],
    ({ name, changes, changed_at, checked_at, seen, undecided }) => ({
      name,
      firing: (changes ?? 0) % 2 === 1,
      changed_at: timeOf(changed_at),
      checked_at: timeOf(checked_at),
      values: JSON.parse(seen ?? "{}") as JsonObject,
      undecided,
      webhooks: listeners.map((each) => each.name),
    }),
  );
}
