import type { Endpoint } from "../../../core/journal/endpoint.ts";
import type { ModelError } from "../../../core/journal/messages.ts";
import { estimateTokens } from "../../../lib/text.ts";
import { type Credentials, type Fault, toModelError } from "../transport/errors.ts";
import { exchange, isFault } from "../transport/exchange.ts";
import { readJsonReply } from "../transport/json-reply.ts";
import { objectOf, objectsOf } from "../wire/loose.ts";
import { withParams } from "../wire/params.ts";
import { readUsage } from "../wire/usage.ts";
import { wellFormed } from "../wire/well-formed.ts";

/** Some providers send the documents back. */
const MAX_REPLY_BYTES = 2_000_000;

interface RerankCall {
  endpoint: Endpoint;
  credentials: Credentials;
  query: string;
  documents: readonly string[];
  signal: AbortSignal;
}

interface Reranked {
  scores: number[];
  input_tokens: number;
}

/** One score for each document, in order and on the provider's own scale. */
export async function rerank(call: RerankCall): Promise<({ ok: true } & Reranked) | { ok: false; error: ModelError }> {
  const { endpoint, credentials, query, documents, signal } = call;
  // Without a count, which providers name differently, every document is scored.
  const body = wellFormed(withParams({ model: endpoint.model, query, documents: [...documents] }, endpoint.params));
  const result = await exchange({ endpoint, credentials, route: "/rerank", body, signal }, (response) =>
    readScores(response, call),
  );
  return isFault(result) ? { ok: false, error: toModelError(result, endpoint, credentials) } : { ok: true, ...result };
}

async function readScores(response: Response, { query, documents }: RerankCall): Promise<Reranked | Fault> {
  const read = await readJsonReply(response, MAX_REPLY_BYTES, "a rerank API");
  if (isFault(read)) return read;
  const { results, data, usage, meta, tokens } = read.reply;
  // Voyage calls the list `data`.
  const entries = objectsOf(results ?? data);
  const byIndex = new Map(entries.map(({ index, relevance_score }) => [index, relevance_score]));
  const scores = documents
    .map((_, index) => byIndex.get(index))
    .filter((score): score is number => Number.isFinite(score));
  if (scores.length !== documents.length || entries.length !== documents.length) {
    const what = `sent ${entries.length} results with ${scores.length} usable scores for ${documents.length} texts`;
    return { code: "provider_rejected", what };
  }
  // Jina, vLLM and Voyage give only a total. Cohere and SiliconFlow have `tokens`.
  const counts = [usage, { input_tokens: objectOf(usage).total_tokens ?? 0 }, objectOf(meta).tokens, tokens];
  const counted = counts.map(readUsage).find((each) => each !== null)?.input_tokens;
  return { scores, input_tokens: counted ?? documents.reduce((sum, text) => sum + estimateTokens(query + text), 0) };
}
