import type { Migration } from "../../lib/db/migrate.ts";

export const runsMigration: Migration = {
  id: "runs-1",
  statements: [
    `CREATE TABLE runs (
      task_id TEXT NOT NULL, run INTEGER NOT NULL, seq INTEGER NOT NULL, tenant TEXT NOT NULL, day TEXT NOT NULL,
      subject TEXT NOT NULL, version INTEGER NOT NULL, is_child INTEGER NOT NULL, counters TEXT NOT NULL,
      PRIMARY KEY (task_id, run)) WITHOUT ROWID`,
    `CREATE TABLE run_totals (
      tenant TEXT NOT NULL, day TEXT NOT NULL, subject TEXT NOT NULL, version INTEGER NOT NULL, is_child INTEGER NOT NULL,
      counters TEXT NOT NULL, PRIMARY KEY (tenant, day, subject, version, is_child)) WITHOUT ROWID`,
  ],
};

/** The same counters by five minutes, for a day. */
export const recentMigration: Migration = {
  id: "recent-totals-1",
  statements: [
    `CREATE TABLE recent_totals (
      slot INTEGER NOT NULL, tenant TEXT NOT NULL, subject TEXT NOT NULL, version INTEGER NOT NULL, is_child INTEGER NOT NULL,
      counters TEXT NOT NULL, PRIMARY KEY (slot, tenant, subject, version, is_child)) WITHOUT ROWID`,
  ],
};
