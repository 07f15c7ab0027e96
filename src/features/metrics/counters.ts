// A run as named numbers that can be added to a day's, and taken away again. A name is one of `SUMS`, or a family and
// a label, as in `tool:refund`.

import type { Counters } from "../../lib/db/counters.ts";
import type { RunSummary } from "../../runtime/views/run-counters.ts";
import type { RunMetrics } from "./metrics.ts";
import { metricsOf, sumsOf } from "./metrics.ts";

type Family = "cost" | "latency" | "ending" | "tool" | "model" | "rule" | "sent" | "failed" | "took" | "cause";

/** A name goes into a JSON path, and a model can put anything in a tool's name. */
function nameOf(family: Family, label: string | number): string {
  return `${family}:${encodeURIComponent(String(label).toWellFormed())}`;
}

/** Two significant digits keep a day's histogram small however many runs it has. */
function bucketOf(value: number): number {
  return Number(value.toPrecision(2));
}

export function countersOf(run: RunSummary): Counters {
  const counters: Counters = { ...sumsOf(run), [nameOf("latency", bucketOf(run.latency_ms))]: 1 };
  if (run.cost_usd !== null) counters[nameOf("cost", bucketOf(run.cost_usd))] = 1;
  if (run.status !== "completed") counters[nameOf("ending", `${run.status} ${run.reason ?? ""}`)] = 1;
  for (const [tool, count] of run.tool_errors) counters[nameOf("tool", tool)] = count;
  for (const [label, count] of run.broken_rules) counters[nameOf("rule", label)] = count;
  for (const [name, count] of Object.entries(run.traced ?? {})) {
    const [family, ...label] = name.split(":");
    counters[nameOf(family as Family, label.join(":"))] = count;
  }
  // In whole billionths of a dollar, so that taking a run away again leaves exactly nothing.
  for (const [model, usd] of run.model_costs) counters[nameOf("model", model)] = Math.round(usd * 1e9);
  return Object.fromEntries(Object.entries(counters).filter(([, count]) => count !== 0));
}

export function labelled(counters: Counters, family: Family): [label: string, count: number][] {
  return Object.entries(counters)
    .filter(([name]) => name.startsWith(`${family}:`))
    .map(([name, count]) => [decodeURIComponent(name.slice(family.length + 1)), count]);
}

/** By nearest rank. Each label begins with its bucket's value. */
export function percentile(histogram: [label: string, count: number][], percent: number): number | null {
  const buckets = histogram
    .map(([label, count]) => [Number.parseFloat(label), count] as const)
    .sort(([a], [b]) => a - b);
  let rank = Math.ceil((percent * buckets.reduce((sum, [, count]) => sum + count, 0)) / 100);
  for (const [value, count] of buckets) {
    rank -= count;
    if (rank <= 0) return value;
  }
  return null;
}

export function metricsFrom(counters: Counters): RunMetrics {
  const p95 = (family: Family): number | null => percentile(labelled(counters, family), 95);
  return metricsOf({ ...counters, cost_usd_p95: p95("cost"), latency_ms_p95: p95("latency") });
}
