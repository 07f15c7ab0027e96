import { storageFault } from "./faults.ts";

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

const ATTEMPTS = 3;

type RowsOf<Rows extends unknown[]> = { [I in keyof Rows]: Rows[I][] };

export function areReads(statements: Statement[]): boolean {
  return statements.every(
    ({ text }) => /^\s*(?:SELECT|WITH)\b/.test(text) && !/\b(?:INSERT|UPDATE|DELETE)\b/.test(text),
  );
}

export abstract class Database {
  /** One call, and one transaction. */
  abstract send(statements: Statement[]): Promise<unknown[][]>;

  /** One transaction. Gives each statement's rows. A write that a reset cut off may have been made, and is not sent again. */
  batch<Rows extends unknown[] = unknown[]>(statements: Statement[]): Promise<RowsOf<Rows>> {
    // D1 retries a lone read by itself, but not a batch.
    return statements.length > 1 && areReads(statements)
      ? this.idempotentBatch(statements)
      : (this.send(statements) as Promise<RowsOf<Rows>>);
  }

  /** For statements that may be run twice. It is sent again after a reset, and never after an overload. */
  async idempotentBatch<Rows extends unknown[] = unknown[]>(statements: Statement[]): Promise<RowsOf<Rows>> {
    for (let attempt = 1; ; attempt++) {
      try {
        return (await this.send(statements)) as RowsOf<Rows>;
      } catch (error) {
        if (attempt === ATTEMPTS || storageFault(error) !== "reset") throw error;
        await scheduler.wait(100 * attempt);
      }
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
