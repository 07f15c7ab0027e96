// Reads memory while it is in use, so that each scope comes out as it was at one moment. Small scopes are read many at
// a time, each in one transaction. A large one takes several pages, and if its revision has moved by their end, a
// further pass gives again what changed. A restore lets the later row win.

import { z } from "zod";
import { anyOf } from "../../../lib/db/any-of.ts";
import { type Database, type Statement, sql } from "../../../lib/db/database.ts";
import { firstRows, wasCut } from "../../../lib/db/first-rows.ts";
import { interleave } from "../../../lib/db/merge.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import type { Cursor } from "../../../lib/page.ts";
import { fail, ok, type Result } from "../../../lib/result.ts";
import { DAY_MS } from "../../../lib/time.ts";
import { parseWith } from "../../../lib/validate.ts";
import type { BackingUp, SectionPage } from "../../../runtime/ports/backup.ts";
import { PAGE_BYTES } from "../../backup/table.ts";
import { CHANGE_KINDS, CHANGE_STATUSES } from "../store/commit.ts";
import { KEY } from "../store/search-index.ts";
import type { Row } from "./rows.ts";

const ROWS = 1000;
const SCOPES = 200;
/** A row's time is taken before its transaction, which may last 30 s, and on another machine. */
const MARGIN_MS = 60_000;
const PASSES = 20;
/** For a row's ids and field names. */
const ROW_BYTES = 500;
const PAST_THE_END = Number.MAX_SAFE_INTEGER;

/** `row` is JSON. */
type Read = { scope_id: string; seq: number; found: number; row: string };

const OWNER = sql`iif(s.user IS NULL, json_object('pool', s.pool), json_object('user', s.user))`;
const parsed = ({ row }: { row: string }): Row => JSON.parse(row) as Row;

/** `where` is on the change `c`. */
function selectChanges(where: Statement, order: Statement, share: number = 1): Statement {
  const keys = sql`SELECT scope_id, seq, ${ROW_BYTES} + coalesce(octet_length(detail), 0) AS size FROM memory_changes c ${where}`;
  // A change whose scope is being erased has no owner.
  return sql`SELECT k.scope_id, k.seq, k.found, c.created_at, iif(s.id IS NULL, NULL, json_object(
      'type', 'change', 'owner', ${OWNER}, 'id', c.id, 'kind', c.kind, 'status', c.status, 'task_id', c.task_id,
      'created_at', c.created_at, 'created_by', c.created_by, 'approved_at', c.approved_at, 'approved_by', c.approved_by,
      'reverted_at', c.reverted_at, 'reverted_by', c.reverted_by, 'digest', c.digest, 'detail', c.detail,
      'by_write_pool', json(iif(c.id IN (SELECT change_id FROM memory_pool_flushes), 'true', 'false')))) AS row
    FROM ${firstRows(keys, order, Math.ceil(ROWS * share), PAGE_BYTES * share)} k CROSS JOIN memory_changes c ON c.seq = k.seq
    LEFT JOIN memory_scopes s ON s.id = c.scope_id ORDER BY k.place`;
}

/** In the order of the tenant's log, which a restore keeps. `readScopes` gives again those that change meanwhile. */
export async function readChanges(
  shards: Shards,
  { tenant }: BackingUp,
  cursor?: Cursor,
): Promise<Result<SectionPage>> {
  const share = 1 / (await shards.all()).length;
  const parts = await shards.each(async (db) => {
    const where = sql`WHERE tenant = ${tenant} AND status ${anyOf(CHANGE_STATUSES)}
      AND kind ${anyOf(CHANGE_KINDS)} AND seq > ${cursor?.[db.home] ?? 0}`;
    const rows = await db.all<Read & { created_at: number }>(selectChanges(where, sql`seq`, share));
    return { home: db.home, rows, hasMore: wasCut(rows) };
  });
  const { rows, next } = interleave(parts, { limit: ROWS, cursor });
  return ok({ rows: rows.filter(({ row }) => row).map(parsed), next });
}

const HAS_OWN_POSITION = sql`m.kind IN ('document', 'profile')`;

/** `where` is on the memory `m`. SQLite would round `confidence` in JSON. */
function selectMemories(where: Statement): Statement {
  const keys = sql`SELECT scope_id, seq, ${ROW_BYTES} + octet_length(text) + octet_length(metadata) + octet_length(sources)
      + coalesce((SELECT octet_length(vector) FROM memory_index WHERE key = ${KEY}), 0) AS size
    FROM memories m INDEXED BY memories_by_time ${where}`;
  return sql`SELECT k.scope_id, k.seq, k.found, m.confidence, json_object(
      'type', 'memory', 'owner', ${OWNER}, 'id', m.id, 'change_id', m.change_id, 'kind', m.kind, 'status', m.status,
      'superseded_by', m.superseded_by, 'at', m.at, 'task_id', m.task_id, 'role', m.role, 'conversation', m.conversation,
      'document', m.document, 'position', iif(${HAS_OWN_POSITION}, m.position, NULL),
      'in_place_of', (SELECT id FROM memories WHERE seq = m.position AND +scope_id = m.scope_id AND NOT ${HAS_OWN_POSITION}),
      'sources', json(m.sources), 'created_at', m.created_at, 'updated_at', m.updated_at, 'metadata', m.metadata, 'text', m.text,
      'retirements', json((SELECT json_group_array(json_array(change_id, successor_id)) FROM memory_retirements WHERE memory_id = m.id)),
      'embedding', json((SELECT json_object('model', model, 'signs', signs, 'vector', vector) FROM memory_index
        WHERE key = ${KEY} AND model != ''))) AS row
    FROM ${firstRows(keys, sql`scope_id, seq`, ROWS, PAGE_BYTES)} k CROSS JOIN memories m ON m.seq = k.seq
    CROSS JOIN memory_scopes s ON s.id = m.scope_id ORDER BY k.place`;
}

/**
 * Between scopes it is the last one done and how many to try next. Within one it goes on with the pass: its number,
 * the time from which it gives rows, when it began and at what revision, the last change and memory that it gave, and
 * the last memory that any pass gave.
 */
const cursorSchema = z.tuple([z.string(), z.int().min(1).max(SCOPES)], z.int());

async function readScopes(
  db: Database,
  { tenant, began }: BackingUp,
  cursor: Cursor = ["", SCOPES],
): Promise<Result<SectionPage>> {
  const place = parseWith(cursorSchema, cursor);
  if (!place.ok) return fail("invalid_request", "Pass the next_cursor of the page before, unchanged.");
  const now = Date.now();
  const [at, width, pass, since = 0, passBegan = now, revision, lastChange = 0, lastMemory = 0, seen = 0] = place.value;
  const changedSince = Math.max(since, began - MARGIN_MS);
  const ids = sql`(SELECT id FROM memory_scopes WHERE tenant = ${tenant} AND id ${pass ? sql`=` : sql`>`} ${at} ORDER BY id LIMIT ${width})`;
  const isRecent = sql`max(c.created_at, coalesce(c.approved_at, 0), coalesce(c.reverted_at, 0)) >= ${changedSince}`;
  // A consolidation's row does not say when it ended, but its scope's says when its last step began.
  const mayHaveEnded = sql`c.kind = 'consolidation' AND (SELECT consolidated_at FROM memory_scopes WHERE id = c.scope_id) >= ${changedSince - DAY_MS}`;
  const [scopes, changes, memories, embedders] = await db.batch<
    [{ id: string; revision: number; row: string }, Read, Read & { confidence: number }, object]
  >([
    sql`SELECT id, revision, json_object('type', 'scope', 'owner', ${OWNER}, 'consolidate_at', consolidate_at,
        'consolidation_id', consolidation_id, 'consolidated_at', consolidated_at, 'consolidated_to', (
          SELECT id FROM memories INDEXED BY memories_by_time WHERE scope_id = s.id AND seq <= s.consolidated_seq ORDER BY seq DESC LIMIT 1)) AS row
      FROM memory_scopes s WHERE id IN ${ids} ORDER BY id`,
    selectChanges(
      sql`INDEXED BY memory_changes_by_scope WHERE scope_id IN ${ids} AND seq > ${lastChange} AND (${isRecent} OR ${mayHaveEnded})`,
      sql`scope_id, seq`,
    ),
    selectMemories(sql`WHERE scope_id IN ${ids} AND seq > ${lastMemory} AND (updated_at >= ${since} OR EXISTS (
      SELECT 1 FROM memory_retirements r CROSS JOIN memory_changes c ON c.id = r.change_id WHERE r.memory_id = m.id AND ${isRecent}))`),
    sql`SELECT 'embedder' AS type, model, dimensions, baseline FROM memory_embedders WHERE tenant = ${tenant}`,
  ]);
  const [first] = scopes;
  if (!first) return ok(pass ? { rows: [], next: [at, width] } : { rows: embedders, count: 0, next: null });

  const cutAt = (read: Read[]): string => (wasCut(read) && read.at(-1)?.scope_id) || "~";
  const whole = scopes.filter(({ id }) => id < cutAt(changes) && id < cutAt(memories));
  const upTo = (whole.at(-1) ?? first).id;
  // A pass gives all of its changes first, since an approved change drops the retirements that were restored before it.
  const hasMoreChanges = cutAt(changes) === first.id;
  const ownChanges = changes.filter(({ scope_id }) => scope_id <= upTo);
  const ownMemories = hasMoreChanges ? [] : memories.filter(({ scope_id }) => scope_id <= upTo);
  const rows = [
    ...ownChanges.map(parsed),
    ...ownMemories.map((each) => ({ ...parsed(each), confidence: each.confidence })),
  ];
  const count = ownMemories.filter(({ seq }) => seq > seen).length;
  const last = ownMemories.at(-1)?.seq ?? lastMemory;
  const isOneRead = lastChange + lastMemory === 0;

  if (whole.length === 0) {
    const change = hasMoreChanges ? (ownChanges.at(-1)?.seq ?? 0) : PAST_THE_END;
    const start = isOneRead ? [now, first.revision] : [passBegan, revision ?? 0];
    return ok({ rows, count, next: [first.id, 1, pass ?? 1, since, ...start, change, last, Math.max(seen, last)] });
  }
  if (isOneRead || first.revision === revision)
    return ok({ rows: [...rows, ...whole.map(parsed)], count, next: [upTo, Math.min(SCOPES, 2 * whole.length + 8)] });
  if ((pass ?? 0) >= PASSES)
    return fail(
      "conflict",
      "One user's or pool's memory is being written faster than it can be read. Back up when that has ended.",
    );
  return ok({
    rows,
    count,
    next: [first.id, 1, (pass ?? 0) + 1, passBegan - MARGIN_MS, 0, 0, 0, 0, Math.max(seen, last)],
  });
}

/** One database after the other. The cursor begins with its number. */
export async function readAllScopes(
  shards: Shards,
  backup: BackingUp,
  [home, ...own]: Cursor = [0],
): Promise<Result<SectionPage>> {
  const [db, following] = (await shards.all()).filter((each) => each.home >= Number(home));
  if (!db) return fail("invalid_request", "Pass the next_cursor of the page before, unchanged.");
  const page = await readScopes(db, backup, own.length > 0 ? own : undefined);
  if (!page.ok) return page;
  const { next } = page.value;
  return ok({ ...page.value, next: next ? [db.home, ...next] : following ? [following.home] : null });
}
