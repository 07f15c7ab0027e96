import type { Span } from "./span.ts";

const isRun = (span: Span): number => Number(span.kind === "run");

/**
 * The order of a whole trace: task by task as they first appear, and each run before what it holds, by start.
 * A resumed run ends more than once under one id, and its latest span stands.
 */
export function inTraceOrder(spans: readonly Span[]): Span[] {
  const places = new Map([...new Set(spans.map(({ task_id }) => task_id))].map((id, place) => [id, place]));
  const placeOf = (span: Span): number => places.get(span.task_id) ?? 0;
  return [...new Map(spans.map((span) => [span.id, span])).values()].sort(
    (a, b) =>
      placeOf(a) - placeOf(b) || a.run - b.run || isRun(b) - isRun(a) || a.started_at.localeCompare(b.started_at),
  );
}
