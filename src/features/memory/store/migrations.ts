import type { Migration } from "../../../lib/db/migrate.ts";

/** The source of truth. A memory's text never changes, and only an erasure deletes a row. */
const record = [
  `CREATE TABLE memory_scopes (
    id TEXT PRIMARY KEY, tenant TEXT NOT NULL, user TEXT, pool TEXT, revision INTEGER NOT NULL DEFAULT 0,
    indexed_memories INTEGER NOT NULL DEFAULT 0, indexed_terms INTEGER NOT NULL DEFAULT 0,
    consolidate_at INTEGER, consolidation_id TEXT, consolidated_seq INTEGER NOT NULL DEFAULT 0,
    consolidated_at INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID`,
  "CREATE INDEX memory_scopes_by_due ON memory_scopes (consolidate_at) WHERE consolidate_at IS NOT NULL",
  `CREATE TABLE memories (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, scope_id TEXT NOT NULL, change_id TEXT NOT NULL,
    kind TEXT NOT NULL, status TEXT NOT NULL, superseded_by TEXT, at INTEGER NOT NULL, confidence REAL NOT NULL,
    task_id TEXT, role TEXT, conversation TEXT, document TEXT, position INTEGER, sources TEXT NOT NULL,
    created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, metadata TEXT NOT NULL, text TEXT NOT NULL)`,
  "CREATE INDEX memories_by_scope ON memories (scope_id, status, kind)",
  "CREATE INDEX memories_by_time ON memories (scope_id)",
  "CREATE INDEX memories_by_change ON memories (change_id)",
  "CREATE INDEX memories_by_successor ON memories (superseded_by) WHERE superseded_by IS NOT NULL",
  "CREATE INDEX memories_by_task ON memories (task_id) WHERE task_id IS NOT NULL",
  `CREATE INDEX memories_by_turn ON memories (scope_id, conversation, coalesce(position, seq))
    WHERE conversation IS NOT NULL AND kind = 'episode' AND status = 'active'`,
  "CREATE INDEX memories_by_document ON memories (scope_id, document) WHERE document IS NOT NULL AND status = 'active'",
  `CREATE TABLE memory_changes (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, scope_id TEXT NOT NULL, kind TEXT NOT NULL,
    status TEXT NOT NULL, task_id TEXT, created_at INTEGER NOT NULL, created_by TEXT, approved_at INTEGER,
    approved_by TEXT, reverted_at INTEGER, reverted_by TEXT, digest TEXT, detail TEXT)`,
  "CREATE INDEX memory_changes_by_tenant ON memory_changes (tenant, status, kind)",
  "CREATE INDEX memory_changes_by_scope ON memory_changes (scope_id)",
  "CREATE INDEX memory_changes_by_task ON memory_changes (task_id) WHERE task_id IS NOT NULL",
  `CREATE TABLE memory_retirements (
    memory_id TEXT NOT NULL, change_id TEXT NOT NULL, successor_id TEXT, PRIMARY KEY (memory_id, change_id))
    WITHOUT ROWID`,
  "CREATE INDEX memory_retirements_by_change ON memory_retirements (change_id)",
  "CREATE INDEX memory_retirements_by_successor ON memory_retirements (successor_id)",
  `CREATE TABLE user_erasures (
    scope_id TEXT PRIMARY KEY, tenant TEXT NOT NULL, user TEXT, erased_at INTEGER NOT NULL, stage TEXT NOT NULL,
    due_at INTEGER) WITHOUT ROWID`,
  "CREATE INDEX user_erasures_by_due ON user_erasures (due_at) WHERE due_at IS NOT NULL",
];

/** What search reads. All of it derives from the active memories: see search-index.ts. */
const search = [
  `CREATE TABLE memory_index (
    key INTEGER PRIMARY KEY, tenant TEXT NOT NULL, scope_id TEXT NOT NULL, version INTEGER NOT NULL,
    model TEXT NOT NULL, term_count INTEGER NOT NULL, terms TEXT NOT NULL, signs TEXT, vector TEXT)`,
  "CREATE INDEX memory_index_signs ON memory_index (scope_id, model, key, signs) WHERE signs IS NOT NULL",
  "CREATE INDEX memory_index_by_model ON memory_index (tenant, model)",
  "CREATE INDEX memory_index_by_version ON memory_index (version)",
  "CREATE VIRTUAL TABLE memory_words USING fts5(terms, content='', columnsize=0, detail=none, tokenize=ascii)",
  "CREATE VIRTUAL TABLE memory_word_counts USING fts5vocab(memory_words, row)",
  `CREATE TABLE memory_embedders (
    tenant TEXT PRIMARY KEY, setup TEXT, model TEXT, dimensions INTEGER, baseline REAL, due_at INTEGER) WITHOUT ROWID`,
];

export const memoryMigrations: Migration[] = [
  { id: "memory-1", statements: [...record, ...search] },
  {
    id: "memory-2",
    statements: [
      // The flushes that `write_pool` allowed. What any other flush wrote to a pool is hidden: see origin.ts.
      "CREATE TABLE memory_pool_flushes (change_id TEXT PRIMARY KEY) WITHOUT ROWID",
      `CREATE TABLE memory_leases (
        scope_id TEXT PRIMARY KEY, change_id TEXT NOT NULL, expires_at INTEGER NOT NULL) WITHOUT ROWID`,
    ],
  },
  {
    id: "memory-users-1",
    statements: ["CREATE INDEX memory_scopes_by_user ON memory_scopes (tenant, user) WHERE user IS NOT NULL"],
  },
  {
    id: "memory-restores-1",
    statements: [
      "CREATE INDEX memory_scopes_by_tenant ON memory_scopes (tenant)",
      // The tenants that a restore is filling, each with the last page that it wrote.
      "CREATE TABLE memory_restores (tenant TEXT NOT NULL PRIMARY KEY, page INTEGER NOT NULL) WITHOUT ROWID",
      // The tasks that restored turns came from. They are not in this deployment, so retention finds them here.
      `CREATE TABLE memory_absent_tasks (
        scope_id TEXT NOT NULL, task_id TEXT NOT NULL, ended_at INTEGER NOT NULL, PRIMARY KEY (scope_id, task_id))
        WITHOUT ROWID`,
      "CREATE INDEX memory_absent_tasks_by_age ON memory_absent_tasks (ended_at)",
    ],
  },
];
