// Reads what a user wrote. The server and the CLI both use it, so that they agree on what a file means.

import { type Json, type JsonObject, mayHoldLongInteger, nestsTooDeep, parseJson } from "../../lib/json.ts";
import { decodeStrictly } from "../../lib/reading/decode.ts";
import { LONG_INTEGER_ADVICE, parseYaml, tooDeep } from "../../lib/reading/yaml.ts";
import { type Detail, fail, invalid, messageOf, ok, type Result } from "../../lib/result.ts";
import { readingInDefinition } from "./yaml-numbers.ts";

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

/** Reads each long integer as YAML would in that place. They are where the exact and the rounded parse differ. */
function parseJsonDefinition(text: string): Result<Json> {
  const parsed = parseWrittenJson(text, false);
  if (!parsed.ok || !mayHoldLongInteger(text)) return parsed;
  const faults: Detail[] = [];
  function read(rounded: Json, exact: Json, keys: string[]): Json {
    if (typeof rounded === "object" && rounded !== null) {
      const members = rounded as JsonObject;
      for (const [key, item] of Object.entries(exact as JsonObject))
        members[key] = read(members[key] ?? null, item, [...keys, key]);
      return rounded;
    }
    if (rounded === exact) return exact;
    const path = keys.join(".");
    const reading = readingInDefinition(path, true);
    if (reading === "either") faults.push({ path, message: LONG_INTEGER_ADVICE });
    return reading === "text" ? exact : rounded;
  }
  const value = read(parsed.value, parseJson(text) ?? null, []);
  return faults.length > 0 ? invalid(faults) : ok(value);
}

/** Names a full-width colon or a special space, which looks right and which the parser's own message does not show. */
function parseWrittenYaml(text: string): Result<Json> {
  const parsed = parseYaml(text, readingInDefinition);
  if (parsed.ok && typeof parsed.value !== "string") return parsed;
  const line = text.split("\n").findIndex((each) => /^ *[\w-]+(?:：|:[\u00a0\u3000])/.test(each)) + 1;
  if (line === 0) return parsed;
  const hint = `Line ${line} has a full-width colon or a special space after its key. Type a plain ': '.`;
  return fail("invalid_yaml", `${parsed.ok ? "The YAML has no fields." : parsed.problem.message} ${hint}`);
}

export function parseDefinition(text: string, contentType: string): Result<Json> {
  if (!text.trim()) return fail("invalid_request", "The body is empty. Send the definition as JSON or YAML.");
  if (text.trimStart().startsWith("```"))
    return fail("invalid_request", "The body begins with a Markdown fence. Remove the lines with ```.");
  return /ya?ml/i.test(contentType) ? parseWrittenYaml(text) : parseJsonDefinition(text);
}
