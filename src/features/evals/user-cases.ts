// A dataset's case that was made from a task holds what its user said, and outlives the task. A case that a developer
// wrote stays, since erasing its test user is how that user is reset.
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import type { Json } from "../../lib/json.ts";
import { AT_REST } from "../../runtime/store/task-erasures.ts";

export const capturedCasesMigration: Migration = {
  id: "captured-cases-1",
  statements: [
    `CREATE TABLE captured_cases (
      tenant TEXT NOT NULL, user TEXT NOT NULL, case_id TEXT NOT NULL, opening TEXT NOT NULL,
      PRIMARY KEY (tenant, user, case_id, opening)) WITHOUT ROWID`,
  ],
};

/** A case is known by its id and the start of its input, which also hold once it is edited or copied to another dataset. */
function keyOf(body: Statement): Statement {
  return sql`${body} ->> 'id', substr(${body} -> 'input', 1, 200)`;
}

/** Records whose task a case was made from, whatever `id` and `user` it was given. */
export function recordCapture(tenant: string, user: string, { id, input }: { id: string; input?: Json }): Statement {
  const body = sql`${JSON.stringify({ id, input })}`;
  return sql`INSERT OR IGNORE INTO captured_cases VALUES (${tenant}, ${user}, ${keyOf(body)})`;
}

/** A case from before captures were recorded has only its task's id and user to tell by. */
function madeFromTasksOf(tenant: string, user: string): Statement {
  return sql`tenant = ${tenant} AND ((body ->> 'user' = ${user} AND body ->> 'id' GLOB 'task_*')
    OR (${keyOf(sql`body`)}) IN (SELECT case_id, opening FROM captured_cases WHERE tenant = ${tenant} AND user = ${user}))`;
}

export function selectCases(tenant: string, user: string): Statement {
  return sql`SELECT body FROM dataset_cases WHERE ${madeFromTasksOf(tenant, user)}`;
}

/** A trial's task holds its case's words, and its user is whichever the case names. */
function queueTrials(tenant: string, user: string): Statement {
  return sql`INSERT OR IGNORE INTO task_erasures SELECT t.task_id, e.tenant, ${user}, ${AT_REST}, 0
    FROM (SELECT digest, body ->> 'id' AS case_id FROM dataset_cases WHERE ${madeFromTasksOf(tenant, user)}) c
    CROSS JOIN evals e ON e.tenant = ${tenant}
    CROSS JOIN eval_trials t ON t.eval_id = e.id AND t.case_id = c.case_id AND t.task_id IS NOT NULL
    CROSS JOIN definitions d ON d.tenant = e.tenant AND d.kind = 'datasets' AND d.name = e.dataset
      AND d.version = e.dataset_version AND instr(d.body, c.digest)`;
}

/** A case's row stays, because the versions of a dataset and their evals count on its place. */
export function blankCases(tenant: string, user: string): Statement[] {
  return [
    queueTrials(tenant, user),
    sql`UPDATE dataset_cases SET body = json_object('id', body ->> 'id', 'input', '(erased)', 'tags', json_array('erased'))
      WHERE ${madeFromTasksOf(tenant, user)}`,
    sql`DELETE FROM captured_cases WHERE tenant = ${tenant} AND user = ${user}`,
  ];
}
