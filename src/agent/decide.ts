import { delegatedCalls, mayAssign } from "./children.ts";
import { type Effect, earliest, type Lanes, MAIN_LANE, record, type Wait, wait } from "./effects.ts";
import { deadline } from "./limits.ts";
import { nextInRun } from "./run.ts";
import { gaveUp, nextCall, nextRetry } from "./schedule.ts";
import { pendingItems, type TaskState } from "./state.ts";
import { hasEnded } from "./statechart.ts";

/** What a task does when no call can start: an agent's run, or a workflow's graph. */
export type MainLine = (state: TaskState, now: number) => Effect | Wait;

const REST: Effect = record({ type: "run.waiting" });

/** What the task does next. Pure: the same state, time and lanes in use give the same answer. */
export function decide(state: TaskState, now: number, busy: Lanes, mainLine: MainLine = nextInRun): Effect | Wait {
  const { phase, run, calls } = state;
  if (hasEnded(phase)) return wait();

  const idle = calls.filter((call) => !busy.has(call.id));
  const expired = idle.find((call) => call.pending && call.pending.expires_at <= now);
  if (expired) return { type: "expire", call: expired };
  if (phase === "waiting") return wait(nextExpiry(state));
  if (run.delay && run.delay.retry_at > now) return wait(run.delay.retry_at);
  if (phase === "starting") return busy.size > 0 ? wait() : { type: "start_run" };

  const halted = run.halt !== null || now >= deadline(state, now);
  const call = idle.find(gaveUp) ?? (halted ? undefined : nextCall(calls, busy, now, mayAssign(state, busy)));
  if (call) return { type: "call", call };
  if (busy.has(MAIN_LANE)) return halted ? wait() : wait(nextRetry(calls, now));

  const next = mainLine(state, now);
  if (next.type === "end" || next.type === "hand_over") return windDown(state, busy) ?? next;
  if (next.type !== "wait") return next;
  const due = earliest(next.until, nextRetry(calls, now));
  // With nothing in flight and nothing due, only a person can move the task, and it rests.
  if (due === null && busy.size === 0 && !childIsWorking(state)) return REST;
  return wait(due, deadline(state, now), nextExpiry(state));
}

/** A run does not end over the head of a call in flight, a child, or a write that nobody has accounted for. */
function windDown(state: TaskState, busy: Lanes): Effect | Wait | null {
  const children = delegatedCalls(state);
  const unaware = children.find(({ delegation }) => !delegation?.halted)?.delegation;
  if (unaware) return record({ type: "child.dismissed", child: unaware.child, how: "halt" });
  if (busy.size > 0 || childIsWorking(state)) return wait();
  const inDoubt = pendingItems(state).some(({ kind }) => kind === "unknown_outcome");
  return inDoubt || children.length > 0 ? REST : null;
}

function childIsWorking(state: TaskState): boolean {
  return delegatedCalls(state).some(({ delegation }) => delegation?.report?.status !== "waiting");
}

function nextExpiry(state: TaskState): number | null {
  return earliest(...pendingItems(state).map((item) => item.expires_at));
}
