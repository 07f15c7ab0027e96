import { z } from "zod";
import { reference, rule, text } from "./fields.ts";

/** What an alert's rule sees, besides `tools`. One that has no runs to go by is null. */
export const ALERT_NUMBERS = [
  "runs",
  "failed_runs",
  "completion_rate",
  "error_recovery_rate",
  "cost_usd",
  "cost_usd_mean",
  "cost_usd_p95",
  "steps_mean",
  "latency_ms_p95",
  "cached_share",
  "valid_tool_call_rate",
  "review_rounds_mean",
  "review_adoption_rate",
  "citation_rate",
  "verified_claim_share",
  "escalation_rate",
  "spot_check_pass_rate",
  "feedback_count",
  "feedback_mean",
  "tool_calls",
  "tool_error_rate",
  "budget_refusals",
  "waiting_approvals",
  "oldest_approval_s",
] as const;

export const DEFAULT_WINDOW_S = 900;
export const MAX_WINDOW_S = 86_400;

export const alertSchema = z.strictObject({
  description: text.max(1024).optional(),
  when: rule.meta({ description: "It fires while this holds, as in runs >= 20 && completion_rate < 0.9" }),
  window_s: z
    .int()
    .min(60)
    .max(MAX_WINDOW_S)
    .optional()
    .meta({ description: `How far back it looks. ${DEFAULT_WINDOW_S} unless given` }),
  agent: reference.optional(),
  workflow: reference.optional(),
  side: z.enum(["stable", "canary"]).optional(),
});
export type AlertDefinition = z.infer<typeof alertSchema>;
