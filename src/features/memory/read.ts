import type { HelperModels } from "../../adapters/models/helper-models.ts";
import type { HalfLife } from "../../definitions/schemas/fields.ts";
import { anyOf } from "../../lib/db/any-of.ts";
import { type Statement, sql, when } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { type Page, type PageRequest, toPage } from "../../lib/page.ts";
import type { ScoreParts } from "./search/ranking.ts";
import { queryText } from "./search/recall.ts";
import { reranked } from "./search/reranking.ts";
import { search } from "./search/search.ts";
import {
  type Kind,
  kindSchema,
  type Memory,
  type MemoryView,
  memoryView,
  type Status,
  statusSchema,
} from "./store/memory.ts";
import { holderOf, type MemoryScope, type Requester, type ScopeColumns, visibleTo } from "./store/scope.ts";

const MAX_HISTORY = 200;
const MIN_DEPTH = 48;

export type Located = Memory & ScopeColumns;

/** Ends inside a WHERE, on the memory `m`. The plus keeps SQLite from reading a whole scope to find a few rows. */
export function selectMemories(requester: Pick<Requester, "tenant" | "scope">): Statement {
  return sql`SELECT m.*, s.tenant, s.user, s.pool FROM memories m CROSS JOIN memory_scopes s ON s.id = +m.scope_id
    WHERE ${visibleTo(requester)}`;
}

export function viewOf(row: Located): MemoryView {
  return memoryView(row, row);
}

export async function getMemory(shards: Shards, requester: Requester, id: string): Promise<MemoryView | undefined> {
  const row = await (await holderOf(shards, requester, sql`memories`, id)).first<Located>(
    sql`${selectMemories(requester)} AND m.id = ${id}`,
  );
  return row && viewOf(row);
}

export interface MemoryFilter extends PageRequest {
  status: Status | "all";
  kind?: Kind;
  task_id?: string;
  document?: string;
  change_id?: string;
}

/** Newest first. Profiles have their own route, and are listed only when asked for or with `all`. */
export async function listMemories(
  shards: Shards,
  scope: MemoryScope,
  filter: MemoryFilter,
): Promise<Page<MemoryView>> {
  const { status, kind, task_id = null, document = null, change_id = null, limit, cursor } = filter;
  const kinds = kindSchema.options.filter((each) => status === "all" || each !== "profile");
  // The planner would walk the whole scope by time to find a rare status. The plus keeps it to a narrower index.
  const source = task_id || change_id ? sql`WHERE +` : document ? sql`WHERE` : sql`INDEXED BY memories_by_scope WHERE`;
  const rows = await shards
    .at(scope.id)
    .all<Located>(sql`${selectMemories({ tenant: scope.tenant, scope })} AND m.seq IN (
    SELECT seq FROM memories ${source} scope_id = ${scope.id}
    AND status ${anyOf(statusSchema.options, status === "all" ? null : status)} AND kind ${anyOf(kinds, kind)}
    ${when(task_id, sql`AND task_id = ${task_id}`)} ${when(document, sql`AND document = ${document}`)}
    ${when(change_id, sql`AND change_id = ${change_id}`)} ${when(cursor, sql`AND seq < ${cursor?.[0] ?? 0}`)}
    ORDER BY seq DESC LIMIT ${limit + 1}) ORDER BY m.seq DESC`);
  return toPage(rows, limit, ({ seq }) => [seq], viewOf);
}

/**
 * The memory with all that it replaced and all that replaced it, reverted versions included, newest first. The
 * turns that left with a fact are not versions of it.
 */
export async function historyOf(shards: Shards, requester: Requester, id: string): Promise<MemoryView[] | undefined> {
  const rows = await (await holderOf(shards, requester, sql`memories`, id)).all<Located>(sql`
    WITH RECURSIVE
      later(id) AS (SELECT ${id} UNION SELECT successor_id FROM later JOIN memory_retirements ON memory_id = id LIMIT ${MAX_HISTORY}),
      line(id) AS (
        SELECT id FROM later UNION
        SELECT memory_id FROM line JOIN memory_retirements ON successor_id = id LIMIT ${2 * MAX_HISTORY})
    ${selectMemories(requester)} AND m.id IN (SELECT id FROM line) ORDER BY m.seq DESC`);
  const asked = rows.find((row) => row.id === id);
  return asked && rows.filter(({ kind }) => kind !== "episode" || asked.kind === "episode").map(viewOf);
}

export async function searchMemories(
  shards: Shards,
  scope: MemoryScope,
  { query, limit, half_life_days: halfLife }: { query: string; limit: number; half_life_days?: HalfLife },
  { embed, rerank }: Partial<HelperModels>,
): Promise<(MemoryView & { score: number; score_parts: ScoreParts })[]> {
  const vector = (await embed?.run([queryText(query)]))?.[0] ?? null;
  const model = embed && vector ? embed.model : null;
  const depth = Math.max(MIN_DEPTH, limit);
  const [hits = []] = await search(shards, {
    scopes: [scope],
    queries: [{ text: query, vector }],
    model,
    depth,
    halfLife,
  });
  return (await reranked(hits, query, rerank))
    .slice(0, limit)
    .map(({ memory, score, parts }) => ({ ...memoryView(memory, scope), score, score_parts: parts }));
}
