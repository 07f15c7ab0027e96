// The rows that a ten-step task writes to D1: as it is, without search, and in another checkout.
import { join } from "node:path";
import { bundle, bundleWhole } from "../../harness/workerd.ts";
import { billedFor } from "../common/billed-tasks.ts";
import { type Row, type SuiteOptions, verdict } from "../common/suite.ts";

const LOAD = { tasks: 200, steps: 10 };

export async function taskWrites({ against }: SuiteOptions): Promise<Row[]> {
  const rowsOf = async (entry: string, build = bundle, stepMs = 0): Promise<number> =>
    (await billedFor(await build(entry), { ...LOAD, stepMs })).counts.d1Writes / LOAD.tasks;
  const [whole, without] = [
    await rowsOf("bench/workers/billed.ts"),
    await rowsOf("bench/workers/billed-without-search.ts"),
  ];
  const row = (name: string, its: number, now: number, most: number): Row => ({
    "Compared with": name,
    "Its rows": its.toFixed(1),
    "Rows now": now.toFixed(1),
    Ratio: (now / its).toFixed(2),
    Target: verdict(`At most ${most.toFixed(2)}`, now / its <= most),
  });
  const rows = [row("Without search", without, whole, 4 / 3)];
  if (against === undefined) return rows;
  const [own, other] = ["bench/workers/billed.ts", join(against, "bench/workers/billed.ts")] as const;
  return [
    ...rows,
    row("The other checkout", await rowsOf(other, bundleWhole), whole, 0.5),
    row("The same, with steps of 2 s", await rowsOf(other, bundleWhole, 2000), await rowsOf(own, bundle, 2000), 0.5),
  ];
}
