import { type Statement, sql } from "./database.ts";

/**
 * A subquery for the first rows of a query that has a column `size`: at most `limit`, and none that begins past
 * `bytes`. Give it keys and not whole rows, since it sorts what it gets. Each row gains `found`, which is more than
 * their number if any were left out.
 */
export function firstRows(query: Statement, order: Statement, limit: number, bytes: number): Statement {
  return sql`(SELECT * FROM (
    SELECT *, sum(size) OVER sorted - size AS earlier, row_number() OVER sorted AS place, count(*) OVER () AS found
    FROM (${query} ORDER BY ${order} LIMIT ${limit + 1}) WINDOW sorted AS (ORDER BY ${order}))
    WHERE earlier < ${bytes} AND place <= ${limit})`;
}

export function wasCut(rows: readonly { found: number }[]): boolean {
  return (rows[0]?.found ?? 0) > rows.length;
}
