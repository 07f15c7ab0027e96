import { z } from "zod";
import type { StoredDataset } from "../../definitions/schemas/dataset.ts";
import { createEval, evalRequestSchema } from "../../features/evals/create.ts";
import { outcomeSchema } from "../../features/evals/grades.ts";
import { listEvals, listResults, resultSheet } from "../../features/evals/lists.ts";
import { deleteEval } from "../../features/evals/remove.ts";
import { comparisonWith, reportOn } from "../../features/evals/report.ts";
import { BY_REQUEST, type EvalRow, readEval } from "../../features/evals/store.ts";
import { cancelEval, startClaimed } from "../../features/evals/trials.ts";
import { type EvalView, evalSchema, evalSummarySchema, trialSchema } from "../../features/evals/views.ts";
import { digest } from "../../lib/hash.ts";
import { randomHex } from "../../lib/random.ts";
import type { Incoming } from "../common/auth.ts";
import { found, must } from "../common/errors.ts";
import { idempotencyKeyOf, nothing, pageOf, pageQuery, type Route, route } from "../common/route.ts";
import { waitQuery } from "../common/task-calls.ts";
import { readStored } from "./definitions.ts";

const MAX_POLL_MS = 1000;

const params = z.object({ id: z.string() });
const name = z.string().min(1).optional();
const reading = { method: "GET", scopes: ["read"] } as const;

async function evalOf({ services, caller }: Incoming, id: string): Promise<EvalRow> {
  return must(await readEval(services.db, caller.tenant, id));
}

async function awaitEval(input: Incoming, id: string, seconds: number): Promise<EvalView> {
  const until = Date.now() + seconds * 1000;
  for (let pause = 50; ; pause = Math.min(MAX_POLL_MS, pause * 1.5)) {
    const row = await evalOf(input, id);
    if (row.status !== "running" || Date.now() >= until) return reportOn(input.services.db, row);
    await scheduler.wait(Math.min(pause, until - Date.now()));
  }
}

export const evalRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/evals",
    operation: "createEval",
    summary: "Run a dataset on an agent or a workflow",
    // Trials answer their own approvals and keep to no daily budget, which is more than `run` allows.
    scopes: ["manage"],
    idempotent: true,
    also: ["accepted"],
    query: waitQuery,
    body: evalRequestSchema,
    response: evalSchema,
    async handle(input) {
      const { services, caller, body: request, query } = input;
      const key = idempotencyKeyOf(input);
      const id = `eval_${key === undefined ? randomHex(16) : digest([caller.tenant, "eval", key])}`;
      const { name, version, body, archived } = await readStored(input, "datasets", request.dataset);
      found(!archived, `dataset '${name}' in use: it is archived. PUT it again to bring it back`);
      const dataset = { name, version, body: body as StoredDataset };
      must(await createEval(services, { id, tenant: caller.tenant, request, dataset }));
      // The eval is stored, so the caller must learn its id. The cron starts what does not start here.
      await startClaimed(services, id, BY_REQUEST).catch(console.error);
      const view = await awaitEval(input, id, query.wait);
      return Response.json(view, { status: view.status === "running" ? 202 : 200 });
    },
  }),
  route({
    ...reading,
    path: "/v1/evals",
    operation: "listEvals",
    summary: "List evals, newest first",
    query: pageQuery.extend({ dataset: name, agent: name, workflow: name }),
    response: pageOf(evalSummarySchema),
    handle: ({ services, caller, query }) => listEvals(services.db, caller.tenant, query),
  }),
  route({
    ...reading,
    path: "/v1/evals/{id}",
    operation: "getEval",
    summary: "Read an eval's metrics and verdict, or wait for its trials to end",
    params,
    query: waitQuery.extend({
      compare: z
        .string()
        .max(100)
        .optional()
        .meta({ description: "Another eval's id, for comparison, regressions and improvements" }),
    }),
    response: evalSchema,
    async handle(input) {
      const { compare, wait } = input.query;
      const other = compare === undefined ? undefined : await evalOf(input, compare);
      const view = await awaitEval(input, input.params.id, wait);
      return other ? { ...view, ...(await comparisonWith(input.services.db, view, other)) } : view;
    },
  }),
  route({
    ...reading,
    path: "/v1/evals/{id}/results",
    operation: "listEvalResults",
    summary: "List the trials that have ended, those on which raters differed first",
    params,
    query: pageQuery.extend({
      outcome: outcomeSchema.optional(),
      case: name,
      format: z.enum(["json", "csv"]).default("json").meta({ description: "csv downloads all of them" }),
    }),
    response: pageOf(trialSchema),
    async handle(input) {
      const { services, query } = input;
      const row = await evalOf(input, input.params.id);
      if (query.format === "json") return listResults(services.db, row, query);
      const parts = resultSheet(services.db, row, query);
      const sheet = new ReadableStream<Uint8Array>({
        async pull(controller) {
          const { done, value } = await parts.next();
          if (done) controller.close();
          else controller.enqueue(Buffer.from(value));
        },
      });
      const headers = {
        "Content-Type": "text/csv; charset=utf-8",
        "Content-Disposition": `attachment; filename="${row.id}.csv"`,
      };
      return new Response(sheet, { headers });
    },
  }),
  route({
    method: "POST",
    path: "/v1/evals/{id}/cancel",
    operation: "cancelEval",
    summary: "Start no more trials, and cancel those that run",
    scopes: ["manage"],
    params,
    body: nothing,
    response: evalSchema,
    async handle(input) {
      const { id } = await evalOf(input, input.params.id);
      await cancelEval(input.services, id);
      return awaitEval(input, id, 0);
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/evals/{id}",
    operation: "deleteEval",
    summary: "Delete an eval that has ended, with its results and its items in the inbox. Its tasks stay",
    scopes: ["manage"],
    params,
    response: params.extend({ deleted: z.literal(true) }),
    async handle(input) {
      const { id } = await evalOf(input, input.params.id);
      must(await deleteEval(input.services.db, id));
      return { id, deleted: true };
    },
  }),
];
