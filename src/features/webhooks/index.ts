import type { Feature } from "../../runtime/ports/feature.ts";
import { eraseDeliveries, eraseUserDeliveries, pruneDeliveries } from "./deliveries.ts";
import { exportedDeliveries } from "./export.ts";
import { announceIfListened, WEBHOOK_JOBS } from "./jobs.ts";
import { webhooksMigration } from "./migrations.ts";
import { pruneRequestKeys } from "./request-keys.ts";
import { countFromNow, fireSchedules } from "./schedules.ts";

export const webhooks: Feature = {
  migrations: [webhooksMigration],
  backup: {
    leaves: { "the log of deliveries": ["deliveries"] },
    scratch: ["schedules", "door_requests"],
    onRestore: (tenant) => [countFromNow(tenant)],
  },
  jobs: WEBHOOK_JOBS,
  conditionalJob: announceIfListened,
  cron: [
    fireSchedules,
    ({ db, settings }) => pruneDeliveries(db, settings.retention.traceDays),
    ({ db }) => pruneRequestKeys(db),
  ],
  userData: { deliveries: exportedDeliveries },
  eraseTask: eraseDeliveries,
  eraseUser: ({ tenant, user }) => [eraseUserDeliveries(tenant, user)],
};
