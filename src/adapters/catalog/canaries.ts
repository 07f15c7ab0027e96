// A canary is a second frozen set beside a label's own, which a share of the label's users get.

import type { Side } from "../../core/run/release.ts";
import type { Canary, CanaryChange, Label } from "../../definitions/api/label.ts";
import type { Frozen } from "../../definitions/schemas/reference.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { type Failure, fail, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import { endCanary, freezeAsSeen, isLiveCanary, membersOf, pushSet, readLabel, topFrozen } from "./labels.ts";
import type { Catalog } from "./resolve.ts";
import { type Address, at, newRevision } from "./store.ts";

export interface CanaryRow {
  number: number;
  version: number;
  percent: number;
  created_at: number;
  frozen: string;
}

export function selectCanary(address: Address, label: string): Statement {
  return sql`SELECT number, version, percent, created_at, frozen FROM canaries WHERE ${isLiveCanary(address, label)}`;
}

/** A higher percent keeps those who are on the canary there, and each canary draws other users. */
export function sideOf({ tenant, name }: Address, label: string, { number, percent }: CanaryRow, who: string): Side {
  return (Number.parseInt(digest([tenant, name, label, number, who]).slice(0, 8), 16) / 2 ** 32) * 100 < percent
    ? "canary"
    : "stable";
}

function none({ kind, name }: Address, label: string): Failure {
  return fail("not_found", `The label '${label}' of ${kind}/${name} has no canary.`);
}

function replaced(): Failure {
  return fail("precondition_failed", "The label has another canary now. This request changed nothing.");
}

function isMeant(number: number | undefined): Statement {
  return sql`number = coalesce(${number ?? null}, number)`;
}

function found([row]: CanaryRow[], address: Address, label: string): Result<Canary> {
  if (!row) return none(address, label);
  return ok({
    name: address.name,
    label,
    ...row,
    frozen: membersOf(JSON.parse(row.frozen) as Frozen),
    created_at: isoTime(row.created_at),
  });
}

export async function readCanary(db: Database, address: Address, label: string): Promise<Result<Canary>> {
  return found(await db.all<CanaryRow>(selectCanary(address, label)), address, label);
}

/** With the version that the canary has already, only the percent changes: what is on trial stays as it was frozen. */
export async function setCanary(
  catalog: Catalog,
  address: Address,
  label: string,
  { version, percent, number, frozen: expected }: CanaryChange,
): Promise<Result<Canary>> {
  const { db } = catalog;
  const { tenant, kind, name } = address;
  const [own, now] = await Promise.all([
    readLabel(db, address, label),
    db.first<CanaryRow>(selectCanary(address, label)),
  ]);
  if (!own.ok) return own;
  const frozen =
    now?.version === version && !expected ? ok(now.frozen) : await freezeAsSeen(catalog, address, version, expected);
  if (!frozen.ok) return frozen;
  const live = isLiveCanary(address, label);
  const [, , , , rows] = await db.batch<[never, never, never, never, CanaryRow]>([
    sql`${endCanary(address, label)} AND version != ${version} AND ${Number(number === undefined)}`,
    sql`UPDATE canaries SET percent = ${percent} WHERE ${live} AND version = ${version} AND ${isMeant(number)}`,
    sql`INSERT INTO canaries
      SELECT ${tenant}, ${kind}, ${name}, ${label}, (SELECT coalesce(max(number), 0) + 1 FROM canaries WHERE ${at(address)} AND label = ${label}),
        ${version}, ${percent}, ${Date.now()}, NULL, ${frozen.value}
      WHERE ${Number(!number)} AND NOT EXISTS (SELECT 1 FROM canaries WHERE ${live}) AND ${topFrozen(address, label)} IS NOT NULL`,
    newRevision(tenant),
    selectCanary(address, label),
  ]);
  const [row] = rows;
  const isAsAsked = row?.version === version && row.percent === percent && (!number || row.number === number);
  return row && !isAsAsked ? replaced() : found(rows, address, label);
}

/** `number` names the canary that the caller has seen, if only that one is meant. */
async function close(
  db: Database,
  address: Address,
  label: string,
  number: number | undefined,
  first: (which: Statement) => Statement[],
): Promise<Result<null>> {
  const which = isMeant(number);
  const rows = await db.batch<unknown[]>([
    selectCanary(address, label),
    ...first(sql`${isLiveCanary(address, label)} AND ${which}`),
    newRevision(address.tenant),
    sql`${endCanary(address, label)} AND ${which} RETURNING 1`,
  ]);
  if (rows.at(-1)?.length) return ok(null);
  return rows[0]?.length ? replaced() : none(address, label);
}

export function undoCanary(db: Database, address: Address, label: string, number?: number): Promise<Result<null>> {
  return close(db, address, label, number, () => []);
}

/** The label gets exactly the set that was on trial, and can be rolled back as after any move. */
export async function promoteCanary(
  db: Database,
  address: Address,
  label: string,
  number?: number,
): Promise<Result<Label>> {
  const closed = await close(db, address, label, number, (which) => [
    sql`INSERT INTO labels ${pushSet(address, label, sql`SELECT version, frozen FROM canaries WHERE ${which}`)}`,
  ]);
  return closed.ok ? readLabel(db, address, label) : closed;
}
