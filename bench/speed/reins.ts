import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { Api, type Task } from "../../harness/api.ts";
import { randomHex } from "../../src/lib/random.ts";
import { MAX_STEPS, MODEL, SYSTEM, TOOL } from "./agent.ts";
import { type Client, type Contender, onWorkerd, readText } from "./contender.ts";

const ADMIN_KEY = randomHex(24);
export const VARS = { ADMIN_KEY, SECRETS_KEY: randomHex(24), MODEL, ALLOW_PRIVATE_URLS: "true" };

export const reinsAt = (name: string, entry: string, build?: (entry: string) => Promise<string>): Contender =>
  onWorkerd({
    name,
    entry,
    build,
    vars: VARS,
    async connect(url, { toolUrl }): Promise<Client> {
      const api = new Api(url, ADMIN_KEY);
      const { name, ...contract } = TOOL;
      await api.send("PUT", `/v1/tools/${name}`, { ...contract, http: { url: toolUrl }, effect: "read" });
      // Room for the longest task without a compaction, so that all contenders send the same history.
      const room = { limits: { max_steps: MAX_STEPS, max_tokens: 100_000_000 }, context: { max_tokens: 1_000_000 } };
      await api.send("PUT", "/v1/agents/reader", { instructions: SYSTEM, tools: [name], ...room });
      return {
        async run(input): Promise<string> {
          const task = await api.run({ agent: "reader", input });
          return task.status === "completed" ? String(task.output) : JSON.stringify(task);
        },
        async listen(input, read): Promise<void> {
          const { id } = await api.send<Task>("POST", "/v1/tasks", { agent: "reader", input });
          const parser = createParser({
            onEvent({ event, data }): void {
              if (event === "text.delta") read((JSON.parse(data) as { text: string }).text);
            },
          });
          const events = await api.fetch("GET", `/v1/tasks/${id}/events`, undefined, { accept: "text/event-stream" });
          await readText(events, parser.feed);
        },
        async settle(): Promise<void> {
          while ((await api.send<{ data: unknown[] }>("GET", "/v1/tasks?status=running&limit=1")).data.length > 0) {
            await sleep(20);
          }
        },
      };
    },
  });

export const reins = reinsAt("Reins", "src/index.ts");
