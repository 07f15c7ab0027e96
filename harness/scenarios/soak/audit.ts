// What must hold once the faults have stopped. Each check gives the cases in which it does not.
import type { Task } from "../../../client/index.ts";
import { breaches } from "../../platform-limits.ts";
import { answerOf, EARLIER_JOBS, factOf, type Kind, userOf, writesOf } from "./jobs.ts";
import type { Server } from "./server.ts";
import type { World } from "./world.ts";

export interface Job {
  name: string;
  kind: Kind;
  /** The task that each copy of its request was answered with. */
  ids: string[];
  cancelled: boolean;
  triggered: boolean;
}

interface Indexed {
  id: string;
  seq: number;
  status: string;
  parent_id: string | null;
  due_at: number | null;
  summary: string;
  spans: number;
  runs: number;
}

/** Four crashes in one step end a run. A provider's faults are waited out, so any other failure is Reins's own. */
const EXCUSED = /interrupted/;

const INDEXED = `SELECT id, seq, status, parent_id, due_at, summary, coalesce(spans, 0) AS spans, (SELECT count(*) FROM runs WHERE task_id = id) AS runs
  FROM tasks LEFT JOIN (SELECT task_id AS id, count(*) AS spans FROM all_spans GROUP BY 1) USING (id)`;

export interface Audit {
  violations: Record<string, string[]>;
  endings: Record<string, number>;
  children: number;
}

/** Each user must have one fact for each of these jobs, and no other. */
async function wrongFacts(server: Server, learned: string[]): Promise<string[]> {
  const wrong: string[] = [];
  for (const [user, jobs] of Map.groupBy(learned, userOf)) {
    const path = `/v1/memories?user=${user}&kind=fact&limit=1000`;
    const held = (await server.call<{ data: { text: string }[] }>("GET", path)).body.data.map(({ text }) => text);
    const due = jobs.map(factOf);
    for (const fact of new Set([...held, ...due])) {
      const count = held.filter((text) => text === fact).length;
      if (count !== Number(due.includes(fact))) wrong.push(`${user} has "${fact}" ${count} times`);
    }
  }
  return wrong;
}

export async function audit(server: Server, world: World, jobs: Job[]): Promise<Audit> {
  async function get<T>(path: string): Promise<T> {
    const { status, body } = await server.call<T>("GET", `/v1/tasks/${path}`);
    if (status !== 200 && path.includes("/")) throw new Error(`${path} answered ${status}: ${JSON.stringify(body)}`);
    return body;
  }
  const rows = new Map((await server.sql<Indexed>(INDEXED)).map((row) => [row.id, row]));
  const found = (): string[] => [];
  const [lost, stuck, wrong, missed, unheard, astray] = [found(), found(), found(), found(), found(), found()];
  const endings: Record<string, number> = {};
  const seen = new Set<string>();
  const unfound = found();
  let [cost, budgeted] = [0, 0];
  const [misdelivered, learned] = [found(), [...EARLIER_JOBS]];
  const accepted = await server.sql<{ task_id: string }>("SELECT task_id FROM deliveries WHERE status = 'accepted'");

  for (const { name, kind, ids, cancelled, triggered } of jobs) {
    const task = await get<Task>(ids[0] ?? "");
    const logged = accepted.filter(({ task_id }) => task_id === task.id).length;
    if (logged !== Number(triggered)) misdelivered.push(`${name} is logged ${logged} times`);
    if (!task.id || new Set(ids).size > 1) {
      (triggered ? misdelivered : lost).push(`${name}: ${ids}`);
      continue;
    }
    endings[task.status] = (endings[task.status] ?? 0) + 1;
    if (task.status === "completed" && kind !== "flow" && userOf(name)) learned.push(name);
    cost += task.usage.cost_usd ?? 0;
    const hits = await server.call<{ data: Task[] }>("GET", `/v1/tasks?q=${name}&top_level=true`);
    if (!hits.body.data.some(({ id }) => id === task.id)) unfound.push(name);
    const isRefused = world.verdicts.get(`${name}.z`) === "reject";
    const isRight = {
      completed: task.output === answerOf(name) && !isRefused,
      stopped: task.stop_reason === "rejected" && isRefused,
      cancelled,
      failed: EXCUSED.test(JSON.stringify(task.error)),
    }[task.status as string];
    if (!isRight)
      wrong.push(`${name} ${task.id}: ${JSON.stringify([task.status, task.output, task.stop_reason, task.error])}`);

    const events = (await get<{ data: { type: string }[] }>(`${task.id}/events?limit=1000`)).data;
    for (const [type, told] of Map.groupBy(events, (event) => event.type)) {
      const heard = world.heard.get(`${task.id} ${type}`)?.size ?? 0;
      if (type.startsWith("task.") && heard !== told.length)
        unheard.push(`${task.id}: ${heard} of ${told.length} ${type}`);
    }

    const { spans } = await get<{ spans: { task_id: string }[] }>(`${task.id}/trace`);
    let allCompleted = true;
    for (const [id, own] of Map.groupBy(spans, (span) => span.task_id)) {
      const [member, row] = [id === task.id ? task : await get<Task>(id), rows.get(id)];
      seen.add(id);
      budgeted += member.usage.cost_usd ?? 0;
      allCompleted &&= member.status === "completed";
      // A parent may answer although its child did not.
      if (id !== task.id && member.status !== "completed" && !cancelled && !EXCUSED.test(JSON.stringify(member.error)))
        wrong.push(`${name}'s child ${id}: ${JSON.stringify([member.status, member.stop_reason, member.error])}`);
      if (member.status === "running" || member.status === "waiting") stuck.push(`${id} is ${member.state}`);
      const inD1 = row && [
        row.seq,
        row.status,
        (JSON.parse(row.summary) as Task).usage,
        row.spans,
        row.runs,
        row.due_at,
      ];
      const [a, b] = [inD1, [member.seq, member.status, member.usage, own.length, member.run, null]].map((side) =>
        JSON.stringify(side),
      );
      if (a !== b) astray.push(`${id}: D1 has ${a} and the journal ${b}`);
    }
    const due = allCompleted ? writesOf(name, kind).filter((op) => world.verdicts.get(op) !== "reject") : [];
    missed.push(...due.filter((op) => !world.writes.has(op)));
  }

  astray.push(...[...rows.keys()].filter((id) => !seen.has(id)).map((id) => `${id} belongs to no job`));
  astray.push(
    ...(await server.sql<{ id: string }>("SELECT id FROM pending")).map(({ id }) => `${id} is still in the inbox`),
  );
  type Sums = { purpose: string; cost_usd: number }[];
  const report = (await server.call<{ data: Sums }>("GET", "/v1/usage?group_by=purpose")).body.data;
  // The cron embeds the memories from before the soak, and no task pays for that.
  const outside = await server.sql<Sums[0]>(
    "SELECT -total(counters ->> 'billionths') / 1e9 AS cost_usd FROM usage_days WHERE subject = ''",
  );
  const spend = await server.sql<Sums[0]>("SELECT total(usd) AS cost_usd FROM spend WHERE user = ''");
  const differs = (what: string, parts: Sums, due: number): string[] => {
    const total = parts.reduce((sum, { cost_usd }) => sum + cost_usd, 0);
    return Math.abs(total - due) < 1e-5 ? [] : [`${what} has ${total} and the tasks ${due}`];
  };
  const violations = {
    "Accepted tasks lost or doubled": lost,
    "Tasks stuck": stuck,
    "Wrong endings": wrong,
    "Writes repeated": [...world.writes].filter(([, count]) => count > 1).map(([op]) => op),
    "Writes unapproved, or with other arguments than were approved": world.unapproved,
    "Writes missing from a completed task": missed,
    "Idempotent calls retried under another key": [...world.keys].filter(([, keys]) => keys.size > 1).map(([op]) => op),
    "Prompts with another person's words": world.leaks,
    "Facts lost, doubled or kept for another user": await wrongFacts(server, learned),
    "Trigger deliveries without exactly one task and one log entry": misdelivered,
    "Webhooks lost, or sent under two ids": unheard,
    "Tasks on which D1 and the journal differ": astray,
    "Tasks that a search does not find": unfound,
    "Sums of usage or spend that differ from the tasks' own": [
      ...differs("Usage", [...report, ...outside], cost),
      ...differs("Spend", spend, budgeted),
    ],
    "Requests that a provider would refuse": world.refusals.map((refusal) => JSON.stringify(refusal)),
    "Answers of 500": Array.from({ length: server.counts.internal_errors }, () => "500"),
    "Production limits passed": breaches(server.peaks),
  };
  return { violations, endings, children: seen.size - jobs.length };
}
