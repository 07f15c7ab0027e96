// The second half of a flush: each candidate fact is added, skipped, or supersedes what is stored.
import { z } from "zod";
import type { HelperModels } from "../../../adapters/models/helper-models.ts";
import { EMBEDDED_TOKENS, startOf } from "../../../lib/clip.ts";
import { oneOf } from "../../../lib/db/any-of.ts";
import { sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { lineOf } from "../search/recall.ts";
import { search } from "../search/search.ts";
import { type Retirement, selectRevision } from "../store/commit.ts";
import { type Draft, MAX_TEXT_CHARS, type Memory, STATEMENT_KINDS } from "../store/memory.ts";
import { isInvited } from "../store/origin.ts";
import type { MemoryScope } from "../store/scope.ts";
import type { Embedding } from "../store/vectors.ts";
import { askFor } from "./ask.ts";
import { COMPARE } from "./prompts.ts";

const NEAREST = { statements: 5, episodes: 3 };
/** "Moved to Lima" shares no word with "lives in Oslo", so the latest statements are always compared too. */
const LATEST = 20;

export type Fact = Draft & { embedding?: Embedding };

export interface Decided {
  facts: Fact[];
  retirements: Retirement[];
  /** Facts that were skipped, each with the stored memory that says it already. */
  repeats: { fact: Fact; of: Memory }[];
}

/** What fails here is embedded later, by the cron. */
export async function embedded(drafts: readonly Draft[], { embed }: HelperModels): Promise<Fact[]> {
  const vectors = drafts.length > 0 && (await embed?.run(drafts.map(({ text }) => startOf(text, EMBEDDED_TOKENS))));
  if (!embed || !vectors) return [...drafts];
  return drafts.map((each, index) => ({
    ...each,
    embedding: { model: embed.model, vector: vectors[index] as Float32Array },
  }));
}

/** The stored memories that the facts might repeat or contradict, oldest first. */
export async function memoriesNear(
  shards: Shards,
  scope: MemoryScope,
  facts: readonly Fact[],
): Promise<{ revision: number; near: Memory[] }> {
  const [[read], latest] = await shards.at(scope.id).batch<[{ revision: number }, Memory]>([
    selectRevision(scope),
    sql`SELECT * FROM memories WHERE seq IN (
      SELECT seq FROM memories m INDEXED BY memories_by_scope WHERE scope_id = ${scope.id} AND status = 'active'
      AND kind IN ${oneOf(STATEMENT_KINDS)} AND ${isInvited([scope])} ORDER BY seq DESC LIMIT ${LATEST})`,
  ]);
  const revision = read?.revision ?? 0;
  if (latest.length === 0) return { revision, near: [] };
  const queries = facts.map(({ text, embedding }) => ({ text, vector: embedding?.vector ?? null }));
  const found = await search(shards, {
    scopes: [scope],
    queries,
    model: facts[0]?.embedding?.model ?? null,
    depth: 12,
  });
  const nearest = found.flatMap((hits) => [
    ...hits.filter(({ memory }) => STATEMENT_KINDS.includes(memory.kind)).slice(0, NEAREST.statements),
    ...hits.filter(({ memory }) => memory.kind === "episode").slice(0, NEAREST.episodes),
  ]);
  const distinct = new Map([...latest, ...nearest.map(({ memory }) => memory)].map((memory) => [memory.id, memory]));
  return { revision, near: [...distinct.values()].sort((a, b) => a.seq - b.seq) };
}

/** Numbers stand in for ids, which models copy badly. */
export function numbered(memories: readonly Parameters<typeof lineOf>[0][]): { n: number; text: string }[] {
  return memories.map((memory, index) => ({ n: index + 1, text: lineOf(memory) }));
}

interface Decision {
  new: number;
  action: "add" | "skip" | "supersede";
  replaces?: number[] | null;
  repeats?: number | null;
  text?: string | null;
}

function decisionsSchema(facts: number, stored: number): z.ZodType<{ decisions: Decision[] }> {
  const decision = z.object({
    new: z.int().min(1).max(facts),
    action: z.enum(["add", "skip", "supersede"]),
    replaces: z.array(z.int().min(1).max(stored)).nullish(),
    repeats: z.int().nullish().catch(null),
    text: z.string().trim().max(MAX_TEXT_CHARS).nullish(),
  });
  const isComplete = (all: { new: number }[]): boolean =>
    all.length === facts && new Set(all.map((each) => each.new)).size === facts;
  return z.object({ decisions: z.array(decision).refine(isComplete, "Needs one decision for each new memory") });
}

/** Skips exact repeats, and adds the rest. */
export function withoutModel(candidates: readonly Fact[], near: readonly Memory[]): Decided {
  const stored = new Map(near.filter(({ kind }) => kind !== "episode").map((memory) => [memory.text, memory]));
  const repeats = candidates.flatMap((fact) => {
    const of = stored.get(fact.text);
    return of ? { fact, of } : [];
  });
  return { facts: candidates.filter(({ text }) => !stored.has(text)), retirements: [], repeats };
}

export async function decide(
  candidates: readonly Fact[],
  near: readonly Memory[],
  models: HelperModels,
): Promise<Result<Decided>> {
  const plain = withoutModel(candidates, near);
  const fresh = plain.facts;
  if (fresh.length === 0 || near.length === 0) return ok(plain);
  const input = { new: numbered(fresh), stored: numbered(near) };
  const answer = await askFor(models, COMPARE, input, decisionsSchema(fresh.length, near.length));
  if (!answer.ok) return answer;

  const decided: Decided = { ...plain, facts: [] };
  for (const { new: number, action, replaces, repeats, text } of answer.value.decisions) {
    const fact = fresh[number - 1] as Fact;
    if (action === "skip") {
      const of = near[(repeats ?? 0) - 1];
      if (of && of.kind !== "episode") decided.repeats.push({ fact, of });
      continue;
    }
    const isRewritten = action === "supersede" && text && text !== fact.text;
    decided.facts.push(isRewritten ? { ...fact, text: text.toWellFormed(), embedding: undefined } : fact);
    for (const old of action === "supersede" ? (replaces ?? []) : []) {
      decided.retirements.push({ memory_id: (near[old - 1] as Memory).id, successor_id: fact.id });
    }
  }
  return ok(decided);
}
