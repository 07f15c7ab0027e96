import type { VNode } from "preact";
import type { CanaryReport } from "../../client/types.ts";
import { compareRates, likelyRange, type Sample } from "../common/chance.ts";
import { count, duration, money, percent } from "../common/format.ts";
import { Meter } from "../ui/meter.tsx";
import { Badge } from "../ui/parts.tsx";
import { Table } from "../ui/table.tsx";

const FEW_RUNS = 30;

type Side = CanaryReport["sides"]["stable"];

interface Measure {
  title: string;
  text(side: Side): string;
  /** For a share of yeses, which can be tested against chance. */
  sample?(side: Side): Sample;
  /** What else the figure rests on, if not all runs. */
  of?(side: Side): number;
}

const MEASURES: Measure[] = [
  { title: "Runs", text: ({ runs }) => count(runs) },
  {
    title: "Completed",
    text: ({ completion_rate }) => percent(completion_rate),
    sample: ({ completion_rate, runs }) => ({ rate: completion_rate, size: runs }),
  },
  {
    title: "Spot checks passed",
    text: ({ spot_checks }) => percent(spot_checks.pass_rate),
    sample: ({ spot_checks: { pass_rate, passed, failed } }) => ({ rate: pass_rate, size: passed + failed }),
  },
  {
    title: "Feedback",
    text: ({ feedback_mean }) => percent(feedback_mean),
    of: ({ feedback_count }) => feedback_count,
  },
  { title: "Mean cost", text: ({ cost_usd_mean }) => money(cost_usd_mean) },
  { title: "p95 latency", text: ({ latency_ms_p95 }) => duration(latency_ms_p95) },
  { title: "Budget refusals", text: ({ budget_refusals }) => count(budget_refusals) },
];

function figure({ text, sample, of }: Measure, side: Side): VNode {
  const own = sample?.(side);
  const [size, range] = [own?.size ?? of?.(side), own && likelyRange(own)];
  const shown = (
    <>
      {text(side)} {Boolean(size) && <span class="dim">of {count(size)}</span>}
    </>
  );
  return range ? <Meter {...range}>{shown}</Meter> : shown;
}

export function Sides({ stable, canary }: CanaryReport["sides"]): VNode {
  const name = ({ title, sample }: Measure): VNode => {
    const verdict = sample && compareRates(sample(stable), sample(canary));
    return (
      <>
        {title}{" "}
        {verdict === "unclear" ? (
          <div class="dim">No clear difference</div>
        ) : (
          verdict && (
            <Badge status={verdict === "higher" ? "ok" : "regressed"}>
              {verdict === "higher" ? "better" : "worse"}
            </Badge>
          )
        )}
      </>
    );
  };
  const fewest = Math.min(stable.runs, canary.runs);
  return (
    <>
      {fewest < FEW_RUNS && (
        <p class="cause warn">
          {fewest === 0
            ? "A side has no runs yet, so there is nothing to compare."
            : `A side has fewer than ${FEW_RUNS} runs, so only a large difference can show.`}
        </p>
      )}
      <Table
        rows={MEASURES}
        keyOf={({ title }) => title}
        columns={[
          ["Since it began", name, "wide whole"],
          ["Stable", (measure) => figure(measure, stable), "number plot"],
          ["Canary", (measure) => figure(measure, canary), "number plot"],
        ]}
      />
    </>
  );
}
