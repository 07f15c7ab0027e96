// A definition as a user writes it. Apart from written.ts, so that only what reads one loads the YAML parser.
import { type Json, type JsonObject, mayHoldLongInteger, parseJson } from "../../lib/json.ts";
import { LONG_INTEGER_ADVICE, parseYaml } from "../../lib/reading/yaml.ts";
import { type Detail, fail, invalid, ok, type Result } from "../../lib/result.ts";
import { parseWrittenJson } from "./written.ts";
import { readingInDefinition } from "./yaml-numbers.ts";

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
