// A stand-in for a model provider. It has no intelligence: a script decides every reply. What it does for real is
// speak the wire protocols, refuse what providers refuse, count tokens and keep a prompt cache.
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { isObject, type JsonObject, parseJson } from "../../src/lib/json.ts";
import { messageOf } from "../../src/lib/result.ts";
import { PromptCache } from "./cache.ts";
import { chat } from "./chat.ts";
import { checkRequest } from "./checks.ts";
import { ClaudeCache } from "./claude-prompt.ts";
import { embeddingsReply } from "./embeddings.ts";
import { type Loopback, readBody, sendJson, serve } from "./loopback.ts";
import { messages } from "./messages.ts";
import { rerankReply } from "./rerank.ts";
import { responses } from "./responses.ts";
import { inputTokens, toTokens, weigh } from "./tokens.ts";
import type { Answer, Completion, HttpError, Protocol, Refusal, Script, ScriptReply, SeenRequest } from "./types.ts";
import { frame, string } from "./wire.ts";

export { extendsRequest } from "./prefix.ts";
export type { Script, ScriptReply, SeenMessage, SeenRequest } from "./types.ts";

export interface StandInOptions {
  script: Script;
  /** When set, any other key gets a 401. */
  apiKey?: string;
  port?: number;
  /** Called with each entry of `refusals` as it is added. */
  onRefusal?(refusal: Refusal): void;
  /** When set, a prompt with more tokens gets `context_length_exceeded`. */
  contextWindow?: number;
  /** The prompt cache, the checks and the keeping of `requests` are each on unless set to false. */
  cache?: boolean;
  checks?: boolean;
  record?: boolean;
}

export interface StandIn extends Loopback {
  /** The requests that reached the script. */
  requests: SeenRequest[];
  /** What the stand-in refused by itself, and scripts that threw. Errors that a script returns are not here. */
  refusals: Refusal[];
}

const PROTOCOLS = new Map([
  ["/v1/chat/completions", chat],
  ["/v1/responses", responses],
  ["/v1/messages", messages],
]);

function sendError(response: ServerResponse, { status, error, headers }: HttpError, protocol?: Protocol): void {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  const fields = {
    message: STATUS_CODES[status] ?? "Error",
    ...(typeof error === "string" ? { message: error } : error),
  };
  const body = protocol?.errorBody?.(status, fields) ?? { error: { type, code: null, param: null, ...fields } };
  sendJson(response, status, body, headers);
}

async function sendStream(response: ServerResponse, frames: string[], delayMs: number | undefined): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (!delayMs) return void response.end(frames.join(""));
  for (const text of frames) {
    if (response.destroyed) return;
    response.write(text);
    await sleep(delayMs);
  }
  response.end();
}

async function sendLive(response: ServerResponse, live: AsyncIterable<string>): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for await (const data of live) {
    if (response.destroyed) return;
    response.write(frame(data));
  }
  response.end();
}

function see(protocol: Protocol, body: JsonObject, response: ServerResponse, receivedAt: number): SeenRequest {
  const hangUp = new AbortController();
  response.on("close", () => response.writableEnded || hangUp.abort());
  return {
    api: protocol.api,
    model: string(body.model),
    ...protocol.read(body),
    toolChoice: protocol === messages && isObject(body.tool_choice) ? body.tool_choice.type : body.tool_choice,
    body,
    headers: response.req.headers,
    signal: hangUp.signal,
    receivedAt,
  };
}

function objection(
  request: SeenRequest,
  protocol: Protocol,
  { checks, contextWindow }: StandInOptions,
): Refusal | undefined {
  if (request.body.stream !== true) {
    return { status: 400, code: "stream_required", message: "The stand-in only streams. Set 'stream' to true." };
  }
  if (contextWindow !== undefined && inputTokens(request.body) > contextWindow) {
    const message = `The maximum context length is ${contextWindow} tokens; this prompt has ${inputTokens(request.body)}.`;
    return { status: 400, code: "context_length_exceeded", message };
  }
  return checks === false ? undefined : checkRequest(request, protocol.checks);
}

function settle(
  completion: Completion,
  id: string,
  body: JsonObject,
  cache: PromptCache | ClaudeCache | undefined,
): Answer {
  const calls = (completion.calls ?? []).map(({ id: callId, name, args = {} }, index) => ({
    id: callId ?? `call_${id}_${index}`,
    name,
    arguments: typeof args === "string" ? args : JSON.stringify(args),
  }));
  const reasoning_tokens = toTokens(weigh(completion.reasoning));
  const counted = {
    input_tokens: inputTokens(body),
    ...(cache?.use(body) ?? { cached_tokens: 0, cache_write_tokens: 0 }),
    output_tokens: reasoning_tokens + toTokens(weigh(completion.text ?? completion.refusal) + weigh(calls)),
    reasoning_tokens,
  };
  const usage = completion.usage === false ? undefined : { ...counted, ...completion.usage };
  return { ...completion, id, calls, usage };
}

/** Starts the stand-in on loopback. Its `url` ends in /v1, as OPENAI_BASE_URL does. */
export async function startStandIn(options: StandInOptions): Promise<StandIn> {
  const requests: SeenRequest[] = [];
  const refusals: Refusal[] = [];
  const caches = options.cache === false ? undefined : { openAi: new PromptCache(), claude: new ClaudeCache() };
  let answered = 0;

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const receivedAt = performance.now();
    const path = incoming.url?.split("?")[0] ?? "";
    const protocol = PROTOCOLS.get(path);
    const refuse = (status: number, code: string, message: string): void => {
      refusals.push({ status, code, message });
      options.onRefusal?.({ status, code, message });
      sendError(response, { status, error: { code, message } }, protocol);
    };
    const body = parseJson((await readBody(incoming)).toString());
    const hasOwnHeader = protocol === messages && incoming.headers["x-api-key"] === options.apiKey;
    if (
      options.apiKey !== undefined &&
      !hasOwnHeader &&
      incoming.headers.authorization !== `Bearer ${options.apiKey}`
    ) {
      return refuse(401, "invalid_api_key", "The API key is not correct.");
    }
    if (!protocol && path !== "/v1/embeddings" && path !== "/v1/rerank")
      return refuse(404, "unknown_url", `There is nothing at ${path}.`);
    if (!isObject(body)) return refuse(400, "invalid_json", "The body is not a JSON object.");
    if (path === "/v1/rerank") {
      const reply = rerankReply(body);
      return reply
        ? sendJson(response, 200, reply)
        : refuse(400, "invalid_input", "'query' and 'documents' need text.");
    }
    if (!protocol) {
      const reply = embeddingsReply(body);
      return reply ? sendJson(response, 200, reply) : refuse(400, "invalid_input", "'input' needs non-empty strings.");
    }

    const request = see(protocol, body, response, receivedAt);
    const refusal = objection(request, protocol, options);
    if (refusal) return refuse(refusal.status, refusal.code, refusal.message);
    if (options.record !== false) requests.push(request);

    let reply: ScriptReply;
    try {
      reply = await options.script(request);
    } catch (error) {
      // Not a 500: the client would retry, and hide a broken script behind its backoff.
      return request.signal.aborted ? undefined : refuse(400, "script_failed", `The script threw: ${messageOf(error)}`);
    }
    if (typeof reply === "string") reply = { text: reply };
    if ("status" in reply) return sendError(response, reply, protocol);
    if ("live" in reply) return sendLive(response, reply.live);
    const cache = protocol === messages ? caches?.claude : caches?.openAi;
    const frames =
      "raw" in reply
        ? reply.raw.map((data) => frame(data))
        : protocol.write(settle(reply, String(++answered), body, cache), body);
    request.repliedAt = performance.now();
    return sendStream(response, frames, reply.chunkDelayMs);
  }

  const server = await serve(handle, options.port);
  return { url: `${server.url}/v1`, requests, refusals, close: server.close };
}
