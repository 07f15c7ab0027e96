// Lets a test call what a task calls, so that it can repeat, reorder and race flushes at will.

import { tenantModels } from "../../src/adapters/catalog/tenant-models.ts";
import { FEATURES } from "../../src/features/index.ts";
import { learn, save } from "../../src/features/memory/learning/flush.ts";
import { queryText, recall, selectStanding } from "../../src/features/memory/search/recall.ts";
import { defineServices } from "../../src/runtime/services.ts";

async function flushRun(shards, run, models) {
  const facts = await learn(shards, run, models);
  if (!facts.ok) return facts;
  for (;;) {
    const saved = await save(shards, run, facts.value, models);
    if (saved.value !== "wait") return saved;
    await scheduler.wait(20);
  }
}

export async function memorySeam(env, { flush, request, standing }) {
  const services = defineServices(FEATURES, {})(env);
  if (standing) return (await services.shards.gather(selectStanding(standing))).map(({ id }) => id);
  const models = (await tenantModels(services, (flush ?? request).tenant)).value;
  if (flush) return flushRun(services.shards, flush, models).catch((error) => ({ thrown: error.message }));
  const vector = (await models.embed?.run([queryText(request.query)]))?.[0];
  return recall(services.shards, { ...request, embedding: vector ? { model: models.embed.model, vector } : null });
}
