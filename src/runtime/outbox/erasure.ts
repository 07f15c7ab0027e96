import type { Statement } from "../../lib/db/database.ts";
import type { Services } from "../ports/services.ts";
import { tombstone } from "../store/tombstones.ts";

/** What erases a task from each database, in one batch for each. */
export function taskErasure(services: Services, id: string): { db: Statement[]; traces: Statement[] } {
  const { features } = services;
  return {
    db: [tombstone(id), ...features.flatMap((feature) => feature.eraseTask?.(id, services) ?? [])],
    traces: [tombstone(id), ...features.flatMap((feature) => feature.traces?.eraseTask(id) ?? [])],
  };
}

/** For tasks whose objects are empty. The index row goes last, so that a failure leaves it to be found again. */
export async function eraseOrphanedRows(services: Services, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const erasures = ids.map((id) => taskErasure(services, id));
  await services.traces.batch(erasures.flatMap(({ traces }) => traces));
  await services.db.batch(erasures.flatMap(({ db }) => db));
}
