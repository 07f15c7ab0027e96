import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Span } from "../../client/types.ts";
import { duration } from "../format.ts";
import { withQuery } from "../router.ts";
import { path } from "../session.ts";

const ROW_PX = 26;
const VISIBLE_ROWS = 14;
const SPARE_ROWS = 12;

interface Row {
  span: Span;
  depth: number;
  /** Shares of the width. */
  left: number;
  width: number;
}

/** A wait for a person, or between runs, can last days. No stretch gets more room than a few typical ones, so the rest stays readable. */
function timeScale(spans: readonly Span[], endOf: (span: Span) => number): (time: number) => number {
  const times = [...new Set(spans.flatMap((span) => [Date.parse(span.started_at), endOf(span)]))].sort((a, b) => a - b);
  const work = spans.filter(({ kind }) => kind === "model").map((span) => endOf(span) - Date.parse(span.started_at));
  const most = Math.max(50, work.reduce((a, b) => Math.max(a, b), 0) * 3);
  const places = new Map<number, number>();
  let total = 0;
  for (const [index, time] of times.entries()) {
    total += Math.min(most, time - (times[index - 1] ?? time));
    places.set(time, total);
  }
  return (time) => (places.get(time) ?? 0) / (total || 1);
}

function layOut(spans: readonly Span[]): Row[] {
  const now = Date.now();
  const endOf = (span: Span): number =>
    span.ended_at ? Date.parse(span.ended_at) : Math.max(now, Date.parse(span.started_at));
  const place = timeScale(spans, endOf);
  const byParent = Map.groupBy(spans, ({ parent_id }) => parent_id);
  const below = (parent: string | null, depth: number): Row[] =>
    (byParent.get(parent) ?? []).flatMap((span) => {
      // A message has no length. The child that it started stands in its place.
      if (span.kind === "message") return below(span.id, depth);
      const left = place(Date.parse(span.started_at));
      return [{ span, depth, left, width: place(endOf(span)) - left }, ...below(span.id, depth + 1)];
    });
  return below(null, 0);
}

function linkOf({ task_id, kind, attributes }: Span, ownId: string): string | undefined {
  const step =
    kind === "model" && attributes.purpose !== "summary" && attributes.step ? String(attributes.step) : undefined;
  if (task_id !== ownId) return path`#/tasks/${task_id}` + (step ? `?step=${step}` : "");
  return step && withQuery({ step, source: undefined, quote: undefined });
}

function titleOf({ kind, name, attributes }: Span): string {
  if (kind !== "model")
    return kind === "wait" || kind === "compaction" ? `${kind}: ${name}` : name.replace(/^reins_/, "");
  return attributes.purpose === "step" ? `Step ${attributes.step}` : String(attributes.purpose);
}

/** Only the rows in view are drawn. */
export function Waterfall({ spans, taskId }: { spans: readonly Span[]; taskId: string }): VNode {
  const rows = useMemo(() => layOut(spans), [spans]);
  const [top, setTop] = useState(0);
  const first = Math.max(0, Math.floor(top / ROW_PX) - SPARE_ROWS);
  return (
    <div
      class="waterfall"
      style={{ maxHeight: `${VISIBLE_ROWS * ROW_PX}px` }}
      onScroll={({ currentTarget }) => setTop(currentTarget.scrollTop)}
    >
      <div style={{ height: `${rows.length * ROW_PX}px` }}>
        {rows.slice(first, first + VISIBLE_ROWS + 2 * SPARE_ROWS).map(({ span, depth, left, width }, index) => (
          <a
            key={span.id}
            class="span"
            href={linkOf(span, taskId)}
            title={span.name}
            style={{ top: `${(first + index) * ROW_PX}px` }}
          >
            <span class="clip" style={{ paddingLeft: `${depth * 12}px` }}>
              {titleOf(span)}
            </span>
            <span class="track">
              <span
                class={`bar ${span.kind} ${span.status}`}
                style={{ left: `${left * 100}%`, width: `${width * 100}%` }}
              />
            </span>
            <span class="dim number">{span.ended_at ? duration(span.duration_ms) : "…"}</span>
          </a>
        ))}
      </div>
    </div>
  );
}
