// Which databases a deployment has. `DB`'s ledger of migrations records each as it is first seen, so an isolate learns of
// them with a read that it makes anyway, and one that loses its binding is missed and not forgotten.

import { sha256 } from "../hash.ts";
import { messageOf } from "../result.ts";
import { within } from "../timers.ts";
import type { Binding } from "./binding.ts";
import { sql } from "./database.ts";

const ENTRY = "database:";

/** A write by key, and a read of all databases, go by a layout that is at most this old. */
export const FRESH_MS = 300_000;

/** By then, every isolate that writes by key knows of a new database, and no object runs without its binding. */
const WARM_MS = 2 * FRESH_MS;

/** A deployment this young has no older isolates. */
const NEW_DEPLOYMENT_MS = 30_000;

/** How long a request waits for a new database to get its tables. */
const JOIN_MS = 3000;

const FULL = "full:";
/** Of D1's 10 GB. The rest is for the tasks and the memory that are there already. */
const FULL_BYTES = 8e9;

export interface Layout {
  /** All that may hold rows, apart from `DB`. */
  known: number[];
  /** Those of them that take new tasks: they are bound, and have room unless none has. */
  open: number[];
  /** Those of them that take new keys. */
  warm: number[];
}

/** When this isolate last tried to have new databases join. */
const tried = new WeakMap<Binding, number>();

async function join(main: Binding, shards: Binding[]): Promise<void> {
  const now = Date.now();
  const joining = shards.map(async (shard) => {
    await shard.ledger();
    await main.idempotentBatch([
      sql`INSERT OR IGNORE INTO migrations SELECT ${`${ENTRY}${shard.home}`},
        iif(min(applied_at) FILTER (WHERE applied_at > 0) > ${now - NEW_DEPLOYMENT_MS}, 0, ${now}) FROM migrations`,
    ]);
  });
  for (const outcome of await Promise.allSettled(joining))
    if (outcome.status === "rejected") console.warn(`A new database takes no rows yet: ${messageOf(outcome.reason)}`);
}

export async function readLayout(main: Binding, bound: Binding[], since: number): Promise<Layout> {
  let ledger = await main.ledger(since);
  const unseen = bound.filter(({ home }) => !ledger.applied.has(`${ENTRY}${home}`));
  if (unseen.length > 0 && (tried.get(main) ?? -1) < since) {
    tried.set(main, Date.now());
    await within(JOIN_MS, join(main, unseen));
    ledger = await main.ledger(Number.POSITIVE_INFINITY);
  }
  const { applied } = ledger;
  const known = [...applied.keys()]
    .flatMap((id) => (id.startsWith(ENTRY) ? Number(id.slice(ENTRY.length)) : []))
    .sort((a, b) => a - b);
  const reached = known.filter((home) => bound.some((shard) => shard.home === home));
  const roomy = reached.filter((home) => !applied.has(`${FULL}${home}`));
  const open = roomy.length > 0 ? roomy : reached;
  return { known, open, warm: open.filter((home) => Date.now() - (applied.get(`${ENTRY}${home}`) ?? 0) >= WARM_MS) };
}

/** Records whether a further database is nearly full, by the size that its last call gave. */
export async function noteSize(main: Binding, { home, bytes }: Binding): Promise<void> {
  if (home === 0 || bytes === undefined) return;
  const id = `${FULL}${home}`;
  await main.all(
    bytes > FULL_BYTES
      ? sql`INSERT OR IGNORE INTO migrations VALUES (${id}, ${Date.now()})`
      : sql`DELETE FROM migrations WHERE id = ${id}`,
  );
}

/** Rendezvous hashing: a further database changes the choice only for the keys that it wins. With none it is `DB`. */
export function choose(homes: number[], key: string): number {
  const weighed = homes.map((home) => ({ home, weight: sha256(`${home} ${key}`) }));
  return weighed.sort((a, b) => (a.weight < b.weight ? 1 : -1))[0]?.home ?? 0;
}
