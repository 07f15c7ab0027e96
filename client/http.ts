import type { Fault } from "./types.ts";

export interface ClientOptions {
  /** The deployment's address. */
  url: string;
  /** A key or, in a browser, a task token. It may be a variable's value as it is: an unset one throws. */
  key: string | undefined;
  /** How often a failed request is repeated when that is safe. 4 by default. */
  retries?: number;
  /** Replaces the global `fetch`, as with a Worker's service binding. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export type Query = Record<string, string | number | boolean | undefined>;

export interface RequestOptions {
  /** Sent as JSON. */
  body?: unknown;
  /** Sent as it is, in place of `body`: a file in CSV, say. */
  raw?: { type: string; bytes: Uint8Array<ArrayBuffer> };
  query?: Query;
  /** Give one only to a route that honours it, since it allows a POST to be repeated. */
  idempotencyKey?: string;
  /** Further headers, such as `If-Match`. */
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

interface Refusal extends Fault {
  details?: { path: string; message: string }[];
}

/** The server's refusal, or the code `unreachable` or `unexpected_reply` when Reins itself did not answer. */
export class ReinsError extends Error {
  override name = "ReinsError";
  /** 0 when there was no reply. */
  readonly status: number;
  readonly code: string;
  readonly details: { path: string; message: string }[];
  /** With this key the request can be repeated later, and is still carried out once. */
  idempotencyKey: string | undefined;

  constructor(status: number, { code, message, details = [] }: Refusal) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

/** On top of a request's own `wait`. */
const TIMEOUT_MS = 60_000;
/** For 10 MB on a slow line. */
const FILE_TIMEOUT_MS = 300_000;
const MAX_PAUSE_MS = 60_000;

/** A failed request, and how long the server asked the client to wait. */
export interface FailedAttempt {
  error: ReinsError;
  pauseMs?: number;
}

export function isTransient({ code, status }: ReinsError): boolean {
  if (code === "unexpected_reply") return status >= 500 || status === 429 || status === 408;
  return code === "unreachable" || code === "storage_unavailable" || code === "rate_limited";
}

export async function backOff(failures: number, { pauseMs }: FailedAttempt, signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const ms = Math.min(pauseMs ?? 250 * 2 ** failures * (1 + Math.random()), MAX_PAUSE_MS);
  await new Promise<void>((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
  signal?.throwIfAborted();
}

function parsed(text: string): { error?: Partial<Refusal> } | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}

/** `fetch` would drop a segment `.` or `..` and reach another route, so such a user is named in the query. */
function withUserKept(path: string): string {
  return path.replace(
    /^\/v1\/users\/((?:\.|%2e){1,2})(\/[^?]*)?(?:\?(.*))?$/i,
    (_all, user: string, rest = "", search = "") => `/v1/users/-${rest}?user=${user}${search && `&${search}`}`,
  );
}

export class Http {
  readonly retries: number;
  readonly #url: string;
  readonly #key: string;
  readonly #fetch: NonNullable<ClientOptions["fetch"]>;

  constructor({ url, key, retries = 4, fetch: custom }: ClientOptions) {
    if (!/^https?:\/\/[^/@?#\s]+(?:\/[^?#\s]*)?$/i.test(url))
      throw new TypeError("The url must be like https://reins.example.com, with no password, query or fragment.");
    // `fetch` would refuse such a key too, but quote it in its error.
    if (!key || !/^[ -~]+$/.test(key.trim()))
      throw new TypeError("The key is empty or is not plain ASCII. Copy it again.");
    this.#url = url.replace(/\/+$/, "");
    this.#key = key.trim();
    this.retries = retries;
    // Workers and browsers refuse a `fetch` that is called as another object's method.
    this.#fetch = (address, init) => (custom ?? fetch)(address, init);
  }

  /** One attempt. A redirect is not followed, since it would turn a POST into a GET. */
  open(
    method: string,
    path: string,
    query: Query,
    headers: Record<string, string>,
    init: RequestInit,
  ): Promise<Response> {
    const given = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, String(value)] as [string, string]],
    );
    const route = withUserKept(path);
    const search = given.length > 0 ? `${route.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : "";
    const all = { Authorization: `Bearer ${this.#key}`, ...headers };
    return this.#fetch(this.#url + route + search, { ...init, method, headers: all, redirect: "manual" });
  }

  lost(cause: unknown): FailedAttempt {
    const inner = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
    const why = inner instanceof Error ? inner.message || inner.name : String(inner);
    const message = `${this.#url} did not answer (${why}). Check the address, and that Reins is running.`;
    return { error: new ReinsError(0, { code: "unreachable", message }) };
  }

  refused({ status, headers }: Response, text: string): FailedAttempt {
    const { code, message, details } = parsed(text)?.error ?? {};
    const foreign = {
      code: "unexpected_reply",
      message: `${this.#url} answered ${status}, but not as Reins does. Check the address, and any proxy before it.`,
    };
    const error = new ReinsError(status, typeof code === "string" && message ? { code, message, details } : foreign);
    return { error, pauseMs: Number(headers.get("Retry-After")) * 1000 || undefined };
  }

  json<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    return this.#send(method, path, options, options.raw ? FILE_TIMEOUT_MS : TIMEOUT_MS, async (response) => {
      const text = await response.text();
      const value = response.ok ? parsed(text) : undefined;
      return value === undefined ? this.refused(response, text) : { value: value as T };
    });
  }

  /** A download. A proxy's own page is not taken for the file. */
  bytes(
    path: string,
    options: RequestOptions,
    type: string = "application/octet-stream",
  ): Promise<Uint8Array<ArrayBuffer>> {
    return this.#send("GET", path, options, FILE_TIMEOUT_MS, async (response) =>
      response.ok && response.headers.get("Content-Type")?.startsWith(type)
        ? { value: new Uint8Array(await response.arrayBuffer()) }
        : this.refused(response, await response.text()),
    );
  }

  async #send<T>(
    method: string,
    path: string,
    options: RequestOptions,
    timeoutMs: number,
    read: (response: Response) => Promise<{ value: T } | FailedAttempt>,
  ): Promise<T> {
    // Without its slash it would become part of the host's name, and the key would go there.
    if (!path.startsWith("/")) throw new TypeError(`The path '${path}' must begin with a slash, as /v1/agents does.`);
    const { raw, query = {}, idempotencyKey, signal } = options;
    const body = raw?.bytes ?? (options.body === undefined ? undefined : JSON.stringify(options.body));
    const headers: Record<string, string> = { ...options.headers };
    if (body !== undefined) headers["Content-Type"] = raw?.type ?? "application/json";
    // A header holds only ASCII, and a key is often made from a name or a subject line.
    if (idempotencyKey !== undefined)
      headers["Idempotency-Key"] = idempotencyKey.replace(/[^ -~]+/g, encodeURIComponent);
    const isRepeatable = method === "GET" || method === "PUT" || idempotencyKey !== undefined;

    for (let failures = 0; ; failures++) {
      let failed: FailedAttempt;
      const timeout = AbortSignal.timeout(timeoutMs + Math.ceil(Number(query.wait ?? 0) * 1000));
      try {
        const init = { body, signal: signal ? AbortSignal.any([signal, timeout]) : timeout };
        const outcome = await read(await this.open(method, path, query, headers, init));
        if ("value" in outcome) return outcome.value;
        failed = outcome;
      } catch (cause) {
        signal?.throwIfAborted();
        failed = this.lost(cause);
      }
      const { error } = failed;
      error.idempotencyKey = idempotencyKey;
      // A request over the rate limit was not carried out, whatever its method.
      const isSafe = isRepeatable || error.code === "rate_limited";
      if (!isSafe || !isTransient(error) || failures >= this.retries) throw error;
      await backOff(failures, failed, signal);
    }
  }

  async *pages<T>(path: string, query: Query = {}): AsyncGenerator<T> {
    let cursor: string | undefined;
    let missing: string[] | undefined;
    do {
      const page = await this.json<{ data: T[]; next_cursor: string | null; unavailable?: string[] }>("GET", path, {
        query: { ...query, cursor },
      });
      yield* page.data;
      missing ??= page.unavailable;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
    if (missing) {
      const message = `The list is not whole: ${missing.join(" and ")} did not answer. Try again later.`;
      throw new ReinsError(503, { code: "storage_unavailable", message });
    }
  }
}
