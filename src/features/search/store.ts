// `task_terms` has a row for each task, with all its terms. Its key follows the task's time, so the index gives the newest first.
// FTS5 keeps no content here, and so lets a later batch add terms under the same key. No term is given to it twice.

import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { DAY_MS, isoTime } from "../../lib/time.ts";
import type { Stretch } from "../../runtime/ports/feature.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { notErased } from "../../runtime/store/tombstones.ts";
import { hashed, termsOfEvent, termsOfTask } from "./terms.ts";

export const searchMigration: Migration = {
  id: "search-1",
  statements: [
    "CREATE TABLE task_terms (key INTEGER PRIMARY KEY, task_id TEXT NOT NULL, terms TEXT NOT NULL)",
    "CREATE VIRTUAL TABLE task_words USING fts5(terms, content='', columnsize=0, detail=none, tokenize='ascii')",
  ],
};

/** A key is a task's time in milliseconds, times this, plus its place among the tasks of that millisecond. */
export const KEYS_A_MS = 1024;
/** About 45,000 terms. A task that has more takes no new ones. */
const MAX_TERMS_CHARS = 600_000;
const MAX_AT_ONCE = 60_000;

function among(createdAt: Statement): Statement {
  return sql`task_terms WHERE key BETWEEN ${createdAt} * ${KEYS_A_MS} AND (${createdAt} + 1) * ${KEYS_A_MS} - 1`;
}

/** Safe to repeat and to reorder. */
export function indexStretch({ state: { task, created_at }, events }: Stretch): Statement[] {
  if (task.trial) return [];
  const said = new Set(events.flatMap((event) => termsOfEvent(event, task)));
  if (said.size === 0) return [];
  const terms = [...new Set([...termsOfTask(task), ...said])]
    .slice(0, MAX_AT_ONCE)
    .map((term) => hashed(task.tenant, term));
  const given = JSON.stringify([...new Set(terms)]);
  const peers = among(sql`${created_at}`);
  const own = sql`${peers} AND task_id = ${task.id}`;
  const key = sql`coalesce((SELECT key FROM ${own}), (SELECT max(key) + 1 FROM ${peers}), CAST(${created_at} AS INTEGER) * ${KEYS_A_MS})`;
  const known = sql`coalesce((SELECT terms FROM ${own}), '[]')`;
  // D1 counts each term that is compared as a row read, and a task's first batch has none to compare with.
  const added = sql`(SELECT CASE WHEN ${known} = '[]' THEN ${given} ELSE (
      SELECT json_group_array(value) FROM json_each(${given}) WHERE value NOT IN (SELECT value FROM json_each(${known}))) END AS added)
    WHERE added != '[]' AND length(${known}) < ${MAX_TERMS_CHARS} AND ${notErased(task.id)}`;
  return [
    sql`INSERT INTO task_words (rowid, terms) SELECT ${key}, added FROM ${added}`,
    sql`INSERT INTO task_terms SELECT ${key}, ${task.id}, added FROM ${added}
      ON CONFLICT DO UPDATE SET terms = rtrim(terms, ']') || ',' || ltrim(excluded.terms, '[')`,
  ];
}

/**
 * It must precede the deletion of the task's own row. Scrubbing the hashes from the index's pages rewrites many of them, so a
 * task that retention takes is only marked as deleted there, until its pages are next merged.
 */
export function eraseTerms(id: string, { settings }: Services): Statement[] {
  const { taskDays } = settings.retention;
  const cutoff = taskDays === null ? "" : isoTime(Date.now() - taskDays * DAY_MS);
  const own = sql`${among(sql`(SELECT created_at FROM tasks WHERE id = ${id})`)} AND task_id = ${id}`;
  return [
    sql`INSERT INTO task_words (task_words, rank) SELECT 'secure-delete', scrubs
      FROM (SELECT summary ->> 'updated_at' >= ${cutoff} AS scrubs FROM tasks WHERE id = ${id})
      WHERE scrubs != coalesce((SELECT v FROM task_words_config WHERE k = 'secure-delete'), 0)`,
    sql`INSERT INTO task_words (task_words, rowid, terms) SELECT 'delete', key, terms FROM ${own}`,
    sql`DELETE FROM ${own}`,
  ];
}
