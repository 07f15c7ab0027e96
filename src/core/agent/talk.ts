// A conversation that goes on beside the agent's work: while an approval is open, or in a person's hands.

import type { Attribution } from "../../definitions/api/events.ts";
import { isSleep } from "../../definitions/api/pending-kinds.ts";
import type { Part } from "../../definitions/api/requests.ts";
import type { Json } from "../../lib/json.ts";
import type { Event, EventOf } from "../journal/events.ts";
import { shownText } from "../journal/messages.ts";
import type { TaskState } from "../journal/state.ts";
import { statusOf } from "../journal/statechart.ts";
import { clip } from "../prompt/handles.ts";
import { filesIn, spokenText, wholeText } from "../prompt/input.ts";
import { tagged } from "../prompt/markup.ts";
import { A_MESSAGE, closeItem, expire, isEndedByMessage, isForUser } from "../rules/pending.ts";
import { treePending } from "../run/children.ts";

const OVERHEARD_CHARS = 8000;

type Message = { input: Json; content?: Part[] };

/** What was said under a takeover, as the model will read it. `seq` is the event that holds it. */
export function overheard(speaker: "user" | "staff", text: string, seq: number): string {
  const heading =
    speaker === "user" ? "The user wrote to a member of staff" : "A member of staff, and not you, wrote to the user";
  return tagged("context", `${heading}:\n${clip(text, seq, OVERHEARD_CHARS, OVERHEARD_CHARS)}`);
}

/** A run that works is stopped. One that waits goes on waiting, and stops before it would ask its model. */
export function takeOver(state: TaskState, by: Attribution): Event[] {
  if (state.takeover) return [];
  const unread = state.inbox.map((message) => ({
    seq: message.seq,
    text: overheard("user", wholeText(message), message.seq),
  }));
  const text = "A member of staff has taken the conversation over.";
  const asked = state.calls.filter(({ pending }) => pending?.kind === "handover");
  return [
    ...asked.flatMap((call, index) => closeItem(state, call, { action: "approve" }, by, text, 2 * index)),
    { type: "takeover.started", by, unread },
    ...(statusOf(state.phase) === "running" ? [{ type: "run.halted", halt: { reason: "takeover" } } as const] : []),
  ];
}

/**
 * Under `while_waiting: reply`, sends the calls that wait for staff to the background. `hasMessage` is for one that is
 * about to be recorded. Once that has begun, a later call that waits follows them, so that the model gets to answer.
 */
export function setAside(state: TaskState, hasMessage: boolean = false): EventOf<"calls.set_aside"> | null {
  const { definitions, run, calls, inbox, takeover, phase } = state;
  if (definitions?.agent?.while_waiting !== "reply" || takeover || run.halt || run.closing) return null;
  const kinds = treePending(state).map(({ kind }) => kind);
  const isUnderReview = calls.some(({ work, parent }) => work && !parent);
  if (kinds.every(isSleep) || kinds.some(isForUser) || isUnderReview) return null;
  const open = calls.filter(({ status, detached }) => status !== "done" && !detached);
  const isDue = hasMessage
    ? phase === "waiting"
    : open.length > 0 && (inbox.length > 0 || calls.some(({ aside }) => aside));
  if (!isDue) return null;
  const textOf = (id: string): string =>
    `This call, ${id}, waits for a member of staff and has NOT been carried out. Its outcome will follow. Do not make it again. Answer the user, and say that it is waiting.`;
  return {
    type: "calls.set_aside",
    calls: open.map(({ id, parent }) => ({ call: id, text: parent ? undefined : textOf(id) })),
  };
}

/** What the agent has said to its user while it waits. */
export function interimReply({ phase, run: { answer }, calls }: TaskState): string | null {
  const isInterim = phase === "waiting" && answer && calls.some(({ aside }) => aside);
  return (isInterim && shownText({ reply: answer, withheld: answer.withheld }).trim()) || null;
}

/**
 * In a conversation, the user's next message is the answer to an open question, and ends the wait for their client or grant.
 * Gives the item that takes the message whole, if any, the children's waits that it ends, and the events that follow the message's own.
 */
export function answeredBy(
  state: TaskState,
  message: Message,
  now: number,
): Pick<EventOf<"message.received">, "answers" | "declines"> & { events: Event[] } {
  const items = treePending(state);
  const question = items.find(({ kind }) => kind === "question");
  const below = items.filter(({ kind, task_id }) => isEndedByMessage(kind) && task_id !== state.task.id);
  const isPlain = !message.content?.some(({ type }) => type === "image_url") && filesIn(message.content).length === 0;
  const text = spokenText(message).trim() || "The user's message follows.";
  const events: Event[] = [];
  for (const call of state.calls) {
    const offset = 1 + events.length;
    if (call.pending && isEndedByMessage(call.pending.kind)) events.push(...expire(state, call, now, offset));
    if (call.pending?.kind === "question")
      events.push(...closeItem(state, call, { action: "answer", value: text }, A_MESSAGE, text, offset));
  }
  const isOwn = question?.task_id === state.task.id;
  const declines = below.length > 0 ? below.map(({ id }) => id) : undefined;
  return { answers: isPlain || !isOwn ? question?.id : undefined, declines, events };
}
