// The product, with a meter on D1 and ways to run its cron and SQL. Requests must come one at a time.

import type { Env } from "../../src/adapters/deployment/settings.ts";
import type { Statement } from "../../src/lib/db/database.ts";
import { createReins } from "../../src/reins.ts";
import { meterD1 } from "./d1-meter.ts";

const reins = createReins();
export const Task = reins.Task;

let rowsRead = 0;
let bindings: Env | undefined;

export default {
  async fetch(request, env, ctx): Promise<Response> {
    bindings ??= {
      ...env,
      DB: meterD1(env.DB, (metas) => (rowsRead += metas.reduce((sum, meta) => sum + meta.rows_read, 0))),
    };
    const { pathname, searchParams } = new URL(request.url);
    rowsRead = 0;
    if (pathname === "/sql") return Response.json((await env.DB.prepare(await request.text()).all()).results);
    if (pathname === "/batch") {
      const statements = await request.json<Statement[]>();
      await env.DB.batch(statements.map(({ text, params }) => env.DB.prepare(text).bind(...params)));
      return Response.json({});
    }
    if (pathname === "/cron") {
      const withSettings = { ...bindings, ...Object.fromEntries(searchParams) };
      await reins.worker.scheduled({ scheduledTime: Date.now(), cron: "", noRetry() {} }, withSettings, ctx);
      const backlog = `SELECT count(*) AS unembedded FROM memory_index JOIN memory_embedders e USING (tenant)
        WHERE e.model IS NOT NULL AND memory_index.model = ''`;
      return Response.json(await env.DB.prepare(backlog).first(), { headers: { "rows-read": String(rowsRead) } });
    }
    const response = await reins.worker.fetch(request, bindings, ctx);
    const metered = new Response(response.body, response);
    metered.headers.set("rows-read", String(rowsRead));
    return metered;
  },
} satisfies ExportedHandler<Env>;
