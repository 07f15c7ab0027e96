// The product, with a meter on D1 and a way to run its cron. Requests must come one at a time.
import { createReins } from "../../src/reins.ts";
import type { Env } from "../../src/settings.ts";
import { meterD1 } from "./d1-meter.ts";

const reins = createReins();
export const Task = reins.Task;

let rowsRead = 0;
let bindings: Env | undefined;

export default {
  async fetch(request, env, ctx): Promise<Response> {
    bindings ??= { ...env, DB: meterD1(env.DB, (meta) => (rowsRead += meta.rows_read)) };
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
