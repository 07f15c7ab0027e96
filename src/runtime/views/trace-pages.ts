// A trace in pages. Spans come as they ended, and a child's follow the span that first gave it work.
import { nameOf } from "../../core/journal/ids.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import type { Span } from "../../definitions/api/span.ts";
import { SPAN_EVENTS, type SpanRecord, spanRecord } from "./spans.ts";
import { openSpans, spanOf } from "./trace.ts";
import { type TraceContext, traceContext } from "./trace-context.ts";

const RUN_ENDINGS = SPAN_EVENTS.filter((type) => type.startsWith("run."));
/** How many children are read ahead. Each may give a page's worth, of which none may be needed. */
const READ_AHEAD = 6;

/** Some of one task's own spans. */
export interface TracePart {
  /** `span` is null for a run's end that a resume has undone. */
  ended: { seq: number; span: Span | null; child?: string }[];
  /** Those still running. Null if more ended spans come first. */
  open: Span[] | null;
  /** The child that the event `after` started. */
  child?: { id: string; parent_span: string };
  context: TraceContext;
}

/** The seq of the last span given in each task, from the top down to the one in which a page ended. */
export type TracePlace = number[];

/** Gives null for a child that has not started or was erased. */
type Read = (id: string, after: number, limit: number) => Promise<TracePart | null>;

export function tracePart(state: TaskState, journal: JournalReader, after: number, limit: number): TracePart {
  const { task } = state;
  const records: SpanRecord[] = [];
  let isLast = true;
  for (const event of journal.ofType(SPAN_EVENTS, Math.max(after, state.origin_seq))) {
    const record = spanRecord(event, task);
    if (!record) continue;
    isLast = records.length < limit;
    if (!isLast) break;
    records.push(record);
  }
  const open = openSpans(state, nameOf(task));
  // A resumed run ends more than once, and its latest end stands.
  const [nextEnd] = isLast ? [] : journal.ofType(RUN_ENDINGS, records.at(-1)?.seq);
  const ends = [...[...records, ...open].filter(({ kind }) => kind === "run"), ...(nextEnd ? [nextEnd] : [])];
  const latest = new Map(ends.map(({ run, seq }) => [run, seq]));
  const before = after > state.origin_seq ? journal.event(after) : undefined;
  const start = before && spanRecord(before, task);
  return {
    ended: records.map((record) => ({
      seq: record.seq,
      span: record.kind === "run" && latest.get(record.run) !== record.seq ? null : spanOf(task.id, record),
      child: record.child,
    })),
    open: isLast ? open.map((record) => spanOf(task.id, record)) : null,
    child: start?.child ? { id: start.child, parent_span: spanOf(task.id, start).id } : undefined,
    context: traceContext(task),
  };
}

/** A page of a tree, given the part of its top task that was read from `place[0]`. A task's open spans are never split. */
export async function treePage(
  top: TracePart,
  place: TracePlace,
  limit: number,
  read: Read,
): Promise<{ spans: Span[]; next: TracePlace | null }> {
  const spans: Span[] = [];
  let room = limit;

  /** Gives the place at which the page was full, or null if the task and all below it fitted. */
  async function walk(part: TracePart | null, from: TracePlace, parent: string | null): Promise<TracePlace | null> {
    if (!part) return null;
    const add = (span: Span): void => void spans.push({ ...span, parent_id: span.parent_id ?? parent });
    let [seq = 0, ...below] = from;
    if (part.child && below[0] !== undefined) {
      const stop = await walk(await read(part.child.id, below[0], room), below, part.child.parent_span);
      if (stop) return [seq, ...stop];
    }
    const children = part.ended.flatMap(({ child }) => child ?? []);
    let ahead: (TracePart | null)[] = [];
    for (const { span, child, seq: ended } of part.ended) {
      if (room <= 0) return [seq];
      [seq, room] = [ended, room - 1];
      if (span) add(span);
      if (!span || !child) continue;
      if (room <= 0) return [seq, 0];
      if (ahead.length === 0) ahead = await Promise.all(children.splice(0, READ_AHEAD).map((id) => read(id, 0, room)));
      const stop = await walk(ahead.shift() ?? null, [0], span.id);
      if (stop) return [seq, ...stop];
    }
    if (!part.open || (part.open.length > room && room < limit)) return [seq];
    for (const span of part.open) add(span);
    room = Math.max(0, room - part.open.length);
    return null;
  }

  const next = await walk(top, place, null);
  return { spans, next };
}
