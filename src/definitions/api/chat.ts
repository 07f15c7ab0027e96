// The AI SDK's UI messages and their stream, as far as Reins speaks them. The widget takes its types from here.

import type { Json } from "../../lib/json.ts";

/** `waiting` is for staff, and becomes one of the four after it. `joined` and `left` are a takeover's. */
export type ChatState = "waiting" | "approved" | "rejected" | "expired" | "closed" | "joined" | "left" | "failed";

export type TextPart = { type: "text"; text: string; state?: "done" };
export type StatusPart = {
  type: "data-status";
  id: string;
  data: { kind: "approval" | "handover" | "takeover" | "run"; state: ChatState };
};
export type ToolPart = { type: `tool-${string}`; toolCallId: string; input: Json } & (
  | { state: "input-available" }
  | { state: "output-available"; output: Json }
  | { state: "output-error"; errorText: string }
);
export type ChatPart =
  | TextPart
  | StatusPart
  | ToolPart
  | { type: "step-start" }
  | { type: "file"; mediaType: string; filename: string; url: "" };

export interface ChatMetadata {
  task_id: string;
  run: number;
  /** A person wrote it. */
  by?: "staff";
}

export interface ChatMessage {
  id: string;
  role: "user" | "assistant";
  metadata?: ChatMetadata;
  parts: ChatPart[];
}

export type ChatChunk =
  | { type: "start"; messageId?: string; messageMetadata?: ChatMetadata }
  | { type: "message-metadata"; messageMetadata: ChatMetadata }
  | { type: "start-step" | "finish-step" | "reset-step" | "abort" }
  | { type: "finish"; finishReason: "stop" | "tool-calls" }
  | { type: "error"; errorText: string }
  | { type: "text-start" | "text-end"; id: string }
  | { type: "text-delta"; id: string; delta: string }
  | { type: "tool-input-available"; toolCallId: string; toolName: string; input: Json; providerExecuted?: true }
  | { type: "tool-output-available"; toolCallId: string; output: Json }
  | { type: "tool-output-error"; toolCallId: string; errorText: string }
  | StatusPart;

export interface ChatHistory {
  messages: ChatMessage[];
  /** The same for all of a user's tokens, and says nothing of who they are. A page keeps its chat's id under it. */
  user_key?: string;
  /** These are left out for a chat that has not begun. */
  task_id?: string;
  seq?: number;
  status?: string;
  takeover?: boolean;
  feedback?: { run: number; score: number }[];
}

/** The call that stands for an item of kind `authorization`. Its input is `{connection}`. */
export const AUTHORIZE_PART = "tool-reins_authorize";

/** The code that confirms a grant, in whatever a person has pasted: alone, among words, or in the address that had it. */
export function grantCodeIn(text: string): string | undefined {
  return /\bg[\da-f]{20}\b/.exec(text.normalize("NFKC").toLowerCase())?.[0];
}
