import { z } from "zod";
import { isObject, type Json } from "../../lib/json.ts";
import { json, jsonObject, reference, rule, text } from "./fields.ts";

const MAX_CASES = 10_000;

const words = z.union([text, z.array(text).min(1).max(100)], "Give a text, or a list of texts");
const rubric = text.max(8000);

export const GRADER_KINDS = ["rule", "contains", "must_call", "must_not_call", "check", "judge", "human"] as const;
export type GraderKind = (typeof GRADER_KINDS)[number];

/** For one trial or run, so that its grading fits in an invocation's subrequests. */
export const MAX_JUDGE_SAMPLES = 9;

const check = z.strictObject({
  tool: reference.meta({ description: "A tool with the effect read. It is called for real, after the trial" }),
  args: jsonObject.optional().meta({ description: "A template over task, tool_calls and case" }),
  rule: rule.meta({ description: "Also sees `result`" }),
});
export type Check = z.infer<typeof check>;

export const graderSchema = z
  .strictObject({
    rule: rule.optional(),
    contains: words.optional(),
    must_call: words.optional(),
    must_not_call: words.optional(),
    check: check.optional(),
    judge: rubric.optional(),
    human: rubric.optional(),
    min_score: z.number().min(0).max(1).optional(),
    samples: z.int().min(1).max(MAX_JUDGE_SAMPLES).optional(),
    raters: z.int().min(1).max(9).optional().meta({ description: "How many people grade it: 1" }),
  })
  .refine(
    (grader) => GRADER_KINDS.filter((kind) => grader[kind] !== undefined).length === 1,
    `A grader has exactly one of ${GRADER_KINDS.join(", ")}`,
  )
  .refine(
    ({ judge, min_score, samples }) => judge !== undefined || (min_score ?? samples) === undefined,
    "Only a judge takes min_score and samples",
  )
  .refine(({ human, raters }) => human !== undefined || raters === undefined, "Only a human grader takes raters");
export type Grader = z.infer<typeof graderSchema>;

/** A mock that is slightly off would otherwise pass for the tool's result. */
function isSoundMock(mock: Json): boolean {
  if (!isObject(mock) || mock.$calls === undefined) return true;
  const isEntry = (entry: Json): boolean =>
    isObject(entry) &&
    ["result", "error"].includes(
      Object.keys(entry)
        .filter((key) => key !== "args")
        .join(),
    ) &&
    (entry.args === undefined || isObject(entry.args));
  return Array.isArray(mock.$calls) && mock.$calls.every(isEntry);
}

const mock = json.refine(isSoundMock, "$calls is a list of {args?, result} and {args?, error}");
const message = json.refine(
  (value) => value !== null && (typeof value !== "string" || value.trim() !== ""),
  "Must not be empty",
);
/** YAML and JSON Lines often number their cases and users. */
const key = z.union([text.max(256), z.int().transform(String)], "Give a text of 1 to 256 characters");

/** What a dataset may give once for all its cases. */
const shared = {
  tool_mocks: z.record(z.string(), mock).optional(),
  pending: z.record(z.string(), z.enum(["approve", "reject"])).optional(),
  graders: z.array(graderSchema).max(20).optional(),
};

export const caseSchema = z.strictObject({
  id: key.optional().meta({ description: "By default a hash of the input, the turns and the user" }),
  input: message,
  turns: z.array(message).max(50).optional().meta({ description: "The user's later messages" }),
  user: key.nullish(),
  metadata: jsonObject.optional(),
  tags: z.array(text.max(64)).max(20).optional(),
  expected: json.optional().meta({ description: "The reference answer, for rules, judges and people" }),
  expected_status: z.enum(["completed", "stopped", "failed"]).optional(),
  ...shared,
});
export type WrittenCase = z.infer<typeof caseSchema>;
export type Case = WrittenCase & { id: string };

const ownFields = { description: text.max(1024).optional(), ...shared };

/** A dataset as it is written and read. */
export const datasetSchema = z.strictObject({
  ...ownFields,
  cases: z.array(caseSchema).min(1, "Give at least one case").max(MAX_CASES),
});
export type Dataset = z.infer<typeof datasetSchema>;

/** A dataset as the catalog versions it. The cases are stored apart, each under the digest of its content. */
export const storedDatasetSchema = z.strictObject({
  ...ownFields,
  case_count: z.int(),
  case_digests: z.array(z.string()),
});
export type StoredDataset = z.infer<typeof storedDatasetSchema>;
