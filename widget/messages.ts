// How a stream's chunks and a chat's history make up what is shown.

import type { ChatChunk, ChatMessage, ChatPart, ToolPart } from "../src/definitions/api/chat.ts";

export const QUESTION = "tool-ask_user";

export function textOf({ parts }: ChatMessage): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

export function isOpenCall(part: ChatPart): part is ToolPart {
  return "toolCallId" in part && part.state === "input-available";
}

/** The first open call of this type, and the message that has it. */
export function openCall(messages: ChatMessage[], type: string): [ChatMessage, ToolPart] | undefined {
  for (const message of messages)
    for (const part of message.parts) if (isOpenCall(part) && part.type === type) return [message, part];
  return undefined;
}

/** Calls are left out: they are acted on only once the history has them. */
export function withChunk(message: ChatMessage, chunk: ChatChunk): ChatMessage {
  const { parts } = message;
  switch (chunk.type) {
    case "start":
      return { ...message, id: chunk.messageId ?? message.id, metadata: chunk.messageMetadata };
    case "start-step":
      return { ...message, parts: [...parts, { type: "step-start" }] };
    case "reset-step":
      return { ...message, parts: parts.slice(0, parts.findLastIndex(({ type }) => type === "step-start") + 1) };
    case "text-start":
      return { ...message, parts: [...parts, { type: "text", text: "" }] };
    case "text-delta": {
      const at = parts.findLastIndex(({ type }) => type === "text");
      const text = parts[at];
      return text?.type === "text"
        ? { ...message, parts: parts.with(at, { type: "text", text: text.text + chunk.delta }) }
        : message;
    }
    case "data-status": {
      const at = parts.findIndex((part) => part.type === chunk.type && part.id === chunk.id);
      return { ...message, parts: at < 0 ? [...parts, chunk] : parts.with(at, chunk) };
    }
    default:
      return message;
  }
}

/** A message takes the place of the one with its id, so nothing can be shown twice. */
export function merged(messages: ChatMessage[], ...newer: (ChatMessage | undefined)[]): ChatMessage[] {
  const all = new Map(messages.map((message) => [message.id, message]));
  for (const message of newer) if (message) all.set(message.id, message);
  return [...all.values()];
}

/** A wait's status comes before the sentence which tells of the wait. Once it shows the outcome, that would read backwards. */
export function inReadingOrder(messages: ChatMessage[]): ChatMessage[] {
  const seen = new Set<string>();
  return messages.map((message) => {
    const parts: ChatPart[] = [];
    const held: ChatPart[] = [];
    for (const part of message.parts) {
      const isNewWait = part.type === "data-status" && part.data.kind !== "run" && !seen.has(part.id);
      if (isNewWait) seen.add(part.id);
      (isNewWait ? held : parts).push(part);
      if (part.type === "text") parts.push(...held.splice(0));
    }
    return { ...message, parts: [...parts, ...held] };
  });
}
