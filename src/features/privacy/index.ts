import { sql } from "../../lib/db/database.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import { repeatErasures } from "../../runtime/store/task-erasures.ts";
import { continueTaskErasures } from "../../runtime/tasks/erase.ts";
import { continueErasures } from "./erasure.ts";
import { pruneTasks } from "./retention.ts";

export const privacy: Feature = {
  cron: [
    { name: "task erasures", calls: 4, rounds: 40, lanes: 1, run: continueTaskErasures },
    {
      name: "hidden tasks",
      calls: 2,
      isSpread: true,
      isDue: () => sql`SELECT 1 FROM task_erasures LIMIT 1`,
      run: ({ shards }, db) => repeatErasures(shards, db),
    },
    { name: "user erasures", calls: 14, rounds: 100, isSpread: true, run: continueErasures },
    { name: "retention", calls: 5, rounds: 60, lanes: 1, isSpread: true, run: pruneTasks },
  ],
};
