import { z } from "zod";
import { MAX_USER_CHARS } from "../../definitions/api/requests.ts";
import { type UsageRow, usageGroupSchema, usageRowSchema } from "../../definitions/api/usage.ts";
import { name } from "../../definitions/schemas/fields.ts";
import { type UsageQuery, usageReport } from "../../features/usage/report.ts";
import { MAX_REPORT_DAYS } from "../../features/usage/store.ts";
import { decodeCursor, type Page } from "../../lib/page.ts";
import { invalid } from "../../lib/result.ts";
import { DAY_MS, isoDay } from "../../lib/time.ts";
import { must } from "../common/errors.ts";
import { longPageQuery, pageOf, type Route, route } from "../common/route.ts";
import { dayFields, hasOneSubject, isInOrder, lastDays, NOT_BOTH, OUT_OF_ORDER } from "./period.ts";

const DEFAULT_DAYS = 30;
/** Few enough reads that 80,000 users fit in one request's calls to D1. */
const CSV_ROWS = 1900;
const FIGURES = ["runs", "input_tokens", "cached_tokens", "output_tokens", "cost_usd", "unpriced_tokens"];

/** All pages, read as the client takes them. A spreadsheet runs no name as a formula, and reads Chinese rightly after the mark of UTF-8. */
async function asCsv(query: UsageQuery, read: (query: UsageQuery) => Promise<Page<UsageRow>>): Promise<Response> {
  const { stringify } = await import("csv-stringify/sync");
  const { group_by, since, until } = query;
  const columns = [group_by, ...(group_by === "agent" ? ["workflow"] : []), ...FIGURES];
  const cast = { number: (value: number): string => value.toFixed(9).replace(/\.?0+$/, "") };
  let page = await read({ ...query, limit: CSV_ROWS });
  let isFirst = true;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      controller.enqueue(
        Buffer.from(stringify(page.data, { columns, cast, header: isFirst, bom: isFirst, escape_formulas: true })),
      );
      isFirst = false;
      if (page.next_cursor === null) controller.close();
      else page = await read({ ...query, limit: CSV_ROWS, cursor: decodeCursor(page.next_cursor) });
    },
  });
  const disposition = `attachment; filename="usage-by-${group_by}-${since}-${until}.csv"`;
  return new Response(body, {
    headers: { "Content-Type": "text/csv; charset=utf-8", "Content-Disposition": disposition },
  });
}

export const usageRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/usage",
    operation: "getUsage",
    summary: `Tokens and cost by user, agent, model, day or purpose, by default over the last ${DEFAULT_DAYS} UTC days`,
    scopes: ["read"],
    query: longPageQuery
      .extend({
        ...dayFields,
        group_by: usageGroupSchema.default("day"),
        user: z.string().min(1).max(MAX_USER_CHARS).optional(),
        agent: name.optional(),
        workflow: name.optional(),
        format: z.enum(["json", "csv"]).default("json").meta({ description: "csv downloads all pages" }),
      })
      .refine(hasOneSubject, NOT_BOTH)
      .refine(isInOrder, OUT_OF_ORDER)
      .refine(
        ({ user, group_by, agent, workflow }) =>
          !(user || group_by === "user") || (!(agent ?? workflow) && ["user", "day"].includes(group_by)),
        {
          path: ["group_by"],
          message: "A user's usage is kept by day, and not by agent, model or purpose",
        },
      ),
    response: pageOf(usageRowSchema),
    async handle({ services, caller, request, query }) {
      const { since, until } = lastDays(DEFAULT_DAYS, query);
      if (until - since > MAX_REPORT_DAYS * DAY_MS)
        must(invalid([{ path: "since", message: `A report covers at most ${MAX_REPORT_DAYS} days` }]));
      const asked = { ...query, since: isoDay(since), until: isoDay(until) };
      const read = (page: UsageQuery): Promise<Page<UsageRow>> => usageReport(services.shards, caller.tenant, page);
      return query.format === "csv" || request.headers.get("Accept")?.includes("text/csv")
        ? asCsv(asked, read)
        : read(asked);
    },
  }),
];
