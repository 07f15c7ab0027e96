import type { Reranker } from "../../../adapters/models/rerank/index.ts";
import type { HalfLife } from "../../../definitions/schemas/fields.ts";
import { EMBEDDED_TOKENS, ends, oneLine } from "../../../lib/clip.ts";
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import type { Reader } from "../../../lib/read-ahead.ts";
import { estimateTokens } from "../../../lib/text.ts";
import { localTime } from "../../../lib/time.ts";
import { type Memory, sourcesOf } from "../store/memory.ts";
import { UNINVITED } from "../store/origin.ts";
import { scopesOf } from "../store/scope.ts";
import type { Embedding } from "../store/vectors.ts";
import { reranked } from "./reranking.ts";
import { search } from "./search.ts";

const DEPTH = 48;
const MAX_RECALLED = 20;
const LINE_TOKENS = 500;
/** A bullet and a line break. */
const LINE_OVERHEAD = 2;
/** A memory that scores far below the best match only distracts, and is left out. */
const SHARE_OF_BEST = 0.4;

export interface RecallRequest {
  tenant: string;
  user: string | null;
  pools: readonly string[];
  query: string;
  embedding: Embedding | null;
  rerank?: Reranker;
  read?: Reader;
  maxTokens: number;
  timezone?: string;
  halfLife?: HalfLife;
  /** The memories that the prompt already holds, and the task whose turns it holds. */
  exclude: { ids: readonly string[]; task_id: string };
}

/** What to embed for a query. */
export function queryText(text: string): string {
  return ends(text, EMBEDDED_TOKENS);
}

/**
 * A memory as one item of a list. A document's chunk keeps its line breaks, which tables and code need. Its further
 * lines are indented, so that none can pass for another item.
 */
export function lineOf(
  { kind, role, document, at, text, metadata }: Pick<Memory, "kind" | "role" | "document" | "at" | "text" | "metadata">,
  zone?: string,
): string {
  if (document === null)
    return `[${localTime(at, zone).slice(0, 10)}, ${role ? `${role} said` : kind}] ${ends(oneLine(text), LINE_TOKENS)}`;
  const { page } = JSON.parse(metadata) as { page?: number };
  const lines = ends(text, LINE_TOKENS).split(/\r\n|[\n-\r\u0085\u2028\u2029]/);
  // A table's header or a fence has to begin its line.
  const gap = /^\s*[|`~]/.test(text) ? "\n  " : " ";
  return `[document ${document}${page ? `, page ${page}` : ""}]${gap}${lines.join("\n  ")}`;
}

/** The best memories that fit the budget, each as one item for a prompt. Nothing, rather than weak matches. */
export async function recall(shards: Shards, request: RecallRequest): Promise<{ id: string; line: string }[]> {
  const { query, embedding, halfLife, exclude } = request;
  const scopes = scopesOf(request);
  if (scopes.length === 0) return [];
  const queries = [{ text: query, vector: embedding?.vector ?? null }];
  const [hits = []] = await search(shards, {
    scopes,
    queries,
    model: embedding?.model ?? null,
    depth: DEPTH,
    halfLife,
    exclude,
    read: request.read,
  });
  const strong = hits.filter((hit) => hit.strong);
  const good = strong.filter(({ score }) => score >= SHARE_OF_BEST * (strong[0]?.score ?? 0));
  // A fact says what the turns behind it said, in fewer words.
  const covered = new Set(good.flatMap(({ memory }) => sourcesOf(memory)));

  const recalled: { id: string; line: string }[] = [];
  const said = new Set<string>();
  let room = request.maxTokens;
  for (const { memory } of await reranked(good, query, request.rerank)) {
    const line = lineOf(memory, request.timezone);
    const tokens = estimateTokens(line) + LINE_OVERHEAD;
    if (tokens > room || covered.has(memory.id) || said.has(memory.text)) continue;
    said.add(memory.text);
    room -= tokens;
    if (recalled.push({ id: memory.id, line }) === MAX_RECALLED) break;
  }
  return recalled;
}

/**
 * Gives `{id}` for those of the memories whose text recall could still return. An edit that left the text alone, or a
 * document that was put again with this chunk unchanged, has it under a new id, and counts. So does one that was
 * merged into a summary which stands.
 */
export function selectStanding(ids: readonly string[]): Statement {
  const same = sql`SELECT 1 FROM memories n WHERE n.status = 'active' AND n.text = m.text`;
  const mergedInto = sql`
    WITH RECURSIVE above(id, status, next) AS (
      SELECT m.id, m.status, m.superseded_by
      UNION SELECT n.id, n.status, n.superseded_by FROM above CROSS JOIN memories n ON n.id = above.next
      WHERE n.kind = 'summary' AND above.id IN (SELECT value FROM json_each(n.sources)))
    SELECT 1 FROM above WHERE status = 'active'`;
  return sql`
    SELECT m.id FROM memories m CROSS JOIN memory_scopes s ON s.id = +m.scope_id
    WHERE m.id IN ${oneOf(ids)} AND CASE
      WHEN m.status = 'active' THEN s.pool IS NULL OR NOT ${UNINVITED}
      WHEN m.document IS NOT NULL THEN EXISTS (${same} AND n.scope_id = m.scope_id AND n.document = m.document)
      ELSE EXISTS (${same} AND n.id = m.superseded_by) OR EXISTS (${mergedInto}) END`;
}
