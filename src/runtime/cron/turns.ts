// The cron's jobs take turns at one budget of D1 calls. A job starts only when the most that it can need is left, so none is
// cut off halfway, and one that has more to do goes to the back of the queue, so none keeps another waiting.

import { countingCalls } from "../../lib/db/call-count.ts";
import { messageOf } from "../../lib/result.ts";
import type { CronJob, Turn, TurnsLeft } from "../ports/cron.ts";
import type { Services } from "../ports/services.ts";

/** The Free plan allows an invocation 50. The rest is for migrations and for calls that are sent again. */
export const CRON_CALLS = 45;

export function cronJobsOf({ features }: Pick<Services, "features">): CronJob[] {
  return features.flatMap(({ cron = [] }) => cron);
}

/** Runs the turns in order, as many at once as the budget covers. One job's failure stops no other. A job with lanes gets only one round here. */
export async function takeTurns(services: Services, turns: Turn[], spent: number = 0): Promise<TurnsLeft> {
  const jobs = new Map(cronJobsOf(services).map((job) => [job.name, job]));
  const [queue, failures, running] = [[...turns], [] as string[], new Set<Promise<void>>()];
  const backlog: Turn[] = [];
  let left = CRON_CALLS - spent;

  async function take(job: CronJob, turn: Turn): Promise<void> {
    const counter = { calls: 0 };
    left -= job.calls;
    try {
      const hasMore = await countingCalls(counter, async () => job.run(services, services.shards.of(turn)));
      if (hasMore === true && turn.round < (job.rounds ?? 1))
        (job.lanes ? backlog : queue).push({ ...turn, round: turn.round + 1 });
    } catch (error) {
      failures.push(`${turn.name}: ${messageOf(error)}`);
    }
    left += job.calls - counter.calls;
  }

  for (;;) {
    const [turn] = queue;
    const job = turn && jobs.get(turn.name);
    if (turn && (job?.calls ?? 0) <= left) {
      queue.shift();
      const taking: Promise<void> | undefined =
        job && take(job, turn).then(() => void running.delete(taking as Promise<void>));
      if (taking) running.add(taking);
    } else if (running.size > 0) await Promise.race(running);
    else return { turns: [...queue, ...backlog], failures };
  }
}
