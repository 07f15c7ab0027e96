import { z } from "zod";
import { subjectKey } from "../../core/journal/ids.ts";
import { parseReference } from "../../definitions/schemas/reference.ts";
import { anyOf } from "../../lib/db/any-of.ts";
import { type Database, sql, when } from "../../lib/db/database.ts";
import { type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { isoTime } from "../../lib/time.ts";
import { NOT_BEING_ERASED } from "../../runtime/store/task-erasures.ts";
import { gradeSchema, outcomeSchema } from "../evals/grades.ts";
import { shownGrades } from "../evals/ratings.ts";

export const spotOutcomeSchema = z.enum([...outcomeSchema.options, "skipped"]);

export const spotCheckViewSchema = z
  .object({
    id: z.string(),
    task_id: z.string(),
    run: z.int(),
    agent: z.string().optional(),
    workflow: z.string().optional(),
    version: z.int(),
    outcome: spotOutcomeSchema.meta({ description: "skipped: the day's cap had been reached" }),
    grades: z.array(gradeSchema),
    output: z.string().nullable().meta({ description: "Its first 2,000 characters" }),
    cost_usd: z.number().meta({ description: "What is known of its judges' cost" }),
    created_at: z.iso.datetime().meta({ description: "When the run ended" }),
  })
  .meta({ id: "SpotCheck" });
type SpotCheckView = z.infer<typeof spotCheckViewSchema>;

interface Row extends Omit<SpotCheckView, "grades" | "created_at"> {
  subject: string;
  grades: string;
  created_at: number;
}

export interface SpotCheckFilter extends PageRequest {
  agent?: string;
  workflow?: string;
  outcome?: string;
  user?: string;
}

function viewOf({ subject, grades, cost_usd, created_at, ...own }: Row): SpotCheckView {
  const [kind, name] = subject.split("/");
  return {
    ...{ ...own, [kind === "agents" ? "agent" : "workflow"]: name, grades: shownGrades(grades) },
    ...{ cost_usd: Number(cost_usd.toFixed(10)), created_at: isoTime(created_at) },
  };
}

/** Newest first, without those whose judges are still at work. */
export async function listSpotChecks(
  db: Database,
  tenant: string,
  filter: SpotCheckFilter,
): Promise<Page<SpotCheckView>> {
  const { outcome, user = null, limit, cursor } = filter;
  const named = filter.agent ?? filter.workflow;
  const { version } = parseReference(named ?? "");
  const index =
    user !== null ? sql`spot_checks_by_user` : named ? sql`spot_checks_by_subject` : sql`spot_checks_by_outcome`;
  const rows = await db.all<Row>(sql`
    SELECT id, task_id, run, subject, version, outcome, grades, output, cost_usd, created_at
    FROM spot_checks INDEXED BY ${index}
    WHERE tenant = ${tenant} AND outcome ${anyOf(spotOutcomeSchema.options, outcome)} AND task_id ${NOT_BEING_ERASED}
    ${when(named, sql`AND subject = ${subjectKey(filter)}`)} ${when(version, sql`AND version = ${version}`)}
    ${when(user !== null, sql`AND user = ${user}`)}
    ${when(cursor, sql`AND (created_at, id) < (${cursor?.[0] ?? 0}, ${cursor?.[1] ?? ""})`)}
    ORDER BY created_at DESC, id DESC LIMIT ${limit + 1}`);
  return toPage(rows, limit, (row) => [row.created_at, row.id], viewOf);
}
