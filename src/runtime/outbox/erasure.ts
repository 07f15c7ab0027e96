import type { Binding } from "../../lib/db/binding.ts";
import type { Database, Statement } from "../../lib/db/database.ts";
import { tryEach } from "../../lib/try-each.ts";
import type { Services } from "../ports/services.ts";
import { dropErasure } from "../store/task-erasures.ts";
import { tombstone } from "../store/tombstones.ts";

/** Where a task may have left rows, beside `DB`. */
export interface Places {
  home?: number;
  keys?: string[];
}

/** One batch for each database. */
async function eraseFrom(
  services: Services,
  ids: string[],
  home: Binding,
  from: (Database | undefined)[],
): Promise<void> {
  const { features, shards, traces } = services;
  const ofTraces = (id: string): Statement[] => features.flatMap((feature) => feature.traces?.eraseTask(id) ?? []);
  const erase = (db: Database): Promise<unknown> =>
    db.batch(
      ids.flatMap((id) => [
        tombstone(id),
        ...ofTraces(id),
        ...(db === traces ? [] : features.flatMap((feature) => feature.eraseTask?.(id, services) ?? [])),
        ...(db === home && home !== shards.main ? [dropErasure(id)] : []),
      ]),
    );
  await tryEach(
    [...new Set(from)].filter((db) => db !== undefined),
    erase,
  );
}

export async function eraseRows(services: Services, id: string, { home, keys = [] }: Places): Promise<void> {
  const { shards, traces } = services;
  const own = shards.of({ home });
  await eraseFrom(services, [id], own, [own, shards.main, traces, ...keys.map(await shards.placeAll(keys))]);
}

/** For tasks whose objects are empty, and so no longer say where their rows are. The task's own row goes last, so that a failure leaves it to be found again. */
export async function eraseOrphanedRows(services: Services, home: Binding, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await eraseFrom(services, ids, home, [services.traces, ...(await services.shards.all()).filter((db) => db !== home)]);
  await eraseFrom(services, ids, home, [home]);
}
