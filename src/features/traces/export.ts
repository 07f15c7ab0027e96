import type { Telemetry } from "../../adapters/deployment/settings.ts";
import type { Recorded } from "../../core/journal/events.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import type { Span } from "../../definitions/api/span.ts";
import { asText } from "../../lib/json.ts";
import { retryAfterMs } from "../../lib/retry-after.ts";
import { preview } from "../../lib/text.ts";
import { withTimeout } from "../../lib/timers.ts";
import { SPAN_EVENTS, spanRecord } from "../../runtime/views/spans.ts";
import { spanOf } from "../../runtime/views/trace.ts";
import { traceContext } from "../../runtime/views/trace-context.ts";
import { otlpRequest } from "./otlp.ts";

const CONTENT_CHARS = 8000;
/** Keeps a request under the 4 MB that collectors commonly take. */
const BATCH = { plain: 500, withContent: 50 };
const TIMEOUT_MS = 10_000;
/** 520 to 530 are Cloudflare's own. A Worker's `fetch` gives them for a server that it could not reach. */
const isRetryable = (status: number): boolean =>
  [408, 429, 502, 503, 504].includes(status) || (status >= 520 && status <= 530);

export type Exported = { sent: true } | { sent: false; why: string; retry: boolean; retry_after_ms?: number };

function conversation(journal: JournalReader, event: Recorded): Span["attributes"] {
  if (!("from_seq" in event)) return {};
  const [first] = journal.ofType(["message.received"], event.from_seq - 1);
  return {
    input: first?.run === event.run ? preview(asText(first.input), CONTENT_CHARS) : undefined,
    output: event.output === null ? undefined : preview(asText(event.output), CONTENT_CHARS),
  };
}

/** The next request for the collector, if any span is to be sent, and the event that it reaches. */
export function nextExport(
  { task, seq, origin_seq }: TaskState,
  journal: JournalReader,
  after: number,
  { resource, content }: Telemetry,
): { body: string | null; through: number } {
  const context = traceContext(task);
  const spans = new Map<string, Span>();
  let through = seq;
  for (const event of context.sampled ? journal.ofType(SPAN_EVENTS, Math.max(after, origin_seq)) : []) {
    const record = spanRecord(event, task, content ? CONTENT_CHARS : undefined);
    if (!record) continue;
    const attributes = {
      ...record.attributes,
      ...(content && conversation(journal, event)),
      eval_id: task.trial?.eval_id,
    };
    const span = spanOf(task.id, { ...record, attributes });
    if (spans.set(span.id, span).size < (content ? BATCH.withContent : BATCH.plain)) continue;
    through = event.seq;
    break;
  }
  const request = otlpRequest([...spans.values()], context, { ...resource, "reins.tenant": task.tenant }, content);
  return { body: spans.size > 0 ? JSON.stringify(request) : null, through };
}

/** The address and the headers may hold a key, so a failure quotes neither, and a redirect is not followed. */
export async function sendExport(url: string, headers: Record<string, string>, body: string): Promise<Exported> {
  try {
    return await withTimeout(TIMEOUT_MS, new AbortController().signal, async (signal): Promise<Exported> => {
      const sent = new Headers(headers);
      sent.set("Content-Type", "application/json");
      const response = await fetch(url, { method: "POST", headers: sent, body, redirect: "manual", signal });
      await response.body?.cancel();
      if (response.ok) return { sent: true };
      const retry_after_ms = retryAfterMs(response.headers);
      return {
        sent: false,
        why: `it answered ${response.status}`,
        retry: isRetryable(response.status),
        retry_after_ms,
      };
    });
  } catch {
    return { sent: false, why: "it could not be reached, or did not answer", retry: true };
  }
}
