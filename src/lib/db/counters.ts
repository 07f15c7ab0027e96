// A row with a column `counters` holds named numbers as a JSON object, so that one write adds to many of them.

import { type Statement, sql } from "./database.ts";

export type Counters = Record<string, number>;

/** Ends an INSERT, which then adds to a row that is there. A new name is taken only if `mayAdd` holds of its `key`. */
export function addingCounters(mayAdd: Statement = sql`TRUE`): Statement {
  // In a merge patch, null removes a name.
  return sql`ON CONFLICT DO UPDATE SET counters = json_patch(counters, (
    SELECT json_group_object(key, nullif(max(0, coalesce(counters ->> fullkey, 0) + value), 0))
    FROM json_each(excluded.counters) WHERE ${mayAdd} OR counters ->> fullkey))`;
}

export function addUp(parts: { counters: string }[]): Counters {
  const total: Counters = {};
  for (const { counters } of parts)
    for (const [name, count] of Object.entries(JSON.parse(counters) as Counters))
      total[name] = (total[name] ?? 0) + count;
  return total;
}
