import { type Statement, sql } from "./database.ts";

/**
 * Follows a column: it is `wanted`, or else any of `all`. Naming every value lets an index that has this column before
 * the sort key serve a list that does not filter by it, since SQLite reads at most a page for each value.
 */
export function anyOf(all: readonly (string | number)[], wanted?: string | number | null): Statement {
  if (wanted !== undefined && wanted !== null) return sql`= ${wanted}`;
  return { text: `IN (${all.map(() => "?").join(", ")})`, params: [...all] };
}

/** Keeps a parameter under D1's 2 MB even at three bytes a character. */
const PARAMETER_CHARS = 500_000;

/** JSON arrays that together hold the items, each small enough for one parameter. */
export function inParameters(items: readonly unknown[]): string[] {
  const groups: string[][] = [];
  let used = Number.POSITIVE_INFINITY;
  for (const json of items.map((item) => JSON.stringify(item))) {
    if (used + json.length > PARAMETER_CHARS) {
      groups.push([]);
      used = 0;
    }
    groups.at(-1)?.push(json);
    used += json.length;
  }
  return groups.map((group) => `[${group.join(",")}]`);
}

/** For `x IN ${oneOf(list)}`: any number of values in one parameter. */
export function oneOf(values: readonly (string | number)[]): Statement {
  return sql`(SELECT value FROM json_each(${JSON.stringify(values)}))`;
}
