import type { Migration } from "./schema.ts";

export const runs: Migration = {
  id: "runs-1",
  statements: [
    `CREATE TABLE runs (
      task_id TEXT NOT NULL, run INTEGER NOT NULL, seq INTEGER NOT NULL, tenant TEXT NOT NULL, subject TEXT NOT NULL,
      version INTEGER, is_child INTEGER NOT NULL, ended_at INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT,
      tool_errors TEXT, cost_usd REAL, latency_ms INTEGER NOT NULL, steps INTEGER NOT NULL,
      input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL, calls INTEGER NOT NULL,
      refused_calls INTEGER NOT NULL, errors INTEGER NOT NULL, reviews INTEGER NOT NULL,
      review_rounds INTEGER NOT NULL, claims INTEGER NOT NULL, verified_claims INTEGER NOT NULL)`,
    "CREATE UNIQUE INDEX runs_by_task ON runs (task_id, run)",
    "CREATE INDEX runs_by_time ON runs (tenant, ended_at)",
  ],
};

export const evals: Migration = {
  id: "evals-1",
  statements: [
    "CREATE TABLE dataset_cases (tenant TEXT NOT NULL, digest TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (tenant, digest))",
    `CREATE TABLE evals (
      id TEXT PRIMARY KEY, tenant TEXT NOT NULL, request TEXT NOT NULL, dataset TEXT NOT NULL, dataset_version INTEGER NOT NULL,
      subject TEXT NOT NULL, frozen_digest TEXT NOT NULL, total INTEGER NOT NULL, concurrency INTEGER NOT NULL,
      max_cost_usd REAL, status TEXT NOT NULL, cost_usd REAL NOT NULL, judge_cost_usd REAL NOT NULL,
      created_at INTEGER NOT NULL, ended_at INTEGER, plan TEXT NOT NULL)`,
    "CREATE INDEX evals_by_time ON evals (tenant, created_at, id)",
    `CREATE TABLE eval_trials (
      eval_id TEXT NOT NULL, position INTEGER NOT NULL, outcome TEXT NOT NULL, claimed_by INTEGER NOT NULL, due_at INTEGER,
      task_id TEXT, case_id TEXT, tags TEXT, summary TEXT, grades TEXT, output TEXT, PRIMARY KEY (eval_id, position))`,
    "CREATE INDEX eval_trials_running ON eval_trials (eval_id) WHERE outcome = 'running'",
    "CREATE INDEX eval_trials_by_due ON eval_trials (due_at) WHERE due_at IS NOT NULL",
    "CREATE INDEX eval_trials_by_task ON eval_trials (task_id) WHERE task_id IS NOT NULL",
  ],
};
