import type { Feature } from "../../runtime/ports/feature.ts";
import { backtestJob, continueBacktests } from "./run.ts";
import { backtestsMigration, eraseChanges, exportedChanges } from "./store.ts";

export const backtests: Feature = {
  migrations: [backtestsMigration],
  backup: { leaves: { backtests: ["backtests", "backtest_changes"] } },
  jobs: [backtestJob],
  cron: [{ name: "backtests", calls: 7, run: continueBacktests }],
  userData: { backtest_changes: exportedChanges },
  // A user's erasure comes here too, once for each of their tasks.
  eraseTask: eraseChanges,
};
