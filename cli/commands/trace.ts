import type { Span } from "../../client/index.ts";
import { inTraceOrder } from "../../src/definitions/api/span-order.ts";
import { isObject } from "../../src/lib/json.ts";
import { preview } from "../../src/lib/text.ts";
import { defineCommand, EXIT } from "../common/command.ts";
import { table } from "../common/terminal.ts";

const BAR_COLUMNS = 30;

function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

function remark({ status, attributes: { usage, cost_usd, error, outcome, action, stop_reason } }: Span): string {
  const tokens = isObject(usage) && `${usage.input_tokens} in, ${usage.output_tokens} out`;
  const cost = typeof cost_usd === "number" && `$${cost_usd.toFixed(6)}`;
  const why = isObject(error) ? error.code : (error ?? stop_reason ?? action ?? (outcome !== "ok" && outcome));
  return preview([...new Set([status !== "ok" && status, why, tokens, cost])].filter(Boolean).join(", "), 60);
}

/** Each span under its parent, in order of start. An open one reaches to now. */
function waterfall(spans: Span[], now: number): string {
  const startOf = (span: Span): number => Date.parse(span.started_at);
  const endOf = (span: Span): number => (span.ended_at ? Date.parse(span.ended_at) : Math.max(now, startOf(span)));
  const sorted = spans.toSorted((a, b) => startOf(a) - startOf(b));
  const first = sorted[0] ? startOf(sorted[0]) : now;
  const scale = BAR_COLUMNS / spans.reduce((longest, span) => Math.max(longest, endOf(span) - first), 1);
  const ids = new Set(spans.map(({ id }) => id));
  const below = Map.groupBy(sorted, ({ parent_id }) => (parent_id !== null && ids.has(parent_id) ? parent_id : null));

  const rows = (parent: string | null, indent: string): string[][] =>
    (below.get(parent) ?? []).flatMap((span) => {
      const from = Math.min(Math.floor((startOf(span) - first) * scale), BAR_COLUMNS - 1);
      const to = Math.max(Math.round((endOf(span) - first) * scale), from + 1);
      const bar = (" ".repeat(from) + (span.kind === "wait" ? "░" : "█").repeat(to - from)).padEnd(BAR_COLUMNS);
      const took = duration(endOf(span) - startOf(span)).padStart(7);
      return [
        [`${indent}${span.kind} ${preview(span.name, 32)}`, `|${bar}|`, took, remark(span)],
        ...rows(span.id, `${indent}  `),
      ];
    });
  return table(rows(null, ""));
}

export const command = defineCommand({
  summary: "Show where a task's time and tokens went, as a waterfall",
  usage: ["trace TASK"],
  arity: [1, 1],
  options: {},
  async run({ args: [id = ""], connect, report }) {
    const read: Span[] = [];
    for await (const page of connect().tasks.tracePages(id)) read.push(...page.spans);
    const spans = inTraceOrder(read);
    report(spans, waterfall(spans, Date.now()) || "No spans yet.");
    return EXIT.ok;
  },
});
