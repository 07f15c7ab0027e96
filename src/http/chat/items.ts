import { isForUser } from "../../core/rules/pending.ts";
import { AUTHORIZE_PART, type ChatState, type StatusPart, type ToolPart } from "../../definitions/api/chat.ts";
import { isSleep } from "../../definitions/api/pending-kinds.ts";
import type { PendingView } from "../../definitions/api/task.ts";
import type { Json } from "../../lib/json.ts";
import { sentence } from "../../runtime/views/sentences.ts";
import type { MessageWriter } from "./message.ts";

export type Closing = { state: Exclude<ChatState, "waiting">; value?: Json };

/** A chat's pending items. The user's own are tool calls, and of those for staff the user sees only a status. */
export class Items {
  /** `child` is the task below that reported it. */
  readonly #open = new Map<string, { part: ToolPart | StatusPart; child?: string }>();
  /** Timers and signals, which have no part. */
  readonly #sleeps = new Map<string, { child?: string }>();

  get awaitsUser(): boolean {
    return [...this.#open.values()].some(({ part }) => part.type !== "data-status");
  }

  /** The sentence for what it waits for, other than the user. */
  get awaited(): "approval" | "handover" | "waiting" | undefined {
    const kinds = [...this.#open.values()].flatMap(({ part }) => (part.type === "data-status" ? part.data.kind : []));
    const fromStaff = (["handover", "approval"] as const).find((kind) => kinds.includes(kind));
    return fromStaff ?? (this.#sleeps.size > 0 ? "waiting" : undefined);
  }

  idsOf(child?: string): string[] {
    return [...this.#open, ...this.#sleeps].flatMap(([id, item]) =>
      child === undefined || item.child === child ? id : [],
    );
  }

  open(
    writer: () => MessageWriter,
    { id, kind, tool, args = {}, message = "", connection }: PendingView,
    words: string,
    child?: string,
  ): void {
    if (isSleep(kind)) this.#sleeps.set(id, { child });
    if (isSleep(kind) || this.#open.has(id)) return;
    const part: ToolPart | StatusPart = isForUser(kind)
      ? {
          type: connection ? AUTHORIZE_PART : `tool-${tool}`,
          toolCallId: id,
          state: "input-available",
          input: connection ? { connection } : args,
        }
      : { type: "data-status", id, data: { kind: kind === "handover" ? kind : "approval", state: "waiting" } };
    this.#open.set(id, { part, child });
    // A page that knows nothing of the tool still shows what is asked, and the next message ends the wait.
    const told = connection ? sentence("authorize", words) : kind === "question" && message;
    if (told && !this.#awaitsOther(id)) writer().say(told);
    if (part.type === "data-status") writer().status(part);
    else writer().call(part);
  }

  /** `writer` is the message under way, if any. */
  close(writer: MessageWriter | null, id: string, { state, value = null }: Closing): void {
    const part = this.#open.get(id)?.part;
    this.#open.delete(id);
    this.#sleeps.delete(id);
    if (part?.type === "data-status") {
      part.data = { ...part.data, state };
      writer?.status(part);
    } else if (part) {
      const isAnswered = state === "approved";
      Object.assign(
        part,
        isAnswered
          ? { state: "output-available", output: value }
          : { state: "output-error", errorText: "No longer needed." },
      );
      writer?.answered(part);
    }
  }

  /** A text would begin a new step, and `useChat` sends the results of the last step alone. */
  #awaitsOther(id: string): boolean {
    return [...this.#open].some(([other, { part }]) => other !== id && part.type !== "data-status");
  }
}
