import type { Feature } from "../../runtime/ports/feature.ts";
import { continueTaskErasures } from "../../runtime/tasks/erase.ts";
import { continueErasures } from "./erasure.ts";
import { pruneTasks } from "./retention.ts";

export const privacy: Feature = {
  cron: [
    { name: "task erasures", calls: 4, run: continueTaskErasures },
    { name: "user erasures", calls: 25, run: continueErasures },
    { name: "retention", calls: 5, run: pruneTasks },
  ],
};
