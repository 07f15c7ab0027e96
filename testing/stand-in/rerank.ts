import type { JsonObject } from "../../src/lib/json.ts";
import { embed } from "./embeddings.ts";
import { toTokens, weigh } from "./tokens.ts";

/** The reply to POST /rerank, by the cosine of the stand-in's embeddings. Undefined unless every text has content. */
export function rerankReply({ model, query, documents }: JsonObject): object | undefined {
  const isText = (text: unknown): text is string => typeof text === "string" && text !== "";
  if (!isText(query) || !Array.isArray(documents) || documents.length === 0 || !documents.every(isText)) return;
  const wanted = embed(query);
  const results = documents.map((text, index) => {
    const cosine = embed(text).reduce((sum, value, at) => sum + value * (wanted[at] ?? 0), 0);
    return { index, relevance_score: (1 + cosine) / 2 };
  });
  results.sort((a, b) => b.relevance_score - a.relevance_score);
  return { model, results, usage: { total_tokens: toTokens(weigh(documents.map((text) => query + text))) } };
}
