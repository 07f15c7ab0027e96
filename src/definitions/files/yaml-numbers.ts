import type { NumberReading } from "../../lib/reading/yaml.ts";

/** A dataset may be a bare list of its cases. */
const IN_CASE = /^(?:cases\.)?\d+\./;
const CASE_TEXT = /^(?:id|user|expected|input|(?:turns|tags)\.\d+|graders\.\d+\.contains(?:\.\d+)?)$/;
/** The fields of all kinds that hold the user's own data, and no setting of Reins. */
const DATA =
  /^(?:input|turns|expected|metadata|tool_mocks|output|body|examples|http\.(?:query|body|result)|steps\.\d+\.(?:input|for_each|approval\.value))(?:\.|$)/;

/** A backtest and a set hold definitions, which mean what they would in a save. */
const IN_DRAFT = /^(?:drafts\.\w+\.[^.]+|definitions\.\d+\.body)\./;
/** No schema says here whether the receiver wants a number or a text. */
const SENT_AS_WRITTEN = /^(?:http\.)?body(?:\.|$)/;
/** Generated schemas bound an int64 by its full range, and rounding a bound does no harm. */
const BOUND = /(?:^|\.)(?:minimum|maximum|exclusiveMinimum|exclusiveMaximum|maxLength|maxItems)$/;
const SCHEMA_VALUE = /^openapi\.document\.|\.(?:enum|const|default|examples?)(?:\.|$)/;

/** Data and a schema's values hold a long integer as text, as a task does. */
function readingOfLongInteger(path: string): NumberReading {
  if (SENT_AS_WRITTEN.test(path)) return "either";
  if (IN_CASE.test(path) || DATA.test(path)) return "text";
  return BOUND.test(path) ? "number" : SCHEMA_VALUE.test(path) ? "text" : "either";
}

/** In a setting or a schema 1.10 is a number. In data it may be a price or a version, and only its author knows. */
export function readingInDefinition(path: string, isLong: boolean): NumberReading {
  if (isLong) return readingOfLongInteger(path.replace(IN_DRAFT, ""));
  const field = path.replace(IN_CASE, "");
  if (field !== path && CASE_TEXT.test(field)) return "text";
  return DATA.test(field) ? "either" : "number";
}
