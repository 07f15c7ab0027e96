// Spreads rows over `DB` and any further databases. No row ever moves. What has an object of its own, as a task does, keeps
// the number of its `home` there. Anything else is found by its key, through a directory in `DB`. With one binding, every
// method comes down to that database, with no further call.

import { within } from "../timers.ts";
import { inParameters } from "./any-of.ts";
import type { Binding } from "./binding.ts";
import { areReads, Database, type Statement, sql } from "./database.ts";
import { choose, FRESH_MS, type Layout, readLayout } from "./layout.ts";
import type { Migration } from "./migrate.ts";

export const placementsMigration: Migration = {
  id: "placements-1",
  statements: ["CREATE TABLE placements (key TEXT PRIMARY KEY, home INTEGER NOT NULL) WITHOUT ROWID"],
};

const REMEMBERED_KEYS = 10_000;
/** How long an answer that may be partial waits for one database. */
const PATIENCE_MS = 5000;

/** Whether `DB` has rows under a key from before there was a directory. */
export type Resident = (key: Statement) => Statement;

class Keyed extends Database {
  readonly send: Database["send"];

  constructor(send: Database["send"]) {
    super();
    this.send = send;
  }
}

export class Shards {
  readonly main: Binding;
  /** Those that this Worker is given, apart from `main`. */
  readonly bound: Binding[];
  readonly #unbound: (home: number) => Binding;
  readonly #isResident: Resident;
  /** A key's place never changes. */
  readonly #places = new Map<string, number>();

  constructor(main: Binding, bound: Binding[], unbound: (home: number) => Binding, isResident: Resident) {
    this.main = main;
    this.bound = bound;
    this.#unbound = unbound;
    this.#isResident = isResident;
  }

  of({ home }: { home?: number }): Binding {
    return home ? (this.bound.find((shard) => shard.home === home) ?? this.#unbound(home)) : this.main;
  }

  /** For something new. Undefined stands for `DB`. */
  async homeFor(id: string): Promise<number | undefined> {
    return (this.bound.length > 0 && choose((await this.#layout(Date.now() - FRESH_MS)).open, id)) || undefined;
  }

  /** The database of a key's rows. The first write decides which that is. */
  at(key: string): Database {
    return new Keyed(async (statements) =>
      areReads(statements) ? this.#read(key, statements) : (await this.place(key)).send(statements),
    );
  }

  /** For reading: the items in groups, each of which is surely in one database. */
  async together<Item extends { id: string }>(
    items: readonly Item[],
  ): Promise<{ db: Database; items: readonly Item[] }[]> {
    if (items.length === 0 || (await this.#layout(0)).known.length === 0) return [{ db: this.main, items }];
    return [...Map.groupBy(items, ({ id }) => this.#places.get(id) ?? id)].map(([place, own]) => ({
      db: typeof place === "number" ? this.of({ home: place }) : this.at(place),
      items: own,
    }));
  }

  async place(key: string): Promise<Binding> {
    return (await this.placeAll([key]))(key);
  }

  /** Decides where each of the keys lives, unless that is decided. */
  async placeAll(keys: readonly string[]): Promise<(key: string) => Binding> {
    const homes = new Map(keys.map((key) => [key, this.#places.get(key)]));
    const unknown = [...homes.keys()].filter((key) => homes.get(key) === undefined);
    const layout = unknown.length > 0 && (await this.#layout(Date.now() - FRESH_MS));
    if (layout && layout.known.length > 0) {
      const key = sql`(value ->> 0)`;
      const claims = inParameters(unknown.map((each) => [each, choose(layout.warm, each)])).flatMap((json) => [
        sql`INSERT OR IGNORE INTO placements SELECT ${key}, iif(${this.#isResident(key)}, 0, value ->> 1) FROM json_each(${json})`,
        sql`SELECT key, home FROM placements WHERE key IN (SELECT ${key} FROM json_each(${json}))`,
      ]);
      for (const { key, home } of (await this.main.idempotentBatch<{ key: string; home: number }[]>(claims)).flat())
        homes.set(key, this.#remember(key, home));
    }
    return (key) => this.of({ home: homes.get(key) });
  }

  /** `DB` comes first. `since` is how new the list must be. */
  async all(since: number = Date.now() - FRESH_MS): Promise<Binding[]> {
    return [this.main, ...(await this.#layout(since)).known.map((home) => this.of({ home }))];
  }

  /** Does the work on every database, and only then throws if it failed on any. */
  async each<T>(work: (db: Binding) => Promise<T>, since?: number): Promise<T[]> {
    const working = (await this.all(since)).map(work);
    await Promise.allSettled(working);
    return Promise.all(working);
  }

  /** As `each`, but it goes without a further database that fails or hangs, and names it. */
  async answering<T>(work: (db: Binding) => Promise<T>, since?: number): Promise<{ answers: T[]; missing: string[] }> {
    const all = await this.all(since);
    const outcomes = await Promise.all(
      all.map((db) => {
        const answer = work(db).then((value) => [value]);
        return db === this.main
          ? answer
          : within(PATIENCE_MS, answer).catch((error: unknown) => void console.warn(error));
      }),
    );
    return {
      answers: outcomes.flatMap((each) => each ?? []),
      missing: all.filter((_, at) => !outcomes[at]).map(({ name }) => name),
    };
  }

  /** The query's rows from all databases. */
  async gather<Row>(query: Statement): Promise<Row[]> {
    return (await this.each((db) => db.all<Row>(query))).flat();
  }

  /** The database in which the query gives a row, as soon as that one answers. If there is none, `DB`. */
  async holding(query: Statement): Promise<Binding> {
    const all = await this.all();
    if (all.length === 1) return this.main;
    const asked = all.map(async (db) => ((await db.first(query)) ? db : Promise.reject(null)));
    return Promise.any(asked).catch(({ errors }: AggregateError) => {
      const failure: unknown = errors.find(Boolean);
      if (failure) throw failure;
      return this.main;
    });
  }

  #layout(since: number): Promise<Layout> {
    return readLayout(this.main, this.bound, since);
  }

  #remember(key: string, home: number): number {
    if (this.#places.size >= REMEMBERED_KEYS) this.#places.clear();
    this.#places.set(key, home);
    return home;
  }

  /** The directory is asked beside the two likeliest places, so that finding a key seldom costs a round trip. */
  async #read(key: string, statements: Statement[]): Promise<unknown[][]> {
    const remembered = this.#places.get(key);
    if (remembered !== undefined) return this.of({ home: remembered }).send(statements);
    const { known, warm } = await this.#layout(0);
    if (known.length === 0) return this.main.send(statements);
    const likely = choose(warm, key);
    const guess = likely > 0 ? this.of({ home: likely }).send(statements) : undefined;
    guess?.catch(() => undefined);
    const [[found] = [], ...inMain] = await this.main.send([
      sql`SELECT coalesce((SELECT home FROM placements WHERE key = ${key}), iif(${this.#isResident(sql`${key}`)}, 0, NULL)) AS home`,
      ...statements,
    ]);
    const { home } = found as { home: number | null };
    if (home !== null) this.#remember(key, home);
    // A key with no place has no rows, which `DB` has said as well as any.
    return !home ? inMain : (home === likely && guess) || this.of({ home }).send(statements);
  }
}
