import { promptCacheKey } from "../../adapters/access/derive.ts";
import { textProtocolGuide } from "../../adapters/models/wire/text-protocol.ts";
import { toolSpecs } from "../../adapters/models/wire/tools.ts";
import { checkToolCount, discover } from "../../adapters/tools/mcp/index.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { EventOf, PromptPrefix } from "../../core/journal/events.ts";
import { isReadOnly } from "../../core/journal/lineage.ts";
import { definitionsOf, pinnedOf, type Run } from "../../core/journal/state.ts";
import { ESCALATE_TOOL, PROMPT_PREFIX } from "../../core/journal/stored-names.ts";
import { prefixChange } from "../../core/prompt/build.ts";
import { paragraphs } from "../../core/prompt/markup.ts";
import { noteEvent } from "../../core/prompt/notes.ts";
import { renderSystem } from "../../core/prompt/system.ts";
import { endRun, failRun } from "../../core/run/ending.ts";
import { endpointsOf, mayEscalate } from "../../core/run/model-choice.ts";
import { delayed } from "../../core/run/retry.ts";
import { runStarted } from "../../core/run/start.ts";
import { isLookup } from "../../core/tools/listing.ts";
import { toolboxOf } from "../../core/tools/toolbox.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import { ok, type Problem, type Result } from "../../lib/result.ts";
import { admitFirst } from "../commands/admit.ts";
import type { EffectContext } from "../ports/context.ts";
import { momentOf } from "../ports/context.ts";

/** About five minutes of backing off. */
const MAX_LISTING_RETRIES = 10;
export const BUSY_CODES: readonly string[] = ["mcp_busy", "connection_busy"];

/** What differs from the state, because the events that say so are yet to be recorded. */
interface Changes {
  model?: Run["model"];
  /** How far down that model's list the endpoint is. */
  fallbacks?: number;
  asText?: boolean;
  discovered?: Tool[];
  hasArchive?: boolean;
}

/** Renders layers 1 and 2. */
export async function renderPrefix(context: EffectContext, changes: Changes = {}): Promise<PromptPrefix> {
  const { state, services } = context;
  const { model = state.run.model, fallbacks = state.run.fallbacks, discovered = state.discovered } = changes;
  const { hasArchive = state.prefix?.task_layer !== undefined } = changes;
  const definitions = definitionsOf(state);
  const pinned = endpointsOf(state, model)[fallbacks];
  if (!pinned) throw new Error(`The agent has no fallback number ${fallbacks}`);
  const asText = changes.asText ?? state.context.text_protocol.includes(pinned.model);
  const endpoint: Endpoint = asText ? { ...pinned, tool_protocol: "text" } : pinned;
  const texts = await Promise.all(services.features.map((feature) => feature.prompt?.(context, endpoint)));

  const specs = toolSpecs(toolboxOf({ definitions, discovered }), endpoint.dialect, hasArchive);
  const tools = mayEscalate(state, model) ? specs : specs.filter(({ name }) => name !== ESCALATE_TOOL);
  const toolGuide = endpoint.tool_protocol === "text" && tools.length > 0 ? textProtocolGuide(tools, endpoint) : null;
  return {
    endpoint,
    system: renderSystem(definitions.agent, paragraphs(texts.map((text) => text?.system)), toolGuide),
    tools,
    pool_profiles: paragraphs(texts.map((text) => text?.pool_profiles)) || undefined,
    profile: paragraphs(texts.map((text) => text?.profile)) || undefined,
    cache_key: promptCacheKey(services.settings.keys, state.task.tenant),
  };
}

async function discoverAll(context: EffectContext, wanted?: string): Promise<Result<Tool[]>> {
  const { tools, servers } = pinnedOf(context.state);
  const mayWrite = !isReadOnly(context.state.task);
  const discovered: Tool[] = [];
  const isWanted = ({ name }: { name: string }): boolean =>
    Boolean(context.state.flow || wanted?.startsWith(`${name}.`));
  for (const listed of await Promise.all(
    servers.map((server) => discover(context, server, context.signal, isWanted(server))),
  )) {
    if (!listed.ok) return listed;
    discovered.push(...listed.value.filter((tool) => mayWrite || isLookup(tool)));
  }
  const counted = checkToolCount([...tools, ...discovered]);
  return counted.ok ? ok(discovered) : counted;
}

function giveUpOrDelay({ state, record, clock }: EffectContext, error: Problem): void {
  if (BUSY_CODES.includes(error.code) && (state.run.delay?.count ?? 0) < MAX_LISTING_RETRIES)
    record(delayed(state, error, momentOf(clock)));
  else record(...failRun(state, error));
}

/** Lists the MCP servers' tools, and starts a new prefix only if layer 1 is not what it was. `wanted` is a tool that has been called. */
export async function listServers(context: EffectContext, wanted?: string): Promise<Result<null>> {
  const discovered = await discoverAll(context, wanted);
  if (!discovered.ok) return discovered;
  const prefix = context.state.flow ? undefined : await renderPrefix(context, { discovered: discovered.value });
  const reason = prefix && prefixChange(context.state.prefix, prefix);
  context.record(
    { type: "run.prepared", discovered: discovered.value },
    ...(reason ? [{ type: "prefix.started", reason, [PROMPT_PREFIX]: prefix } as const] : []),
  );
  return ok(null);
}

export async function prepare(context: EffectContext): Promise<void> {
  const listed = await listServers(context);
  if (!listed.ok) giveUpOrDelay(context, listed.problem);
}

export async function fallBack(context: EffectContext): Promise<void> {
  const fallbacks = context.state.run.fallbacks + 1;
  context.record({
    type: "prefix.started",
    reason: "fallback",
    [PROMPT_PREFIX]: await renderPrefix(context, { fallbacks }),
    fallbacks,
  });
}

export async function escalate(context: EffectContext, event: EventOf<"model.escalated">): Promise<void> {
  const prefix = await renderPrefix(context, { model: { escalated: true }, fallbacks: 0 });
  context.record(event, { type: "prefix.started", reason: "escalation", [PROMPT_PREFIX]: prefix, fallbacks: 0 });
}

/** For a model whose server leaves its calls in the text. */
export async function useTextProtocol(context: EffectContext): Promise<void> {
  context.record(
    { type: "prefix.started", reason: "text_protocol", [PROMPT_PREFIX]: await renderPrefix(context, { asText: true }) },
    noteEvent(context.state, { kind: "call_in_text", as_text: true }),
  );
}

/** Starts a child's run, or one for messages that came too late for the run before. Any other is started by its request. */
export async function startRun({ state, services, record, clock }: EffectContext): Promise<void> {
  const admitted = await admitFirst(services, state, clock.now(), state.assignment?.frozen);
  if (admitted.ok) record(runStarted(state, admitted.value));
  else record(...endRun(state, { type: "run.failed", error: admitted.problem, output: null }));
}
