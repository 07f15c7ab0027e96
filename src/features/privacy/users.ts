import { type Statement, sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { NOT_BEING_ERASED } from "../../runtime/store/task-erasures.ts";

export const MAX_FOUND = 20;
/** Bounds the walk where many names differ only in case. */
const MAX_SPELLINGS = 2000;

/**
 * Walks an index on the user as a trie, keeping each spelling of the prefix that some name has, then steps from name
 * to name. So the rows read follow the prefix's length and the names found, however many tasks there are.
 */
function namesIn(rows: Statement, letters: string[][]): Statement {
  const first = (from: Statement): Statement =>
    sql`(SELECT user FROM ${rows} AND user ${from} AND user < spelling || char(1114111) ORDER BY user LIMIT 1)`;
  return sql`WITH RECURSIVE
    spellings (spelling, length) AS (
      SELECT '', 0
      UNION ALL
      SELECT spelling || value, length + 1 FROM spellings, json_each(${JSON.stringify(letters)}, '$[' || length || ']')
      WHERE EXISTS (SELECT 1 FROM ${rows} AND user >= spelling || value AND user < spelling || value || char(1114111))
      LIMIT ${MAX_SPELLINGS}),
    names (name, spelling) AS (
      SELECT ${first(sql`>= spelling`)}, spelling FROM spellings WHERE length = ${letters.length}
      UNION ALL
      SELECT ${first(sql`> name`)}, spelling FROM names WHERE name IS NOT NULL
      LIMIT ${2 * MAX_FOUND})
    SELECT name AS user FROM names WHERE name IS NOT NULL`;
}

/** Users who have a task or a memory, and whose name starts with `prefix` in any case. */
export async function findUsers(shards: Shards, tenant: string, prefix: string): Promise<{ user: string }[]> {
  const letters = Array.from(prefix, (letter) => [...new Set([letter, letter.toLowerCase(), letter.toUpperCase()])]);
  const found = await shards.each((db) =>
    db.batch<[{ user: string }, { user: string }]>([
      namesIn(sql`tasks INDEXED BY tasks_by_user WHERE tenant = ${tenant} AND id ${NOT_BEING_ERASED}`, letters),
      namesIn(sql`memory_scopes INDEXED BY memory_scopes_by_user WHERE tenant = ${tenant}`, letters),
    ]),
  );
  const names = [...new Set(found.flat(2).map(({ user }) => user))].sort();
  return names.slice(0, MAX_FOUND).map((user) => ({ user }));
}
