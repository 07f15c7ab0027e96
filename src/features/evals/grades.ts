// A grade as the API gives it. Apart from views.ts, since a Worker loads this as it starts.
import { z } from "zod";
import { GRADER_KINDS } from "../../definitions/schemas/dataset.ts";

const ratingSchema = z.object({
  by: z.string(),
  status: z.enum(["passed", "failed"]),
  detail: z.string().optional(),
});
export type Rating = z.infer<typeof ratingSchema>;

export const gradeSchema = z.object({
  kind: z.enum(["status", ...GRADER_KINDS]),
  status: z.enum(["passed", "failed", "error", "pending", "skipped"]),
  detail: z.string().optional(),
  score: z.number().optional().meta({ description: "A judge's median" }),
  scores: z.array(z.number()).optional(),
  by: z.string().optional().meta({ description: "The person, or their key" }),
  raters: z.int().optional().meta({ description: "How many people were asked, if more than one" }),
  rated: z.int().optional().meta({ description: "How many of them have answered" }),
  ratings: z.array(ratingSchema).optional().meta({ description: "Given only once the grade is closed" }),
  disputed: z.literal(true).optional().meta({ description: "The raters differed" }),
});
export type Grade = z.infer<typeof gradeSchema>;

export const outcomeSchema = z.enum(["passed", "failed", "error", "pending"]);
