import { z } from "zod";
import { SIDES } from "../../core/run/release.ts";
import { acrossSchema, alertStateSchema, exampleSchema, periodSchema } from "../../definitions/api/metrics.ts";
import { reference } from "../../definitions/schemas/fields.ts";
import { listAlertStates } from "../../features/alerts/states.ts";
import { acrossFrom } from "../../features/metrics/across.ts";
import { liveMetrics, metricsSchema, readTotals } from "../../features/metrics/live.ts";
import { listSpotChecks, spotCheckViewSchema, spotOutcomeSchema } from "../../features/spot-checks/lists.ts";
import { listExamples } from "../../features/traces/examples.ts";
import { addUp } from "../../lib/db/counters.ts";
import { must } from "../common/errors.ts";
import { longPageQuery, pageOf, pageQuery, type Route, route } from "../common/route.ts";
import { hasOneSubject, isInOrder, lastDays, NOT_BOTH, OUT_OF_ORDER, periodFields } from "./period.ts";

const DEFAULT_DAYS = 7;

const reading = { method: "GET", scopes: ["read"] } as const;
const subject = z
  .string()
  .regex(/^[^@]+(?:@[1-9]\d{0,8})?$/, "Give a name, or name@3")
  .optional();
const traffic = z
  .strictObject({
    agent: reference.optional().meta({ description: "With a label, the runs that were started through it" }),
    workflow: reference.optional(),
    version: z.coerce.number().int().min(1).optional(),
    side: z.enum(SIDES).optional().meta({ description: "Only the runs on this side of a canary" }),
    ...periodFields,
  })
  .refine(hasOneSubject, NOT_BOTH)
  .refine(isInOrder, OUT_OF_ORDER);

export const traceFilters = {
  tool: z.string().min(1).max(300).optional().meta({ description: "Only tasks that have sent a call of this tool" }),
  cause: z
    .string()
    .min(1)
    .max(500)
    .optional()
    .meta({ description: "A cause from GET /v1/traces, or tool:NAME for any of a tool's" }),
};

export const metricsRoutes: Route[] = [
  route({
    ...reading,
    path: "/v1/metrics",
    operation: "getMetrics",
    summary: "The metrics of live traffic, by default over the last 7 UTC days",
    query: traffic,
    response: metricsSchema,
    handle: async ({ services, caller, query }) =>
      must(await liveMetrics(services.shards, caller.tenant, { ...query, ...lastDays(DEFAULT_DAYS, query) })),
  }),
  route({
    ...reading,
    path: "/v1/traces",
    operation: "getTraces",
    summary: "Each tool's error rate and latency, and the commonest causes of failure and of cache misses",
    query: traffic,
    response: periodSchema.extend(acrossSchema.shape),
    async handle({ services, caller, query }) {
      const { rows, period } = must(
        await readTotals(services.shards, caller.tenant, { ...query, ...lastDays(DEFAULT_DAYS, query) }),
      );
      return { ...period, ...acrossFrom(addUp(rows)) };
    },
  }),
  route({
    ...reading,
    path: "/v1/spans",
    operation: "listSpans",
    summary: "The latest spans of a cause or a tool, from up to `limit` tasks",
    query: pageQuery
      .extend({
        limit: z.coerce.number().int().min(1).max(50).default(20),
        ...traceFilters,
        agent: subject,
        workflow: subject,
        ...periodFields,
      })
      .refine(({ tool, cause }) => (tool === undefined) !== (cause === undefined), {
        path: ["cause"],
        message: "Give a cause or a tool",
      })
      .refine(hasOneSubject, NOT_BOTH)
      .refine(isInOrder, OUT_OF_ORDER),
    response: pageOf(exampleSchema),
    handle: async ({ services, caller, query }) => must(await listExamples(services, caller.tenant, query)),
  }),
  route({
    ...reading,
    path: "/v1/spot-checks",
    operation: "listSpotChecks",
    summary: "List the live runs that were drawn for a spot check, newest first",
    query: pageQuery
      .extend({ agent: subject, workflow: subject, outcome: spotOutcomeSchema.optional() })
      .refine(hasOneSubject, NOT_BOTH),
    response: pageOf(spotCheckViewSchema),
    handle: ({ services, caller, query }) => listSpotChecks(services.db, caller.tenant, query),
  }),
  route({
    method: "GET",
    path: "/v1/alert-states",
    operation: "listAlertStates",
    summary: "Whether each alert is firing, and what it saw last",
    scopes: ["read", "manage"],
    query: longPageQuery,
    response: pageOf(alertStateSchema),
    handle: ({ services, caller, query }) => listAlertStates(services.db, caller.tenant, query),
  }),
];
