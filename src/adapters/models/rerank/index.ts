// Decides when a reranker is asked: only about languages that it reads, and not just after it has failed.

import type { Endpoint } from "../../../core/journal/endpoint.ts";
import { EMBEDDED_TOKENS, ends } from "../../../lib/clip.ts";
import { digest } from "../../../lib/hash.ts";
import { type Language, languagesOf } from "../../../lib/languages.ts";
import type { Result } from "../../../lib/result.ts";
import { estimateTokens } from "../../../lib/text.ts";
import { withTimeout } from "../../../lib/timers.ts";
import { passes, readingTest } from "./reading-tests.ts";

/** For all the requests of one search together. */
const WAIT_MS = 5000;
const PAUSE_MS = 30_000;
/** A server may be given another model under the same name. */
const TEST_HOLDS_MS = 3_600_000;
const TESTS_A_SEARCH = 2;
const REMEMBERED_MODELS = 256;

export const RERANK_SUBREQUESTS = TESTS_A_SEARCH + 1;

/** A score for each text, or null for one that the model did not judge. */
export type Reranker = (query: string, texts: readonly string[]) => Promise<(number | null)[]>;

interface Source {
  tenant: string;
  endpoint: Endpoint;
  signal: AbortSignal;
  /** Makes one request, and charges for it. */
  score(query: string, documents: readonly string[], signal: AbortSignal): Promise<Result<number[]>>;
}

interface Standing {
  pausedUntil: number;
  tests: Map<Language, { passed: boolean; until: number }>;
}

/** What this isolate has learned of each tenant's model. Losing it costs one more test. */
const standings = new Map<string, Standing>();

function standingOf({ tenant, endpoint }: Source): Standing {
  const key = digest([tenant, JSON.stringify(endpoint)]);
  const standing = standings.get(key) ?? { pausedUntil: 0, tests: new Map() };
  standings.set(key, standing);
  if (standings.size > REMEMBERED_MODELS) standings.delete(standings.keys().next().value as string);
  return standing;
}

async function judge(
  source: Source,
  query: string,
  texts: string[],
  signal: AbortSignal,
): Promise<Map<number, number>> {
  const standing = standingOf(source);
  async function score(query: string, documents: string[]): Promise<number[] | undefined> {
    if (Date.now() < standing.pausedUntil) return undefined;
    const scores = await source.score(query, documents, signal);
    if (scores.ok) return scores.value;
    if (source.signal.aborted) return undefined;
    standing.pausedUntil = Date.now() + PAUSE_MS;
    const reason = signal.aborted ? `${source.endpoint.model} took over ${WAIT_MS / 1000} s.` : scores.problem.message;
    console.warn(`Search goes on without reranking for ${PAUSE_MS / 1000} s: ${reason}`);
    return undefined;
  }

  let testsLeft = TESTS_A_SEARCH;
  async function reads(language: Language | null | undefined): Promise<boolean> {
    if (!language) return false;
    const known = standing.tests.get(language);
    if (known && Date.now() < known.until) return known.passed;
    const test = readingTest(language);
    const scores = testsLeft-- > 0 && (await score(test.query, test.documents));
    if (!scores) return false;
    const passed = passes(scores);
    standing.tests.set(language, { passed, until: Date.now() + TEST_HOLDS_MS });
    if (!passed)
      console.warn(`Search does not rerank ${language}: ${source.endpoint.model} failed a reading test in it.`);
    return passed;
  }

  const [asked, ...languages] = languagesOf([query, ...texts]);
  if (!(await reads(asked))) return new Map();
  const readable: number[] = [];
  for (const [index, language] of languages.entries()) if (await reads(language)) readable.push(index);
  const documents = readable.map((index) => texts[index] as string);
  const scores = documents.length > 1 ? await score(query, documents) : undefined;
  return new Map(scores?.map((value, at) => [readable[at] as number, value]));
}

export function reranker(source: Source): Reranker {
  return async (wholeQuery, wholeTexts) => {
    // The model reads the query with each text, and a small one has room for no more than a small embedding model.
    const query = ends(wholeQuery, EMBEDDED_TOKENS / 2);
    const texts = wholeTexts.map((text) => ends(text, EMBEDDED_TOKENS - estimateTokens(query)));
    const scores = await withTimeout(WAIT_MS, source.signal, (signal) => judge(source, query, texts, signal));
    return texts.map((_, index) => scores.get(index) ?? null);
  };
}
