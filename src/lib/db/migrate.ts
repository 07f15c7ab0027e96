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

/** Those not yet applied. Another program's table `migrations` has none of these ids, or no such column. */
async function missingOf(d1: D1Database, migrations: readonly Migration[]): Promise<readonly Migration[]> {
  try {
    const { results } = await d1.prepare("SELECT id FROM migrations").all<{ id: string }>();
    const applied = new Set(results.map(({ id }) => id));
    return migrations.filter(({ id }) => !applied.has(id));
  } catch (error) {
    if (/no such (?:table|column)/.test(String(error))) return migrations;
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
export async function migrate(d1: D1Database, migrations: readonly Migration[], binding: string): Promise<void> {
  let missing = await missingOf(d1, migrations);
  while (missing.length > 0) {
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
      return;
    } catch (error) {
      const before = missing.length;
      missing = await missingOf(d1, migrations);
      if (missing.length < before) continue;
      const taken = TAKEN.exec(String(error))?.slice(1).find(Boolean);
      const names = taken ? await takenNames(d1, taken, statements) : [];
      throw names.length > 0 ? new NameClash(binding, names) : error;
    }
  }
}
