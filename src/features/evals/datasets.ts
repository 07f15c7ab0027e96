import { checkGraders, checkSamples } from "../../definitions/checks/graders.ts";
import { complaint } from "../../definitions/checks/rules.ts";
import { withId } from "../../definitions/files/case-id.ts";
import type { Case, Dataset, Grader, StoredDataset } from "../../definitions/schemas/dataset.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { jsonBytes } from "../../lib/json-bytes.ts";
import { type Detail, fail, invalid, ok, type Result } from "../../lib/result.ts";
import { BY_EXPECTED } from "./graders.ts";

const MAX_CASE_BYTES = 500_000;
/** A request's 5 MB, with room for the ids and the quotes that a CSV gains. */
const MAX_DATASET_BYTES = 10_000_000;
/** With one more case and its escapes, a parameter stays under D1's 2 MB. */
const STATEMENT_BYTES = 400_000;

type Shared = Omit<Dataset, "cases">;

const READS_EXPECTED = /\bcase\s*(?:\.\??|\[\??\s*["'])expected\b/;

/** The case as a trial runs it. An `expected` that no grader could read gets one. */
export function withShared(
  own: Case,
  shared: Shared,
): Case & Required<Pick<Case, "graders" | "pending" | "tool_mocks">> {
  const graders = [...(shared.graders ?? []), ...(own.graders ?? [])];
  const { expected = null } = own;
  const reads = ({ rule, check, judge, human }: Grader): unknown =>
    judge ?? human ?? READS_EXPECTED.test(rule ?? check?.rule ?? "");
  return {
    ...own,
    tool_mocks: { ...shared.tool_mocks, ...own.tool_mocks },
    pending: { ...shared.pending, ...own.pending },
    graders: expected === null || graders.some(reads) ? graders : [...graders, BY_EXPECTED],
  };
}

function faultsOf(cases: Case[], shared: Shared): Detail[] {
  const seen = new Set<string>();
  return cases.flatMap((each, index) => {
    const isTaken = seen.size === seen.add(each.id).size;
    return [
      ...complaint(`cases.${index}.id`, isTaken && `An earlier case is '${each.id}' too. Give each its own id`),
      ...complaint(`cases.${index}`, jsonBytes(each) > MAX_CASE_BYTES && "A case is at most 500 KB. Shorten its mocks"),
      ...checkSamples(withShared(each, shared).graders, `cases.${index}.graders`),
      ...checkGraders(each.graders, `cases.${index}.`),
    ];
  });
}

/** Gives the body for the catalog, and the statements that store the cases that the tenant does not have yet. */
export function splitDataset(
  tenant: string,
  { cases: written, ...shared }: Dataset,
): Result<{ body: StoredDataset; statements: Statement[] }> {
  const cases = written.map(withId);
  const faults = [...checkGraders(shared.graders, ""), ...faultsOf(cases, shared)];
  if (faults.length > 0) return invalid(faults);
  const rows = cases.map((each) => [digest(each), JSON.stringify(each)] as const);
  let bytes = 0;
  const parts = Map.groupBy(rows, ([, body]) => {
    bytes += Buffer.byteLength(body);
    return Math.floor(bytes / STATEMENT_BYTES);
  });
  if (bytes > MAX_DATASET_BYTES) return fail("body_too_large", "A dataset's cases are at most 10 MB. Split it.");
  const statements = [...parts.values()].map(
    (part) =>
      sql`INSERT OR IGNORE INTO dataset_cases SELECT ${tenant}, value ->> 0, value ->> 1 FROM json_each(${JSON.stringify(part)})`,
  );
  return ok({ body: { ...shared, case_count: rows.length, case_digests: rows.map(([key]) => key) }, statements });
}

export async function readCases(db: Database, tenant: string, { case_digests }: StoredDataset): Promise<Case[]> {
  const rows = await db.all<{ body: string }>(sql`
    SELECT body FROM json_each(${JSON.stringify(case_digests)}) w
    CROSS JOIN dataset_cases c ON c.tenant = ${tenant} AND c.digest = w.value ORDER BY w.key`);
  return rows.map(({ body }) => JSON.parse(body) as Case);
}

/** A subquery for the body of one case, in a query that has its eval as `e`. */
export function caseBody(index: Statement): Statement {
  return sql`(SELECT body FROM dataset_cases WHERE tenant = e.tenant AND digest = (
    SELECT d.body ->> ('$.case_digests[' || CAST(${index} AS INTEGER) || ']') FROM definitions d
    WHERE d.tenant = e.tenant AND d.kind = 'datasets' AND d.name = e.dataset AND d.version = e.dataset_version))`;
}
