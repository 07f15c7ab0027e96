import type { JournalReader } from "../agent/journal.ts";
import type { TaskState } from "../agent/state.ts";
import { hasEnded } from "../agent/statechart.ts";
import { sha256 } from "../common/hash.ts";
import { isoTime } from "../common/time.ts";
import { nameOf } from "../tasks/ids.ts";
import { SPAN_EVENTS, type Span, type SpanRecord, spanRecord } from "./spans.ts";

/** One task's spans, and its children with the span that first gave each its work. */
export interface Trace {
  spans: Span[];
  children: { id: string; parent_span: string }[];
}

function openSpans({ run, calls, phase, seq, flow }: TaskState, name: string): SpanRecord[] {
  if (hasEnded(phase)) return [];
  const open: Pick<SpanRecord, "kind" | "name" | "start" | "attributes">[] = [
    { kind: "run", name, start: run.since, attributes: {} },
  ];
  if (run.request) {
    const { model, since, purpose, step, attempt } = run.request;
    open.push({ kind: "model", name: model, start: since, attributes: { purpose, step, attempt } });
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

/** A task's own trace, from its journal, so it is never behind and outlives D1's copy. */
export function traceOf(state: TaskState, journal: JournalReader): Trace {
  const [task_id, name] = [state.task.id, nameOf(state.task)];
  const idOf = (key: string): string => sha256(`${task_id} ${key}`).slice(0, 16);
  const spans = new Map<string, Span>();
  const children = new Map<string, string>();
  const closed = Array.from(journal.ofType(SPAN_EVENTS, state.origin_seq), (event) => {
    if (event.type === "child.assigned" && !children.has(event.child))
      children.set(event.child, idOf(String(event.seq)));
    return spanRecord(event, state.task) ?? [];
  }).flat();
  for (const { seq, start, end, ...span } of [...closed, ...openSpans(state, name)]) {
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
  return {
    spans: [...spans.values()].sort(
      (a, b) => a.run - b.run || isRun(b) - isRun(a) || a.started_at.localeCompare(b.started_at),
    ),
    children: [...children].map(([id, parent_span]) => ({ id, parent_span })),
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
