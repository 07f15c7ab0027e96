// What went wrong in a span, in few enough words that it can be counted across tasks.

import type { CauseKind } from "../../definitions/api/metrics.ts";
import { isObject } from "../../lib/json.ts";
import { preview } from "../../lib/text.ts";
import type { SpanRecord } from "./spans.ts";

/** `name` is the run's status, the tool or the model. */
export interface Cause {
  kind: CauseKind;
  name: string;
  code: string;
}

type Seen = Pick<SpanRecord, "kind" | "name" | "status"> & { attributes: object };

const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
const field = (value: unknown, name: string): string | undefined => (isObject(value) ? text(value[name]) : undefined);

export function toolName({ name }: Seen): string {
  return preview(name, 128);
}

/** Whether a tool's span is of a call that was sent, and was not cut short by its run's end. */
export function wasSent({ kind, attributes }: Seen): boolean {
  const { attempts, outcome } = attributes as Record<string, unknown>;
  return kind === "tool" && Number(attempts) > 0 && outcome !== "cancelled";
}

/** A cancel, a person's no and a task's first request are nobody's fault, and have none. */
export function causeOf(span: Seen): Cause | null {
  const { outcome, result, error, cache, status, stop_reason } = span.attributes as Record<string, unknown>;
  const cause = (kind: Cause["kind"], code: string | undefined, name: string = toolName(span)): Cause | null =>
    code === undefined || ["abandoned", "first_request", "takeover"].includes(code) ? null : { kind, name, code };
  if (span.kind === "run") return cause("run", text(stop_reason) ?? field(error, "code"), String(status));
  if (span.kind === "model") return cause("model", field(error, "code")) ?? cause("cache", field(cache, "miss"));
  if (span.kind !== "tool" || !["error", "refused", "unknown"].includes(String(outcome))) return null;
  const http = outcome === "error" && /\bHTTP (\d{3})\b/.exec(String(result))?.[1];
  return cause("tool", http ? `http_${http}` : String(outcome));
}

/** As the API names it, as in `tool:refund:http_422`. Only the name may hold a colon. */
export function causeId({ kind, name, code }: Cause): string {
  return `${kind}:${name}:${code}`;
}

export function parseCause(id: string): Cause {
  const parts = id.split(":");
  return { kind: parts[0] as Cause["kind"], name: parts.slice(1, -1).join(":"), code: parts.at(-1) ?? "" };
}
