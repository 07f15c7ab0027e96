import { setTimeout as sleep } from "node:timers/promises";
import { Api } from "../../examples/api.ts";
import { randomHex } from "../../src/common/hash.ts";
import { SYSTEM, TOOL, type Workload } from "./workload.ts";

export interface Client {
  /** Runs one task to its end, and gives its output. */
  run(input: string): Promise<string>;
  /** Waits for the work that tasks leave behind, so that it is stored and slows no later measurement. */
  settle(): Promise<void>;
}

export interface Contender {
  entry: string;
  connect(url: string, workload: Workload): Promise<Client>;
}

const ADMIN_KEY = randomHex(24);
export const VARS = { ADMIN_KEY, SECRETS_KEY: randomHex(24), MODEL: "stand-in", ALLOW_PRIVATE_URLS: "true" };

export const floor: Contender = {
  entry: "bench/workers/floor.ts",
  connect: async (url, { toolUrl }) => ({
    async run(input): Promise<string> {
      const body = JSON.stringify({ system: SYSTEM, input, tool: TOOL, toolUrl });
      return (await fetch(url, { method: "POST", body })).text();
    },
    settle: async () => {},
  }),
};

export const reins: Contender = {
  entry: "src/index.ts",
  async connect(url, { toolUrl }): Promise<Client> {
    const api = new Api(url, ADMIN_KEY);
    const { name, ...contract } = TOOL;
    await api.send("PUT", `/v1/tools/${name}`, { ...contract, http: { url: toolUrl }, effect: "read" });
    // Room for 100 steps without a compaction, so that both contenders send the same history.
    const room = { limits: { max_steps: 100, max_tokens: 100_000_000 }, context: { max_tokens: 1_000_000 } };
    await api.send("PUT", "/v1/agents/reader", { instructions: SYSTEM, tools: [name], ...room });
    return {
      async run(input): Promise<string> {
        const task = await api.run({ agent: "reader", input });
        return task.status === "completed" ? String(task.output) : JSON.stringify(task);
      },
      async settle(): Promise<void> {
        while ((await api.send<{ data: unknown[] }>("GET", "/v1/tasks?status=running&limit=1")).data.length > 0) {
          await sleep(20);
        }
      },
    };
  },
};
