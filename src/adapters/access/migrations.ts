import type { Migration } from "../../lib/db/migrate.ts";

export const accessMigration: Migration = {
  id: "access-1",
  statements: [
    `CREATE TABLE keys (
      id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, hash TEXT NOT NULL UNIQUE, scopes TEXT NOT NULL,
      created_at INTEGER NOT NULL) WITHOUT ROWID`,
    "CREATE INDEX keys_by_tenant ON keys (tenant, created_at)",
    `CREATE TABLE secrets (
      tenant TEXT NOT NULL, name TEXT NOT NULL, sealed TEXT NOT NULL, hosts TEXT, updated_at INTEGER NOT NULL,
      PRIMARY KEY (tenant, name))`,
    `CREATE TABLE signing_salts (
      tenant TEXT PRIMARY KEY, salt TEXT NOT NULL, previous_salt TEXT NOT NULL, rotated_at INTEGER NOT NULL)
      WITHOUT ROWID`,
  ],
};

export const carriedSecretsMigration: Migration = {
  id: "carried-secrets-1",
  statements: ["CREATE TABLE carried_secrets (tenant TEXT PRIMARY KEY, sealed TEXT NOT NULL) WITHOUT ROWID"],
};
