import { locationHintOf } from "../../adapters/deployment/location.ts";
import { noteSize } from "../../lib/db/layout.ts";
import { messageOf } from "../../lib/result.ts";
import type { CronJob, Turn, TurnsLeft } from "../ports/cron.ts";
import type { Services } from "../ports/services.ts";
import type { TaskObject } from "../ports/task-object.ts";
import { cronJobsOf, takeTurns } from "./turns.ts";

/** Enough for every round of every job. */
const MAX_INVOCATIONS = 40;
/** The next tick's own work is more urgent than a later round of this one. */
const GO_ON_MS = 50_000;

/** An object of the Task class that stores nothing. Each call of it is a new invocation, with a new budget. Only a task's name has a slash. */
function helper({ env }: Services, ...name: (string | number)[]): TaskObject {
  return env.TASKS.getByName(["cron", ...name].join(":"), {
    locationHint: locationHintOf(env),
  }) as unknown as TaskObject;
}

/** Works a backlog off. Each round that leaves more opens another lane, so a job with little to do opens few. */
async function drain(services: Services, job: CronJob, first: Turn, until: number): Promise<string[]> {
  let [round, lanes] = [first.round, 0];
  async function follow(lane: number): Promise<string[]> {
    const others: Promise<string[]>[] = [];
    let left: TurnsLeft = { turns: [first], failures: [] };
    for (
      let isFirst = true;
      left.turns.length > 0 && round <= (job.rounds ?? 1) && Date.now() < until;
      isFirst = false
    ) {
      const taking = helper(services, first.home ?? 0, job.name, lane).takeTurns([{ ...first, round: round++ }]);
      if (!isFirst && lanes < (job.lanes ?? 1)) others.push(follow(lanes++));
      left = await taking.catch((error: unknown) => ({ turns: [], failures: [`${job.name}: ${messageOf(error)}`] }));
    }
    return [...left.failures, ...(await Promise.all(others)).flat()];
  }
  return follow(lanes++);
}

/** One minute's work for one database. Gives its failures. */
export async function tend(services: Services, home: number): Promise<string[]> {
  const db = services.shards.of({ home });
  const until = Date.now() + GO_ON_MS;
  const failures: string[] = [];
  const noting = (error: unknown): undefined => void failures.push(messageOf(error));
  await db
    .batch(services.features.flatMap((feature) => feature.prune?.(services) ?? []))
    .then(() => noteSize(services.shards.main, db))
    .catch(noting);

  const jobs = cronJobsOf(services)
    .filter(({ isSpread }) => isSpread || home === 0)
    .sort((a, b) => a.calls - b.calls);
  const asked = jobs.flatMap(({ name, isDue }) => (isDue ? { name, query: isDue(services) } : []));
  const answers = await db.batch<unknown[]>(asked.map(({ query }) => query)).catch(noting);
  const idle = asked.filter((_, index) => answers?.[index]?.length === 0).map(({ name }) => name);
  const turns = jobs.filter(({ name }) => !idle.includes(name)).map(({ name }) => ({ name, round: 1, home }));

  const draining: Promise<string[]>[] = [];
  let left = await takeTurns(services, turns, 2);
  for (let count = 0; count < MAX_INVOCATIONS; count++) {
    failures.push(...left.failures);
    const due = left.turns.filter((turn) => {
      const job = turn.round > 1 && jobs.find(({ name, lanes }) => lanes && name === turn.name);
      if (job) draining.push(drain(services, job, turn, until));
      return !job && (turn.round === 1 || Date.now() < until);
    });
    if (due.length === 0) break;
    left = await helper(services, home).takeTurns(due);
  }
  return [...failures, ...(await Promise.all(draining)).flat()];
}

/** One tick. Each further database is tended from an object of its own. A failure fails the tick, so that it shows in the Worker's logs. */
export async function runCron(services: Services): Promise<void> {
  const { shards } = services;
  const tending = (await shards.all().catch(() => [shards.main, ...shards.bound])).map(({ home }) =>
    (home === 0 ? tend(services, home) : helper(services, "database", home).tend(home)).catch((error: unknown) => [
      messageOf(error),
    ]),
  );
  const failures = [...new Set((await Promise.all(tending)).flat())];
  if (failures.length > 0) throw new Error(`The cron failed in part. ${failures.join("; ")}`);
}
