// A spot check is graded long after its run was counted, so it adds its own counters to that run's row of totals.

import type { z } from "zod";
import type { spotTotalsSchema } from "../../definitions/api/metrics.ts";
import type { Counters } from "../../lib/db/counters.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import { addToTotals } from "./runs.ts";

/** The spot checks, with their subjects as the totals name them. */
export const WITH_RELEASES = sql`SELECT id, task_id, tenant, day, subject || coalesce('@' || release, '') AS subject, version, is_child,
  created_at, outcome, cost_usd FROM spot_checks LEFT JOIN spot_check_releases USING (id)`;

/** Adds these rows, or takes them away. The cost is in whole billionths of a dollar, so that nothing is left over. */
export function spotCheckTotals(rows: Statement, sign: 1 | -1): Statement {
  const one = sql`CAST(${sign} AS INTEGER)`;
  return addToTotals(sql`SELECT tenant, day, subject, version, is_child,
    json_object('spot:' || outcome, ${one}, 'spot:cost', ${one} * CAST(round(cost_usd * 1e9) AS INTEGER)) FROM (${WITH_RELEASES}) WHERE ${rows}`);
}

export function spotTotalsFrom(counters: Counters): z.infer<typeof spotTotalsSchema> {
  const count = (name: string): number => counters[`spot:${name}`] ?? 0;
  const [passed, failed] = [count("passed"), count("failed")];
  const [error, pending] = [count("error"), count("pending") + count("running")];
  // A rule fails a run at once, and a pass waits for every grader. So while most are open, the verdicts are no fair sample.
  const pass_rate = passed + failed > 0 && passed + failed >= error + pending ? passed / (passed + failed) : null;
  return { pass_rate, passed, failed, error, pending, skipped: count("skipped"), cost_usd: count("cost") / 1e9 };
}
