import type { Problem } from "../common/result.ts";
import { judgeAnswer, partialOutput } from "./answer.ts";
import { compactionDue } from "./context-size.ts";
import { type Effect, type Lanes, MAIN_LANE, type Wait, wait } from "./effects.ts";
import type { StopReason } from "./events.ts";
import { deadline, exhausted, outOfSteps } from "./limits.ts";
import { hasFallback, MAX_RETRIES } from "./retry.ts";
import { gaveUp, nextCall, nextRetry } from "./schedule.ts";
import { pendingItems, type Run, type TaskState } from "./state.ts";
import { hasEnded } from "./statechart.ts";
import { openItems } from "./working-memory.ts";

const REMIND_AFTER_STEPS = 6;

/** What the task does next. Pure: the same state, time and lanes in use give the same answer. */
export function decide(state: TaskState, now: number, busy: Lanes): Effect | Wait {
  const { phase, run, calls } = state;
  if (hasEnded(phase)) return wait();

  const idle = calls.filter((call) => !busy.has(call.id));
  const expired = idle.find((call) => call.pending && call.pending.expires_at <= now);
  if (expired) return { type: "expire", call: expired };
  if (phase === "waiting") return wait(nextExpiry(state));
  if (run.delay && run.delay.retry_at > now) return wait(run.delay.retry_at);
  if (phase === "starting") return busy.size > 0 ? wait() : { type: "start_run" };

  const halted = run.halt !== null || now >= deadline(state, now);
  const call = idle.find(gaveUp) ?? (halted ? undefined : nextCall(calls, busy, now));
  if (call) return { type: "call", call };
  if (busy.has(MAIN_LANE)) return halted ? wait() : wait(nextRetry(calls, now));

  const next = nextInRun(state, now);
  if (next.type === "wait") return waitForCalls(state, now, busy, next.until);
  if (next.type !== "end") return next;
  // A run does not end over the head of a call in flight, or of a write that nobody has accounted for.
  if (busy.size > 0) return wait();
  const inDoubt = pendingItems(state).some(({ kind }) => kind === "unknown_outcome");
  return inDoubt ? { type: "record", event: { type: "run.waiting" } } : next;
}

/** The main line of a run. Every limit is checked here, before the model is asked. */
function nextInRun(state: TaskState, now: number): Effect | Wait {
  const { phase, run, calls } = state;
  if (run.halt) return "error" in run.halt ? fail(state, run.halt.error) : stop(state, run.halt.reason);
  if (run.answer && run.closing) return stop(state, run.closing.reason);
  if (run.answer && calls.length === 0 && state.late.length === 0) return judgeAnswer(state, run.answer, now);

  const limit = exhausted(state, now);
  if (phase === "acting") return limit === "timeout" ? stop(state, limit) : wait();
  if (limit) return stop(state, run.closing?.reason ?? limit);
  if (phase === "preparing") return { type: "prepare" };
  const remedy = run.failure && !run.failure.handled && afterFailure(state, run.failure, now);
  if (remedy) return remedy;

  if (state.late.length > 0) return { type: "record", event: { type: "results.joined" } };
  const closing = run.closing?.reason ?? (outOfSteps(state) ? "max_steps" : null);
  if (state.inbox.length > 0 && !closing) return { type: "join_message" };
  if (run.answer) return wait();

  if (closing && !run.closing?.told) return { type: "note", note: { kind: "closing", reason: closing } };
  if (!closing && run.repeated) return { type: "note", note: { kind: "repeat", tool: run.repeated } };
  if (!closing && planIsStale(state)) return { type: "note", note: { kind: "plan_reminder" } };
  const reason = compactionDue(state);
  return reason ? { type: "compact", reason } : { type: "ask_model", purpose: closing ? "closing" : "step" };
}

/** Null when the model is simply to be asked again. */
function afterFailure(state: TaskState, failure: NonNullable<Run["failure"]>, now: number): Effect | Wait | null {
  const { purpose, error, count, retry_at } = failure;
  if (retry_at !== null && retry_at > now) return wait(retry_at);
  if (purpose === "summary") return { type: "compact", reason: compactionDue(state) ?? "threshold" };
  if (retry_at !== null) return null;
  if (error.class === "overflow" && count <= MAX_RETRIES) return { type: "compact", reason: "overflow" };
  if (error.class === "retryable" && hasFallback(state)) return { type: "fall_back" };
  const { closing } = state.run;
  return closing ? stop(state, closing.reason) : fail(state, { code: error.code, message: error.message });
}

/** With nothing in flight and nothing due, only a person can move the task, and it rests. */
function waitForCalls(state: TaskState, now: number, busy: Lanes, until: number | null): Effect | Wait {
  const due = wait(until, nextRetry(state.calls, now)).until;
  if (due === null && busy.size === 0) return { type: "record", event: { type: "run.waiting" } };
  return wait(due, deadline(state, now), nextExpiry(state));
}

function nextExpiry(state: TaskState): number | null {
  return wait(...pendingItems(state).map((item) => item.expires_at)).until;
}

function planIsStale({ run, usage, working }: TaskState): boolean {
  return run.planned_at !== null && usage.steps - run.planned_at >= REMIND_AFTER_STEPS && openItems(working).length > 0;
}

function stop(state: TaskState, reason: StopReason): Effect {
  return { type: "end", ending: { type: "run.stopped", reason, output: partialOutput(state) } };
}

function fail(state: TaskState, error: Problem): Effect {
  return { type: "end", ending: { type: "run.failed", error, output: partialOutput(state) } };
}
