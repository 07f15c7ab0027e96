import type { Condition } from "../../definitions/api/etag.ts";
import type { Label, LabelSet } from "../../definitions/api/label.ts";
import { rulesOf } from "../../definitions/kinds.ts";
import type { Frozen, Kind } from "../../definitions/schemas/reference.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { isSameJson, type JsonObject } from "../../lib/json.ts";
import { type Failure, fail, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import { type Catalog, freeze, resolve } from "./resolve.ts";
import { type Address, at, meets, newRevision } from "./store.ts";

type Row = Pick<Label, "label" | "name" | "version" | "generation"> & { frozen: string; created_at: number };

/** All that a definition refers to, at any depth, as `kind/name@version`. */
export function membersOf({ links }: Frozen): string[] {
  const all = Object.entries(links).flatMap(([key, node]) =>
    node ? [`${key.split("/")[0]}/${node.name}@${node.version}`, ...membersOf(node)] : [],
  );
  return [...new Set(all)].sort();
}

function setOf({ version, frozen }: Pick<Row, "version" | "frozen">): LabelSet {
  return { version, frozen: membersOf(JSON.parse(frozen) as Frozen) };
}

/** A label is a stack of sets. A rollback marks the top one as undone, and none is deleted. */
function live(address: Address, label: string): Statement {
  return sql`FROM labels WHERE ${at(address)} AND label = ${label} AND undone_at IS NULL ORDER BY generation DESC`;
}

function topTwo(address: Address, label: string): Statement {
  return sql`SELECT * ${live(address, label)} LIMIT 2`;
}

function isAsSeen(address: Address, label: string, condition: Condition | undefined): Statement {
  return meets(sql`(SELECT CAST(generation AS TEXT) ${live(address, label)} LIMIT 1)`, condition);
}

function found([row, below]: Row[], { kind, name }: Address, label: string): Result<Label> {
  if (!row) return fail("not_found", `${kind}/${name} has no label '${label}'.`);
  const previous = below ? setOf(below) : null;
  return ok({ label, name, ...setOf(row), generation: row.generation, previous, created_at: isoTime(row.created_at) });
}

function moved(label: string, top: Row | undefined): Failure {
  const now = top ? `has changed since it was read, and is now at version ${top.version}` : "does not exist";
  return fail("precondition_failed", `The label '${label}' ${now}. This request changed nothing.`);
}

export async function readLabel(db: Database, address: Address, label: string): Promise<Result<Label>> {
  return found(await db.all<Row>(topTwo(address, label)), address, label);
}

export function topFrozen(address: Address, label: string): Statement {
  return sql`(SELECT frozen ${live(address, label)} LIMIT 1)`;
}

/** The label's next row, unless it has that set already. `set` gives a `version` and what is `frozen`. Ends inside a WHERE. */
export function pushSet(address: Address, label: string, set: Statement): Statement {
  const { tenant, kind, name } = address;
  const generation = sql`(SELECT coalesce(max(generation), 0) + 1 FROM labels WHERE ${at(address)} AND label = ${label})`;
  return sql`SELECT ${tenant}, ${kind}, ${name}, ${label}, ${generation} AS generation, version, ${Date.now()} AS created_at, NULL, frozen
    FROM (${set}) WHERE frozen IS NOT ${topFrozen(address, label)}`;
}

export function isLiveCanary(address: Address, label: string): Statement {
  return sql`${at(address)} AND label = ${label} AND ended_at IS NULL`;
}

/** Ends inside a WHERE. */
export function endCanary(address: Address, label: string): Statement {
  return sql`UPDATE canaries SET ended_at = ${Date.now()} WHERE ${isLiveCanary(address, label)}`;
}

/** After a statement that may have moved the label. What the canary was compared with is gone, and a rollback must reach every user. */
function endCanaryIfMoved(address: Address, label: string): Statement {
  return sql`${endCanary(address, label)} AND changes() > 0`;
}

export interface Promotion {
  version: number;
  /** The set that a dry run gave. Any other is refused. */
  frozen?: string[];
  /** Gives the label as it would be, and changes nothing. */
  dry_run?: boolean;
  condition?: Condition;
}

/** That version's frozen set as JSON, unless its members are other than `expected`. */
export async function freezeAsSeen(
  catalog: Catalog,
  { kind, name }: Address,
  version: number,
  expected: string[] | undefined,
): Promise<Result<string>> {
  const node = await resolve(catalog, { kind, ref: `${name}@${version}`, path: "version" });
  if (!node.ok) return node;
  const frozen = JSON.stringify(freeze(node.value));
  if (expected && !isSameJson(expected.toSorted(), setOf({ version, frozen }).frozen)) {
    const message = `Something that ${name}@${version} refers to has changed, so another set would be frozen. This request changed nothing.`;
    return fail("precondition_failed", message);
  }
  return ok(frozen);
}

export async function setLabel(
  catalog: Catalog,
  address: Address,
  label: string,
  { version, frozen: expected, dry_run, condition }: Promotion,
): Promise<Result<Label>> {
  const set = await freezeAsSeen(catalog, address, version, expected);
  if (!set.ok) return set;
  const frozen = set.value;
  const next = sql`${pushSet(address, label, sql`SELECT ${version} AS version, ${frozen} AS frozen`)} AND ${isAsSeen(address, label, condition)}`;
  const rows = dry_run
    ? (await catalog.db.batch<[Row, Row]>([next, topTwo(address, label)])).flat()
    : (
        await catalog.db.batch<[never, never, never, Row]>([
          sql`INSERT INTO labels ${next}`,
          endCanaryIfMoved(address, label),
          newRevision(address.tenant),
          topTwo(address, label),
        ])
      )[3];
  return rows[0]?.frozen === frozen ? found(rows, address, label) : moved(label, rows[0]);
}

export async function rollBackLabel(
  db: Database,
  address: Address,
  label: string,
  condition?: Condition,
): Promise<Result<Label>> {
  const [asSeen, undone, , , rows] = await db.batch<[unknown, unknown, never, never, Row]>([
    sql`SELECT 1 WHERE ${isAsSeen(address, label, condition)}`,
    sql`UPDATE labels SET undone_at = ${Date.now()} WHERE rowid = (SELECT rowid ${live(address, label)} LIMIT 1)
      AND EXISTS (SELECT 1 ${live(address, label)} LIMIT 1 OFFSET 1) AND ${isAsSeen(address, label, condition)}
      RETURNING label`,
    endCanaryIfMoved(address, label),
    newRevision(address.tenant),
    topTwo(address, label),
  ]);
  if (rows.length === 0 || undone.length > 0) return found(rows, address, label);
  if (asSeen.length === 0) return moved(label, rows[0]);
  return fail("conflict", `The label '${label}' has no earlier set to go back to.`);
}

/** Its sets stay as undone, so a label that is set again under that name has nothing to roll back to. */
export async function deleteLabel(
  db: Database,
  address: Address,
  label: string,
  condition?: Condition,
): Promise<Result<null>> {
  const { tenant, kind, name } = address;
  const [rows, holders] = await db.batch<[Row, { kind: Kind; name: string; body: string }]>([
    topTwo(address, label),
    sql`SELECT kind, name, body FROM heads JOIN definitions USING (tenant, kind, name, version)
      WHERE tenant = ${tenant} AND archived_at IS NULL AND kind NOT IN ('skills', 'datasets') AND instr(body, ${`@${label}"`})`,
  ]);
  const own = found(rows, address, label);
  if (!own.ok) return own;
  const isMeant = (ref: string): boolean =>
    ref === `${name}@${label}` || (kind === "tools" && ref.startsWith(`${name}.`) && ref.endsWith(`@${label}`));
  const holder = holders.find((each) =>
    rulesOf(each.kind)
      .links?.(JSON.parse(each.body) as JsonObject)
      .some((link) => link.kind === kind && isMeant(link.ref)),
  );
  if (holder)
    return fail("conflict", `${holder.kind}/${holder.name} names ${name}@${label}. Change or archive that first.`);
  const [asSeen] = await db.batch<[unknown, never, never, never]>([
    sql`SELECT 1 WHERE ${isAsSeen(address, label, condition)}`,
    sql`${endCanary(address, label)} AND ${isAsSeen(address, label, condition)}`,
    sql`UPDATE labels SET undone_at = ${Date.now()} WHERE rowid IN (
      SELECT rowid FROM (SELECT rowid ${live(address, label)}) WHERE ${isAsSeen(address, label, condition)})`,
    newRevision(tenant),
  ]);
  return asSeen.length > 0 ? ok(null) : moved(label, rows[0]);
}
