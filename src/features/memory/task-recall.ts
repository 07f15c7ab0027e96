import type { ToolContext } from "../../adapters/tools/common/context.ts";
import { contextBudget, usableWindow } from "../../core/journal/context-size.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { PromptPrefix, Recalled, TaskInfo } from "../../core/journal/events.ts";
import { definitionsOf, prefixOf, timezoneOf } from "../../core/journal/state.ts";
import { paragraphs, tagged } from "../../core/prompt/markup.ts";
import { commonLevel } from "../../core/prompt/summary.ts";
import type { AgentDefinition } from "../../definitions/schemas/agent.ts";
import { ends } from "../../lib/clip.ts";
import { estimateTokens } from "../../lib/text.ts";
import { helperModels } from "../../runtime/effects/helper-models.ts";
import { queryText, recall, selectStanding } from "./search/recall.ts";
import { profileTexts } from "./store/profile.ts";
import { scopesOf } from "./store/scope.ts";

/** Recall never takes more than this share of the context, whatever `memory.max_tokens` says. */
const MAX_SHARE = 0.1;

/** No compaction can shorten a profile, so the user's takes at most this share of the context, as do the pools' together. */
const PROFILE_SHARE = 0.2;

/** Where a task may recall from, or null if from nowhere. A child has only the pools that its agent lists. */
export function recallScope(
  task: TaskInfo,
  { memory }: AgentDefinition,
): { user: string | null; pools: string[] } | null {
  const user = task.lineage ? null : task.user;
  return memory.recall && (user !== null || memory.pools.length > 0) ? { user, pools: memory.pools } : null;
}

/** The memories for a query, leaving out those with the ids in `shown`. */
export async function recallFor(
  context: ToolContext,
  query: string,
  shown: string[],
  signal: AbortSignal,
): Promise<Recalled[]> {
  const { state, services } = context;
  const { agent } = definitionsOf(state);
  const scope = recallScope(state.task, agent);
  if (!scope || !query.trim()) return [];
  const { embed, rerank } = helperModels(context, false, signal);
  const [vector] = (await embed?.run([queryText(query)])) ?? [];
  return recall(services.db, {
    timezone: timezoneOf(state),
    tenant: state.task.tenant,
    ...scope,
    query,
    embedding: embed && vector ? { model: embed.model, vector } : null,
    rerank,
    maxTokens: Math.min(agent.memory.max_tokens, contextBudget(state).budget * MAX_SHARE),
    halfLife: agent.memory.half_life_days,
    exclude: { ids: shown, task_id: state.task.id },
  });
}

type Profiles = Pick<PromptPrefix, "pool_profiles" | "profile">;

/** The profiles of the agent's pools, which are the same text for every user, and that of the task's user. */
export async function profilesFor({ state, services }: ToolContext, endpoint: Endpoint): Promise<Profiles> {
  const { agent } = definitionsOf(state);
  const from = recallScope(state.task, agent);
  if (!from) return {};
  const found = await profileTexts(services.db, scopesOf({ tenant: state.task.tenant, ...from }));
  const room = Math.floor(PROFILE_SHARE * Math.min(agent.context.max_tokens, usableWindow(endpoint.context_window)));
  const own = found.find(({ pool }) => pool === null);
  const shared = found.filter(({ pool }) => pool !== null);
  const level = Math.floor(
    Math.min(
      room,
      commonLevel(
        shared.map(({ text }) => estimateTokens(text)),
        room,
      ),
    ),
  );
  const pools = shared.map(({ pool, text }) => tagged("profile", ends(text, level), { of: `the memory pool ${pool}` }));
  return {
    pool_profiles: paragraphs(pools) || undefined,
    profile: own && tagged("profile", ends(own.text, room), { of: "the user, from earlier conversations" }),
  };
}

/** The memories that the task was shown and that no longer stand, and whether a profile in its prompt is outdated. */
export async function withdrawnFrom(context: ToolContext): Promise<{ memories: Recalled[]; profile: boolean }> {
  const { state, services } = context;
  const prefix = prefixOf(state);
  const held = (["pool_profiles", "profile"] as const).filter((part) => prefix[part]);
  const shown = state.shown_memories;
  const [standing, current] = await Promise.all([
    shown.length > 0 ? services.db.all<{ id: string }>(selectStanding(shown.map(({ id }) => id))) : [],
    held.length > 0 ? profilesFor(context, prefix.endpoint) : undefined,
  ]);
  const ids = new Set(standing.map(({ id }) => id));
  return {
    memories: shown.filter(({ id }) => !ids.has(id)),
    profile: held.some((part) => current?.[part] !== prefix[part]),
  };
}
