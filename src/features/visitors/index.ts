// How much one user may send with their tokens. The platform's limiter is approximate and per location, so this counts in D1.

import type { UserTokenCaller } from "../../adapters/access/caller.ts";
import { isLiveKey } from "../../adapters/access/keys.ts";
import { sql } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { DAY_MS } from "../../lib/time.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import type { Services } from "../../runtime/ports/services.ts";

const MINUTE_MS = 60_000;
const PRUNED_A_MINUTE = 2000;

/** Counts a message. Gives the seconds until one may be sent, or zero if this one may. One that is refused does not use up the day, and a revoked token's counts for nothing. */
export async function countMessage(
  { db, settings }: Services,
  { tenant, user, key_id }: UserTokenCaller,
): Promise<number> {
  const now = Date.now();
  const [day, minute, most] = [Math.floor(now / DAY_MS), Math.floor(now / MINUTE_MS), settings.userMessages];
  const inMinute = sql`iif(minute = excluded.minute, in_minute, 0)`;
  const counts = await db.first<{ in_minute: number; in_day: number }>(sql`
    INSERT INTO user_messages SELECT ${day}, ${digest([tenant, user])}, ${minute}, 1, 1 WHERE ${isLiveKey(key_id)}
    ON CONFLICT DO UPDATE SET minute = excluded.minute, in_minute = ${inMinute} + 1, in_day = in_day + (${inMinute} < ${most.minute})
    RETURNING in_minute, in_day`);
  const until =
    !counts || counts.in_day > most.day
      ? (day + 1) * DAY_MS
      : counts.in_minute > most.minute
        ? (minute + 1) * MINUTE_MS
        : now;
  return Math.ceil((until - now) / 1000);
}

export const visitors: Feature = {
  migrations: [
    {
      id: "user-messages-1",
      statements: [
        `CREATE TABLE user_messages (
          day INTEGER NOT NULL, user_key TEXT NOT NULL, minute INTEGER NOT NULL, in_minute INTEGER NOT NULL,
          in_day INTEGER NOT NULL, PRIMARY KEY (day, user_key)) WITHOUT ROWID`,
      ],
    },
  ],
  backup: { scratch: ["user_messages"] },
  prune: () => [
    sql`DELETE FROM user_messages WHERE (day, user_key) IN (
        SELECT day, user_key FROM user_messages WHERE day < ${Math.floor(Date.now() / DAY_MS)} LIMIT ${PRUNED_A_MINUTE})`,
  ],
};
