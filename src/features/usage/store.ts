// Usage is added up as it is written, twice: by day, agent, model and purpose, and by user. A user has one row a month, with
// counters for each day, so that a report reads as many rows for a busy user as for a quiet one.

import { subjectKey } from "../../core/journal/ids.ts";
import { addingCounters } from "../../lib/db/counters.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { DAY_MS, isoDay } from "../../lib/time.ts";
import type { Stretch, UserAddress } from "../../runtime/ports/feature.ts";
import { notErased } from "../../runtime/store/tombstones.ts";
import { AMOUNTS, type Charge, chargesIn } from "./charges.ts";

export const usageMigration: Migration = {
  id: "usage-1",
  statements: [
    `CREATE TABLE usage_days (
      tenant TEXT NOT NULL, day TEXT NOT NULL, subject TEXT NOT NULL, model TEXT NOT NULL, purpose TEXT NOT NULL,
      counters TEXT NOT NULL, PRIMARY KEY (tenant, day, subject, model, purpose)) WITHOUT ROWID`,
    `CREATE TABLE usage_users (
      tenant TEXT NOT NULL, user TEXT NOT NULL, month TEXT NOT NULL, counters TEXT NOT NULL,
      PRIMARY KEY (tenant, user, month)) WITHOUT ROWID`,
    "CREATE INDEX usage_users_by_month ON usage_users (month) WHERE user != ''",
    "CREATE TABLE usage_cursors (task_id TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID",
  ],
};

/** As a user, a subject or a model. */
export const NONE = "";

interface Payer {
  tenant: string;
  subject: string;
  user: string;
}

/** Adds the charges whose `seq` meets the condition. */
export function addCharges(
  { tenant, subject, user }: Payer,
  charges: Charge[],
  isNew: Statement = sql`TRUE`,
): Statement[] {
  const rows = charges.map((charge) => {
    const amounts = AMOUNTS.flatMap((name) => (charge[name] ? [[name, charge[name]]] : []));
    return [charge.seq, isoDay(charge.at), charge.model, charge.purpose, Object.fromEntries(amounts)];
  });
  const amounts = sql`(SELECT c.value ->> 0 AS seq, c.value ->> 1 AS day, c.value ->> 2 AS model, c.value ->> 3 AS purpose,
      a.key AS name, a.value AS amount
    FROM json_each(${JSON.stringify(rows)}) c, json_each(c.value, '$[4]') a) WHERE ${isNew}`;
  return [
    sql`INSERT INTO usage_days SELECT ${tenant}, day, ${subject}, model, purpose, json_group_object(name, amount)
      FROM (SELECT day, model, purpose, name, sum(amount) AS amount FROM ${amounts} GROUP BY 1, 2, 3, 4)
      WHERE TRUE GROUP BY day, model, purpose ${addingCounters()}`,
    sql`INSERT INTO usage_users SELECT ${tenant}, ${user}, substr(day, 1, 7), json_group_object(substr(day, 9) || ':' || name, amount)
      FROM (SELECT day, name, sum(amount) AS amount FROM ${amounts} AND name != 'model_runs' GROUP BY 1, 2)
      WHERE TRUE GROUP BY 3 ${addingCounters()}`,
  ];
}

/** Safe to repeat, also with a longer stretch. A trial's user is only a name in a case. */
export function recordUsage(stretch: Stretch): Statement[] {
  const { task } = stretch.state;
  const charges = chargesIn(stretch);
  if (charges.length === 0) return [];
  const payer = { tenant: task.tenant, subject: subjectKey(task), user: task.trial ? NONE : (task.user ?? NONE) };
  const counted = sql`coalesce((SELECT seq FROM usage_cursors WHERE task_id = ${task.id}), 0)`;
  return [
    ...addCharges(payer, charges, sql`seq > ${counted} AND ${notErased(task.id)}`),
    sql`INSERT INTO usage_cursors SELECT ${task.id}, ${stretch.through} WHERE ${notErased(task.id)}
      ON CONFLICT DO UPDATE SET seq = excluded.seq WHERE excluded.seq > seq`,
  ];
}

/** The money was spent, so it stays in the totals, as nobody's. */
function disown(which: Statement): Statement[] {
  const theirs = sql`usage_users WHERE ${which}`;
  return [
    sql`INSERT INTO usage_users SELECT tenant, ${NONE}, month, counters FROM ${theirs} ${addingCounters()}`,
    sql`DELETE FROM ${theirs}`,
  ];
}

export function eraseUsage({ tenant, user }: UserAddress): Statement[] {
  return disown(sql`tenant = ${tenant} AND user = ${user}`);
}

export const MAX_REPORT_DAYS = 400;
const EXPIRED_A_MINUTE = 200;

/** A bill outlives its tasks, so a user's months stay at least as long as a report can cover. */
export function expireUsage(taskDays: number | null): Statement[] {
  if (taskDays === null) return [];
  const month = isoDay(Date.now() - Math.max(taskDays, MAX_REPORT_DAYS) * DAY_MS).slice(0, 7);
  return disown(sql`(tenant, user, month) IN (
    SELECT tenant, user, month FROM usage_users WHERE user != '' AND month < ${month} ORDER BY month, tenant, user LIMIT ${EXPIRED_A_MINUTE})`);
}
