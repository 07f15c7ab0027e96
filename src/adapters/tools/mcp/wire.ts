import { createParser } from "eventsource-parser";
import { MAX_RESULT_BYTES } from "../../../core/tools/attempt.ts";
import { isObject, type JsonObject, mayHoldLongInteger, parseJson } from "../../../lib/json.ts";
import { decodeBytes } from "../common/read-body.ts";

/** Enough for a handshake and every page of a list, and it stops a server that keeps asking to be polled. */
const MAX_FETCHES = 30;

/** Why the wire ended an exchange by itself. */
export type Cut = "aborted" | "unreachable" | "redirected" | "too_large" | "too_many_requests";

/** The only way out for the SDK, so what it promises holds whatever the SDK decides to retry or follow. */
export class McpWire {
  /** Whether `tools/call` has left. */
  called = false;
  /** The latest response to a JSON-RPC request, if it has come. */
  response: Response | undefined;
  cut: Cut | undefined;
  /** A body broke off. That alone is no cut, since a stream may still be resumed. */
  broke = false;
  /** Rejects when the exchange is cut. */
  readonly ended: Promise<never>;
  readonly #controller = new AbortController();
  #fetches = 0;
  #size = 0;
  /** What has been read since `tools/call` or the latest `tools/list` left. */
  #answer: Uint8Array[] = [];

  constructor() {
    const { signal } = this.#controller;
    this.ended = new Promise((_resolve, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    this.ended.catch(() => undefined);
  }

  /** Aborts what is in flight and lets nothing else leave. The first cause is kept. */
  end(cause: Cut): Error {
    this.cut ??= cause;
    this.#controller.abort();
    return new Error(cause);
  }

  /** The start of a result that was too large to read, or undefined if the bytes were something else. */
  partialResult(): string | undefined {
    const text = decodeBytes({ bytes: Buffer.concat(this.#answer), truncated: true }, undefined);
    const lastEvent = text.slice(text.lastIndexOf("\ndata:") + 1);
    const start = /"result"\s*:\s*/.exec(lastEvent.slice(0, 200));
    return start ? lastEvent.slice(start.index + start[0].length) : undefined;
  }

  /** The SDK rounds a long integer as it parses. This reads the latest result again, if it has one. */
  exactResult(): JsonObject | undefined {
    const text = Buffer.concat(this.#answer).toString();
    if (!mayHoldLongInteger(text)) return undefined;
    const messages = [text];
    createParser({ onEvent: ({ data }) => void messages.push(data) }).feed(text);
    return messages
      .map(parseJson)
      .map((message) => isObject(message) && message.result)
      .find(isObject);
  }

  async fetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
    // A GET that resumes no answer would only listen for news, and stay open.
    if (init.method === "GET" && !new Headers(init.headers).has("last-event-id"))
      return new Response(null, { status: 405 });
    if (this.cut) throw new Error(this.cut);
    if (++this.#fetches > MAX_FETCHES) throw this.end("too_many_requests");
    const message = typeof init.body === "string" ? parseJson(init.body) : undefined;
    const method = isObject(message) ? message.method : undefined;
    if (method === "tools/call") {
      if (this.called) throw this.end("too_many_requests");
      this.called = true;
      this.#size = 0;
    }
    if (method === "tools/call" || method === "tools/list") this.#answer = [];
    // The status of a resumed stream, or of our answer to a ping, says nothing about the call.
    const telling = method !== undefined && (method === "tools/call" || !this.called);
    if (telling) this.response = undefined;
    const { signal } = this.#controller;
    const response = await fetch(url, { ...init, redirect: "manual", cache: "no-store", signal }).catch(() => {
      throw this.end("unreachable");
    });
    if (telling) this.response = response;
    if (response.status >= 300 && response.status < 400) throw this.end("redirected");
    return response.body ? new Response(this.#bounded(response.body), response) : response;
  }

  #bounded(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    const reader = body.getReader();
    return new ReadableStream({
      pull: async (controller) => {
        const { done, value } = await reader.read().catch((error: unknown) => {
          this.broke = true;
          throw error;
        });
        if (done) return controller.close();
        this.#answer.push(value.subarray(0, Math.max(MAX_RESULT_BYTES - this.#size, 0)));
        this.#size += value.byteLength;
        if (this.#size > MAX_RESULT_BYTES) throw this.end("too_large");
        controller.enqueue(value);
      },
      cancel: (reason) => reader.cancel(reason),
    });
  }
}
