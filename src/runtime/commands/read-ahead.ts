import { Vault } from "../../adapters/access/vault.ts";
import type { Reader } from "../../lib/read-ahead.ts";
import type { Arrival } from "../ports/feature.ts";
import type { Services } from "../ports/services.ts";

export const VAULT_READ = "vault";

/** Starts all that a run will read before its first request, beside its admission. A read that fails is made again when it is needed. */
export function readAhead(services: Services, arrival: Arrival, start: Reader): void {
  const { db, settings, features } = services;
  const { task, definitions } = arrival;
  if (settings.keys.ok && (definitions.servers.length > 0 || JSON.stringify(definitions.models).includes("secrets."))) {
    const keys = settings.keys.value;
    void start(VAULT_READ, () => Vault.open(db, keys, task.tenant));
  }
  for (const feature of features) feature.readAhead?.(services, arrival, start).catch(() => undefined);
}
