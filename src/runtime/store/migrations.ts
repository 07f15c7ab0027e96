import type { Migration } from "../../lib/db/migrate.ts";

export const tombstonesMigration: Migration = {
  id: "tombstones-1",
  statements: ["CREATE TABLE tombstones (task_id TEXT PRIMARY KEY, erased_at INTEGER NOT NULL) WITHOUT ROWID"],
};

export const tasksMigration: Migration = {
  id: "tasks-1",
  statements: [
    `CREATE TABLE tasks (
      id TEXT PRIMARY KEY, tenant TEXT NOT NULL, seq INTEGER NOT NULL, status TEXT NOT NULL, subject TEXT NOT NULL, user TEXT,
      parent_id TEXT, is_top INTEGER NOT NULL, created_at INTEGER NOT NULL, due_at INTEGER, cost_usd REAL NOT NULL, summary TEXT NOT NULL)`,
    // `listTasks` says which of these serves which filters.
    "CREATE INDEX tasks_by_status ON tasks (tenant, status, is_top, created_at, id)",
    "CREATE INDEX tasks_by_subject ON tasks (tenant, subject, is_top, created_at, id)",
    `CREATE INDEX tasks_unfinished ON tasks (tenant, subject, status, is_top, created_at, id)
      WHERE status NOT IN ('running', 'completed')`,
    "CREATE INDEX tasks_by_user ON tasks (tenant, user, created_at, id) WHERE user IS NOT NULL",
    "CREATE INDEX tasks_by_parent ON tasks (tenant, parent_id, created_at, id) WHERE parent_id IS NOT NULL",
    "CREATE INDEX tasks_by_due ON tasks (due_at) WHERE due_at IS NOT NULL",
    `CREATE TABLE pending (
      task_id TEXT NOT NULL, id TEXT NOT NULL, tenant TEXT NOT NULL, kind TEXT NOT NULL, created_at INTEGER NOT NULL,
      item TEXT NOT NULL, PRIMARY KEY (task_id, id))`,
    "CREATE INDEX pending_by_kind ON pending (tenant, kind, created_at, id)",
    `CREATE TABLE spend (
      tenant TEXT NOT NULL, user TEXT NOT NULL, subject TEXT NOT NULL, day TEXT NOT NULL, usd REAL NOT NULL,
      PRIMARY KEY (tenant, user, subject, day)) WITHOUT ROWID`,
    "CREATE TABLE bookmarks (name TEXT PRIMARY KEY, position INTEGER NOT NULL) WITHOUT ROWID",
  ],
};

export const reservationsMigration: Migration = {
  id: "reservations-1",
  statements: [
    `CREATE TABLE reservations (
      task_id TEXT PRIMARY KEY, tenant TEXT NOT NULL, subject TEXT NOT NULL, user_key TEXT NOT NULL, seq INTEGER NOT NULL,
      at INTEGER NOT NULL, expected_usd REAL NOT NULL, through_usd REAL NOT NULL) WITHOUT ROWID`,
    "CREATE INDEX reservations_by_subject ON reservations (tenant, subject)",
    `CREATE TABLE task_costs (
      id TEXT PRIMARY KEY, seq INTEGER NOT NULL, status TEXT NOT NULL, due_at INTEGER, cost_usd REAL NOT NULL) WITHOUT ROWID`,
  ],
};

export const stepCacheMigration: Migration = {
  id: "workflows-1",
  statements: [
    `CREATE TABLE step_cache (
      tenant TEXT NOT NULL, key TEXT NOT NULL, task_id TEXT NOT NULL, created_at INTEGER NOT NULL,
      expires_at INTEGER NOT NULL, output TEXT NOT NULL, PRIMARY KEY (tenant, key))`,
    "CREATE INDEX step_cache_by_task ON step_cache (task_id)",
    "CREATE INDEX step_cache_by_expiry ON step_cache (expires_at)",
  ],
};

export const taskErasuresMigration: Migration = {
  id: "task-erasures-1",
  statements: [
    `CREATE TABLE task_erasures (task_id TEXT PRIMARY KEY, tenant TEXT NOT NULL, user TEXT, due_at INTEGER NOT NULL,
      home INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID`,
    "CREATE INDEX task_erasures_by_due ON task_erasures (due_at)",
    "CREATE INDEX task_erasures_by_user ON task_erasures (tenant, user, due_at) WHERE user IS NOT NULL",
  ],
};

/** The tasks that have had a failed call. A later call may make up for it, so the task's own row has the last word. */
export const taskFailuresMigration: Migration = {
  id: "task-failures-1",
  statements: [
    `CREATE TABLE task_failures (
      tenant TEXT NOT NULL, created_at INTEGER NOT NULL, id TEXT NOT NULL, PRIMARY KEY (tenant, created_at, id))
      WITHOUT ROWID`,
  ],
};
