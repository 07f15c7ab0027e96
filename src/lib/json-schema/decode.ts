import { Fuel, OUT_OF_FUEL } from "../fuel.ts";
import { isLongInteger, isObject, type Json, type JsonObject, MAX_NESTING, nestsTooDeep, parseJson } from "../json.ts";
import { isSchema, type Schema } from "./keywords.ts";
import { type Node, readerFor, schemasFor, tagsAgree, typeOf } from "./node.ts";

const FUEL = 5_000_000;
/** A model may encode twice, but more layers than this are no accident. */
const MAX_LAYERS = 3;

/** One step from a value into a property or an item of it. */
interface Hop {
  holder: Json;
  key: string | number;
}

function overflows(value: Json | undefined): boolean {
  if (typeof value === "number") return !Number.isFinite(value);
  return typeof value === "object" && value !== null && Object.values(value).some(overflows);
}

function unwrap(text: string, room: number): Json | undefined {
  let value: Json | undefined = text;
  for (let layer = 0; layer < MAX_LAYERS && typeof value === "string"; layer++) value = parseJson(value);
  return typeof value === "string" || nestsTooDeep(value, room) || overflows(value) ? undefined : value;
}

/**
 * Undoes a model's habit of sending `"{\"city\":\"Oslo\"}"` or `"3"` where the schema asks for an object or a
 * number. Wherever the schema could accept a string, the string stays. What cannot be decoded is left to `validate`.
 * A property that is null, where null cannot stand, is taken as absent.
 * An integer too long for a double stays text too. Given `readLong`, those integers are all that is decoded.
 */
export function decodeNested(schema: JsonObject, value: Json, readLong?: (digits: string) => Json): Json {
  const read = readerFor(schema);
  const fuel = new Fuel(FUEL);

  /** Whether a schema could accept a value, going by `test` on each node that applies to the value itself. */
  function allows(at: Schema, test: (node: Node) => boolean, within: readonly JsonObject[] = []): boolean {
    fuel.spend(1 + within.length);
    if (typeof at === "boolean") return at;
    if (within.includes(at)) return true;
    const node = read(at);
    const inner = (part: Schema): boolean => allows(part, test, [...within, at]);
    const all = [node.ref, ...(node.allOf ?? [])].filter(isSchema);
    return test(node) && all.every(inner) && [node.anyOf, node.oneOf].every((any) => any?.some(inner) ?? true);
  }

  function takes(type: string): (node: Node) => boolean {
    return ({ types, assertions }) => {
      const choices = "const" in assertions ? [assertions.const ?? null] : (assertions.enum as Json[] | undefined);
      const named = types?.some((name) => name === type || (name === "integer" && type === "number")) ?? true;
      const isOfType = (choice: Json): boolean =>
        typeOf(choice) === type || (type === "number" && isLongInteger(choice));
      return named && (choices?.some(isOfType) ?? true);
    };
  }

  /** Whether a value of this type could stand at the end of the path, given the values on the way there. */
  function fits(at: Schema, path: readonly Hop[], type: string): boolean {
    const [hop, ...rest] = path;
    if (!hop) return allows(at, takes(type));
    return allows(
      at,
      (node) =>
        takes(typeOf(hop.holder))(node) &&
        tagsAgree(node, hop.holder, fuel) &&
        schemasFor(node, hop.key, fuel).every((child) => fits(child, rest, type)),
    );
  }

  function decode(item: Json, path: readonly Hop[]): Json {
    if (typeof item === "string") {
      if (!/^\s*([[{"\d-]|true|false|null)/.test(item) || fits(schema, path, "string")) return item;
      if (readLong) return isLongInteger(item) && fits(schema, path, "number") ? readLong(item) : item;
      const decoded = unwrap(item, MAX_NESTING - path.length);
      return decoded !== undefined && fits(schema, path, typeOf(decoded)) ? decode(decoded, path) : item;
    }
    if (Array.isArray(item)) return item.map((child, key) => decode(child, [...path, { holder: item, key }]));
    if (!isObject(item)) return item;
    const entries = Object.entries(item).flatMap(([key, child]) => {
      const below = [...path, { holder: item, key }];
      return child === null && !readLong && !fits(schema, below, "null") ? [] : [[key, decode(child, below)]];
    });
    return Object.fromEntries(entries);
  }

  try {
    return nestsTooDeep(value) ? value : decode(value, []);
  } catch (error) {
    if (error !== OUT_OF_FUEL && !(error instanceof RangeError)) throw error;
    return value;
  }
}
