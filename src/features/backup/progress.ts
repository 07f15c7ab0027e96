import { BY_CODE } from "../../adapters/catalog/shipped.ts";
import type { BackupStart } from "../../definitions/api/backup.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { fail, ok, type Result } from "../../lib/result.ts";

/** The most columns that a staged table may have, beside its tenant. */
export const STAGED_COLUMNS = 12;

export const restoresMigration: Migration = {
  id: "restores-1",
  statements: [
    `CREATE TABLE restores (
      tenant TEXT PRIMARY KEY, backup TEXT NOT NULL, status TEXT NOT NULL, pages INTEGER NOT NULL, start TEXT NOT NULL)`,
    // Rows of any table wait here, out of sight, for the end of their restore.
    `CREATE TABLE restore_rows (
      tenant TEXT NOT NULL, section TEXT NOT NULL, key TEXT NOT NULL, c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11,
      PRIMARY KEY (tenant, section, key))`,
  ],
};

/** A tenant's latest restore. */
export interface Progress {
  backup: string;
  status: "running" | "completed" | "abandoning";
  pages: number;
  start: BackupStart;
}

export async function readProgress(db: Database, tenant: string): Promise<Progress | undefined> {
  const row = await db.first<Omit<Progress, "start"> & { start: string }>(
    sql`SELECT backup, status, pages, start FROM restores WHERE tenant = ${tenant}`,
  );
  return row && { ...row, start: JSON.parse(row.start) as BackupStart };
}

export function isRunning(tenant: string): Statement {
  return sql`EXISTS (SELECT 1 FROM restores WHERE tenant = ${tenant} AND status = 'running')`;
}

/** An expression. What the Worker's code ships is in every new deployment, and does not count. */
export function hasDefinitions(tenant: string): Statement {
  return sql`(EXISTS (SELECT 1 FROM definitions WHERE tenant = ${tenant} AND created_by != ${BY_CODE})
    OR EXISTS (SELECT 1 FROM labels WHERE tenant = ${tenant}))`;
}

export const UNFINISHED =
  "A restore into this tenant has not finished. Run `reins restore` again with the same file, or `reins restore --abandon`.";

/** A definition that is saved during a restore would keep it from ever finishing. */
export async function requireNoRestore(db: Database, tenant: string): Promise<Result<null>> {
  const row = await db.first(sql`SELECT 1 FROM restores WHERE tenant = ${tenant} AND status != 'completed'`);
  return row ? fail("conflict", UNFINISHED) : ok(null);
}
