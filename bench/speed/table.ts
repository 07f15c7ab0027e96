import { median, type Row, verdict } from "../common/suite.ts";
import { MAX_STEPS } from "./agent.ts";
import type { Contender } from "./contender.ts";
import { floor } from "./floor.ts";
import { reins } from "./reins.ts";
import { AT_ONCE, LONG_REPLY_TOKENS, type Metrics, STEPS } from "./round.ts";

interface Measure {
  key: keyof Metrics;
  title: string;
  digits: number;
  /** The verdicts, from the medians of the floor, Reins and each peer. */
  judge?(base: number, ours: number, peers: number[]): string[];
}

const AHEAD = "ahead of each peer";

const MEASURES: Measure[] = [
  {
    key: "stepMs",
    title: "Step, ms",
    digits: 2,
    judge: (base, ours, peers) => [
      verdict("at most 1.3", ours / base <= 1.3),
      ...(peers.length > 0 ? [verdict(AHEAD, ours < Math.min(...peers))] : []),
    ],
  },
  {
    key: "tasksPerSecond",
    title: `Tasks a second, ${AT_ONCE} at once`,
    digits: 1,
    judge: (base, ours, peers) => [
      verdict("at least 0.7", ours / base >= 0.7),
      ...(peers.length > 0 ? [verdict(AHEAD, ours > Math.max(...peers))] : []),
    ],
  },
  {
    key: "storedMb",
    title: `Stored for ${MAX_STEPS} steps, MB`,
    digits: 2,
    judge: (base, ours) => [verdict("at most 1.5", ours / base <= 1.5)],
  },
  {
    key: "startMs",
    title: "POST to first model request, ms",
    digits: 1,
    judge: (base, ours) => [verdict("at most 1.5", ours / base <= 1.5)],
  },
  { key: "tokenDelayMs", title: "Delay of a streamed token, ms", digits: 2 },
  { key: "longReplyMs", title: `A reply of ${LONG_REPLY_TOKENS.toLocaleString("en")} tokens, ms`, digits: 0 },
  { key: "promptTokens", title: `Prompt at step ${STEPS}, tokens`, digits: 0 },
];

/** The medians over the rounds, with Reins's ratio to the floor and the verdicts. */
export function speedTable(rounds: Map<Contender, Metrics>[], peers: Contender[], others: Contender[] = []): Row[] {
  return MEASURES.map(({ key, title, digits, judge }) => {
    const values = (contender: Contender): number[] => rounds.flatMap((round) => round.get(contender)?.[key] ?? []);
    const middle = (contender: Contender): number => median(values(contender));
    const ratios = values(reins).map((value, round) => value / (values(floor)[round] ?? Number.NaN));
    return {
      Measure: title,
      ...Object.fromEntries(
        [floor, reins, ...others, ...peers].map((each) => [each.name, middle(each).toFixed(digits)]),
      ),
      "Reins to floor": (middle(reins) / middle(floor)).toFixed(2),
      "By round": ratios.map((ratio) => ratio.toFixed(2)).join(", "),
      Target: judge?.(middle(floor), middle(reins), peers.map(middle)).join("; ") ?? "",
    };
  });
}
