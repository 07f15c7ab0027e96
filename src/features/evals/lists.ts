import { subjectKey } from "../../core/journal/ids.ts";
import { writeSheet } from "../../definitions/files/sheet.ts";
import { type Database, type Param, type Statement, sql, when } from "../../lib/db/database.ts";
import { decodeCursor, type Page, type PageRequest, toPage } from "../../lib/page.ts";
import type { Sums } from "../metrics/metrics.ts";
import { IS_DISPUTED, shownGrades } from "./ratings.ts";
import { summaryOf } from "./report.ts";
import { type EvalRow, planOf } from "./store.ts";
import type { EvalSummary, TrialView } from "./views.ts";

/** Newest first. */
export async function listEvals(
  db: Database,
  tenant: string,
  filter: PageRequest & { dataset?: string; agent?: string; workflow?: string },
): Promise<Page<EvalSummary>> {
  const { dataset = null, limit, cursor } = filter;
  const rows = await db.all<Omit<EvalRow, "plan"> & { outline: string; awaited: number }>(sql`
    SELECT id, dataset, dataset_version, concurrency, max_cost_usd, status, cost_usd, judge_cost_usd, created_at, ended_at,
      json_remove(plan, '$.shared', '$.judge', '$.checks', '$.also_ran', '$.frozen.links') AS outline,
      EXISTS (SELECT 1 FROM eval_trials WHERE eval_id = id AND outcome = 'pending') AS awaited
    FROM evals WHERE tenant = ${tenant} ${when(dataset, sql`AND dataset = ${dataset}`)}
    ${when(filter.agent ?? filter.workflow, sql`AND subject = ${subjectKey(filter)}`)}
    ${when(cursor, sql`AND (created_at, id) < (${cursor?.[0] ?? 0}, ${cursor?.[1] ?? ""})`)}
    ORDER BY created_at DESC, id DESC LIMIT ${limit + 1}`);
  return toPage(
    rows,
    limit,
    (row) => [row.created_at, row.id],
    (row) => summaryOf({ ...row, plan: row.outline }, row.awaited === 1),
  );
}

interface ResultRow extends Pick<TrialView, "case_id" | "task_id" | "outcome" | "output"> {
  position: number;
  tags: string;
  grades: string;
  summary: string | null;
}

/** In a cursor that is still among the disputed trials. */
const DISPUTED = "disputed";

export interface ResultFilter extends PageRequest {
  outcome?: string;
  case?: string;
}

/** Those on which raters differed come first. */
export async function listResults(db: Database, row: EvalRow, filter: ResultFilter): Promise<Page<TrialView>> {
  const { outcome = null, case: wanted = null, limit, cursor } = filter;
  const { cases } = planOf(row);
  const select = (index: Statement, which: Statement, after: Param = -1): Statement => sql`
    SELECT position, case_id, task_id, tags, outcome, grades, output, summary
    FROM eval_trials ${index}
    WHERE eval_id = ${row.id} AND outcome != 'running' AND position > ${after} AND ${which}
    ${when(outcome, sql`AND outcome = ${outcome}`)} ${when(wanted, sql`AND case_id = ${wanted}`)}
    ORDER BY position LIMIT ${limit + 1}`;
  const isPastDisputed = cursor !== undefined && cursor[1] !== DISPUTED;
  const [disputed, others] = await db.batch<[ResultRow, ResultRow]>([
    select(sql`INDEXED BY eval_trials_disputed`, IS_DISPUTED, isPastDisputed ? row.total : cursor?.[0]),
    select(
      when(wanted, sql`INDEXED BY eval_trials_by_case`),
      sql`NOT ${IS_DISPUTED}`,
      isPastDisputed ? cursor[0] : undefined,
    ),
  ]);
  const view = ({ position, summary, ...own }: ResultRow): TrialView => {
    const sums = JSON.parse(summary ?? "{}") as Partial<Sums>;
    const [steps, latency_ms] = [sums.steps ?? null, sums.latency_ms ?? null];
    const cost_usd = sums.priced ? (sums.cost_usd ?? 0) : null;
    const [tags, grades] = [JSON.parse(own.tags) as string[], shownGrades(own.grades)];
    return { ...own, trial: Math.floor(position / cases) + 1, tags, grades, steps, cost_usd, latency_ms };
  };
  return toPage(
    [...disputed, ...others],
    limit,
    (each) => [each.position, ...(disputed.includes(each) ? [DISPUTED] : [])],
    view,
  );
}

const COLUMNS = [
  "case_id",
  "trial",
  "outcome",
  "why",
  "output",
  "tags",
  "steps",
  "cost_usd",
  "latency_ms",
  "task_id",
] as const;

/** Every result, a page at a time. */
export async function* resultSheet(
  db: Database,
  row: EvalRow,
  filter: Omit<ResultFilter, keyof PageRequest>,
): AsyncGenerator<string> {
  // Excel needs the byte order mark to read UTF-8.
  yield `\uFEFF${writeSheet([[...COLUMNS]])}`;
  for (let cursor: PageRequest["cursor"], more = true; more; ) {
    const { data, next_cursor } = await listResults(db, row, { ...filter, limit: 1000, cursor });
    const lines = data.map((trial) => {
      const why = trial.grades.flatMap(({ status, detail }) => (status !== "passed" && detail) || []).join("\n");
      const cells = { ...trial, why, tags: trial.tags.join(", ") };
      return COLUMNS.map((column) => cells[column]);
    });
    yield writeSheet(lines);
    more = next_cursor !== null;
    cursor = decodeCursor(next_cursor ?? "");
  }
}
