// Makes one list of those that the databases give.

import { type Cursor, encodeCursor, type Page, type PageRequest, toPage } from "../page.ts";
import type { Database, Statement } from "./database.ts";
import type { Shards } from "./shards.ts";

/** As SQLite orders them: texts by their bytes. */
function compare(one: Cursor, other: Cursor): number {
  for (const [index, a] of one.entries()) {
    const b = other[index] as string | number;
    if (a !== b) return typeof a === "number" ? a - Number(b) : Buffer.compare(Buffer.from(a), Buffer.from(String(b)));
  }
  return 0;
}

export interface Order<Row> {
  /** The columns of the query's ORDER BY. */
  key(row: Row): Cursor;
  descending?: boolean;
}

function merged<Row>(lists: Row[][], { key, descending }: Order<Row>): Row[] {
  return lists.length === 1
    ? (lists[0] ?? [])
    : lists.flat().sort((a, b) => compare(key(a), key(b)) * (descending ? -1 : 1));
}

/** The first rows of all databases, from a query that gives each one's first `limit`. */
export async function firstOfAll<Row>(
  shards: Shards,
  query: Statement,
  order: Order<Row>,
  limit: number,
): Promise<Row[]> {
  return merged(await shards.each((db) => db.all<Row>(query)), order).slice(0, limit);
}

/** A list that a person works from goes on while a database is down, and says so. */
export type PartialPage<T> = Page<T> & { unavailable?: string[] };

function lacking<T>(page: Page<T>, missing: string[]): PartialPage<T> {
  return missing.length > 0 ? { ...page, unavailable: missing } : page;
}

/** The query gives one row more than `limit`. With `isWhole` it fails if any database does. */
export async function pageOfAll<Row, T>(
  shards: Shards,
  query: Statement,
  { limit, isWhole, ...order }: Order<Row> & { limit: number; isWhole?: boolean },
  view: (row: Row) => T,
): Promise<PartialPage<T>> {
  const read = (db: Database): Promise<Row[]> => db.all<Row>(query);
  const { answers, missing } = isWhole
    ? { answers: await shards.each(read), missing: [] }
    : await shards.answering(read);
  return lacking(toPage(merged(answers, order), limit, order.key, view), missing);
}

interface Logged {
  seq: number;
  created_at: number;
}

/** Some rows of one database's log, in the order of their `seq`. */
export interface LogPart<Row> {
  home: number;
  rows: Row[];
  hasMore: boolean;
}

/**
 * Each database numbers its log by itself. This joins the logs by time, as far as it is known that no row is passed over.
 * The cursor holds the last `seq` taken from each, at the place of its number, or 0.
 */
export function interleave<Row extends Logged>(
  parts: LogPart<Row>[],
  { limit, cursor = [], descending }: PageRequest & { descending?: boolean },
): { rows: Row[]; next: Cursor | null } {
  const queues = parts.map((part) => ({ ...part, rows: [...part.rows] }));
  const [rows, next]: [Row[], Cursor] = [[], [...cursor]];
  const timeOf = (part: LogPart<Row>): number => (part.rows[0]?.created_at ?? 0) * (descending ? -1 : 1);
  while (rows.length < limit && queues.every((part) => part.rows.length > 0 || !part.hasMore)) {
    const [first] = queues.filter((part) => part.rows.length > 0).sort((a, b) => timeOf(a) - timeOf(b));
    const row = first?.rows.shift();
    if (!first || !row) break;
    rows.push(row);
    next[first.home] = row.seq;
  }
  return {
    rows,
    next: queues.some((part) => part.rows.length > 0 || part.hasMore) ? Array.from(next, (seq) => seq ?? 0) : null,
  };
}

/** Newest first. The query gives one row more than `limit`, below a `seq` if it is given one. */
export async function logOfAll<Row extends Logged, T>(
  shards: Shards,
  query: (below: string | number | undefined) => Statement,
  { limit, cursor }: PageRequest,
  view: (row: Row) => T,
): Promise<PartialPage<T>> {
  const { answers, missing } = await shards.answering(async (db) => {
    const rows = await db.all<Row>(query(cursor?.[db.home] || undefined));
    return { home: db.home, rows, hasMore: rows.length > limit };
  });
  const { rows, next } = interleave(answers, { limit, cursor, descending: true });
  return lacking({ data: rows.map(view), next_cursor: next && encodeCursor(next) }, missing);
}
