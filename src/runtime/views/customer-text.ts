// What a customer reads of a task at rest, where there is only text: in a chat channel, or through OpenAI's protocol.

import { paragraphs } from "../../core/prompt/markup.ts";
import type { PendingKind, TaskView } from "../../definitions/api/task.ts";
import { asText } from "../../lib/json.ts";
import { type SentenceName, sentence } from "./sentences.ts";

/** A question speaks for itself. */
const WAITS: Record<PendingKind, SentenceName | null> = {
  approval: "approval",
  review: "approval",
  unknown_outcome: "approval",
  handover: "handover",
  authorization: "authorize",
  question: null,
  client_tool: "waiting",
  timer: "waiting",
  signal: "waiting",
};

interface Hearer {
  /** Their last message, which decides the language of Reins' own sentences. */
  words: string;
  /** The items that they have been told of. */
  known?: TaskView["pending"];
  /** Nothing can reach them later, so no reply is promised. */
  isLeaving?: boolean;
}

function whileWaiting({ output, pending }: TaskView, { words, known = [], isLeaving }: Hearer): string {
  const told = new Set(known.map(({ kind }) => WAITS[kind]));
  const waits = new Set(pending.flatMap(({ kind }) => (told.has(WAITS[kind]) ? [] : (WAITS[kind] ?? []))));
  const said = [...waits].map((name) => sentence(isLeaving && name === "approval" ? "held" : name, words));
  const asked = pending.filter(({ id, kind }) => kind === "question" && !known.some((item) => item.id === id));
  return paragraphs([...(output === null ? said : [asText(output)]), ...asked.map(({ message }) => message)]);
}

/** Empty when there is nothing to say, as while a person has the conversation. */
export function customerText(task: TaskView, hearer: Hearer): string {
  const { status, output, workflow, error, takeover, stop_reason } = task;
  const text = output === null ? "" : asText(output);
  if (status === "completed") return text;
  if (takeover || stop_reason === "takeover") return hearer.isLeaving ? sentence("held", hearer.words) : "";
  if (status === "waiting") return whileWaiting(task, hearer);
  if (status === "failed") return sentence(error?.code === "budget_exceeded" ? "budget" : "failed", hearer.words);
  // What an unfinished workflow has is the outputs of its steps.
  return status === "stopped" ? paragraphs([!workflow && text, sentence("stopped", hearer.words)]) : "";
}
