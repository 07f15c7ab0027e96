// What the spans of many tasks come to. They are counted as their runs end, so a report reads no span.

import { z } from "zod";
import type { Counters } from "../../lib/db/counters.ts";
import { CAUSE_KINDS, parseCause } from "../../runtime/views/causes.ts";
import { labelled, percentile } from "./counters.ts";

const MOST_CAUSES = 50;

export const toolMetricsSchema = z.object({
  tool: z.string(),
  calls: z.int().meta({ description: "Those that were sent. Retries are part of their call" }),
  errors: z.int(),
  error_rate: z.number(),
  latency_ms_p50: z.number().nullable(),
  latency_ms_p95: z.number().nullable(),
});

const causeSchema = z.object({
  cause: z.string().meta({ description: "For GET /v1/tasks?cause= and GET /v1/spans?cause=" }),
  kind: z.enum(CAUSE_KINDS),
  name: z.string().meta({ description: "The run's status, the tool or the model" }),
  code: z.string(),
  count: z.int(),
});

export const acrossSchema = z.object({
  tools: z.array(toolMetricsSchema).meta({ description: "Most errors first" }),
  failures: z.array(causeSchema).meta({ description: "Commonest first" }),
  cache_misses: z.array(causeSchema),
});

export function toolsFrom(counters: Counters): z.infer<typeof toolMetricsSchema>[] {
  const failed = new Map(labelled(counters, "failed"));
  const times = Map.groupBy(labelled(counters, "took"), ([label]) => label.slice(label.indexOf(" ") + 1));
  return labelled(counters, "sent")
    .map(([tool, calls]) => {
      const errors = Math.min(calls, failed.get(tool) ?? 0);
      const own = times.get(tool) ?? [];
      return {
        tool,
        calls,
        errors,
        error_rate: errors / calls,
        latency_ms_p50: percentile(own, 50),
        latency_ms_p95: percentile(own, 95),
      };
    })
    .sort((a, b) => b.errors - a.errors || b.calls - a.calls || (a.tool < b.tool ? -1 : 1));
}

export function acrossFrom(counters: Counters): z.infer<typeof acrossSchema> {
  const causes = labelled(counters, "cause")
    .sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1))
    .map(([cause, count]) => ({ cause, ...parseCause(cause), count }));
  const commonest = (isMiss: boolean): typeof causes =>
    causes.filter(({ kind }) => (kind === "cache") === isMiss).slice(0, MOST_CAUSES);
  return { tools: toolsFrom(counters), failures: commonest(false), cache_misses: commonest(true) };
}
