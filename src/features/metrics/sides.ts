import type { z } from "zod";
import type { Address } from "../../adapters/catalog/store.ts";
import { releaseKey, SIDES, type Side } from "../../core/run/release.ts";
import type { Canary } from "../../definitions/api/label.ts";
import type { sideSchema, sidesSchema } from "../../definitions/api/metrics.ts";
import { addUp } from "../../lib/db/counters.ts";
import { sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { liveMetricsFrom } from "./live.ts";
import { spotTotalsFrom } from "./spot-checks.ts";

/** Both sides count only the runs that began while this canary was there, so they cover the same hours. */
export async function compareSides(
  shards: Shards,
  { tenant, kind, name }: Address,
  { label, number, created_at }: Canary,
): Promise<z.infer<typeof sidesSchema>> {
  const subjectOf = (side: Side): string => `${kind}/${name}@${releaseKey({ label, canary: number, side })}`;
  const rows = await shards.gather<{ subject: string; counters: string }>(sql`SELECT subject, counters FROM run_totals
    WHERE tenant = ${tenant} AND day >= ${created_at.slice(0, 10)} AND subject IN (${subjectOf("stable")}, ${subjectOf("canary")})`);
  const [stable, canary] = SIDES.map((side) => {
    const counters = addUp(rows.filter(({ subject }) => subject === subjectOf(side)));
    return { ...liveMetricsFrom(counters, kind === "workflows"), spot_checks: spotTotalsFrom(counters) };
  }) as [z.infer<typeof sideSchema>, z.infer<typeof sideSchema>];
  return { stable, canary };
}
