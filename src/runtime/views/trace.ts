import { nameOf } from "../../core/journal/ids.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { hasEnded } from "../../core/journal/statechart.ts";
import type { Span } from "../../definitions/api/span.ts";
import { inTraceOrder } from "../../definitions/api/span-order.ts";
import { isoTime } from "../../lib/time.ts";
import { SPAN_EVENTS, type SpanRecord, spanRecord } from "./spans.ts";
import { spanId, type TraceContext, traceContext } from "./trace-context.ts";

/** One task's spans, and its children with the span that first gave each its work. */
export interface Trace {
  spans: Span[];
  children: { id: string; parent_span: string }[];
  context: TraceContext;
}

export function openSpans({ run, calls, phase, seq, flow }: TaskState, name: string): SpanRecord[] {
  if (hasEnded(phase)) return [];
  const open: Pick<SpanRecord, "kind" | "name" | "start" | "attributes">[] = [
    { kind: "run", name, start: run.since, attributes: {} },
  ];
  if (run.request) {
    const { model, since, purpose, step, attempt } = run.request;
    open.push({ kind: "model", name: model, start: since, attributes: { purpose, step, attempt, seq } });
  }
  for (const [id, { since, finished }] of Object.entries(flow?.steps ?? {})) {
    if (!finished) open.push({ kind: "step", name: id, start: since, attributes: {} });
  }
  for (const { id: call_id, tool, status, since, pending } of calls) {
    if (pending) open.push({ kind: "wait", name: pending.kind, start: pending.since, attributes: { call_id, tool } });
    else if (status === "running") open.push({ kind: "tool", name: tool, start: since, attributes: { call_id } });
  }
  return open.map((span, index) => ({ ...span, seq: seq + 1 + index, run: run.number, status: "running", end: null }));
}

/** A child knows its own id and its parent's, so the span that starts it is named by those. */
export function spanOf(task_id: string, { seq, start, end, child, ...span }: SpanRecord): Span {
  const runId = spanId(task_id, `run ${span.run}`);
  const [id, parent_id] = span.kind === "run" ? [runId, null] : [spanId(task_id, child ?? String(seq)), runId];
  const times = {
    started_at: isoTime(start),
    ended_at: end === null ? null : isoTime(end),
    duration_ms: end === null ? null : end - start,
  };
  return { id, parent_id, task_id, ...span, ...times };
}

/** A task's own trace, from its journal, so it is never behind and outlives D1's copy. */
export function traceOf(state: TaskState, journal: JournalReader): Trace {
  const { task } = state;
  const closed = Array.from(
    journal.ofType(SPAN_EVENTS, state.origin_seq),
    (event) => spanRecord(event, task) ?? [],
  ).flat();
  const all = [...closed, ...openSpans(state, nameOf(task))].map((record) => spanOf(task.id, record));
  return {
    spans: inTraceOrder(all),
    children: closed.flatMap(({ child }) => (child ? { id: child, parent_span: spanId(task.id, child) } : [])),
    context: traceContext(task),
  };
}

/** The spans of a task and of all below it. `read` gives null for a child that has not started or was erased. */
export async function treeSpans(
  { spans, children }: Trace,
  read: (id: string) => Promise<Trace | null>,
): Promise<Span[]> {
  const below = await Promise.all(
    children.map(async ({ id, parent_span }) => {
      const trace = await read(id);
      return trace
        ? (await treeSpans(trace, read)).map((span) => ({ ...span, parent_id: span.parent_id ?? parent_span }))
        : [];
    }),
  );
  return [...spans, ...below.flat()];
}
