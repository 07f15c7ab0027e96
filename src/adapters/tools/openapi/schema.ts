// Makes the schemas of an operation into one JSON Schema that stands alone.

import { upgradeFromThreeToThreeOne } from "@scalar/openapi-upgrader/3.0-to-3.1";
import { isLongInteger, isObject, type Json, type JsonObject, own } from "../../../lib/json.ts";
import { KEYWORDS } from "../../../lib/json-schema/keywords.ts";
import { compilePattern } from "../../../lib/json-schema/pattern.ts";
import { preview } from "../../../lib/text.ts";
import { type Document, Unusable } from "./document.ts";

const MAX_NODES = 3000;
const MAX_DEPTH = 40;
const DESCRIPTION_CHARS = 500;
const NOTES = ["default", "nullable"];
/** These only serve references, and no reference into the document is left. */
const ADDRESSES = ["$id", "$ref", "$anchor", "$defs", "definitions"];

export class Schemas {
  readonly #document: Document;
  /** The schemas that hold themselves, by their references. All others are written out. */
  readonly #recursive = new Map<string, string>();
  #nodes = 0;

  constructor(document: Document) {
    this.#document = document;
  }

  /** Keeps what says which values a request may hold. */
  inline(given: Json | undefined, within: readonly string[] = [], depth: number = 0): JsonObject {
    if (++this.#nodes > MAX_NODES || depth > MAX_DEPTH) throw new Unusable("its schemas are too large for a model");
    if (!isObject(given)) return given === false ? { not: {} } : {};
    const { $ref: ref, ...beside } = given;
    const { description } = beside;
    if (ref && Object.keys(beside).some((keyword) => own(KEYWORDS, keyword)))
      return this.inline({ ...beside, allOf: [{ $ref: ref }, ...[beside.allOf ?? []].flat()] }, within, depth);
    const note: JsonObject =
      typeof description === "string" ? { description: preview(description, DESCRIPTION_CHARS) } : {};
    if (typeof ref === "string" && within.includes(ref)) {
      if (!this.#recursive.has(ref)) this.#recursive.set(ref, `d${this.#recursive.size + 1}`);
      return { $ref: `#/$defs/${this.#recursive.get(ref)}`, ...note };
    }
    if (typeof ref === "string")
      return { ...this.inline(this.#document.target(ref), [...within, ref], depth), ...note };

    const below = (part: Json): Json => (typeof part === "boolean" ? part : this.inline(part, within, depth + 1));
    const kept: JsonObject = { ...note };
    for (const [keyword, written] of Object.entries(given)) {
      const shape = own(KEYWORDS, keyword);
      // A bound must be a number, and rounding one does no harm.
      const value = isLongInteger(written) && shape?.fits(written) === false ? Number(written) : written;
      if (NOTES.includes(keyword)) kept[keyword] = value;
      if (!shape?.fits(value) || ADDRESSES.includes(keyword)) continue;
      if (keyword === "pattern" && typeof compilePattern(String(value)) === "string") continue;
      // Real documents list alternatives that overlap, and tell them apart by a discriminator.
      const name = keyword === "oneOf" && !given.anyOf ? "anyOf" : keyword;
      if (shape.holds === "named") {
        const writable = Object.entries(value as JsonObject).filter(([, part]) => !this.#isReadOnly(part));
        kept[name] = Object.fromEntries(writable.map(([key, part]) => [key, Array.isArray(part) ? part : below(part)]));
      } else if (shape.holds) kept[name] = Array.isArray(value) ? value.map(below) : below(value);
      else kept[name] = value;
    }
    for (const name of this.#readOnlyIn(given, depth)) hideProperty(kept, name);
    return kept;
  }

  #isReadOnly(part: Json): boolean {
    return (isObject(part) && part.readOnly === true) || this.#document.follow(part).readOnly === true;
  }

  /** One part of an `allOf` may require what another says that no request holds. */
  #readOnlyIn(schema: Json, depth: number): string[] {
    const { properties, allOf } = this.#document.follow(schema);
    const own = Object.entries(isObject(properties) ? properties : {}).filter(([, part]) => this.#isReadOnly(part));
    const parts = Array.isArray(allOf) && depth < MAX_DEPTH && ++this.#nodes < MAX_NODES ? allOf : [];
    return [...own.map(([name]) => name), ...parts.flatMap((part) => this.#readOnlyIn(part, depth + 1))];
  }

  /** Adds the recursive schemas that `root` refers to, and rewrites what 3.0 spells in its own way. */
  finish(root: JsonObject): JsonObject {
    const $defs: JsonObject = {};
    for (const [ref, name] of this.#recursive)
      $defs[name] = this.inline(this.#document.target(ref), [...this.#recursive.keys()]);
    const { components } = upgradeFromThreeToThreeOne({
      openapi: "3.0.3",
      components: { schemas: { root, ...$defs } },
    });
    const { root: upgraded, ...defs } = (components as { schemas: Record<string, JsonObject> }).schemas;
    return { ...upgraded, ...(this.#recursive.size > 0 && { $defs: defs }) };
  }
}

/** Takes a property out of a schema, in each of its alternatives. Gives its schema, if it was there. */
export function hideProperty(schema: Json | undefined, name: string): Json | undefined {
  if (!isObject(schema)) return undefined;
  const { properties, required, allOf, anyOf, oneOf } = schema;
  const here = isObject(properties) ? own(properties, name) : undefined;
  if (isObject(properties)) delete properties[name];
  if (Array.isArray(required)) schema.required = required.filter((key) => key !== name);
  return [here, ...[allOf, anyOf, oneOf].flat().map((part) => hideProperty(part, name))].find(Boolean);
}
