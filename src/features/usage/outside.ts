// Model calls that no task's journal holds: judges, and the upkeep and search of memory.

import { tenantModels } from "../../adapters/catalog/tenant-models.ts";
import type { HelperModels, ModelUse } from "../../adapters/models/helper-models.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { fail, type Result } from "../../lib/result.ts";
import { isoDay } from "../../lib/time.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { amountsOf, type Purpose } from "./charges.ts";
import { addCharges, NONE } from "./store.ts";

/** The work is done and paid for by then, so a failure to count it must not have it done again. */
export async function recordUses(
  db: Database,
  tenant: string,
  subject: string,
  purpose: Purpose,
  uses: ModelUse[],
): Promise<void> {
  const charges = uses.map(({ endpoint, since, usage, cost_usd }) => ({
    seq: 0,
    at: since,
    purpose,
    model: endpoint.model,
    ...amountsOf(usage, cost_usd),
  }));
  if (charges.length > 0) await db.batch(addCharges({ tenant, subject, user: NONE }, charges)).catch(console.warn);
}

/** What the tenant has spent today on memory outside tasks. */
export function selectUpkeep(tenant: string): Statement {
  return sql`SELECT total(counters ->> 'billionths') / 1e9 AS usd FROM usage_days
    WHERE tenant = ${tenant} AND day = ${isoDay(Date.now())} AND subject = ${NONE}`;
}

/** Gives the work the tenant's models, or why it has none, and counts what it spends. */
export async function withTenantModels<T>(
  services: Services,
  tenant: string,
  purpose: Purpose,
  work: (models: Result<HelperModels>) => Promise<T>,
): Promise<T> {
  const { db, settings } = services;
  const uses: ModelUse[] = [];
  const [models, spent] = await Promise.all([
    tenantModels(services, tenant, (use) => uses.push(use)),
    db.first<{ usd: number }>(selectUpkeep(tenant)),
  ]);
  const cap = `UPKEEP_USD_PER_DAY is $${settings.upkeepUsd}. It renews at 00:00 UTC, or raise it.`;
  try {
    return await work(
      (spent?.usd ?? 0) < settings.upkeepUsd
        ? models
        : fail("budget_exceeded", `Memory has cost $${spent?.usd.toFixed(4)} outside tasks today, and ${cap}`),
    );
  } finally {
    await recordUses(db, tenant, NONE, purpose, uses);
  }
}
