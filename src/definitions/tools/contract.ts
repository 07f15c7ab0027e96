import { z } from "zod";
import { headers, jsonObject, jsonSchema, rule, text } from "../schemas/fields.ts";
import { guards } from "../schemas/guard.ts";

/** What a tool promises and what a call must meet, whichever way it runs. */
const terms = {
  description: text.max(20_000),
  examples: z.array(jsonObject).max(20),
  effect: z.enum(["read", "idempotent", "write"]),
  checks: guards,
  requires: guards,
  args_from: z.record(z.string(), z.array(text.max(256)).min(1).max(20)).meta({
    description: "By argument, where its value must occur: user, trigger or a tool's name. Else a person is asked",
  }),
  precheck: z.strictObject({ url: text, headers: headers.optional() }),
  approval: z.union([z.boolean(), rule]),
  approval_expires_s: z.number().positive().max(31_536_000),
  result_schema: jsonSchema,
  repeatable: z.boolean().meta({ description: "True sends a write again when the same one has just succeeded" }),
  repeat_key: z.array(z.string()),
  timeout_s: z.number().positive().max(600),
  max_result_chars: z.int().min(200).max(1_000_000),
  cost_usd: z
    .number()
    .positive()
    .max(1_000_000)
    .meta({ description: "What one call costs. It counts in usage and limits" }),
  defer: z.boolean(),
  background: z.boolean(),
};
export const optionalTerms = z.strictObject(terms).partial();

export const contractSchema = optionalTerms.extend({
  parameters: jsonSchema.default({ type: "object", properties: {} }),
  effect: terms.effect.default("write"),
  approval: terms.approval.default(false),
  approval_expires_s: terms.approval_expires_s.default(604_800),
  timeout_s: terms.timeout_s.default(30),
  max_result_chars: terms.max_result_chars.default(10_000),
  defer: terms.defer.default(false),
  background: terms.background.default(false),
});
/** Only a tool of the catalog has a `connection`. */
export type Contract = z.infer<typeof contractSchema> & { connection?: string };
