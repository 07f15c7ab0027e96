import { z } from "zod";

const setSchema = z.object({
  version: z.int(),
  frozen: z.array(z.string()).meta({ description: "Every definition in the set, as kind/name@version" }),
});

export const labelSchema = z.object({
  label: z.string(),
  name: z.string(),
  ...setSchema.shape,
  generation: z.int().meta({ description: "Numbers the label's sets, and is its ETag" }),
  previous: setSchema.nullable().meta({ description: "The set that a rollback would restore" }),
  created_at: z.iso.datetime(),
});
export type Label = z.infer<typeof labelSchema>;
export type LabelSet = z.infer<typeof setSchema>;

export const canarySchema = z.object({
  label: z.string(),
  name: z.string(),
  number: z.int().meta({ description: "Counts the label's canaries" }),
  ...setSchema.shape,
  percent: z.number(),
  created_at: z.iso.datetime(),
});
export type Canary = z.infer<typeof canarySchema>;

export const canaryChangeSchema = z.strictObject({
  version: z.int().min(1).max(999_999_999),
  percent: z.number().min(0).max(100),
  number: z
    .int()
    .min(0)
    .optional()
    .meta({ description: "The canary that is meant, or 0 if there must be none yet. Any other gives a 412" }),
  frozen: z
    .array(z.string())
    .optional()
    .meta({ description: "The set that a dry run of the label gave. Any other gives a 412" }),
});
export type CanaryChange = z.infer<typeof canaryChangeSchema>;
