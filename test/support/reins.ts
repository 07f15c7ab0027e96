// Runs the Worker on workerd with real Durable Objects and D1. The model and the user's backend are stand-ins.
import { afterAll, afterEach, beforeAll, expect, inject, vi } from "vitest";
import { breaches } from "../../harness/platform-limits.ts";
import { startWorker } from "../../harness/workerd.ts";
import { startStandIn } from "../../testing/stand-in/index.ts";
import { readBody, serve } from "../../testing/stand-in/loopback.ts";

export const ADMIN_KEY = "admin-key-for-tests";
export const PROVIDER_KEY = "sk-deployment-key-for-tests";
export const PRICE = { input: 1, cached_input: 0.1, output: 4 };

export const call = (name, args = {}) => ({ calls: [{ name, args }] });
export const results = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text);
export const lastText = (request) => request.messages.at(-1).text;
/** A reply loses the runtime's tags with all that they hold, so a stand-in that repeats them renames them. */
export const quoted = (text) => text.replaceAll(/(?<=<\/?)reins_/g, "seen_");
export const quoteLast = (request) => quoted(lastText(request));
export const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 25 });

/** It has no alarm, or only the one that drops an erased task's tombstone in a month. */
export const isIdle = async (world, id) =>
  ((await world.object(id, "state")).alarm_in_ms ?? Number.POSITIVE_INFINITY) > 29 * 86_400_000;

/** Picks the reply by how many replies the history holds, so a retried request gets the same one. */
export function steps(...replies) {
  return (request) => {
    const reply =
      replies[Math.min(replies.length - 1, request.messages.filter(({ role }) => role === "assistant").length)];
    return typeof reply === "function" ? reply(request) : reply;
  };
}

/** Gives the replies in order of arrival, and the last one from then on. */
export function inTurn(...replies) {
  let turn = 0;
  return (request) => {
    const reply = replies[Math.min(replies.length - 1, turn++)];
    return typeof reply === "function" ? reply(request) : reply;
  };
}

export function client(url, key) {
  const send = async (method, path, body, headers = {}) => {
    const raw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const response = await fetch(url + path, {
      method,
      headers: { ...(key && { authorization: `Bearer ${key}` }), "content-type": "application/json", ...headers },
      body: raw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: text ? JSON.parse(text) : null };
  };
  const succeed = (method) => async (path, body, headers) => {
    const reply = await send(method, path, body, headers);
    if (reply.status >= 300) throw new Error(`${method} ${path} gave ${reply.status}: ${reply.text}`);
    return reply.body;
  };
  return { key, send, get: succeed("GET"), post: succeed("POST"), put: succeed("PUT"), delete: succeed("DELETE") };
}

/** A handler returns the JSON of a 200, or a Response, or "reset" to drop the connection. */
async function startBackend(worlds) {
  return serve(async (incoming, outgoing) => {
    const url = new URL(incoming.url, `http://${incoming.headers.host}`);
    const [, tenant, name] = url.pathname.split("/");
    const text = (await readBody(incoming)).toString();
    const isJson = incoming.headers["content-type"] === "application/json" && text;
    const request = {
      name,
      method: incoming.method,
      url,
      headers: incoming.headers,
      text,
      args: isJson ? JSON.parse(text) : null,
    };
    const world = worlds.get(tenant);
    world.calls.push(request);
    const answer = await (world.handlers[name] ?? (() => ({ ok: true })))(request);
    if (answer === "reset") return void incoming.socket.destroy();
    const response = answer instanceof Response ? answer : Response.json(answer);
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    outgoing.end(Buffer.from(await response.arrayBuffer()));
  });
}

function worldOn(reins, tenant, key) {
  const api = client(reins.url, key.key);
  const object = (id, op, input) => reins.control({ op, name: `${tenant}/${id}`, ...input });
  const world = {
    tenant,
    api,
    keyId: key.id,
    calls: [],
    requests: [],
    handlers: {},
    object,
    url: (name) => `${reins.backend.url}/${tenant}/${name}`,
    sent: (name) => world.calls.filter((each) => each.name === name),
    start: (body = {}, headers) => api.post("/v1/tasks", { agent: "agent", input: "Go", ...body }, headers),
    run: (body = {}) => api.post("/v1/tasks?wait=60", { agent: "agent", input: "Go", ...body }),
    rest: (id) => api.get(`/v1/tasks/${id}?wait=60`),
    say: (id, input) => api.post(`/v1/tasks/${id}/messages?wait=60`, { input }),
    settle: (item, decision) => api.post(`/v1/tasks/${item.task_id}/pending/${item.id}?wait=60`, decision),
    events: async (id) => (await api.get(`/v1/tasks/${id}/events?limit=1000`)).data,
    spans: async (id) => (await api.get(`/v1/tasks/${id}/trace`)).spans,
    journal: async (id) =>
      JSON.stringify([
        await object(id, "sql", { sql: "SELECT * FROM events" }),
        await object(id, "sql", { sql: "SELECT * FROM chunks" }),
      ]),
    keyWith: async (...scopes) =>
      client(reins.url, (await api.post("/v1/keys", { name: scopes.join("+"), scopes })).key),
    /** Defines an HTTP tool on the stand-in backend. `handler` answers it. */
    async tool(name, { handler, http, ...definition } = {}) {
      world.handlers[name] = handler;
      const runner = definition.client || definition.mcp ? {} : { http: { url: world.url(name), ...http } };
      return api.put(`/v1/tools/${name}`, { description: `The ${name} tool`, ...runner, ...definition });
    },
  };
  return world;
}

/** Starts the servers for one test file. Each `world()` is a tenant of its own, with an agent named "agent". SHARDS=3 spreads any test over four databases. */
export function useReins({
  vars = {},
  tracesDb = false,
  shards = Number(process.env.SHARDS ?? 0),
  ...workerOptions
} = {}) {
  const worlds = new Map();
  const reins = {
    control: (body) => client(reins.url).post("/__test", body),
    set: (hooks) => reins.control({ op: "set", hooks }),
    skip: (ms) => reins.control({ op: "skip", ms }),
    d1: (sql, ...params) => reins.control({ op: "d1", sql, params }),
    d1In: (binding, sql, ...params) => reins.control({ op: "d1", binding, sql, params }),
    /** Serves a tenant that is already stored. */
    adopt(tenant, key, script) {
      worlds.set(tenant, Object.assign(worldOn(reins, tenant, key), { script }));
      return worlds.get(tenant);
    },
    async world({ script = () => "Done", tools = {}, skills = {}, agent = {}, model = {}, secrets = {} } = {}) {
      const tenant = `t${worlds.size}`;
      worlds.set(tenant, null);
      const world = reins.adopt(tenant, await reins.admin.post("/v1/keys", { name: "test", tenant }), script);
      for (const [name, secret] of Object.entries(secrets)) await world.api.put(`/v1/secrets/${name}`, secret);
      await world.api.put("/v1/models/default", { model: `${tenant}.main`, price: PRICE, ...model });
      await world.api.put("/v1/models/fast", { model: `${tenant}.fast`, price: PRICE });
      for (const [name, tool] of Object.entries(tools))
        await world.tool(name, typeof tool === "function" ? tool(world) : tool);
      for (const [name, skill] of Object.entries(skills)) await world.api.put(`/v1/skills/${name}`, skill);
      world.agent = {
        instructions: "Help the user.",
        memory: { recall: false, write: "off" },
        tools: Object.keys(tools),
        skills: Object.keys(skills),
        ...agent,
      };
      await world.api.put("/v1/agents/agent", world.agent);
      return world;
    },
  };

  beforeAll(async () => {
    reins.backend = await startBackend(worlds);
    reins.model = await startStandIn({
      record: false,
      script(request) {
        const world = worlds.get(request.model.split(".")[0]);
        world?.requests.push(request);
        return world ? world.script(request) : `I am ${request.model}`;
      },
    });
    const defaults = {
      ADMIN_KEY,
      SECRETS_KEY: "s".repeat(32),
      OPENAI_API_KEY: PROVIDER_KEY,
      MODEL: "from-settings",
      ALLOW_PRIVATE_URLS: "true",
    };
    const options = {
      bundle: inject("bundle"),
      vars: { ...defaults, OPENAI_BASE_URL: reins.model.url, ...vars },
      tracesDb,
      shards,
      ...workerOptions,
    };
    reins.worker = await startWorker(options);
    /** A deploy with other options. It needs `persist`. */
    reins.deploy = async (changed) => {
      const { skew } = await reins.skip(0);
      await reins.worker.close();
      reins.worker = await startWorker({ ...options, ...changed, port: Number(new URL(reins.url).port) });
      // The first request may go out on a connection to the old server.
      await vi.waitFor(() => reins.set({ skew }), 10_000);
    };
    reins.url = reins.worker.url;
    reins.admin = client(reins.url, ADMIN_KEY);
  });
  afterEach(async () => {
    await reins.set({ hurry: true, d1: null, dropAlarms: false, crashes: {} });
    // Whatever a test does, no request may be one that a provider refuses.
    expect(reins.model.refusals.splice(0)).toEqual([]);
    // Nor may Reins pass a limit that only production enforces.
    expect(breaches(await reins.control({ op: "peaks" }))).toEqual([]);
  });
  afterAll(async () => {
    await reins.worker?.close();
    await Promise.all([reins.model?.close(), reins.backend?.close()]);
  });
  return reins;
}

/** Reads server-sent events until the stream ends or `until` holds. */
export async function readStream(url, headers, until = () => false) {
  const response = await fetch(url, { headers: { accept: "text/event-stream", ...headers } });
  const frames = [];
  let buffer = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (buffer + text).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      const data = /^data: (.*)$/m.exec(block)?.[1];
      if (data) frames.push({ id: /^id: (.*)$/m.exec(block)?.[1], ...JSON.parse(data) });
      if (data && (await until(frames.at(-1)))) return { status: response.status, frames };
    }
  }
  return { status: response.status, frames };
}
