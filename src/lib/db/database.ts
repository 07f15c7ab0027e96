import { messageOf } from "../result.ts";
import { noteCall } from "./call-count.ts";
import { storageFault } from "./faults.ts";
import type { Migration } from "./migrate.ts";
import { migrate } from "./migrate.ts";

export type Param = string | number | null | ArrayBuffer;

export interface Statement {
  text: string;
  params: Param[];
}

/** Every value becomes a bound parameter, so text stays text. A nested statement is spliced in. */
export function sql(strings: TemplateStringsArray, ...values: (Param | Statement)[]): Statement {
  const statement: Statement = { text: strings[0] ?? "", params: [] };
  for (const [index, value] of values.entries()) {
    const nested = typeof value === "object" && value !== null && "text" in value;
    statement.text += (nested ? value.text : "?") + strings[index + 1];
    statement.params.push(...(nested ? value.params : [value]));
  }
  return statement;
}

/** The statement if the condition holds, else nothing. */
export function when(condition: unknown, statement: Statement): Statement {
  return condition ? statement : sql``;
}

/** D1 did not answer. The API turns it into a 503, and a task backs off. */
export class StorageError extends Error {
  override name = "StorageError";
}

/** Only a finished migration is remembered: a shared promise would hang if its request were cancelled. */
const migrated = new WeakMap<D1Database, readonly Migration[]>();

const ATTEMPTS = 3;

type RowsOf<Rows extends unknown[]> = { [I in keyof Rows]: Rows[I][] };

export class Database {
  readonly #d1: D1Database;
  readonly #migrations: readonly Migration[];
  readonly #binding: string;

  constructor(d1: D1Database, migrations: readonly Migration[], binding: string = "DB") {
    this.#binding = binding;
    this.#d1 = d1;
    this.#migrations = migrations;
  }

  /** One transaction. Gives each statement's rows. A write that a reset cut off may have been made, and is not sent again. */
  batch<Rows extends unknown[] = unknown[]>(statements: Statement[]): Promise<RowsOf<Rows>> {
    // D1 retries a lone read by itself, but not a batch.
    const isReads = statements.length > 1 && statements.every(({ text }) => /^\s*SELECT\b/.test(text));
    return isReads ? this.idempotentBatch(statements) : this.#send(statements);
  }

  /** For statements that may be run twice. It is sent again after a reset, and never after an overload. */
  async idempotentBatch<Rows extends unknown[] = unknown[]>(statements: Statement[]): Promise<RowsOf<Rows>> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#send<Rows>(statements);
      } catch (error) {
        if (attempt === ATTEMPTS || storageFault(error) !== "reset") throw error;
        await scheduler.wait(100 * attempt);
      }
    }
  }

  async #send<Rows extends unknown[]>(statements: Statement[]): Promise<RowsOf<Rows>> {
    try {
      if (migrated.get(this.#d1) !== this.#migrations) {
        await migrate(this.#d1, this.#migrations, this.#binding);
        migrated.set(this.#d1, this.#migrations);
      }
      noteCall();
      const prepared = statements.map(({ text, params }) => this.#d1.prepare(text).bind(...params));
      const [first] = prepared;
      const outcomes = first && prepared.length === 1 ? [await first.all()] : await this.#d1.batch(prepared);
      return outcomes.map(({ results }) => results) as RowsOf<Rows>;
    } catch (cause) {
      throw new StorageError(messageOf(cause), { cause });
    }
  }

  async all<Row>(statement: Statement): Promise<Row[]> {
    const [rows] = await this.batch<[Row]>([statement]);
    return rows;
  }

  async first<Row>(statement: Statement): Promise<Row | undefined> {
    return (await this.all<Row>(statement))[0];
  }
}
