import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import type { Fuel } from "../fuel.ts";
import { isLongInteger, isObject, type Json } from "../json.ts";

/** Characters handled for one unit of fuel. */
export const CHARS_PER_UNIT = 16;

const converted = new WeakSet<object>();

/** For a long list in a scope, whose items have been through `fromJson`, so that no evaluation walks it whole. */
export function alreadyConverted(items: unknown[]): Json {
  converted.add(items);
  return items as Json;
}

/**
 * The library tells a value's type by reading `.constructor`, so an object with a member of that name would be
 * unreadable, and `args.?a.?b` would take it for absent. Such objects become Maps; everything else is shared.
 */
export function fromJson(value: Json): unknown {
  if (typeof value !== "object" || value === null || converted.has(value) || !shadowsConstructor(value)) return value;
  if (Array.isArray(value)) return value.map(fromJson);
  return new Map(Object.entries(value).map(([key, item]) => [key, fromJson(item)]));
}

function shadowsConstructor(value: Json): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some(shadowsConstructor);
  return Object.hasOwn(value, "constructor") || Object.values(value).some(shadowsConstructor);
}

/** The members of a CEL map, or undefined for any other value. */
export function entriesOf(value: unknown): [string, unknown][] | undefined {
  if (value instanceof Map) return [...value];
  return isPlain(value) ? Object.entries(value) : undefined;
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return isObject(value) && (value.constructor === Object || value.constructor === undefined);
}

/** Undefined when the value is not a map. */
export function hasKey(map: unknown, key: unknown): boolean | undefined {
  if (map instanceof Map) return map.has(String(key));
  return isPlain(map) ? Object.hasOwn(map, String(key)) : undefined;
}

function numeric(value: unknown): number | bigint | undefined {
  if (value instanceof UnsignedInt) return value.valueOf();
  return typeof value === "number" || typeof value === "bigint" ? value : undefined;
}

/** Making an int takes more than linear time, and no id is longer than this. */
const MAX_DIGITS = 100;

/** A long integer, which JSON gives as text, as an int. Any other value stays as it is. */
export function asNumber(value: unknown): unknown {
  return typeof value === "string" && value.length <= MAX_DIGITS && isLongInteger(value) ? BigInt(value) : value;
}

/** Deep equality under which 3 and 3.0 are the same number, as are a long integer's text and its literal. */
export function equal(left: unknown, right: unknown, fuel: Fuel): boolean {
  fuel.spend(typeof left === "string" ? 1 + left.length / CHARS_PER_UNIT : 1);
  if (left === right) return true;
  if (typeof left === "string" && typeof right === "string") return false;
  const [a, b] = [numeric(asNumber(left)), numeric(asNumber(right))];
  if (a !== undefined && b !== undefined) return a <= b && a >= b;
  if (typeof left !== "object" || typeof right !== "object" || !left || !right) return false;
  if (left instanceof Date && right instanceof Date) return left.getTime() === right.getTime();
  if (left instanceof Duration && right instanceof Duration) return left.valueOf() === right.valueOf();
  if (left instanceof Optional && right instanceof Optional) return equal(left.orValue(0), right.orValue(0), fuel);
  if (left instanceof Uint8Array && right instanceof Uint8Array) return equal([...left], [...right], fuel);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => equal(item, right[index], fuel));
  }
  const [ours, theirs] = [entriesOf(left), entriesOf(right)];
  if (!ours || !theirs) return false;
  fuel.spend(ours.length + theirs.length);
  const others = new Map(theirs);
  return ours.length === others.size && ours.every(([key, item]) => equal(item, others.get(key), fuel));
}

/** Undefined stands for an empty optional, which maps leave out and lists hold as null. */
export function toJson(value: unknown, fuel: Fuel): Json | undefined {
  fuel.spend(typeof value === "string" ? 1 + value.length / CHARS_PER_UNIT : 1);
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (value === undefined) return undefined;
  const number = numeric(value);
  if (typeof number === "bigint") return Number.isSafeInteger(Number(number)) ? Number(number) : String(number);
  if (number !== undefined) {
    if (Number.isFinite(number)) return number;
    throw new Error(`the result ${number} does not fit a JSON number; look for a division by zero`);
  }
  if (Array.isArray(value)) return value.map((item) => toJson(item, fuel) ?? null);
  if (value instanceof Optional) return value.hasValue() ? toJson(value.value(), fuel) : undefined;
  if (value instanceof Date) return rfc3339(value);
  if (value instanceof Duration) return seconds(value);
  const entries = entriesOf(value);
  if (!entries) throw new Error("the result is bytes or a type, which JSON cannot hold; convert it to a string");
  const members = entries.map(([key, item]) => [key, toJson(item, fuel)]);
  return Object.fromEntries(members.filter(([, item]) => item !== undefined));
}

export function rfc3339(time: Date): string {
  return time.toISOString().replace(".000Z", "Z");
}

export function seconds(duration: Duration): string {
  return `${Number(duration) / 1000}s`;
}
