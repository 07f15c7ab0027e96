// Runs tasks on a Worker that counts what Cloudflare bills. The model and the tool are stand-ins.
import { setTimeout as pause } from "node:timers/promises";
import type { Api } from "../../harness/api.ts";
import { startRig } from "../../harness/scenarios/rig.ts";
import { COMPARE, EXTRACT } from "../../src/features/memory/learning/prompts.ts";
import { randomHex } from "../../src/lib/random.ts";

const QUESTION = "What do the pages say?";

export type Counts = Record<
  | "requests"
  | "objectRequests"
  | "objectWrites"
  | "objectReads"
  | "d1Writes"
  | "d1Reads"
  | "d1ReadCalls"
  | "d1WriteCalls"
  | "objectBytes"
  | "d1Size"
  | "mainSize"
  | "mainReadCalls"
  | "mainWriteCalls"
  | "active",
  number
>;

export interface Load {
  tasks: number;
  steps: number;
  shards?: number;
  /** With a user for every five tasks, memory and its embeddings, and a webhook. */
  isFull?: boolean;
  hasBudget?: boolean;
  /** How long the model takes. A task that runs for longer writes to D1 more often. */
  stepMs?: number;
}

/** The counts since the last call, once the outboxes have gone quiet. */
async function settle(api: Api): Promise<Counts> {
  const total = await api.send<Counts>("GET", "/meter");
  for (let busy = true; busy; ) {
    await pause(3000);
    const { d1Size, mainSize, active, ...more } = await api.send<Counts>("GET", "/meter");
    for (const [meter, count] of Object.entries(more)) total[meter as keyof Counts] += count;
    Object.assign(total, { d1Size, mainSize });
    busy = active > 0 || Object.values(more).some((count) => count > 0);
  }
  return total;
}

/** The counts of the set-up, of the tasks, and of one cron tick after them. */
export async function billedFor(
  built: string,
  { tasks, steps, shards, isFull, hasBudget, stepMs = 0 }: Load,
): Promise<Record<"before" | "counts" | "tick", Counts>> {
  const { api, toolUrl, close } = await startRig({
    built,
    shards,
    // Each result has words of its own, as real ones do, so that search has them to index.
    backend: () => Array.from({ length: 50 }, () => `A line of the result, about item ${randomHex(3)}.`).join(" "),
    async script({ system, messages }) {
      if (system === COMPARE) return JSON.stringify({ decisions: [{ new: 1, action: "add" }] });
      if (system === EXTRACT)
        return JSON.stringify({
          memories: [{ text: `Asked about the pages of report ${randomHex(3)}`, quote: QUESTION, kind: "fact" }],
        });
      if (stepMs > 0) await pause(stepMs);
      const page = messages.filter(({ role }) => role === "tool").length + 1;
      return page < steps ? { calls: [{ name: "look_up", args: { page } }] } : "The answer. ".repeat(40);
    },
  });
  try {
    const parameters = { type: "object", properties: { page: { type: "integer" } } };
    await api.send("PUT", "/v1/tools/look_up", {
      description: "Reads a page",
      parameters,
      effect: "read",
      http: { url: toolUrl("look_up") },
    });
    if (isFull) {
      for (const name of ["default", "fast", "embedding"])
        await api.send("PUT", `/v1/models/${name}`, { model: name, price: { input: 1, output: 4 } });
      await api.send("PUT", "/v1/webhooks/done", { url: toolUrl("hook"), events: ["task.completed"] });
    }
    await api.send("PUT", "/v1/agents/clerk", {
      budget: hasBudget ? { usd_per_day: 1000, usd_per_user_per_day: 100 } : undefined,
      instructions: "Look things up before you answer. ".repeat(60),
      tools: ["look_up"],
    });
    const { key } = await api.send<{ key: string }>("POST", "/v1/keys", { name: "bench" });
    // Further databases get their tables now, and not during the count.
    if (shards) await api.send("GET", "/health/storage");
    const before = await settle(api);
    let started = 0;
    const work = async (): Promise<void> => {
      while (started++ < tasks) {
        const request = { agent: "clerk", input: QUESTION, user: isFull ? `user-${started % (tasks / 5)}` : undefined };
        const reply = await api.fetch("POST", "/v1/tasks?wait=120", request, { authorization: `Bearer ${key}` });
        const { status, usage } = (await reply.json()) as { status: string; usage: { steps: number } };
        if (status !== "completed" || usage.steps !== steps)
          throw new Error(`A task was ${status} after ${usage.steps} steps`);
      }
    };
    await Promise.all(Array.from({ length: stepMs > 0 ? 50 : 10 }, work));
    const counts = await settle(api);
    await api.send("GET", "/cron");
    const tick = await settle(api);
    return { before, counts, tick };
  } finally {
    await close();
  }
}
