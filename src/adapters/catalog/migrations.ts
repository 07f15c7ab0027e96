import type { Migration } from "../../lib/db/migrate.ts";

export const catalogMigration: Migration = {
  id: "catalog-1",
  statements: [
    `CREATE TABLE definitions (
      tenant TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL, digest TEXT NOT NULL,
      created_at INTEGER NOT NULL, created_by TEXT NOT NULL, body TEXT NOT NULL,
      PRIMARY KEY (tenant, kind, name, version))`,
    `CREATE TABLE heads (
      tenant TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL, archived_at INTEGER,
      PRIMARY KEY (tenant, kind, name)) WITHOUT ROWID`,
    `CREATE TABLE labels (
      tenant TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, generation INTEGER NOT NULL,
      version INTEGER NOT NULL, created_at INTEGER NOT NULL, undone_at INTEGER, frozen TEXT NOT NULL,
      PRIMARY KEY (tenant, kind, name, label, generation))`,
    "CREATE TABLE catalog_revisions (tenant TEXT PRIMARY KEY, revision TEXT NOT NULL) WITHOUT ROWID",
  ],
};

export const canariesMigration: Migration = {
  id: "canaries-1",
  statements: [
    `CREATE TABLE canaries (
      tenant TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, label TEXT NOT NULL, number INTEGER NOT NULL,
      version INTEGER NOT NULL, percent REAL NOT NULL, created_at INTEGER NOT NULL, ended_at INTEGER, frozen TEXT NOT NULL,
      PRIMARY KEY (tenant, kind, name, label, number))`,
  ],
};
