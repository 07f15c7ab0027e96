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
