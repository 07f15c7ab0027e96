import { z } from "zod";
import { type Backtest, type BacktestChange, backtestChangeSchema } from "../../definitions/api/backtest.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { toPage } from "../../lib/page.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import type { UserData } from "../../runtime/ports/feature.ts";
import { NOT_BEING_ERASED } from "../../runtime/store/task-erasures.ts";

// The tasks are a list in the backtest's own row. A row for each would spend D1's daily writes on bookkeeping.
export const backtestsMigration: Migration = {
  id: "backtests-1",
  statements: [
    `CREATE TABLE backtests (
      id TEXT PRIMARY KEY, tenant TEXT NOT NULL, request TEXT NOT NULL, created_at INTEGER NOT NULL, due_at INTEGER,
      round INTEGER NOT NULL, totals TEXT NOT NULL, queue TEXT, rules TEXT)`,
    "CREATE INDEX backtests_by_time ON backtests (created_at)",
    "CREATE INDEX backtests_by_due ON backtests (due_at) WHERE due_at IS NOT NULL",
    `CREATE TABLE backtest_changes (
      backtest_id TEXT NOT NULL, position INTEGER NOT NULL, task_id TEXT NOT NULL, change TEXT NOT NULL,
      tenant TEXT NOT NULL, user TEXT, PRIMARY KEY (backtest_id, position)) WITHOUT ROWID`,
    "CREATE INDEX backtest_changes_by_task ON backtest_changes (task_id)",
    "CREATE INDEX backtest_changes_by_user ON backtest_changes (tenant, user) WHERE user IS NOT NULL",
  ],
};

/** The cron takes up a backtest that has stored nothing for this long. */
export const LEASE_MS = 60_000;

export type Totals = Backtest["totals"];

/** The tasks that are left in this pass, and those that did not answer in it and wait for the next. */
export interface Queue {
  pass: number;
  left: string[];
  again: string[];
}

/** `due_at`, `queue` and `rules` are null once it has ended. `round` counts how often its progress was stored. */
export interface BacktestRow {
  id: string;
  tenant: string;
  request: string;
  due_at: number | null;
  round: number;
  totals: string;
  queue: string | null;
  rules: string | null;
}

/** While it runs, its changes are read only if `evenIfRunning`. Without them there is no view. */
export async function readBacktest(
  db: Database,
  tenant: string,
  id: string,
  evenIfRunning: boolean,
): Promise<Result<Backtest | null>> {
  const which = sql`backtests WHERE id = ${id} AND tenant = ${tenant}`;
  const [[row], changes] = await db.batch<[Pick<BacktestRow, "due_at" | "totals">, { change: string }]>([
    sql`SELECT due_at, totals FROM ${which}`,
    sql`SELECT change FROM backtest_changes
      WHERE backtest_id = (SELECT id FROM ${which} AND (due_at IS NULL OR ${Number(evenIfRunning)}))
      AND task_id ${NOT_BEING_ERASED} ORDER BY position`,
  ]);
  if (!row) return fail("not_found", "There is no such backtest. Check the id, or start it again if it is old.");
  if (row.due_at !== null && !evenIfRunning) return ok(null);
  const totals = JSON.parse(row.totals) as Totals;
  const status = row.due_at !== null ? "running" : totals.failed > 0 ? "failed" : "completed";
  return ok({ id, status, totals, changes: changes.map(({ change }) => JSON.parse(change) as BacktestChange) });
}

/** The totals stay as they were. */
export function eraseChanges(taskId: string): Statement[] {
  return [sql`DELETE FROM backtest_changes WHERE task_id = ${taskId}`];
}

const EXPIRED_A_MINUTE = 2;

export function deleteBefore(cutoff: number): Statement[] {
  const expired = sql`(SELECT id FROM backtests WHERE created_at < ${cutoff} ORDER BY created_at LIMIT ${EXPIRED_A_MINUTE})`;
  return [
    sql`DELETE FROM backtest_changes WHERE backtest_id IN ${expired}`,
    sql`DELETE FROM backtests WHERE id IN ${expired}`,
  ];
}

export const exportedChanges: UserData = {
  schema: z.array(backtestChangeSchema.extend({ backtest_id: z.string() })),
  async list({ db }, { tenant, user }, { limit, cursor }) {
    const rows = await db.all<{ backtest_id: string; position: number; change: string }>(sql`
      SELECT backtest_id, position, change FROM backtest_changes INDEXED BY backtest_changes_by_user
      WHERE tenant = ${tenant} AND user = ${user} AND task_id ${NOT_BEING_ERASED}
      AND (backtest_id, position) > (${cursor?.[0] ?? ""}, ${cursor?.[1] ?? 0})
      ORDER BY backtest_id, position LIMIT ${limit + 1}`);
    return toPage(
      rows,
      limit,
      ({ backtest_id, position }) => [backtest_id, position],
      ({ backtest_id, change }) => ({ backtest_id, ...(JSON.parse(change) as BacktestChange) }),
    );
  },
};
