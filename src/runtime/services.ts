import { accessMigration, carriedSecretsMigration } from "../adapters/access/migrations.ts";
import { checkTools } from "../adapters/catalog/check-code.ts";
import { canariesMigration, catalogMigration } from "../adapters/catalog/migrations.ts";
import { ship, shippingMigration } from "../adapters/catalog/shipped.ts";
import type { Env } from "../adapters/deployment/settings.ts";
import { readSettings } from "../adapters/deployment/settings.ts";
import { BUILTINS, optInBuiltins } from "../adapters/tools/builtins/index.ts";
import { type Code, gather } from "../definitions/code/gather.ts";
import { describeCodeTool } from "../definitions/tools/code.ts";
import { Binding } from "../lib/db/binding.ts";
import { type Statement, sql } from "../lib/db/database.ts";
import { boundAs, type Migration } from "../lib/db/migrate.ts";
import { placementsMigration, Shards } from "../lib/db/shards.ts";
import { isDistinctive, isLongEnough, redactor } from "../lib/redact/index.ts";
import { TEAM_JOBS } from "./outbox/team-jobs.ts";
import type { Feature } from "./ports/feature.ts";
import type { Services } from "./ports/services.ts";
import { tombstonesMigration } from "./store/migrations.ts";

const byKey = <T>(items: readonly T[], key: (item: T) => string): Map<string, T> =>
  new Map(items.map((item) => [key(item), item]));

/** The main database has the tables of traces too, since TRACES_DB is optional. */
export function migrationsOf(features: readonly Feature[]): { db: Migration[]; traces: Migration[] } {
  const traces = [tombstonesMigration, ...features.flatMap((feature) => feature.traces?.migrations ?? [])];
  return {
    traces,
    db: [
      ...traces,
      placementsMigration,
      accessMigration,
      carriedSecretsMigration,
      catalogMigration,
      canariesMigration,
      ...features.flatMap(({ migrations = [] }) => migrations),
    ],
  };
}

const MAX_SHARDS = 64;

/** Every database gets every table, so that one statement serves them all. */
function defineShards(features: readonly Feature[], all: Migration[], mainOnly: Migration[]): (env: Env) => Shards {
  const nameOf = (home: number): string => `REINS_DB_${home}`;
  // Made once, since a list that has been applied is known by its identity.
  const lists = new Map([[0, [...all, boundAs("DB"), ...mainOnly]]]);
  const listOf = (home: number): Migration[] =>
    lists.get(home) ?? lists.set(home, [...all, boundAs(nameOf(home))]).get(home) ?? [];
  const isResident = (key: Statement): Statement =>
    features.reduce((any, { hasKey }) => (hasKey ? sql`${any} OR ${hasKey(key)}` : any), sql`FALSE`);
  return (env) => {
    const d1Of = (home: number): D1Database | undefined => Reflect.get(env, nameOf(home));
    const shard = (home: number): Binding => new Binding(d1Of(home), listOf(home), nameOf(home), home);
    const homes = Array.from({ length: MAX_SHARDS }, (_, index) => index + 1).filter(d1Of);
    return new Shards(new Binding(env.DB, listOf(0)), homes.map(shard), shard, isResident);
  };
}

/** Checks what the Worker ships at once, and gives what makes the services from a set of bindings. */
export function defineServices(features: readonly Feature[], given: Code): (env: Env) => Services {
  const { definitions, tools: codeTools } = gather(given);
  const code = byKey(codeTools, ({ name }) => name);
  const tools = byKey(
    [...optInBuiltins.map(({ tool }) => tool), ...codeTools.map(describeCodeTool)],
    ({ name }) => name,
  );
  const builtins = byKey(
    [...BUILTINS, ...features.flatMap((feature) => feature.builtins ?? [])],
    ({ tool }) => tool.name,
  );
  const jobs = byKey([...TEAM_JOBS, ...features.flatMap((feature) => feature.jobs ?? [])], ({ kind }) => kind);
  const automatic = ["delegate", ...builtins.keys()].filter((name) => !tools.has(name));
  for (const definition of definitions) checkTools(definition, tools, automatic);
  const migrations = migrationsOf(features);
  const shardsOf = defineShards(features, migrations.db, definitions.map(shippingMigration));
  const made = new WeakMap<Env, Services>();

  return (env) => {
    let services = made.get(env);
    if (!services) {
      const shards = shardsOf(env);
      const db = shards.main;
      ship(db, definitions);
      const traces = env.TRACES_DB && new Binding(env.TRACES_DB, migrations.traces, "TRACES_DB");
      const ownKeys = [env.ADMIN_KEY, env.SECRETS_KEY, env.SECRETS_KEY_PREVIOUS]
        .map((key) => String(key ?? ""))
        .filter(isLongEnough);
      // A local provider's key is often a placeholder, such as "not-needed".
      const providerKeys = [env.OPENAI_API_KEY, env.ANTHROPIC_API_KEY].map((key) => String(key ?? "").trim());
      const redact = redactor([...ownKeys, ...providerKeys.filter(isDistinctive)]);
      services = {
        env,
        settings: readSettings(env),
        db,
        shards,
        traces,
        redact,
        tools,
        code,
        builtins,
        jobs,
        features,
      };
      made.set(env, services);
    }
    return services;
  };
}
