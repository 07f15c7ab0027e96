// Fills a tenant with one of everything, and gives a call that works for each operation of the OpenAPI document.
// Nothing here is sent to a URL, so it needs no backend and no ALLOW_PRIVATE_URLS.
import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../../client/index.ts";
import type { Api } from "../../harness/api.ts";
import type { Script } from "../../testing/stand-in/index.ts";

export interface Operation {
  operationId: string;
  method: string;
  path: string;
  security: { key?: string[]; task_token?: [] }[];
  requestBody?: { content: Record<string, unknown> };
}

export interface Example {
  params: Record<string, string>;
  query: Record<string, string>;
  body?: object | string;
}

export interface Fixtures {
  exampleFor(operation: Operation): Example;
  /** Every id that the server made up. */
  ids: string[];
}

const NAME = "sample";
const [user, agent] = ["ann", NAME];
const CANARY = { version: 1, percent: 10 };
const INSTRUCTIONS = "You are the sample agent.";

export function operationsOf({ paths }: { paths: Record<string, Record<string, object>> }): Operation[] {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ ...rest, path, method: method.toUpperCase() }) as Operation),
  );
}

/** Calls that destroy come last, and the inner thing goes before what holds it. */
export function inSafeOrder(operations: Operation[]): Operation[] {
  const rank = ({ method, path, operationId }: Operation): number => {
    // Moving a label ends its canary, and so does promoting it. One is made again to be undone.
    if (method !== "DELETE" && operationId.endsWith("Canary"))
      return method === "PUT" ? 2 : 0.5 * Number(method === "POST");
    return operationId === "eraseUser" ? 1000 : method === "DELETE" ? 999 - path.length : Number(method !== "GET");
  };
  return operations.toSorted((a, b) => rank(a) - rank(b));
}

/** The stand-in model. It fails or calls the client tool when told to, and otherwise repeats the input. */
export const sampleScript: Script = ({ system, messages }) => {
  if (!system.includes(INSTRUCTIONS))
    return JSON.stringify({ memories: [], decisions: [], summaries: [], profile: "A user", skill: null });
  const input = messages[0]?.text ?? "";
  if (input.startsWith("Fail")) return { status: 401 };
  return input.startsWith("Ask") && messages.length === 1 ? { calls: [{ name: NAME }] } : `You said: ${input}`;
};

/** Waits for the outbox to bring a list this many items, and gives their ids. */
async function listed(api: Api, path: string, count: number): Promise<string[]> {
  for (let tries = 0; tries < 600; tries++) {
    const { data } = await api.send<{ data: { id: string }[] }>("GET", path);
    if (data.length >= count) return data.map(({ id }) => id);
    await sleep(50);
  }
  throw new Error(`${path} never listed ${count}`);
}

function definitions(words: string): Record<string, object> {
  const secret = `\${secrets.${NAME}}`;
  const [authorization_url, token_url] = ["authorize", "token"].map((path) => `https://shop.example.com/${path}`);
  return {
    connections: {
      type: "authorization_code",
      hosts: ["shop.example.com"],
      authorization_url,
      token_url,
      client_id: words,
    },
    models: { model: words },
    tools: { description: words, client: true },
    skills: { description: words, body: words, files: { "notes.md": words } },
    agents: { instructions: `${INSTRUCTIONS} ${words}`, tools: [NAME], memory: { write: "review" } },
    workflows: { description: words, steps: [{ id: "only", agent, input: "Hello" }] },
    triggers: { description: words, agent, verify: { scheme: "bearer", secret } },
    // The secret is no URL, so a delivery is logged as failed and nothing is sent.
    webhooks: { description: words, url: secret, events: ["task.failed"] },
    alerts: { description: words, when: "runs > 1000" },
    datasets: { cases: [{ input: words, graders: [{ contains: "said" }] }] },
  };
}

/** All that is stored holds `mark`, and no example does, so a reply that holds it has read this tenant's data. */
export async function createFixtures(api: Api, tenant: string, mark: string): Promise<Fixtures> {
  await api.send("PUT", `/v1/secrets/${NAME}`, { value: `secret-${mark}`, hosts: [`${mark}.example`] });
  for (const version of [1, 2]) {
    for (const [kind, body] of Object.entries(definitions(`${mark}-${version}`))) {
      await api.send("PUT", `/v1/${kind}/${NAME}`, body);
      await api.send("PUT", `/v1/${kind}/${NAME}/labels/live`, { version });
    }
  }
  for (const kind of ["agents", "workflows"]) await api.send("PUT", `/v1/${kind}/${NAME}/labels/live/canary`, CANARY);
  const run = (verb: string): Promise<Task> => api.run({ agent, user, input: `${verb} ${mark}` });
  const [task, waiting, failed, held] = await Promise.all([run("Ask"), run("Ask"), run("Fail"), run("Ask")]);
  const http = { url: "https://shop.example.com/orders" };
  await api.send("PUT", "/v1/tools/connected", { description: mark, http, connection: NAME });
  await api.send("PUT", "/v1/workflows/connected", { steps: [{ id: "only", tool: "connected", input: {} }] });
  const connecting = await api.run({ workflow: "connected", user, input: mark });
  const answer = { action: "answer", value: mark };
  await api.send("POST", `/v1/tasks/${task.id}/pending/${task.pending[0]?.id}?wait=60`, answer);
  const events = await api.send<{ data: { type: string; seq: number }[] }>("GET", `/v1/tasks/${task.id}/events`);
  const result = events.data.find(({ type }) => type === "tool.finished");

  const made = async (path: string, body: object): Promise<string> =>
    (await api.send<{ id: string }>("POST", path, body)).id;
  const key = await made("/v1/keys", { name: mark });
  const evaluation = await made("/v1/evals?wait=60", { dataset: NAME, agent });
  await api.fetch("PUT", `/v1/tasks/${task.id}/files/notes.md`, mark);
  await api.send("PUT", `/v1/users/${user}/profile`, { text: mark });
  await api.send("PUT", `/v1/pools/${NAME}/profile`, { text: mark });
  await api.send("PUT", `/v1/pools/${NAME}/documents/${NAME}`, { text: mark });
  const items = ["Tea", "Milk"].map((drink) => ({ text: `${drink} for ${mark}` }));
  const added = await api.send<{ data: { id: string }[] }>("POST", "/v1/memories", { user, items });
  const [memory = "", spareMemory = ""] = added.data.map(({ id }) => id);
  const [change = ""] = await listed(api, "/v1/memory-changes?status=pending", 1);
  const [delivery = ""] = await listed(api, "/v1/deliveries?status=failed", 1);
  await listed(api, "/v1/pending", 1);
  await listed(api, "/v1/tasks?status=completed", 2);
  const drafts = { tools: { [NAME]: { description: mark, client: true, checks: [{ rule: "false", message: mark }] } } };
  const backtest = await made("/v1/backtests?wait=60", { agent, drafts });

  /** A path parameter's value, by the segment before it. */
  const values: Record<string, string> = {
    ...Object.fromEntries(
      [...Object.keys(definitions("")), "secrets", "pools", "documents", "grants"].map((at) => [at, NAME]),
    ),
    hooks: tenant,
    "{tenant}": NAME,
    labels: "live",
    files: "notes.md",
    tasks: task.id,
    pending: waiting.pending[0]?.id ?? "",
    sources: `s0-${result?.seq}`,
    steps: "1",
    values: String(events.data.find(({ type }) => type === "task.completed")?.seq),
    keys: key,
    evals: evaluation,
    backtests: backtest,
    users: user,
    memories: memory,
    "memory-changes": change,
    deliveries: delivery,
  };
  const [input, text] = ["Hello", "Some text"];
  /** Only what differs from those values, no query and an empty body. */
  const examples: Record<string, Partial<Example>> = {
    putAgentCanary: { body: CANARY },
    putWorkflowCanary: { body: CANARY },
    listSpans: { query: { tool: NAME } },
    createTask: { body: { agent, input } },
    sendMessage: { body: { input } },
    sendSignal: { body: { name: "paid" } },
    resumeTask: { params: { id: failed.id } },
    forkTask: { body: { step: 1 } },
    getPending: { params: { id: waiting.id } },
    settlePending: { params: { id: waiting.id }, body: { action: "answer", value: text } },
    createAuthorizationLink: { params: { id: connecting.id, pending_id: connecting.pending[0]?.id ?? "" } },
    confirmGrant: { body: { code: "0".repeat(20), user } },
    putSkillFile: { body: text },
    putFile: { body: text },
    takeOverTask: { params: { id: held.id } },
    replyToUser: { params: { id: held.id }, body: { text } },
    releaseTask: { params: { id: held.id } },
    giveFeedback: { body: { score: 1 } },
    createUserToken: { body: { agents: [agent] } },
    addMemories: { body: { user, items: [{ text }] } },
    searchMemories: { body: { user, query: "tea" } },
    listMemories: { query: { user } },
    editMemory: { params: { id: spareMemory }, body: { text } },
    consolidateMemories: { body: { user } },
    putDocument: { body: { text } },
    putProfile: { body: { text } },
    putPoolProfile: { body: { text } },
    addCase: { body: { task_id: failed.id } },
    createEval: { body: { dataset: NAME, agent } },
    createBacktest: { body: { agent } },
    applyDefinitions: { body: { definitions: [{ kind: "models", name: "applied", body: { model: text } }] } },
    restoreLine: { body: { type: "end", backup: `backup_${"0".repeat(32)}`, pages: 0 } },
    createKey: { body: { name: "Another" } },
    putSecret: { body: { value: text } },
    createChatCompletion: { body: { model: agent, messages: [{ role: "user", content: input }] } },
    callMcp: {
      body: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: `agent_${agent}`, arguments: { input } } },
    },
  };

  function usualBody({ path, requestBody }: Operation): object | undefined {
    if (/\/(?:\{name\}\/rollback|labels\/\{label\})$/.test(path)) return requestBody && { version: 1 };
    return requestBody && (definitions("plain")[/^\/v1\/(\w+)\/\{name\}$/.exec(path)?.[1] ?? ""] ?? {});
  }
  return {
    ids: [
      connecting.id,
      task.id,
      held.id,
      waiting.id,
      failed.id,
      key,
      evaluation,
      backtest,
      memory,
      spareMemory,
      change,
      delivery,
    ],
    exampleFor(operation) {
      const { params, query = {}, body = usualBody(operation) } = examples[operation.operationId] ?? {};
      const usual = Array.from(operation.path.matchAll(/(?<=([^/]+)\/)\{(\w+)\}/g), ([, before = "", name]) => {
        if (values[before] === undefined) throw new Error(`${operation.path} needs one of ${before} in fixtures.ts`);
        return [name, values[before]];
      });
      return { params: { ...Object.fromEntries(usual), ...params }, query, body };
    },
  };
}
