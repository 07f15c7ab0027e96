import type { Condition } from "../../definitions/api/etag.ts";
import { type Kind, type Reference, singular } from "../../definitions/schemas/reference.ts";
import { type Database, type Statement, sql, when } from "../../lib/db/database.ts";
import type { JsonObject } from "../../lib/json.ts";
import { type Cursor, type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { randomHex } from "../../lib/random.ts";
import { type Failure, fail, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import { fingerprint } from "./fingerprint.ts";
import { headsOf, isShipped } from "./shipped.ts";

export interface Address {
  tenant: string;
  kind: Kind;
  name: string;
}

/** A definition's body, with the fields that the catalog adds. */
export interface Stored {
  name: string;
  version: number;
  created_at: string;
  created_by: string;
  archived: boolean;
  labels: Record<string, number>;
  body: JsonObject;
}

interface Row {
  name: string;
  version: number;
  created_at: number;
  created_by: string;
  archived_at: number | null;
  labels: string;
  body: string;
}

export interface Found {
  /** The index of the reference that was looked up. */
  position: number;
  archived_at: number | null;
  latest: number;
  version: number | null;
  body: string | null;
  created_by?: string | null;
  frozen: string | null;
}

export function at({ tenant, kind, name }: Address): Statement {
  return sql`tenant = ${tenant} AND kind = ${kind} AND name = ${name}`;
}

/** Every change to a tenant's catalog goes with this, so that one small read tells whether a cached set is current. */
export function newRevision(tenant: string): Statement {
  return sql`INSERT OR REPLACE INTO catalog_revisions VALUES (${tenant}, ${randomHex(8)})`;
}

/** An expression. It is empty for a tenant that has saved nothing. */
export function revisionOf(tenant: string): Statement {
  return sql`coalesce((SELECT revision FROM catalog_revisions WHERE tenant = ${tenant}), '')`;
}

export async function readRevision(db: Database, tenant: string): Promise<string> {
  const row = await db.first<{ revision: string }>(
    sql`SELECT revision FROM catalog_revisions WHERE tenant = ${tenant}`,
  );
  return row?.revision ?? "";
}

/** A skill's text and files, and a dataset's cases, can be large, and lists and pins do without them. */
const outline = sql`CASE d.kind WHEN 'skills' THEN json_remove(d.body, '$.body', '$.files')
  WHEN 'datasets' THEN json_remove(d.body, '$.case_digests') ELSE d.body END`;

function select(db: Database, { tenant, kind }: Omit<Address, "name">, body: Statement): Statement {
  return sql`
    SELECT d.name, d.version, d.created_at, d.created_by, h.archived_at, ${body} AS body,
      (SELECT json_group_object(label, version) FROM (
        SELECT label, version, max(generation) FROM labels
        WHERE tenant = h.tenant AND kind = h.kind AND name = h.name AND undone_at IS NULL GROUP BY label)) AS labels
    FROM ${headsOf(db)} h JOIN definitions d USING (tenant, kind, name) WHERE h.tenant = ${tenant} AND h.kind = ${kind}`;
}

function selectOne(db: Database, address: Address, version: number | null): Statement {
  const wanted = version === null ? sql`h.version` : sql`${version}`;
  return sql`${select(db, address, sql`d.body`)} AND h.name = ${address.name} AND d.version = ${wanted}`;
}

function view({ archived_at, created_at, labels, body, ...row }: Row): Stored {
  return {
    ...row,
    created_at: isoTime(created_at),
    archived: archived_at !== null,
    labels: JSON.parse(labels) as Stored["labels"],
    body: JSON.parse(body) as JsonObject,
  };
}

/** `tag` gives the present ETag, or null when there is nothing. */
export function meets(tag: Statement, condition: Condition | undefined): Statement {
  switch (condition?.is) {
    case undefined:
      return sql`TRUE`;
    case "absent":
      return sql`${tag} IS NULL`;
    case "present":
      return sql`${tag} IS NOT NULL`;
    case "tagged":
      return sql`${tag} IS ${condition.tag}`;
  }
}

function isAsSeen(address: Address, condition: Condition | undefined): Statement {
  const tag = sql`(SELECT version || iif(archived_at IS NULL, '', '-archived') FROM heads WHERE ${at(address)})`;
  return meets(tag, condition);
}

function changed({ name }: Address, now: Pick<Stored, "version" | "archived"> | undefined, was?: Condition): Failure {
  const state = now && `${now.archived ? "archived " : ""}at version ${now.version}`;
  const how = was?.is === "absent" ? "exists already" : "has changed since it was read";
  const what = state ? `${how}, and is ${state}` : "does not exist";
  return fail("precondition_failed", `'${name}' ${what}. This request changed nothing.`);
}

export function inCode({ kind, name }: Omit<Address, "tenant">): Failure {
  return fail(
    "conflict",
    `The ${singular(kind)} '${name}' is defined in the Worker's code. Change it there, and deploy.`,
  );
}

/** `after` is the version from which the server made the body, if it must still be the latest. */
export interface Change {
  body: JsonObject;
  key_id: string;
  after?: number;
  condition?: Condition;
}

/**
 * One transaction, so writers that race get consecutive versions, and only one of them meets a condition. Saving also
 * brings back an archived name. A body that is the latest already succeeds, so that a lost reply can be asked for again.
 */
export async function saveVersion(
  db: Database,
  address: Address,
  { body, key_id, after, condition }: Change,
): Promise<Result<Stored>> {
  const { tenant, kind, name } = address;
  const hash = fingerprint(body);
  if (isShipped(db, address)) {
    const own = await readVersion(db, address, null);
    return own && fingerprint(own.body) === hash ? ok(own) : inCode(address);
  }
  const latest = sql`(SELECT max(version) FROM definitions WHERE ${at(address)})`;
  const isLatest = sql`EXISTS (SELECT 1 FROM definitions WHERE ${at(address)} AND version = ${latest} AND digest = ${hash})`;
  const asSeen = isAsSeen(address, condition);
  const [met, , , , [row]] = await db.batch<[unknown, never, never, never, Row]>([
    sql`SELECT 1 WHERE ${asSeen}`,
    sql`INSERT INTO definitions
      SELECT ${tenant}, ${kind}, ${name}, coalesce(${latest}, 0) + 1, ${hash}, ${Date.now()}, ${key_id}, ${JSON.stringify(body)}
      WHERE NOT ${isLatest} AND ${asSeen} ${when(after, sql`AND ${latest} = ${after ?? 0}`)}`,
    sql`INSERT OR REPLACE INTO heads SELECT ${tenant}, ${kind}, ${name}, ${latest}, NULL WHERE ${isLatest} AND ${asSeen}`,
    newRevision(tenant),
    selectOne(db, address, null),
  ]);
  const stored = row && view(row);
  if (stored && !stored.archived && fingerprint(stored.body) === hash) return ok(stored);
  if (met.length === 0) return changed(address, stored, condition);
  return fail("conflict", `'${name}' was changed by another request at the same moment. Send this one again.`);
}

/** The latest version when `version` is null. An archived definition is found too. */
export async function readVersion(db: Database, address: Address, version: number | null): Promise<Stored | undefined> {
  const row = await db.first<Row>(selectOne(db, address, version));
  return row && view(row);
}

/** A thousand bodies of 1 MB fit neither a D1 result nor a Worker's memory, so a page ends early at this size. */
const MAX_PAGE_BYTES = 4_000_000;

async function readPage(
  db: Database,
  query: Statement,
  order: Statement,
  limit: number,
  keyOf: (row: Row) => Cursor,
): Promise<Page<Stored>> {
  const rows = await db.all<Row & { total: number }>(sql`
    SELECT * FROM (
      SELECT *, sum(length(CAST(body AS BLOB))) OVER (ORDER BY ${order}) AS total
      FROM (SELECT * FROM (${query}) ORDER BY ${order} LIMIT ${limit + 1}))
    WHERE total - length(CAST(body AS BLOB)) <= ${MAX_PAGE_BYTES} ORDER BY ${order}`);
  const fitting = rows.filter(({ total }) => total <= MAX_PAGE_BYTES).length;
  return toPage(rows, Math.min(limit, fitting), keyOf, ({ total: _, ...row }) => view(row));
}

export function listLatest(
  db: Database,
  where: Omit<Address, "name">,
  { limit, cursor, archived }: PageRequest & { archived: boolean },
): Promise<Page<Stored>> {
  const query = sql`${select(db, where, outline)} AND d.version = h.version
    AND (h.archived_at IS NOT NULL) = ${Number(archived)} AND h.name > ${cursor?.[0] ?? ""}`;
  return readPage(db, query, sql`name`, limit, (row) => [row.name]);
}

export function listVersions(db: Database, address: Address, { limit, cursor }: PageRequest): Promise<Page<Stored>> {
  const query = sql`${select(db, address, outline)} AND h.name = ${address.name}
    ${when(cursor, sql`AND d.version < ${cursor?.[0] ?? 0}`)}`;
  return readPage(db, query, sql`version DESC`, limit, (row) => [row.version]);
}

/** One that is archived already succeeds. */
export async function archive(
  db: Database,
  address: Address,
  condition?: Condition,
): Promise<Result<Pick<Stored, "version" | "archived">>> {
  if (isShipped(db, address)) return inCode(address);
  const [, , [head]] = await db.batch<[never, never, Pick<Row, "version" | "archived_at">]>([
    sql`UPDATE heads SET archived_at = coalesce(archived_at, ${Date.now()})
      WHERE ${at(address)} AND ${isAsSeen(address, condition)}`,
    newRevision(address.tenant),
    sql`SELECT version, archived_at FROM heads WHERE ${at(address)}`,
  ]);
  if (!head) return fail("not_found", `There is no ${singular(address.kind)} '${address.name}'.`);
  const now = { version: head.version, archived: head.archived_at !== null };
  return now.archived ? ok(now) : changed(address, now, condition);
}

/** Looks up many references in one query. A name that does not exist gives no row. */
export function lookUp(db: Database, tenant: string, wanted: (Reference & { kind: Kind })[]): Promise<Found[]> {
  return db.all<Found>(sql`
    SELECT w.key AS position, h.archived_at, h.version AS latest, d.version, ${outline} AS body, d.created_by, l.frozen
    FROM json_each(${JSON.stringify(wanted)}) w
    CROSS JOIN ${headsOf(db)} h ON h.tenant = ${tenant} AND h.kind = w.value ->> 'kind' AND h.name = w.value ->> 'name'
    LEFT JOIN labels l ON l.rowid = (
      SELECT rowid FROM labels WHERE tenant = h.tenant AND kind = h.kind AND name = h.name
      AND label = w.value ->> 'label' AND undone_at IS NULL ORDER BY generation DESC LIMIT 1)
    LEFT JOIN definitions d ON d.tenant = h.tenant AND d.kind = h.kind AND d.name = h.name
      AND d.version = iif(w.value ->> 'label' IS NULL, coalesce(w.value ->> 'version', h.version), l.version)`);
}

export async function liveNames(db: Database, tenant: string, kind: Kind): Promise<string[]> {
  const rows = await db.all<{ name: string }>(
    sql`SELECT name FROM ${headsOf(db)} WHERE tenant = ${tenant} AND kind = ${kind} AND archived_at IS NULL LIMIT 1000`,
  );
  return rows.map(({ name }) => name);
}
