import type { z } from "zod";
import type { exampleSchema } from "../../definitions/api/metrics.ts";
import { type Database, sql } from "../../lib/db/database.ts";
import type { Page } from "../../lib/page.ts";
import { ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { causeId, causeOf, parseCause, toolName, wasSent } from "../../runtime/views/causes.ts";
import type { SpanRecord } from "../../runtime/views/spans.ts";
import { type Search, searchTasks } from "../search/search.ts";

const SPANS_A_TASK = 5;
/** Of one task's spans of that kind, the latest that are looked at. */
const LOOKED_AT = 200;

type Row = Pick<SpanRecord, "kind" | "name" | "status"> & {
  task_id: string;
  started_at: number;
  ended_at: number;
  attributes: string;
};

/** The spans behind a cause or a tool, from a page of the tasks that have one. A task whose spans have passed their retention gives none. */
export async function listExamples(
  { shards, traces }: Services,
  tenant: string,
  search: Search,
): Promise<Result<Page<z.infer<typeof exampleSchema>>>> {
  const tasks = await searchTasks(shards, tenant, { ...search, isWhole: true });
  if (!tasks.ok || tasks.value.data.length === 0) return tasks.ok ? ok({ data: [], next_cursor: null }) : tasks;
  const { cause, tool } = search;
  const { kind } = parseCause(cause ?? "tool");
  const read = (db: Database): Promise<Row[][]> =>
    db.batch<Row[]>(
      tasks.value.data.map(
        ({ id }) => sql`SELECT * FROM all_spans WHERE task_id = ${id} AND kind = ${kind === "cache" ? "model" : kind}
      AND (status = 'error' OR ${Number(cause === undefined)} OR attributes ->> '$.cache.miss' IS NOT NULL) ORDER BY seq DESC LIMIT ${LOOKED_AT}`,
      ),
    );
  const found = traces ? [await read(traces)] : await shards.each(read);
  const data = tasks.value.data.flatMap((_, at) =>
    found
      .flatMap((rows) => rows[at] ?? [])
      .map(({ task_id, kind, name, status, started_at, ended_at, attributes }) => ({
        ...{ task_id, kind, name, status, started_at: isoTime(started_at), duration_ms: ended_at - started_at },
        attributes: JSON.parse(attributes) as Record<string, unknown>,
      }))
      .filter((span) => {
        const why = causeOf(span);
        return cause === undefined
          ? wasSent(span) && toolName(span) === tool
          : why && [causeId(why), `${why.kind}:${why.name}`].includes(cause);
      })
      .slice(0, SPANS_A_TASK),
  );
  return ok({ data, next_cursor: tasks.value.next_cursor });
}
