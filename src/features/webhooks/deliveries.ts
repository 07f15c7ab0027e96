import { z } from "zod";
import { webhookEvent } from "../../definitions/schemas/webhook.ts";
import { anyOf } from "../../lib/db/any-of.ts";
import { type Database, type Statement, sql, when } from "../../lib/db/database.ts";
import { type PartialPage, pageOfAll } from "../../lib/db/merge.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { digest } from "../../lib/hash.ts";
import type { PageRequest } from "../../lib/page.ts";
import { DAY_MS, isoTime } from "../../lib/time.ts";
import { NOT_BEING_ERASED } from "../../runtime/store/task-erasures.ts";
import { notErased } from "../../runtime/store/tombstones.ts";

const PRUNED_A_MINUTE = 2000;

export const deliverySchema = z
  .object({
    id: z.string(),
    direction: z.enum(["inbound", "outbound"]),
    name: z.string().nullable().meta({ description: "The trigger or the webhook. Null for a task's webhook_url" }),
    status: z.enum(["accepted", "rejected", "skipped", "pending", "delivered", "failed"]),
    attempts: z.int().meta({ description: "Copies received, or requests sent" }),
    task_id: z.string().nullable(),
    alert: z.string().optional().meta({ description: "The alert that it tells of. It then has no task" }),
    event: webhookEvent.nullable(),
    response_status: z.int().nullable(),
    error: z.string().nullable(),
    next_attempt_at: z.iso.datetime().nullable(),
    created_at: z.iso.datetime(),
    updated_at: z.iso.datetime(),
  })
  .meta({ id: "Delivery" });
export type Delivery = z.infer<typeof deliverySchema>;

export interface DeliveryRow extends Omit<Delivery, "alert" | "next_attempt_at" | "created_at" | "updated_at"> {
  tenant: string;
  user: string | null;
  /** Outbound: the task's event. The payload is made from the journal, and is never in D1. */
  seq: number | null;
  /** Inbound: what arrived, kept only while the delivery has failed, so that it can be tried again. For an alert, what is sent. */
  payload: string | null;
  next_attempt_at: number | null;
  created_at: number;
  updated_at: number;
}

export type LogEntry = Pick<DeliveryRow, "id" | "tenant" | "direction" | "name" | "status"> & Partial<DeliveryRow>;

export function deliveryId(...parts: unknown[]): string {
  return `dlv_${digest(parts)}`;
}

function insert(entry: LogEntry): Statement {
  const { id, tenant, direction, name, status, attempts = 1, task_id = null, user = null, event = null } = entry;
  const { seq = null, response_status = null, next_attempt_at = null, error = null, payload = null } = entry;
  const { created_at = Date.now(), updated_at = Date.now() } = entry;
  return sql`
    INSERT INTO deliveries SELECT ${id}, ${tenant}, ${direction}, ${name}, ${status}, ${attempts}, ${task_id}, ${user},
      ${event}, ${seq}, ${response_status}, ${next_attempt_at}, ${created_at}, ${updated_at}, ${error}, ${payload}
    WHERE ${notErased(task_id ?? "")}`;
}

/** A copy adds to `attempts`. Once a delivery is accepted, no copy changes that. */
export function logInbound(entry: LogEntry): Statement {
  const unlessAccepted = (column: Statement): Statement =>
    sql`${column} = iif(status = 'accepted', ${column}, excluded.${column})`;
  return sql`${insert(entry)}
    ON CONFLICT DO UPDATE SET attempts = attempts + 1, updated_at = excluded.updated_at,
      ${unlessAccepted(sql`status`)}, ${unlessAccepted(sql`task_id`)}, ${unlessAccepted(sql`user`)},
      ${unlessAccepted(sql`error`)}, ${unlessAccepted(sql`payload`)}`;
}

/** Anyone can send a bad signature, so each cause writes one row a minute at most. */
export function logRejected(tenant: string, name: string, error: string): Statement {
  const id = deliveryId(tenant, "rejected", name, error, Math.floor(Date.now() / 60_000));
  return sql`${insert({ id, tenant, name, error, direction: "inbound", status: "rejected" })} ON CONFLICT DO NOTHING`;
}

export function logOutbound(entry: LogEntry): Statement {
  return sql`${insert(entry)}
    ON CONFLICT DO UPDATE SET status = excluded.status, attempts = excluded.attempts, error = excluded.error,
      response_status = excluded.response_status, next_attempt_at = excluded.next_attempt_at,
      updated_at = excluded.updated_at
    WHERE excluded.updated_at >= updated_at`;
}

/** An inbound row stays without its content, so that a late copy cannot bring an erased message back. */
export function eraseDeliveries(taskId: string): Statement[] {
  return [
    sql`DELETE FROM deliveries WHERE task_id = ${taskId} AND direction = 'outbound'`,
    sql`UPDATE deliveries SET user = NULL, error = NULL, payload = NULL WHERE task_id = ${taskId}`,
  ];
}

/** For those that started no task. */
export function eraseUserDeliveries(tenant: string, user: string): Statement {
  return sql`DELETE FROM deliveries WHERE tenant = ${tenant} AND user = ${user} AND task_id IS NULL`;
}

export function pruneDeliveries(days: number): Statement {
  return sql`DELETE FROM deliveries WHERE rowid IN (
    SELECT rowid FROM deliveries WHERE created_at < ${Date.now() - days * DAY_MS} LIMIT ${PRUNED_A_MINUTE})`;
}

type Listed = Omit<DeliveryRow, "tenant" | "user" | "seq">;

export function deliveryView(row: Listed): Delivery {
  const { id, direction, name, status, attempts, task_id, event, response_status, error } = row;
  return {
    ...{ id, direction, name, status, attempts, task_id, event, response_status, error },
    alert:
      direction === "outbound" && row.payload
        ? (JSON.parse(row.payload) as { alert: { name: string } }).alert.name
        : undefined,
    next_attempt_at: row.next_attempt_at === null ? null : isoTime(row.next_attempt_at),
    created_at: isoTime(row.created_at),
    updated_at: isoTime(row.updated_at),
  };
}

export function readDelivery(db: Database, tenant: string, id: string): Promise<DeliveryRow | undefined> {
  return db.first(sql`SELECT * FROM deliveries WHERE id = ${id} AND tenant = ${tenant}
    AND (direction = 'inbound' OR task_id IS NULL OR task_id ${NOT_BEING_ERASED})`);
}

/** An outbound one is with its task's rows, and any other in `DB`. */
export async function findDelivery(shards: Shards, tenant: string, id: string): Promise<DeliveryRow | undefined> {
  return readDelivery(await shards.holding(sql`SELECT 1 FROM deliveries WHERE id = ${id}`), tenant, id);
}

/** Newest first. */
export function listDeliveries(
  shards: Shards,
  tenant: string,
  filter: PageRequest & { direction?: string; name?: string; status?: string; task_id?: string; failing?: boolean },
): Promise<PartialPage<Delivery>> {
  const { direction, name = null, status, task_id = null, limit, cursor } = filter;
  // The plus keeps a lookup by task off the other indexes.
  const query = sql`
    SELECT id, direction, name, status, attempts, task_id, event, response_status, error, next_attempt_at, created_at,
      updated_at, iif(direction = 'outbound', payload, NULL) AS payload
    FROM deliveries WHERE ${when(task_id, sql`task_id = ${task_id} AND +`)}tenant = ${tenant}
    AND direction ${anyOf(deliverySchema.shape.direction.options, direction)} ${when(name, sql`AND name = ${name}`)}
    AND status ${anyOf(filter.failing ? ["failed", "pending"] : deliverySchema.shape.status.options, status)}
    ${when(filter.failing, sql`AND (status = 'failed' OR (status = 'pending' AND error IS NOT NULL))`)}
    AND (direction = 'inbound' OR task_id IS NULL OR task_id ${NOT_BEING_ERASED})
    ${when(cursor, sql`AND (created_at, id) < (${cursor?.[0] ?? 0}, ${cursor?.[1] ?? ""})`)}
    ORDER BY created_at DESC, id DESC LIMIT ${limit + 1}`;
  return pageOfAll(
    shards,
    query,
    { key: (row: Listed) => [row.created_at, row.id], descending: true, limit },
    deliveryView,
  );
}
