// Reins, with auth, traces and limits on, against a bare journalled loop on the same runtime.
import { globSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { bundle, startWorker } from "../scripts/runtime.ts";
import { ROOT } from "../scripts/wrangler.ts";
import { type Contender, floor, reins, VARS } from "./speed/contenders.ts";
import { startWorkload, type Workload } from "./speed/workload.ts";
import { median, type Row } from "./suite.ts";

const ROUNDS = 3;
const STEPS = 10;
const WARM_UP_TASKS = 30;
const TIMED_TASKS = 30;
const AT_ONCE = 100;
const LONG_TASK_STEPS = 100;
const LONG_TASKS = 3;

interface Figures {
  stepMs: number;
  tasksPerSecond: number;
  storedMb: number;
}

interface Entrant {
  contender: Contender;
  bundle: string;
  rounds: Figures[];
}

interface Session {
  /** Runs tasks at once until their work is stored, and gives their step times. */
  run(tasksAtOnce: number, steps: number): Promise<number[]>;
  close(): Promise<void>;
}

/** The size of the objects' and D1's databases, as pages, so that a write-ahead log does not count. */
function storedBytes(folder: string): number {
  let bytes = 0;
  for (const file of globSync("{do,d1}/**/*.sqlite", { cwd: folder })) {
    if (file.endsWith("metadata.sqlite")) continue;
    const database = new DatabaseSync(join(folder, file));
    bytes += Number(
      database.prepare("SELECT page_count * page_size AS n FROM pragma_page_count, pragma_page_size").get()?.n,
    );
    database.close();
  }
  return bytes;
}

/** A contender's server, with its state in `persist`. */
async function open({ contender, bundle }: Entrant, workload: Workload, persist: string): Promise<Session> {
  const vars = { ...VARS, OPENAI_BASE_URL: workload.modelUrl, OPENAI_API_KEY: "stand-in" };
  const worker = await startWorker({ bundle, vars, persist, directFetch: true });
  const client = await contender.connect(worker.url, workload);
  return {
    async run(tasksAtOnce, steps): Promise<number[]> {
      const stepTimes = await Promise.all(Array.from({ length: tasksAtOnce }, () => workload.task(client.run, steps)));
      await client.settle();
      return stepTimes.flat();
    },
    close: worker.close,
  };
}

async function storedMb(entrant: Entrant, workload: Workload, persist: string): Promise<number> {
  const before = storedBytes(persist);
  const session = await open(entrant, workload, persist);
  await session.run(LONG_TASKS, LONG_TASK_STEPS);
  await session.close();
  return (storedBytes(persist) - before) / LONG_TASKS / 1e6;
}

/** Adds a round's figures to each entrant, from fresh servers. */
async function playRound(entrants: Entrant[], workload: Workload, folder: string): Promise<void> {
  const players = await Promise.all(
    entrants.map(async (entrant) => {
      const persist = mkdtempSync(join(folder, "state-"));
      return { entrant, persist, session: await open(entrant, workload, persist), stepTimes: [] as number[] };
    }),
  );
  // Task by task in turn, so that a change in the machine's load falls on all alike.
  for (let task = 0; task < WARM_UP_TASKS + TIMED_TASKS; task++) {
    for (const { session, stepTimes } of players) {
      const times = await session.run(1, STEPS);
      if (task >= WARM_UP_TASKS) stepTimes.push(...times);
    }
  }
  for (const { entrant, persist, session, stepTimes } of players) {
    const start = performance.now();
    await session.run(AT_ONCE, STEPS);
    const tasksPerSecond = AT_ONCE / ((performance.now() - start) / 1000);
    await session.close();
    const stored = await storedMb(entrant, workload, persist);
    entrant.rounds.push({ stepMs: median(stepTimes), tasksPerSecond, storedMb: stored });
  }
}

const MEASURES = [
  { key: "stepMs", title: "Step, ms", target: "at most", limit: 1.5 },
  { key: "tasksPerSecond", title: `Tasks a second, ${AT_ONCE} at once`, target: "at least", limit: 0.6 },
  { key: "storedMb", title: `Stored for ${LONG_TASK_STEPS} steps, MB`, target: "at most", limit: 1.5 },
] as const;

function compare(base: Figures[], ours: Figures[], load: number): Row[] {
  // Waiting for a core adds about the same time to both, which flatters the ratios.
  const isCrowded = load > availableParallelism();
  return MEASURES.map(({ key, title, target, limit }) => {
    const middle = (rounds: Figures[]): number => median(rounds.map((round) => round[key]));
    const ratio = middle(ours) / middle(base);
    const met = target === "at most" ? ratio <= limit : ratio >= limit;
    const verdict = isCrowded ? `not judged at a load of ${load.toFixed(1)}` : met ? "met" : "MISSED";
    return {
      Measure: title,
      Floor: middle(base).toFixed(2),
      Reins: middle(ours).toFixed(2),
      Ratio: ratio.toFixed(2),
      "By round": ours.map((round, index) => (round[key] / (base[index]?.[key] ?? Number.NaN)).toFixed(2)).join(", "),
      Target: `${target} ${limit}: ${verdict}`,
    };
  });
}

export async function speed(): Promise<Row[]> {
  const enter = async (contender: Contender): Promise<Entrant> => ({
    contender,
    bundle: await bundle(contender.entry),
    rounds: [],
  });
  const [base, ours] = [await enter(floor), await enter(reins)];
  const workload = await startWorkload();
  // In the project, since the system's temporary folder may be in memory, where a commit costs nothing.
  const folder = mkdtempSync(join(ROOT, ".cache", "speed-"));
  try {
    for (let round = 0; round < ROUNDS; round++) {
      await playRound(round % 2 === 0 ? [base, ours] : [ours, base], workload, folder);
    }
  } finally {
    await workload.close();
    rmSync(folder, { recursive: true, force: true });
  }
  return compare(base.rounds, ours.rounds, loadavg()[0] ?? 0);
}
