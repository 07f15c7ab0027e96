import type { Feature } from "../../runtime/ports/feature.ts";
import { eraseDeliveries, eraseUserDeliveries, pruneDeliveries } from "./deliveries.ts";
import { exportedDeliveries } from "./export.ts";
import { announceIfListened, WEBHOOK_JOBS } from "./jobs.ts";
import { webhooksMigration } from "./migrations.ts";
import { noticesMigration } from "./notices.ts";
import { pruneRequestKeys } from "./request-keys.ts";
import { countFromNow, fireSchedules } from "./schedules.ts";

export const webhooks: Feature = {
  migrations: [webhooksMigration, noticesMigration],
  backup: {
    leaves: { "the log of deliveries": ["deliveries"] },
    scratch: ["schedules", "door_requests"],
    onRestore: (tenant) => [countFromNow(tenant)],
  },
  jobs: WEBHOOK_JOBS,
  conditionalJob: announceIfListened,
  cron: [{ name: "schedules", calls: 26, rounds: 25, run: fireSchedules }],
  prune: ({ settings }) => [pruneDeliveries(settings.retention.traceDays), pruneRequestKeys()],
  userData: { deliveries: exportedDeliveries },
  eraseTask: eraseDeliveries,
  eraseUser: ({ tenant, user }) => [eraseUserDeliveries(tenant, user)],
};
