import { z } from "zod";
import type { Feature } from "../../runtime/ports/feature.ts";
import { closeSpotChecks, spotCheckJob } from "./job.ts";
import { listSpotChecks, spotCheckViewSchema } from "./lists.ts";
import { eraseSpotChecks, spotChecksMigration, spotReleasesMigration } from "./store.ts";

export const spotChecks: Feature = {
  migrations: [spotChecksMigration, spotReleasesMigration],
  backup: { leaves: { "spot checks": ["spot_checks", "spot_check_spend", "spot_check_releases"] } },
  jobs: [spotCheckJob],
  cron: [{ name: "spot checks", calls: 21, rounds: 5, run: closeSpotChecks }],
  userData: {
    spot_checks: {
      schema: z.array(spotCheckViewSchema),
      list: ({ db }, { tenant, user }, page) => listSpotChecks(db, tenant, { ...page, user }),
    },
  },
  eraseTask: eraseSpotChecks,
};
