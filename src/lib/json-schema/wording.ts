import { ucs2length } from "@cfworker/json-schema";
import type { Json, JsonObject } from "../json.ts";
import { nearest, preview } from "../text.ts";

const MAX_LISTED = 20;

export function show(value: Json): string {
  return preview(JSON.stringify(value), 80);
}

function listed(values: readonly Json[]): string {
  const more = values.length > MAX_LISTED ? ` and ${values.length - MAX_LISTED} more` : "";
  return values.slice(0, MAX_LISTED).map(show).join(", ") + more;
}

export function describeTypes(types: readonly string[]): string {
  const named = types.map((type) => (type === "null" ? type : `${/^[aeiou]/.test(type) ? "an" : "a"} ${type}`));
  return [...new Set(named)].join(" or ");
}

export function describeChoices(choices: readonly Json[], value: Json): string {
  if (choices.length === 1) return `must be ${listed(choices)}, but is ${show(value)}`;
  // In a long list the right choice may be among those not shown.
  const names = choices.length > MAX_LISTED ? choices.filter((choice) => typeof choice === "string") : [];
  const closest = typeof value === "string" ? nearest(value, names) : undefined;
  const hint = closest === undefined ? "" : `. The nearest is ${show(closest)}`;
  return `must be one of ${listed(choices)}, but is ${show(value)}${hint}`;
}

export function describeUnknown(key: string, known: readonly string[], holder: JsonObject): string {
  const unused = known.filter((name) => !Object.hasOwn(holder, name));
  const closest = nearest(key, unused.length > 0 ? unused : known);
  if (closest === undefined) return "is not a known property. Remove it";
  return `is not a known property (the nearest is ${show(closest)}). Remove it, or use one of ${listed(known)}`;
}

const BOUNDS: Record<string, string> = {
  minimum: "at least",
  maximum: "at most",
  exclusiveMinimum: "greater than",
  exclusiveMaximum: "less than",
  multipleOf: "a multiple of",
};

/** For a keyword that sets a number: a bound on a number, or on the size of a string, an array or an object. */
export function describeLimit(keyword: string, limit: Json, value: Json): string {
  if (keyword in BOUNDS) return `must be ${BOUNDS[keyword]} ${limit}, but is ${value}`;
  const size = typeof value === "string" ? ucs2length(value) : Object.keys(value ?? {}).length;
  const unit = typeof value === "string" ? "characters" : Array.isArray(value) ? "items" : "properties";
  return `must have ${keyword.startsWith("min") ? "at least" : "at most"} ${limit} ${unit}, but has ${size}: ${show(value)}`;
}
