// The catalog as it would be once a set of definitions is saved. Checks that run side by side share their calls to D1.

import type { Kind } from "../../definitions/schemas/reference.ts";
import type { Database } from "../../lib/db/database.ts";
import type { JsonObject } from "../../lib/json.ts";
import { memo } from "../../lib/memo.ts";
import type { Reader, Wanted } from "./resolve.ts";
import { type Found, liveNames, lookUp } from "./store.ts";

export interface Staged {
  kind: Kind;
  name: string;
  /** The version that it will have. */
  version: number;
  /** Null while it is in no state to be referred to. */
  body: string | null;
}

/** Ends the check of a definition that refers to a broken one, whose own fault is the one to report. */
export class RefersToBroken extends Error {}

export const keyOf = ({ kind, name }: { kind: Kind; name: string }): string => `${kind}/${name}`;

/** Asks once for each reference, and in one query for all that are wanted in the same turn. */
function sharedLookUp(db: Database, tenant: string): (wanted: Wanted) => Promise<Found | undefined> {
  let batch: { wanted: Wanted[]; rows: Promise<Map<number, Found>> } | undefined;
  async function send(wanted: Wanted[]): Promise<Map<number, Found>> {
    await scheduler.wait(0);
    batch = undefined;
    return new Map((await lookUp(db, tenant, wanted)).map((row) => [row.position, row]));
  }
  const ask = memo(Number.POSITIVE_INFINITY, async (key) => {
    const wanted = batch?.wanted ?? [];
    batch ??= { wanted, rows: send(wanted) };
    const position = wanted.push(JSON.parse(key) as Wanted) - 1;
    return (await batch.rows).get(position);
  });
  return ({ kind, name, version, label }) => ask(JSON.stringify({ kind, name, version, label }));
}

export function stagedReader(db: Database, tenant: string, set: ReadonlyMap<string, Staged>): Reader {
  const stored = sharedLookUp(db, tenant);
  async function find(wanted: Wanted): Promise<Omit<Found, "position"> | undefined> {
    const staged = set.get(keyOf(wanted));
    if (!staged) return stored(wanted);
    const head = { archived_at: null, latest: staged.version };
    // A label or an earlier version means what is stored.
    if (wanted.label !== null || (wanted.version ?? staged.version) !== staged.version)
      return { version: null, body: null, frozen: null, ...(await stored(wanted)), ...head };
    if (staged.body === null) throw new RefersToBroken();
    return { ...head, version: staged.version, body: staged.body, frozen: null };
  }
  return {
    async lookUp(wanted) {
      const rows = await Promise.all(wanted.map(find));
      return rows.flatMap((row, position) => (row ? { ...row, position } : []));
    },
    liveNames: memo(Number.POSITIVE_INFINITY, async (kind) => [
      ...(await liveNames(db, tenant, kind as Kind)),
      ...[...set.values()].filter((each) => each.kind === kind).map(({ name }) => name),
    ]),
    parse: memo(Number.POSITIVE_INFINITY, (body) => JSON.parse(body) as JsonObject),
  };
}
