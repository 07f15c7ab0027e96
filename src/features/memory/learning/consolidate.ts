// A consolidation is one change, built up by steps that each commit. Its progress is kept in the scope's row, so any
// invocation can take the next step. Steps merge a batch each, and the last writes the profile and proposes skills.

import { z } from "zod";
import type { HelperModels } from "../../../adapters/models/helper-models.ts";
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { estimateTokens } from "../../../lib/text.ts";
import type { CronJob } from "../../../runtime/ports/cron.ts";
import type { Services } from "../../../runtime/ports/services.ts";
import { withTenantModels } from "../../usage/outside.ts";
import { lineOf } from "../search/recall.ts";
import { allActive, busy, commit, logChange, newChangeId, retire, WEEK_MS } from "../store/commit.ts";
import { draft, MAX_TEXT_CHARS, type Memory, STATEMENT_KINDS } from "../store/memory.ts";
import { byOperator } from "../store/origin.ts";
import { isShortened, nextProfile, type ProfileRow, selectProfiles } from "../store/profile.ts";
import { BEING_RESTORED, type MemoryScope } from "../store/scope.ts";
import { askFor } from "./ask.ts";
import { embedded, memoriesNear, numbered } from "./compare.ts";
import { proposeSkills } from "./procedures.ts";
import { MERGE, PROFILE } from "./prompts.ts";

const BATCH = 20;
/** A longer memory is not merged with others. */
const FRAGMENT_TOKENS = 250;
const PROMPT_TOKENS = 6000;
const PROFILE_MEMORIES = 300;
/** For one invocation. A step takes up to seven D1 calls. */
const STEPS = 4;
/** The cron leaves a job alone this long after taking it up. One that keeps failing waits as long as it has lasted. */
const LEASE_MS = 600_000;

interface Progress {
  revision: number;
  consolidation_id: string | null;
  consolidated_seq: number;
  consolidated_at: number;
}

interface Job {
  shards: Shards;
  scope: MemoryScope;
  id: string;
  models: HelperModels;
}

function statementsIn(scope: MemoryScope, statuses: readonly string[]): Statement {
  return sql`FROM memories m INDEXED BY memories_by_scope
    WHERE scope_id = ${scope.id} AND status IN ${oneOf(statuses)} AND kind IN ${oneOf(STATEMENT_KINDS)}`;
}

const RETIRED = ["superseded", "archived", "reverted"];

function fitting<T extends { text: string }>(memories: readonly T[], tokens: number): T[] {
  let room = tokens;
  return memories.filter(({ text }) => {
    room -= estimateTokens(text) + 15;
    return room >= 0;
  });
}

function mergeSchema(count: number): z.ZodType<{ summaries: { text: string; sources: number[] }[] }> {
  const summary = z.object({
    text: z.string().trim().min(1).max(MAX_TEXT_CHARS),
    sources: z.array(z.int().min(1).max(count)),
  });
  return z.object({ summaries: z.array(summary) });
}

async function mergeBatch(
  { shards, scope, id, models }: Job,
  progress: Progress,
  batch: Memory[],
): Promise<Result<null>> {
  const isFragment = ({ kind, text }: Memory): boolean =>
    STATEMENT_KINDS.includes(kind) && estimateTokens(text) <= FRAGMENT_TOKENS;
  const seeds = batch.filter(isFragment);
  const { near = [] } = seeds.length > 0 ? await memoriesNear(shards, scope, await embedded(seeds, models)) : {};
  const others = near.filter((memory) => isFragment(memory) && !seeds.some((seed) => seed.id === memory.id));
  const shown = fitting([...seeds, ...others.reverse()], PROMPT_TOKENS).sort((a, b) => a.at - b.at || a.seq - b.seq);
  // In a pool, what tasks wrote is merged apart from what an operator wrote, so that it cannot reword that.
  const operators = await byOperator(shards, scope, shown);
  const summaries: { text: string; parts: Memory[] }[] = [];
  for (const group of Map.groupBy(shown, ({ id }) => operators.has(id)).values()) {
    if (group.length < 2) continue;
    const answer = await askFor(models, MERGE, { memories: numbered(group) }, mergeSchema(group.length));
    if (!answer.ok) return answer;
    for (const { text, sources } of answer.value.summaries)
      summaries.push({ text, parts: group.filter((_, index) => sources.includes(index + 1)) });
  }

  const used = new Set<string>();
  const merges = summaries.flatMap(({ text, parts }) => {
    if (parts.length < 2 || parts.some((part) => used.has(part.id))) return [];
    for (const part of parts) used.add(part.id);
    const [at, confidence] = [
      Math.max(...parts.map((part) => part.at)),
      Math.min(...parts.map((part) => part.confidence)),
    ];
    const summary = draft({
      kind: "summary",
      text,
      at,
      confidence,
      sources: JSON.stringify(parts.map((part) => part.id)),
    });
    return { summary, ...retire(parts, summary.id) };
  });
  // The scope's revision would be too strict a condition: a busy pool changes during every model call.
  await commit(shards, {
    scope,
    change_id: id,
    provided: sql`consolidation_id = ${id} AND consolidated_seq = ${progress.consolidated_seq} AND ${allActive([...used])}`,
    added: merges.map(({ summary }) => summary),
    moves: merges.flatMap(({ moves }) => moves),
    retirements: merges.flatMap(({ retirements }) => retirements),
    log: [sql`UPDATE memory_scopes SET consolidated_seq = ${batch.at(-1)?.seq ?? 0} WHERE id = ${scope.id}`],
    settled: true,
  });
  return ok(null);
}

/** The profile as it is, its new text if the memories behind it have changed, and the ids of those memories. */
async function rewriteProfile(
  { shards, scope, models }: Job,
  consolidatedAt: number,
): Promise<Result<{ current?: ProfileRow; text?: string; basis?: string[] }>> {
  const versions = await shards.at(scope.id).all<ProfileRow>(selectProfiles(scope));
  const [current] = versions;
  // Only a person writes a pool's.
  if (scope.user === null) return ok({ current });
  // A removal takes more lines out of the profile than it must, so the model starts from the last whole version.
  const whole = current?.status === "active" ? versions.find((version) => !isShortened(version)) : undefined;
  const since = whole && whole !== current ? Math.min(whole.created_at, consolidatedAt) : consolidatedAt;
  const [active, withdrawn] = await shards.at(scope.id).batch<[Memory, Memory]>([
    sql`SELECT * ${statementsIn(scope, ["active"])} ORDER BY updated_at DESC, seq DESC LIMIT ${PROFILE_MEMORIES}`,
    sql`SELECT * ${statementsIn(scope, RETIRED)} AND updated_at >= ${since}
      AND NOT EXISTS (SELECT 1 FROM memories next JOIN memory_changes c ON c.id = next.change_id
        WHERE next.id = m.superseded_by AND c.kind = 'consolidation')
      ORDER BY updated_at DESC LIMIT ${PROFILE_MEMORIES}`,
  ]);
  const profile = whole?.text ?? "";
  const hasNews = profile
    ? whole !== current || withdrawn.length > 0 || active.some(({ updated_at }) => updated_at >= since)
    : active.length > 0;
  if (!hasNews) return ok({ current });
  const lines = (memories: Memory[], tokens: number): string[] =>
    fitting(
      memories.map((memory) => ({ text: lineOf(memory) })),
      tokens,
    )
      .map(({ text }) => text)
      .reverse();
  const input = { profile, memories: lines(active, PROMPT_TOKENS), withdrawn: lines(withdrawn, PROMPT_TOKENS / 3) };
  // An empty answer must not wipe a profile that has memories behind it.
  const schema = z.object({ profile: z.string().trim().min(Math.min(1, active.length)).max(MAX_TEXT_CHARS) });
  const answer = await askFor(models, PROFILE, input, schema);
  return answer.ok ? ok({ current, text: answer.value.profile, basis: active.map(({ id }) => id) }) : answer;
}

async function finish(job: Job, progress: Progress): Promise<Result<boolean>> {
  const { shards, scope, id, models } = job;
  const started = Date.now();
  const profile = await rewriteProfile(job, progress.consolidated_at);
  if (!profile.ok) return profile;
  const proposals = await proposeSkills(shards, scope, models);
  if (!proposals.ok) return proposals;

  const { current, text, basis = [] } = profile.value;
  const profileNow = sql`(SELECT id FROM memories WHERE scope_id = ${scope.id} AND status = 'active' AND kind = 'profile')`;
  const wasCorrected = sql`EXISTS (SELECT 1 ${statementsIn(scope, RETIRED)} AND updated_at > ${started})`;
  const isCommitted = await commit(shards, {
    scope,
    change_id: id,
    provided: sql`consolidation_id = ${id} AND ${profileNow} IS ${current?.status === "active" ? current.id : null}
      AND ${allActive(basis)}`,
    ...(text !== undefined && nextProfile(current, text)),
    log: [
      ...proposals.value,
      sql`UPDATE memory_changes SET status = 'applied' WHERE id = ${id}`,
      sql`UPDATE memory_scopes SET consolidation_id = NULL, consolidated_at = ${started},
        consolidate_at = iif(revision = ${progress.revision + 1}, NULL, ${started} + iif(${wasCorrected}, 0, ${WEEK_MS}))
        WHERE id = ${scope.id}`,
    ],
    settled: true,
  });
  return ok(isCommitted);
}

/** True once the job is over. A step whose commit is refused is taken again. */
async function step(job: Job): Promise<Result<boolean>> {
  const { shards, scope, id } = job;
  const [[progress], batch] = await shards.at(scope.id).batch<[Progress, Memory]>([
    sql`SELECT * FROM memory_scopes WHERE id = ${scope.id}`,
    sql`SELECT * ${statementsIn(scope, ["active"])} AND kind != 'summary'
      AND seq > (SELECT consolidated_seq FROM memory_scopes WHERE id = ${scope.id}) ORDER BY seq LIMIT ${BATCH}`,
  ]);
  if (progress?.consolidation_id !== id) return ok(true);
  if (batch.length === 0) return finish(job, progress);
  const merged = await mergeBatch(job, progress, batch);
  return merged.ok ? ok(false) : merged;
}

/** The id of the scope's running consolidation. One that a key asks for looks at every memory, not just the new. */
async function begin(shards: Shards, scope: MemoryScope, key_id: string | undefined): Promise<string | null> {
  const id = newChangeId();
  const log = [
    logChange(scope, { id, kind: "consolidation", status: "running", created_by: key_id }),
    sql`UPDATE memory_scopes SET consolidation_id = ${id}, consolidate_at = ${Date.now() + LEASE_MS},
      consolidated_seq = iif(${key_id ?? null} IS NULL, consolidated_seq, 0) WHERE id = ${scope.id}`,
  ];
  // The cron must not bring back the row of a scope that was erased after it was claimed.
  const provided = sql`consolidation_id IS NULL AND (revision > 0 OR ${key_id ?? null} IS NOT NULL)`;
  if (await commit(shards, { scope, change_id: id, provided, log })) return id;
  const running = await shards.at(scope.id).first<Progress>(sql`SELECT * FROM memory_scopes WHERE id = ${scope.id}`);
  return running?.consolidation_id ?? null;
}

/** Starts or continues the scope's consolidation, and gives its id. The cron takes the steps that are left. */
export function consolidate(services: Services, scope: MemoryScope, key_id?: string): Promise<Result<string>> {
  return withTenantModels(services, scope.tenant, "consolidation", async (models) =>
    models.ok ? takeSteps(services.shards, scope, models.value, key_id) : models,
  );
}

async function takeSteps(
  shards: Shards,
  scope: MemoryScope,
  models: HelperModels,
  key_id: string | undefined,
): Promise<Result<string>> {
  const id = await begin(shards, scope, key_id);
  if (id === null) return busy();
  for (let steps = 0; steps < STEPS; steps++) {
    const isOver = await step({ shards, scope, id, models });
    if (!isOver.ok) return isOver;
    if (isOver.value) return ok(id);
  }
  await shards
    .at(scope.id)
    .batch([
      sql`UPDATE memory_scopes SET consolidate_at = ${Date.now()} WHERE id = ${scope.id} AND consolidation_id = ${id}`,
    ]);
  return ok(id);
}

const selectDue = (now: number): Statement =>
  sql`SELECT id FROM memory_scopes WHERE consolidate_at <= ${now} AND tenant NOT IN ${BEING_RESTORED} ORDER BY consolidate_at LIMIT 1`;

/** Each round works on the scope that has waited longest. */
export const consolidation: CronJob = {
  name: "consolidation",
  calls: 44,
  rounds: 120,
  lanes: 8,
  isSpread: true,
  isDue: () => selectDue(Date.now()),
  async run(services, db) {
    const now = Date.now();
    const lasted = sql`coalesce(${now} - (SELECT created_at FROM memory_changes WHERE id = consolidation_id), 0)`;
    const scope = await db.first<MemoryScope>(sql`
      UPDATE memory_scopes SET consolidate_at = ${now} + min(${WEEK_MS}, max(${LEASE_MS}, ${lasted}))
      WHERE id = (${selectDue(now)}) RETURNING id, tenant, user, pool`);
    if (!scope) return false;
    const outcome = await consolidate(services, scope);
    if (!outcome.ok)
      console.warn(`A consolidation in the tenant ${scope.tenant} will be tried again: ${outcome.problem.message}`);
    return true;
  },
};
