// Real tasks of every kind that a list can tell apart. The model and the backend are stand-ins.
import { setTimeout as pause } from "node:timers/promises";
import type { Api } from "../../harness/api.ts";
import type { Rig } from "../../harness/scenarios/rig.ts";
import type { Script } from "../../testing/stand-in/index.ts";

/** How many tasks `commonTraffic` makes, children and trials included. */
export const COMMON_TASKS = 50;
const HOOK_SECRET = "a secret for the benchmark";

/** A task's input says what becomes of it. */
export const script: Script = ({ model, messages }) => {
  if (model.endsWith("fast")) return '{"memories": []}';
  const [input] = messages[0]?.text.split("\n") ?? [];
  if (input === "hang") return new Promise(() => {});
  if (input === "fail") return { status: 401 };
  if (messages.length > 1) return "Done";
  if (input === "ask") return { calls: [{ name: "ask_user", args: { question: "Which one?" } }] };
  if (input === "slip") return { calls: [{ name: "no_such_tool", args: {} }] };
  return { calls: [{ name: input === "pay" ? "pay" : "look", args: {} }] };
};

export async function query<Row>(api: Api, text: string): Promise<Row[]> {
  return (await (await api.fetch("POST", "/sql", text)).json()) as Row[];
}

/** Waits until no task but those that hang has an outbox job left. */
async function settle(api: Api): Promise<void> {
  const unsent = "SELECT 1 FROM tasks WHERE due_at IS NOT NULL AND status NOT IN ('running', 'waiting')";
  const running = "SELECT 1 FROM tasks WHERE status = 'running' LIMIT -1 OFFSET 1";
  for (const until = Date.now() + 120_000; Date.now() < until; await pause(500))
    if ((await query(api, `${unsent} UNION ALL SELECT * FROM (${running})`)).length === 0) return;
  throw new Error("The tasks did not come to rest");
}

async function evaluate(api: Api, dataset: string, agent: string): Promise<string> {
  await api.send("PUT", `/v1/datasets/${dataset}`, [
    { id: "passes", input: "look" },
    { id: "fails", input: "look", expected: "Never said" },
  ]);
  return (await api.send<{ id: string }>("POST", "/v1/evals?wait=120", { dataset, agent })).id;
}

export async function commonTraffic({ api, toolUrl }: Rig): Promise<void> {
  const put = (path: string, body: object): Promise<unknown> => api.send("PUT", `/v1/${path}`, body);
  await put("tools/look", { description: "Looks", effect: "read", http: { url: toolUrl("look") } });
  await put("tools/pay", { description: "Pays", approval: true, http: { url: toolUrl("pay") } });
  for (const name of ["common", "rare", "stuck"])
    await put(`agents/${name}`, { instructions: "Help.", tools: ["look", "pay", "ask_user"] });
  await put("workflows/flow", { steps: ["a", "b"].map((id) => ({ id, agent: "common", input: "look" })) });
  await put("webhooks/results", { url: toolUrl("results") });
  await put("alerts/common", { when: "failed_runs > 1000000" });
  await put("connections/common", { type: "authorization_code", hosts: ["crm.example.com"] });
  await put("secrets/HOOK", { value: HOOK_SECRET });
  await put("triggers/inbox", { agent: "common", verify: { scheme: "bearer", secret: "${secrets.HOOK}" } });

  const run = async (count: number, request: object): Promise<void> => {
    for (let made = 0; made < count; made++) await api.run(request);
  };
  await api.send("POST", "/v1/tasks", { agent: "common", input: "hang" });
  await run(23, { agent: "common", input: "look" });
  await run(1, { agent: "common", input: "slip" });
  await run(10, { agent: "common", input: "look", user: "busy" });
  await run(2, { agent: "common", input: "pay" });
  await run(2, { agent: "stuck", input: "fail" });
  await run(2, { workflow: "flow", input: "Go" });
  for (let count = 0; count < 3; count++)
    await api.fetch("POST", "/hooks/default/inbox", '"look"', { authorization: `Bearer ${HOOK_SECRET}` });
  await evaluate(api, "common", "common");
  await api.send("POST", "/v1/memories", { user: "busy", items: [{ text: "Lives in Oslo" }] });
  await put("pools/manuals/documents/kettle", { text: "Descale it monthly." });
  await settle(api);
}

export interface Landmarks {
  task: string;
  parent: string;
  evalId: string;
  change: string;
  memory: string;
}

/** What happens once, however many tasks there are. A list that scans for it reads its whole table. */
export async function rareTraffic({ api }: Rig): Promise<Landmarks> {
  await api.run({ agent: "rare", input: "ask", user: "quiet" });
  const task = await api.run({ agent: "rare", input: "look", user: "busy" });
  const parent = await api.run({ workflow: "flow", input: "Go" });
  const evalId = await evaluate(api, "rare", "rare");
  const added = await api.send<{ change_id: string; data: { id: string }[] }>("POST", "/v1/memories", {
    user: "busy",
    items: [{ text: "Prefers email", kind: "preference" }],
  });
  await settle(api);
  return { task: task.id, parent: parent.id, evalId, change: added.change_id, memory: added.data[0]?.id ?? "" };
}
