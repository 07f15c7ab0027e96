// Reads what a user wrote. The server and the CLI both use it, so that they agree on what a file means.

import { type Json, type JsonObject, mayHoldLongInteger, nestsTooDeep, parseJson } from "../../lib/json.ts";
import { decodeStrictly } from "../../lib/reading/decode.ts";
import { tooDeep } from "../../lib/reading/too-deep.ts";
import { fail, messageOf, ok, type Result } from "../../lib/result.ts";

/** A version is one D1 row, and a row holds 2 MB. */
export const MAX_DEFINITION_BYTES = 1024 * 1024;
/** For any other request body, and so for a dataset's file. */
export const MAX_BODY_BYTES = 5 * 1024 * 1024;

const ADDED_FIELDS = [
  "case_count",
  "name",
  "version",
  "created_at",
  "created_by",
  "archived",
  "labels",
  "in_code",
  "operation_ids",
  "warnings",
];

/** Without the fields that the catalog adds to a reply, so that what was read can be saved again. */
export function withoutAddedFields(stored: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(stored).filter(([key]) => !ADDED_FIELDS.includes(key)));
}

/** The text, with every kind of line ending as `\n`. */
export function writtenText(bytes: Uint8Array, charset?: string): Result<string> {
  const text = decodeStrictly(bytes, charset);
  return text.ok ? ok(text.value.replace(/\r\n?/g, "\n")) : text;
}

/** `exact` keeps the digits of an integer too large for a double, as a string. */
export function parseWrittenJson(text: string, exact: boolean): Result<Json> {
  if (!text.trim()) return ok({});
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch (error) {
    // The parser may quote the body, and the body may hold a secret.
    const why = messageOf(error).replace(
      /^(Unexpected token '.+?'), .*|^".*/s,
      (_all, start?: string) => start ?? "Unexpected text",
    );
    const hint = /^\s*[{[]/.test(text)
      ? "Check its quotes and commas."
      : "For a definition in YAML, send Content-Type: application/yaml.";
    return fail("invalid_json", `The body is not valid JSON: ${why}. ${hint}`);
  }
  if (nestsTooDeep(value)) return tooDeep();
  return ok(exact && mayHoldLongInteger(text) ? (parseJson(text) ?? value) : value);
}
