import { locationHintOf } from "../../adapters/deployment/location.ts";
import { messageOf } from "../../lib/result.ts";
import type { Services } from "../ports/services.ts";
import type { TaskObject } from "../ports/task-object.ts";
import { cronJobsOf, takeTurns } from "./turns.ts";

/** Enough for every round of every job. */
const MAX_INVOCATIONS = 40;
/** The next tick's own work is more urgent than a later round of this one. */
const GO_ON_MS = 50_000;

/**
 * One tick. What its own budget does not cover goes on in an object of the Task class, which stores nothing: each call of
 * it is a new invocation, with a new budget. A failure still fails the tick, so that it shows in the Worker's logs.
 */
export async function runCron(services: Services): Promise<void> {
  const { db, env, features } = services;
  const began = Date.now();
  const failures: string[] = [];
  const noting = (error: unknown): undefined => void failures.push(messageOf(error));
  await db.batch(features.flatMap((feature) => feature.prune?.(services) ?? [])).catch(noting);

  const jobs = cronJobsOf(services).sort((a, b) => a.calls - b.calls);
  const asked = jobs.flatMap(({ name, isDue }) => (isDue ? { name, query: isDue(services) } : []));
  const answers = await db.batch<unknown[]>(asked.map(({ query }) => query)).catch(noting);
  const idle = asked.filter((_, index) => answers?.[index]?.length === 0).map(({ name }) => name);
  const turns = jobs.filter(({ name }) => !idle.includes(name)).map(({ name }) => ({ name, round: 1 }));

  let left = await takeTurns(services, turns, 2);
  for (let count = 0; count < MAX_INVOCATIONS; count++) {
    failures.push(...left.failures);
    const due = left.turns.filter(({ round }) => round === 1 || Date.now() - began < GO_ON_MS);
    if (due.length === 0) break;
    // Only a task's name has a slash.
    left = await (
      env.TASKS.getByName("cron", { locationHint: locationHintOf(env) }) as unknown as TaskObject
    ).takeTurns(due);
  }
  if (failures.length > 0) throw new Error(`The cron failed in part. ${failures.join("; ")}`);
}
