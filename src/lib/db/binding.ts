import { messageOf } from "../result.ts";
import { noteCall } from "./call-count.ts";
import { areReads, Database, type Statement, StorageError } from "./database.ts";
import { inShard, NameClash } from "./faults.ts";
import { type Ledger, type Migration, migrate } from "./migrate.ts";

/** Only a finished migration is remembered: a shared promise would hang if its request were cancelled. */
const migrated = new WeakMap<D1Database, { migrations: readonly Migration[]; ledger: Ledger }>();

/** One D1 database, which is migrated before its first use. */
export class Binding extends Database {
  readonly name: string;
  /** Its number among the shards. `DB` is 0. */
  readonly home: number;
  /** Its size, as of the last call. */
  bytes: number | undefined;
  readonly #d1: D1Database | undefined;
  readonly #migrations: readonly Migration[];

  constructor(d1: D1Database | undefined, migrations: readonly Migration[], name: string = "DB", home: number = 0) {
    super();
    this.#d1 = d1;
    this.#migrations = migrations;
    this.name = name;
    this.home = home;
  }

  /** As it was read no earlier than `since`. */
  async ledger(since: number = 0): Promise<Ledger> {
    const known = this.#known();
    return known && known.at >= since ? known : this.#using((d1) => this.#migrate(d1));
  }

  send(statements: Statement[]): Promise<unknown[][]> {
    return this.#using(async (d1) => {
      if (this.#known()) return this.#run(d1, statements);
      // An isolate's first read goes beside the check, and counts if there was nothing to migrate.
      const early = areReads(statements) ? this.#run(d1, statements) : undefined;
      early?.catch(() => undefined);
      const { wasComplete } = await this.#migrate(d1);
      return (wasComplete && early) || this.#run(d1, statements);
    });
  }

  #known(): Ledger | undefined {
    const known = this.#d1 && migrated.get(this.#d1);
    return known?.migrations === this.#migrations ? known.ledger : undefined;
  }

  async #migrate(d1: D1Database): Promise<Ledger> {
    const ledger = await migrate(d1, this.#migrations, this.name);
    migrated.set(d1, { migrations: this.#migrations, ledger });
    return ledger;
  }

  async #using<T>(work: (d1: D1Database) => Promise<T>): Promise<T> {
    try {
      if (!this.#d1) throw new Error("It is not bound");
      return await work(this.#d1);
    } catch (cause) {
      const isNamed = this.home === 0 || cause instanceof NameClash;
      throw new StorageError(isNamed ? messageOf(cause) : inShard(this.name, messageOf(cause)), { cause });
    }
  }

  async #run(d1: D1Database, statements: Statement[]): Promise<unknown[][]> {
    noteCall();
    const prepared = statements.map(({ text, params }) => d1.prepare(text).bind(...params));
    const [first] = prepared;
    const outcomes = first && prepared.length === 1 ? [await first.all()] : await d1.batch(prepared);
    this.bytes = outcomes.at(-1)?.meta?.size_after;
    return outcomes.map(({ results }) => results);
  }
}
