// Which databases a deployment has. `DB`'s ledger of migrations records each as it is first seen, so an isolate learns of
// them with a read that it makes anyway, and one that loses its binding is missed and not forgotten.

import { sha256 } from "../hash.ts";
import { messageOf } from "../result.ts";
import type { Binding } from "./binding.ts";
import { sql } from "./database.ts";

const ENTRY = "database:";

/** A write by key, and a read of all databases, go by a layout that is at most this old. */
export const FRESH_MS = 300_000;

/** By then, every isolate that writes by key knows of a new database, and no object runs without its binding. */
const WARM_MS = 2 * FRESH_MS;

/** A deployment this young has no older isolates. */
const NEW_DEPLOYMENT_MS = 10_000;

export interface Layout {
  /** All that may hold rows, apart from `DB`. */
  known: number[];
  /** Those of them that this isolate can reach, which take new tasks. */
  open: number[];
  /** Those of them that take new keys. */
  warm: number[];
}

/** A database that failed to join is tried again once the ledger is read anew. */
const tried = new WeakSet<object>();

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
  if (unseen.length > 0 && !tried.has(ledger)) {
    await join(main, unseen);
    ledger = await main.ledger(Number.POSITIVE_INFINITY);
    tried.add(ledger);
  }
  const { applied } = ledger;
  const known = [...applied.keys()]
    .flatMap((id) => (id.startsWith(ENTRY) ? Number(id.slice(ENTRY.length)) : []))
    .sort((a, b) => a - b);
  const open = known.filter((home) => bound.some((shard) => shard.home === home));
  return { known, open, warm: open.filter((home) => Date.now() - (applied.get(`${ENTRY}${home}`) ?? 0) >= WARM_MS) };
}

/** Rendezvous hashing: a further database changes the choice only for the keys that it wins. With none it is `DB`. */
export function choose(homes: number[], key: string): number {
  const weighed = homes.map((home) => ({ home, weight: sha256(`${home} ${key}`) }));
  return weighed.sort((a, b) => (a.weight < b.weight ? 1 : -1))[0]?.home ?? 0;
}
