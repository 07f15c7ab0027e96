// An eval, and one of its trials, as the API gives them. The CLI reads these types, so nothing here may need Cloudflare.

import { z } from "zod";
import { runMetricsSchema } from "../../definitions/api/metrics.ts";
import { gradeSchema, outcomeSchema } from "./grades.ts";

export type { Grade, Rating } from "./grades.ts";

const metric = z.number().nullable();

const metricsSchema = runMetricsSchema.extend({
  cases: z.int().meta({ description: "Those with at least one verdict" }),
  pass_rate: metric,
  pass_at_k: z.array(metric).meta({ description: "For k from 1: at least one of k trials passes" }),
  pass_hat_k: z.array(metric).meta({ description: "For k from 1: all of k trials pass" }),
});
export type EvalMetrics = z.infer<typeof metricsSchema>;

const moved = z.array(z.object({ case_id: z.string(), baseline: z.number(), current: z.number() }));

export const evalSummarySchema = z
  .object({
    id: z.string(),
    status: z.enum(["running", "waiting", "completed", "stopped", "cancelled"]),
    dataset: z.string(),
    dataset_version: z.int(),
    agent: z.string().optional(),
    workflow: z.string().optional(),
    version: z.int(),
    trials: z.int(),
    concurrency: z.int(),
    baseline: z.string().nullable(),
    max_cost_usd: metric,
    cost_usd: z.number().meta({ description: "What is known of the cost, judges included" }),
    judge_cost_usd: z.number(),
    created_at: z.iso.datetime(),
    ended_at: z.iso.datetime().nullable(),
  })
  .meta({ id: "EvalSummary" });
export type EvalSummary = z.infer<typeof evalSummarySchema>;

export const evalSchema = evalSummarySchema
  .extend({
    passed: z.boolean().nullable().meta({ description: "Null while it runs or waits" }),
    reasons: z.array(z.string()).meta({ description: "Why it did not pass" }),
    frozen: z
      .array(z.string())
      .meta({ description: "All that the agent or workflow referred to, as kind/name@version" }),
    versions: z.array(z.string()).meta({
      description:
        "All that ran and graded, with the dataset, as kind/name@version. The Worker's own tools have no version",
    }),
    models: z.array(z.string()).meta({ description: "The provider's name for each model that its agents could use" }),
    judge_models: z.array(z.string()).meta({ description: "The same for the judge and its fallbacks" }),
    progress: z.object({
      total: z.int(),
      running: z.int(),
      passed: z.int(),
      failed: z.int(),
      error: z.int(),
      pending: z.int(),
    }),
    metrics: metricsSchema,
    by_tag: z.record(z.string(), metricsSchema),
    suspect_cases: z
      .array(z.string())
      .meta({ description: "They failed in each of two or more trials, and may be wrong themselves" }),
    agreement: z.object({
      pairs: z.int(),
      kappa: metric.meta({ description: "Cohen's, between judge and person" }),
      rated: z.int().meta({ description: "The closed grades that two or more people rated" }),
      disputed: z.int().meta({ description: "Those on which they differed" }),
      raters_kappa: metric.meta({ description: "Fleiss', among those people" }),
    }),
    comparison: z
      .object({
        cases: z.int(),
        baseline_pass_rate: metric,
        pass_rate: metric,
        change: metric,
        interval: z.array(z.number()).nullable(),
        baseline_metrics: metricsSchema,
      })
      .nullable(),
    regressions: moved,
    improvements: moved,
  })
  .meta({ id: "Eval" });
export type EvalView = z.infer<typeof evalSchema>;

export const trialSchema = z
  .object({
    case_id: z.string(),
    trial: z.int(),
    task_id: z.string(),
    tags: z.array(z.string()),
    outcome: outcomeSchema,
    grades: z.array(gradeSchema),
    output: z.string().nullable().meta({ description: "Its first 2,000 characters" }),
    steps: metric,
    cost_usd: metric,
    latency_ms: metric,
  })
  .meta({ id: "Trial" });
export type TrialView = z.infer<typeof trialSchema>;
