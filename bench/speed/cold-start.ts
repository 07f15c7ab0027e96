// The CPU that a new workerd spends, which unlike the time that passes does not grow while it waits for a core. Linux only.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { Api } from "../../harness/api.ts";
import { modulesOf, settingsOf, startWorker } from "../../harness/workerd.ts";
import { SYSTEM, TOOL } from "./agent.ts";
import { addresses } from "./contender.ts";
import { VARS } from "./reins.ts";
import type { Workload } from "./workload.ts";

const CHILDREN = `/proc/${process.pid}/task/${process.pid}/children`;
export const COUNTS_CPU = existsSync(CHILDREN);

/** Of all the threads of the workerd that this process started last. */
function cpuMs(): number {
  const children = readFileSync(CHILDREN, "utf8").trim().split(" ");
  const pid = children.findLast((each) => readFileSync(`/proc/${each}/comm`, "utf8").startsWith("workerd"));
  const threads = readdirSync(`/proc/${pid}/task`).map((id) =>
    readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8"),
  );
  return threads.reduce((sum, line) => sum + Number.parseInt(line, 10) / 1e6, 0);
}

/** To load the script in a workerd that is already up, as `wrangler check startup` does, but with no profiler. */
export async function loadingCpuMs(script: string): Promise<number> {
  const { compatibilityDate, compatibilityFlags } = settingsOf(script);
  const contents = `export default { async fetch({ method }) {
    if (method === "POST") await import("./${parse(script).base}");
    return new Response("Loaded");
  } };`;
  const modules = [
    { type: "ESModule", path: join(dirname(script), "loader.js"), contents } as const,
    ...modulesOf(script),
  ];
  const options = { cf: false, compatibilityDate, compatibilityFlags, modulesRoot: dirname(script), modules };
  const miniflare = new Miniflare(convertV4MiniflareOptions(options));
  const send = async (method: string): Promise<number> => {
    const text = await (await miniflare.dispatchFetch("http://localhost/", { method })).text();
    if (text !== "Loaded") throw new Error(`${script} did not load: ${text}`);
    return cpuMs();
  };
  try {
    const before = await send("GET");
    return (await send("POST")) - before;
  } finally {
    await miniflare.dispose();
  }
}

/**
 * From a new process to the answer of a task that calls one HTTP tool. It includes workerd's own start and the local D1.
 * The first call for a folder stores the agent there, and its figure is not that of a plain task.
 */
export async function firstTaskCpuMs(script: string, workload: Workload, persist: string): Promise<number> {
  const isNew = !existsSync(persist);
  const vars = { ...addresses(workload), ...VARS };
  const worker = await startWorker({ bundle: script, vars, persist, directFetch: true });
  try {
    const api = new Api(worker.url, VARS.ADMIN_KEY);
    const { name, ...contract } = TOOL;
    if (isNew) {
      await api.send("PUT", `/v1/tools/${name}`, { ...contract, http: { url: workload.toolUrl }, effect: "read" });
      await api.send("PUT", "/v1/agents/reader", { instructions: SYSTEM, tools: [name] });
    }
    const task = await workload.play(
      ({ messages }) => (messages.at(-1)?.role === "tool" ? "Done" : { calls: [{ name, args: { page: 1 } }] }),
      (input) => api.run({ agent: "reader", input }),
    );
    if (task.output !== "Done") throw new Error(`The first task did not complete: ${JSON.stringify(task)}`);
    return cpuMs();
  } finally {
    await worker.close();
  }
}
