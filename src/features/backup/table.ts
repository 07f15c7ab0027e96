// A section for a table whose rows mean the same in any deployment.

import { z } from "zod";
import { parseWrittenJson } from "../../definitions/files/written.ts";
import { type Param, type Statement, sql, when } from "../../lib/db/database.ts";
import { firstRows, wasCut } from "../../lib/db/first-rows.ts";
import { isObject } from "../../lib/json.ts";
import { invalid, ok } from "../../lib/result.ts";
import { parseWith } from "../../lib/validate.ts";
import type { BackupSection } from "../../runtime/ports/backup.ts";
import { hasDefinitions, isRunning, STAGED_COLUMNS } from "./progress.ts";

export const PAGE_BYTES = 1_500_000;
/** Each is a statement, since a row may be too large to be wrapped in JSON. */
const PAGE_ROWS = 500;
const MAX_ROW_BYTES = 2_000_000;
const CLEARED_AT_ONCE = 200;

/** A column that holds a JSON object. It travels as text, so that it comes back byte for byte. */
export const objectText = z.string().refine((text) => {
  const parsed = parseWrittenJson(text || "-", false);
  return parsed.ok && isObject(parsed.value) && text.trimStart().startsWith("{");
}, "Must be the text of a JSON object");

/** In milliseconds, within what a date can hold. */
export const time = z.int().min(-8.64e15).max(8.64e15);

export interface CarriedTable {
  name: string;
  /** It has a column `tenant`. */
  table: string;
  /** The primary key after `tenant`. */
  key: string[];
  /** Every other column. One that is added later needs a default here, for older files. */
  columns: Record<string, z.ZodType<string | number | null>>;
  /** For rows that nothing reads until a definition names them. Any others are staged, and go live with the catalog. */
  inert?: boolean;
}

/** Only for names that are written in the source. */
const names = (list: string[]): Statement => ({ text: list.join(", "), params: [] });
const listOf = (values: Statement[]): Statement => ({
  text: values.map(({ text }) => text).join(", "),
  params: values.flatMap(({ params }) => params),
});

export function carriedTable({ name, table, key, columns, inert }: CarriedTable): BackupSection {
  const all = Object.keys(columns);
  if (all.length > STAGED_COLUMNS) throw new Error(`${table} has too many columns to be staged`);
  const [from, order, own, slots] = [names([table]), names(key), names(all), names(all.map((_, at) => `c${at}`))];
  const size = names([all.map((column) => `coalesce(octet_length(${column}), 0)`).join(" + ")]);
  const schema = z.array(z.strictObject(columns));

  function insert(tenant: string, row: Record<string, Param>): Statement {
    // Other tenants' queries pass over these rows too, so SQLite itself must be able to read the JSON.
    const values = listOf(
      all.map((column) =>
        columns[column] === objectText ? sql`json(${row[column] ?? null})` : sql`${row[column] ?? null}`,
      ),
    );
    return inert
      ? sql`INSERT OR REPLACE INTO ${from} (tenant, ${own}) SELECT ${tenant}, ${values} WHERE ${isRunning(tenant)}`
      : sql`INSERT OR REPLACE INTO restore_rows (tenant, section, key, ${slots})
        SELECT ${tenant}, ${name}, ${JSON.stringify(key.map((column) => row[column]))}, ${values} WHERE ${isRunning(tenant)}`;
  }

  return {
    name,
    tables: [table],
    withCatalog: true,
    async read({ db }, { tenant }, cursor) {
      const after = listOf(key.map((_, at) => sql`${cursor?.[at] ?? null}`));
      const keys = sql`SELECT ${order}, ${size} AS size FROM ${from}
        WHERE tenant = ${tenant} ${when(cursor, sql`AND (${order}) > (${after})`)}`;
      const rows = await db.all<Record<string, string | number> & { found: number }>(sql`
        SELECT ${own}, found FROM ${firstRows(keys, order, PAGE_ROWS, PAGE_BYTES)} CROSS JOIN ${from} USING (${order})
        WHERE tenant = ${tenant} ORDER BY place`);
      const next = wasCut(rows) ? key.map((column) => rows.at(-1)?.[column] ?? "") : null;
      return ok({ rows: rows.map(({ found: _, ...row }) => row), next });
    },
    async write({ db }, { tenant }, given) {
      const rows = parseWith(schema, given);
      if (!rows.ok) return rows;
      const large = rows.value.findIndex((row) => Buffer.byteLength(Object.values(row).join("")) > MAX_ROW_BYTES);
      if (large >= 0) return invalid([{ path: String(large), message: "A row is at most 2 MB" }]);
      if (given.length > 0) await db.idempotentBatch(rows.value.map((row) => insert(tenant, row)));
      return ok(null);
    },
    commit: (tenant) =>
      inert
        ? []
        : [
            sql`INSERT OR REPLACE INTO ${from} (tenant, ${own})
              SELECT tenant, ${slots} FROM restore_rows WHERE tenant = ${tenant} AND section = ${name}`,
          ],
    async abandon({ db }, tenant) {
      // Inert rows stay if the tenant has saved a definition, which may name them.
      const deleted = await db.all(
        inert
          ? sql`DELETE FROM ${from} WHERE tenant = ${tenant} AND (${order}) IN (
              SELECT ${order} FROM ${from} WHERE tenant = ${tenant} LIMIT ${CLEARED_AT_ONCE})
            AND NOT ${hasDefinitions(tenant)} RETURNING 1`
          : sql`DELETE FROM restore_rows WHERE rowid IN (
              SELECT rowid FROM restore_rows WHERE tenant = ${tenant} AND section = ${name} LIMIT ${CLEARED_AT_ONCE}) RETURNING 1`,
      );
      return deleted.length < CLEARED_AT_ONCE;
    },
  };
}
