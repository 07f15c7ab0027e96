// Grades a live run after its reply. A run that is not drawn costs one hash, and a task with no spot_check nothing.

import { costOf } from "../../adapters/models/price.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { TaskInfo } from "../../core/journal/events.ts";
import { subjectKey } from "../../core/journal/ids.ts";
import { tokenUsage } from "../../core/journal/messages.ts";
import { releaseOfRun } from "../../core/run/release.ts";
import { MAX_JUDGE_SAMPLES } from "../../definitions/schemas/dataset.ts";
import { SPOT_CHECK_CAPS } from "../../definitions/schemas/spot-check.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { asText } from "../../lib/json.ts";
import { ok } from "../../lib/result.ts";
import { estimateTokens, preview } from "../../lib/text.ts";
import { DAY_MS, isoDay } from "../../lib/time.ts";
import { tryEach } from "../../lib/try-each.ts";
import type { TaskContext } from "../../runtime/ports/context.ts";
import { defineJob } from "../../runtime/ports/jobs.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { notErased } from "../../runtime/store/tombstones.ts";
import { JUDGE_ATTEMPTS, judgesPrompts, outcomeOf } from "../evals/graders.ts";
import { gradeWith, judgeOf, NO_JUDGE } from "../evals/judging.ts";
import { askPeople, expireGrades, GRADE_EXPIRES_MS } from "../evals/people.ts";
import type { Grade } from "../evals/views.ts";
import { type EndedRun, endedRun } from "./evidence.ts";
import { counted, gradedRun, spotCheckId } from "./store.ts";

const OUTPUT_CHARS = 2000;
/** What a judge's answer is reckoned at, until its cost is known. */
const ANSWER_TOKENS = 200;
/** Longer than all the attempts of a job take. */
const GIVE_UP_MS = 3_600_000;
const CLOSED_AT_ONCE = 10;

/** It follows from the run alone, so a restart draws the same, and a higher percent draws the same and more. */
function isDrawn(taskId: string, run: number, percent: number): boolean {
  return (Number.parseInt(digest([taskId, run, "spot check"]).slice(0, 8), 16) / 2 ** 32) * 100 < percent;
}

async function estimate([judge]: Endpoint[], { spot_check, transcript }: EndedRun): Promise<number> {
  const prompts = judgesPrompts(spot_check.graders, { case: {}, transcript });
  const usage = tokenUsage(estimateTokens(prompts.join("")), ANSWER_TOKENS * prompts.length);
  return (judge && (await costOf(judge, usage, Date.now()))?.cost_usd) ?? 0;
}

/**
 * Stores the run as running, with its share of the day's caps, or else as skipped. That is decided before any grader
 * has run, since skipping only those that the rules pass would lower the rate. Safe to repeat.
 */
function claim(
  id: string,
  task: TaskInfo,
  { spot_check, transcript }: EndedRun,
  usd: number,
  release: string | undefined,
): Statement[] {
  const { usd_per_day, max_per_day, graders } = { ...SPOT_CHECK_CAPS, ...spot_check };
  const { run, version, updated_at } = transcript.task;
  const [at, subject] = [Date.parse(updated_at), subjectKey(task)];
  const isCapped = graders.some(({ judge, human }) => judge ?? human);
  const messages = transcript.conversation.filter(({ role }) => role === "user").length;
  const row = sql`id = ${id}`;
  return counted(row, [
    sql`INSERT OR IGNORE INTO spot_checks
      SELECT ${id}, ${task.id}, ${run}, ${task.tenant}, ${task.user}, ${isoDay(at)}, ${subject}, ${version},
        ${Number(task.lineage !== undefined)}, ${at}, ${messages}, iif(fits, 'claimed', 'skipped'),
        iif(fits, ${Date.now() + GIVE_UP_MS}, NULL), 0, iif(fits, ${usd}, 0), '[]', NULL
      FROM (SELECT NOT ${Number(isCapped)} OR (total(checks) < ${max_per_day} AND total(usd) + ${usd} <= ${usd_per_day}) AS fits
        FROM spot_check_spend WHERE day = ${isoDay(at)} AND tenant = ${task.tenant} AND subject = ${subject})
      WHERE ${notErased(task.id)}`,
    ...(release
      ? [
          sql`INSERT OR IGNORE INTO spot_check_releases SELECT id, ${release} FROM spot_checks WHERE ${row} AND outcome IN ('claimed', 'skipped')`,
        ]
      : []),
    sql`INSERT INTO spot_check_spend SELECT day, tenant, subject, 1, reserved_usd FROM spot_checks
      WHERE ${row} AND outcome = 'claimed' AND ${Number(isCapped)}
      ON CONFLICT DO UPDATE SET checks = checks + 1, usd = usd + excluded.usd`,
    sql`UPDATE spot_checks SET outcome = 'running' WHERE ${row} AND outcome = 'claimed'`,
  ]);
}

/** What the judges have cost takes the place of as much of the reservation, and at the end of all of it. */
function charge(id: string, usd: number, isLast: boolean): Statement[] {
  const row = sql`id = ${id} AND outcome = 'running'`;
  const kept = isLast ? sql`0` : sql`max(0, reserved_usd - ${usd})`;
  return [
    sql`UPDATE spot_check_spend AS spend SET usd = usd + ${usd} + ${kept} - reserved_usd FROM spot_checks own
      WHERE ${row} AND (spend.day, spend.tenant, spend.subject) = (own.day, own.tenant, own.subject)`,
    sql`UPDATE spot_checks SET cost_usd = cost_usd + ${usd}, reserved_usd = ${kept} WHERE ${row}`,
  ];
}

function finish(id: string, grades: Grade[], output: string | null = null, items: Statement[] = []): Statement[] {
  const row = sql`id = ${id} AND outcome = 'running'`;
  return [
    ...items.map((item) => sql`${item} WHERE EXISTS (SELECT 1 FROM spot_checks WHERE ${row})`),
    sql`UPDATE spot_checks SET outcome = ${outcomeOf(grades)}, grades = ${JSON.stringify(grades)}, output = ${output},
      due_at = ${items.length > 0 ? Date.now() + GRADE_EXPIRES_MS : null} WHERE ${row}`,
  ];
}

const ungraded = (detail: string): Grade[] => [{ kind: "status", status: "error", detail: preview(detail, 600) }];

async function gradeRun({ seq, run }: { seq: number; run: number }, context: TaskContext): Promise<void> {
  const { services, state } = context;
  const { task } = state;
  const { db } = services;
  const id = spotCheckId(task.id, run);
  const row = sql`id = ${id}`;
  const outcome = sql`SELECT outcome FROM spot_checks WHERE ${row}`;
  // This also lets the reply leave before the journal is read.
  if (((await db.first<{ outcome: string }>(outcome))?.outcome ?? "running") !== "running") return;
  const ended = await endedRun(context, seq);
  if (!ended) return;
  const { transcript } = ended;
  const { graders, judge_model = "default" } = ended.spot_check;
  const judge = graders.some((each) => each.judge) ? await judgeOf(services, task.tenant, judge_model) : ok(NO_JUDGE);
  const endpoints = judge.ok ? judge.value.endpoints : [];
  const claimed = await db.batch<{ outcome: string }[]>([
    ...claim(id, task, ended, await estimate(endpoints, ended), releaseOfRun(context.journal, run)),
    outcome,
  ]);
  if (claimed.at(-1)?.[0]?.outcome !== "running") return;
  if (!judge.ok) return void (await db.batch(counted(row, finish(id, ungraded(judge.problem.message)))));

  const evidence = { case: {}, transcript };
  const { tenant } = task;
  const { grades, judge_cost_usd, isPremature } = await gradeWith(
    services,
    { tenant, judge: endpoints },
    graders,
    evidence,
  );
  const items = askPeople(gradedRun(id), { tenant, step: "spot check", graders }, grades, evidence);
  const output = preview(asText(transcript.task.output), OUTPUT_CHARS);
  const result = isPremature ? [] : finish(id, grades, output, items);
  await db.batch(counted(row, [...charge(id, judge_cost_usd, !isPremature), ...result]));
  if (isPremature) throw new Error("The judge's provider is down.");
}

export const spotCheckJob = defineJob<{ seq: number; run: number }>({
  kind: "spot_check",
  causedBy({ type, seq, run }, { task, definitions }) {
    if (type !== "run.completed" || task.trial || task.fork) return false;
    const spot_check = (definitions?.agent ?? definitions?.workflow)?.spot_check;
    return spot_check && isDrawn(task.id, run, spot_check.percent) && { lane: "spot_check", job: { seq, run } };
  },
  attempts: 10,
  subrequests: JUDGE_ATTEMPTS * MAX_JUDGE_SAMPLES,
  run: gradeRun,
});

/** For the cron: runs whose job gave up, and grades that nobody gave. */
export async function closeSpotChecks({ db }: Services): Promise<boolean> {
  const now = Date.now();
  const [, due] = await db.batch<[never, { id: string; outcome: string }]>([
    sql`DELETE FROM spot_check_spend WHERE day < ${isoDay(now - 7 * DAY_MS)}`,
    sql`SELECT id, outcome FROM spot_checks WHERE due_at < ${now} ORDER BY due_at LIMIT ${CLOSED_AT_ONCE}`,
  ]);
  await tryEach(due, ({ id, outcome }) =>
    outcome === "running"
      ? db.batch(counted(sql`id = ${id}`, finish(id, ungraded("Its grading did not end. See the Worker's logs."))))
      : expireGrades(db, gradedRun(id)),
  );
  return due.length === CLOSED_AT_ONCE;
}
