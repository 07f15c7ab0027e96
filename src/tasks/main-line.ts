import { decide, type MainLine } from "../agent/decide.ts";
import { nextInRun } from "../agent/run.ts";
import type { TaskState } from "../agent/state.ts";
import { nextInFlow } from "../workflows/next.ts";

export const mainLine: MainLine = (state, now) => (state.flow ? nextInFlow(state, now) : nextInRun(state, now));

/** When the task next has something to do by itself. */
export function dueAt(state: TaskState, now: number): number | null {
  const next = decide(state, now, new Set(), mainLine);
  return next.type === "wait" ? next.until : now;
}
