import {
  type Alias,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type Scalar,
  type YAMLMap,
} from "yaml";
import { isLongInteger, isObject, type Json, type JsonObject, MAX_NESTING } from "../json.ts";
import { type Failure, fail, messageOf, ok, type Result } from "../result.ts";
import { preview } from "../text.ts";
import { tooDeep } from "./too-deep.ts";

/** What aliases may add to a document, in characters. Each value counts for some beside its text. */
const MAX_ALIASED_CHARS = 20_000_000;
const VALUE_CHARS = 16;

/** Not 02134, +8613800000000, 0x1F, 0o17 or .inf, which stay text. */
const DECIMAL = /^-?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;
/** JSON writes 0.0000001 as 1e-7, and nothing is lost by that. */
const SMALL = /^-?0\.0+\d{0,14}[1-9]$/;

/** What to make of a number that JSON would write otherwise, such as 1.10 or 1e3. Where it may be either, it is refused. */
export type NumberReading = "number" | "text" | "either";
/** Is given a path such as `cases.0.input`, and whether the number there is a long integer. */
type ReadingAt = (path: string, isLong: boolean) => NumberReading;

export const LONG_INTEGER_ADVICE = "This integer is too long to be kept exactly. Put it in quotes";

class Fault extends Error {
  readonly offset: number;
  constructor(node: unknown, message: string) {
    super(message);
    this.offset = (isNode(node) && node.range?.[0]) || 0;
  }
}

function numberOf(node: Scalar, value: number, readingOf: (isLong: boolean) => NumberReading): Json {
  const { source = "", tag } = node;
  const isLong = isLongInteger(source);
  const reading = (): NumberReading => readingOf(isLong);
  if (!Number.isFinite(value)) return source;
  if ((tag && !isLong) || (String(value) === source && Math.abs(value) <= Number.MAX_SAFE_INTEGER)) return value;
  if (!DECIMAL.test(source) || reading() === "text") return source;
  if (reading() === "number" || SMALL.test(source)) return value;
  if (isLong) throw new Fault(node, LONG_INTEGER_ADVICE);
  throw new Fault(
    node,
    `${preview(source, 40)} would become ${value}. Write ${value} for the number, or put it in quotes for the text`,
  );
}

/** The node that each alias stands for. What the aliases would add is worked out first, with nothing expanded. */
function anchorsOf(root: Node | null): Map<Alias, Node> {
  const [anchors, latest, sizes] = [new Map<Alias, Node>(), new Map<string, Node>(), new Map<Node, number>()];
  let added = 0;

  function sizeOf(node: unknown): number {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!isNode(node)) return VALUE_CHARS;
    if (isAlias(node)) {
      const anchor = latest.get(node.source);
      if (!anchor) throw new Fault(node, `No anchor &${node.source} comes before this alias`);
      const size = sizes.get(anchor);
      if (size === undefined) throw new RangeError("The alias is inside its own anchor");
      added += size;
      if (added > MAX_ALIASED_CHARS)
        throw new Fault(node, "Its aliases add more than 20,000,000 characters. Repeat less");
      anchors.set(node, anchor);
      return size;
    }
    if (node.anchor) latest.set(node.anchor, node);
    const inner = isScalar(node) ? [node.source?.length ?? 0] : node.items.map(sizeOf);
    const size = inner.reduce((sum, each) => sum + each, VALUE_CHARS);
    if (node.anchor) sizes.set(node, size);
    return size;
  }

  sizeOf(root);
  return anchors;
}

/** The library's own conversion takes quadratic time over aliases and keys, and has lost how a value was typed. */
function toJson(root: Node | null, text: string, readingAt: ReadingAt): Json {
  const anchors = anchorsOf(root);

  function follow(written: unknown): unknown {
    const node = isAlias(written) ? anchors.get(written) : written;
    if (isNode(node) && node.tag && !node.tag.startsWith("tag:yaml.org,"))
      throw new Fault(node, "YAML drops a leading ! as a tag. Put quotes around the value");
    return node;
  }

  function members(map: YAMLMap, path: string, depth: number): JsonObject {
    const [all, written] = [new Map<string, Json>(), new Set<string>()];
    for (const { key, value } of map.items) {
      const name = follow(key);
      if (!isScalar(name)) throw new Fault(key ?? map, "A key must be text. Put quotes around a value that has { or [");
      const typed = name.source ?? "";
      if (typed === "<<" && name.type === "PLAIN") {
        for (const merged of [read(value, path, depth + 1)].flat()) {
          if (!isObject(merged)) throw new Fault(key, "<< merges a map, or a list of maps");
          for (const [field, item] of Object.entries(merged)) if (!all.has(field)) all.set(field, item);
        }
        continue;
      }
      if (written.has(typed)) throw new Fault(key, "Map keys must be unique");
      written.add(typed);
      all.set(typed, read(value, `${path}${typed}.`, depth + 1));
    }
    return Object.fromEntries(all);
  }

  function read(written: unknown, path: string, depth: number): Json {
    const node = follow(written);
    if (isScalar(node)) {
      const end = node.range?.[1] ?? 0;
      if (node.type === "PLAIN" && typeof node.value === "string" && /^ #\d/.test(text.slice(end, end + 3)))
        throw new Fault(node, "YAML drops all from # on as a comment. Put quotes around the value, or a space after #");
      return typeof node.value === "number"
        ? numberOf(node, node.value, (isLong) => readingAt(path.slice(0, -1), isLong))
        : (node.value as Json);
    }
    if (!isMap(node) && !isSeq(node)) return null;
    if (depth >= MAX_NESTING) throw new RangeError("too deep");
    if (isMap(node)) return members(node, path, depth);
    return node.items.map((item, index) => read(item, `${path}${index}.`, depth + 1));
  }

  return read(root, "", 0);
}

/** YAML as JSON. Keys and dates stay as they were typed. */
export function parseYaml(text: string, readingAt: ReadingAt): Result<Json> {
  const lineCounter = new LineCounter();
  const invalidAt = (offset: number, message: string): Failure => {
    const { line, col } = lineCounter.linePos(offset);
    return fail("invalid_yaml", `The YAML is not valid at line ${line}, column ${col}: ${message}.`);
  };
  try {
    const {
      errors: [error],
      contents,
    } = parseDocument(text, {
      lineCounter,
      prettyErrors: false,
      // Also under %YAML 1.1, which would make `no` false and 1:30 a number.
      schema: "core",
      merge: false,
      resolveKnownTags: false,
      uniqueKeys: false,
      logLevel: "error",
    });
    if (!error) return ok(toJson(contents, text, readingAt));
    if (error.code === "RESOURCE_EXHAUSTION") return tooDeep();
    const hint = error.code === "BLOCK_AS_IMPLICIT_KEY" ? ". Put quotes around a value that contains ': '" : "";
    return invalidAt(error.pos[0], error.message + hint);
  } catch (error) {
    if (error instanceof Fault) return invalidAt(error.offset, error.message);
    return error instanceof RangeError
      ? tooDeep()
      : fail("invalid_yaml", `The YAML is not valid: ${messageOf(error)}.`);
  }
}
