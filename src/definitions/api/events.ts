// A task's events, as the API gives them. The server, the client, the CLI and the console all take their types from here.

import { z } from "zod";
import type { Json, JsonObject } from "../../lib/json.ts";
import type { Limits } from "../schemas/agent.ts";
import type { Action, Part } from "./requests.ts";
import type { PendingKind, PendingView, Status, StopReason, stepViewSchema, TaskView } from "./task.ts";

export type Outcome = "ok" | "error" | "refused" | "rejected" | "cancelled" | "unknown";

/** Who did something. `actor` is the person that the caller says was behind the key. */
export interface Attribution {
  key_id: string;
  name: string;
  actor?: string;
}

/** A rule that did not let a call or an answer pass, or under `mode: observe` would not have. */
export interface BrokenRule {
  /** Its text, or `args_from.NAME` or `grounded`. */
  rule: string;
  message: string;
  effect: "refused" | "approval" | "observed";
}

type Fault = NonNullable<TaskView["error"]>;
type Item = z.infer<typeof stepViewSchema>["items"][number];

/** By type, as a key sees them. docs/reference/tasks.md says which of them a task token sees. */
export interface EventFields {
  /** `again`: the user's last message, put to the agent once more. */
  "message.received": { input: Json; content?: Part[]; message_id?: string; again?: true };
  "takeover.started": { by: Attribution };
  "takeover.replied": { text: string; by: Attribution };
  "takeover.released": { by: Attribution };
  "feedback.given": { for_run: number; score: number; comment?: string };
  "message.imported": { role: "user" | "assistant"; text: string };
  "run.started": { name: string; version: number; limits: Limits };
  "run.resumed": { limits: Limits };
  "run.delayed": { cause: Fault; retry_at: string };
  "run.recovered": unknown;
  "step.started": { step: number; attempt: number; model: string; closing: boolean };
  "step.completed": {
    step: number;
    text: string;
    tool_calls: { id: string; tool: string; args: Json }[];
    usage: Omit<TaskView["usage"], "steps"> & {
      cache_write_tokens: number;
      cache_write_1h_tokens?: number;
      reasoning_tokens: number;
    };
  };
  "step.failed": { step: number; attempt: number; error: Fault; retry_at: string | null };
  "model.fell_back": { model: string };
  "model.routed": { model: string; rule: string | null };
  "model.escalated": { model: string; cause: "asked" | "errors"; detail: string };
  "tool.started": { call_id: string; tool: string; args: JsonObject; attempt: number };
  "tool.held": { call_id: string; until: "turn" | "twin" | "history" | "grant" };
  "tool.attempt_failed": { call_id: string; tool: string; message: string; retry_at: string | null };
  "tool.finished": {
    call_id: string;
    tool: string;
    outcome: Outcome;
    result: string;
    source_id?: string;
    handle: string;
    /** It was not sent, since the same call had just succeeded. */
    repeated?: true;
  };
  "pending.opened": { pending: PendingView; call_id: string };
  "pending.settled": {
    pending_id: string;
    kind: PendingKind;
    action: Action;
    expired: boolean;
    by: Attribution | null;
    args?: JsonObject;
    /** The answer to a question or a client tool. */
    value?: Json;
    comment?: string;
  };
  /** With no `call_id`, they are the answer's. */
  "rules.broken": { call_id?: string; tool?: string; rules: BrokenRule[] };
  "signal.received": { name: string; value: Json; by: Attribution };
  "checklist.marked": { done: number[]; reopened?: number[] };
  "note.added": { kind: string; text: string };
  "working_memory.updated": { plan?: TaskView["working_memory"]["plan"]; facts?: Record<string, string | null> };
  "context.added": { skills: { name: string; version: number }[]; memories: { id: string; line: string }[] };
  "context.compacted": { reason: string; tokens_before: number; summary: string | null };
  "child.assigned": { call_id: string; child_id: string; message: "task" | "review"; input: Json };
  "child.reported": { child_id: string; name: string } & Pick<
    TaskView,
    "status" | "output" | "stop_reason" | "error" | "pending"
  >;
  "workflow.step_started": { step: string; items: number };
  "workflow.item_ended": { step: string; index: number; output?: Json } & Item;
  "workflow.step_ended": { step: string; skipped: boolean };
  "workflow.fell_back": unknown;
  "task.forked": unknown;
  "task.waiting": unknown;
  "task.completed": { output: Json };
  "task.stopped": { stop_reason: StopReason; output: Json };
  "task.failed": { error: Fault; output: Json };
  "task.cancelled": { output: Json; by: Attribution };
}

export type EventType = keyof EventFields;
export type EventBody<Type extends EventType = EventType> = { [T in Type]: { type: T } & EventFields[T] }[Type];
export type PublicEvent<Type extends EventType = EventType> = EventBody<Type> & {
  seq: number;
  run: number;
  at: string;
};

/** What a stream carries besides events. Neither is stored. */
export type LiveEvent =
  /** `offset` lets a reader that reconnected in the middle of a step put the text in its place. */
  | { type: "text.delta"; step: number; offset: number; text: string }
  | { type: "end"; status: Exclude<Status, "running"> | "erased" };

/** It stays open in the OpenAPI document, so that a generated client does not refuse a type that is added later. */
export const publicEventSchema = z
  .looseObject({ seq: z.int(), run: z.int(), at: z.iso.datetime(), type: z.string() })
  .meta({ id: "Event", description: "docs/reference/tasks.md lists the types and their fields" });
