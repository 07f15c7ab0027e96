import type { Json, TaskEvent } from "../../client/types.ts";
import { words } from "../common/format.ts";

export type Line = { key: string } & (
  | { kind: "user"; input: Json; images: number; files: string[]; isReplaced?: true }
  | { kind: "staff"; by: string; text: string }
  | { kind: "reply"; step: number; seq: number; text: string; isLive: boolean }
  | {
      kind: "call";
      id: string;
      tool: string;
      args: Json;
      outcome: string;
      result: string;
      child?: string;
      isInner: boolean;
    }
  | { kind: "notice"; tone: string; title: string; detail?: string }
  | { kind: "output"; value: Json }
);

/** An event as the stream gives it. The client types only some of their fields. */
type Loose = { type: string; seq: number } & Record<string, Json>;

function nameOf(by: unknown): string {
  const { name, actor } = by as { name: string; actor?: string };
  return actor ?? name;
}

function notice(event: Loose): [tone: string, title: string, detail?: Json] | null {
  const fault = (event.error ?? event.cause ?? {}) as { code?: string; message?: string };
  switch (event.type) {
    case "step.failed":
      return ["warn", `Step ${event.step} failed${event.retry_at ? ", and is tried again" : ""}`, fault.message];
    case "tool.attempt_failed":
      return event.retry_at ? ["warn", `${event.tool} failed, and is tried again`, event.message] : null;
    case "message.imported":
      return ["plain", `Earlier, from the ${event.role}: ${String(event.text).slice(0, 80)}`, event.text];
    case "model.fell_back":
      return ["warn", `Fell back to ${event.model}`];
    case "note.added":
      return [
        "plain",
        `Told the model: ${words(String(event.kind))}`,
        String(event.text)
          .replace(/<\/?note>/g, "")
          .trim(),
      ];
    case "context.added": {
      const lines = [
        ...(event.skills as { name: string }[]).map(({ name }) => `Skill ${name}`),
        ...(event.memories as { line: string }[]).map(({ line }) => line),
      ];
      return ["plain", `Added ${lines.length} from memory and skills`, lines.join("\n")];
    }
    case "context.compacted":
      return ["plain", `Compacted ${event.tokens_before} tokens`, event.summary];
    case "pending.settled": {
      const { by } = event;
      return [
        "plain",
        `${words(String(event.kind))}: ${by ? `${event.action}, by ${nameOf(by)}` : "expired"}`,
        event.comment,
      ];
    }
    case "workflow.item_ended":
      return event.error ? ["bad", `Step ${event.step} ${event.status}`, event.error] : null;
    case "workflow.step_ended":
      return event.skipped ? ["plain", `Step ${event.step} was skipped`] : null;
    case "workflow.fell_back":
      return ["warn", "The fallback agent took over"];
    case "run.delayed":
      return ["warn", "Delayed", fault.message];
    case "run.recovered":
      return ["warn", "Recovered after a restart"];
    case "takeover.started":
      return ["plain", `Taken over by ${nameOf(event.by)}`];
    case "takeover.released":
      return ["plain", `Handed back by ${nameOf(event.by)}`];
    case "run.resumed":
      return ["plain", "Resumed"];
    case "task.forked":
      return ["plain", "Forked here. The history above was copied"];
    case "task.stopped":
      return event.stop_reason === "takeover" ? null : ["warn", `Stopped: ${words(String(event.stop_reason))}`];
    case "task.failed":
      return ["bad", `Failed: ${words(fault.code ?? "")}`, fault.message];
    case "task.cancelled":
      return ["plain", "Cancelled"];
    default:
      return null;
  }
}

/** Turns events into the lines of a conversation. A line that changes is replaced, so an unchanged one need not be drawn again. */
export class Transcript {
  readonly lines: Line[] = [];
  readonly #calls = new Map<string, number>();
  #reply: number | null = null;
  /** The model has answered the messages above this line. */
  #answered = 0;
  #hasJustForked = false;
  /** The call of each item that is open. */
  readonly #items = new Map<string, string>();

  add(event: TaskEvent): void {
    const { type, seq } = event as Loose;
    const key = String(seq);
    // One that is put to the agent again is above already.
    if (event.type === "message.received" && !event.again) {
      if (this.#hasJustForked) this.#markReplaced();
      this.lines.push({
        key,
        kind: "user",
        input: event.input,
        images: event.content?.filter((part) => part.type === "image_url").length ?? 0,
        files: (event.content ?? []).flatMap((part) =>
          part.type === "file" ? part.file.filename + (part.fault ? ` (${words(part.fault)})` : "") : [],
        ),
      });
    } else if (event.type === "takeover.replied") {
      this.lines.push({ key, kind: "staff", by: nameOf(event.by), text: event.text });
    } else if (event.type === "step.started") {
      this.#reply =
        this.lines.push({ key, kind: "reply", step: event.step, seq: event.seq, text: "", isLive: true }) - 1;
    } else if (event.type === "text.delta") this.#write((text) => text.slice(0, event.offset) + event.text, true);
    else if (event.type === "step.failed") this.#write(() => "", false);
    else if (/^task\.(?:cancelled|failed|stopped)$/.test(type)) this.#write((text) => text, false);
    else if (event.type === "step.completed") {
      this.#write(() => event.text, false);
      this.#answered = this.#reply ?? 0;
      for (const { id, tool, args } of event.tool_calls) this.#call(`${key}.${id}`, id, { tool, args }, true);
    } else if (event.type === "tool.started")
      this.#call(key, event.call_id, { tool: event.tool, args: event.args, outcome: "running" });
    else if (event.type === "tool.held" && this.#calls.has(event.call_id))
      this.#call(key, event.call_id, { outcome: "held" });
    else if (event.type === "pending.opened" && event.pending.connection && this.#calls.has(event.call_id))
      this.#call(key, event.call_id, { outcome: "waiting" });
    else if (event.type === "pending.settled") {
      const id = this.#items.get(event.pending_id);
      if (id && event.action === "approve")
        this.#call(key, id, { outcome: "approved", ...(event.args && { args: event.args }) });
    } else if (event.type === "tool.finished") {
      const { tool, outcome, repeated } = event;
      // The model is told of all that did not succeed as of an error.
      const result =
        outcome === "cancelled" || outcome === "rejected" ? event.result.replace(/^Error: /, "") : event.result;
      if (!tool.startsWith("reins_") || this.#calls.has(event.call_id))
        this.#call(key, event.call_id, { tool, outcome: repeated ? "repeated" : outcome, result });
      this.#calls.delete(event.call_id);
    } else if (event.type === "child.assigned") {
      this.#call(key, String((event as Loose).call_id), {
        args: event.input,
        child: event.child_id,
        outcome: "running",
      });
    } else if (event.type === "pending.opened" && event.pending.tool) {
      this.#items.set(event.pending.id, event.call_id);
      this.#call(key, event.call_id, {
        tool: event.pending.tool,
        args: event.pending.args,
        outcome: "waiting",
      });
    } else if (event.type === "task.completed" && this.#reply === null)
      this.lines.push({ key, kind: "output", value: event.output });

    this.#hasJustForked = type === "task.forked";
    const [tone, title, detail] = (type !== "text.delta" && notice(event as Loose)) || [];
    if (tone && title)
      this.lines.push({ key: `${key}n`, kind: "notice", tone, title, detail: detail ? String(detail) : undefined });
  }

  /** A fork's own input takes the place of the messages that its step would have been the first to see. */
  #markReplaced(): void {
    for (const [index, line] of this.lines.entries())
      if (index >= this.#answered && line.kind === "user") this.lines[index] = { ...line, isReplaced: true };
  }

  #write(change: (text: string) => string, isLive: boolean): void {
    const line = this.#reply === null ? undefined : this.lines[this.#reply];
    if (line?.kind === "reply" && this.#reply !== null)
      this.lines[this.#reply] = { ...line, text: change(line.text), isLive };
  }

  #call(key: string, id: string, change: Partial<Extract<Line, { kind: "call" }>>, isNew: boolean = false): void {
    const index = (isNew ? undefined : this.#calls.get(id)) ?? this.lines.length;
    const blank = {
      key,
      kind: "call",
      id,
      tool: id,
      args: null,
      outcome: "queued",
      result: "",
      isInner: /^\d+\.\d+\./.test(id),
    } as const;
    this.#calls.set(id, index);
    this.lines[index] = { ...(this.lines[index]?.kind === "call" ? this.lines[index] : blank), ...change };
  }
}
