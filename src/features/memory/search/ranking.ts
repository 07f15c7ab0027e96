import { z } from "zod";
import type { HalfLife } from "../../../definitions/schemas/fields.ts";
import { DAY_MS } from "../../../lib/time.ts";
import type { Memory } from "../store/memory.ts";
import { similarity } from "../store/vectors.ts";
import { contentTerms } from "../store/wording.ts";

const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.75;
const NEIGHBOUR_WEIGHT = 0.5;
const HALF_LIFE_DAYS = 30;
/** Age and low confidence each cost at most a tenth, so they only break near-ties. A changed fact is superseded instead. */
const FLOOR = 0.9;
/** A match is strong when shared words make up this much of the query or of the memory… */
const STRONG_OVERLAP = 0.25;
/** …or when its cosine is this far along the way from unrelated texts to identical ones. */
const STRONG_SIMILARITY = 0.3;

/** Counted over the searched scopes alone, so that other users' memories cannot move a result. */
export interface Statistics {
  memories: number;
  terms: number;
  /** How many memories hold each term. */
  holders: ReadonlyMap<string, number>;
  /** The cosine of unrelated texts under this embedding model. Null until it has been measured. */
  baseline: number | null;
}

export interface Candidate extends Memory {
  key: number;
  terms: string;
  vector: string | null;
}

/** score = (2 × match + (context ?? match)) / 3 × decay × confidence */
export const scorePartsSchema = z.object({
  words: z.number().meta({ description: "BM25, relative to the best of this search" }),
  meaning: z.number().nullable().meta({ description: "Cosine, likewise. Null without an embedding" }),
  meaning_weight: z.number().meta({ description: "The share of match that is meaning. The rest is words" }),
  match: z.number(),
  context: z.number().nullable().meta({ description: "The match of the better turn beside it, if there is one" }),
  decay: z.number().meta({ description: "A factor from 0.9 to 1" }),
  confidence: z.number().meta({ description: "A factor from 0.9 to 1" }),
  rerank: z.number().optional().meta({ description: "The reranker's score, from its worst at 0 to its best at 1." }),
});
export type ScoreParts = z.infer<typeof scorePartsSchema>;

export interface Hit {
  memory: Candidate;
  /** From 0 to 1, relative to the best match of this search. */
  score: number;
  parts: ScoreParts;
  /** Whether it is a good match in absolute terms, and not just the best of this search. */
  strong: boolean;
}

export interface Wanted {
  terms: ReadonlySet<string>;
  vector: Float32Array | null;
}

export function rarity({ memories, holders }: Statistics, term: string): number {
  return Math.log((memories + 1) / (Math.min(memories, holders.get(term) ?? 1) + 0.5));
}

function wordMatcher(wanted: Wanted, statistics: Statistics): (held: string) => { bm25: number; overlap: number } {
  const rarities = new Map([...wanted.terms].map((term) => [term, rarity(statistics, term)]));
  const weigh = (terms: Iterable<string>): number =>
    contentTerms(terms).reduce((sum, term) => sum + (rarities.get(term) ?? 0), 0);
  const [asked, rarest] = [weigh(wanted.terms), rarity(statistics, "")];
  const meanLength = statistics.terms / statistics.memories || 1;
  return (held) => {
    const terms = held.split(" ");
    const counts = new Map<string, number>();
    for (const term of terms) if (rarities.has(term)) counts.set(term, (counts.get(term) ?? 0) + 1);
    const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * terms.length) / meanLength);
    let bm25 = 0;
    for (const [term, count] of counts) bm25 += ((rarities.get(term) ?? 0) * count) / (count + damping);
    const shared = weigh(counts.keys());
    return { bm25, overlap: shared && shared / Math.min(asked, rarest * contentTerms(terms).length) };
  };
}

/**
 * Scales one kind of score so that the best is 1. Its weight is the inverse of its spread, as in a sum of
 * z-scores: the kind on which a few memories stand out counts for more than one that rates them all alike.
 */
function scaled(scores: readonly (number | null)[]): { values: (number | null)[]; weight: number } {
  const best = Math.max(0, ...scores.map((score) => score ?? 0));
  const values = scores.map((score) => score && Math.max(0, score) / (best || 1));
  // The added zero gives a lone candidate a spread.
  const known = [0, ...values.filter((value) => value !== null)];
  const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
  const variance = known.reduce((sum, value) => sum + (value - mean) ** 2, 0) / known.length;
  return { values, weight: best > 0 ? variance ** -0.5 : 0 };
}

function decayAndConfidence(
  { kind, at, confidence }: Memory,
  now: number,
  halfLife: HalfLife,
): Pick<ScoreParts, "decay" | "confidence"> {
  const freshness =
    kind === "document" || halfLife === "off" ? 1 : 0.5 ** (Math.max(0, now - at) / (halfLife * DAY_MS));
  return { decay: FLOOR + (1 - FLOOR) * freshness, confidence: FLOOR + (1 - FLOOR) * confidence };
}

/** Best first. `neighbours` gives the keys of the turns beside an episode. */
export function rankCandidates(
  wanted: Wanted,
  candidates: readonly Candidate[],
  context: {
    statistics: Statistics;
    neighbours: ReadonlyMap<number, readonly number[]>;
    now: number;
    halfLife?: HalfLife;
  },
): Hit[] {
  const { statistics, neighbours, now, halfLife = HALF_LIFE_DAYS } = context;
  const matchWords = wordMatcher(wanted, statistics);
  const baseline = statistics.baseline ?? 0;
  const matches = candidates.map(({ terms, vector }) => {
    const cosine = wanted.vector && vector ? similarity(wanted.vector, vector) : null;
    return { ...matchWords(terms), meaning: cosine === null ? null : (cosine - baseline) / (1 - baseline) };
  });
  const byWords = scaled(matches.map(({ bm25 }) => bm25));
  const byMeaning = scaled(matches.map(({ meaning }) => meaning));
  const share = byMeaning.weight / (byMeaning.weight + byWords.weight) || 0;

  const alone = new Map<number, Omit<Hit, "score">>();
  for (const [index, memory] of candidates.entries()) {
    const { overlap = 0, meaning: nearness } = matches[index] ?? {};
    const [words, meaning] = [byWords.values[index] ?? 0, byMeaning.values[index] ?? null];
    // A memory that is not embedded yet is judged by its words, and loses nothing for it.
    const match = (1 - share) * words + share * (meaning ?? words);
    const strong = overlap >= STRONG_OVERLAP || (statistics.baseline !== null && (nearness ?? 0) >= STRONG_SIMILARITY);
    const meaning_weight = meaning === null ? 0 : share;
    const parts = {
      words,
      meaning,
      meaning_weight,
      match,
      context: null,
      ...decayAndConfidence(memory, now, halfLife),
    };
    alone.set(memory.key, { memory, parts, strong });
  }

  const hits = [...alone.values()].map((hit): Hit => {
    // An answer rarely repeats the words of its question. What has no neighbours is its own context.
    const beside = neighbours.get(hit.memory.key)?.flatMap((key) => alone.get(key) ?? []) ?? [];
    const context = beside.length > 0 ? Math.max(...beside.map(({ parts }) => parts.match)) : null;
    const { match, decay, confidence } = hit.parts;
    const score = ((match + NEIGHBOUR_WEIGHT * (context ?? match)) / (1 + NEIGHBOUR_WEIGHT)) * (decay * confidence);
    const strong = hit.strong || beside.some(({ strong }) => strong);
    return { memory: hit.memory, score, parts: { ...hit.parts, context }, strong };
  });
  return hits.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score || b.memory.key - a.memory.key);
}
