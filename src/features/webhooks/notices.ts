// An alert's webhook has no task whose outbox could carry it. Its row in the log of deliveries holds it, and the cron sends it.

import { vaultOpener } from "../../adapters/models/helper-models.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import type { Services } from "../../runtime/ports/services.ts";
import type { Announcement } from "./announce.ts";
import { type Live, readLive } from "./definitions.ts";
import { deliver } from "./deliver.ts";
import { type DeliveryRow, deliveryId, logOutbound } from "./deliveries.ts";

export const noticesMigration: Migration = {
  id: "notices-1",
  statements: [
    "CREATE INDEX open_notices ON deliveries (tenant, name, created_at) WHERE task_id IS NULL AND status = 'pending'",
  ],
};

/** Each may take six calls to D1. */
const AT_ONCE = 4;
/** Longer than an attempt takes. */
const LEASE_MS = 120_000;

/** Queues it for every webhook that names its type, if the condition holds. Safe to repeat with the same `key`. */
export function queueNotice(tenant: string, key: unknown, notice: Announcement, condition: Statement): Statement {
  const { type, at } = notice;
  return sql`INSERT OR IGNORE INTO deliveries
    SELECT ${deliveryId(tenant, "notice", key).slice(0, -8)} || printf('%08x', row_number() OVER (ORDER BY name)), tenant, 'outbound', name,
      'pending', 0, NULL, NULL, ${type}, NULL, NULL, ${at}, ${at}, ${at}, NULL, ${JSON.stringify(notice)}
    FROM heads JOIN definitions USING (tenant, kind, name, version)
    WHERE tenant = ${tenant} AND kind = 'webhooks' AND archived_at IS NULL AND ${type} IN (SELECT value FROM json_each(body, '$.events'))
      AND ${condition}`;
}

async function sendNotice(services: Services, row: DeliveryRow): Promise<void> {
  const { id, tenant, name, attempts, payload } = row;
  const [webhook]: Live<"webhooks">[] = await readLive(services.db, tenant, "webhooks", name ?? "");
  const context = { services, tenant, vault: vaultOpener(services, tenant) };
  const outcome = await deliver(
    context,
    { id, webhook: name, attempts },
    JSON.parse(payload ?? "") as Announcement,
    webhook,
  );
  await services.db.idempotentBatch([
    logOutbound({ ...row, next_attempt_at: null, response_status: null, ...outcome, updated_at: Date.now() }),
  ]);
}

/** A receiver hears of an alert's end only after its firing. True if more may be due. */
export async function sendNotices(services: Services): Promise<boolean> {
  const now = Date.now();
  const open = (alias: Statement): Statement =>
    sql`deliveries ${alias} INDEXED BY open_notices WHERE ${alias}.task_id IS NULL AND ${alias}.status = 'pending'`;
  const due = await services.db.all<DeliveryRow>(sql`
    UPDATE deliveries SET next_attempt_at = ${now + LEASE_MS} WHERE id IN (
      SELECT id FROM ${open(sql`d`)} AND next_attempt_at <= ${now} AND NOT EXISTS (
        SELECT 1 FROM ${open(sql`e`)} AND e.tenant = d.tenant AND e.name = d.name AND e.created_at < d.created_at
          AND e.payload ->> '$.alert.name' = d.payload ->> '$.alert.name')
      ORDER BY next_attempt_at LIMIT ${AT_ONCE})
    RETURNING *`);
  await Promise.all(due.map((row) => sendNotice(services, row)));
  return due.length > 0;
}
