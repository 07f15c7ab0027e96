export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether this is the text of an integer that a double would round. Reins holds every such integer as text. */
export function isLongInteger(value: unknown): value is `${bigint}` {
  return typeof value === "string" && /^-?[1-9]\d{15,}$/.test(value) && !Number.isSafeInteger(Number(value));
}

/** A value that is only for `JSON.stringify`, which writes these digits as a number. */
export const { rawJSON } = JSON as JSON & { rawJSON(digits: string): Json };

/** False for most JSON, which then needs no second look. */
export function mayHoldLongInteger(text: string): boolean {
  return /(?:^|[\s:,[])-?\d{16}/.test(text);
}

/** The same JSON, with each long integer as a string. Text that is not JSON stays so. */
export function quoteLongIntegers(json: string): string {
  if (!mayHoldLongInteger(json)) return json;
  let [quoted, from, inString] = ["", 0, false];
  // An escape, a quote, or a long number that is a whole value.
  const tokens = /\\.|"|(?<=^|[\s:,[])(-?\d{16,})(?:\.0+)?(?=\s*(?:[,\]}]|$))/g;
  for (const { 0: token, 1: digits, index } of json.matchAll(tokens)) {
    if (token === '"') inString = !inString;
    if (inString || !isLongInteger(digits)) continue;
    quoted += `${json.slice(from, index)}"${digits}"`;
    from = index + token.length;
  }
  return quoted + json.slice(from);
}

/**
 * The parsed value, or undefined when the text is not JSON. A long integer becomes a string with all its digits:
 * order numbers of 19 digits are common, and rounding one would name another order.
 */
export function parseJson(text: string): Json | undefined {
  // A throw costs more than most parses, and most text that is not JSON shows it at once.
  if (!/^\s*(?:[[{"\d-]|true|false|null)/.test(text)) return undefined;
  try {
    return JSON.parse(quoteLongIntegers(text)) as Json;
  } catch {
    return undefined;
  }
}

/** Equal values give equal text, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

export function isSameJson(a: unknown, b: unknown): boolean {
  return canonicalJson(a) === canonicalJson(b);
}

/** Strings stay as they are; everything else becomes JSON. */
export function asText(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export const MAX_NESTING = 64;

/** Never descends past the limit, so it is safe on any input, cyclic ones included. */
export function nestsTooDeep(value: unknown, room: number = MAX_NESTING): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((item) => nestsTooDeep(item, room - 1));
}

/** Looks up a key that a user or a model chose, without reaching the prototype. */
export function own<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Like `parseJson`, but also undefined for what nests too deep to be kept. */
export function parseExact(text: string): Json | undefined {
  const value = parseJson(text);
  return nestsTooDeep(value) ? undefined : value;
}

const sizes = new WeakMap<object, number>();

/** About the length of the value's JSON, without making it. It is remembered, so the value must not change. */
export function jsonSize(value: Json): number {
  if (typeof value !== "object" || value === null) return String(value).length + 2;
  let size = sizes.get(value);
  if (size === undefined) {
    const keys = Array.isArray(value) ? 0 : Object.keys(value).join('"":').length;
    size = Object.values(value).reduce<number>((sum, item) => sum + jsonSize(item ?? null) + 1, keys + 2);
    sizes.set(value, size);
  }
  return size;
}
