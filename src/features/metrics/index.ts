import type { Feature } from "../../runtime/ports/feature.ts";
import { feedbackJob } from "./feedback.ts";
import { runsMigration } from "./migrations.ts";
import { eraseRuns, writeRun } from "./runs.ts";

export const metrics: Feature = {
  migrations: [runsMigration],
  backup: { leaves: { metrics: ["runs", "run_totals"] } },
  jobs: [feedbackJob],
  recordRun: writeRun,
  eraseTask: eraseRuns,
};
