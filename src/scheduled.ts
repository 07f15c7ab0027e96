import { tryEach } from "./common/try-each.ts";
import { pruneAttempts } from "./doors/repeats.ts";
import { checkTrials } from "./evals/trials.ts";
import { fillEmbeddings } from "./memory/backfill.ts";
import { consolidateDue } from "./memory/consolidate.ts";
import { continueErasures } from "./memory/erasure.ts";
import { rebuildIndex } from "./memory/search-index.ts";
import type { Services } from "./services.ts";
import { sweep } from "./tasks/sweep.ts";
import { pruneSpans, pruneTasks } from "./traces/retention.ts";
import { pruneDeliveries } from "./webhooks/deliveries.ts";
import { fireSchedules } from "./webhooks/schedules.ts";
import { pruneCache } from "./workflows/cache.ts";

/** What the cron does each minute. Each duty does a bounded amount, and leaves the rest for the next minute. */
const DUTIES: ((services: Services) => Promise<void>)[] = [
  sweep,
  fireSchedules,
  ({ db, settings }) => pruneDeliveries(db, settings.retention.traceDays),
  ({ db }) => pruneAttempts(db),
  continueErasures,
  rebuildIndex,
  fillEmbeddings,
  consolidateDue,
  checkTrials,
  pruneSpans,
  pruneTasks,
  ({ db }) => pruneCache(db),
];

/** One duty's failure stops no other, and still fails the invocation, so that it shows in the Worker's logs. */
export async function runDuties(services: Services): Promise<void> {
  await tryEach(DUTIES, (duty) => duty(services));
}
