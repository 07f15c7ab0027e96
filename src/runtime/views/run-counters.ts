// What a run comes to, in numbers. Live metrics and evals both count with this fold, so they mean the same.
import type { Recorded, RecordedOf } from "../../core/journal/events.ts";
import type { Totals } from "../../core/journal/team.ts";
import { claimsOf } from "../../core/provenance/claims.ts";
import { isObject } from "../../lib/json.ts";
import { preview } from "../../lib/text.ts";
import { causeId, causeOf, toolName, wasSent } from "./causes.ts";
import { RULE_CHARS, type SpanRecord } from "./spans.ts";

/** For each list of a run. A model can invent any number of tool names. */
const MAX_LABELS = 10;
const MAX_TRACED = 200;

export const COUNTS = [
  "latency_ms",
  "steps",
  "input_tokens",
  "cached_tokens",
  "calls",
  "refused_calls",
  "errors",
  "reviews",
  "review_rounds",
  "review_issues",
  "met_issues",
  "figures",
  "cited_figures",
  "claims",
  "verified_claims",
  "escalated",
] as const;
export type Counts = Record<(typeof COUNTS)[number], number>;

export interface Summary extends Counts {
  status: string;
  /** The stop reason, or the error's code. */
  reason: string | null;
  /** Null when some tokens had no price. */
  cost_usd: number | null;
  tool_errors: [tool: string, count: number][];
  /** A label is the JSON of the tool or null, the rule and its effect. */
  broken_rules: [label: string, count: number][];
  /** What the task's own calls cost, without its children's. */
  model_costs: [model: string, cost_usd: number][];
}

export interface RunSummary extends Summary {
  run: number;
  seq: number;
  version: number | null;
  release?: string;
  traced?: RunCounters["traced"];
  ended_at: number;
}

/** The fold's state. The outbox stores it beside its cursor, so no event is read twice. */
export interface RunCounters {
  run: number;
  version: number | null;
  release?: string;
  /** What its spans come to: calls `sent`, those that `failed`, how long they `took`, and each `cause`. */
  traced?: Record<string, number>;
  sums: Omit<Summary, "status" | "reason">;
  /** The time that the run has spent at rest, and since when it rests now. */
  rested_ms: number;
  resting_since: number | null;
  /** Each child's usage at its latest report. */
  children: Record<string, Totals>;
  /** By call: the number of claims that it checks, or null for other work that is not a tool. */
  work: Record<string, number | null>;
}

export const COUNTED_EVENTS = [
  "run.started",
  "run.waiting",
  "run.resumed",
  "run.completed",
  "run.stopped",
  "run.failed",
  "run.cancelled",
  "model.replied",
  "model.failed",
  "model.helped",
  "model.escalated",
  "rules.broken",
  "answer.referred",
  "task.scheduled",
  "tool.started",
  "tool.failed",
  "tool.finished",
  "pending.settled",
  "child.reported",
  "flow.calls_opened",
  "flow.item_ended",
] as const satisfies Recorded["type"][];

export function newRunCounters(run: number = 0, children: RunCounters["children"] = {}): RunCounters {
  const counts = Object.fromEntries(COUNTS.map((name) => [name, 0])) as Counts;
  const sums = { ...counts, cost_usd: 0, tool_errors: [], broken_rules: [], model_costs: [] };
  return {
    run,
    version: null,
    release: undefined,
    traced: undefined,
    sums,
    rested_ms: 0,
    resting_since: null,
    children,
    work: {},
  };
}

/** Counters that an earlier version stored lack the sums that were added since. */
export function withAllSums(stored: RunCounters): RunCounters {
  return { ...stored, sums: { ...newRunCounters().sums, ...stored.sums } };
}

function charge(
  { sums }: RunCounters,
  usage: Pick<Totals, "input_tokens" | "cached_tokens">,
  cost: number | null,
): void {
  sums.input_tokens += usage.input_tokens;
  sums.cached_tokens += usage.cached_tokens;
  if (cost === null && usage.input_tokens > 0) sums.cost_usd = null;
  else if (sums.cost_usd !== null) sums.cost_usd += cost ?? 0;
}

function add(list: [string, number][], label: string, amount: number): void {
  const known = list.find(([each]) => each === label);
  if (known) known[1] += amount;
  else if (list.length < MAX_LABELS) list.push([label, amount]);
}

function wake(counters: RunCounters, at: number): void {
  counters.rested_ms += at - (counters.resting_since ?? at);
  counters.resting_since = null;
}

function countCall({ sums, work }: RunCounters, { call, tool, outcome, value }: RecordedOf<"tool.finished">): void {
  const claims = work[call];
  if (claims !== undefined) {
    delete work[call];
    if (claims === null || !isObject(value) || !Array.isArray(value.issues)) return;
    sums.claims += claims;
    sums.verified_claims += claims - value.issues.length;
    return;
  }
  sums.calls += 1;
  if (outcome === "refused") sums.refused_calls += 1;
  if (outcome !== "refused" && outcome !== "error" && outcome !== "unknown") return;
  sums.errors += 1;
  add(sums.tool_errors, preview(tool, 128), 1);
}

function countReport(counters: RunCounters, { child, report }: RecordedOf<"child.reported">): void {
  const more = (field: keyof Totals): number => report.usage[field] - (counters.children[child]?.[field] ?? 0);
  const usage = { input_tokens: more("input_tokens"), cached_tokens: more("cached_tokens") };
  charge(counters, usage, report.unpriced ? null : more("cost_usd"));
  counters.children[child] = report.usage;
  if (report.status === "failed") counters.sums.errors += 1;
}

/** Ten steps from each power of ten to the next, so that a tool's histogram stays small. */
function stepAbove(ms: number): number {
  return ms < 1 ? 0 : Number((10 ** (Math.ceil(10 * Math.log10(ms) - 1e-9) / 10)).toPrecision(2));
}

function countSpan(counters: RunCounters, span: SpanRecord): void {
  const [cause, tool] = [causeOf(span), toolName(span)];
  const labels = [
    ...(cause ? [`cause:${causeId(cause)}`] : []),
    ...(wasSent(span) ? [`sent:${tool}`, `took:${stepAbove((span.end ?? span.start) - span.start)} ${tool}`] : []),
    ...(wasSent(span) && span.status === "error" ? [`failed:${tool}`] : []),
  ];
  counters.traced ??= {};
  const { traced } = counters;
  for (const label of labels)
    if (label in traced || span.kind === "run" || Object.keys(traced).length < MAX_TRACED)
      traced[label] = (traced[label] ?? 0) + 1;
}

/** Applies one event, with its span if it ends one, in place. An event that ends a run gives its summary, and a resumed run gives another. */
export function countEvent(counters: RunCounters, event: Recorded, span?: SpanRecord | null): RunSummary | null {
  if (event.run > counters.run) Object.assign(counters, newRunCounters(event.run, counters.children));
  const { sums } = counters;
  const earlier = counters.traced;
  // A resumed run ends again, and only its last ending counts.
  if (span?.kind === "run") counters.traced = { ...earlier };
  if (span) countSpan(counters, span);
  const { traced } = counters;
  if (span?.kind === "run") counters.traced = earlier;
  switch (event.type) {
    case "run.started":
      [counters.version, counters.release] = [event.version, event.release];
      break;
    case "run.waiting":
      counters.resting_since ??= event.at;
      break;
    case "run.resumed":
    case "pending.settled":
      wake(counters, event.at);
      break;
    case "model.replied":
    case "model.failed":
    case "model.helped":
      // Memory is written after a run, and often during the next.
      if (event.purpose === "memory") break;
      charge(counters, event.usage, event.cost_usd);
      if (event.cost_usd) add(sums.model_costs, event.model, event.cost_usd);
      if (event.type === "model.replied" && event.purpose === "step") sums.steps += 1;
      if (event.type === "model.failed" && event.error.code !== "abandoned") sums.errors += 1;
      break;
    case "rules.broken":
      for (const { rule, effect } of event.rules)
        add(sums.broken_rules, JSON.stringify([event.tool ?? null, preview(rule, RULE_CHARS), effect]), 1);
      break;
    case "task.scheduled":
      [counters.resting_since, counters.work[event.call]] = [event.at, null];
      break;
    case "answer.referred":
      counters.work[event.call] = null;
      break;
    case "model.escalated":
      sums.escalated = 1;
      break;
    case "tool.started":
      if (sums.cost_usd !== null) sums.cost_usd += event.cost_usd ?? 0;
      break;
    case "tool.failed":
      sums.errors += 1;
      break;
    case "tool.finished":
      countCall(counters, event);
      break;
    case "child.reported":
      if (event.report.status !== "waiting") wake(counters, event.at);
      countReport(counters, event);
      break;
    case "flow.calls_opened":
      for (const { id, work } of event.calls)
        if (work.kind !== "tool") counters.work[id] = work.kind === "sources" ? claimsOf(work.output).length : null;
      break;
    case "flow.item_ended": {
      const { review, figures = 0, cited = 0 } = ("output" in event.result && event.result.findings) || {};
      if (review) [sums.reviews, sums.review_rounds] = [sums.reviews + 1, sums.review_rounds + review.rounds];
      sums.review_issues += review?.issues ?? 0;
      sums.met_issues += review?.met ?? 0;
      sums.figures += figures;
      sums.cited_figures += cited;
      break;
    }
    case "run.completed":
    case "run.stopped":
    case "run.failed":
    case "run.cancelled":
      wake(counters, event.at);
      counters.resting_since = event.at;
      return {
        ...structuredClone(sums),
        latency_ms: event.at - event.since - counters.rested_ms,
        status: event.type.slice("run.".length),
        reason: event.type === "run.stopped" ? event.reason : event.type === "run.failed" ? event.error.code : null,
        run: event.run,
        seq: event.seq,
        version: counters.version,
        release: counters.release,
        traced,
        ended_at: event.at,
      };
  }
  return null;
}
