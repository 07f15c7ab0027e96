// A document of 25 MB does not fit an isolate as a tree. It is kept as the texts of its parts, each parsed when it is wanted.

import { unescape as percentDecoded } from "node:querystring";
import { Tokenizer, TokenParser } from "@streamparser/json";
import { isLongInteger, isObject, type Json, type JsonObject, own } from "../../../lib/json.ts";
import { decodeLoosely } from "../../../lib/reading/decode.ts";
import { parseYaml } from "../../../lib/reading/yaml.ts";
import { preview } from "../../../lib/text.ts";

const MB = 1024 * 1024;
const MAX_JSON_BYTES = 25 * MB;
/** Its parser holds many times the text. */
const MAX_YAML_BYTES = MB;
const MAX_HOPS = 20;
const HEAD = ["openapi", "swagger", "servers"];
const GROUPS = ["paths", "components"];

/** Says what is wrong with a document or an operation, to the user. */
export class Unusable extends Error {}

export function requireSize(bytes: number): void {
  if (bytes > MAX_JSON_BYTES) throw new Unusable("it is over 25 MB");
}

class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    // The parser passes a token's value on without reading it.
    return (isLongInteger(text) ? text : Number(text)) as number;
  }
}

export class Document {
  readonly #parts = new Map<string, Uint8Array>();
  /** For each path, the keys under it. */
  readonly paths = new Map<string, string[]>();

  #keep(place: string[], value: Json): void {
    const [group, path = "", key = ""] = place;
    // As bytes, since one wide character would double a whole text.
    this.#parts.set(JSON.stringify(place), new TextEncoder().encode(JSON.stringify(value)));
    if (group === "paths") this.paths.set(path, [...(this.paths.get(path) ?? []), key]);
  }

  static of(whole: Json): Document {
    const document = new Document();
    const entriesOf = (value: Json | undefined): [string, Json][] => Object.entries(isObject(value) ? value : {});
    for (const [field, value] of entriesOf(whole)) {
      if (HEAD.includes(field)) document.#keep([field], value);
      for (const [name, members] of GROUPS.includes(field) ? entriesOf(value) : [])
        for (const [key, part] of entriesOf(members)) document.#keep([field, name, key], part);
    }
    return document;
  }

  /** Reads JSON as it arrives, and anything else as YAML. */
  static async read(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<Document> {
    const document = new Document();
    const paths = [...HEAD.map((field) => `$.${field}`), ...GROUPS.map((field) => `$.${field}.*.*`)];
    const [tokenizer, parser] = [new ExactTokenizer(), new TokenParser({ paths, keepStack: false })];
    tokenizer.onToken = (token) => parser.write(token);
    parser.onValue = ({ value, key, stack }) =>
      document.#keep([...stack.slice(1).map((above) => above.key), key].map(String), value as Json);
    const held: Uint8Array[] = [];
    let [size, first] = [0, ""];
    for await (const chunk of chunks) {
      size += chunk.length;
      requireSize(size);
      first ||= decodeLoosely(chunk.subarray(0, 4096)).trim().charAt(0);
      if (first !== "{" && size > MAX_YAML_BYTES)
        throw new Unusable("YAML may have 1 MB. Give it as JSON, which may have 25 MB");
      if (first !== "{") held.push(chunk);
      else asJson(() => tokenizer.write(chunk));
    }
    if (first === "{" && !parser.isEnded) throw new Unusable("its JSON breaks off");
    if (first === "{") return document;
    const parsed = parseYaml(decodeLoosely(Buffer.concat(held)), (_path, isLong) => (isLong ? "text" : "number"));
    if (!parsed.ok) throw new Unusable(parsed.problem.message);
    return Document.of(parsed.value);
  }

  /** What stands at this place, if anything does. */
  at(...place: string[]): Json | undefined {
    const depth = GROUPS.includes(place[0] ?? "") ? 3 : 1;
    const part = this.#parts.get(JSON.stringify(place.slice(0, depth)));
    let value = part && (JSON.parse(new TextDecoder().decode(part)) as Json);
    for (const key of place.slice(depth))
      value = typeof value === "object" && value !== null ? own(value as JsonObject, key) : undefined;
    return value;
  }

  /** What a `$ref` points to. Other documents are never fetched. */
  target(ref: string): Json {
    const steps = ref.startsWith("#/") ? ref.slice(2).split("/") : [];
    const found = this.at(...steps.map((step) => percentDecoded(step).replaceAll("~1", "/").replaceAll("~0", "~")));
    if (found === undefined) throw new Unusable(`$ref ${preview(ref, 200)} is not in this document`);
    return found;
  }

  /** An object, through any references to it. */
  follow(value: Json | undefined): JsonObject {
    let found = value;
    for (let hops = 0; isObject(found) && typeof found.$ref === "string"; hops++) {
      if (hops === MAX_HOPS) throw new Unusable(`$ref ${preview(found.$ref, 200)} leads in a circle`);
      found = this.target(found.$ref);
    }
    return isObject(found) ? found : {};
  }
}

function asJson(step: () => void): void {
  try {
    step();
  } catch {
    throw new Unusable("it is not valid JSON");
  }
}
