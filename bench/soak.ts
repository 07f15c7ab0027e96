// The soak scenario at full size.

import { LIMITS, type Limit } from "../harness/platform-limits.ts";
import { runSoak } from "../harness/scenarios/soak/index.ts";
import { bundle } from "../harness/workerd.ts";
import { randomHex } from "../src/lib/random.ts";
import { type Suite, verdict } from "./common/suite.ts";

export const soak: Suite = async ({ seed = randomHex(4), tasks = "10000" }) => {
  console.log(`Seed ${seed}. --seed ${seed} repeats it.\n`);
  const built = await bundle("harness/workers/faulty.ts");
  const { violations, endings, children, injected, exercised, peaks } = await runSoak(built, seed, {
    tasks: Number(tasks),
    kills: 9,
    lostAlarms: 0.005,
  });
  for (const [check, cases] of Object.entries(violations))
    for (const found of cases.slice(0, 5)) console.error(`Seed ${seed}. ${check}: ${found}`);
  const counted = ([Measure, count]: [string, number]): Record<string, string> => ({ Measure, Count: String(count) });
  return [
    ...Object.entries({ ...injected, ...exercised, ...endings, children }).map(counted),
    ...Object.entries(violations).map(([check, { length }]) => ({
      ...counted([check, length]),
      Target: verdict("0", length === 0),
    })),
    ...Object.entries(peaks).map(([limit, { count }]) => ({
      ...counted([`Most ${limit}`, count]),
      Target: `at most ${LIMITS[limit as Limit]}`,
    })),
  ];
};
