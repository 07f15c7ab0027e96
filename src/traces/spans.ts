import { z } from "zod";
import type { Recorded, RecordedOf } from "../agent/events.ts";
import type { JournalReader } from "../agent/journal.ts";
import type { TaskState } from "../agent/state.ts";
import { hasEnded } from "../agent/statechart.ts";
import { parseReference } from "../catalog/reference.ts";
import { sha256 } from "../common/hash.ts";
import { preview } from "../common/text.ts";
import { isoTime } from "../common/time.ts";

const PREVIEW_CHARS = 120;

export const spanSchema = z
  .object({
    id: z.string(),
    parent_id: z.string().nullable(),
    task_id: z.string(),
    run: z.int(),
    kind: z.enum(["run", "model", "tool", "wait", "compaction"]),
    name: z.string(),
    status: z.enum(["ok", "error", "running"]),
    started_at: z.iso.datetime(),
    ended_at: z.iso.datetime().nullable(),
    duration_ms: z.number().nullable(),
    attributes: z.record(z.string(), z.unknown()),
  })
  .meta({ id: "Span" });
export type Span = z.infer<typeof spanSchema>;

/** A span without its ids. `seq` is the event that ended it, and an open one has no end. */
export interface SpanRecord extends Pick<Span, "run" | "kind" | "name" | "status" | "attributes"> {
  seq: number;
  start: number;
  end: number | null;
}

/** Each of these events holds all that its span needs, so any stretch of a journal can be turned into spans. */
export const SPAN_EVENTS = [
  "model.replied",
  "model.failed",
  "model.embedded",
  "tool.finished",
  "pending.settled",
  "context.compacted",
  "run.completed",
  "run.stopped",
  "run.failed",
  "run.cancelled",
] as const satisfies Recorded["type"][];
type SpanEvent = RecordedOf<(typeof SPAN_EVENTS)[number]>;

function describe(event: SpanEvent, agent: string): Pick<SpanRecord, "kind" | "name" | "status" | "attributes"> {
  switch (event.type) {
    case "model.replied":
    case "model.failed": {
      const { purpose, step, attempt, provider, usage, estimated, cost_usd } = event;
      const shared = { purpose, step, attempt, provider, usage, estimated, cost_usd };
      if (event.type === "model.failed") {
        const error = { code: event.error.code, message: preview(event.error.message, 2 * PREVIEW_CHARS) };
        return { kind: "model", name: event.model, status: "error", attributes: { ...shared, error } };
      }
      const { first_token_ms, response_id, cache, reply } = event;
      const text = preview(reply.text, PREVIEW_CHARS) || undefined;
      const attributes = {
        ...shared,
        finish: reply.calls.length > 0 ? "tool_calls" : reply.finish,
        first_token_ms,
        response_id,
        cache,
        text,
      };
      return { kind: "model", name: event.model, status: "ok", attributes };
    }
    case "model.embedded":
      return {
        kind: "model",
        name: event.model,
        status: "ok",
        attributes: { purpose: "embedding", usage: event.usage, cost_usd: event.cost_usd },
      };
    case "tool.finished": {
      const { call: call_id, outcome, attempts, args_preview, text } = event;
      const attributes = {
        call_id,
        outcome,
        attempts,
        args: preview(args_preview, PREVIEW_CHARS),
        result: preview(text, PREVIEW_CHARS),
      };
      return { kind: "tool", name: event.tool, status: outcome === "ok" ? "ok" : "error", attributes };
    }
    case "pending.settled": {
      const { call: call_id, tool, action, by } = event;
      return { kind: "wait", name: event.kind, status: by ? "ok" : "error", attributes: { call_id, tool, action, by } };
    }
    case "context.compacted": {
      const attributes = {
        tokens_before: event.tokens_before,
        shortened: event.replaced.length,
        summarised: event.cut,
      };
      return { kind: "compaction", name: event.reason, status: "ok", attributes };
    }
    default: {
      const attributes = {
        status: event.type.slice("run.".length),
        stop_reason: event.type === "run.stopped" ? event.reason : undefined,
        error:
          event.type === "run.failed"
            ? { code: event.error.code, message: preview(event.error.message, 2 * PREVIEW_CHARS) }
            : undefined,
      };
      return { kind: "run", name: agent, status: event.type === "run.completed" ? "ok" : "error", attributes };
    }
  }
}

export function spanRecord(event: SpanEvent, agent: string): SpanRecord {
  return {
    seq: event.seq,
    run: event.run,
    start: "since" in event ? event.since : event.at,
    end: event.at,
    ...describe(event, agent),
  };
}

function openSpans({ run, calls, phase, seq }: TaskState, agent: string): SpanRecord[] {
  if (hasEnded(phase)) return [];
  const open: Pick<SpanRecord, "kind" | "name" | "start" | "attributes">[] = [
    { kind: "run", name: agent, start: run.since, attributes: {} },
  ];
  if (run.request) {
    const { model, since, purpose, step, attempt } = run.request;
    open.push({ kind: "model", name: model, start: since, attributes: { purpose, step, attempt } });
  }
  for (const { id: call_id, tool, status, since, pending } of calls) {
    if (pending) open.push({ kind: "wait", name: pending.kind, start: pending.since, attributes: { call_id, tool } });
    else if (status === "running") open.push({ kind: "tool", name: tool, start: since, attributes: { call_id } });
  }
  return open.map((span, index) => ({ ...span, seq: seq + 1 + index, run: run.number, status: "running", end: null }));
}

/** A task's whole trace, from its journal, so it is never behind and outlives D1's copy. */
export function traceOf(state: TaskState, journal: JournalReader): Span[] {
  const agent = parseReference(state.task.agent).name;
  const task_id = state.task.id;
  const idOf = (key: string): string => sha256(`${task_id} ${key}`).slice(0, 16);
  const spans = new Map<string, Span>();
  const closed = Array.from(journal.ofType(SPAN_EVENTS), (event) => spanRecord(event, agent));
  for (const { seq, start, end, ...span } of [...closed, ...openSpans(state, agent)]) {
    // A resumed run ends more than once, and its latest end stands.
    const runId = idOf(`run ${span.run}`);
    const [id, parent_id] = span.kind === "run" ? [runId, null] : [idOf(String(seq)), runId];
    const times = {
      started_at: isoTime(start),
      ended_at: end === null ? null : isoTime(end),
      duration_ms: end === null ? null : end - start,
    };
    spans.set(id, { id, parent_id, task_id, ...span, ...times });
  }
  const isRun = (span: Span): number => Number(span.kind === "run");
  return [...spans.values()].sort(
    (a, b) => a.run - b.run || isRun(b) - isRun(a) || a.started_at.localeCompare(b.started_at),
  );
}
