import { nextTime } from "../../definitions/checks/schedule.ts";
import { triggerKind } from "../../definitions/checks/trigger.ts";
import type { TriggerDefinition } from "../../definitions/schemas/trigger.ts";
import { type Statement, StorageError, sql } from "../../lib/db/database.ts";
import { isoTime } from "../../lib/time.ts";
import { tryEach } from "../../lib/try-each.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { fire } from "./fire.ts";

/** In one round of the cron, each fires one time. */
const AT_ONCE = 5;
/** After a longer outage only the first missed time fires, and then those of the last hour. */
const CATCH_UP_MS = 3_600_000;
const MINUTE_MS = 60_000;

interface Due {
  tenant: string;
  name: string;
  version: number;
  body: string;
  created_at: number;
  spec: string;
  /** The schedule that `next_at` was worked out from. Null while it is paused, and `next_at` is then since when. */
  known_spec: string | null;
  next_at: number | null;
}

const scheduled = sql`
  SELECT tenant, name, version, body, created_at, (body ->> 'cron') || ' ' || (body ->> 'timezone') AS spec
  FROM heads INDEXED BY live_triggers CROSS JOIN definitions USING (tenant, kind, name, version)
  WHERE heads.kind = 'triggers' AND archived_at IS NULL AND body ->> 'cron' IS NOT NULL`;

/** A new schedule counts from when it was saved. One that is back from the archive makes up for nothing. */
function countsFrom({ created_at, known_spec, next_at }: Due, now: number): number {
  return known_spec === null && next_at !== null && created_at <= next_at ? now - MINUTE_MS : created_at;
}

/** Restored schedules are like those back from the archive: the times since they were saved have fired elsewhere. */
export function countFromNow(tenant: string): Statement {
  return sql`INSERT OR REPLACE INTO schedules
    SELECT tenant, name, NULL, max(created_at, ${Date.now()}) FROM (${scheduled}) WHERE tenant = ${tenant}`;
}

/** Only a restore can store a trigger that no save would take. It would stay due for ever, ahead of all others. */
async function stopIfUnsound({ db }: Services, { tenant, name, spec, body }: Due): Promise<void> {
  const parsed = triggerKind.schema.safeParse(JSON.parse(body));
  if (parsed.success && triggerKind.check(parsed.data, { name, allowPrivate: true }).length === 0) return;
  await db.all(sql`INSERT OR REPLACE INTO schedules VALUES (${tenant}, ${name}, ${spec}, ${Number.MAX_SAFE_INTEGER})`);
}

/** The row moves on only after a time has fired, and a time names its task, so a repeat starts no second one. */
async function advance(services: Services, due: Due, now: number): Promise<void> {
  const { tenant, name, version, spec } = due;
  const trigger = { ...(JSON.parse(due.body) as TriggerDefinition & { cron: string }), tenant, name, version };
  let next = due.known_spec === spec ? due.next_at : nextTime(trigger, countsFrom(due, now));
  const save = (): Statement => sql`
    INSERT INTO schedules VALUES (${tenant}, ${name}, ${spec}, ${next ?? Number.MAX_SAFE_INTEGER})
    ON CONFLICT DO UPDATE SET spec = excluded.spec, next_at = excluded.next_at
    WHERE spec IS NOT excluded.spec OR next_at < excluded.next_at`;
  if (next !== null && next <= now) {
    const scheduled_at = isoTime(next);
    const fired = await fire(services, trigger, { key: scheduled_at, scope: { scheduled_at } });
    if (!fired.ok && fired.problem.code === "storage_unavailable") throw new StorageError(fired.problem.message);
    next = nextTime(trigger, Math.max(next, now - CATCH_UP_MS));
  }
  await services.db.all(save());
}

/** For the cron. */
export async function fireSchedules(services: Services): Promise<boolean> {
  const now = Date.now();
  const [, due] = await services.db.batch<[never, Due]>([
    sql`UPDATE schedules SET spec = NULL, next_at = ${now}
      WHERE spec IS NOT NULL AND (tenant, name) NOT IN (SELECT tenant, name FROM (${scheduled}))`,
    sql`SELECT t.*, s.spec AS known_spec, s.next_at FROM (${scheduled}) t LEFT JOIN schedules s USING (tenant, name)
      WHERE s.spec IS NOT t.spec OR s.next_at <= ${now} ORDER BY s.next_at LIMIT ${AT_ONCE}`,
  ]);
  await tryEach(due, (each) =>
    advance(services, each, now).catch(async (error: unknown) => {
      if (!(error instanceof StorageError)) await stopIfUnsound(services, each);
      throw error;
    }),
  );
  return due.length > 0;
}
