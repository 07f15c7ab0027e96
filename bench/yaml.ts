// How the time to read a YAML file grows with its keys and its aliases, and how soon an alias bomb is refused.
import { parseDefinition } from "../src/definitions/files/definition.ts";
import { median, type Row, type SuiteOptions, verdict } from "./common/suite.ts";

/** Linear growth gives 10, and quadratic growth 100. */
const TARGET = 20;

const lines = (count: number, line: (n: number) => string): string =>
  Array.from({ length: count }, (_, n) => line(n)).join("\n");

const FILES: Record<string, [small: number, file: (count: number) => string]> = {
  "Keys of a mock": [2000, (count) => `tool_mocks:\n  find:\n${lines(count, (n) => `    key${n}: ${n}`)}`],
  "Cases with graders: *g": [
    500,
    (count) => `- graders: &g [{ must_call: a }]\n${lines(count, (n) => `- { input: q${n}, graders: *g }`)}`,
  ],
  "Aliases that double": [10, (count) => `a0: &a0 x\n${lines(count, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)}`],
};

export async function yaml({ rounds = 9 }: SuiteOptions): Promise<Row[]> {
  const measure = (text: string): { ms: number; shown: string } => {
    const { ok } = parseDefinition(text, "yaml");
    const ms = median(
      Array.from({ length: rounds }, () => {
        const start = performance.now();
        parseDefinition(text, "yaml");
        return performance.now() - start;
      }),
    );
    return { ms, shown: `${ok ? "read" : "refused"} in ${ms.toFixed(1)} ms` };
  };
  return Object.entries(FILES).map(([name, [count, file]]) => {
    const [large, small] = [measure(file(10 * count)), measure(file(count))];
    return {
      File: name,
      Small: `${count}: ${small.shown}`,
      Large: `${10 * count}: ${large.shown}`,
      Ratio: (large.ms / small.ms).toFixed(1),
      Target: verdict(`at most ${TARGET}`, large.ms / small.ms <= TARGET),
    };
  });
}
