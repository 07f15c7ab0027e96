// What the reports on live traffic give: metrics, the sides of a canary, traces across tasks, and alerts.
import { z } from "zod";
import { jsonObject } from "../schemas/fields.ts";

const metric = z.number().nullable();

export const runMetricsSchema = z.object({
  runs: z.int(),
  completion_rate: metric,
  error_recovery_rate: metric.meta({ description: "Of the runs that met an error, the share that completed" }),
  cost_usd_mean: metric,
  cost_usd_p95: metric,
  steps_mean: metric,
  latency_ms_p95: metric,
  cached_share: metric,
  valid_tool_call_rate: metric,
  review_rounds_mean: metric,
  review_adoption_rate: metric.meta({
    description: "Of the issues that a later round ruled on, the share that were met",
  }),
  citation_rate: metric.meta({
    description: "Of the figures of grounded steps, the share beside a source that has them",
  }),
  verified_claim_share: metric,
  escalation_rate: metric,
});

export const feedbackTotalsSchema = z.object({
  feedback_count: z.int().meta({ description: "The runs that have been rated" }),
  feedback_mean: z.number().nullable(),
});

export const spotTotalsSchema = z.object({
  pass_rate: z.number().nullable(),
  passed: z.int(),
  failed: z.int(),
  error: z.int(),
  pending: z.int().meta({ description: "Waiting for a judge or a person" }),
  skipped: z.int().meta({ description: "Drawn once the day's cap had been reached" }),
  cost_usd: z.number(),
});

export const liveMetricsSchema = runMetricsSchema.extend({
  budget_refusals: z.int().meta({ description: "Runs that a spent budget kept from starting, or ended" }),
  spot_check_pass_rate: spotTotalsSchema.shape.pass_rate,
  ...feedbackTotalsSchema.shape,
});

export const periodSchema = z.object({
  since: z.iso.datetime().meta({ description: "The start of the first UTC day" }),
  until: z.iso.datetime().meta({ description: "The end of the last" }),
});

export const sideSchema = liveMetricsSchema.extend({ spot_checks: spotTotalsSchema });

export const sidesSchema = z.object({ stable: sideSchema, canary: sideSchema });

export const toolMetricsSchema = z.object({
  tool: z.string(),
  calls: z.int().meta({ description: "Those that were sent. Retries are part of their call" }),
  errors: z.int(),
  error_rate: z.number(),
  latency_ms_p50: z.number().nullable(),
  latency_ms_p95: z.number().nullable(),
});

const causeSchema = z.object({
  cause: z.string().meta({ description: "For GET /v1/tasks?cause= and GET /v1/spans?cause=" }),
  kind: z.enum(["run", "tool", "model", "cache"]),
  name: z.string().meta({ description: "The run's status, the tool or the model" }),
  code: z.string(),
  count: z.int(),
});
export type CauseKind = z.infer<typeof causeSchema>["kind"];

export const acrossSchema = z.object({
  tools: z.array(toolMetricsSchema).meta({ description: "Most errors first" }),
  failures: z.array(causeSchema).meta({ description: "Commonest first" }),
  cache_misses: z.array(causeSchema),
});

export const exampleSchema = z.object({
  task_id: z.string(),
  kind: z.string(),
  name: z.string(),
  status: z.string(),
  started_at: z.iso.datetime(),
  duration_ms: z.number(),
  attributes: z.record(z.string(), z.unknown()),
});

export const alertStateSchema = z
  .object({
    name: z.string(),
    firing: z.boolean(),
    changed_at: z.iso.datetime().nullable().meta({ description: "When it last fired or ended" }),
    checked_at: z.iso.datetime().nullable(),
    values: jsonObject.meta({ description: "What its rule read at the last check" }),
    undecided: z
      .string()
      .nullable()
      .meta({ description: "Why the rule gave no answer then. The alert stayed as it was" }),
    webhooks: z.array(z.string()).meta({ description: "Those that name alert.fired. With none, nobody is told" }),
  })
  .meta({ id: "AlertState" });
