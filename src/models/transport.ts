import { APIError, OpenAI } from "openai";
import type { Endpoint } from "../agent/endpoint.ts";
import type { JsonObject } from "../common/json.ts";
import { messageOf } from "../common/result.ts";
import { baseUrlFault, routeUrl } from "./base-url.ts";
import { classify } from "./classify.ts";
import type { Credentials, Fault } from "./errors.ts";

const MAX_ERROR_BYTES = 64_000;
const END_GRACE_MS = 50;

/** Holds no address and no secret, so one instance serves every tenant. Each request brings its own. */
class Client extends OpenAI {
  constructor() {
    // Each option left undefined would be read from process.env, which holds the deployment's own secrets.
    super({
      apiKey: "unused",
      adminAPIKey: null,
      organization: null,
      project: null,
      webhookSecret: null,
      baseURL: null,
      logLevel: "off",
      maxRetries: 0,
      fetch: fetchBounded,
    });
    // No option turns off OPENAI_CUSTOM_HEADERS.
    this._options.defaultHeaders = undefined;
  }

  /** The SDK's own error keeps only a body's `error` field, and providers put their reasons in others too. */
  protected override makeStatusError(
    status: number,
    body: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    return new APIError(status, { message: "Refused", body: body ?? text ?? "" }, undefined, headers);
  }
}

let client: Client | undefined;

/** The SDK would follow a redirect, and read an error's body to its end however long it is. */
async function fetchBounded(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, { ...init, redirect: "manual" });
  if (response.ok) return response;
  const { text } = await readText(response, MAX_ERROR_BYTES);
  return new Response(response.status === 304 ? null : text, { status: response.status, headers: response.headers });
}

/** `complete`: the body ended, or `take` wanted no more. `broken`: the connection failed or was aborted. */
export type ReadEnd = "complete" | "too_long" | "broken";

/** Hands a body's text to `take` until that returns false. It always releases the connection. */
export async function readBody(
  response: Response,
  maxBytes: number,
  take: (text: string) => boolean,
): Promise<ReadEnd> {
  const reader = response.body?.getReader();
  if (!reader) return "complete";
  const decoder = new TextDecoder();
  let bytes = 0;
  try {
    for (;;) {
      const chunk = await reader.read().catch(() => undefined);
      if (!chunk) return "broken";
      if (chunk.done) return "complete";
      bytes += chunk.value.byteLength;
      if (!take(decoder.decode(chunk.value, { stream: true }))) break;
      if (bytes > maxBytes) return "too_long";
    }
    // A connection is reused only if its body was read to the end, which normally comes right after the last event.
    const { promise: grace, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, END_GRACE_MS);
    await Promise.race([reader.read().catch(() => undefined), grace]);
    clearTimeout(timer);
    return "complete";
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

export async function readText(response: Response, maxBytes: number): Promise<{ text: string; end: ReadEnd }> {
  let text = "";
  const end = await readBody(response, maxBytes, (piece) => {
    text += piece;
    return true;
  });
  return { text, end };
}

export interface Exchange {
  endpoint: Endpoint;
  credentials: Credentials;
  route: string;
  body: JsonObject;
  headers?: Record<string, string>;
  signal: AbortSignal;
}

/** Posts once, and gives a 2xx response to `read`. The endpoint's timeout covers both. */
export async function exchange<T extends object>(
  request: Exchange,
  read: (response: Response) => Promise<T | Fault>,
): Promise<T | Fault> {
  const { endpoint, signal } = request;
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, endpoint.timeout_s * 1000);
  signal.addEventListener("abort", abort);
  if (signal.aborted) abort();
  try {
    const response = await post(request, controller.signal);
    const result = isFault(response) ? response : await read(response);
    if (!isFault(result) || !controller.signal.aborted) return result;
    if (signal.aborted) return { code: "cancelled", what: "had not finished when the call was cancelled" };
    const interrupted = result.code === "stream_cut" || result.code === "provider_unavailable";
    return interrupted ? { code: "provider_timeout", what: `did not finish within ${endpoint.timeout_s} s` } : result;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

export function isFault(value: object): value is Fault {
  return "what" in value;
}

async function post(request: Exchange, signal: AbortSignal): Promise<Response | Fault> {
  const { base_url, timeout_s } = request.endpoint;
  const badUrl = baseUrlFault(base_url);
  if (badUrl) return { code: "provider_rejected", what: `cannot be called. ${badUrl}` };
  const headers = headersOf(request);
  // The runtime's own complaint about such a header would quote the secret.
  const badHeader = Object.keys(headers).find((name) => /[^\t -~]/.test(headers[name] ?? ""));
  if (badHeader) {
    return {
      code: "provider_auth",
      what: `was not called: the ${badHeader} header has a line break or a non-ASCII character`,
    };
  }
  client ??= new Client();
  // The SDK's timer stops at the headers, so it is set to lose against the one that covers the whole call.
  const options = { body: request.body, headers, signal, timeout: Math.ceil(timeout_s * 1000) + 1000 };
  try {
    return await client.post(routeUrl(base_url, request.route), options).asResponse();
  } catch (error) {
    if (error instanceof APIError && error.status !== undefined) return statusFault(error);
    return { code: "provider_unavailable", what: "could not be reached", words: messageOf(rootCause(error)) };
  }
}

function headersOf({ endpoint, credentials, headers }: Exchange): Record<string, string | null> {
  const key = credentials.api_key?.trim();
  const auth: Record<string, string> = {};
  if (key && endpoint.dialect.auth === "bearer") auth.authorization = `Bearer ${key}`;
  else if (key) auth["api-key"] = key;
  const own = Object.entries(credentials.headers).map(([name, value]) => [name.toLowerCase(), value.trim()]);
  // The null stops the SDK from sending its placeholder key.
  return { "user-agent": "Reins", authorization: null, ...auth, ...headers, ...Object.fromEntries(own) };
}

function statusFault({ status = 0, error, headers }: APIError): Fault {
  if (status >= 400) return classify(status, (error as JsonObject).body ?? "", headers);
  const target = URL.parse(headers?.get("location") ?? "");
  const words = target ? target.origin + target.pathname : undefined;
  return { code: "provider_rejected", what: `answered ${status}, a redirect, which is never followed`, words };
}

function rootCause(error: unknown): unknown {
  const cause = error instanceof Error ? error.cause : undefined;
  return cause instanceof Error && cause.message ? rootCause(cause) : error;
}
