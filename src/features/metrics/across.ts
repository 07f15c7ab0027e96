// What the spans of many tasks come to. They are counted as their runs end, so a report reads no span.

import type { z } from "zod";
import type { acrossSchema, toolMetricsSchema } from "../../definitions/api/metrics.ts";
import type { Counters } from "../../lib/db/counters.ts";
import { parseCause } from "../../runtime/views/causes.ts";
import { labelled, percentile } from "./counters.ts";

const MOST_CAUSES = 50;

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
