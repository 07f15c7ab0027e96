// What a plan for a million tasks a day rests on: what one task takes, and how much of a backlog one tick of the cron clears.
// The model and the tool are stand-ins.
import { setTimeout as pause } from "node:timers/promises";
import { startRig } from "../../harness/scenarios/rig.ts";
import { bundle } from "../../harness/workerd.ts";
import { DAY_MS } from "../../src/lib/time.ts";
import { billedFor } from "../common/billed-tasks.ts";
import { type Row, verdict } from "../common/suite.ts";

const LOAD = { tasks: 500, steps: 10, shards: 3, isFull: true, stepMs: 2000 };

export async function taskFootprint(): Promise<Row[]> {
  const built = await bundle("bench/workers/billed.ts");
  async function measure(hasBudget: boolean): Promise<Record<string, number>> {
    const { before, counts } = await billedFor(built, { ...LOAD, hasBudget });
    const { active: _, ...meters } = counts;
    return { ...meters, d1Size: counts.d1Size - before.d1Size, mainSize: counts.mainSize - before.mainSize };
  }
  const [plain, budgeted] = [await measure(false), await measure(true)];
  const each = (count: number = 0): string => (count / LOAD.tasks).toFixed(1);
  return Object.keys(plain).map((Meter) => ({
    Meter,
    "A task": each(plain[Meter]),
    "Under daily budgets": each(budgeted[Meter]),
  }));
}

const TASKS_A_MINUTE = 1_000_000 / 1440;
/** The plan has at least so many further databases, and each has a cron of its own. */
const DATABASES = 20;
const MODEL_MS = 2000;

export async function backlogs(): Promise<Row[]> {
  const { api, close } = await startRig({
    built: await bundle("harness/workers/faulty.ts"),
    shards: 1,
    vars: { TASK_RETENTION_DAYS: "30" },
    backend: () => "",
    script: ({ model }) =>
      model === "stand-in" ? "Done" : pause(MODEL_MS, JSON.stringify({ summaries: [], profile: "Likes tea" })),
  });
  const control = <T>(command: object): Promise<T> => api.send<T>("POST", "/__test", command);
  const count = async (rows: string): Promise<number> =>
    (await control<unknown[]>({ op: "d1", sql: `SELECT 1 FROM ${rows}` })).length;
  async function times(total: number, work: (n: number) => Promise<unknown>): Promise<void> {
    for (let n = 0; n < total; n += 20) await Promise.all(Array.from({ length: 20 }, (_, at) => work(n + at)));
  }
  async function tick(Job: string, rows: string, needed: number): Promise<Row> {
    const before = await count(rows);
    await control({ op: "sweep" });
    const cleared = before - (await count(rows));
    return {
      Job,
      Backlog: String(before),
      "Cleared by one tick": String(cleared),
      Target: verdict(`At least ${Math.ceil(needed)}`, cleared >= needed),
    };
  }
  const run = (user?: string): Promise<unknown> => api.run({ agent: "agent", input: "Go", user });
  const share = TASKS_A_MINUTE / DATABASES;
  try {
    await api.send("GET", "/health/storage");
    await control({ op: "set", hooks: { hurry: false } });
    await api.send("PUT", "/v1/agents/agent", { instructions: "Answer.", memory: { recall: false, write: "off" } });
    await times(500, () => run("leaver"));
    await api.send("DELETE", "/v1/users/leaver");
    // `DB` has the one queue of erasures. This reckons with a tenth of all tasks.
    const erasure = await tick("Erasure", "tasks", TASKS_A_MINUTE / 10);

    await times(1000, () => run());
    await control({ op: "skip", ms: 31 * DAY_MS });
    const retention = await tick("Retention", "tasks", share);

    const items = (length: number): object[] =>
      Array.from({ length }, (_, n) => ({ text: `Likes tea number ${n}`, kind: length > 1 ? "episode" : "fact" }));
    await times(200, (n) => api.send("POST", "/v1/memories", { user: `u${n}`, items: items(1) }));
    await control({ op: "skip", ms: 8 * DAY_MS });
    // At worst every task is a new user's.
    const consolidation = await tick("Consolidation", "memory_scopes WHERE consolidate_at IS NOT NULL", share);

    await control({ op: "d1", sql: "UPDATE memory_scopes SET consolidate_at = NULL" });
    await times(200, (n) => api.send("POST", "/v1/memories", { user: `u${n}`, items: items(100) }));
    await api.send("PUT", "/v1/models/embedding", { model: "embedding" });
    // A task leaves two turns and a fact.
    return [retention, erasure, consolidation, await tick("Embedding", "memory_index WHERE vector IS NULL", 3 * share)];
  } finally {
    await close();
  }
}
