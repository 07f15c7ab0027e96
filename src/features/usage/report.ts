import { subjectKey } from "../../core/journal/ids.ts";
import type { UsageGroup, UsageRow } from "../../definitions/api/usage.ts";
import type { Counters } from "../../lib/db/counters.ts";
import { addUp } from "../../lib/db/counters.ts";
import { type Statement, sql, when } from "../../lib/db/database.ts";
import { firstOfAll } from "../../lib/db/merge.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { encodeCursor, type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { NONE } from "./store.ts";

/** Of users' months. Each has up to 4 KB. */
const ROWS_A_READ = 2000;
const READS_A_PAGE = 10;

/** `since` and `until` are UTC days, and both count. */
export interface UsageQuery extends PageRequest {
  group_by: UsageGroup;
  since: string;
  until: string;
  user?: string;
  agent?: string;
  workflow?: string;
}

function rowOf(group: UsageGroup, key: string, sums: Counters): UsageRow {
  const { input_tokens = 0, cached_tokens = 0, output_tokens = 0, billionths = 0, unpriced_tokens = 0 } = sums;
  const [kind, name = null] = key.split("/");
  const named =
    group !== "agent"
      ? { [group]: key || null }
      : kind === "workflows"
        ? { agent: null, workflow: name ?? "" }
        : { agent: name };
  const runs = (group === "model" ? sums.model_runs : sums.runs) ?? 0;
  return { ...named, runs, input_tokens, cached_tokens, output_tokens, cost_usd: billionths / 1e9, unpriced_tokens };
}

async function fromDays(shards: Shards, tenant: string, query: UsageQuery): Promise<Page<UsageRow>> {
  const { group_by, since, until, limit, cursor } = query;
  const column: Statement =
    group_by === "agent"
      ? sql`subject`
      : group_by === "model"
        ? sql`model`
        : group_by === "day"
          ? sql`day`
          : sql`purpose`;
  const sum = (name: string): Statement => sql`${name}, coalesce(sum(counters ->> ${name}), 0)`;
  const rows = await firstOfAll<{ key: string; counters: string }>(
    shards,
    sql`
    SELECT ${column} AS key, json_object(${sum("runs")}, ${sum("model_runs")}, ${sum("input_tokens")}, ${sum("cached_tokens")},
      ${sum("output_tokens")}, ${sum("billionths")}, ${sum("unpriced_tokens")}) AS counters
    FROM usage_days WHERE tenant = ${tenant} AND day BETWEEN ${since} AND ${until}
      ${when(query.agent ?? query.workflow, sql`AND subject = ${subjectKey(query)}`)}
      ${when(cursor, sql`AND ${column} > ${cursor?.[0] ?? ""}`)} ${when(group_by === "model", sql`AND (model != ${NONE} OR purpose = 'tool')`)}
    GROUP BY 1 ORDER BY 1 LIMIT ${limit + 1}`,
    { key: ({ key }) => [key] },
    Number.POSITIVE_INFINITY,
  );
  return toPage(
    [...Map.groupBy(rows, ({ key }) => key)],
    limit,
    ([key]) => [key],
    ([key, parts]) => rowOf(group_by, key, addUp(parts)),
  );
}

interface Month {
  user: string;
  month: string;
  counters: string;
}

/** The sums of the days in the period, by user or by day. */
function sumsIn(months: Month[], { group_by, since, until }: UsageQuery): Map<string, Counters> {
  const sums = new Map<string, Counters>();
  for (const { user, month, counters } of months)
    for (const [label, amount] of Object.entries(JSON.parse(counters) as Counters)) {
      const [day, name] = [`${month}-${label.slice(0, 2)}`, label.slice(3)];
      if (day < since || day > until) continue;
      const key = group_by === "day" ? day : user;
      const own = sums.get(key) ?? {};
      sums.set(key, Object.assign(own, { [name]: (own[name] ?? 0) + amount }));
    }
  return sums;
}

function readMonths(
  shards: Shards,
  tenant: string,
  { since, until }: UsageQuery,
  users: Statement,
  most: number,
): Promise<Month[]> {
  return firstOfAll<Month>(
    shards,
    sql`SELECT user, month, counters FROM usage_users WHERE tenant = ${tenant} AND ${users}
    AND month BETWEEN ${since.slice(0, 7)} AND ${until.slice(0, 7)} ORDER BY user, month LIMIT ${most}`,
    { key: ({ user, month }) => [user, month] },
    most,
  );
}

/** A page is short, though more follow, only after many users who were active in the same months but not in the period. */
async function fromUsers(shards: Shards, tenant: string, query: UsageQuery): Promise<Page<UsageRow>> {
  const { limit, cursor } = query;
  const data: UsageRow[] = [];
  let after = cursor && String(cursor[0]);
  for (let reads = 0; reads < READS_A_PAGE; reads++) {
    const most = Math.min(ROWS_A_READ, (limit + 20) * 2 ** reads);
    const months = await readMonths(
      shards,
      tenant,
      query,
      after === undefined ? sql`TRUE` : sql`user > ${after}`,
      most,
    );
    const isLast = months.length < most;
    const whole = isLast ? months : months.filter(({ user }) => user !== months.at(-1)?.user);
    for (const [user, sums] of sumsIn(whole, query)) data.push(rowOf("user", user, sums));
    if (isLast || data.length > limit)
      return toPage(
        data,
        limit,
        ({ user }) => [user ?? NONE],
        (row) => row,
      );
    after = whole.at(-1)?.user ?? after;
  }
  return { data, next_cursor: encodeCursor([after ?? NONE]) };
}

export async function usageReport(shards: Shards, tenant: string, query: UsageQuery): Promise<Page<UsageRow>> {
  const { group_by, user, limit, cursor } = query;
  if (user === undefined) return (group_by === "user" ? fromUsers : fromDays)(shards, tenant, query);
  const sums = sumsIn(await readMonths(shards, tenant, query, sql`user = ${user}`, ROWS_A_READ), query);
  const keys = [...sums.keys()].sort().filter((key) => key > String(cursor?.[0] ?? ""));
  return toPage(
    keys,
    limit,
    (key) => [key],
    (key) => rowOf(group_by, key, sums.get(key) ?? {}),
  );
}
