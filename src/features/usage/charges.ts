import type { Recorded } from "../../core/journal/events.ts";
import type { Usage } from "../../core/journal/messages.ts";
import type { Stretch } from "../../runtime/ports/feature.ts";

/** Money is in whole billionths of a dollar, so that sums are exact. `model_runs` counts a run once for each model that took its steps. */
export const AMOUNTS = [
  "runs",
  "model_runs",
  "input_tokens",
  "cached_tokens",
  "output_tokens",
  "billionths",
  "unpriced_tokens",
] as const;
export type Amounts = Record<(typeof AMOUNTS)[number], number>;

export type Purpose =
  "agent" | "tool" | "eval" | "memory" | "embedding" | "rerank" | "judge" | "consolidation" | "search";

export interface Charge extends Partial<Amounts> {
  /** The event that it comes from. */
  seq: number;
  at: number;
  model: string;
  purpose: Purpose;
}

export function amountsOf(
  { input_tokens, cached_tokens, output_tokens }: Usage,
  cost_usd: number | null,
): Partial<Amounts> {
  const priced =
    cost_usd === null ? { unpriced_tokens: input_tokens + output_tokens } : { billionths: Math.round(cost_usd * 1e9) };
  return { input_tokens, cached_tokens, output_tokens, ...priced };
}

/** The models that had answered in this reply's run before it, each after the run's number. */
function modelsBefore({ state, journal }: Stretch, { run, seq }: Recorded): string[] {
  const models: string[] = [];
  for (const event of journal.ofType(["model.replied"], state.origin_seq)) {
    if (event.seq >= seq) break;
    if (event.run === run) models.push(`${run} ${event.model}`);
  }
  return models;
}

/** The task's own spend, as the fold charges it. A child's is in the child's journal. */
export function chargesIn(stretch: Stretch): Charge[] {
  const own: Purpose = stretch.state.task.trial ? "eval" : "agent";
  const replies = stretch.events.filter((event) => event.type === "model.replied");
  const [reply] = replies;
  const isContinued = reply && !stretch.events.some(({ type, run }) => type === "run.started" && run === reply.run);
  const seen = new Set(isContinued ? modelsBefore(stretch, reply) : []);
  return stretch.events.flatMap((event: Recorded): Charge | [] => {
    const { seq, at, run } = event;
    switch (event.type) {
      case "run.started":
        // In the line of its first reply, so that it needs no row of its own.
        return { seq, at, purpose: own, model: replies.find((each) => each.run === run)?.model ?? "", runs: 1 };
      case "model.replied":
      case "model.failed": {
        const isFirst = event.type === "model.replied" && seen.size < seen.add(`${run} ${event.model}`).size;
        return {
          seq,
          at,
          purpose: own,
          model: event.model,
          model_runs: Number(isFirst),
          ...amountsOf(event.usage, event.cost_usd),
        };
      }
      case "model.helped":
        return { seq, at, purpose: event.purpose, model: event.model, ...amountsOf(event.usage, event.cost_usd) };
      case "tool.started":
        return event.cost_usd
          ? { seq, at, purpose: "tool", model: "", billionths: Math.round(event.cost_usd * 1e9) }
          : [];
      default:
        return [];
    }
  });
}
