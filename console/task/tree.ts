import type { Span, Usage } from "../../client/types.ts";
import { words } from "../common/format.ts";

/** What the console reads of a span's attributes. Which are there depends on its kind. */
export interface Attributes {
  purpose?: string;
  step?: number;
  attempt?: number;
  seq?: number;
  attempts?: number;
  call_id?: string;
  tool?: string;
  outcome?: string;
  status?: string;
  skipped?: boolean;
  usage?: Usage;
  cost_usd?: number | null;
  first_token_ms?: number;
  cache?: { layers: Record<string, number>; saved_usd: number | null; miss: string | null };
  text?: string;
  args?: string;
  result?: string;
  error?: { code: string; message: string };
}

export interface Row {
  /** Stays the same when the span ends, which its id does not. */
  key: string;
  span: Span;
  title: string;
  depth: number;
  /** How many rows are below it, at any depth. They follow it. */
  size: number;
  /** Places on the time axis, from 0 to 1. */
  from: number;
  to: number;
}

export function attributesOf(span: Span): Attributes {
  return span.attributes as Attributes;
}

/** The step that a span is an attempt at. A summary or an embedding is at none. */
export function stepOf(span: Span): number | undefined {
  const { purpose, step } = attributesOf(span);
  return span.kind === "model" && (purpose === "step" || purpose === "closing") ? step : undefined;
}

/** The API calls every span an error that did not succeed. One that a person stopped, or that never ran, is none. */
export function statusOf(span: Span): string {
  const { outcome, status, skipped, error } = attributesOf(span);
  if (skipped) return "skipped";
  if (span.status !== "error") return span.status;
  if (span.kind === "wait") return "expired";
  if (error?.code === "abandoned") return "cancelled";
  const said = span.kind === "run" ? status : outcome;
  return said === "cancelled" || said === "rejected" || said === "stopped" ? said : "error";
}

function titleOf(span: Span): string {
  const { purpose, attempt = 1 } = attributesOf(span);
  const step = stepOf(span);
  if (step) return `Step ${step}${purpose === "closing" ? ", closing" : ""}${attempt > 1 ? `, try ${attempt}` : ""}`;
  if (span.kind === "model") return purpose ?? span.name;
  if (span.kind === "wait" || span.kind === "compaction") return `${span.kind}: ${words(span.name)}`;
  if (span.kind === "run" && span.run > 1) return `${span.name}, run ${span.run}`;
  return span.name.replace(/^reins_/, "");
}

function keyOf(span: Span, start: number): string {
  if (span.kind === "run" || span.kind === "compaction") return span.id;
  const { call_id, step, attempt, purpose } = attributesOf(span);
  const name = call_id ?? (purpose ? `${purpose}${step ?? ""}.${attempt ?? 1}` : span.name);
  return [span.task_id.slice(-6), span.kind, name, start.toString(36)].join("-");
}

/** A wait for a person, or between runs, can last days. No stretch gets more room than a few model calls, so the rest stays readable. */
function timeScale(times: Map<Span, [number, number]>): (time: number) => number {
  const sorted = [...new Set([...times.values()].flat())].sort((a, b) => a - b);
  let most = 50;
  for (const [{ kind }, [start, end]] of times) if (kind === "model") most = Math.max(most, (end - start) * 3);
  // A slow tool is what a reader is looking for, so its time is kept whole.
  for (const [{ kind }, [start, end]] of times)
    if (kind === "tool" && end - start < 60_000) most = Math.max(most, end - start);
  const places = new Map<number, number>();
  let total = 0;
  for (const [index, time] of sorted.entries()) {
    total += Math.min(most, time - (sorted[index - 1] ?? time));
    places.set(time, total);
  }
  return (time) => (places.get(time) ?? 0) / (total || 1);
}

/** The API hangs all of a run's spans from the run. A workflow's call has its step's name in front of its id, and is put under it. */
function childrenByParent(spans: readonly Span[]): Map<string | null, Span[]> {
  const steps = new Map(
    spans.filter(({ kind }) => kind === "step").map((step) => [`${step.parent_id} ${step.name}`, step.id]),
  );
  return Map.groupBy(spans, (span) => {
    const step = attributesOf(span).call_id?.split(".")[0];
    return steps.get(`${span.parent_id} ${step}`) ?? span.parent_id;
  });
}

/** A trace as the rows of a tree, each before those below it. */
export function layOut(spans: readonly Span[]): Row[] {
  const now = Date.now();
  const times = new Map(
    spans.map((span): [Span, [number, number]] => {
      const start = Date.parse(span.started_at);
      return [span, [start, span.duration_ms === null ? Math.max(now, start) : start + span.duration_ms]];
    }),
  );
  const place = timeScale(times);
  const children = childrenByParent(spans);
  const rows: Row[] = [];
  const addBelow = (parent: string | null, depth: number): void => {
    for (const span of children.get(parent) ?? []) {
      // A message has no length. The child that it started stands in its place.
      if (span.kind === "message") {
        addBelow(span.id, depth);
        continue;
      }
      const [start, end] = times.get(span) ?? [now, now];
      const row = {
        key: keyOf(span, start),
        span,
        title: titleOf(span),
        depth,
        size: 0,
        from: place(start),
        to: place(end),
      };
      const before = rows.push(row);
      addBelow(span.id, depth + 1);
      row.size = rows.length - before;
    }
  };
  addBelow(null, 0);
  return rows;
}

function matches({ title, span }: Row, wanted: string): boolean {
  const { text, args, result, outcome, error, cache } = attributesOf(span);
  const marks = [statusOf(span), cache?.miss && "cache miss"];
  // A cancelled call's result also starts with this word.
  if (wanted === "error") return statusOf(span) === "error";
  return [title, span.name, text, args, result, outcome, error?.message, ...marks]
    .join("\n")
    .toLowerCase()
    .includes(wanted);
}

/** With a search, the rows that match. Without, all but those below a folded one. */
export function shownRows(rows: readonly Row[], search: string, folded: ReadonlySet<string>): Row[] {
  if (search) return rows.filter((row) => matches(row, search.toLowerCase()));
  let next = 0;
  return rows.filter(({ key, size }, index) => {
    if (index < next) return false;
    next = index + 1 + (folded.has(key) ? size : 0);
    return true;
  });
}
