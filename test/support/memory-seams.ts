// Lets a test call what a task calls, so that it can repeat, reorder and race flushes at will.
import { Database } from "../../src/db/database.ts";
import { mainMigrations } from "../../src/db/schema.ts";
import { flushRun } from "../../src/memory/flush.ts";
import { tenantModels } from "../../src/memory/models.ts";
import { queryText, recall } from "../../src/memory/recall.ts";
import { readSettings } from "../../src/settings.ts";

export async function memorySeam(env, { flush, request }) {
  const db = new Database(env.DB, mainMigrations);
  const services = { env, db, settings: readSettings(env), tools: new Map(), redact: (text) => text };
  const models = (await tenantModels(services, (flush ?? request).tenant)).value;
  if (flush) return flushRun(services, flush, models).catch((error) => ({ thrown: error.message }));
  const vector = (await models.embed?.run([queryText(request.query)]))?.[0];
  return recall(db, { ...request, embedding: vector ? { model: models.embed.model, vector } : null });
}
