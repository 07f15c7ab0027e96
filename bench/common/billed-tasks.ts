// Runs tasks on a Worker that counts what Cloudflare bills. The model and the tool are stand-ins.
import { setTimeout as pause } from "node:timers/promises";
import type { Api } from "../../harness/api.ts";
import { startRig } from "../../harness/scenarios/rig.ts";
import { randomHex } from "../../src/lib/random.ts";

const AT_ONCE = 10;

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
  | "active",
  number
>;

/** The counts since the last call, once the outboxes have gone quiet. */
async function settle(api: Api): Promise<Counts> {
  const total = await api.send<Counts>("GET", "/meter");
  for (let busy = true; busy; ) {
    await pause(3000);
    const { d1Size, active, ...more } = await api.send<Counts>("GET", "/meter");
    for (const [meter, count] of Object.entries(more)) total[meter as keyof Counts] += count;
    total.d1Size = d1Size;
    busy = active > 0 || Object.values(more).some((count) => count > 0);
  }
  return total;
}

/** The counts of the set-up, of the tasks, and of one cron tick after them. */
export async function billedFor(
  built: string,
  { tasks, steps }: { tasks: number; steps: number },
): Promise<Record<"before" | "counts" | "tick", Counts>> {
  const { api, toolUrl, close } = await startRig({
    built,
    // Each result has words of its own, as real ones do, so that search has them to index.
    backend: () => Array.from({ length: 50 }, () => `A line of the result, about item ${randomHex(3)}.`).join(" "),
    script({ messages }) {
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
    await api.send("PUT", "/v1/agents/clerk", {
      instructions: "Look things up before you answer. ".repeat(60),
      tools: ["look_up"],
    });
    const { key } = await api.send<{ key: string }>("POST", "/v1/keys", { name: "bench" });
    const before = await settle(api);
    let started = 0;
    const work = async (): Promise<void> => {
      while (started++ < tasks) {
        const request = { agent: "clerk", input: "What do the pages say?" };
        const reply = await api.fetch("POST", "/v1/tasks?wait=120", request, { authorization: `Bearer ${key}` });
        const { status, usage } = (await reply.json()) as { status: string; usage: { steps: number } };
        if (status !== "completed" || usage.steps !== steps)
          throw new Error(`A task was ${status} after ${usage.steps} steps`);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    const counts = await settle(api);
    await api.send("GET", "/cron");
    const tick = await settle(api);
    return { before, counts, tick };
  } finally {
    await close();
  }
}
