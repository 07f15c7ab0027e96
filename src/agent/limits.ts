import type { LimitOverrides, Limits } from "../catalog/schemas/agent.ts";
import type { StopReason } from "./events.ts";
import { limitsOf, type TaskState } from "./state.ts";
import { statusOf } from "./statechart.ts";

/** The overrides that are looser than the agent's own limits. */
export function raisedLimits(base: Limits, overrides: LimitOverrides): (keyof Limits)[] {
  const names = Object.keys(overrides) as (keyof Limits)[];
  return names.filter((name) => (overrides[name] ?? 0) > (base[name] ?? Number.POSITIVE_INFINITY));
}

export function effectiveLimits(base: Limits, overrides: LimitOverrides, mayRaise: boolean): Limits {
  const limits = { ...base, ...overrides };
  if (mayRaise) return limits;
  return { ...limits, ...Object.fromEntries(raisedLimits(base, overrides).map((name) => [name, base[name]])) };
}

/** When the run's time is up, if it goes on working from now. */
export function deadline(state: TaskState, now: number): number {
  const { elapsed_ms, clock_at } = state.run.spent;
  const from = statusOf(state.phase) === "running" ? clock_at : now;
  return Math.ceil(from + limitsOf(state).timeout_s * 1000 - elapsed_ms);
}

/** The limits that forbid any further model call, a closing one included. */
export function exhausted(state: TaskState, now: number): StopReason | null {
  const { max_tokens, max_cost_usd } = limitsOf(state);
  const { tokens, cost_usd } = state.run.spent;
  if (now >= deadline(state, now)) return "timeout";
  if (tokens >= max_tokens) return "max_tokens";
  return max_cost_usd !== undefined && cost_usd >= max_cost_usd ? "max_cost" : null;
}

export function outOfSteps(state: TaskState): boolean {
  return state.run.spent.steps >= limitsOf(state).max_steps;
}
