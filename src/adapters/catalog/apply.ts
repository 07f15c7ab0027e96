// Checks a set of definitions against each other and the catalog, and saves it in one transaction or not at all.

import { APPLY_LIMITS, type Applied, MAX_LOADED_TOOLS } from "../../definitions/apply.ts";
import { rulesOf } from "../../definitions/kinds.ts";
import type { Kind } from "../../definitions/schemas/reference.ts";
import type { ToolDefinition } from "../../definitions/tools/index.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import type { JsonObject } from "../../lib/json.ts";
import { randomHex } from "../../lib/random.ts";
import { type Failure, fail, invalid, messageOf, ok, type Problem, type Result, under } from "../../lib/result.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { loadsAnything } from "../tools/kinds.ts";
import { fingerprint } from "./fingerprint.ts";
import { catalogOf } from "./pin.ts";
import { checkBody, type Warning } from "./save.ts";
import { headsOf, isShipped } from "./shipped.ts";
import { keyOf, RefersToBroken, type Staged, stagedReader } from "./staged.ts";
import { inCode, revisionOf } from "./store.ts";

/** A definition after its kind's schema. `statements` store what it keeps outside the catalog. */
export interface Entry {
  kind: Kind;
  name: string;
  parsed: Result<{ body: JsonObject; statements?: Statement[] }>;
}

export interface Applying {
  tenant: string;
  key_id: string;
  dry_run: boolean;
  /** Throws if the caller may not save this body. It is not asked about one that is unchanged. */
  authorize(kind: Kind, body: JsonObject): void;
}

interface Head {
  position: number;
  version: number;
  highest: number;
  digest: string;
  archived_at: number | null;
}

/** It is saved unless it has a `problem`, or is the same as its live head. */
interface Item extends Staged {
  head: Head | undefined;
  draft: JsonObject;
  statements: Statement[];
  digest: string;
  warnings: Warning[];
  problem?: Problem;
}

function readHeads(db: Database, tenant: string, entries: Entry[]): Promise<[{ revision: string }[], Head[]]> {
  return db.batch<[{ revision: string }, Head]>([
    sql`SELECT ${revisionOf(tenant)} AS revision`,
    sql`SELECT w.key AS position, h.version, h.archived_at, d.digest,
        (SELECT max(version) FROM definitions WHERE tenant = h.tenant AND kind = h.kind AND name = h.name) AS highest
      FROM json_each(${JSON.stringify(entries.map(({ kind, name }) => [kind, name]))}) w
      CROSS JOIN ${headsOf(db)} h ON h.tenant = ${tenant} AND h.kind = w.value ->> 0 AND h.name = w.value ->> 1
      CROSS JOIN definitions d ON d.tenant = h.tenant AND d.kind = h.kind AND d.name = h.name AND d.version = h.version`,
  ]);
}

function itemOf({ kind, name, parsed }: Entry, head: Head | undefined): Item {
  const { body: draft = {}, statements = [] } = parsed.ok ? parsed.value : {};
  const problem = parsed.ok ? undefined : parsed.problem;
  const version = (head?.highest ?? 0) + 1;
  return { kind, name, version, body: null, head, draft, statements, digest: "", warnings: [], problem };
}

const loads = ({ kind, draft }: Item): boolean => kind === "tools" && loadsAnything(draft as ToolDefinition);
const isStored = ({ head, digest }: Item): boolean => head?.digest === digest;
const isUnchanged = (item: Item): boolean => isStored(item) && item.head?.archived_at === null;

async function checkAll(deployment: Deployment, tenant: string, items: Item[]): Promise<void> {
  const { db } = deployment;
  const reader = stagedReader(db, tenant, new Map(items.map((item) => [keyOf(item), item])));
  const catalog = { ...catalogOf(db, tenant, deployment), reader };

  function stage(item: Item, body: JsonObject): void {
    Object.assign(item, { body: JSON.stringify(body), digest: fingerprint(body) });
    const { head } = item;
    if (isShipped(db, { ...item, tenant }) && !isStored(item)) item.problem = inCode(item).problem;
    // Where code added a later version, an archived body that comes back is saved anew, as by a PUT.
    else if (head && isStored(item) && (head.archived_at === null || head.version === head.highest))
      item.version = head.version;
  }
  async function check(item: Item): Promise<void> {
    try {
      const checked = await checkBody(catalog, deployment, item, item.draft);
      if (!checked.ok) item.problem = checked.problem;
      else item.warnings = checked.value.warnings;
      if (checked.ok && loads(item)) stage(item, checked.value.body);
    } catch (error) {
      if (!(error instanceof RefersToBroken)) throw error;
    }
  }

  const { true: loading = [], false: others = [] } = Object.groupBy(
    items.filter(({ problem }) => !problem),
    (item) => `${loads(item)}` as const,
  );
  // A private address or a missing secret hides no fault of those that refer to it.
  for (const item of others)
    if (rulesOf(item.kind).check(item.draft, { name: item.name, allowPrivate: true }).length === 0)
      stage(item, item.draft);
  // One at a time, since reading a document takes much memory.
  for (const item of loading) await check(item);
  await Promise.all(others.filter(({ problem }) => !problem).map(check));
}

function refusal(items: Item[]): Failure | undefined {
  const [first] = items.flatMap(({ problem }) => problem ?? []);
  const details = items.flatMap(({ problem }, index) =>
    problem ? under(`definitions.${index}.body`, problem.details ?? [{ path: "", message: problem.message }]) : [],
  );
  return first && invalid(details, first.code);
}

/** The first statement breaks a constraint, and so ends the batch, if the catalog is not the one that was checked. */
function statementsOf({ tenant, key_id }: Applying, revision: string, changed: Item[]): Statement[] {
  const now = Date.now();
  const heads = changed.map(({ kind, name, version }) => [kind, name, version]);
  return [
    sql`INSERT OR REPLACE INTO catalog_revisions
      VALUES (${tenant}, iif(${revisionOf(tenant)} = ${revision}, ${randomHex(8)}, NULL))`,
    ...changed
      .filter(({ head, version }) => version !== head?.version)
      .flatMap(({ kind, name, version, digest, body, statements }) => [
        ...statements,
        sql`INSERT INTO definitions VALUES (${tenant}, ${kind}, ${name}, ${version}, ${digest}, ${now}, ${key_id}, ${body})`,
      ]),
    sql`INSERT OR REPLACE INTO heads
      SELECT ${tenant}, value ->> 0, value ->> 1, value ->> 2, NULL FROM json_each(${JSON.stringify(heads)})`,
  ];
}

/** A dry run differs only in that it leaves out the write. */
export async function applySet(deployment: Deployment, applying: Applying, entries: Entry[]): Promise<Result<Applied>> {
  const { db } = deployment;
  const { tenant, dry_run } = applying;
  const twice = [...Map.groupBy(entries, keyOf)].find(([, same]) => same.length > 1);
  if (twice) return invalid([{ path: "definitions", message: `${twice[0]} is given twice. Remove one` }]);
  const [[read], heads] = await readHeads(db, tenant, entries);
  const headAt = new Map(heads.map((head) => [head.position, head]));
  const items = entries.map((entry, position) => itemOf(entry, headAt.get(position)));
  if (items.filter(loads).length > MAX_LOADED_TOOLS) return invalid([{ path: "definitions", message: APPLY_LIMITS }]);

  await checkAll(deployment, tenant, items);
  const refused = refusal(items);
  if (refused) return refused;
  const changed = items.filter((item) => !isUnchanged(item));
  for (const { kind, draft } of changed) applying.authorize(kind, draft);
  try {
    if (!dry_run && changed.length > 0) await db.batch(statementsOf(applying, read?.revision ?? "", changed));
  } catch (error) {
    if (!messageOf(error).includes("NOT NULL constraint failed: catalog_revisions.revision")) throw error;
    return fail("conflict", "Another request changed a definition meanwhile. Nothing was saved. Apply again.");
  }
  const changes = items.map((item): Applied["changes"][number] => ({
    kind: item.kind,
    name: item.name,
    action: isUnchanged(item) ? "unchanged" : item.head?.archived_at === null ? "update" : "create",
    version: item.version,
    warnings: item.warnings.map(({ code, message }) => ({ code, message })),
  }));
  return ok({ dry_run, changes });
}
