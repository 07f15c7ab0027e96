import type { Feature } from "../../runtime/ports/feature.ts";
import { feedbackJob } from "./feedback.ts";
import { recentMigration, runsMigration } from "./migrations.ts";
import { eraseRuns, pruneRecent, writeRefusal, writeRun } from "./runs.ts";

export const metrics: Feature = {
  migrations: [runsMigration, recentMigration],
  backup: { leaves: { metrics: ["runs", "run_totals", "recent_totals"] } },
  jobs: [feedbackJob],
  recordRun: writeRun,
  recordRefusal: writeRefusal,
  prune: () => [pruneRecent()],
  eraseTask: eraseRuns,
};
