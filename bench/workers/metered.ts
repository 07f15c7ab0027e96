// The product, with a meter on D1 and a way to run its cron. Requests must come one at a time.
import { createReins } from "../../src/reins.ts";
import type { Env } from "../../src/settings.ts";

const reins = createReins();
export const Task = reins.Task;

let rowsRead = 0;
function count<T extends D1Result>(outcome: T): T {
  rowsRead += outcome.meta.rows_read;
  return outcome;
}

function metered(d1: D1Database): D1Database {
  type Wrapped = { inner: D1PreparedStatement };
  const wrap = (inner: D1PreparedStatement): object => ({
    inner,
    bind: (...values: unknown[]) => wrap(inner.bind(...values)),
    all: async () => count(await inner.all()),
  });
  return {
    prepare: (text: string) => wrap(d1.prepare(text)),
    batch: async (statements: Wrapped[]) => (await d1.batch(statements.map(({ inner }) => inner))).map(count),
  } as unknown as D1Database;
}

let bindings: Env | undefined;

export default {
  async fetch(request, env, ctx): Promise<Response> {
    bindings ??= { ...env, DB: metered(env.DB) };
    if (new URL(request.url).pathname === "/cron") {
      await reins.worker.scheduled({ scheduledTime: Date.now(), cron: "", noRetry() {} }, bindings, ctx);
      const owed = `SELECT count(*) AS unembedded FROM memory_index JOIN memory_embedders e USING (tenant)
        WHERE e.model IS NOT NULL AND memory_index.model = ''`;
      return Response.json(await env.DB.prepare(owed).first());
    }
    rowsRead = 0;
    const response = await reins.worker.fetch(request, bindings, ctx);
    return new Response(response.body, { status: response.status, headers: { "rows-read": String(rowsRead) } });
  },
} satisfies ExportedHandler<Env>;
