// Fills D1 with copies of the rows that real tasks wrote, spread over the days before now.
import type { Api } from "../../harness/api.ts";
import { DAY_MS } from "../../src/lib/time.ts";
import { query } from "./traffic.ts";

export const SPAN_MS = 28 * DAY_MS;
const COPIES_A_STATEMENT = 200;
/** Above every copy's rowid. */
const NEWEST = 1e9;

const own = (column: string): string => `${column} || '-' || n`;
const earlier = (column: string): string => `${column} - age`;
const isoEarlier = `strftime('%Y-%m-%dT%H:%M:%fZ', (created_at - age) / 1000.0, 'unixepoch')`;
/** Retention takes rows to be stored in the order of their times. */
const rowid = "n * 1000 + seed.rowid";
const created_at = earlier("created_at");

/** By table, the columns in which copy `n` differs. */
const CHANGES: Record<string, Record<string, string>> = {
  tasks: {
    ...{ rowid, id: own("id"), parent_id: own("parent_id"), created_at, due_at: `due_at + ${DAY_MS}` },
    summary: `json_set(summary, '$.updated_at', ${isoEarlier})`,
  },
  task_failures: { id: own("id"), created_at },
  span_packs: { rowid, task_id: own("task_id"), ended_at: earlier("ended_at") },
  runs: { task_id: own("task_id"), day: `date(day, -(age / ${DAY_MS}) || ' days')` },
  pending: { task_id: own("task_id"), id: own("id"), created_at },
  deliveries: { rowid, id: own("id"), task_id: own("task_id"), created_at },
  evals: { id: own("id"), created_at },
  eval_trials: { eval_id: own("eval_id"), task_id: own("task_id") },
  memories: {
    seq: "NULL",
    id: own("id"),
    change_id: own("change_id"),
    task_id: own("task_id"),
    document: own("document"),
  },
  memory_changes: { seq: "NULL", id: own("id"), task_id: own("task_id") },
};

/** Sets aside what is there now as the rows to copy. */
export async function takeSeeds(api: Api): Promise<void> {
  for (const table of Object.keys(CHANGES)) {
    await query(api, `CREATE TABLE seed_${table} AS SELECT * FROM ${table}`);
    if ((await query(api, `SELECT 1 FROM seed_${table} LIMIT 1`)).length === 0)
      throw new Error(`The tasks wrote nothing to ${table}`);
  }
}

async function copy(
  api: Api,
  table: string,
  from: string,
  changes: Record<string, string>,
  copies: number,
): Promise<void> {
  const [sample = {}] = await query<object>(api, `SELECT * FROM ${table} LIMIT 1`);
  const columns = [...new Set([...Object.keys(sample), ...Object.keys(changes)])];
  for (let first = 1; first <= copies; first += COPIES_A_STATEMENT) {
    const last = Math.min(copies, first + COPIES_A_STATEMENT - 1);
    await query(
      api,
      `WITH RECURSIVE numbers (n) AS (SELECT ${first} UNION ALL SELECT n + 1 FROM numbers WHERE n < ${last})
      INSERT INTO ${table} (${columns}) SELECT ${columns.map((column) => changes[column] ?? column)}
      FROM (SELECT n, ${SPAN_MS} * (${copies} - n) / ${copies} AS age FROM numbers) CROSS JOIN ${from} seed`,
    );
  }
}

/** The eval that is named gets as many more trials of each case, so that one eval's results grow too. */
export async function clone(api: Api, copies: number, evalId: string): Promise<void> {
  for (const [table, changes] of Object.entries(CHANGES)) {
    if (changes.rowid) await query(api, `UPDATE ${table} SET rowid = rowid + ${NEWEST}`);
    await copy(api, table, `seed_${table}`, changes, copies);
  }
  const trials = `(SELECT * FROM eval_trials WHERE eval_id = '${evalId}' AND position < 2)`;
  await copy(api, "eval_trials", trials, { position: "position + 2 * n", task_id: own("task_id") }, copies);
  await query(
    api,
    `INSERT OR REPLACE INTO run_totals SELECT tenant, day, subject, version, is_child, json_group_object(key, total)
    FROM (SELECT runs.*, key, sum(value) AS total FROM runs, json_each(counters) GROUP BY tenant, day, subject, version, is_child, key)
    GROUP BY tenant, day, subject, version, is_child`,
  );
}
