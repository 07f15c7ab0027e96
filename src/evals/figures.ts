import { type Statement, sql } from "../db/database.ts";
import { type Figures, figuresSchema } from "./views.ts";

export const NO_FIGURES = {
  ...Object.fromEntries(Object.keys(figuresSchema.shape).map((name) => [name, null])),
  runs: 0,
} as Figures;

/**
 * The one definition of every figure. `source` gives summaries with a column `grp`, and this gives a row for each
 * group. SQLite divides by zero to null. A p95 is by nearest rank, and costs leave out the runs that have no price.
 */
export function figuresBy(source: Statement): Statement {
  return sql`
    SELECT grp, count(*) AS runs, avg(status = 'completed') AS completion_rate,
      avg(iif(errors > 0, status = 'completed', NULL)) AS error_recovery_rate,
      round(avg(cost_usd), 10) AS cost_usd_mean, round(min(iif(cost_rank >= 0.95, cost_usd, NULL)), 10) AS cost_usd_p95,
      avg(steps) AS steps_mean, min(iif(latency_rank >= 0.95, latency_ms, NULL)) AS latency_ms_p95,
      1.0 * sum(cached_tokens) / sum(input_tokens) AS cached_share,
      1.0 * sum(calls - refused_calls) / sum(calls) AS valid_tool_call_rate,
      1.0 * sum(review_rounds) / sum(reviews) AS review_rounds_mean,
      1.0 * sum(verified_claims) / sum(claims) AS verified_claim_share
    FROM (
      SELECT *, cume_dist() OVER (PARTITION BY grp, cost_usd IS NULL ORDER BY cost_usd) AS cost_rank,
        cume_dist() OVER (PARTITION BY grp ORDER BY latency_ms) AS latency_rank
      FROM (${source}))
    GROUP BY grp`;
}
