// Tasks and workflows on the real runtime, under every fault at once. The seed fixes the jobs and each source's run of
// faults. Where they fall also depends on timing.
import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../../../client/index.ts";
import { seeded } from "../../random.ts";
import { type Audit, audit, type Job } from "./audit.ts";
import { CENTS, EARLIER_JOBS, factOf, type Kind, subjectOf, TRIGGER_SECRET, userOf, writesOf } from "./jobs.ts";
import { type Server, startServer } from "./server.ts";
import { startWorld, type Verdict, type World } from "./world.ts";

const KINDS: Kind[] = [...Array<Kind>(4).fill("clerk"), "coder", "coder", "reader", "reader", "boss", "flow"];
const VERDICTS: Verdict[] = ["approve", "edit", "reject"];
const AT_ONCE = 60;
/** Longer than the sweep takes to find a lost alarm, and than the gap before a webhook's third attempt. */
const PATIENCE_MS = 420_000;
/** A write that was on its way when its task was reset has reached the backend by then. */
const LOOK_UP_AFTER_MS = 1500;

interface Item {
  id: string;
  task_id: string;
  kind: string;
  tool?: string;
  args?: { op: string };
  value?: { op: string };
  created_at: string;
}

type Decision = { action: string; args?: object; value?: object };

/** A person looks up an unknown outcome at the backend, and approves, cuts or rejects a refund. */
function decide({ kind, tool, args, value }: Item, world: World, seed: string): Decision {
  const op = (args ?? value)?.op ?? "";
  if (kind === "unknown_outcome") return { action: tool === "refund" && world.writes.has(op) ? "answer" : "retry" };
  const verdict = seeded(`${seed} ${op}`).pick(VERDICTS);
  world.verdicts.set(op, verdict);
  if (verdict !== "edit") return { action: verdict };
  return { action: "approve", [kind === "review" ? "value" : "args"]: { op, cents: CENTS.edited } };
}

/** The person clicks twice, and never changes a decision. */
async function workInbox(server: Server, world: World, seed: string, decided: Map<string, Decision>): Promise<void> {
  const { data } = (await server.call<{ data: Item[] }>("GET", "/v1/pending?limit=200")).body;
  const ripe = data.filter(
    ({ kind, created_at }) => kind !== "unknown_outcome" || Date.now() > Date.parse(created_at) + LOOK_UP_AFTER_MS,
  );
  await Promise.all(
    ripe.flatMap((item) => {
      const { id, task_id } = item;
      if (!decided.has(id)) decided.set(id, decide(item, world, seed));
      return [1, 2].map(() => server.call("POST", `/v1/tasks/${task_id}/pending/${id}`, decided.get(id)));
    }),
  );
}

/** Starts a job with two copies of its request, perhaps cancels it, and follows it to its end. */
async function play(server: Server, seed: string, number: number): Promise<Job> {
  const random = seeded(`${seed} job ${number}`);
  const [name, kind, cancelled] = [`job-${number}`, random.pick(KINDS), random.chance(0.05)];
  const user = userOf(name);
  const triggered = user !== undefined && random.chance(0.3);
  async function start(): Promise<string> {
    const [request, key] = [{ input: name, user }, { "idempotency-key": name }];
    type Started = Pick<Task, "id"> & { task_id?: string };
    const { status, body } = await (triggered
      ? server.call<Started>("POST", `/hooks/default/${kind}`, request, {
          ...key,
          authorization: `Bearer ${TRIGGER_SECRET}`,
        })
      : server.call<Started>("POST", "/v1/tasks", { ...request, ...subjectOf(kind) }, key));
    if (status >= 300) throw new Error(`${name} was refused: ${JSON.stringify(body)}`);
    return body.task_id ?? body.id;
  }
  const ids = await Promise.all([start(), start()]);
  if (cancelled) await sleep(random.below(2000)).then(() => server.call("POST", `/v1/tasks/${ids[0]}/cancel`, {}));
  // It watches D1 and never the object, so that no request of its own wakes a task that would otherwise be stuck.
  const ended = `SELECT 1 FROM tasks WHERE id = '${ids[0]}' AND status NOT IN ('running', 'waiting')`;
  for (const until = Date.now() + PATIENCE_MS; Date.now() < until; ) {
    await sleep(1500);
    if ((await server.sql(ended)).length > 0) break;
  }
  // A sender may repeat a delivery long after it was answered.
  if (triggered) ids.push(await start());
  return { name, kind, ids, cancelled, triggered };
}

export interface Soaked extends Audit {
  injected: Record<string, number>;
  /** How much each feature was used, so that a check is not passed for lack of cases. */
  exercised: Record<string, number>;
  peaks: Server["peaks"];
}

interface Size {
  tasks: number;
  kills: number;
  /** The share of alarms that never fire. Each holds its task up for over two minutes. */
  lostAlarms: number;
}

/** `built` is a bundle of the Worker with fault injection. */
export async function runSoak(built: string, seed: string, { tasks, kills, lostAlarms }: Size): Promise<Soaked> {
  const world = await startWorld(seed);
  const server = await startServer(built, world.modelUrl, seed, lostAlarms);
  const decided = new Map<string, Decision>();
  let isOver = false;
  const every = async (ms: number, work: () => Promise<unknown>): Promise<void> => {
    while (!isOver) await work().then(() => sleep(ms));
  };
  try {
    for (const [path, definition] of Object.entries(world.definitions)) {
      const { status, body } = await server.call("PUT", `/v1/${path}`, definition);
      if (status >= 300) throw new Error(`${path} was refused: ${JSON.stringify(body)}`);
    }
    for (const job of EARLIER_JOBS)
      await server.call("POST", "/v1/memories", { user: userOf(job), items: [{ text: factOf(job) }] });
    await server.setFaults(true);
    const jobs: Job[] = [];
    let started = 0;
    const caller = async (): Promise<void> => {
      while (started < tasks) {
        const ended = jobs.push(await play(server, seed, ++started));
        if (ended % Math.ceil(tasks / (kills + 1)) === 0 && ended < tasks) await server.restart();
      }
    };
    const drain = async (): Promise<void> => {
      await Promise.all(Array.from({ length: AT_ONCE }, caller));
      await server.setFaults(false);
      const unsent = "SELECT 1 FROM tasks WHERE due_at IS NOT NULL LIMIT 1";
      for (let [calm, until] = [0, Date.now() + PATIENCE_MS]; calm < 3 && Date.now() < until; await sleep(1000))
        calm = (await server.sql(unsent)).length > 0 ? 0 : calm + 1;
      isOver = true;
    };
    await Promise.all([
      drain(),
      every(700, () => workInbox(server, world, seed, decided)),
      every(3000, () => server.call("POST", "/__test", { op: "try_sweep" })),
    ]);
    const { kills: killed, resets, d1_errors, lost_alarms } = server.counts;
    const injected = {
      "Server kills": killed,
      "Object resets": resets,
      "Lost alarms": lost_alarms,
      "D1 errors": d1_errors,
      ...Object.fromEntries([...world.injected].sort()),
      Cancels: jobs.filter(({ cancelled }) => cancelled).length,
      "Unknown outcomes settled": [...decided.values()].filter(({ action }) => /answer|retry/.test(action)).length,
    };
    const given = (verdict: Verdict): number => [...world.verdicts.values()].filter((each) => each === verdict).length;
    const scripted = jobs.flatMap(({ name, kind }) => (kind === "coder" ? writesOf(name, kind) : []));
    const exercised = {
      "Writes made by scripts": scripted.filter((op) => world.writes.has(op)).length,
      "Jobs started by a trigger": jobs.filter(({ triggered }) => triggered).length,
      "Refunds approved": given("approve"),
      "Refunds edited": given("edit"),
      "Refunds rejected": given("reject"),
      "Runs on a canary's side": (await server.sql("SELECT 1 FROM runs WHERE subject LIKE '%:canary'")).length,
      "Runs spot-checked": (await server.sql("SELECT 1 FROM spot_checks WHERE outcome = 'passed'")).length,
      ...world.prompts,
    };
    return { ...(await audit(server, world, jobs)), injected, exercised, peaks: server.peaks };
  } finally {
    isOver = true;
    await server.close();
    await world.close();
  }
}
