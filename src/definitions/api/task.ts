// A task, as the API gives it. The server, the client, the CLI and the console all take their types from here.

import { z } from "zod";
import { json, jsonObject } from "../schemas/fields.ts";
import { PEOPLE_KINDS } from "./pending-kinds.ts";

const itemSchema = z.object({
  status: z.enum(["open", "done", "best_draft", "skipped", "failed"]),
  error: z.string().optional(),
  cached: z.literal(true).optional(),
  source: z.string().optional(),
  claims: z.int().optional().meta({ description: "How many claims passed the check of their sources" }),
  figures: z.int().optional().meta({ description: "How many figures a grounded output has" }),
  cited: z.int().optional().meta({ description: "How many of them share a sentence with a source that has them" }),
  review: z
    .object({
      rounds: z.int(),
      score: z.number().nullable(),
      passed: z.boolean(),
      issues: z.int().optional().meta({ description: "How many issues a later round has ruled on" }),
      met: z.int().optional(),
    })
    .optional(),
  consensus: z.object({ agreed: z.boolean(), votes: z.int(), settled_by: z.string().optional() }).optional(),
});

export const stepViewSchema = z.object({
  id: z.string(),
  needs: z.array(z.string()),
  status: z.enum(["pending", "running", "interrupted", "done", "best_draft", "skipped", "failed"]),
  output: json,
  items: z.array(itemSchema).meta({ description: "One for each item of for_each, or a single one" }),
});

export const sourceSchema = z.object({
  id: z.string(),
  task_id: z.string(),
  tool: z.string(),
  args: jsonObject.optional(),
  text: z.string(),
  citations: z
    .array(z.object({ claim: z.string(), quote: z.string(), start: z.int().optional(), end: z.int().optional() }))
    .meta({ description: "The verified claims that cite it. start and end place a quote in text, in UTF-16 units" }),
});

export type SourceView = z.infer<typeof sourceSchema>;

export const statusSchema = z.enum(["running", "waiting", "completed", "stopped", "failed", "cancelled"]);

export const pendingKindSchema = z.enum([...PEOPLE_KINDS, "timer", "signal"]);

const stopReasonSchema = z.enum([
  "max_steps",
  "repetition",
  "timeout",
  "max_tokens",
  "max_cost",
  "max_children",
  "review_limit",
  "rejected",
  "answer_rejected",
  "incomplete",
  "unknown_outcome",
  "halted",
  "takeover",
]);

export type Status = z.infer<typeof statusSchema>;
export type PendingKind = z.infer<typeof pendingKindSchema>;
export type StopReason = z.infer<typeof stopReasonSchema>;

const pendingSchema = z.object({
  id: z.string(),
  task_id: z.string(),
  kind: pendingKindSchema,
  tool: z.string().optional(),
  args: jsonObject.optional(),
  step: z.string().optional(),
  value: json.optional(),
  message: z.string().optional(),
  connection: z.string().optional().meta({ description: "The connection for which the user's grant is wanted" }),
  resource: z.string().optional().meta({ description: "The MCP server that wants it" }),
  signal: z.string().optional().meta({ description: "The name of the signal that ends the wait" }),
  expires_at: z.iso.datetime(),
});

export type PendingView = z.infer<typeof pendingSchema>;

export const taskSchema = z
  .object({
    id: z.string(),
    agent: z.string().optional(),
    workflow: z.string().optional(),
    version: z.int().nullable(),
    side: z.enum(["stable", "canary"]).optional().meta({ description: "Of its latest run, if its label had a canary" }),
    run: z.int(),
    seq: z.int(),
    user: z.string().nullable(),
    metadata: jsonObject,
    parent_id: z.string().nullable(),
    forked_from: z.object({ task_id: z.string(), step: z.int() }).optional(),
    eval_id: z.string().optional(),
    chat_id: z
      .string()
      .nullable()
      .optional()
      .meta({ description: "Present if a user's token started it, and null outside /chat" }),
    timezone: z.string().optional(),
    takeover: z
      .object({
        by: z.string(),
        since: z.iso.datetime(),
        unanswered: z.boolean().meta({ description: "The user has written last" }),
      })
      .optional()
      .meta({ description: "A person has the conversation" }),
    feedback: z.array(z.object({ run: z.int(), score: z.number(), comment: z.string().optional() })).optional(),
    created_at: z.iso.datetime(),
    updated_at: z.iso.datetime(),
    status: statusSchema,
    state: z.string().meta({ description: "The statechart's state, for diagnosis only" }),
    output: json,
    stop_reason: stopReasonSchema.nullable(),
    error: z.object({ code: z.string(), message: z.string() }).nullable(),
    degraded: z
      .boolean()
      .meta({ description: "The output is a fallback's, or rests on an unreviewed draft or a skipped failure" }),
    steps: z.array(stepViewSchema).optional(),
    pending: z.array(pendingSchema),
    checklist: z.array(z.object({ text: z.string(), done: z.boolean() })).optional(),
    working_memory: z.object({
      goal: z.string(),
      plan: z.array(z.object({ text: z.string(), status: z.enum(["pending", "in_progress", "done", "dropped"]) })),
      facts: z.record(z.string(), z.string()),
      failed_attempts: z.array(z.object({ tool: z.string(), args: z.string(), error: z.string() })),
    }),
    usage: z.object({
      steps: z.int(),
      input_tokens: z.int(),
      cached_tokens: z.int(),
      output_tokens: z.int(),
      cost_usd: z.number().nullable(),
    }),
  })
  .meta({ id: "Task" });

export type TaskView = z.infer<typeof taskSchema>;

export const summarySchema = taskSchema
  .omit({ output: true, pending: true, steps: true, checklist: true, feedback: true, working_memory: true })
  .extend({
    input_preview: z.string(),
    output_preview: z.string().nullable(),
    failed_tools: z
      .array(z.string())
      .optional()
      .meta({ description: "The tools in its working memory's failed_attempts, if any" }),
  })
  .meta({ id: "TaskSummary" });

export type TaskSummary = z.infer<typeof summarySchema>;

export const ownSummarySchema = summarySchema
  .pick({
    id: true,
    agent: true,
    chat_id: true,
    status: true,
    created_at: true,
    updated_at: true,
    input_preview: true,
    output_preview: true,
  })
  .meta({ id: "TaskSummaryForToken", description: "The part of a summary that a user's token sees" });

export const inboxItemSchema = pendingSchema.extend({
  agent: z.string().optional(),
  workflow: z.string().optional(),
  user: z.string().nullable(),
  forked_from: taskSchema.shape.forked_from.meta({ description: "Set for a fork, and for its children" }),
  eval_id: z.string().optional(),
  created_at: z.iso.datetime(),
});

export type InboxItem = z.infer<typeof inboxItemSchema>;

const turnSchema = z.object({
  role: z.enum(["user", "assistant"]),
  content: z.string(),
  images: z.int().optional(),
  queued: z.literal(true).optional().meta({ description: "The agent has not seen it yet" }),
});

export type Turn = z.infer<typeof turnSchema>;

export const pendingDetailSchema = inboxItemSchema
  .extend({
    version: z.int().nullable(),
    root_id: z.string().meta({ description: "The task at the top of its tree" }),
    description: z.string().optional().meta({ description: "The tool's, as the run pinned it" }),
    parameters: jsonObject.optional().meta({ description: "The tool's, as the run pinned it" }),
    reason: z.string().optional().meta({ description: "Why the call needs approval, unless message says so" }),
    conversation: z.array(turnSchema).meta({ description: "The last turns of the task at the top" }),
    assignment: z.string().optional().meta({ description: "What a child was asked to do" }),
    author_id: z
      .string()
      .optional()
      .meta({ description: "For the review of a draft by an agent with files, the task whose routes give them" }),
    tool_calls: z
      .array(z.object({ tool: z.string(), args: z.string(), outcome: z.string(), result: z.string() }))
      .meta({ description: "The last calls that have ended, with the start of their arguments and results" }),
    earlier_calls: z.int().meta({ description: "How many older calls are left out, lookups before writes" }),
  })
  .meta({ id: "PendingDetail" });

export type PendingDetail = z.infer<typeof pendingDetailSchema>;

const { id, run, seq, created_at, updated_at, status, output, stop_reason, error, pending } = taskSchema.shape;

/** A field is hidden from the task's user unless it is listed here. */
export const userTaskSchema = z
  .object({ id, run, seq, created_at, updated_at, status, output, stop_reason, error, pending })
  .meta({ id: "TaskForToken", description: "The part of a task that a task token sees" });
export type UserTaskView = z.infer<typeof userTaskSchema>;
