// A run under a daily budget reserves what it may spend before it spends it, so that runs which start together cannot
// each take all that is left.

import type { TaskInfo } from "../../core/journal/events.ts";
import { subjectKey } from "../../core/journal/ids.ts";
import type { DailyCap } from "../../core/run/budget.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { type Failure, fail } from "../../lib/result.ts";
import { isoDay } from "../../lib/time.ts";
import { EVERYONE, standingOf } from "./budgets.ts";

/** How long a reservation stands while its task's row does not say that it runs: before the row, and until its memory is written. */
const GRACE_MS = 120_000;
/** A run that is under way may take the day's spend this far past the budget, so that what has begun can end. */
const OVERRUN = 1.15;
/** Beyond its need a run gets this share of what is free, so that most runs reserve only once. */
const EXTRA_SHARE = 0.05;

export interface Claim {
  task: TaskInfo;
  caps: DailyCap[];
  /** The task's latest event, and its whole cost so far. */
  seq: number;
  spent_usd: number;
  /** What it holds for its children, and what it needs beyond that. */
  held_usd: number;
  needs_usd: number;
  /** The part of that need which is certain: the prompt of its next request. */
  least_usd: number;
  /** The most that it can use beyond its need. */
  extra_usd: number;
  /** A run that is being admitted is expected to cost `least_usd`, and is refused if others are expected to take the rest. */
  isAdmission?: true;
  isUnderWay: boolean;
}

/** `through_usd` is how high the task's cost may go. Unless it is `granted`, other runs hold the rest for now. */
export type Reservation = { ok: true; granted: boolean; through_usd: number } | Failure;

function refusal(name: string, { user, setting, usd }: DailyCap, spent: number): Failure {
  const whose = user === null ? `'${name}' has` : `The user '${user}' has, with '${name}',`;
  const rest = spent < usd ? " The rest is reserved by other runs, or is too little for the next request." : "";
  const advice = "It renews at 00:00 UTC, or raise it in the definition.";
  return fail(
    "budget_exceeded",
    `${whose} spent $${spent.toFixed(4)} today, and budget.${setting} is $${usd}.${rest} ${advice}`,
  );
}

/** One batch, and so one transaction. It is safe to repeat. */
export async function reserve(db: Database, name: string, claim: Claim): Promise<Reservation> {
  const { task, caps, seq, spent_usd, held_usd, needs_usd, least_usd, extra_usd, isAdmission, isUnderWay } = claim;
  const [subject, now] = [subjectKey(task), Date.now()];
  const ofSubject = sql`r.tenant = ${task.tenant} AND r.subject = ${subject}`;
  const userKey = task.user === null ? "" : digest([task.tenant, task.user]);
  const others = (column: Statement): Statement =>
    sql`(SELECT total(max(0, ${column} - cost_usd)) FROM others WHERE c.value ->> 'user' IS NULL OR user_key = ${userKey})`;
  // Materialised, since each mention of a column would otherwise read every reservation again.
  const standing = sql`
    WITH others AS MATERIALIZED (
      SELECT user_key, expected_usd, through_usd, coalesce((SELECT cost_usd FROM ${standingOf(sql`r.task_id`)}), 0) AS cost_usd
      FROM reservations r WHERE ${ofSubject} AND r.task_id != ${task.id}),
    standing AS MATERIALIZED (
    SELECT c.key AS position, c.value ->> 'usd' AS cap, ${others(sql`expected_usd`)} AS expected, ${others(sql`through_usd`)} AS held,
      (SELECT total(usd) FROM spend WHERE tenant = ${task.tenant} AND user = coalesce(c.value ->> 'user', ${EVERYONE})
        AND subject = ${subject} AND day = ${isoDay(now)})
      + max(0, ${spent_usd} - (SELECT total(cost_usd) FROM ${standingOf(sql`${task.id}`)})) AS spent
    FROM json_each(${JSON.stringify(caps)}) c)
    SELECT * FROM standing`;
  const share = isUnderWay ? OVERRUN : 1;
  const isSpent = sql`spent + expected * ${isAdmission ? 1 : 0} >= cap * ${share}
    OR (spent > 0 AND spent + ${least_usd} > cap * ${OVERRUN})`;
  const isFree = sql`spent + held + ${held_usd} < cap * ${share}`;
  // A little more than the need, since the task works out what is left by subtraction.
  const granted = sql`${needs_usd * 1.000001 + 1e-9} + min(${extra_usd}, max(0, min(cap - spent - held - ${held_usd})) * ${EXTRA_SHARE})`;

  const [, rows, [kept]] = await db.batch<
    [never, { position: number; spent: number; is_spent: number; is_free: number }, { through_usd: number }]
  >([
    sql`DELETE FROM reservations AS r WHERE ${ofSubject} AND NOT coalesce((
      SELECT t.status = 'running' OR (r.at > ${now - GRACE_MS} AND (t.seq <= r.seq OR (t.status != 'waiting' AND t.due_at IS NOT NULL)))
      FROM ${standingOf(sql`r.task_id`)} t), r.at > ${now - GRACE_MS})`,
    sql`SELECT position, spent, ${isSpent} AS is_spent, ${isFree} AS is_free FROM (${standing})`,
    sql`INSERT INTO reservations
      SELECT ${task.id}, ${task.tenant}, ${subject}, ${userKey}, ${seq}, ${now}, ${spent_usd + (isAdmission ? least_usd : 0)},
        ${spent_usd + held_usd} + iif(min(${isFree}), ${granted}, 0)
      FROM (${standing}) WHERE true HAVING NOT max(${isSpent})
      ON CONFLICT DO UPDATE SET seq = excluded.seq, at = excluded.at, through_usd = excluded.through_usd,
        expected_usd = max(expected_usd, excluded.expected_usd)
      RETURNING through_usd`,
  ]);
  const over = rows.find(({ is_spent }) => is_spent);
  const cap = over && caps[over.position];
  if (over && cap) return refusal(name, cap, over.spent);
  return { ok: true, granted: rows.every(({ is_free }) => is_free), through_usd: kept?.through_usd ?? spent_usd };
}

export function eraseReservation(taskId: string): Statement {
  return sql`DELETE FROM reservations WHERE task_id = ${taskId}`;
}
