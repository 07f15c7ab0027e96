import type { Binding } from "../../lib/db/binding.ts";
import type { Statement } from "../../lib/db/database.ts";
import type { Services } from "./services.ts";

/** Work for every minute. It does a bounded amount, and leaves the rest for later. */
export interface CronJob {
  name: string;
  /** The most D1 calls that one round makes. */
  calls: number;
  /** Gives true if there is more to do, and then gets another round, up to `rounds` in a minute. */
  run(services: Services, db: Binding): Promise<unknown>;
  rounds?: number;
  /** While it has a backlog, up to so many of its rounds run at once, each in an invocation of its own. */
  lanes?: number;
  /** It runs for each database, and not only for `DB`. */
  isSpread?: true;
  /** Gives a row if there may be work. Those of all jobs are asked in one call. */
  isDue?(services: Services): Statement;
}

export interface Turn {
  name: string;
  round: number;
  home?: number;
}

export interface TurnsLeft {
  turns: Turn[];
  failures: string[];
}
