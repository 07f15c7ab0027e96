import { answeredBy, overheard, setAside } from "../../core/agent/talk.ts";
import type { Event, EventOf, Terms } from "../../core/journal/events.ts";
import { nameOf } from "../../core/journal/ids.ts";
import { type Pinned, stepEndpoints } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { hasEnded } from "../../core/journal/statechart.ts";
import { wholeText } from "../../core/prompt/input.ts";
import { A_MESSAGE, BY_MESSAGE, wake } from "../../core/rules/pending.ts";
import { waitsOfAgent } from "../../core/run/signals.ts";
import { runStarted } from "../../core/run/start.ts";
import type { Part } from "../../definitions/api/requests.ts";
import { isSameJson } from "../../lib/json.ts";
import { type Failure, fail, invalid, ok, type Result } from "../../lib/result.ts";
import type { Command, CommandContext, Input, LaterInput, Plan } from "../ports/commands.ts";
import type { Idempotency } from "../ports/task-object.ts";
import { admitLatest, checkInput } from "./admit.ts";

/** Messages that wait are held in memory with the task's state. */
const MAX_QUEUED = { messages: 100, chars: 10_000_000, overheard: 1000 };

/** An inline image is few tokens and many bytes, so compaction would come too late for an isolate's 128 MB. */
const MAX_INLINE_CHARS = 12_000_000;

function inlineSize(parts: readonly Part[]): number {
  const dataOf = (part: Part): string =>
    part.type === "image_url" ? part.image_url.url : (part.type === "file" && part.file.file_data) || "";
  return parts.reduce((sum, part) => sum + dataOf(part).length, 0);
}

function heldParts({ history, inbox }: TaskState): Part[] {
  return [
    ...history.map((entry) => entry.role === "user" && entry.parts),
    ...inbox.map(({ content }) => content),
  ].flatMap((parts) => parts || []);
}

export function checkInline(held: readonly Part[], content: readonly Part[] = []): Failure | null {
  const total = inlineSize(content) + inlineSize(held);
  if (inlineSize(content) === 0 || total <= MAX_INLINE_CHARS) return null;
  const message = `The conversation would hold ${(total / 1e6).toFixed(1)} MB of inline images, and the limit is 12 MB. Send the image by URL, or start another task`;
  return invalid([{ path: "content", message }]);
}

/** A PDF is kept only for a model that reads one, and while the conversation has room. A chat goes on without an image, too. */
export function fitted(
  held: readonly Part[],
  { content, message_id }: Partial<Input>,
  definitions: Pinned | null | undefined,
): Part[] | undefined {
  const hasRoom = !checkInline(held, content);
  const readsPdf = definitions?.agent && stepEndpoints(definitions.models).some(({ dialect }) => dialect.reads_pdf);
  return content?.map((part): Part => {
    if (part.type === "text" || (part.type === "image_url" && (hasRoom || message_id === undefined))) return part;
    if (part.type === "image_url")
      return { type: "file", file: { filename: "image" }, media_type: "image/*", text: "", fault: "too_large" };
    if (hasRoom && readsPdf && part.file.file_data) return part;
    return {
      ...part,
      file: { filename: part.file.filename },
      fault: part.fault ?? (part.text ? undefined : "no_text"),
    };
  });
}

/** What differs in the sender's token, or why it may not write here. */
function termsOf({ task }: TaskState, token: LaterInput["token"]): Result<Terms | undefined> {
  if (!token) return ok(undefined);
  const agent = token.agents.find((ref) => nameOf({ agent: ref }) === nameOf(task));
  if (!agent) return fail("forbidden", "This token is not for this task's agent.");
  const terms = { agent, metadata: token.metadata ?? {}, ...(token.timezone && { timezone: token.timezone }) };
  const isSame = Object.entries(terms).every(([field, value]) => isSameJson(task[field as keyof Terms], value));
  return ok(isSame ? undefined : terms);
}

/** For a run that is under way: the message, and all that it ends. */
function joining(state: TaskState, received: EventOf<"message.received">, isTurn: boolean, now: number): Event[] {
  const { answers, declines, events }: ReturnType<typeof answeredBy> = isTurn
    ? answeredBy(state, received, now)
    : { events: [] };
  for (const call of waitsOfAgent(state)) events.push(...wake(state, call, BY_MESSAGE, now, 1 + events.length));
  const aside = events.length === 0 && !answers && setAside(state, true);
  return [{ ...received, answers, declines }, ...events, ...(aside ? [aside] : [])];
}

/** `isReleased`: the takeover ends with the event before it. */
export async function planMessage(
  { state, services, clock, admission }: CommandContext,
  { input, content, from_trigger, message_id, again, token, is_turn }: LaterInput,
  isReleased: boolean = false,
): Promise<Plan> {
  if (state.task.workflow !== undefined) {
    return () => fail("conflict", "A workflow's task takes no messages. Start another task, or resume this one.");
  }
  const terms = termsOf(state, token);
  if (!terms.ok) return () => terms;
  const isTakenOver = (): boolean => state.takeover !== null && !isReleased;
  const check = (definitions: Pinned): Failure | null => checkInput(definitions, input);
  const admitted =
    hasEnded(state.phase) && !isTakenOver()
      ? await admitLatest(
          services,
          { ...state.task, ...terms.value },
          { now: clock.now(), state, input, content, check, admission },
        )
      : null;
  return () => {
    const parts = fitted(
      heldParts(state),
      { content, message_id },
      admitted?.ok ? admitted.value.definitions : state.definitions,
    );
    const received = {
      type: "message.received",
      input,
      content: parts,
      from_trigger,
      message_id,
      again,
      terms: terms.value,
    } as const;
    const tooLarge = checkInline(heldParts(state), parts);
    if (tooLarge) return tooLarge;
    if (isTakenOver())
      return state.late.length < MAX_QUEUED.overheard
        ? ok([{ ...received, overheard: overheard("user", wholeText(received), state.seq + 1) }])
        : fail("too_many_messages", "This takeover has had 1,000 messages. Release it, or start another task.");
    if (admitted && hasEnded(state.phase))
      return admitted.ok ? ok([received, runStarted(state, admitted.value)]) : admitted;
    if (state.inbox.length >= MAX_QUEUED.messages || JSON.stringify(state.inbox).length >= MAX_QUEUED.chars)
      return fail(
        "too_many_messages",
        `At most ${MAX_QUEUED.messages} messages or 10 MB may wait for a task. Settle its pending items, or cancel it.`,
      );
    return (
      (state.definitions && check(state.definitions)) ??
      ok(joining({ ...state, takeover: null }, received, is_turn === true, clock.now()))
    );
  };
}

/** What gives a child the message `seq` of the task `via`, as the answer to its question. It is safe to send twice. */
export function answerCommand(via: string, id: string, message: Input & { seq: number }): [Command, Idempotency] {
  const decision = { action: "answer", value: wholeText(message) } as const;
  return [
    { type: "settle", id, decision, by: A_MESSAGE, may_approve: false, via },
    { key: `answer ${message.seq}`, digest: "" },
  ];
}
