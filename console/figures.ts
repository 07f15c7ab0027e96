import { count, duration, money, percent } from "./format.ts";

export type FigureSet = Record<string, number | null>;
export type Measure = [key: string, title: string, format: (value: number | null | undefined) => string];

/** What live traffic and evals both report. */
export const MEASURES: Measure[] = [
  ["completion_rate", "Completed", percent],
  ["cost_usd_mean", "Mean cost", money],
  ["latency_ms_p95", "p95 latency", duration],
  ["cached_share", "Cached", percent],
  ["steps_mean", "Mean steps", count],
  ["valid_tool_call_rate", "Valid calls", percent],
  ["error_recovery_rate", "Recovered", percent],
];
