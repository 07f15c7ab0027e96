// A search is two D1 calls, however many queries it has: a bounded scan that chooses a short list, then that list.

import type { HalfLife } from "../../../definitions/schemas/fields.ts";
import { ends } from "../../../lib/clip.ts";
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Database, type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import type { Reader } from "../../../lib/read-ahead.ts";
import { words } from "../../../lib/words.ts";
import { isInvited } from "../store/origin.ts";
import type { MemoryScope } from "../store/scope.ts";
import { KEY, LASTING, prefixOf, SEQ } from "../store/search-index.ts";
import { roughSimilarities } from "../store/vectors.ts";
import { type Candidate, type Hit, rankCandidates, rarity, type Statistics, type Wanted } from "./ranking.ts";

const QUERY_TOKENS = 600;
/** A term in more memories than this says little, and only its newest are read. */
const POSTINGS_A_TERM = 1000;
/** For all the terms together, rarest first. The rest still count once the short list is ranked. */
const POSTINGS = 20_000;
/** In each scope. */
const SCANNED_VECTORS = 10_000;

export interface Search {
  scopes: readonly MemoryScope[];
  queries: readonly { text: string; vector: Float32Array | null }[];
  /** The embedding model that made the vectors. */
  model: string | null;
  /** How many memories each query's words, and its vector, put on the short list. */
  depth: number;
  halfLife?: HalfLife;
  exclude?: { ids: readonly string[]; task_id: string };
  /** The scan needs no vector, so it may have been read ahead. */
  read?: Reader;
}

interface Scan {
  groups: { db: Database; items: readonly MemoryScope[] }[];
  statistics: Statistics;
  postings: Map<string, number[]>;
  vectors: { keys: number[]; signs: string };
  excluded: Set<number>;
}

type Totals = Pick<Statistics, "memories" | "terms" | "baseline">;
type Postings = { term: string; holders: number; keys: string | null };
type Signs = { keys: string; signs: string | null };

/** Each database numbers its memories by itself. In a search, a key also says which group of scopes it is from, in bits that no `seq` reaches. */
const GROUP = 2 ** 32;
const groupOf = (key: number): number => Math.floor((key % LASTING) / GROUP);

function selectPostings(tokens: string[]): Statement {
  return sql`
    SELECT term, holders, CASE WHEN spent <= ${POSTINGS} THEN (SELECT json_group_array(rowid) FROM (
      SELECT rowid FROM memory_words WHERE memory_words MATCH '"' || token || '"'
      ORDER BY rowid DESC LIMIT ${POSTINGS_A_TERM})) END AS keys
    FROM (SELECT c.term AS token, substr(c.term, 17) AS term, c.doc AS holders,
        sum(min(c.doc, ${POSTINGS_A_TERM})) OVER (ORDER BY c.doc ROWS UNBOUNDED PRECEDING) AS spent
      FROM json_each(${JSON.stringify(tokens)}) CROSS JOIN memory_word_counts c ON c.term = value)`;
}

/** What is excluded, and the turns that an excluded fact was drawn from. */
function selectExcluded({ ids, task_id }: NonNullable<Search["exclude"]>): Statement {
  return sql`
    SELECT ${KEY} AS key FROM memories m WHERE m.task_id = ${task_id} AND m.kind = 'episode'
    UNION ALL SELECT ${KEY} FROM memories m WHERE m.id IN ${oneOf(ids)}
    UNION ALL SELECT ${KEY} FROM memories fact CROSS JOIN json_each(fact.sources) CROSS JOIN memories m ON m.id = value
    WHERE fact.id IN ${oneOf(ids)}`;
}

function wantedBy({ queries }: Search): Wanted[] {
  return queries.map(({ text, vector }) => ({ terms: new Set(words(ends(text, QUERY_TOKENS))), vector }));
}

export function scanFor(shards: Shards, request: Search, wanted: readonly Wanted[] = wantedBy(request)): Promise<Scan> {
  const { scopes, model, exclude, read } = request;
  const terms = [...new Set(wanted.flatMap(({ terms }) => [...terms]))];
  const load = (): Promise<Scan> => scanAll(shards, request, terms);
  return read ? read(JSON.stringify(["scan", scopes, model, exclude, terms]), load) : load();
}

async function scanAll(shards: Shards, request: Search, terms: string[]): Promise<Scan> {
  const groups = await shards.together(request.scopes);
  const scans = await Promise.all(groups.map(({ db, items: scopes }) => scan(db, { ...request, scopes }, terms)));
  const keysIn = (group: number, { keys }: { keys: string | null }): number[] =>
    (JSON.parse(keys ?? "[]") as number[]).map((key) => key + group * GROUP);
  const totals = scans.flatMap(([own]) => own);
  const found = scans.flatMap(([, own], group) => own.map((row) => ({ ...row, keys: keysIn(group, row) })));
  const signs = scans.flatMap(([, , , ...own], group) =>
    own.flat().map((row) => ({ ...row, keys: keysIn(group, row) })),
  );
  const byTerm = [...Map.groupBy(found, ({ term }) => term)];
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  return {
    groups,
    statistics: {
      memories: sum(totals.map(({ memories }) => memories)),
      terms: sum(totals.map(({ terms }) => terms)),
      baseline: totals.find(({ baseline }) => baseline !== null)?.baseline ?? null,
      holders: new Map(byTerm.map(([term, rows]) => [term, sum(rows.map(({ holders }) => holders))])),
    },
    postings: new Map(byTerm.map(([term, rows]) => [term, rows.flatMap(({ keys }) => keys)])),
    vectors: { keys: signs.flatMap(({ keys }) => keys), signs: signs.map((row) => row.signs ?? "").join("") },
    excluded: new Set(scans.flatMap(([, , own], group) => own.map(({ key }) => key + group * GROUP))),
  };
}

type Scanned = [Totals[], Postings[], { key: number }[], ...Signs[][]];

function scan(db: Database, { scopes, model, exclude }: Search, terms: string[]): Promise<Scanned> {
  return db.batch<[Totals, Postings, { key: number }, ...Signs[]]>([
    sql`SELECT total(indexed_memories) AS memories, total(indexed_terms) AS terms,
        (SELECT baseline FROM memory_embedders WHERE tenant = ${scopes[0]?.tenant ?? ""} AND model = ${model}) AS baseline
      FROM memory_scopes WHERE id IN ${oneOf(scopes.map(({ id }) => id))}`,
    selectPostings(scopes.flatMap(({ id }) => terms.map((term) => prefixOf(id) + term))),
    selectExcluded(exclude ?? { ids: [], task_id: "" }),
    ...(model === null ? [] : scopes).map(
      ({ id }) => sql`SELECT json_group_array(key) AS keys, group_concat(signs, '') AS signs FROM (
        SELECT key, signs FROM memory_index WHERE scope_id = ${id} AND model = ${model} AND signs IS NOT NULL
        ORDER BY key DESC LIMIT ${SCANNED_VECTORS})`,
    ),
  ]);
}

/** Episodes far outnumber the rest, so the best of the other kinds are added separately. */
function best(keys: readonly number[], scores: ArrayLike<number>, depth: number, excluded: Set<number>): number[] {
  const top = (count: number, from: number): number[] => {
    const kept: { key: number; score: number }[] = [];
    for (let index = 0; index < keys.length; index++) {
      const key = keys[index] as number;
      const score = scores[index] as number;
      if (key < from || score <= (kept[count - 1]?.score ?? Number.NEGATIVE_INFINITY) || excluded.has(key)) continue;
      kept.splice(kept.findLastIndex((other) => other.score >= score) + 1, 0, { key, score });
      kept.length = Math.min(kept.length, count);
    }
    return kept.map(({ key }) => key);
  };
  return [...top(depth, 0), ...top(Math.ceil(depth / 2), LASTING)];
}

function shortList({ terms, vector }: Wanted, scanned: Scan, depth: number): number[] {
  const { statistics, postings, vectors, excluded } = scanned;
  const byWords = new Map<number, number>();
  for (const term of terms) {
    const worth = rarity(statistics, term);
    for (const key of postings.get(term) ?? []) byWords.set(key, (byWords.get(key) ?? 0) + worth);
  }
  return [
    ...best([...byWords.keys()], [...byWords.values()], depth, excluded),
    ...(vector ? best(vectors.keys, roughSimilarities(vector, vectors.signs), depth, excluded) : []),
  ];
}

const SAME_CONVERSATION = sql`
  FROM memories n INDEXED BY memories_by_turn WHERE m.kind = 'episode' AND n.scope_id = m.scope_id
  AND n.conversation = m.conversation AND n.kind = 'episode' AND n.status = 'active'`;
const [ITS_TURN, OUR_TURN] = [sql`coalesce(n.position, n.seq)`, sql`coalesce(m.position, m.seq)`];

type Listed = Candidate & { before: number | null; after: number | null };

/** The listed memories and the turns beside them. The prefix of a term is short, so the scope is checked here. */
function selectListed({ scopes, model }: Search, keys: number[]): Statement {
  return sql`
    WITH listed AS MATERIALIZED (
      SELECT i.key,
        (SELECT n.seq ${SAME_CONVERSATION} AND ${ITS_TURN} < ${OUR_TURN} ORDER BY ${ITS_TURN} DESC LIMIT 1) AS before,
        (SELECT n.seq ${SAME_CONVERSATION} AND ${ITS_TURN} > ${OUR_TURN} ORDER BY ${ITS_TURN} LIMIT 1) AS after
      FROM (SELECT value AS key FROM json_each(${JSON.stringify(keys)})) i CROSS JOIN memories m ON m.seq = ${SEQ}),
    wanted AS (
      SELECT key, max(before) AS before, max(after) AS after FROM (
        SELECT * FROM listed UNION ALL SELECT before, NULL, key FROM listed UNION ALL SELECT after, key, NULL FROM listed)
      GROUP BY key)
    SELECT m.*, i.key, i.terms, iif(i.model = ${model}, i.vector, NULL) AS vector, w.before, w.after
    FROM wanted w CROSS JOIN memory_index i ON i.key = w.key CROSS JOIN memories m ON m.seq = ${SEQ}
    WHERE +m.scope_id IN (SELECT id FROM memory_scopes WHERE id IN ${oneOf(scopes.map(({ id }) => id))})
    AND ${isInvited(scopes)}`;
}

async function readListed({ groups }: Scan, request: Search, keys: number[]): Promise<Listed[]> {
  const reads = groups.map(async ({ db, items: scopes }, group) => {
    const own = keys.flatMap((key) => (groupOf(key) === group ? key - group * GROUP : []));
    const shifted = (key: number | null): number | null => key && key + group * GROUP;
    const rows = own.length > 0 ? await db.all<Listed>(selectListed({ ...request, scopes }, own)) : [];
    return rows.map((row) =>
      Object.assign(row, { key: shifted(row.key), before: shifted(row.before), after: shifted(row.after) }),
    );
  });
  return (await Promise.all(reads)).flat();
}

/** For each query, the active memories that match it, best first. */
export async function search(shards: Shards, request: Search): Promise<Hit[][]> {
  const wanted = wantedBy(request);
  const scanned = await scanFor(shards, request, wanted);
  const keys = [...new Set(wanted.flatMap((query) => shortList(query, scanned, request.depth)))];
  const rows = await readListed(scanned, request, keys);
  const candidates = rows.filter(({ key }) => !scanned.excluded.has(key));
  const neighbours = new Map(rows.map(({ key, before, after }) => [key, [before, after].filter((n) => n !== null)]));
  const context = { statistics: scanned.statistics, neighbours, now: Date.now(), halfLife: request.halfLife };
  return wanted.map((query) => rankCandidates(query, candidates, context));
}
