// Every request to an authorisation server leaves through here. Its addresses may come from an MCP server, and so are checked.

import type { FetchLike } from "@modelcontextprotocol/client";
import { checkUrl } from "../../lib/cel/url.ts";
import { fail, messageOf, ok, type Result } from "../../lib/result.ts";
import { withTimeout } from "../../lib/timers.ts";

/** For all the requests of one exchange. */
export const EXCHANGE_MS = 15_000;
const MAX_FETCHES = 12;
const MAX_ANSWER_BYTES = 256_000;

async function bounded(response: Response): Promise<Response> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.byteLength;
    if (size > MAX_ANSWER_BYTES) throw new Error(`It sent more than ${MAX_ANSWER_BYTES} bytes`);
    chunks.push(chunk);
  }
  return new Response(size > 0 ? Buffer.concat(chunks) : null, response);
}

/**
 * Does the work with a guarded `fetch`. It is never cut short by its run's end, since a renewal's answer must be kept.
 * The code of a failure is `connection_busy` if a later try may work, OAuth's own if the server gave one, or else `connection_failed`.
 */
export function exchange<T>(allowPrivate: boolean, work: (fetchFn: FetchLike) => Promise<T>): Promise<Result<T>> {
  return withTimeout(EXCHANGE_MS, new AbortController().signal, async (signal) => {
    let [fetches, outage] = [0, ""];
    const fetchFn: FetchLike = async (url, init) => {
      const complaint = ++fetches > MAX_FETCHES ? "It needed too many requests" : checkUrl(String(url), allowPrivate);
      if (complaint) throw new Error(complaint);
      outage = "It could not be reached, or did not answer in time";
      const response = await fetch(url, { ...init, redirect: "manual", cache: "no-store", signal });
      const { status } = response;
      outage = status >= 500 || status === 408 || status === 429 ? `It answered HTTP ${status}` : "";
      if (status >= 300 && status < 400) throw new Error("It answered with a redirect, which is not followed");
      return bounded(response);
    };
    try {
      return ok(await work(fetchFn));
    } catch (error) {
      if (outage || signal.aborted) return fail("connection_busy", outage || "It did not answer in time");
      const { code } = error as { code?: unknown };
      // An answer that could not be read may hold a token, so none of it is quoted.
      if (typeof code === "string" && code !== "server_error") return fail(code, `${code}: ${messageOf(error)}`);
      const isUnread = code !== undefined || error instanceof SyntaxError || (error as Error).name === "ZodError";
      return fail("connection_failed", isUnread ? "Its answer is not OAuth's. Check the address" : messageOf(error));
    }
  });
}
