import { NameClash } from "./faults.ts";

/** A released migration never changes: add another. Each is applied whole or not at all. */
export interface Migration {
  id: string;
  statements: (string | { text: string; params: unknown[] })[];
}

const LEDGER = "CREATE TABLE migrations (id TEXT PRIMARY KEY, applied_at INTEGER NOT NULL)";
const CREATED_NAME = /^\s*CREATE (?:\w+ )?(?:TABLE|INDEX|VIEW|TRIGGER) (\w+)/;
/** SQLite's words for a name that is taken, by something of the same kind or of another. */
const TAKEN = /(?:table|index|view|trigger) ['"]?(\w+)['"]? already exists|already an? (?:table|index) named (\w+)/;

/** When each migration was applied, as that was read `at` a time. */
export interface Ledger {
  applied: ReadonlyMap<string, number>;
  at: number;
  /** None was missing. */
  wasComplete: boolean;
}

const BOUND_AS = "bound-as:";

/** Rows are found by their binding's name, so a database may never take another. */
export function boundAs(binding: string): Migration {
  return { id: `${BOUND_AS}${binding}`, statements: [] };
}

/** Another program's table `migrations` has none of our ids, or no such column. */
async function readApplied(d1: D1Database): Promise<Map<string, number>> {
  try {
    const { results } = await d1
      .prepare("SELECT id, applied_at FROM migrations")
      .all<{ id: string; applied_at: number }>();
    return new Map(results.map(({ id, applied_at }) => [String(id), applied_at]));
  } catch (error) {
    if (/no such (?:table|column)/.test(String(error))) return new Map();
    throw error;
  }
}

/** SQLite stops at the first name that is taken. This finds the others, so that they can be mended at once. */
async function takenNames(d1: D1Database, first: string, statements: Migration["statements"]): Promise<string[]> {
  const created = statements.flatMap((sql) => CREATED_NAME.exec(typeof sql === "string" ? sql : sql.text)?.[1] ?? []);
  const needed = new Set([first.toLowerCase(), ...created]);
  const { results } = await d1.prepare("SELECT type, name FROM sqlite_master").all<{ type: string; name: string }>();
  return results.filter(({ name }) => needed.has(name.toLowerCase())).map(({ type, name }) => `the ${type} ${name}`);
}

/**
 * Safe when many isolates start at once. The missing migrations go in one batch, which is a transaction, and
 * each claims its id first: the loser of a race fails on that claim, changes nothing, and looks again.
 */
export async function migrate(d1: D1Database, migrations: readonly Migration[], binding: string): Promise<Ledger> {
  const at = Date.now();
  let applied = await readApplied(d1);
  const unapplied = (): Migration[] => migrations.filter(({ id }) => !applied.has(id));
  let missing = unapplied();
  const wasComplete = missing.length === 0;
  while (missing.length > 0) {
    const other =
      missing.some(({ id }) => id.startsWith(BOUND_AS)) && [...applied.keys()].find((id) => id.startsWith(BOUND_AS));
    if (other) throw new NameClash(binding, { formerly: other.slice(BOUND_AS.length) });
    // The ledger is made with the first migrations, so one that holds none of them is not ours to write in.
    const statements = [
      ...(missing.length === migrations.length ? [LEDGER] : []),
      ...missing.flatMap(({ id, statements: own }) => [
        { text: "INSERT INTO migrations VALUES (?, ?)", params: [id, Date.now()] },
        ...own,
      ]),
    ];
    try {
      await d1.batch(
        statements.map((sql) => (typeof sql === "string" ? d1.prepare(sql) : d1.prepare(sql.text).bind(...sql.params))),
      );
      for (const { id } of missing) applied.set(id, at);
      break;
    } catch (error) {
      const before = missing.length;
      applied = await readApplied(d1);
      missing = unapplied();
      if (missing.length < before) continue;
      const taken = TAKEN.exec(String(error))?.slice(1).find(Boolean);
      const names = taken ? await takenNames(d1, taken, statements) : [];
      throw names.length > 0 ? new NameClash(binding, { names }) : error;
    }
  }
  return { applied, at, wasComplete };
}
