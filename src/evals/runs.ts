// Live metrics: one row for each run that has ended.
import { z } from "zod";
import type { TaskInfo } from "../agent/events.ts";
import { parseReference } from "../catalog/reference.ts";
import { DAY_MS, isoDay, isoTime } from "../common/time.ts";
import { type Database, type Statement, sql, when } from "../db/database.ts";
import { notErased } from "../db/tombstones.ts";
import { subjectKey } from "../tasks/ids.ts";
import { figuresBy, NO_FIGURES } from "./figures.ts";
import type { RunSummary } from "./tally.ts";
import { type Figures, figuresSchema } from "./views.ts";

const COMMONEST = 10;
const MAX_GROUPS = 2000;

/** Safe to repeat. The later end of a resumed run replaces the earlier. */
export function writeRun(task: TaskInfo, run: RunSummary): Statement {
  const toolErrors = run.tool_errors.length > 0 ? JSON.stringify(run.tool_errors) : null;
  return sql`
    INSERT OR REPLACE INTO runs
    SELECT ${task.id}, ${run.run}, ${run.seq}, ${task.tenant}, ${subjectKey(task)}, ${run.version},
      ${Number(task.lineage !== undefined)}, ${run.ended_at}, ${run.status}, ${run.reason}, ${toolErrors}, ${run.cost_usd},
      ${run.latency_ms}, ${run.steps}, ${run.input_tokens}, ${run.cached_tokens}, ${run.calls}, ${run.refused_calls},
      ${run.errors}, ${run.reviews}, ${run.review_rounds}, ${run.claims}, ${run.verified_claims}
    WHERE ${notErased(task.id)}
      AND NOT EXISTS (SELECT 1 FROM runs WHERE task_id = ${task.id} AND run = ${run.run} AND seq >= ${run.seq})`;
}

/** A trial keeps its outcome and its figures, and loses all that was said in it. */
export function eraseRuns(taskId: string): Statement[] {
  return [
    sql`DELETE FROM runs WHERE task_id = ${taskId}`,
    sql`DELETE FROM pending WHERE task_id = ${gradingKey(taskId)}`,
    sql`UPDATE eval_trials SET output = NULL, due_at = iif(due_at IS NULL, NULL, 0),
      grades = (SELECT json_group_array(json_remove(value, '$.detail')) FROM json_each(grades)) WHERE task_id = ${taskId}`,
  ];
}

/** What a trial's items for a person are kept under in the inbox, apart from those that the task itself replaces. */
export function gradingKey(taskId: string): string {
  return `grading/${taskId}`;
}

export const metricsSchema = z
  .object({
    since: z.iso.datetime(),
    until: z.iso.datetime(),
    metrics: figuresSchema,
    stop_reasons: z.array(z.object({ status: z.string(), reason: z.string().nullable(), count: z.int() })),
    tool_errors: z.array(z.object({ tool: z.string(), count: z.int() })),
    groups: z
      .array(
        figuresSchema.extend({
          agent: z.string().optional(),
          workflow: z.string().optional(),
          version: z.int().nullable(),
          day: z.iso.date(),
        }),
      )
      .meta({ description: "By day, agent or workflow, and version. The latest 2,000, newest first" }),
  })
  .meta({ id: "Metrics" });
type Metrics = z.infer<typeof metricsSchema>;

export interface MetricsFilter {
  agent?: string;
  workflow?: string;
  version?: number;
  since: number;
  until: number;
}

export async function liveMetrics(db: Database, tenant: string, filter: MetricsFilter): Promise<Metrics> {
  const { since, until } = filter;
  const named = filter.agent ?? filter.workflow;
  const version = filter.version ?? parseReference(named ?? "").version;
  const chosen = sql`tenant = ${tenant} AND ended_at BETWEEN ${since} AND ${until}
    ${when(named, sql`AND subject = ${subjectKey(filter)}`)} ${when(version, sql`AND version = ${version}`)}`;
  // A parent's cost includes its children's, so a total over all agents counts only the tasks at the top.
  const totalled = sql`${chosen} ${when(!named, sql`AND NOT is_child`)}`;
  const group = sql`json_array(CAST(ended_at / ${DAY_MS} AS INTEGER), subject, version)`;
  type Grouped = Figures & { grp: string };
  const [[total], groups, stop_reasons, tool_errors] = await db.batch<
    [Grouped, Grouped, Metrics["stop_reasons"][number], Metrics["tool_errors"][number]]
  >([
    figuresBy(sql`SELECT '' AS grp, * FROM runs WHERE ${totalled}`),
    sql`${figuresBy(sql`SELECT ${group} AS grp, * FROM runs WHERE ${chosen}`)}
      ORDER BY grp ->> 0 DESC, grp ->> 1, grp ->> 2 DESC LIMIT ${MAX_GROUPS}`,
    sql`SELECT status, reason, count(*) AS count FROM runs WHERE ${totalled} AND status != 'completed'
      GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT ${COMMONEST}`,
    sql`SELECT value ->> 0 AS tool, sum(value ->> 1) AS count FROM runs, json_each(tool_errors) WHERE ${chosen}
      GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${COMMONEST}`,
  ]);
  const { grp: _, ...metrics } = total ?? { grp: "", ...NO_FIGURES };
  return {
    since: isoTime(since),
    until: isoTime(until),
    metrics,
    stop_reasons,
    tool_errors,
    groups: groups.map(({ grp, ...figures }) => {
      const [day, subject, version] = JSON.parse(grp) as [number, string, number | null];
      const [kind, name] = subject.split("/");
      return { day: isoDay(day * DAY_MS), [kind === "agents" ? "agent" : "workflow"]: name, version, ...figures };
    }),
  };
}
