// The bodies of the requests that start and steer a task.

import { z } from "zod";
import { limitOverrides } from "../schemas/agent.ts";
import { json, jsonObject, reference, rule, text, timezone } from "../schemas/fields.ts";

export const MAX_METADATA_CHARS = 16_384;
export const MAX_USER_CHARS = 256;

export const metadataSchema = jsonObject.refine(
  (value) => JSON.stringify(value).length <= MAX_METADATA_CHARS,
  "At most 16,384 characters as JSON",
);

export const imagePart = z.strictObject({
  type: z.literal("image_url"),
  image_url: z.strictObject({
    url: z
      .string()
      .regex(/^(?:https?:\/\/\S|data:image\/[\w.+-]+;base64,)/, "Give an http(s) URL, or data:image/…;base64,…"),
    detail: z.enum(["auto", "low", "high"]).optional(),
  }),
});

/** For a request that may carry files. */
export const MAX_MESSAGE_BYTES = 30 * 1024 * 1024;

export const filePart = z.strictObject({
  type: z.literal("file"),
  file: z.strictObject({
    filename: text.max(256),
    file_data: z.string().meta({ description: "A data URL, or bare base64" }),
  }),
});

const part = z.discriminatedUnion("type", [z.strictObject({ type: z.literal("text"), text }), imagePart, filePart]);

const message = z.strictObject({
  input: json.meta({ description: "Text or JSON" }),
  content: z.array(part).min(1).max(50).optional(),
});

function withInput<T extends z.ZodType<z.infer<typeof message>>>(schema: T): T {
  const isEmpty = ({ input, content }: z.infer<typeof message>): boolean =>
    input === null || (typeof input === "string" && !input.trim() && !content);
  return schema.refine((body) => !isEmpty(body), { path: ["input"], message: "Must not be empty" });
}

export const messageSchema = withInput(message);

const itemText = text.max(1000);
const checklistItem = z.union([itemText, z.strictObject({ text: itemText, rule: rule.optional() })]);
export type ChecklistItem = z.infer<typeof checklistItem>;

export const MAX_SIGNAL_NAME_CHARS = 256;
const MAX_SIGNAL_CHARS = 100_000;

export const signalSchema = z.strictObject({
  name: text.max(MAX_SIGNAL_NAME_CHARS),
  value: json
    .refine((value) => JSON.stringify(value).length <= MAX_SIGNAL_CHARS, "At most 100,000 characters as JSON")
    .optional()
    .meta({ description: "true unless given, since a wait whose time came first gives null" }),
});

export const newTaskSchema = withInput(
  message.extend({
    agent: reference.optional(),
    workflow: reference.optional(),
    user: text.max(MAX_USER_CHARS).nullish(),
    metadata: metadataSchema.default({}),
    limits: limitOverrides.default({}),
    webhook_url: text.max(2048).optional().meta({ description: "Told whenever the task comes to rest" }),
    start_at: text.max(64).optional().meta({ description: "A time within a year, such as 2027-01-05T09:00:00+08:00" }),
    timezone: timezone.optional(),
    checklist: z.array(checklistItem).min(1).max(1000).optional(),
  }),
)
  .refine(({ agent, workflow }) => (agent === undefined) !== (workflow === undefined), {
    path: ["agent"],
    message: "Give either an agent or a workflow",
  })
  .refine(({ workflow, content }) => !workflow || !content, {
    path: ["content"],
    message: "A workflow takes only input",
  })
  .refine(({ workflow, checklist }) => !workflow || !checklist, {
    path: ["checklist"],
    message: "A checklist is for an agent. In a workflow, use for_each",
  })
  .refine(({ workflow, limits }) => !workflow || (limits.max_steps ?? limits.max_repeats) === undefined, {
    path: ["limits"],
    message: "A workflow's limits are timeout_s, max_tokens and max_cost_usd",
  });

export const WHICH_CALL = {
  description: "Where calls share the step's number: the seq of one's span or step.* event. The last unless given",
};

export const forkSchema = z.strictObject({
  step: z.int().min(1),
  seq: z.int().min(1).optional().meta(WHICH_CALL),
  agent: reference.optional(),
  input: json.refine((value) => value !== null && value !== "", "Must not be empty").optional(),
});

const actor = text.max(256).optional().meta({ description: "The person behind the key, recorded beside it" });

export const takeoverSchema = z.strictObject({ actor });
export const replySchema = z.strictObject({ text: text.max(20_000), actor });

export const feedbackSchema = z.strictObject({
  score: z.number().min(0).max(1),
  comment: z.string().max(4000).optional(),
  run: z.int().min(1).optional().meta({ description: "The latest unless given" }),
});

export const decisionSchema = z.strictObject({
  action: z.enum(["approve", "reject", "answer", "retry"]),
  args: jsonObject.optional(),
  value: json.optional(),
  comment: z.string().max(4000).optional(),
  actor,
});

export type Action = z.infer<typeof decisionSchema>["action"];
/** A part of a message as it is sent. */
export type SentPart = z.infer<typeof part>;

export type FileFault = "too_large" | "encrypted" | "no_text" | "not_utf8" | "unreadable";

/** A file, once it has been read. Only a PDF that a model may read for itself keeps its `file_data`. */
export type FilePart = {
  type: "file";
  file: { filename: string; file_data?: string };
  media_type: string;
  text: string;
  pages?: number;
  fault?: FileFault;
};

/** A part of a message as it is stored. */
export type Part = Exclude<SentPart, { type: "file" }> | FilePart;
