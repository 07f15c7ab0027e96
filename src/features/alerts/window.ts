import { nameOf } from "../../core/journal/ids.ts";
import { type ALERT_NUMBERS, type AlertDefinition, DEFAULT_WINDOW_S } from "../../definitions/schemas/alert.ts";
import { oneOf } from "../../lib/db/any-of.ts";
import type { Counters } from "../../lib/db/counters.ts";
import { type Statement, sql, when } from "../../lib/db/database.ts";
import type { JsonObject } from "../../lib/json.ts";
import { NOT_BEING_ERASED } from "../../runtime/store/task-erasures.ts";
import { toolsFrom } from "../metrics/across.ts";
import { labelled } from "../metrics/counters.ts";
import { liveMetricsFrom, totalOf } from "../metrics/live.ts";
import { slotsBetween } from "../metrics/runs.ts";
import { WITH_RELEASES } from "../metrics/spot-checks.ts";
import { ofSubject } from "../metrics/subjects.ts";
import { selectUpkeep } from "../usage/outside.ts";

export type Values = Record<(typeof ALERT_NUMBERS)[number], number | null> & { tools: JsonObject };
type Rows = [
  { is_child: number; counters: string }[],
  { count: number; oldest: number | null }[],
  { outcome: string; count: number }[],
  { usd: number }[],
];

/** The queries whose rows, from all databases, `valuesIn` takes. */
export function selectWindow(tenant: string, alert: AlertDefinition, now: number): Statement[] {
  const since = now - (alert.window_s ?? DEFAULT_WINDOW_S) * 1000;
  const isNamed = (alert.agent ?? alert.workflow) !== undefined;
  return [
    sql`SELECT is_child, json_group_object(key, total) AS counters FROM (
      SELECT is_child, key, sum(value) AS total FROM recent_totals, json_each(counters)
      WHERE slot IN ${oneOf(slotsBetween(since, now))} AND tenant = ${tenant} ${ofSubject(alert)} GROUP BY 1, 2) GROUP BY 1`,
    // An eval's grades and a fork's writes keep no customer waiting.
    sql`SELECT count(*) AS count, min(created_at) AS oldest FROM pending
      WHERE tenant = ${tenant} AND kind IN ('approval', 'review', 'unknown_outcome', 'handover') AND instr(id, 'pend_') = 1
      AND item ->> 'eval_id' IS NULL AND item ->> 'forked_from' IS NULL AND task_id ${NOT_BEING_ERASED}
      ${when(isNamed, sql`AND item ->> ${alert.workflow ? "workflow" : "agent"} = ${nameOf(alert)}`)}`,
    sql`SELECT outcome, count(*) AS count FROM (${WITH_RELEASES})
      WHERE tenant = ${tenant} AND outcome IN ('passed', 'failed', 'error', 'pending', 'running') AND created_at >= ${since} ${ofSubject(alert)} GROUP BY 1`,
    selectUpkeep(tenant),
  ];
}

export function valuesIn(rows: unknown[], alert: AlertDefinition, upkeepUsd: number, now: number): Values {
  const [totals, waiting, spots, upkeep] = rows as Rows;
  const isNamed = (alert.agent ?? alert.workflow) !== undefined;
  const counters: Counters = totalOf(totals, isNamed);
  for (const { outcome, count } of spots) counters[`spot:${outcome}`] = count;
  const metrics = liveMetricsFrom(counters, alert.workflow !== undefined);
  const tools = toolsFrom(counters);
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  const tool_calls = sum(tools.map(({ calls }) => calls));
  return {
    ...metrics,
    failed_runs: sum(labelled(counters, "ending").map(([ending, count]) => (ending.startsWith("failed ") ? count : 0))),
    cost_usd: counters.cost_usd ?? 0,
    tool_calls,
    tool_error_rate: tool_calls > 0 ? sum(tools.map(({ errors }) => errors)) / tool_calls : null,
    budget_refusals: metrics.budget_refusals + Number(!isNamed && sum(upkeep.map(({ usd }) => usd)) >= upkeepUsd),
    waiting_approvals: sum(waiting.map(({ count }) => count)),
    oldest_approval_s: Math.floor((now - Math.min(now, ...waiting.map(({ oldest }) => oldest ?? now))) / 1000),
    tools: Object.fromEntries(tools.map(({ tool, ...own }) => [tool, own])),
  };
}
