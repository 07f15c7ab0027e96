import { isForUser } from "../../core/rules/pending.ts";
import type { ChatChunk, ChatMessage, ChatPart, StatusPart } from "../../definitions/api/chat.ts";
import { isSleep } from "../../definitions/api/pending-kinds.ts";
import type { TaskView } from "../../definitions/api/task.ts";
import { asText, type Json } from "../../lib/json.ts";
import type { ShownEvent } from "../../runtime/views/audience.ts";
import { sentence } from "../../runtime/views/sentences.ts";
import type { StreamEvent } from "../../runtime/views/stream-format.ts";
import { Items } from "./items.ts";
import { MessageWriter } from "./message.ts";

type Shown<Type extends ShownEvent["type"]> = Extract<ShownEvent, { type: Type }>;

/**
 * A task's events, as its user may see them, turned into a chat's messages and into the chunks that write them. All that
 * the agent does between two messages of people is one message.
 */
export class Conversation {
  readonly messages: ChatMessage[] = [];
  readonly #taskId: string;
  readonly #items = new Items();
  #chunks: ChatChunk[] = [];
  /** Null until the agent has begun to answer the latest message. */
  #writer: MessageWriter | null = null;
  /** The message of the step under way, or of the one just ended if its text may still be sent back. */
  #step: { writer: MessageWriter; hasEnded: boolean } | null = null;
  /** What this run has shown, or null if none of its steps has been seen. */
  #said: string[] | null = null;
  #latest = { seq: 0, run: 1, words: "" };

  constructor(taskId: string) {
    this.#taskId = taskId;
  }

  /** Goes on with a message that the browser holds. A new step keeps it from sending its results again. */
  continueMessage(id: string, run: number, words: string): ChatChunk[] {
    this.#latest = { seq: 0, run, words };
    this.#begin(id).startStep();
    return this.#chunks.splice(0);
  }

  replay(): ChatChunk[] {
    return (this.#step?.hasEnded === false ? this.#step.writer : this.#writer)?.replay() ?? [];
  }

  /** For a message that nothing has answered, if the task waits for staff. */
  sayWaiting({ pending, takeover }: TaskView): ChatChunk[] {
    const item = takeover ? undefined : pending.find(({ kind }) => !isSleep(kind) && !isForUser(kind));
    if (item && !this.#writer)
      this.#current().say(sentence(item.kind === "handover" ? "handover" : "approval", this.#latest.words));
    return this.#chunks.splice(0);
  }

  get awaitsUser(): boolean {
    return this.#items.awaitsUser;
  }

  get words(): string {
    return this.#latest.words;
  }

  take(event: StreamEvent): ChatChunk[] {
    if ("run" in event) this.#latest.run = event.run;
    this.#apply(event);
    return this.#chunks.splice(0);
  }

  #apply(event: StreamEvent): void {
    const writing = this.#step?.hasEnded === false ? this.#step.writer : null;
    switch (event.type) {
      case "message.received":
        this.#heard(event);
        break;
      case "step.started":
        this.#step = { writer: this.#current(), hasEnded: false };
        this.#said ??= [];
        break;
      case "text.delta":
        writing?.write(event.text.slice(Math.max(0, writing.written.length - event.offset)));
        break;
      case "step.completed":
      case "step.failed":
        if (writing) this.#endStep(writing, ("text" in event && event.text) || "");
        break;
      case "note.added":
        this.#step?.writer.retract();
        if (this.#step) this.#said?.pop();
        this.#step = null;
        break;
      case "pending.opened":
        if (event.pending) this.#items.open(() => this.#current(), event.pending, this.words);
        break;
      case "pending.settled": {
        const state = event.expired ? "expired" : event.action === "reject" ? "rejected" : "approved";
        this.#items.close(this.#writer, event.pending_id ?? "", { state, value: event.value });
        break;
      }
      case "child.reported":
        this.#reported(event);
        break;
      case "takeover.started":
      case "takeover.replied":
      case "takeover.released":
        this.#fromStaff(event);
        break;
      case "task.waiting":
        this.#rested();
        break;
      case "task.completed":
      case "task.stopped":
      case "task.failed":
      case "task.cancelled":
        this.#ended(event);
    }
  }

  /** A user must not be left with silence, unless a person has the conversation. */
  #rested(): void {
    const { awaited, awaitsUser } = this.#items;
    const hasSpoken = this.#writer?.message.parts.at(-1)?.type === "text";
    const isTakenOver = this.messages.at(-1)?.metadata?.by === "staff";
    if (awaited && !awaitsUser && !hasSpoken && !isTakenOver)
      this.#current().say(sentence(awaited, this.#latest.words));
  }

  #begin(id: string): MessageWriter {
    const metadata = { task_id: this.#taskId, run: this.#latest.run };
    const message: ChatMessage = { id, role: "assistant", metadata, parts: [] };
    this.messages.push(message);
    this.#chunks.push({ type: "start", messageId: id, messageMetadata: metadata });
    this.#writer = new MessageWriter(message, (...chunks) => this.#chunks.push(...chunks));
    return this.#writer;
  }

  #current(): MessageWriter {
    return this.#writer ?? this.#begin(`agent-${this.#latest.seq}`);
  }

  #heard({ seq, run, input = "", content = [], message_id, again }: Shown<"message.received">): void {
    const texts = [asText(input), ...content.flatMap((part) => (part.type === "text" ? part.text : []))].filter(
      (text) => text.trim(),
    );
    const files = content.filter((part) => part.type === "file");
    this.#latest = { seq, run, words: texts.join(" ") || files[0]?.file.filename || this.#latest.words };
    this.#writer = null;
    if (message_id) this.#rewind(message_id, again === true);
    if (again) return;
    const parts: ChatPart[] = [
      ...files.map(
        ({ media_type, file }) => ({ type: "file", mediaType: media_type, filename: file.filename, url: "" }) as const,
      ),
      ...texts.map((text) => ({ type: "text", text }) as const),
    ];
    this.messages.push({ id: message_id ?? `user-${seq}`, role: "user", parts });
    for (const { fault, file } of files)
      if (fault) this.#current().say(sentence(fault, this.#latest.words, file.filename));
  }

  /**
   * As in `useChat`, a message that is answered anew or edited loses all that followed it, and an edit takes its place.
   * What staff have written stays.
   */
  #rewind(id: string, isAgain: boolean): void {
    const { messages } = this;
    const named = messages.findLastIndex((message) => message.role === "user" && message.id === id);
    if (named < 0 && !isAgain) return;
    const at = named < 0 ? messages.findLastIndex(({ role }) => role === "user") : named;
    const lastByStaff = messages.findLastIndex(({ metadata }) => metadata?.by);
    messages.splice(Math.max(at, lastByStaff) + 1);
    if (!isAgain) messages.splice(at, 1);
  }

  /** What was streamed may not be what stands: a reply can break off, or turn out to have begun with the model's thinking. */
  #endStep(writer: MessageWriter, text: string): void {
    if (!text.startsWith(writer.written)) writer.retract();
    writer.write(text.slice(writer.written.length));
    writer.endText();
    this.#said?.push(text.trim());
    this.#step = text ? { writer, hasEnded: true } : null;
  }

  #reported({ child_id, pending = [] }: Shown<"child.reported">): void {
    for (const id of this.#items.idsOf(child_id))
      if (!pending.some((item) => item.id === id)) this.#items.close(this.#writer, id, { state: "closed" });
    for (const item of pending) this.#items.open(() => this.#current(), item, this.words, child_id);
  }

  #fromStaff(event: Shown<"takeover.started" | "takeover.replied" | "takeover.released">): void {
    const id = `staff-${event.seq}`;
    const state = event.type === "takeover.started" ? "joined" : "left";
    const part: ChatPart =
      event.type === "takeover.replied"
        ? { type: "text", text: event.text ?? "" }
        : { type: "data-status", id, data: { kind: "takeover", state } };
    this.messages.push({
      id,
      role: "assistant",
      metadata: { task_id: this.#taskId, run: event.run, by: "staff" },
      parts: [part],
    });
    [this.#writer, this.#latest.seq] = [null, event.seq];
  }

  /** An output that no step has shown is the agent's `on_failure` text, or one that a person has passed. */
  #sayOutput(output: Json | undefined): boolean {
    const [text, said] = [asText(output ?? "").trim(), this.#said];
    const isNew = said !== null && text !== "" && (typeof output === "string" ? !said.includes(text) : !said.at(-1));
    if (isNew) this.#current().say(text);
    return isNew;
  }

  #ended(event: Shown<"task.completed" | "task.stopped" | "task.failed" | "task.cancelled">): void {
    for (const id of this.#items.idsOf()) this.#items.close(this.#writer, id, { state: "closed" });
    const { words } = this.#latest;
    if (event.type === "task.completed") this.#sayOutput(event.output);
    if (event.type === "task.stopped" && event.stop_reason !== "takeover" && !this.#sayOutput(event.output))
      this.#current().say(sentence("stopped", words));
    if (event.type === "task.cancelled") this.#chunks.push({ type: "abort" });
    if (event.type === "task.failed") {
      const part: StatusPart = {
        type: "data-status",
        id: `failed-${event.seq}`,
        data: { kind: "run", state: "failed" },
      };
      this.#current().status(part);
      this.#chunks.push({
        type: "error",
        errorText: sentence(event.error?.code === "budget_exceeded" ? "budget" : "failed", words),
      });
    }
    [this.#said, this.#step] = [null, null];
  }
}
