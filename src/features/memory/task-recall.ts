import type { ToolContext } from "../../adapters/tools/common/context.ts";
import { contextBudget, usableWindow } from "../../core/journal/context-size.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { PromptPrefix, Recalled, TaskInfo } from "../../core/journal/events.ts";
import { definitionsOf, prefixOf, timezoneOf } from "../../core/journal/state.ts";
import { paragraphs, tagged } from "../../core/prompt/markup.ts";
import { commonLevel } from "../../core/prompt/summary.ts";
import type { AgentDefinition } from "../../definitions/schemas/agent.ts";
import { ends } from "../../lib/clip.ts";
import type { Shards } from "../../lib/db/shards.ts";
import type { Reader } from "../../lib/read-ahead.ts";
import { estimateTokens } from "../../lib/text.ts";
import { helperModels } from "../../runtime/effects/helper-models.ts";
import type { Arrival } from "../../runtime/ports/feature.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { queryText, recall, selectStanding } from "./search/recall.ts";
import { scanFor } from "./search/search.ts";
import { profileTexts } from "./store/profile.ts";
import { type MemoryScope, readScopes, scopesOf } from "./store/scope.ts";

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
  return recall(services.shards, {
    timezone: timezoneOf(state),
    tenant: state.task.tenant,
    ...scope,
    query,
    embedding: embed && vector ? { model: embed.model, vector } : null,
    rerank,
    read: context.read,
    maxTokens: Math.min(agent.memory.max_tokens, contextBudget(state).budget * MAX_SHARE),
    halfLife: agent.memory.half_life_days,
    exclude: { ids: shown, task_id: state.task.id },
  });
}

function readProfiles(shards: Shards, scopes: MemoryScope[], read: Reader): ReturnType<typeof profileTexts> {
  return read(JSON.stringify(["profiles", scopes]), () => profileTexts(shards, scopes));
}

/** Where what a task was shown may be from, even if it recalls no more. */
function scopesShown({ tenant, user }: TaskInfo, { memory }: AgentDefinition): MemoryScope[] {
  return scopesOf({ tenant, user, pools: memory.pools });
}

/** An answer that was read ahead lacks what has been recalled since, which was read later still. */
function readWithdrawn(shards: Shards, scopes: MemoryScope[], shown: Recalled[], read: Reader): Promise<string[]> {
  return read("withdrawn", async () => {
    const ids = shown.map(({ id }) => id);
    const standing = new Set(
      (ids.length > 0 ? await readScopes<{ id: string }>(shards, scopes, () => selectStanding(ids)) : []).map(
        ({ id }) => id,
      ),
    );
    return ids.filter((id) => !standing.has(id));
  });
}

export function readMemoryAhead(
  { shards }: Services,
  { task, definitions, message, state }: Arrival,
  start: Reader,
): Promise<unknown> {
  const from = recallScope(task, definitions.agent);
  const scopes = from ? scopesOf({ tenant: task.tenant, ...from }) : [];
  const exclude = { ids: state?.recalled.map(({ id }) => id) ?? [], task_id: task.id };
  const model = definitions.models.embedding?.model ?? null;
  return Promise.all([
    readWithdrawn(shards, scopesShown(task, definitions.agent), state?.shown_memories ?? [], start),
    from && readProfiles(shards, scopes, start),
    from &&
      message &&
      scanFor(shards, { scopes, queries: [{ text: message, vector: null }], model, depth: 0, exclude, read: start }),
  ]);
}

type Profiles = Pick<PromptPrefix, "pool_profiles" | "profile">;

/** The profiles of the agent's pools, which are the same text for every user, and that of the task's user. */
export async function profilesFor({ state, services, read }: ToolContext, endpoint: Endpoint): Promise<Profiles> {
  const { agent } = definitionsOf(state);
  const from = recallScope(state.task, agent);
  if (!from) return {};
  const found = await readProfiles(services.shards, scopesOf({ tenant: state.task.tenant, ...from }), read);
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
  const [gone, current] = await Promise.all([
    readWithdrawn(services.shards, scopesShown(state.task, definitionsOf(state).agent), shown, context.read),
    held.length > 0 ? profilesFor(context, prefix.endpoint) : undefined,
  ]);
  return {
    memories: shown.filter(({ id }) => gone.includes(id)),
    profile: held.some((part) => current?.[part] !== prefix[part]),
  };
}
