import type { Feature } from "../../runtime/ports/feature.ts";
import { continueTaskErasures } from "../../runtime/tasks/erase.ts";
import { continueErasures } from "./erasure.ts";
import { pruneTasks } from "./retention.ts";

export const privacy: Feature = {
  cron: [
    { name: "task erasures", calls: 4, rounds: 40, lanes: 1, run: continueTaskErasures },
    { name: "user erasures", calls: 14, rounds: 100, isSpread: true, run: continueErasures },
    { name: "retention", calls: 5, rounds: 60, lanes: 1, isSpread: true, run: pruneTasks },
  ],
};
