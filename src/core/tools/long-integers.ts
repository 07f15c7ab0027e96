// A task holds an integer that a double would round, such as a 19-digit order number, as text. Where the tool's
// schema asks for a number, it is sent as one.
import { type JsonObject, rawJSON } from "../../lib/json.ts";
import { decodeNested } from "../../lib/json-schema/index.ts";

/** Only for JSON.stringify, which writes each long integer as a number with all its digits. */
export function forSending(schema: JsonObject, args: JsonObject): JsonObject {
  return /"-?\d{16}/.test(JSON.stringify(args)) ? (decodeNested(schema, args, rawJSON) as JsonObject) : args;
}
