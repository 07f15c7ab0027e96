// A dataset as a user writes it: JSON, YAML, JSON Lines or a spreadsheet.
import type { Json } from "../../lib/json.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { parseDefinition } from "./definition.ts";
import { readSheet, type Sheet } from "./sheet.ts";
import { parseWrittenJson } from "./written.ts";

function parseLines(text: string): Result<Sheet> {
  const sheet: Sheet = { cases: [], places: [] };
  for (const [index, line] of text.split("\n").entries()) {
    if (!line.trim()) continue;
    const place = `line ${index + 1}`;
    const parsed = parseWrittenJson(line, true);
    if (!parsed.ok) {
      const { code, message } = parsed.problem;
      return fail(code, `JSON Lines has one whole case on each line. At ${place}: ${message}`);
    }
    sheet.cases.push(parsed.value);
    sheet.places.push(place);
  }
  return ok(sheet);
}

/** Windows sends a .csv as an Excel type, and curl sends any file as a form, so the text decides when the type does not. */
export function parseDataset(text: string, type: string): Result<{ written: Json } & Partial<Omit<Sheet, "cases">>> {
  if (text.startsWith("PK\u0003\u0004")) return fail("invalid_csv", "This is an Excel workbook. Save it as CSV UTF-8.");
  const [looksJson, isYaml] = [/^\s*(?:[{[]|\/[/*])/.test(text), /ya?ml/i.test(type) || /^cases:/m.test(text)];
  const isLines = /ndjson|jsonl|json-?lines/i.test(type) || (!isYaml && /^\s*\{.*\}\s*\n\s*\{/.test(text));
  const isSheet = /csv|excel|tab-separated/i.test(type) || (!looksJson && !isYaml && text.trim() !== "");
  // `parseDefinition` names a Markdown fence, and reads a list that was saved as .jsonl.
  if ((isLines || isSheet) && !/^\s*(?:```|\[\s*\{)/.test(text)) {
    const sheet = isLines ? parseLines(text) : readSheet(text);
    if (!sheet.ok) return sheet;
    const { cases, ...rest } = sheet.value;
    return ok({ written: { cases }, ...rest });
  }
  const parsed = parseDefinition(text, isYaml ? "application/yaml" : type);
  return parsed.ok ? ok({ written: Array.isArray(parsed.value) ? { cases: parsed.value } : parsed.value }) : parsed;
}
