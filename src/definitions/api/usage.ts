import { z } from "zod";

export const usageGroupSchema = z.enum(["user", "agent", "model", "day", "purpose"]);
export type UsageGroup = z.infer<typeof usageGroupSchema>;

export const usageRowSchema = z
  .object({
    user: z
      .string()
      .nullable()
      .optional()
      .meta({ description: "Null for all that was spent for no user, or for one who is erased" }),
    agent: z
      .string()
      .nullable()
      .optional()
      .meta({ description: "Null for a workflow, and for what was spent outside tasks" }),
    workflow: z.string().optional(),
    model: z.string().nullable().optional().meta({ description: "Null for what tools cost" }),
    day: z.iso.date().optional(),
    purpose: z.string().optional(),
    runs: z.int(),
    input_tokens: z.int(),
    cached_tokens: z.int(),
    output_tokens: z.int(),
    cost_usd: z.number(),
    unpriced_tokens: z.int().meta({ description: "Tokens with no known price, which cost_usd leaves out" }),
  })
  .meta({ id: "UsageRow" });
export type UsageRow = z.infer<typeof usageRowSchema>;
