// Fills in embeddings after the fact: for new memories, after an outage, and for all when the model changes.

import type { HelperModels } from "../../../adapters/models/helper-models.ts";
import { EMBEDDED_TOKENS, startOf } from "../../../lib/clip.ts";
import { cosine } from "../../../lib/cosine.ts";
import { type Database, type Statement, sql } from "../../../lib/db/database.ts";
import type { CronJob } from "../../../runtime/ports/cron.ts";
import type { Services } from "../../../runtime/ports/services.ts";
import { withTenantModels } from "../../usage/outside.ts";
import { BEING_RESTORED } from "../store/scope.ts";
import { SEQ } from "../store/search-index.ts";
import { encodeVector } from "../store/vectors.ts";

const BATCH = 128;
/** For one round. A batch takes two D1 calls. */
const BATCHES = 10;
const TIME_MS = 45_000;
const LEASE_MS = 300_000;
/** For finding the texts of one batch that the model refuses. */
const CALLS_A_BATCH = 24;
const SHORTEST_TOKENS = 50;

/**
 * Unrelated texts have a cosine near 0 under one model and near 0.8 under another. These measure it, so that
 * recall can tell a weak match under any model, and they show whether the model is up.
 */
const PROBES = [
  "The train to the airport leaves at six.",
  "My sister is allergic to shellfish.",
  "How do I reset the router's password?",
  "Invoices are due within thirty days.",
  "We painted the kitchen yellow last spring.",
  "He prefers short answers without jargon.",
];

type Embed = NonNullable<HelperModels["embed"]>;
type Unembedded = { key: number; text: string };
/** No vector means that the model refuses the text, and it is not asked again. */
type Filled = { key: number; vector?: Float32Array };

function baselineOf(vectors: readonly Float32Array[]): number {
  const pairs = vectors.flatMap((a, index) => vectors.slice(index + 1).map((b) => cosine(a, b)));
  return Math.min(0.99, Math.max(0, pairs.reduce((sum, value) => sum + value, 0) / pairs.length));
}

/** One bad text fails its whole batch, so a failed batch is halved, and a lone text shortened. May give only some. */
async function embedSkippingRefused(embed: Embed, batch: readonly Unembedded[]): Promise<Filled[]> {
  let calls = CALLS_A_BATCH;
  async function attempt(rows: readonly Unembedded[], tokens: number): Promise<Filled[]> {
    if (calls-- <= 0) return [];
    const vectors = await embed.run(rows.map(({ text }) => startOf(text, tokens)));
    if (vectors) return rows.map(({ key }, index) => ({ key, vector: vectors[index] }));
    const half = rows.length >> 1;
    if (half > 0)
      return [...(await attempt(rows.slice(0, half), tokens)), ...(await attempt(rows.slice(half), tokens))];
    if (tokens > SHORTEST_TOKENS) return attempt(rows, tokens / 2);
    if (await embed.run(PROBES.slice(0, 1))) return rows.map(({ key }) => ({ key }));
    calls = 0;
    return [];
  }
  return attempt(batch, EMBEDDED_TOKENS);
}

/** Two ranges of the index, where `!=` would read all of it. */
function selectUnembedded(tenant: string, model: string): Statement {
  return sql`SELECT key FROM memory_index WHERE tenant = ${tenant} AND model < ${model}
    UNION ALL SELECT key FROM memory_index WHERE tenant = ${tenant} AND model > ${model}`;
}

/** False when there is no more to do, or no more that can be done now. */
async function fillBatch(db: Database, tenant: string, embed: Embed): Promise<boolean> {
  const batch = await db.all<Unembedded>(sql`
    SELECT i.key, m.text FROM (${selectUnembedded(tenant, embed.model)} LIMIT ${BATCH}) i CROSS JOIN memories m ON m.seq = ${SEQ}`);
  const filled = batch.length > 0 ? await embedSkippingRefused(embed, batch) : [];
  if (filled.length === 0) return false;
  const rows = filled.map(({ key, vector }) => ({ key, ...(vector && encodeVector(vector)) }));
  await db.batch([
    sql`UPDATE memory_index SET model = ${embed.model}, signs = j.value ->> 'signs', vector = j.value ->> 'vector'
      FROM json_each(${JSON.stringify(rows)}) j WHERE memory_index.key = j.value ->> 'key'`,
  ]);
  return filled.length === BATCH;
}

/** On a failure the lease is kept, and the tenant is tried again when it ends. */
async function fillTenant(db: Database, tenant: string, { embed }: HelperModels): Promise<void> {
  const until = Date.now() + TIME_MS;
  if (!embed) {
    await db.batch([sql`UPDATE memory_embedders SET model = NULL, baseline = NULL WHERE tenant = ${tenant}`]);
    return;
  }
  const probes = await embed.run(PROBES);
  if (!probes) return;
  const [{ model }, dimensions] = [embed, probes[0]?.length ?? 0];
  await db.batch([
    sql`UPDATE memory_index SET model = '', signs = NULL, vector = NULL WHERE model = ${model} AND tenant = (
      SELECT tenant FROM memory_embedders WHERE tenant = ${tenant} AND model = ${model} AND dimensions != ${dimensions})`,
    sql`UPDATE memory_embedders SET model = ${model}, dimensions = ${dimensions}, baseline = ${baselineOf(probes)} WHERE tenant = ${tenant}`,
  ]);
  for (let batches = 1; (await fillBatch(db, tenant, embed)) && batches < BATCHES && Date.now() < until; ) batches++;
  await db.batch([
    sql`UPDATE memory_embedders SET due_at = iif(EXISTS (${selectUnembedded(tenant, model)}), ${Date.now()}, NULL) WHERE tenant = ${tenant}`,
  ]);
}

const REVISIONS = sql`SELECT json_group_object(tenant, revision) AS revisions FROM catalog_revisions`;

/** `revision` is that of the tenant's catalog. */
function setupOf({ settings }: Services, revision: Statement): Statement {
  return sql`${settings.models.embedding ?? ""} || ' ' || coalesce(${revision}, '')`;
}

/** Each round works for one tenant. `model` is null for one that is known to have none, until its catalog or the setting changes. */
export const embeddings: CronJob = {
  name: "embeddings",
  calls: 37,
  rounds: 40,
  lanes: 2,
  isSpread: true,
  // Only `DB` has catalogs, so on any other database this finds work, and the round itself asks.
  isDue: (services) => sql`SELECT 1 FROM memory_embedders
    WHERE setup IS NOT ${setupOf(services, sql`(SELECT revision FROM catalog_revisions r WHERE r.tenant = memory_embedders.tenant)`)} OR (model IS NOT NULL AND due_at <= ${Date.now()}) LIMIT 1`,
  async run(services, db) {
    const { revisions = "{}" } = (await services.db.first<{ revisions: string }>(REVISIONS)) ?? {};
    const [setup, now] = [setupOf(services, sql`${revisions} ->> printf('$."%s"', tenant)`), Date.now()];
    const [, [due]] = await db.batch<[never, { tenant: string }]>([
      sql`UPDATE memory_embedders SET setup = ${setup}, model = coalesce(model, ''), due_at = ${now} WHERE setup IS NOT ${setup}`,
      sql`UPDATE memory_embedders SET due_at = ${now + LEASE_MS} WHERE tenant = (
        SELECT tenant FROM memory_embedders WHERE model IS NOT NULL AND due_at <= ${now}
        AND tenant NOT IN ${BEING_RESTORED} ORDER BY due_at LIMIT 1) RETURNING tenant`,
    ]);
    if (due)
      await withTenantModels(
        services,
        due.tenant,
        "embedding",
        async (models) => models.ok && fillTenant(db, due.tenant, models.value),
      );
    return due !== undefined;
  },
};
