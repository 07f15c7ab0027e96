import { bundle, startWorker } from "../../harness/workerd.ts";
import type { Workload } from "./workload.ts";

export interface Client {
  /** Runs one task to its end, and gives its output. */
  run(input: string): Promise<string>;
  /** Runs one task to its end, and passes on each piece of its text as it arrives. */
  listen(input: string, read: (text: string) => void): Promise<void>;
  /** Waits for the work that tasks leave behind, so that it is stored and slows no later measurement. */
  settle?(): Promise<void>;
}

export interface Server extends Client {
  close(): Promise<void>;
}

export interface Contender {
  name: string;
  /** Starts its server, with its databases in the folder `persist`. */
  start(workload: Workload, persist: string): Promise<Server>;
}

/** Where every contender's server finds the model and the tool. */
export function addresses({ modelUrl, toolUrl }: Workload): Record<string, string> {
  return { OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: "stand-in", TOOL_URL: toolUrl };
}

interface WorkerContender {
  name: string;
  entry: string;
  /** For another way to build the entry. */
  build?: (entry: string) => Promise<string>;
  vars?: Record<string, string>;
  connect(url: string, workload: Workload): Client | Promise<Client>;
}

/** A contender that runs on workerd. All of them get the same runtime and settings. */
export function onWorkerd({ name, entry, build = bundle, vars, connect }: WorkerContender): Contender {
  let built: Promise<string> | undefined;
  return {
    name,
    async start(workload, persist): Promise<Server> {
      built ??= build(entry);
      const options = { bundle: await built, vars: { ...addresses(workload), ...vars }, persist, directFetch: true };
      const { url, close } = await startWorker(options);
      try {
        return { ...(await connect(url, workload)), close };
      } catch (error) {
        await close();
        throw error;
      }
    },
  };
}

export async function readText(response: Response, read: (text: string) => void): Promise<void> {
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) read(decoder.decode(bytes, { stream: true }));
}
