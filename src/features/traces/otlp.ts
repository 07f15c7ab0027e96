// Spans as OTLP/JSON, named by OpenTelemetry's conventions for generative AI.
import type { Usage } from "../../core/journal/messages.ts";
import type { Span } from "../../definitions/api/span.ts";
import { isObject, own } from "../../lib/json.ts";
import type { TraceContext } from "../../runtime/views/trace-context.ts";

const [INTERNAL, CLIENT] = [1, 3];
const STATUS_ERROR = 2;
/** The attributes that hold what a user, a model or a tool said. */
const CONTENT = new Set(["input", "output", "text", "args", "result", "error"]);
/** The profiles whose provider the conventions call by another name. */
const PROVIDER_NAMES = {
  azure: "azure.ai.openai",
  gemini: "gcp.gemini",
  mistral: "mistral_ai",
  moonshot: "moonshot_ai",
};

type Attributes = Record<string, unknown>;

interface Described {
  name: string;
  known: Attributes;
  content?: Attributes;
  /** What the conventions have no name for. */
  rest: Attributes;
}

function messages(role: string, content: unknown, more: Attributes = {}): string | undefined {
  return content === undefined ? undefined : JSON.stringify([{ role, parts: [{ type: "text", content }], ...more }]);
}

function describeModel({ name, attributes }: Span): Described {
  const { provider, usage, response_id, finish, text, ...rest } = attributes;
  const tokens = usage as Usage | undefined;
  const operation = rest.purpose === "embedding" ? "embeddings" : rest.purpose === "rerank" ? "rerank" : "chat";
  return {
    name: `${operation} ${name}`,
    known: {
      "gen_ai.operation.name": operation,
      "gen_ai.provider.name": own(PROVIDER_NAMES, String(provider)) ?? provider,
      "gen_ai.request.model": name,
      "gen_ai.response.id": response_id,
      "gen_ai.response.finish_reasons": finish && [finish],
      "gen_ai.usage.input_tokens": tokens?.input_tokens,
      "gen_ai.usage.output_tokens": tokens?.output_tokens,
      "gen_ai.usage.reasoning.output_tokens": tokens?.reasoning_tokens,
      "gen_ai.usage.cache_read.input_tokens": tokens?.cached_tokens,
      "gen_ai.usage.cache_write.input_tokens": tokens?.cache_write_tokens,
    },
    content: { "gen_ai.output.messages": messages("assistant", text, { finish_reason: finish }) },
    rest,
  };
}

function describe(span: Span): Described {
  const { kind, name, attributes } = span;
  if (kind === "model") return describeModel(span);
  if (kind === "tool") {
    const { call_id, args, result, ...rest } = attributes;
    return {
      name: `execute_tool ${name}`,
      known: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call_id,
        "gen_ai.tool.type": "function",
      },
      content: { "gen_ai.tool.call.arguments": args, "gen_ai.tool.call.result": result },
      rest,
    };
  }
  if (kind !== "run") return { name: `${kind} ${name}`, known: {}, rest: attributes };
  const { input, output, workflow, ...rest } = attributes;
  const operation = workflow ? "invoke_workflow" : "invoke_agent";
  return {
    name: `${operation} ${name}`,
    known: { "gen_ai.operation.name": operation, [workflow ? "gen_ai.workflow.name" : "gen_ai.agent.name"]: name },
    content: {
      "gen_ai.input.messages": messages("user", input),
      "gen_ai.output.messages": messages("assistant", output, { finish_reason: "stop" }),
    },
    rest,
  };
}

/** A backend may fix an attribute's type by its first value, so a cost of 0 must not pass for an integer. */
function anyValue(key: string, value: unknown): object {
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "number")
    return Number.isInteger(value) && !key.endsWith("_usd") ? { intValue: String(value) } : { doubleValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map((item) => anyValue(key, item)) } };
  return { stringValue: String(value) };
}

function keyValues(attributes: Attributes, prefix: string = ""): object[] {
  return Object.entries(attributes).flatMap(([name, value]) => {
    const key = prefix + name;
    if (value === undefined || value === null) return [];
    return isObject(value) ? keyValues(value, `${key}.`) : [{ key, value: anyValue(key, value) }];
  });
}

function nanoseconds(time: string): string {
  return `${Date.parse(time)}000000`;
}

function otlpSpan(span: Span, context: TraceContext, withContent: boolean): object {
  const { name, known, content, rest } = describe(span);
  const { error, stop_reason, outcome, status } = span.attributes;
  const problem = isObject(error) ? error : {};
  const failed = span.status === "error";
  const shown = Object.entries(rest).filter(([key]) => withContent || !CONTENT.has(key));
  return {
    traceId: context.trace_id,
    spanId: span.id,
    parentSpanId: span.parent_id ?? context.parent_span ?? undefined,
    name,
    kind: span.kind === "model" ? CLIENT : INTERNAL,
    startTimeUnixNano: nanoseconds(span.started_at),
    endTimeUnixNano: nanoseconds(span.ended_at ?? span.started_at),
    attributes: keyValues({
      ...known,
      ...(withContent && content),
      "gen_ai.conversation.id": span.task_id,
      "error.type": failed ? (problem.code ?? stop_reason ?? outcome ?? status ?? "_OTHER") : undefined,
      reins: { ...Object.fromEntries(shown), run: span.run, running: span.status === "running" || undefined },
    }),
    status: failed ? { code: STATUS_ERROR, message: withContent ? problem.message : undefined } : {},
  };
}

/** The body of an OTLP/HTTP request. */
export function otlpRequest(spans: Span[], context: TraceContext, resource: Attributes, withContent: boolean): object {
  const scopeSpans = [{ scope: { name: "reins" }, spans: spans.map((span) => otlpSpan(span, context, withContent)) }];
  return { resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans }] };
}
