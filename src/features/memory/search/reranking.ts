import type { Reranker } from "../../../adapters/models/rerank/index.ts";
import type { Hit } from "./ranking.ts";

const CANDIDATES = 50;
/** Keeps the logit of a probability that was rounded to 0 or 1 finite. */
const EDGE = 1e-6;

/** One server sends a model's logits and another their sigmoid. Both should give the same order. */
function asLogits(scores: number[]): number[] {
  if (scores.some((score) => score < 0 || score > 1)) return scores;
  return scores.map((score) => Math.log((score + EDGE) / (1 - score + EDGE)));
}

/**
 * Reorders the best hits by the mean of two scores: their own, which knows of context, age and confidence, and the
 * reranker's, stretched over the same range. They take each other's places and scores, so scores still fall down the
 * list, and a hit that was not judged stays where it was.
 */
export async function reranked(hits: Hit[], query: string, reranker: Reranker | undefined): Promise<Hit[]> {
  if (!reranker || hits.length < 2) return hits;
  const texts = hits.slice(0, CANDIDATES).map(({ memory }) => memory.text);
  const given = await reranker(query, texts);
  const judged = hits.filter((_, index) => typeof given[index] === "number");
  const logits = asLogits(given.filter((score) => score !== null));
  const [lowest, spread] = [Math.min(...logits), Math.max(...logits) - Math.min(...logits)];
  if (!(spread > 0 && Number.isFinite(spread))) return hits;

  const [best, worst] = [judged[0]?.score ?? 0, judged.at(-1)?.score ?? 0];
  const ordered = judged
    .map((hit, index) => {
      const rerank = ((logits[index] as number) - lowest) / spread;
      return { hit, rerank, mean: (hit.score + (rerank * best + (1 - rerank) * worst)) / 2 };
    })
    .sort((a, b) => b.mean - a.mean || b.rerank - a.rerank)
    .map(({ hit, rerank }, place) => ({
      ...hit,
      score: (judged[place] as Hit).score,
      parts: { ...hit.parts, rerank },
    }));
  return hits.map((hit) => ordered[judged.indexOf(hit)] ?? hit);
}
