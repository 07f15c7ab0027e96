// The one definition of every metric. Live metrics and evals each add up `sumsOf` in their own way.

import type { z } from "zod";
import type { runMetricsSchema } from "../../definitions/api/metrics.ts";
import { COUNTS, type Summary } from "../../runtime/views/run-counters.ts";

export type RunMetrics = z.infer<typeof runMetricsSchema>;

export const SUMS = [...COUNTS, "runs", "completed", "troubled", "recovered", "priced", "cost_usd"] as const;
export type Sums = Record<(typeof SUMS)[number], number>;
export type Tails = Pick<RunMetrics, "cost_usd_p95" | "latency_ms_p95">;

export function sumsOf(summary: Summary): Sums {
  const [completed, troubled] = [Number(summary.status === "completed"), Number(summary.errors > 0)];
  return {
    ...(Object.fromEntries(COUNTS.map((name) => [name, summary[name]])) as Pick<Sums, (typeof COUNTS)[number]>),
    ...{ runs: 1, completed, troubled, recovered: completed * troubled },
    priced: Number(summary.cost_usd !== null),
    cost_usd: summary.cost_usd ?? 0,
  };
}

function dollars(value: number | null): number | null {
  return value && Number(value.toFixed(10));
}

/** A sum that is left out is zero. */
export function metricsOf(sums: Partial<Sums & Tails>): RunMetrics {
  const share = (part: number = 0, whole: number = 0): number | null => (whole > 0 ? part / whole : null);
  return {
    runs: sums.runs ?? 0,
    completion_rate: share(sums.completed, sums.runs),
    error_recovery_rate: share(sums.recovered, sums.troubled),
    cost_usd_mean: dollars(share(sums.cost_usd, sums.priced)),
    cost_usd_p95: dollars(sums.cost_usd_p95 ?? null),
    steps_mean: share(sums.steps, sums.runs),
    latency_ms_p95: sums.latency_ms_p95 ?? null,
    cached_share: share(sums.cached_tokens, sums.input_tokens),
    valid_tool_call_rate: share((sums.calls ?? 0) - (sums.refused_calls ?? 0), sums.calls),
    review_rounds_mean: share(sums.review_rounds, sums.reviews),
    review_adoption_rate: share(sums.met_issues, sums.review_issues),
    citation_rate: share(sums.cited_figures, sums.figures),
    verified_claim_share: share(sums.verified_claims, sums.claims),
    escalation_rate: share(sums.escalated, sums.runs),
  };
}
