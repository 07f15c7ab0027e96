import type { Recorded, RecordedOf, TaskInfo } from "../../core/journal/events.ts";
import { nameOf } from "../../core/journal/ids.ts";
import { ANSWER_STEP, ITEM_CALLS } from "../../core/journal/stored-names.ts";
import { isSleep } from "../../definitions/api/pending-kinds.ts";
import type { Span } from "../../definitions/api/span.ts";
import { asText } from "../../lib/json.ts";
import { preview } from "../../lib/text.ts";

const PREVIEW_CHARS = 120;
export const RULE_CHARS = 300;

/** A span without its ids. `seq` is the event that ended it, and an open one has no end. */
export interface SpanRecord extends Pick<Span, "run" | "kind" | "name" | "status" | "attributes"> {
  seq: number;
  start: number;
  end: number | null;
  /** The child to which it gives its first work. */
  child?: string;
}

/** Each of these events holds all that its span needs, so any stretch of a journal can be turned into spans. */
export const SPAN_EVENTS = [
  "model.replied",
  "model.failed",
  "model.helped",
  "model.routed",
  "model.escalated",
  "rules.broken",
  "child.assigned",
  "child.reported",
  "flow.step_ended",
  "tool.finished",
  "pending.settled",
  "context.compacted",
  "run.completed",
  "run.stopped",
  "run.failed",
  "run.cancelled",
] as const satisfies Recorded["type"][];
type SpanEvent = RecordedOf<(typeof SPAN_EVENTS)[number]>;

function endsSpan(event: Recorded): event is SpanEvent {
  return (SPAN_EVENTS as readonly string[]).includes(event.type);
}

function describe(
  event: SpanEvent,
  task: TaskInfo,
  chars: number,
): Pick<SpanRecord, "kind" | "name" | "status" | "attributes"> {
  switch (event.type) {
    case "model.replied":
    case "model.failed": {
      const { purpose, step, attempt, provider, usage, estimated, cost_usd } = event;
      const shared = { purpose, step, attempt, seq: event.seq, provider, usage, estimated, cost_usd };
      if (event.type === "model.failed") {
        const error = { code: event.error.code, message: preview(event.error.message, 2 * chars) };
        return { kind: "model", name: event.model, status: "error", attributes: { ...shared, error } };
      }
      const { first_token_ms, response_id, cache, reply } = event;
      const text = preview(reply.text, chars) || undefined;
      const attributes = {
        ...shared,
        finish: reply.calls.length > 0 ? "tool_calls" : reply.finish,
        first_token_ms,
        response_id,
        cache,
        text,
        withheld: event.withheld,
      };
      return { kind: "model", name: event.model, status: "ok", attributes };
    }
    case "model.helped":
      return {
        kind: "model",
        name: event.model,
        status: "ok",
        attributes: { purpose: event.purpose, usage: event.usage, cost_usd: event.cost_usd },
      };
    case "model.routed":
      return {
        kind: "route",
        name: event.model,
        status: "ok",
        attributes: { cause: "routing", rule: event.rule ?? null },
      };
    case "model.escalated":
      return {
        kind: "route",
        name: event.model,
        status: "ok",
        attributes: { cause: event.cause, text: preview(event.detail, chars) },
      };
    case "rules.broken": {
      const rules = event.rules.map(({ rule, effect }) => ({ rule: preview(rule, RULE_CHARS), effect }));
      const text = preview(event.rules.map(({ message }) => message).join(" "), chars);
      const status = rules.some(({ effect }) => effect === "refused") ? "error" : "ok";
      return {
        kind: "rule",
        name: event.tool ?? ANSWER_STEP,
        status,
        attributes: { call_id: event.call, rules, text },
      };
    }
    case "tool.finished": {
      const { call: call_id, outcome, attempts, args_preview, text } = event;
      const attributes = {
        call_id,
        outcome,
        attempts,
        args: preview(args_preview, chars),
        result: preview(text, chars),
      };
      return { kind: "tool", name: event.tool, status: outcome === "ok" ? "ok" : "error", attributes };
    }
    case "pending.settled": {
      const { call: call_id, tool, action, by } = event;
      return {
        kind: "wait",
        name: event.kind,
        status: by || isSleep(event.kind) ? "ok" : "error",
        attributes: { call_id, tool, action, by },
      };
    }
    case "child.assigned": {
      const to = { task_id: event.child, name: nameOf({ agent: event.member.split("/")[1] }) };
      const attributes = {
        from: { task_id: task.id, name: nameOf(task) },
        to,
        call_id: event.assignment.call,
        text: preview(asText(event.input), chars),
      };
      return { kind: "message", name: event.message, status: "ok", attributes };
    }
    case "child.reported": {
      const { status, output, error, stop_reason } = event.report;
      const text = preview(status === "completed" ? asText(output) : (error?.message ?? stop_reason ?? status), chars);
      const attributes = {
        from: { task_id: event.child, name: event.name },
        to: { task_id: task.id, name: nameOf(task) },
        text,
      };
      return {
        kind: "message",
        name: status === "completed" ? "result" : "error",
        status: status === "completed" ? "ok" : "error",
        attributes,
      };
    }
    case "flow.step_ended":
      return { kind: "step", name: event.step, status: "ok", attributes: { skipped: event.skipped } };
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
        workflow: task.workflow === undefined ? undefined : true,
        stop_reason: event.type === "run.stopped" ? event.reason : undefined,
        error:
          event.type === "run.failed"
            ? { code: event.error.code, message: preview(event.error.message, 2 * chars) }
            : undefined,
      };
      return { kind: "run", name: nameOf(task), status: event.type === "run.completed" ? "ok" : "error", attributes };
    }
  }
}

/** A report that a child is still at work, and a call's end that only repeats a report, make no span. */
export function spanRecord(event: Recorded, task: TaskInfo, chars: number = PREVIEW_CHARS): SpanRecord | null {
  if (!endsSpan(event)) return null;
  if (event.type === "child.reported" && (event.report.status === "running" || event.report.status === "waiting"))
    return null;
  if (
    event.type === "tool.finished" &&
    (ITEM_CALLS.includes(event.tool) || (task.workflow !== undefined && event.tool.includes("/")))
  )
    return null;
  return {
    seq: event.seq,
    run: event.run,
    start: "since" in event ? event.since : event.at,
    end: event.at,
    child: event.type === "child.assigned" && event.assignment.number === 1 ? event.child : undefined,
    ...describe(event, task, chars),
  };
}
