// The search index. `memory_index` has one row for each active memory, and `memory_words` has that row's terms
// unless its version is 0. FTS5 keeps no copy of them and must be given the same terms back to delete a row, so
// both tables are written only here, and always from the stored terms.

import { inParameters, oneOf } from "../../../lib/db/any-of.ts";
import { type Database, type Statement, sql } from "../../../lib/db/database.ts";
import { messageOf } from "../../../lib/result.ts";
import { words } from "../../../lib/words.ts";
import type { Memory } from "./memory.ts";
import { type Embedding, encodeVector } from "./vectors.ts";

/** Raise it whenever `termsOf` gives other terms for some text. The cron then rebuilds the older rows. */
const INDEX_VERSION = 1;
const REBUILD_BATCH = 500;
const REBUILDS_AT_ONCE = 4;
/**
 * Scrubbing words from the index's pages is a hundred times slower than marking them deleted, and D1 serves nobody
 * else meanwhile, so one batch scrubs this much text. It is in bytes, since Chinese has more terms to a character.
 */
const SCRUBBED_BYTES = 50_000;
const TEXT_BYTES = sql`length(CAST(text AS BLOB))`;
/**
 * A memory's key is its `seq`, plus this unless it is an episode. A scan that is cut short reads from the highest
 * key down, so what it misses are the oldest episodes.
 */
export const LASTING = 2 ** 40;
/** The index key of the memory `m`. */
export const KEY = sql`(m.seq + (m.kind != 'episode') * (1 << 40))`;
/** The memory's `seq`, from the index row `i`. */
export const SEQ = sql`(i.key & ((1 << 40) - 1))`;

/** Every term is stored behind its scope's prefix, so that a search never meets another scope's postings. */
export function prefixOf(scopeId: string): string {
  return scopeId.slice(0, 16);
}
const PREFIXED = sql`iif(terms = '', '', substr(scope_id, 1, 16) || replace(terms, ' ', ' ' || substr(scope_id, 1, 16)))`;

export type Indexable = Pick<Memory, "id" | "text" | "document"> & {
  embedding?: Embedding;
  /** An embedding as it was stored, from a backup. */
  stored?: { model: string; signs: string | null; vector: string | null };
};

function termsOf({ text, document }: Indexable): string[] {
  return words(`${document ?? ""}\n${text}`);
}

function keysOf(ids: Statement): Statement {
  return sql`(SELECT ${KEY} FROM memories m WHERE m.id IN ${ids})`;
}

function updateCounters(keys: Statement, sign: 1 | -1): Statement {
  return sql`
    UPDATE memory_scopes SET indexed_memories = indexed_memories + ${sign} * t.memories,
      indexed_terms = indexed_terms + ${sign} * t.terms
    FROM (SELECT scope_id, count(*) AS memories, sum(term_count) AS terms FROM memory_index
      WHERE key IN ${keys} GROUP BY +scope_id) t WHERE id = t.scope_id`;
}

function insertTerms(keys: Statement): Statement[] {
  return [
    sql`INSERT INTO memory_words (rowid, terms) SELECT key, ${PREFIXED} FROM memory_index WHERE key IN ${keys} ORDER BY key`,
    updateCounters(keys, 1),
  ];
}

function deleteTerms(keys: Statement): Statement[] {
  return [
    sql`INSERT INTO memory_words (memory_words, rowid, terms)
      SELECT 'delete', key, ${PREFIXED} FROM memory_index WHERE key IN ${keys} AND +version > 0 ORDER BY key`,
    updateCounters(keys, -1),
  ];
}

/** The memories must be in `memories` by then, and not yet in the index. */
export function addToIndex(tenant: string, memories: readonly Indexable[]): Statement[] {
  if (memories.length === 0) return [];
  const rows = memories.map((memory) => {
    const terms = termsOf(memory);
    const stored = memory.embedding ? { ...memory.embedding, ...encodeVector(memory.embedding.vector) } : memory.stored;
    return [memory.id, stored?.model ?? "", terms.length, terms.join(" "), stored?.signs, stored?.vector];
  });
  return [
    ...inParameters(rows).map(
      (json) => sql`
        INSERT INTO memory_index
        SELECT ${KEY}, ${tenant}, m.scope_id, ${INDEX_VERSION}, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5
        FROM json_each(${json}) CROSS JOIN memories m ON m.id = value ->> 0`,
    ),
    ...insertTerms(keysOf(oneOf(memories.map(({ id }) => id)))),
    sql`INSERT INTO memory_embedders (tenant, due_at) VALUES (${tenant}, ${Date.now()})
      ON CONFLICT DO UPDATE SET due_at = excluded.due_at WHERE due_at IS NULL`,
  ];
}

/** Reuses the embedding of a text that is stored again unchanged. */
export function inheritVectors(pairs: readonly { from: string; to: string }[]): Statement {
  const keyOf = (field: string): Statement => sql`(SELECT ${KEY} FROM memories m WHERE m.id = value ->> ${field})`;
  return sql`
    UPDATE memory_index SET model = old.model, signs = old.signs, vector = old.vector
    FROM (SELECT ${keyOf("to")} AS heir, i.model, i.signs, i.vector FROM json_each(${JSON.stringify(pairs)})
      CROSS JOIN memory_index i ON i.key = ${keyOf("from")}) old
    WHERE key = old.heir`;
}

const scrubbing = new WeakSet<Database>();

/**
 * Without this option a deleted memory's words stay in the index's pages until those happen to be merged. It is no
 * part of the migration, because Cloudflare does not document it, and a migration that fails stops the whole Worker.
 */
export async function startScrubbing(db: Database): Promise<void> {
  if (scrubbing.has(db)) return;
  try {
    await db.all(sql`INSERT INTO memory_words (memory_words, rank) VALUES ('secure-delete', 1)`);
    scrubbing.add(db);
  } catch (error) {
    console.warn(`Deleted words may stay in the search index's pages: ${messageOf(error)}`);
  }
}

/** `ids` is a subquery of no more than `scrubbable` gives. Memories that are not in the index are passed over. */
export function scrubFromIndex(ids: Statement): Statement[] {
  const keys = keysOf(ids);
  return [...deleteTerms(keys), sql`DELETE FROM memory_index WHERE key IN ${keys}`];
}

/** For any number of memories. When they are too many to scrub, their words stay until the pages are next merged. */
export function removeFromIndex(ids: Statement): Statement[] {
  const set = (value: Statement): Statement =>
    sql`INSERT INTO memory_words (memory_words, rank) SELECT 'secure-delete', ${value}
      WHERE (SELECT v FROM memory_words_config WHERE k = 'secure-delete') != ${value}`;
  const size = sql`(SELECT total(${TEXT_BYTES}) FROM memories WHERE id IN ${ids})`;
  return [sql`${set(sql`0`)} AND ${size} > ${SCRUBBED_BYTES}`, ...scrubFromIndex(ids), set(sql`1`)];
}

/** The first rows of a query that has `seq` and `text`, up to what may be scrubbed at a time. */
export function scrubbable(rows: Statement): Statement {
  return sql`(SELECT *, sum(${TEXT_BYTES}) OVER (ORDER BY seq) - ${TEXT_BYTES} AS earlier FROM (${rows})) WHERE earlier < ${SCRUBBED_BYTES}`;
}

/** False when no row is stale. */
async function rebuildBatch(db: Database): Promise<boolean> {
  const stale = await db.all<Indexable & { key: number }>(
    sql`SELECT * FROM ${scrubbable(sql`
    SELECT i.key, m.seq, m.id, m.text, m.document FROM memory_index i CROSS JOIN memories m ON m.seq = ${SEQ}
    WHERE i.version < ${INDEX_VERSION} LIMIT ${REBUILD_BATCH}`)}`,
  );
  if (stale.length === 0) return false;
  const keys = oneOf(stale.map(({ key }) => key));
  const rows = stale.map((memory) => {
    const terms = termsOf(memory);
    return [memory.key, terms.length, terms.join(" ")];
  });
  await db.batch([
    ...deleteTerms(keys),
    ...inParameters(rows).map(
      (
        json,
      ) => sql`UPDATE memory_index SET version = ${INDEX_VERSION}, term_count = j.value ->> 1, terms = j.value ->> 2
        FROM json_each(${json}) j WHERE memory_index.key = j.value ->> 0`,
    ),
    ...insertTerms(keys),
  ]);
  return true;
}

/** For the cron: brings some rows up to this version of the terms. Their vectors stay. */
export async function rebuildIndex(db: Database): Promise<void> {
  for (let batch = 0; batch < REBUILDS_AT_ONCE; batch++) if (!(await rebuildBatch(db))) return;
}
