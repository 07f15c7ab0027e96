import { digest } from "../../lib/hash.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { RPC, withTask } from "../../runtime/ports/task-object.ts";
import { confirmIndexed } from "../../runtime/tasks/submit.ts";
import { readLive } from "./definitions.ts";
import { type DeliveryRow, logOutbound } from "./deliveries.ts";
import { fire, type Occasion } from "./fire.ts";
import { sending } from "./jobs.ts";

async function sendAgain(services: Services, row: DeliveryRow, key: string | undefined): Promise<Result<null>> {
  const { db, env } = services;
  const { id, tenant, name, attempts, task_id, seq, event } = row;
  if (name !== null && (await readLive(db, tenant, "webhooks", name)).length === 0)
    return fail("conflict", `The webhook '${name}' is archived. PUT it again, then retry the delivery.`);
  if (task_id === null || seq === null) {
    // It is an alert's, and the cron sends it.
    await db.all(logOutbound({ ...row, status: "pending", next_attempt_at: Date.now(), updated_at: Date.now() }));
    return ok(null);
  }
  // Older than the attempt's own entry, which may reach D1 first and must then stand.
  const updated_at = Date.now() - 1;
  const queued = sending({ id, seq, webhook: name, event: event ?? undefined, attempts });
  const idempotency = key === undefined ? undefined : { key: digest(key), digest: id };
  const entry = await withTask(env, tenant, task_id, (task) => task[RPC.enqueue]([queued], idempotency));
  if (!entry.ok) return entry;
  const pending = logOutbound({ ...row, status: "pending", next_attempt_at: Date.now(), updated_at });
  const indexed = await confirmIndexed(services, entry.value);
  if (indexed.ok && !entry.value.isCopy) await services.shards.of(entry.value).idempotentBatch([pending]);
  return indexed;
}

async function receiveAgain(services: Services, row: DeliveryRow, key: string | undefined): Promise<Result<null>> {
  const { id, tenant, name, status, payload } = row;
  // A delivery starts its task once, so a copy of the retry that started it has nothing left to do.
  if (key !== undefined && status === "accepted") return ok(null);
  if (status !== "failed")
    return fail("conflict", `Only a failed inbound delivery can be retried, and this one is ${status}.`);
  if (payload === null) return fail("conflict", "This delivery was too large to keep. Have the sender send it again.");
  const [trigger] = await readLive(services.db, tenant, "triggers", name ?? "");
  if (!trigger) return fail("conflict", `The trigger '${name}' is archived. PUT it again, then retry the delivery.`);
  const fired = await fire(services, trigger, JSON.parse(payload) as Occasion, { retried: id });
  return fired.ok ? ok(null) : fired;
}

/** Tries a delivery again, with its trigger or webhook as it is now. */
export function redeliver(services: Services, row: DeliveryRow, idempotencyKey?: string): Promise<Result<null>> {
  return row.direction === "outbound"
    ? sendAgain(services, row, idempotencyKey)
    : receiveAgain(services, row, idempotencyKey);
}
