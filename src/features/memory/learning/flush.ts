import type { HelperModels } from "../../../adapters/models/helper-models.ts";
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { digest } from "../../../lib/hash.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { notErased } from "../../../runtime/store/tombstones.ts";
import { allActive, type Commit, commit, logChange, notLogged, untilCommitted } from "../store/commit.ts";
import { endLease, takeLease } from "../store/lease.ts";
import { type Draft, type Memory, STATEMENT_KINDS, sourcesOf } from "../store/memory.ts";
import { markPoolFlush } from "../store/origin.ts";
import { type MemoryScope, poolScope, userScope } from "../store/scope.ts";
import { supersede } from "../store/supersede.ts";
import { saysAny, wholly, wordingOf } from "../store/wording.ts";
import { type Decided, decide, embedded, type Fact, memoriesNear, withoutModel } from "./compare.ts";
import { episodesOf, extractFacts, type FinishedRun, flushKey, type Learned } from "./extract.ts";
import { procedureOf } from "./procedures.ts";

/** The code of a call that the run's limits do not allow. The flush then saves what it can without it. */
export const OVER_LIMIT = "budget_exceeded";
/** A second comparison is for a statement that was written during the first. */
const MAX_COMPARISONS = 2;
const MAX_SOURCES = 200;
const MAX_REMOVED = 100;
const RECENT_CHANGES = 100;
const MAX_LEARNED = 500;
/** Of the task's own facts that await review, how many a comparison is shown. */
const MAX_HELD = 40;

interface Flush {
  shards: Shards;
  run: FinishedRun;
  scope: MemoryScope;
  id: string;
  /** The run has not been flushed, and neither its task nor, since it began, its user was erased. */
  needed: Statement;
}

export function changeIdOf(run: Parameters<typeof flushKey>[0]): string {
  return `chg_${digest(flushKey(run)).slice(0, 24)}`;
}

/** A run with a user writes to that user alone, so that nothing of theirs reaches a shared pool. */
export function scopeWritten({
  tenant,
  user,
  write_pool,
}: Pick<FinishedRun, "tenant" | "user" | "write_pool">): MemoryScope | undefined {
  return user !== null ? userScope(tenant, user) : write_pool ? poolScope(tenant, write_pool) : undefined;
}

function flushOf(shards: Shards, run: FinishedRun): Flush | undefined {
  const { task_id } = run;
  const scope = scopeWritten(run);
  if (!scope) return undefined;
  const id = changeIdOf(run);
  const needed = sql`${notLogged(id)} AND ${notErased(task_id)} AND NOT EXISTS (
    SELECT 1 FROM user_erasures WHERE scope_id = ${scope.id}
    AND erased_at >= ${run.created_at ?? run.summarised?.since ?? run.at})`;
  return { shards, run, scope, id, needed };
}

async function isDone({ shards, scope, needed }: Flush): Promise<boolean> {
  return !(await shards.at(scope.id).first(sql`SELECT 1 WHERE ${needed}`));
}

/** The ids of a task's flushes so far, and its latest facts, oldest first, also those that were removed. */
export async function flushedBy(
  shards: Shards,
  run: Pick<FinishedRun, "task_id" | "tenant" | "user" | "write_pool">,
): Promise<{ changes: Set<string>; learned: Memory[] }> {
  const { task_id, tenant } = run;
  const scope = scopeWritten(run);
  if (!scope) return { changes: new Set(), learned: [] };
  // A copy that was restored into another tenant names the same task.
  const [changes, learned] = await shards.at(scope.id).batch<[{ id: string }, Memory]>([
    sql`SELECT id FROM memory_changes WHERE task_id = ${task_id} AND +tenant = ${tenant}`,
    sql`SELECT * FROM memories INDEXED BY memories_by_task WHERE task_id = ${task_id} AND kind != 'episode'
      AND (SELECT tenant FROM memory_scopes WHERE id = scope_id) = ${tenant} ORDER BY seq DESC LIMIT ${MAX_LEARNED}`,
  ]);
  // What the task has itself replaced may become true again.
  const own = new Set<string | null>(learned.map(({ id }) => id));
  return {
    changes: new Set(changes.map(({ id }) => id)),
    learned: learned.filter(({ superseded_by }) => !own.has(superseded_by)).reverse(),
  };
}

/**
 * The first half of a flush: the facts that the run teaches. It writes nothing. At a compaction it fails with
 * `OVER_LIMIT` where the run's end would go on without facts, since a later flush can still read those turns.
 */
export async function learn(shards: Shards, run: FinishedRun, models: HelperModels): Promise<Result<Learned>> {
  const flush = flushOf(shards, run);
  if (!flush || (await isDone(flush))) return ok({ facts: [] });
  const facts = await extractFacts(run, models);
  return !facts.ok && facts.problem.code === OVER_LIMIT && run.compaction === undefined ? ok({ facts: [] }) : facts;
}

/** Those of the drafts that say what a person has removed since they were said. A flush may be that late. */
async function removedSince({ shards, run, scope }: Flush, drafts: readonly Draft[]): Promise<Set<string>> {
  const removed = await shards.at(scope.id).all<Memory>(sql`
    SELECT * FROM (
      SELECT * FROM memories INDEXED BY memories_by_scope WHERE scope_id = ${scope.id}
      AND status IN ('archived', 'reverted') AND kind IN ${oneOf(STATEMENT_KINDS.filter((kind) => kind !== "summary"))}
      UNION SELECT m.* FROM (SELECT id, kind FROM memory_changes WHERE scope_id = ${scope.id} ORDER BY seq DESC LIMIT ${RECENT_CHANGES}) c
      CROSS JOIN memory_retirements r ON r.change_id = c.id CROSS JOIN memories m ON m.id = r.memory_id
      WHERE c.kind IN ('edit', 'archive') AND m.kind IN ${oneOf(STATEMENT_KINDS)} AND m.status != 'active'
      AND m.text IS NOT (SELECT text FROM memories WHERE id = r.successor_id))
    WHERE updated_at > ${run.summarised?.since ?? run.turns[0]?.at ?? run.at} ORDER BY updated_at DESC LIMIT ${MAX_REMOVED}`);
  const wordings = removed.map(({ text, updated_at }) => ({ ...wordingOf(text, scope.user), updated_at }));
  const saying = drafts.filter((each) => {
    const { kind, text } = each;
    // A fact with no turn behind it may be as old as anything in the summary.
    const at = kind === "episode" || sourcesOf(each).length > 0 ? each.at : (run.summarised?.since ?? each.at);
    const since = wordings.filter(({ updated_at }) => at < updated_at);
    return saysAny(text, kind === "episode" ? since : since.map(wholly));
  });
  return new Set(saying.flatMap((each) => [each.id, ...sourcesOf(each)]));
}

/** The turns of a repeat join those behind the stored memory, so that they leave with it. */
function linkRepeats({ repeats }: Decided): Statement[] {
  return repeats
    .filter(({ fact }) => sourcesOf(fact).length > 0)
    .map(
      ({ fact, of }) => sql`UPDATE memories SET sources = (SELECT json_group_array(value) FROM (
        SELECT value FROM json_each(memories.sources) UNION ALL SELECT value FROM json_each(${fact.sources})))
      WHERE id = ${of.id} AND json_array_length(sources) < ${MAX_SOURCES}`,
    );
}

async function effectsOf(
  flush: Flush,
  episodes: Fact[],
  decided: Decided,
): Promise<Pick<Commit, "added" | "moves" | "retirements">> {
  const removed = await removedSince(flush, [...episodes, ...decided.facts]);
  const facts = decided.facts.filter(({ id }) => !removed.has(id));
  const all = [...episodes.filter(({ id }) => !removed.has(id)), ...facts];
  const retirements = decided.retirements.filter(({ successor_id }) => !removed.has(successor_id ?? ""));
  if (flush.run.write === "review") return { added: all.map((each) => ({ ...each, status: "pending" })), retirements };
  const { outdated, added, ...plan } = await supersede(flush.shards, flush.scope, facts, retirements);
  const stored = all.map(
    (each): Fact =>
      outdated.has(each.id) ? { ...each, status: "superseded", superseded_by: outdated.get(each.id) ?? null } : each,
  );
  return { ...plan, added: [...stored, ...added] };
}

async function compareAndCommit(
  flush: Flush,
  { facts: learned, dropped = [] }: Learned,
  models: HelperModels,
): Promise<Result<null>> {
  const { shards, run, scope, id, needed } = flush;
  const turns = episodesOf(run);
  // Under review the vectors would not be kept, and only the facts need one, to be compared.
  const needsReview = run.write === "review";
  const drafts = await embedded([...learned, ...(needsReview ? [] : turns)], models);
  const [facts, episodes] = [drafts.slice(0, learned.length), needsReview ? turns : drafts.slice(learned.length)];
  const procedure = procedureOf(run);
  const log = [
    logChange(scope, {
      id,
      kind: "flush",
      status: needsReview ? "pending" : undefined,
      task_id: run.task_id,
      detail:
        procedure || dropped.length > 0
          ? { ...(procedure && { procedure }), ...(dropped.length > 0 && { dropped }) }
          : undefined,
    }),
    ...(scope.pool === null ? [] : [markPoolFlush(id)]),
    endLease(scope, id),
  ];

  // A reviewer is not asked again about what an earlier summary of this task taught.
  const held = (needsReview ? (run.summarised?.learned ?? []) : [])
    .filter(({ status, scope_id }) => status === "pending" && scope_id === scope.id)
    .slice(-MAX_HELD);
  const shown = new Set<string>();
  let decided = withoutModel(facts, []);
  let comparisons = 0;
  return untilCommitted(async () => {
    const { revision, near: active = [] } =
      facts.length > 0 && comparisons < MAX_COMPARISONS ? await memoriesNear(shards, scope, facts) : {};
    const near = [...active, ...held];
    const asks = comparisons === 0 || near.some(({ id, kind }) => kind !== "episode" && !shown.has(id));
    if (asks) {
      const answer = await decide(facts, near, models);
      if (answer.ok) decided = answer.value;
      else if (answer.problem.code !== OVER_LIMIT) return answer;
      else if (comparisons === 0) decided = withoutModel(facts, near);
      for (const memory of near) shown.add(memory.id);
      comparisons += 1;
    }
    const effects = await effectsOf(flush, episodes, decided);
    // A long job compacts often, and would fill the log and the review queue with empty changes.
    if (run.compaction !== undefined && !effects.added?.length) {
      if (facts.length > 0) await shards.at(scope.id).batch([endLease(scope, id)]);
      return ok(null);
    }
    // Only a write during the first comparison sends the flush back. After that, just what it retires must be unchanged.
    const leaving = (effects.moves ?? []).flatMap(({ memory }) => (memory.status === "active" ? memory.id : []));
    const isCommitted = await commit(shards, {
      scope,
      change_id: id,
      revision: asks && comparisons === 1 ? revision : undefined,
      provided: sql`${needed} AND ${allActive(leaving)}`,
      log: [...log, ...linkRepeats(decided)],
      ...effects,
    });
    return isCommitted || (await isDone(flush)) ? ok(null) : null;
  });
}

/**
 * The second half: saves the run with the facts that it taught. It takes effect once however often it is called, and
 * writes nothing unless it succeeds. It gives `wait`, and asks no model, while another flush of the scope compares.
 */
export async function save(
  shards: Shards,
  run: FinishedRun,
  learned: Learned,
  models: HelperModels,
): Promise<Result<"wait" | null>> {
  const flush = flushOf(shards, run);
  if (!flush || (await isDone(flush))) return ok(null);
  const { scope, id } = flush;
  // What awaits review is not compared with, so those flushes do not disturb each other.
  const needsLease = learned.facts.length > 0 && run.write !== "review";
  if (needsLease && !(await takeLease(shards, scope, id))) return ok("wait");
  const saved = await compareAndCommit(flush, learned, models);
  if (needsLease && !saved.ok) await shards.at(scope.id).batch([endLease(scope, id)]);
  return saved;
}
