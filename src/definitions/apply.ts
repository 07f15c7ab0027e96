import { z } from "zod";
import { KINDS } from "./kinds.ts";
import { json, name } from "./schemas/fields.ts";

/** The request, its parsed form and the statements must all fit a Worker's 128 MB. */
export const MAX_APPLY_BYTES = 12 * 1024 * 1024;
export const MAX_APPLIED = 1000;
/** Each may be a fetch, and the Free plan allows an invocation 50. */
export const MAX_LOADED_TOOLS = 40;
export const APPLY_LIMITS = `One apply takes ${MAX_APPLIED} definitions, ${MAX_APPLY_BYTES / 2 ** 20} MB and ${MAX_LOADED_TOOLS} OpenAPI tools. Apply some of the datasets, skills or tools first, from a folder of their own.`;

const kind = z.enum(KINDS);

export const applySchema = z.strictObject({
  definitions: z
    .array(z.strictObject({ kind, name, body: json.meta({ description: "As the PUT of its kind takes it" }) }))
    .max(MAX_APPLIED, APPLY_LIMITS),
});

export const appliedSchema = z.object({
  dry_run: z.boolean(),
  changes: z
    .array(
      z.object({
        kind,
        name: z.string(),
        action: z.enum(["create", "update", "unchanged"]),
        version: z.int(),
        warnings: z.array(z.object({ code: z.string(), message: z.string() })),
      }),
    )
    .meta({ description: "In the order of the request" }),
});
export type Applied = z.infer<typeof appliedSchema>;
