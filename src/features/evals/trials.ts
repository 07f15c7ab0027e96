// An eval moves by itself: the end of one trial starts the next. Every step here is safe to repeat, by anyone.

import type { Attribution } from "../../definitions/api/events.ts";
import type { Case } from "../../definitions/schemas/dataset.ts";
import { type Statement, StorageError, sql } from "../../lib/db/database.ts";
import { asText } from "../../lib/json.ts";
import type { Problem, Result } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import { tryEach } from "../../lib/try-each.ts";
import type { Command } from "../../runtime/ports/commands.ts";
import type { Services } from "../../runtime/ports/services.ts";
import type { Accepted } from "../../runtime/ports/task-object.ts";
import { RPC, withTask } from "../../runtime/ports/task-object.ts";
import { notErased } from "../../runtime/store/tombstones.ts";
import { commandTask, startTask } from "../../runtime/tasks/start.ts";
import { confirmed } from "../../runtime/tasks/submit.ts";
import { COUNTS, type RunSummary, type Summary } from "../../runtime/views/run-counters.ts";
import { treeTranscript } from "../../runtime/views/transcript.ts";
import { sumsOf } from "../metrics/metrics.ts";
import { checksOf } from "./checks.ts";
import { caseBody, withShared } from "./datasets.ts";
import { awaitsCheck, outcomeOf } from "./graders.ts";
import { gradeWith, RESULT_CHARS } from "./judging.ts";
import { askPeople, expireGrades, GRADE_EXPIRES_MS, gradedTrial, withdrawGrades } from "./people.ts";
import { CHECK_MS, claimTrials, type Plan, planOf, runningTrials, trialTaskId } from "./store.ts";
import type { Grade } from "./views.ts";

const OUTPUT_CHARS = 2000;
/** The cron may have to ask a judge for each. */
const CHECKED_AT_ONCE = 4;
const BY_EVAL: Attribution = { key_id: "eval", name: "eval" };

interface TrialRow {
  eval_id: string;
  position: number;
  outcome: string;
  tenant: string;
  status: string;
  plan: string;
  body: string;
}

interface OpenTrial extends Omit<TrialRow, "plan" | "body"> {
  id: string;
  plan: Plan;
  case: ReturnType<typeof withShared>;
}

interface TrialResult {
  grades: Grade[];
  summary?: Summary;
  output?: string;
  judge_cost_usd?: number;
  checks_cost_usd?: number;
  items?: Statement[];
}

function selectTrials(from: Statement): Statement {
  return sql`SELECT t.eval_id, t.position, t.outcome, e.tenant, e.status, e.plan,
    ${caseBody(sql`t.position % (e.plan ->> 'cases')`)} AS body FROM evals e, ${from} AND e.id = t.eval_id`;
}

function claimedBy(evalId: string, position: number): Statement {
  return selectTrials(sql`${runningTrials(evalId)} AND t.claimed_by = ${position}`);
}

function opened({ body, ...row }: TrialRow): OpenTrial {
  const plan = planOf(row);
  return {
    ...row,
    id: trialTaskId(row.eval_id, row.position),
    plan,
    case: withShared(JSON.parse(body) as Case, plan.shared),
  };
}

function broken({ message }: Pick<Problem, "message">): TrialResult {
  return { grades: [{ kind: "status", status: "error", detail: preview(message, 600) }] };
}

/** A trial's turns count as one run. Its cost and its time hold its children's already, and their work is added. */
function summarise(runs: RunSummary[], below: RunSummary[]): Summary | undefined {
  const last = runs.at(-1);
  if (!last) return undefined;
  const summary = { ...last };
  for (const name of COUNTS) {
    const counted = name === "latency_ms" || name.endsWith("_tokens") ? runs : [...runs, ...below];
    summary[name] = counted.reduce((sum, run) => sum + run[name], 0);
  }
  const isPriced = runs.every(({ cost_usd }) => cost_usd !== null);
  return { ...summary, cost_usd: isPriced ? runs.reduce((sum, run) => sum + (run.cost_usd ?? 0), 0) : null };
}

/** Null when the task has taken the request. */
async function outcomeOfSending(services: Services, accepted: Result<Accepted>): Promise<TrialResult | null> {
  const sent = await confirmed(services, accepted);
  if (!sent.ok && sent.problem.code === "storage_unavailable") throw new StorageError(sent.problem.message);
  return sent.ok ? null : broken(sent.problem);
}

async function send(services: Services, trial: OpenTrial, key: string, command: Command): Promise<TrialResult | null> {
  return outcomeOfSending(services, await commandTask(services, trial, command, { key, digest: "" }));
}

async function start(services: Services, trial: OpenTrial): Promise<TrialResult | null> {
  if (trial.status === "cancelled") return broken({ message: "The eval was cancelled." });
  const { id, tenant, eval_id, position, plan } = trial;
  const { input, user, metadata, tool_mocks, pending } = trial.case;
  const request = {
    ...{ id, agent: plan.agent, workflow: plan.workflow, user, metadata, input },
    trial: { eval_id, key: String(position), tool_mocks, pending, frozen: plan.frozen },
  };
  return outcomeOfSending(
    services,
    await startTask(services, { kind: "eval", tenant }, request, { key: "trial", digest: "" }),
  );
}

/** Does what the trial needs next: its start, its next turn, its checks or its grades. Null while it goes on. */
async function step(services: Services, trial: OpenTrial): Promise<TrialResult | null> {
  const { tenant, plan } = trial;
  const read = await treeTranscript(trial.id, (id) =>
    withTask(services.env, tenant, id, (task) => task[RPC.transcript](RESULT_CHARS)),
  );
  if (!read.ok) return start(services, trial);
  const transcript = read.value;
  const { status, run, output } = transcript.task;
  const isCancelled = trial.status === "cancelled";
  if (status === "running" || status === "waiting")
    return isCancelled ? send(services, trial, `cancel ${run}`, { type: "cancel", by: BY_EVAL }) : null;
  const summary = summarise(transcript.runs, transcript.below);
  if (isCancelled) return { ...broken({ message: "The eval was cancelled." }), summary };
  const input = status === "completed" ? trial.case.turns?.[run - 1] : undefined;
  if (input !== undefined) return send(services, trial, `turn ${run}`, { type: "message", input });

  const { graders } = trial.case;
  const checks = checksOf(services, trial, transcript);
  const evidence = { case: trial.case, transcript, check: checks.check };
  const { grades, judge_cost_usd, isPremature } = await gradeWith(
    services,
    { tenant, judge: plan.judge },
    graders,
    evidence,
  );
  if (awaitsCheck(grades)) return null;
  if (isPremature) {
    await services.db.all(sql`UPDATE evals SET judge_cost_usd = judge_cost_usd + ${judge_cost_usd},
      cost_usd = cost_usd + ${judge_cost_usd} WHERE id = ${trial.eval_id}`);
    throw new Error("The judge's provider is down.");
  }
  const shown = output === null ? undefined : preview(asText(output), OUTPUT_CHARS);
  const graded = gradedTrial(trial.eval_id, trial.position);
  const items = askPeople(graded, { tenant, step: trial.case.id, graders }, grades, evidence);
  return { grades, summary, output: shown, judge_cost_usd, checks_cost_usd: checks.cost_usd(), items };
}

/** Stores a result unless the trial has one, and gives the trials that take its place. */
async function finish({ db }: Services, trial: OpenTrial, result: TrialResult): Promise<TrialRow[]> {
  const { id, eval_id, position } = trial;
  const { grades, summary, output = null, judge_cost_usd = 0, checks_cost_usd = 0, items = [] } = result;
  const isOpen = sql`eval_id = ${eval_id} AND position = ${position} AND outcome = 'running'`;
  const outcomes = await db.batch<TrialRow[]>([
    // The cron and an outbox job may both grade a trial. Its tasks are paid for once, and its judges each time.
    sql`UPDATE evals SET judge_cost_usd = judge_cost_usd + ${judge_cost_usd}, cost_usd = cost_usd + ${judge_cost_usd}
      + iif(EXISTS (SELECT 1 FROM eval_trials WHERE ${isOpen}), ${(summary?.cost_usd ?? 0) + checks_cost_usd}, 0) WHERE id = ${eval_id}`,
    ...items.map((item) => sql`${item} WHERE ${notErased(id)} AND EXISTS (SELECT 1 FROM eval_trials WHERE ${isOpen})`),
    sql`UPDATE eval_trials SET outcome = ${outcomeOf(grades)}, due_at = ${items.length > 0 ? Date.now() + GRADE_EXPIRES_MS : null},
      task_id = ${id}, case_id = ${trial.case.id}, tags = ${JSON.stringify([...new Set(trial.case.tags)])},
      summary = ${summary ? JSON.stringify(sumsOf(summary)) : null}, grades = ${JSON.stringify(grades)},
      output = iif(${notErased(id)}, ${output}, NULL) WHERE ${isOpen}`,
    ...claimTrials(eval_id, position),
    claimedBy(eval_id, position),
  ]);
  return outcomes.at(-1) ?? [];
}

/** A trial that cannot start hands its place on. `rounds` bounds that chain, and the cron takes up the rest. */
function startAll(services: Services, rows: TrialRow[], rounds: number = 10): Promise<void> {
  return tryEach(rounds > 0 ? rows.map(opened) : [], async (trial) => {
    const refused = await start(services, trial);
    if (refused) await startAll(services, await finish(services, trial, refused), rounds - 1);
  });
}

export async function startClaimed(services: Services, evalId: string, by: number): Promise<void> {
  await startAll(services, await services.db.all<TrialRow>(claimedBy(evalId, by)));
}

/** The outbox job of a trial whose run has ended. Throws if it must be tried again. */
export async function advanceTrial(services: Services, evalId: string, position: number): Promise<void> {
  const row = await services.db.first<TrialRow>(
    selectTrials(sql`eval_trials t WHERE t.eval_id = ${evalId} AND t.position = ${position}`),
  );
  if (row?.outcome !== "running") return startClaimed(services, evalId, position);
  const trial = opened(row);
  const result = await step(services, trial);
  if (result) await startAll(services, await finish(services, trial, result));
}

export async function cancelEval(services: Services, evalId: string): Promise<void> {
  const isWaiting = sql`status = 'completed' AND EXISTS (SELECT 1 FROM eval_trials WHERE eval_id = ${evalId} AND due_at IS NOT NULL)`;
  const [, running] = await services.db.batch<[never, { position: number }, never, never]>([
    sql`UPDATE evals SET status = 'cancelled', ended_at = ${Date.now()} WHERE id = ${evalId} AND (status = 'running' OR ${isWaiting})`,
    sql`SELECT position FROM ${runningTrials(evalId)}`,
    ...withdrawGrades(evalId),
  ]);
  await tryEach(running, ({ position }) => advanceTrial(services, evalId, position));
}

/** For the cron: trials whose start or whose outbox job was lost, and grades that nobody gave. */
export async function checkTrials(services: Services): Promise<boolean> {
  const now = Date.now();
  const due = await services.db.all<Pick<TrialRow, "eval_id" | "position" | "outcome">>(sql`
    UPDATE eval_trials SET due_at = ${now + CHECK_MS}
    WHERE rowid IN (SELECT rowid FROM eval_trials WHERE due_at < ${now} ORDER BY due_at LIMIT ${CHECKED_AT_ONCE})
    RETURNING eval_id, position, outcome`);
  await tryEach(due, ({ eval_id, position, outcome }) =>
    outcome === "running"
      ? advanceTrial(services, eval_id, position)
      : expireGrades(services.db, gradedTrial(eval_id, position)),
  );
  return due.length === CHECKED_AT_ONCE;
}
