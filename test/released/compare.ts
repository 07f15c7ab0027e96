// What a change breaks. Routes, exports, commands and settings are all described as shapes, so one walk compares them.
import { isDeepStrictEqual } from "node:util";

/** JSON Schema, with three more keywords for things that are called. */
export interface Shape {
  $ref?: string;
  type?: string | string[];
  anyOf?: Shape[];
  oneOf?: Shape[];
  enum?: unknown[];
  const?: unknown;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape | boolean;
  propertyNames?: Shape;
  items?: Shape;
  takes?: Shape;
  gives?: Shape;
  /** Facts that may not change at all, such as a route's scopes. */
  fixed?: Record<string, unknown>;
  [keyword: string]: unknown;
}

/** Shapes by name. One whose name begins with `#` is reached only through a `$ref`. */
export type Surface = Record<string, Shape>;

/** Who makes the value: the user, or Reins. */
type Side = "input" | "output";

const FLOORS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const CEILINGS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];

export function objectOf(fields: [name: string, shape: Shape, isRequired?: boolean][]): Shape {
  const required = fields.filter(([, , isRequired]) => isRequired).map(([name]) => name);
  return { type: "object", properties: Object.fromEntries(fields), ...(required.length > 0 && { required }) };
}

/** A shape as a list of choices, each of one type or one value. */
function choices(shape: Shape, surface: Surface): Shape[] {
  const { $ref, anyOf, oneOf, enum: values, ...rest } = shape;
  const target = $ref === undefined ? undefined : surface[$ref];
  if ($ref !== undefined && !target) throw new Error(`Nothing is named ${$ref}`);
  const parts =
    (target && [{ origin: $ref, ...target }]) ??
    anyOf ??
    oneOf ??
    values?.map((value) => ({ const: value })) ??
    (Array.isArray(rest.type) ? rest.type.map((type) => ({ type })) : undefined);
  return parts ? parts.flatMap((part) => choices({ ...rest, ...part }, surface)) : [shape];
}

function holdsType(wide: Shape, narrow: Shape): boolean {
  return wide.type === undefined || wide.type === narrow.type || (wide.type === "number" && narrow.type === "integer");
}

function wordFor(shape: Shape): string {
  return "const" in shape ? JSON.stringify(shape.const) : String(shape.type ?? "any value");
}

/** Whether one pattern accepts all that another did cannot be decided here, so any new pattern counts. */
function narrowings(was: Shape, now: Shape): string[] {
  const bound = (shape: Shape, keyword: string, none: number): number => Number(shape[keyword] ?? none);
  return [
    ...FLOORS.filter((keyword) => bound(now, keyword, -Infinity) > bound(was, keyword, -Infinity)),
    ...CEILINGS.filter((keyword) => bound(now, keyword, Infinity) < bound(was, keyword, Infinity)),
    ...["pattern", "format", "multipleOf"].filter((keyword) => keyword in now && now[keyword] !== was[keyword]),
    ...(now.additionalProperties === false && was.additionalProperties !== false ? ["additionalProperties"] : []),
  ].map((keyword) => `is narrowed by ${keyword} ${now[keyword]}`);
}

export function breakingChanges(before: Surface, after: Surface): string[] {
  const known = new Map<string, string[]>();

  /** A named shape may hold itself, and its faults are told at the first place that uses it. */
  function compareOnce(was: Shape, now: Shape, side: Side, at: string): string[] {
    if (was.origin === undefined) return compareChoice(was, now, side, at);
    const pair = JSON.stringify([was, now, side]);
    if (!known.has(pair)) known.set(pair, []).set(pair, compareChoice(was, now, side, at));
    return known.get(pair) ?? [];
  }

  function compare(was: Shape, now: Shape, side: Side, at: string): string[] {
    const [olds, news] = [choices(was, before), choices(now, after)];
    const lost = olds.flatMap((old) => {
      const fits = (each: Shape): boolean =>
        (holdsType(each, old) || (side === "output" && holdsType(old, each))) &&
        (!("const" in each) || each.const === old.const || (side === "output" && !("const" in old)));
      // Otherwise a larger variant would stand in for one that has lost a field.
      const namesakes = news.filter(({ origin }) => origin !== undefined && origin === old.origin);
      const attempts = (namesakes.length > 0 ? namesakes : news)
        .filter(fits)
        .map((each) => compareOnce(old, each, side, at));
      const nearest = attempts.sort((a, b) => a.length - b.length)[0];
      return nearest ?? `${at} no longer ${side === "input" ? "takes" : "gives"} ${wordFor(old)}`;
    });
    // A reply may gain values and variants of a type that it had, but no new type.
    const gained = side === "output" ? news.filter((each) => !olds.some((old) => holdsType(old, each))) : [];
    return [...lost, ...gained.map((each) => `${at} may now be ${wordFor(each)}`)];
  }

  function compareChoice(was: Shape, now: Shape, side: Side, at: string): string[] {
    const faults: string[] = [];
    const isInput = side === "input";
    const changed = (name: string, old: unknown, current: unknown): void => {
      if (old !== undefined && !isDeepStrictEqual(old, current))
        faults.push(`has changed its ${name} from ${JSON.stringify(old)} to ${JSON.stringify(current)}`);
    };
    for (const [name, value] of Object.entries(was.fixed ?? {})) changed(name, value, now.fixed?.[name]);
    changed(isInput ? "default" : "format", isInput ? was.default : was.format, isInput ? now.default : now.format);
    if (isInput && !("const" in was)) faults.push(...narrowings(was, now));
    const found = faults.map((fault) => `${at} ${fault}`);
    if (isInput && now.type === undefined) return found;

    for (const [name, old] of Object.entries(was.properties ?? {})) {
      const current = now.properties?.[name];
      found.push(...(current ? compare(old, current, side, `${at}.${name}`) : [`${at}.${name} is gone`]));
    }
    const [stricter, looser] = isInput ? [now, was] : [was, now];
    for (const name of stricter.required ?? []) {
      if (!looser.required?.includes(name) && now.properties?.[name])
        found.push(`${at}.${name} is now ${isInput ? "required" : "optional"}`);
    }
    for (const keyword of ["items", "additionalProperties", "propertyNames", "gives", "takes"] as const) {
      const [old, current] = [was[keyword], now[keyword]].map((part) => (typeof part === "object" ? part : undefined));
      // What a callback takes is made by Reins.
      const inner = keyword === "takes" ? (isInput ? "output" : "input") : side;
      const place = keyword === "takes" || keyword === "gives" ? `${at} ${keyword}` : `${at}.*`;
      if (old || current) found.push(...compare(old ?? {}, current ?? {}, inner, place));
    }
    return found;
  }

  const faults = Object.entries(before)
    .filter(([name]) => !name.startsWith("#"))
    .flatMap(([name, was]) => (after[name] ? compare(was, after[name], "output", name) : `${name} is gone`));
  return [...new Set(faults)];
}
