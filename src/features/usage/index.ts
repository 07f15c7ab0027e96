import { z } from "zod";
import { usageRowSchema } from "../../definitions/api/usage.ts";
import { sql } from "../../lib/db/database.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import { usageReport } from "./report.ts";
import { eraseUsage, expireUsage, recordUsage, usageMigration } from "./store.ts";

export const usage: Feature = {
  migrations: [usageMigration],
  backup: { leaves: { usage: ["usage_days", "usage_users", "usage_cursors"] } },
  recordEvents: recordUsage,
  userData: {
    usage: {
      schema: z.array(usageRowSchema),
      list: ({ shards }, { tenant, user }, page) =>
        usageReport(shards, tenant, { ...page, user, group_by: "day", since: "0000", until: "9999" }),
    },
  },
  eraseTask: (id) => [sql`DELETE FROM usage_cursors WHERE task_id = ${id}`],
  eraseUser: eraseUsage,
  prune: ({ settings }) => expireUsage(settings.retention.taskDays),
};
