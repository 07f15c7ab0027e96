import type { CallToolResult, Client } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Attempt } from "../../../core/tools/attempt.ts";
import {
  asText,
  isLongInteger,
  isObject,
  isSameJson,
  type Json,
  type JsonObject,
  nestsTooDeep,
  parseExact,
} from "../../../lib/json.ts";
import type { McpTarget } from "./target.ts";
import type { McpWire } from "./wire.ts";

type McpTool = {
  name: string;
  description: string;
  parameters: JsonObject;
  polled?: true;
};

type McpListing = { kind: "done"; tools: McpTool[] } | Extract<Attempt, { kind: "error" | "busy" }>;

/** Holds what a result says beside its structure. */
export const TEXT_FIELD = "_text";

const MAX_PAGES = 20;
const MAX_TOOLS = 1000;

/** Looser than the SDK's schema, under which one odd tool hides all others. A 2026 list is always held to it. */
const page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

function toolOf(listed: unknown): McpTool | undefined {
  if (!isObject(listed) || typeof listed.name !== "string" || nestsTooDeep(listed)) return undefined;
  // It can be called only as one of MCP's tasks, which Reins does not start.
  if (isObject(listed.execution) && listed.execution.taskSupport === "required") return undefined;
  const description = [listed.description, listed.title].find((text) => typeof text === "string") ?? "";
  const parameters = { type: "object", ...(isObject(listed.inputSchema) && listed.inputSchema) };
  const onlyReads = isObject(listed.annotations) && listed.annotations.readOnlyHint === true;
  return { name: listed.name, description, parameters, ...(onlyReads && { polled: true }) };
}

/** A bound must be a number, and rounding one does no harm. */
function withNumericBounds(listed: Json): Json {
  if (nestsTooDeep(listed)) return listed;
  const isBound = (key: string): boolean => /^(?:(?:exclusiveM|m)(?:in|ax)|multipleOf)/.test(key);
  return JSON.parse(JSON.stringify(listed), (key, value: Json) =>
    isBound(key) && isLongInteger(value) ? Number(value) : value,
  ) as Json;
}

async function listAll(client: Client, timeout: number, wire: McpWire): Promise<McpListing> {
  const tools = new Map<string, McpTool>();
  let params = {};
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const result = await client.request({ method: "tools/list", params }, page, { timeout });
    const exact = wire.exactResult()?.tools;
    for (const tool of (Array.isArray(exact) ? exact.map(withNumericBounds) : result.tools).map(toolOf))
      if (tool) tools.set(tool.name, tool);
    if (tools.size > MAX_TOOLS) break;
    if (!result.nextCursor) return { kind: "done", tools: [...tools.values()] };
    params = { cursor: result.nextCursor };
  }
  const message = `The MCP server lists more than ${MAX_TOOLS} tools or ${MAX_PAGES} pages. Make it offer fewer.`;
  return { kind: "error", message };
}

export async function listMcpTools(target: McpTarget): Promise<McpListing> {
  const { withSession } = await import("./session.ts");
  const outcome = await withSession(target, listAll);
  return outcome.kind === "broken" ? outcome.beforeCall : outcome;
}

function describeBlock(block: CallToolResult["content"][number]): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[resource ${block.name}: ${block.uri}]`;
  if (block.type !== "resource") return `[${block.type} (${block.mimeType}), not shown]`;
  return "text" in block.resource ? block.resource.text : `[binary resource ${block.resource.uri}, not shown]`;
}

/** Whether the value is the structure, or a part of it. Servers repeat either as text. */
function holds(structure: Json, value: Json): boolean {
  if (isSameJson(structure, value)) return true;
  return typeof structure === "object" && Object.values(structure ?? {}).some((part) => holds(part, value));
}

function withText(structure: Json, texts: string[]): Json {
  const more = texts.filter(
    (text) => text.trim() && !holds(structure, text) && !holds(structure, parseExact(text) ?? text),
  );
  if (more.length === 0) return structure;
  return { ...(isObject(structure) ? structure : { result: structure }), [TEXT_FIELD]: more.join("\n") };
}

function attemptOf(result: CallToolResult, wire: McpWire): Attempt {
  const texts = result.content.map(describeBlock);
  const text = texts.join("\n");
  const structured = nestsTooDeep(result.structuredContent)
    ? undefined
    : (wire.exactResult()?.structuredContent ?? (result.structuredContent as Json | undefined));
  if (!result.isError)
    return { kind: "done", value: (structured ?? null) === null ? text : withText(structured ?? null, texts) };
  return { kind: "error", message: text || asText(structured ?? "The tool failed and gave no reason.") };
}

/**
 * Sends `tools/call` at most once. `parameters` is the tool's listed schema: a 2026 server refuses a call unless the
 * arguments that the schema marks with `x-mcp-header` are also sent as headers.
 */
export async function callMcpTool(
  target: McpTarget,
  name: string,
  args: JsonObject,
  parameters: JsonObject = {},
): Promise<Attempt> {
  const { withSession } = await import("./session.ts");
  // Given a definition, the SDK does not list the tools and repeat a call that was refused for its headers.
  const toolDefinition = { name, inputSchema: { ...parameters, type: "object" as const } };
  const outcome = await withSession(target, async (client, timeout, wire) =>
    attemptOf(await client.callTool({ name, arguments: args }, { timeout, toolDefinition }), wire),
  );
  return outcome.kind === "broken" ? (outcome.afterCall ?? outcome.beforeCall) : outcome;
}
