// One row for each live run that was drawn. It lasts as long as its task.

import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import type { Graded } from "../evals/people.ts";
import { spotCheckTotals } from "../metrics/spot-checks.ts";

export const spotChecksMigration: Migration = {
  id: "spot-checks-1",
  statements: [
    `CREATE TABLE spot_checks (
      id TEXT PRIMARY KEY, task_id TEXT NOT NULL, run INTEGER NOT NULL, tenant TEXT NOT NULL, user TEXT,
      day TEXT NOT NULL, subject TEXT NOT NULL, version INTEGER NOT NULL, is_child INTEGER NOT NULL,
      created_at INTEGER NOT NULL, messages INTEGER NOT NULL, outcome TEXT NOT NULL, due_at INTEGER,
      cost_usd REAL NOT NULL, reserved_usd REAL NOT NULL, grades TEXT NOT NULL, output TEXT)`,
    "CREATE INDEX spot_checks_by_task ON spot_checks (task_id)",
    "CREATE INDEX spot_checks_by_outcome ON spot_checks (tenant, outcome, created_at, id)",
    "CREATE INDEX spot_checks_by_subject ON spot_checks (tenant, subject, outcome, created_at, id)",
    "CREATE INDEX spot_checks_by_user ON spot_checks (tenant, user, created_at, id) WHERE user IS NOT NULL",
    "CREATE INDEX spot_checks_by_due ON spot_checks (due_at) WHERE due_at IS NOT NULL",
    // Apart from the rows above, so that erasing a task frees none of a day's caps.
    `CREATE TABLE spot_check_spend (
      day TEXT NOT NULL, tenant TEXT NOT NULL, subject TEXT NOT NULL, checks INTEGER NOT NULL, usd REAL NOT NULL,
      PRIMARY KEY (day, tenant, subject)) WITHOUT ROWID`,
  ],
};

/** For the runs that came through a label. */
export const spotReleasesMigration: Migration = {
  id: "spot-check-releases-1",
  statements: ["CREATE TABLE spot_check_releases (id TEXT PRIMARY KEY, release TEXT NOT NULL) WITHOUT ROWID"],
};

export function spotCheckId(taskId: string, run: number): string {
  return `spot_${taskId.slice("task_".length)}_${run}`;
}

/** Every change to rows goes through here, which keeps the metrics their sum. `rows` must select the same after it. */
export function counted(rows: Statement, changes: Statement[]): Statement[] {
  return [spotCheckTotals(rows, -1), ...changes, spotCheckTotals(rows, 1)];
}

export function gradedRun(id: string): Graded {
  const row = sql`id = ${id}`;
  return {
    name: id,
    task_id: `task_${id.split("_")[1]}`,
    table: sql`spot_checks`,
    row,
    belongsTo: (tenant) => sql`tenant = ${tenant}`,
    around: (changes) => counted(row, changes),
  };
}

export function spotCheckNamed(name: string): Graded | undefined {
  return /^spot_[0-9a-f]{32}_\d{1,9}$/.test(name) ? gradedRun(name) : undefined;
}

/** Its items in the inbox go with those of trials. */
export function eraseSpotChecks(taskId: string): Statement[] {
  return [
    spotCheckTotals(sql`task_id = ${taskId}`, -1),
    sql`DELETE FROM spot_check_releases WHERE id IN (SELECT id FROM spot_checks WHERE task_id = ${taskId})`,
    sql`DELETE FROM spot_checks WHERE task_id = ${taskId}`,
  ];
}
