import { promptCacheKey } from "../access/derive.ts";
import { usableWindow } from "../agent/context-size.ts";
import type { Tool } from "../agent/definitions.ts";
import type { Head } from "../agent/events.ts";
import { MAX_RETRIES } from "../agent/retry.ts";
import { definitionsOf, pinnedOf } from "../agent/state.ts";
import { ok, type Problem, type Result } from "../common/result.ts";
import { ends } from "../memory/clip.ts";
import { profileText } from "../memory/profile.ts";
import { textProtocolGuide } from "../models/text-protocol.ts";
import { headChange } from "../prompt/build.ts";
import { renderProfile, renderSystem } from "../prompt/system.ts";
import { loadSkill } from "../skills/load.ts";
import { byName } from "../tools/listing.ts";
import { checkToolCount, discover } from "../tools/mcp-tools.ts";
import { toolboxOf, toolSpecs } from "../tools/toolbox.ts";
import { delayed, failRun } from "./ending.ts";
import type { Job } from "./job.ts";
import { recallScope } from "./recall.ts";

/** No compaction can shorten the profile, so it never takes more than this share of the context. */
const PROFILE_SHARE = 0.2;

/** Renders layers 1 and 2 for the model that is `fallbacks` down the agent's list. */
export async function renderHead(
  { state, services }: Job,
  options: { fallbacks: number; discovered?: Tool[]; hasArchive?: boolean },
): Promise<Head> {
  const { fallbacks, discovered = state.discovered, hasArchive = state.prefix?.brief !== undefined } = options;
  const definitions = definitionsOf(state);
  const endpoint = definitions.models.main[fallbacks];
  if (!endpoint) throw new Error(`The agent has no fallback number ${fallbacks}`);
  const { tenant } = state.task;
  const always = definitions.skills.filter(({ tier, deprecated }) => tier === "always" && !deprecated).sort(byName);
  const alwaysOn = (await Promise.all(always.map((skill) => loadSkill(services.db, tenant, skill)))).map(
    ({ text }) => text,
  );

  const tools = toolSpecs(toolboxOf({ definitions, discovered }), endpoint.dialect, hasArchive);
  const toolGuide = endpoint.tool_protocol === "text" && tools.length > 0 ? textProtocolGuide(tools) : null;
  const cache_key = promptCacheKey(services.settings.secretsKey, tenant);
  const user = recallScope(state.task, definitions.agent)?.user;
  const profile = user ? await profileText(services.db, tenant, user) : null;
  const room = PROFILE_SHARE * Math.min(definitions.agent.context.max_tokens, usableWindow(endpoint.context_window));
  const system = renderSystem(definitions, { alwaysOn, toolGuide });
  return {
    endpoint,
    system,
    tools,
    profile: profile ? renderProfile(ends(profile, Math.floor(room))) : undefined,
    cache_key,
  };
}

async function discoverAll(job: Job): Promise<Result<Tool[]>> {
  const { tools, servers } = pinnedOf(job.state);
  const discovered: Tool[] = [];
  for (const listed of await Promise.all(servers.map((server) => discover(job, server, job.signal)))) {
    if (!listed.ok) return listed;
    discovered.push(...listed.value);
  }
  const counted = checkToolCount([...tools, ...discovered]);
  return counted.ok ? ok(discovered) : counted;
}

function giveUpOrDelay({ state, record }: Job, error: Problem): void {
  if (error.code === "mcp_busy" && (state.run.delay?.count ?? 0) < MAX_RETRIES) record(delayed(state, error));
  else record(...failRun(state, error));
}

/** Lists the MCP servers' tools, and starts a new prefix only if layer 1 is not what it was. */
export async function prepare(job: Job): Promise<void> {
  const discovered = await discoverAll(job);
  if (!discovered.ok) return giveUpOrDelay(job, discovered.problem);
  if (job.state.flow) return job.record({ type: "run.prepared", discovered: discovered.value });
  const head = await renderHead(job, { fallbacks: 0, discovered: discovered.value });
  const reason = headChange(job.state.prefix, head);
  job.record(
    { type: "run.prepared", discovered: discovered.value },
    ...(reason ? [{ type: "prefix.started", reason, head } as const] : []),
  );
}

export async function fallBack(job: Job): Promise<void> {
  const fallbacks = job.state.run.fallbacks + 1;
  job.record({ type: "prefix.started", reason: "fallback", head: await renderHead(job, { fallbacks }), fallbacks });
}
