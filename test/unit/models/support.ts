import { vi } from "vitest";
import { callModel } from "../../../src/models/call.ts";
import { resolveEndpoint } from "../../../src/models/endpoint.ts";

const object = (properties) => ({ type: "object", properties });
export const TOOLS = [
  { name: "now", description: "The time", parameters: object({}) },
  { name: "weather", description: "The weather", parameters: object({ city: { type: "string" } }) },
  {
    name: "write",
    description: "Saves",
    parameters: object({ text: { type: "string" }, copies: { type: "integer" } }),
  },
];

export const endpointFor = (definition = {}) =>
  resolveEndpoint("default", { model: "m", ...definition }, "http://127.0.0.1:1/v1");

export function callWith(endpoint, overrides = {}) {
  return {
    endpoint,
    body: { model: endpoint.model, stream: true },
    credentials: { api_key: null, headers: {} },
    cacheKey: "tenant-key",
    tools: TOOLS,
    step: 1,
    usedIds: new Set(),
    signal: new AbortController().signal,
    onText() {},
    ...overrides,
  };
}

/** Makes a call whose network is a stand-in that delivers exactly these chunks. An Error breaks the connection. */
export async function receive(chunks, definition = {}, { status = 200, headers = {}, ...overrides } = {}) {
  const queue = [chunks].flat();
  let next = 0;
  const body = new ReadableStream({
    pull(controller) {
      const chunk = queue[next++];
      if (chunk === undefined) controller.close();
      else if (chunk instanceof Error) controller.error(chunk);
      else controller.enqueue(typeof chunk === "string" ? Buffer.from(chunk) : chunk);
    },
  });
  vi.stubGlobal("fetch", async () => new Response(body, { status, headers }));
  try {
    const deltas = [];
    const call = callWith(await endpointFor(definition), { onText: (delta) => deltas.push(delta), ...overrides });
    return { ...(await callModel(call)), deltas, streamed: deltas.join("") };
  } finally {
    vi.unstubAllGlobals();
  }
}

export const sse = (...events) =>
  events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
export const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });
export const say = (content) => delta({ content });
export const call = (index, id, name, args, more = {}) =>
  delta({ tool_calls: [{ index, id, function: { name, arguments: args }, ...more }] });
export const chat = (events, finish = "stop") => sse(...events, delta({}, finish), "[DONE]");
export const callsOf = (reply) => reply.calls.map(({ name, arguments: args, fault }) => [name, fault?.kind ?? args]);

/** Runs a property once for each seed. A failure names its seed, and `SEED=n` runs that one alone. */
export async function forSeeds(count, property) {
  const seeds = process.env.SEED ? [Number(process.env.SEED)] : Array.from({ length: count }, (_, index) => index + 1);
  for (const seed of seeds) {
    try {
      await property(randomFrom(seed));
    } catch (error) {
      error.message = `SEED=${seed}: ${error.message}`;
      throw error;
    }
  }
}

function randomFrom(seed) {
  let state = Math.imul(seed, 0x9e3779b1) || 1;
  const below = (limit) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % limit;
  };
  const pick = (items) => items[below(items.length)];
  const list = (most, make) => Array.from({ length: below(most + 1) }, (_, index) => make(index));
  const split = (whole) => {
    const longest = pick([1, 3, 20, 400]);
    const pieces = [];
    for (let start = 0; start < whole.length; start += pieces.at(-1).length) {
      pieces.push(whole.slice(start, start + 1 + below(longest)));
    }
    return pieces;
  };
  return { below, pick, list, split };
}
