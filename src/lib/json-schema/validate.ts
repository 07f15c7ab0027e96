import { validate as assert, type Schema as LibrarySchema } from "@cfworker/json-schema";
import { Fuel, OUT_OF_FUEL } from "../fuel.ts";
import {
  canonicalJson,
  isLongInteger,
  isObject,
  type Json,
  type JsonObject,
  MAX_NESTING,
  nestsTooDeep,
  own,
} from "../json.ts";
import { childPath } from "../path.ts";
import type { Detail } from "../result.ts";
import { preview } from "../text.ts";
import { describeFormat, fitsFormat } from "./formats.ts";
import { isSchema, type Schema } from "./keywords.ts";
import { matchesPattern, type Node, type NodeReader, readerFor, schemasFor } from "./node.ts";
import { describeChoices, describeLimit, describeTypes, describeUnknown, show } from "./wording.ts";

/*
 * The library judges single values. The walk is ours, because the library's runs patterns on the backtracking
 * engine, compares unique items pairwise, and cannot be stopped on a schema that branches without end.
 */

const FUEL = 10_000_000;
const NODE_COST = 5;
const CHARS_PER_UNIT = 32;
const MAX_FLAWS = 20;

interface Flaw {
  path: string;
  /** Worded only if it is reported: most flaws belong to alternatives that are then dropped. */
  message(): string;
  /** What would have been accepted, when the flaw is a wrong type or a wrong choice. */
  types?: string[];
  choices?: Json[];
}

interface Verdict {
  flaws: Flaw[];
  /** The properties or items that some schema has evaluated, which `unevaluated…` leaves alone. */
  covered: Set<string | number>;
}

/** One value under one schema. */
interface Visit extends Verdict {
  read: NodeReader;
  fuel: Fuel;
  value: Json;
  path: string;
  /** The schemas already being applied to this same value. */
  within: readonly JsonObject[];
}

function report(visit: Visit, message: () => string, path: string = visit.path): void {
  visit.flaws.push({ path, message });
}

function wrongType(path: string, types: string[], value: Json): Flaw {
  return { path, types, message: () => `must be ${describeTypes(types)}, but is ${show(value)}` };
}

function wrongChoice(path: string, choices: Json[], value: Json): Flaw {
  return { path, choices, message: () => describeChoices(choices, value) };
}

function judge(schema: Schema, at: Omit<Visit, keyof Verdict>): Verdict {
  const { read, fuel, value, path } = at;
  fuel.spend(NODE_COST);
  const within = typeof schema === "boolean" ? at.within : [...at.within, schema];
  const visit: Visit = { read, fuel, value, path, within, flaws: [], covered: new Set() };
  if (schema === false) report(visit, () => "is not allowed. Remove it");
  if (typeof schema === "boolean" || at.within.includes(schema)) return visit;
  const node = read(schema);
  if (!checkAssertions(node, visit)) return visit;
  if (typeof value === "string") checkString(node, value, visit);
  checkInPlace(node, visit);
  if (Array.isArray(value)) checkArray(node, value, visit);
  else if (isObject(value)) checkObject(node, value, visit);
  return visit;
}

function judgeChild(schema: Schema, value: Json, key: string | number, { read, fuel, path }: Visit): Flaw[] {
  return judge(schema, { read, fuel, value, path: childPath(path, preview(String(key), 80)), within: [] }).flaws.slice(
    0,
    MAX_FLAWS,
  );
}

function adopt(visit: Visit, { flaws, covered }: Verdict): void {
  visit.flaws.push(...flaws.slice(0, MAX_FLAWS));
  for (const key of covered) visit.covered.add(key);
}

/** A long integer is text, and is judged as a number where the schema asks for one. It matches a choice by its digits. */
function failedKeywords({ assertions, types }: Node, value: Json): string[] {
  const failedBy = (judged: Json): string[] =>
    assert(judged, assertions as LibrarySchema, "2020-12", {}).errors.map(({ keyword }) => keyword);
  const failed = failedBy(value);
  if (failed.length === 0 || !isLongInteger(value) || types?.includes("string")) return failed;
  const number = Number(value);
  if (!Number.isFinite(number) || !(types || [assertions.const, assertions.enum].flat().includes(number)))
    return failed;
  return failedBy(number).filter((keyword) => failed.includes(keyword) || (keyword !== "const" && keyword !== "enum"));
}

/** False when the type is wrong, in which case no other flaw is worth reporting. */
function checkAssertions(node: Node, visit: Visit): boolean {
  const { assertions, types } = node;
  const { value, path } = visit;
  const choices = (assertions.enum as Json[] | undefined) ?? [];
  const size =
    typeof value === "string" ? value.length / CHARS_PER_UNIT : isObject(value) ? Object.keys(value).length : 0;
  visit.fuel.spend(size + choices.length / 4);
  const failed = failedKeywords(node, value);
  if (failed.includes("const")) visit.flaws.push(wrongChoice(path, [assertions.const ?? null], value));
  else if (failed.includes("enum")) visit.flaws.push(wrongChoice(path, choices, value));
  else if (failed.includes("type")) visit.flaws.push(wrongType(path, types ?? [], value));
  else for (const keyword of failed) report(visit, () => describeLimit(keyword, assertions[keyword] ?? null, value));
  return !failed.includes("type");
}

function checkString({ pattern, format }: Node, text: string, visit: Visit): void {
  if (format !== undefined && !fitsFormat(format, text)) {
    report(visit, () => `must be ${describeFormat(format)}, but is ${show(text)}`);
  } else if (pattern !== undefined && matchesPattern(pattern, text, visit.fuel) === false) {
    report(visit, () => `must match the pattern ${preview(pattern, 200)}, but is ${show(text)}`);
  }
}

function checkInPlace(node: Node, visit: Visit): void {
  const { value } = visit;
  for (const schema of [node.ref, ...(node.allOf ?? [])].filter(isSchema)) adopt(visit, judge(schema, visit));
  for (const branches of [node.anyOf, node.oneOf]) {
    if (!branches) continue;
    const verdicts = branches.map((branch) => judge(branch, visit));
    const passed = verdicts.filter(({ flaws }) => flaws.length === 0);
    for (const verdict of passed) adopt(visit, verdict);
    if (passed.length === 0) adopt(visit, explain(verdicts, visit));
    // A long integer fits both a string and a number.
    if (passed.length > 1 && branches === node.oneOf && !isLongInteger(value)) {
      report(visit, () => `must fit exactly one of its allowed forms, but ${show(value)} fits ${passed.length}`);
    }
  }
  if (node.not !== undefined && judge(node.not, visit).flaws.length === 0) {
    report(visit, () => `must not fit ${show(node.not ?? null)}, but is ${show(value)}`);
  }
  if (node.if !== undefined) {
    const condition = judge(node.if, visit);
    if (condition.flaws.length === 0) adopt(visit, condition);
    adopt(visit, judge((condition.flaws.length === 0 ? node.then : node.else) ?? true, visit));
  }
}

/** When no alternative fits: the flaws of the one that was most likely meant, or all that would have been accepted. */
function explain(verdicts: Verdict[], { path, value }: Visit): Verdict {
  const mismatch = ({ flaws }: Verdict): Flaw | undefined =>
    flaws.find((flaw) => flaw.path === path && (flaw.types || flaw.choices));
  const near = verdicts.filter((verdict) => !mismatch(verdict));
  if (near.length === 0) {
    const types = verdicts.flatMap((verdict) => mismatch(verdict)?.types ?? []);
    const choices = verdicts.flatMap((verdict) => mismatch(verdict)?.choices ?? []);
    const mixed = (): string =>
      describeChoices(choices, value).replace("must be", `must be ${describeTypes(types)} or`);
    const flaw = choices.length > 0 ? wrongChoice(path, choices, value) : wrongType(path, types, value);
    return { flaws: [types.length > 0 && choices.length > 0 ? { ...flaw, message: mixed } : flaw], covered: new Set() };
  }
  // A wrong choice inside an alternative usually means that its tag, such as `kind`, names another one.
  const tags = near.map(({ flaws }) => flaws.find((flaw) => flaw.choices));
  const distance = ({ flaws }: Verdict): number => flaws.length + (flaws.some((flaw) => flaw.choices) ? MAX_FLAWS : 0);
  const best = near.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const tag = tags[0]?.path;
  const given = tag !== undefined && isObject(value) ? own(value, tag.slice(path ? path.length + 1 : 0)) : undefined;
  if (tag === undefined || given === undefined || near.length === 1 || tags.some((flaw) => flaw?.path !== tag))
    return best;
  const choices = tags.flatMap((flaw) => flaw?.choices ?? []);
  return { flaws: [wrongChoice(tag, choices, given)], covered: best.covered };
}

function checkArray(node: Node, items: Json[], visit: Visit): void {
  const { contains, minContains = 1, maxContains = Infinity } = node;
  let contained = 0;
  const firsts = new Map<string, number>();
  for (const [index, item] of items.entries()) {
    if (visit.flaws.length >= MAX_FLAWS) return;
    visit.fuel.spend(1);
    if (contains !== undefined && judgeChild(contains, item, index, visit).length === 0) {
      contained++;
      visit.covered.add(index);
    }
    for (const schema of cover(schemasFor(node, index, visit.fuel), node.unevaluatedItems, index, visit)) {
      visit.flaws.push(...judgeChild(schema, item, index, visit));
    }
    if (!node.uniqueItems) continue;
    const text = canonicalJson(item);
    visit.fuel.spend(text.length / 4);
    const first = firsts.get(text);
    if (first === undefined) firsts.set(text, index);
    else
      report(visit, () => `repeats item ${first}, ${show(item)}. Items must be unique`, childPath(visit.path, index));
  }
  if (contains !== undefined && (contained < minContains || contained > maxContains)) {
    const wanted = contained < minContains ? `at least ${minContains}` : `at most ${maxContains}`;
    report(visit, () => `must have ${wanted} items that fit ${show(contains)}, but has ${contained}`);
  }
}

function checkObject(node: Node, object: JsonObject, visit: Visit): void {
  const at = (key: string): string => childPath(visit.path, preview(key, 80));
  function demand(names: readonly Json[], because: string): void {
    visit.fuel.spend(names.length);
    for (const name of names) {
      if (typeof name !== "string" || Object.hasOwn(object, name)) continue;
      const schema = own(node.properties ?? {}, name);
      const types = isObject(schema) ? visit.read(schema).types : undefined;
      report(
        visit,
        () => `is required${because}, but is missing. Add ${types ? describeTypes(types) : "it"}`,
        at(name),
      );
    }
  }
  demand(node.required ?? [], "");
  visit.fuel.spend(node.dependents.length);
  for (const [name, consequence] of node.dependents) {
    if (!Object.hasOwn(object, name)) continue;
    if (Array.isArray(consequence)) demand(consequence, ` when ${show(name)} is given`);
    else if (isSchema(consequence)) adopt(visit, judge(consequence, visit));
  }
  for (const [key, item] of Object.entries(object)) {
    if (visit.flaws.length >= MAX_FLAWS) return;
    const [badName] = node.propertyNames === undefined ? [] : judgeChild(node.propertyNames, key, key, visit);
    if (badName) report(visit, () => `is not an allowed name: the name ${badName.message()}`, at(key));
    for (const schema of cover(schemasFor(node, key, visit.fuel), node.unevaluatedProperties, key, visit)) {
      const known = node.properties ?? {};
      if (schema !== false || Object.hasOwn(known, key)) visit.flaws.push(...judgeChild(schema, item, key, visit));
      else report(visit, () => describeUnknown(key, Object.keys(known), object), at(key));
    }
  }
}

/** The schemas to apply to a property or an item: its own, or `unevaluated` if no schema has evaluated it. */
function cover(given: Schema[], unevaluated: Schema | undefined, key: string | number, visit: Visit): Schema[] {
  const schemas = given.length > 0 || unevaluated === undefined || visit.covered.has(key) ? given : [unevaluated];
  if (schemas.length > 0) visit.covered.add(key);
  return schemas;
}

/**
 * What is wrong with the value, field by field. Never throws. The schema need not have passed `checkSchema`: a part
 * of it that is malformed or points nowhere accepts any value.
 */
export function validate(schema: JsonObject, value: Json): Detail[] {
  if (nestsTooDeep(value)) return [{ path: "", message: `nests more than ${MAX_NESTING} levels deep. Flatten it` }];
  try {
    const { flaws } = judge(schema, { read: readerFor(schema), fuel: new Fuel(FUEL), value, path: "", within: [] });
    const details = flaws.slice(0, MAX_FLAWS).map(({ path, message }) => ({ path, message: message() }));
    return [...new Map(details.map((detail) => [`${detail.path} ${detail.message}`, detail])).values()];
  } catch (error) {
    if (error !== OUT_OF_FUEL && !(error instanceof RangeError)) throw error;
    return [{ path: "", message: "takes too much work to check against its schema. Send fewer or shorter values" }];
  }
}
