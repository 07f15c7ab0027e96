import type { Statement } from "../../lib/db/database.ts";
import type { Services } from "./services.ts";

/** Work for every minute. It does a bounded amount, and leaves the rest for later. */
export interface CronJob {
  name: string;
  /** The most D1 calls that one round makes. */
  calls: number;
  /** Gives true if there is more to do, and then gets another round, up to `rounds` in a minute. */
  run(services: Services): Promise<unknown>;
  rounds?: number;
  /** Gives a row if there may be work. Those of all jobs are asked in one call. */
  isDue?(services: Services): Statement;
}

export interface Turn {
  name: string;
  round: number;
}

export interface TurnsLeft {
  turns: Turn[];
  failures: string[];
}
