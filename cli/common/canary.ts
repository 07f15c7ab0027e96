import { type CanaryReport, type ReinsClient, ReinsError } from "../../client/index.ts";
import type { LabelAddress } from "../../client/labels.ts";
import { table } from "./terminal.ts";

export function canaryIfAny(client: ReinsClient, address: LabelAddress): Promise<CanaryReport | undefined> {
  return client.labels
    .canary(address)
    .catch((error: unknown) =>
      error instanceof ReinsError && error.code === "not_found" ? undefined : Promise.reject(error),
    );
}

/** Each rate comes with the number that it rests on. */
export function describeSides({ sides }: CanaryReport): string {
  const share = (rate: number | null, size: number): string =>
    rate === null ? "-" : `${Math.floor(rate * 1000 + 1e-6) / 10}% of ${size}`;
  const rows = Object.entries(sides).map(([name, { spot_checks: spots, ...side }]) => [
    name,
    String(side.runs),
    share(side.completion_rate, side.runs),
    side.cost_usd_mean === null ? "-" : `$${side.cost_usd_mean.toFixed(4)}`,
    share(side.feedback_mean, side.feedback_count),
    share(spots.pass_rate, spots.passed + spots.failed),
  ]);
  return table([["SIDE", "RUNS", "COMPLETED", "MEAN COST", "FEEDBACK", "SPOT CHECKS"], ...rows]);
}
