// A backtest goes in rounds, and each stores its results and the tasks that are left in one transaction. The request does
// the first. It hands the rest to an outbox job of a task that has just answered, since that object's alarms are fresh
// invocations which need no caller. The cron does the same for a backtest that has stopped moving.

import type { Pinned } from "../../core/journal/pinned.ts";
import { type BacktestChange, MAX_LISTED_CHANGES } from "../../definitions/api/backtest.ts";
import { oneOf } from "../../lib/db/any-of.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import { messageOf } from "../../lib/result.ts";
import { DAY_MS } from "../../lib/time.ts";
import { tryEach } from "../../lib/try-each.ts";
import { defineJob, type JobKind, type QueuedJob } from "../../runtime/ports/jobs.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { RPC, withTask } from "../../runtime/ports/task-object.ts";
import { type BacktestRow, deleteBefore, LEASE_MS, type Queue, type Totals } from "./store.ts";

const TASKS_A_ROUND = 100;
/** Objects that read their journals at once may share one isolate's memory. */
const AT_ONCE = 25;
/** An invocation may call 1,000 objects, and the task whose alarm it is may need half of those. */
const CALLS_A_JOB = 400;
/** They are a minute apart, and an old object outlives a deploy by five minutes at most. */
const MAX_PASSES = 10;
/** Under the cron's period, so that its next run finds the backtest due. */
const NEXT_PASS_MS = 30_000;
const BACKTESTS_A_MINUTE = 2;
/** A rule and its message have 5,000 characters, and a statement's value holds 2 MB. */
const CHANGES_A_STATEMENT = 50;

type Listed = BacktestChange & { user: string | null };

interface Progress extends Pick<BacktestRow, "id" | "tenant" | "round"> {
  rules: Pinned;
  totals: Totals;
  queue: Queue;
  /** In this invocation: how many calls went to objects, and the last task that answered. */
  calls: number;
  host?: string;
}

function progressOf({ id, tenant, round, totals, queue, rules }: BacktestRow): Progress | null {
  if (queue === null || rules === null) return null;
  return {
    ...{ id, tenant, round, calls: 0 },
    rules: JSON.parse(rules) as Pinned,
    totals: JSON.parse(totals) as Totals,
    queue: JSON.parse(queue) as Queue,
  };
}

/** Adds the tasks to the totals, and gives those of their changes that there is room to list. */
async function judge({ db, env }: Services, progress: Progress, ids: string[]): Promise<Listed[]> {
  const { tenant, rules, totals, queue } = progress;
  const hidden = await db.all<{ task_id: string }>(sql`
    SELECT task_id FROM task_erasures WHERE task_id IN ${oneOf(ids)}`);
  const visible = ids.filter((id) => !hidden.some(({ task_id }) => task_id === id));
  totals.skipped += ids.length - visible.length;
  const listed: Listed[] = [];
  const faults: unknown[] = [];

  for (let start = 0; start < visible.length; start += AT_ONCE) {
    const answers = visible.slice(start, start + AT_ONCE).map(async (task_id) => ({
      task_id,
      answer: await withTask(env, tenant, task_id, (task) => {
        progress.calls += 1;
        return task.backtest(rules);
      }).catch((error: unknown) => void faults.push(error)),
    }));
    for (const { task_id, answer } of await Promise.all(answers)) {
      if (!answer) queue.again.push(task_id);
      else if (!answer.ok) totals.skipped += 1;
      else {
        progress.host = task_id;
        totals.judged += 1;
        for (const counter of ["calls", "answers", "observed"] as const) totals[counter] += answer.value[counter];
        for (const change of answer.value.changes) {
          if (totals.changes < MAX_LISTED_CHANGES) listed.push({ task_id, ...change, user: answer.value.user });
          totals.changes += 1;
          totals[change.now] += 1;
        }
      }
    }
  }
  if (faults.length > 0) console.warn(`${faults.length} tasks did not answer ${progress.id}: ${messageOf(faults[0])}`);
  return listed;
}

function insertChanges({ id, tenant }: Progress, first: number, changes: Listed[], condition: Statement): Statement[] {
  return Array.from({ length: Math.ceil(changes.length / CHANGES_A_STATEMENT) }, (_, part) => {
    const start = part * CHANGES_A_STATEMENT;
    return sql`INSERT INTO backtest_changes SELECT ${id}, ${first + start} + key, value ->> 'task_id', json_remove(value, '$.user'), ${tenant}, value ->> 'user'
      FROM json_each(${JSON.stringify(changes.slice(start, start + CHANGES_A_STATEMENT))})
      WHERE ${condition} AND value ->> 'task_id' NOT IN (SELECT task_id FROM tombstones)`;
  });
}

/** Whether another round should follow at once. Of two invocations that do the same round, only the first stores it. */
async function doRound(services: Services, progress: Progress): Promise<boolean> {
  const { id, totals, queue } = progress;
  const first = totals.changes;
  const changes = await judge(services, progress, queue.left.splice(0, TASKS_A_ROUND));
  const goesOn = queue.left.length > 0;
  const isOver = !goesOn && (queue.again.length === 0 || queue.pass === MAX_PASSES);
  if (isOver) totals.failed = queue.again.length;

  const next: Queue = goesOn ? queue : { pass: queue.pass + 1, left: queue.again, again: [] };
  const rest = isOver
    ? sql`due_at = NULL, queue = NULL, rules = NULL`
    : sql`due_at = ${Date.now() + (goesOn ? LEASE_MS : NEXT_PASS_MS)}, queue = ${JSON.stringify(next)}`;
  const isUnmoved = sql`id = ${id} AND round = ${progress.round}`;
  const outcomes = await services.db.batch([
    ...insertChanges(progress, first, changes, sql`EXISTS (SELECT 1 FROM backtests WHERE ${isUnmoved})`),
    sql`UPDATE backtests SET round = round + 1, totals = ${JSON.stringify(totals)}, ${rest} WHERE ${isUnmoved} RETURNING 1`,
  ]);
  progress.round += 1;
  return goesOn && outcomes.at(-1)?.length === 1;
}

function jobFor(id: string): QueuedJob {
  return backtestJob.queue({ id }, { key: id, lane: "backtest" });
}

export const backtestJob: JobKind<{ id: string }> = defineJob<{ id: string }>({
  kind: "backtest",
  attempts: 5,
  // It makes fewer. More than half of an alarm's keeps a second attempt, with its calls to objects, out of the same alarm.
  subrequests: 25,
  async run({ id }, { services }) {
    const row = await services.db.first<BacktestRow>(sql`SELECT * FROM backtests WHERE id = ${id}`);
    const progress = row && progressOf(row);
    if (!progress) return [];
    for (let rounds = 1; await doRound(services, progress); rounds++)
      if (Math.max(progress.calls, rounds * TASKS_A_ROUND) >= CALLS_A_JOB) return [jobFor(id)];
    return [];
  },
});

/** Does one round, and hands on the rest. If no task of that round exists, the cron does the next. */
export async function advance(services: Services, row: BacktestRow): Promise<void> {
  const progress = progressOf(row);
  if (progress && (await doRound(services, progress)) && progress.host)
    await withTask(services.env, row.tenant, progress.host, (task) => task[RPC.enqueue]([jobFor(row.id)]));
}

/** For the cron: deletes backtests as old as the spans that go, and takes up those that are due. */
export async function continueBacktests(services: Services): Promise<void> {
  const now = Date.now();
  const outcomes = await services.db.batch<BacktestRow[]>([
    ...deleteBefore(now - services.settings.retention.traceDays * DAY_MS),
    sql`UPDATE backtests SET due_at = ${now + LEASE_MS}
      WHERE id IN (SELECT id FROM backtests WHERE due_at <= ${now} ORDER BY due_at LIMIT ${BACKTESTS_A_MINUTE}) RETURNING *`,
  ]);
  await tryEach(outcomes.at(-1) ?? [], (row) => advance(services, row));
}
