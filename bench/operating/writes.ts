// The rows that a ten-step task writes to D1: as it is, without search, and in another checkout.
import { join } from "node:path";
import { bundle } from "../../harness/workerd.ts";
import { billedFor } from "../common/billed-tasks.ts";
import { type Row, type SuiteOptions, verdict } from "../common/suite.ts";

const LOAD = { tasks: 200, steps: 10 };

export async function taskWrites({ against }: SuiteOptions): Promise<Row[]> {
  const rowsOf = async (entry: string): Promise<number> =>
    (await billedFor(await bundle(entry), LOAD)).counts.d1Writes / LOAD.tasks;
  const [whole, without] = [
    await rowsOf("bench/workers/billed.ts"),
    await rowsOf("bench/workers/billed-without-search.ts"),
  ];
  const other = against === undefined ? undefined : await rowsOf(join(against, "bench/workers/billed.ts"));
  const row = (name: string, rows: number, target: string, most: number, ratio: number): Row => ({
    "Compared with": name,
    "Its rows": rows.toFixed(1),
    "Rows now": whole.toFixed(1),
    Ratio: ratio.toFixed(2),
    Target: verdict(target, ratio <= most),
  });
  return [
    row("Without search", without, "At most 1.33", 4 / 3, whole / without),
    ...(other === undefined ? [] : [row("The other checkout", other, "At most 0.5", 0.5, whole / other)]),
  ];
}
