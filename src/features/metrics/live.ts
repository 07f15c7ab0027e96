// The metrics of live traffic, from one row for each day, agent or workflow, and version.

import { z } from "zod";
import { SIDES } from "../../core/run/release.ts";
import type { BrokenRule } from "../../definitions/api/events.ts";
import { liveMetricsSchema, periodSchema, spotTotalsSchema } from "../../definitions/api/metrics.ts";
import { addUp, type Counters } from "../../lib/db/counters.ts";
import { sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { invalid, ok, type Result } from "../../lib/result.ts";
import { DAY_MS, isoDay, isoTime } from "../../lib/time.ts";
import { labelled, metricsFrom } from "./counters.ts";
import { feedbackFrom } from "./feedback.ts";
import { spotTotalsFrom } from "./spot-checks.ts";
import { ofSubject, parseSubject, type SubjectFilter } from "./subjects.ts";

const COMMONEST = 10;
const MOST_RULES = 100;
/** They are added up in the Worker's memory. */
const MAX_ROWS = 5000;
/** What a parent's row lacks of its children. It has their cost, tokens and time. */
const WORK = [
  "steps",
  "calls",
  "refused_calls",
  "reviews",
  "review_rounds",
  "review_issues",
  "met_issues",
  "figures",
  "cited_figures",
  "claims",
  "verified_claims",
] as const;
const OWN_WORK = new RegExp(`^(?:${WORK.join("|")}|ratings|rating_sum|(?:spot|sent|failed|took):.*)$`);

const versionFields = { agent: z.string().optional(), workflow: z.string().optional(), version: z.int().nullable() };

export const metricsSchema = periodSchema
  .extend({
    metrics: liveMetricsSchema,
    stop_reasons: z.array(z.object({ status: z.string(), reason: z.string().nullable(), count: z.int() })),
    tool_errors: z.array(z.object({ tool: z.string(), count: z.int() })),
    rules: z
      .array(
        z.object({
          tool: z.string().nullable(),
          rule: z.string(),
          effect: z.enum(["refused", "approval", "observed"]),
          count: z.int(),
        }),
      )
      .meta({ description: "The rules that most often did not let a call pass, or with no tool an answer" }),
    models: z.array(z.object({ model: z.string(), cost_usd: z.number() })).meta({ description: "Dearest first" }),
    spot_checks: z
      .array(spotTotalsSchema.extend(versionFields))
      .meta({ description: "By agent or workflow, and version, highest first" }),
    groups: z
      .array(liveMetricsSchema.extend({ ...versionFields, day: z.iso.date(), side: z.enum(SIDES).optional() }))
      .meta({ description: "By day, agent or workflow, version, and side of a canary, newest first" }),
  })
  .meta({ id: "Metrics" });
type Metrics = z.infer<typeof metricsSchema>;

export interface MetricsFilter extends SubjectFilter {
  since: number;
  until: number;
}

interface TotalsRow {
  day: string;
  subject: string;
  /** Zero for runs that ended before they had one. */
  version: number;
  is_child: number;
  counters: string;
}

function commonest(counts: [string, number][], most: number = COMMONEST): [string, number][] {
  return counts.sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)).slice(0, most);
}

/** A workflow's steps are its children's, which are counted under their agents. A mean of zero would mislead. */
export function liveMetricsFrom(counters: Counters, isWorkflow: boolean): z.infer<typeof liveMetricsSchema> {
  const { runs = 0, completed = 0, refused = 0 } = counters;
  const ended = new Map(labelled(counters, "ending")).get("failed budget_exceeded") ?? 0;
  return {
    ...metricsFrom(counters),
    ...(isWorkflow && { steps_mean: null }),
    // A customer whom a budget turned away was not served.
    ...(refused > 0 && { completion_rate: completed / (runs + refused) }),
    budget_refusals: refused + ended,
    ...feedbackFrom(counters),
    spot_check_pass_rate: spotTotalsFrom(counters).pass_rate,
  };
}

/** A parent's cost includes its children's, so a total over all agents counts only the tasks at the top. */
export function totalOf(rows: Pick<TotalsRow, "is_child" | "counters">[], isNamed: boolean): Counters {
  const total = addUp(rows.filter(({ is_child }) => isNamed || !is_child));
  for (const [name, count] of Object.entries(addUp(rows))) if (OWN_WORK.test(name)) total[name] = count;
  return total;
}

function versionOf({ subject, version }: TotalsRow): { agent?: string; workflow?: string; version: number | null } {
  const { agent, workflow } = parseSubject(subject);
  return { ...(agent ? { agent } : { workflow }), version: version || null };
}

function byVersion(rows: TotalsRow[], keyOf: (row: TotalsRow) => unknown[]): TotalsRow[][] {
  const nameOf = ({ subject }: TotalsRow): string => subject.split("@")[0] ?? "";
  const ordered = rows.toSorted(
    (a, b) => Number(nameOf(a) > nameOf(b)) - Number(nameOf(a) < nameOf(b)) || b.version - a.version,
  );
  return [...Map.groupBy(ordered, (row) => [nameOf(row), row.version, ...keyOf(row)].join(" ")).values()];
}

function groupsOf(rows: TotalsRow[]): Metrics["groups"] {
  const groups = byVersion(rows, ({ day, subject }) => [day, parseSubject(subject).side]).map((own) => {
    const first = own[0] as TotalsRow;
    const named = versionOf(first);
    return {
      day: first.day,
      ...named,
      side: parseSubject(first.subject).side,
      ...liveMetricsFrom(addUp(own), named.workflow !== undefined),
    };
  });
  return groups.sort((a, b) => b.day.localeCompare(a.day));
}

function spotChecksOf(rows: TotalsRow[]): Metrics["spot_checks"] {
  return byVersion(rows, () => [])
    .map((own) => ({ ...versionOf(own[0] as TotalsRow), ...spotTotalsFrom(addUp(own)) }))
    .filter(({ passed, failed, error, pending, skipped }) => passed + failed + error + pending + skipped > 0);
}

export async function readTotals(
  shards: Shards,
  tenant: string,
  filter: MetricsFilter,
): Promise<Result<{ rows: TotalsRow[]; period: z.infer<typeof periodSchema> }>> {
  const [first, last] = [isoDay(filter.since), isoDay(filter.until)];
  const parts = await shards.gather<TotalsRow>(sql`
    SELECT day, subject, version, is_child, counters FROM run_totals
    WHERE tenant = ${tenant} AND day BETWEEN ${first} AND ${last} AND counters != '{}'
    ${ofSubject(filter)} LIMIT ${MAX_ROWS + 1}`);
  const groups = Map.groupBy(parts, ({ day, subject, version, is_child }) =>
    [day, subject, version, is_child].join(" "),
  );
  if (groups.size > MAX_ROWS) {
    const message = `From ${first} to ${last} there are over ${MAX_ROWS} groups. Ask for fewer days, or name an agent`;
    return invalid([{ path: "since", message }]);
  }
  // A run's spot checks may be counted in another database than the run.
  const rows = [...groups.values()].flatMap((own) => {
    const counters = addUp(own);
    return (counters.runs ?? counters.refused) ? { ...(own[0] as TotalsRow), counters: JSON.stringify(counters) } : [];
  });
  return ok({ rows, period: { since: isoTime(Date.parse(first)), until: isoTime(Date.parse(last) + DAY_MS - 1) } });
}

export async function liveMetrics(shards: Shards, tenant: string, filter: MetricsFilter): Promise<Result<Metrics>> {
  const read = await readTotals(shards, tenant, filter);
  if (!read.ok) return read;
  const { rows, period } = read.value;
  const [total, all] = [totalOf(rows, (filter.agent ?? filter.workflow) !== undefined), addUp(rows)];
  return ok({
    ...period,
    metrics: liveMetricsFrom(total, filter.workflow !== undefined),
    stop_reasons: commonest(labelled(total, "ending")).map(([ending, count]) => {
      const [status = "", reason] = ending.split(" ");
      return { status, reason: reason || null, count };
    }),
    tool_errors: commonest(labelled(all, "tool")).map(([tool, count]) => ({ tool, count })),
    rules: commonest(labelled(all, "rule"), MOST_RULES).map(([label, count]) => {
      const [tool, rule, effect] = JSON.parse(label) as [string | null, string, BrokenRule["effect"]];
      return { tool, rule, effect, count };
    }),
    models: labelled(all, "model")
      .sort(([, a], [, b]) => b - a)
      .map(([model, billionths]) => ({ model, cost_usd: billionths / 1e9 })),
    spot_checks: spotChecksOf(rows),
    groups: groupsOf(rows),
  });
}
