// The clients of the servers in bench/peers. They import nothing from there, so they compile when it is not installed.
import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { bundleWhole } from "../../harness/workerd.ts";
import { ROOT } from "../../harness/wrangler.ts";
import { addresses, type Contender, onWorkerd, readText, type Server } from "./contender.ts";

const FOLDER = join(ROOT, "bench", "peers");

interface ChatFrame {
  type: string;
  body?: string;
  done?: boolean;
  error?: boolean;
}

/** One turn over the WebSocket protocol that Think's own `useAgentChat` speaks. */
function chat(url: string, input: string, read: (text: string) => void): Promise<void> {
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const socket = new WebSocket(url.replace(/^http/, "ws"));
  socket.addEventListener("open", () => {
    const messages = [{ id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text: input }] }];
    const init = { method: "POST", body: JSON.stringify({ messages }) };
    socket.send(JSON.stringify({ type: "cf_agent_use_chat_request", id: crypto.randomUUID(), init }));
  });
  socket.addEventListener("message", ({ data }) => {
    const { type, body, done, error } = JSON.parse(String(data)) as ChatFrame;
    if (type !== "cf_agent_use_chat_response") return;
    if (error) return reject(new Error(`Think's turn failed: ${body}`));
    const part = body ? (JSON.parse(body) as { type: string; delta: string }) : undefined;
    if (part?.type === "text-delta") read(part.delta);
    if (done) resolve();
  });
  socket.addEventListener("close", () => reject(new Error("Think's socket closed before the turn ended")));
  return promise.finally(() => socket.close());
}

const think: Contender = onWorkerd({
  name: "Think",
  entry: "bench/peers/think.ts",
  build: bundleWhole,
  connect(url) {
    const newAgent = (): string => `${url}/agents/tasks/${crypto.randomUUID()}`;
    return {
      run: async (input) => (await fetch(newAgent(), { method: "POST", body: input })).text(),
      listen: (input, read) => chat(newAgent(), input, read),
    };
  },
});

const langGraph: Contender = {
  name: "LangGraph",
  async start(workload, persist): Promise<Server> {
    // None of our environment is passed on, so a developer's LangSmith settings cannot turn tracing on.
    const env = { ...addresses(workload), CHECKPOINTS: join(persist, "checkpoints.sqlite") };
    const child = fork(join(FOLDER, "langgraph.ts"), { env, execArgv: [] });
    const exited = once(child, "exit");
    const [url] = await Promise.race([once(child, "message"), exited.then(() => [])]);
    if (typeof url !== "string") throw new Error("LangGraph's server did not start. See bench/peers/README.md.");
    const post = (path: string, input: string): Promise<Response> => fetch(url + path, { method: "POST", body: input });
    return {
      run: async (input) => (await post("/", input)).text(),
      listen: async (input, read) => readText(await post("/stream", input), read),
      async close(): Promise<void> {
        if (child.connected) child.disconnect();
        await exited;
      },
    };
  },
};

/** None, with a line that says how to get them, unless their package is installed. */
export function installedPeers(): Contender[] {
  // npm writes this file last, so an install that was cut short does not count.
  if (existsSync(join(FOLDER, "node_modules", ".package-lock.json"))) return [think, langGraph];
  console.log("Think and LangGraph are left out. To install them: npm ci --prefix bench/peers\n");
  return [];
}
