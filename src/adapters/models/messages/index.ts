// Claude's own protocol. The SDK gives only the types, so that the compiler checks each request's shape.

import type {
  Base64ImageSource,
  CacheControlEphemeral,
  ContentBlockParam,
  DocumentBlockParam,
  ImageBlockParam,
  MessageCreateParamsStreaming,
  MessageParam,
  OutputConfig,
  TextBlockParam,
  Tool,
  ToolChoice,
  ToolUseBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import type { Endpoint } from "../../../core/journal/endpoint.ts";
import type { Prompt, ToolCall, ToolSpec } from "../../../core/journal/messages.ts";
import type { FilePart } from "../../../definitions/api/requests.ts";
import { isObject, type Json, type JsonObject, rawJSON } from "../../../lib/json.ts";
import { objectOf, objectsOf } from "../wire/loose.ts";
import { respell, withParams } from "../wire/params.ts";
import type { Protocol } from "../wire/protocol.ts";
import { type AssistantTurn, type Turn, type TurnPart, turnsOf } from "../wire/turns.ts";
import { wellFormed } from "../wire/well-formed.ts";
import { isThinking, MessagesAssembler } from "./assembler.ts";
import { outputFormat } from "./output-format.ts";

/** What a block that ends a cache entry carries. Empty when markers are off. */
type Marker = { cache_control?: CacheControlEphemeral };

/** The protocol has no default, and a definition's `max_tokens: null` cannot take the field out. */
const LEAST_OUTPUT_LIMIT = 4096;
/** Comes before an imported conversation that the assistant began. */
const OPENING: MessageParam = { role: "user", content: [{ type: "text", text: "(The conversation begins.)" }] };

function toolOf({ name, description, parameters }: ToolSpec): Tool {
  return { name, description, input_schema: { ...parameters, type: "object" } };
}

/** An image of a type that Claude lacks is sent too: its refusal makes the run go on without the image. */
function imageOf(url: string): ImageBlockParam {
  const [head, type] = /^data:(image\/[\w.+-]+);base64,/.exec(url) ?? [];
  if (!head || !type) return { type: "image", source: { type: "url", url } };
  const media_type = type.toLowerCase().replace("/jpg", "/jpeg") as Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type, data: url.slice(head.length) } };
}

function documentOf({ file: { filename, file_data = "" } }: FilePart): DocumentBlockParam {
  const data = file_data.slice(file_data.indexOf(",") + 1);
  return { type: "document", title: filename, source: { type: "base64", media_type: "application/pdf", data } };
}

function blockOf(part: TurnPart, marker: Marker): TextBlockParam | ImageBlockParam | DocumentBlockParam {
  const block =
    part.type === "text"
      ? ({ type: "text", text: part.text } as const)
      : part.type === "file"
        ? documentOf(part)
        : imageOf(part.image_url.url);
  return part.marked ? { ...block, ...marker } : block;
}

function textOf(parts: readonly TurnPart[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
}

/** Arguments travel as an object here, and a long integer among them must go back with all its digits. */
function callOf({ id, name, arguments: text }: ToolCall): ToolUseBlockParam {
  const exact = (_key: string, value: Json, context?: { source?: string }): Json =>
    typeof value === "number" && !Number.isSafeInteger(value) && context?.source ? rawJSON(context.source) : value;
  return { type: "tool_use", id, name, input: JSON.parse(text, /\d{16}/.test(text) ? exact : undefined) };
}

/**
 * Stored blocks hold a place for each call, and the calls themselves come from the message that results pair with.
 * A signature holds only while all before it is as the model wrote it, so thinking after a mended call is left out.
 */
function assistantBlocks({ text, calls, native }: AssistantTurn, { tool_protocol }: Endpoint): ContentBlockParam[] {
  const all = objectsOf(native.blocks);
  // Under the text protocol, the stored text may go on to a result that the model made up.
  const stored = tool_protocol === "native" ? all : all.filter((_, at) => all.slice(0, at + 1).every(isThinking));
  if (text && !stored.some((block) => block.type === "text")) stored.push({ type: "text", text });
  const unplaced = [...calls];
  let isIntact = true;
  const placed = stored.flatMap((block): ContentBlockParam[] => {
    if (block.type !== "tool_use") return isIntact || !isThinking(block) ? [block as unknown as ContentBlockParam] : [];
    const call = unplaced.shift();
    isIntact &&= call?.id === block.id && call?.name === block.name && call?.arguments === block.arguments;
    return call ? [callOf(call)] : [];
  });
  return [...placed, ...unplaced.map(callOf)];
}

/**
 * The results of one reply share a message. Other user turns stay apart, and the provider joins them, so that a
 * message never changes once it has been sent.
 */
function messagesOf(turns: readonly Turn[], endpoint: Endpoint, marker: Marker): MessageParam[] {
  const messages: MessageParam[] = [];
  let results: ContentBlockParam[] = [];
  for (const turn of turns) {
    if (turn.role === "tool") {
      if (results.length === 0) messages.push({ role: "user", content: results });
      const marked = turn.parts.some((part) => part.marked) && marker;
      results.push({ type: "tool_result", tool_use_id: turn.call_id, content: textOf(turn.parts), ...marked });
      continue;
    }
    results = [];
    if (turn.role === "assistant") messages.push({ role: "assistant", content: assistantBlocks(turn, endpoint) });
    if (turn.role === "user") messages.push({ role: "user", content: turn.parts.map((part) => blockOf(part, marker)) });
  }
  return messages[0]?.role === "assistant" ? [OPENING, ...messages] : messages;
}

function toolChoiceOf({ forbid_calls }: Prompt, { params }: Endpoint): ToolChoice | undefined {
  if (forbid_calls) return { type: "none" };
  return params.parallel_tool_calls === false ? { type: "auto", disable_parallel_tool_use: true } : undefined;
}

/** `given` is the definition's own `output_config`, in which `format: null` turns the format off. */
function outputConfigOf(prompt: Prompt, { dialect, tool_protocol }: Endpoint, given: JsonObject): JsonObject {
  // A call that is written as text could not fit the answer's schema.
  const enforced = dialect.messages?.output_format && (tool_protocol === "native" || prompt.tools.length === 0);
  const schema = enforced && prompt.output_schema && outputFormat(prompt.output_schema);
  return withParams(schema ? ({ format: { type: "json_schema", schema } } satisfies OutputConfig) : {}, given);
}

function encode(prompt: Prompt, endpoint: Endpoint): JsonObject {
  const { model, dialect, tool_protocol } = endpoint;
  const {
    max_tokens,
    cache_control,
    output_config,
    system: _system,
    parallel_tool_calls: _parallel,
    ...params
  } = respell(endpoint, "max_tokens", (effort) => ({
    output_config: { effort, ...objectOf(endpoint.params.output_config) },
  }));
  // At the root, `cache_control` would be a fifth breakpoint, so it gives the lifetime of the four instead.
  const marker: Marker = dialect.cache_marker
    ? { cache_control: { type: "ephemeral", ...(isObject(cache_control) && cache_control) } }
    : {};
  const turns = turnsOf(prompt, endpoint);
  const [first] = turns;
  const listed = tool_protocol === "native" && prompt.tools.length > 0;
  const tool_choice = listed ? toolChoiceOf(prompt, endpoint) : undefined;
  const request: MessageCreateParamsStreaming = {
    model,
    stream: true,
    max_tokens: typeof max_tokens === "number" ? max_tokens : (dialect.output_limit ?? LEAST_OUTPUT_LIMIT),
    ...(listed && { tools: prompt.tools.map(toolOf) }),
    ...(first?.role === "system" && { system: [{ type: "text", text: textOf(first.parts), ...marker }] }),
    messages: messagesOf(turns, endpoint, marker),
    ...(tool_choice && { tool_choice }),
  };
  const config = outputConfigOf(prompt, endpoint, objectOf(output_config));
  const extra = { ...params, output_config: Object.keys(config).length > 0 ? config : null };
  return wellFormed(withParams(request as unknown as JsonObject, extra));
}

export const messages: Protocol = {
  path: "/messages",
  encode,
  assembler: (_tools, onText) => new MessagesAssembler(onText),
};
