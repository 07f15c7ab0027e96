// Reads a folder of definitions with the server's own parsers and schemas, so that both agree on what a file means.
import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { extname, isAbsolute, join, parse as parsePath, relative } from "node:path";
import { withId } from "../../src/definitions/files/case-id.ts";
import { parseDataset } from "../../src/definitions/files/dataset.ts";
import { parseDefinition } from "../../src/definitions/files/definition.ts";
import { parseSkill } from "../../src/definitions/files/skill.ts";
import {
  MAX_BODY_BYTES,
  MAX_DEFINITION_BYTES,
  withoutAddedFields,
  writtenText,
} from "../../src/definitions/files/written.ts";
import { KINDS, rulesOf } from "../../src/definitions/kinds.ts";
import { datasetSchema } from "../../src/definitions/schemas/dataset.ts";
import { name as nameSchema } from "../../src/definitions/schemas/fields.ts";
import type { Kind } from "../../src/definitions/schemas/reference.ts";
import type { SkillDefinition } from "../../src/definitions/schemas/skill.ts";
import { isObject, type Json, type JsonObject } from "../../src/lib/json.ts";
import { jsonBytes } from "../../src/lib/json-bytes.ts";
import { invalid, type Problem, type Result } from "../../src/lib/result.ts";
import { parseWith } from "../../src/lib/validate.ts";
import { CliError } from "../common/command.ts";
import { filesOverLimit } from "./skill-size.ts";
import { type Definition, type Remark, remarksOn, type Source } from "./source.ts";

export interface Folder {
  definitions: Definition[];
  errors: Remark[];
  warnings: Remark[];
}

const DATA_FILE = /\.(?:ya?ml|json)$/i;
const CASES_FILE = /\.(?:csv|tsv|jsonl|ndjson)$/i;

/** What editors, file managers and other tools leave behind. */
export function isJunkFile(entry: string): boolean {
  return /^[.#]|^~\$|~$|^(?:thumbs\.db|desktop\.ini|node_modules|__pycache__)$/i.test(entry);
}

function entriesOf(folder: string): string[] {
  return readdirSync(folder)
    .filter((entry) => !isJunkFile(entry))
    .sort();
}

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

/** Stops the reading of one file. `attempt` catches it and goes on to the next. */
class FileError extends Error {
  readonly problem: Omit<Problem, "code">;

  constructor(problem: Omit<Problem, "code">) {
    super(problem.message);
    this.problem = problem;
  }
}

function must<T>(result: Result<T>): T {
  if (!result.ok) throw new FileError(result.problem);
  return result.value;
}

function refuse(message: string): never {
  throw new FileError({ message });
}

function textOf(file: string, limit: number = MAX_DEFINITION_BYTES): string {
  if (statSync(file).size > limit)
    refuse(`The file is over the limit of ${limit / 2 ** 20} MB. Split it or shorten it.`);
  const bytes = readFileSync(file);
  const text = writtenText(bytes);
  if (text.ok) return text.value;
  const lines = bytes.toString().split("\n");
  const line = lines.findIndex((each) => each.includes("\ufffd")) + 1;
  return refuse(
    `Line ${line || 1} is neither UTF-8 nor UTF-16. The file may be in GBK or another ANSI encoding. Save it as UTF-8.`,
  );
}

function overLimit(file: string): Remark {
  return { file, line: 1, path: "", message: "Left out, since a skill with its files is at most 1 MB." };
}

/** A skill's other files. A link out of the folder is refused, since a downloaded skill could name a private file. */
function filesBeside(skill: string, into: Folder): JsonObject {
  const root = realpathSync(join(skill, ".."));
  const files: JsonObject = {};
  const visit = (parts: string[]): void => {
    for (const entry of entriesOf(join(root, ...parts))) {
      const file = join(skill, "..", ...parts, entry);
      if (file === skill) continue;
      const real = realpathSync(file);
      const inside = relative(root, real);
      if (
        /^\.\.(?:[\\/]|$)/.test(inside) ||
        isAbsolute(inside) ||
        (isFolder(real) && real !== join(root, ...parts, entry))
      )
        into.errors.push({
          file,
          line: 1,
          path: "",
          message: "This links to a folder, or out of the skill's own. Copy the files in.",
        });
      else if (isFolder(file)) visit([...parts, entry]);
      else if (statSync(file).size > MAX_DEFINITION_BYTES) into.warnings.push(overLimit(file));
      else if (isBinary(readFileSync(file)))
        into.warnings.push({ file, line: 1, path: "", message: "Left out, since a skill holds only text files." });
      else
        attempt(
          { file, text: "" },
          into,
          () => void Object.assign(files, { [[...parts, entry].join("/")]: textOf(file) }),
        );
    }
  };
  visit([]);
  return files;
}

/** Text has zero bytes only in UTF-16, which Windows marks. */
function isBinary(bytes: Buffer): boolean {
  const start = bytes.subarray(0, 4).toString("hex");
  return start === "25504446" || (bytes.includes(0) && !/^(?:fffe|feff)/.test(start));
}

function attempt(source: Source, into: Folder, read: () => void): void {
  try {
    read();
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    into.errors.push(...remarksOn(source, error.problem));
  }
}

function written(kind: Kind, source: Source, into: Folder): Json {
  const { file, text } = source;
  if (!text.trim()) refuse("The file is empty. Write the definition, or remove the file.");
  if (kind === "datasets") {
    const { written: dataset, places, ignored = [] } = must(parseDataset(text, extname(file).replace(/tsv/i, "csv")));
    source.places = places;
    for (const column of ignored)
      into.warnings.push({ file, line: 1, path: "", message: `The column '${column}' is not one that Reins reads.` });
    return dataset;
  }
  if (DATA_FILE.test(file)) return must(parseDefinition(text, extname(file)));
  const { value, warnings } = must(parseSkill(text));
  const details = warnings.map(({ path, message }) => ({ path, message }));
  if (details.length > 0) into.warnings.push(...remarksOn(source, { message: "", details }));
  return { ...value, files: filesBeside(file, into) };
}

/** The body as the server would give it back. */
function checked(kind: Kind, name: string, value: Json): JsonObject {
  if (kind === "datasets") {
    // The catalog's schema is that of the stored form, which has digests in place of the cases.
    const { cases, ...shared } = must(parseWith(datasetSchema, value));
    return { ...shared, cases: cases.map(withId) } as JsonObject;
  }
  const rules = rulesOf(kind);
  const body = must(parseWith(rules.schema, value));
  // Only the deployment knows whether it allows private addresses.
  const faults = rules.check(body, { name, allowPrivate: true });
  return faults.length > 0 ? must(invalid(faults)) : body;
}

function readOne(kind: Kind, name: string, file: string, into: Folder): void {
  const source = { file, text: "" };
  attempt(source, into, () => {
    const badName = nameSchema.safeParse(name).error?.issues[0]?.message;
    if (badName) refuse(`The name '${name}' comes from the path. ${badName}.`);
    const duplicate = into.definitions.find((other) => other.kind === kind && other.name === name);
    if (duplicate) refuse(`${duplicate.file} defines '${name}' too. Remove one of them.`);
    source.text = textOf(file, kind === "datasets" ? MAX_BODY_BYTES : undefined);
    const value = written(kind, source, into);
    if (isObject(value) && String(value.name ?? name) !== name)
      must(
        invalid([
          { path: "name", message: `This is '${value.name}', but the path says '${name}'. Make them the same` },
        ]),
      );
    const body = checked(kind, name, isObject(value) ? withoutAddedFields(value) : value);
    if (kind === "skills" && !DATA_FILE.test(file)) {
      const skill = body as SkillDefinition;
      for (const path of filesOverLimit(skill)) {
        delete skill.files[path];
        into.warnings.push(overLimit(join(file, "..", path)));
      }
    }
    if (kind !== "datasets" && jsonBytes(body) > MAX_DEFINITION_BYTES)
      refuse("As JSON, the definition is over the limit of 1 MB. Split it or shorten it.");
    into.definitions.push({ ...source, kind, name, body });
  });
}

function readKind(kind: Kind, folder: string, into: Folder): void {
  for (const entry of entriesOf(folder)) {
    const path = join(folder, entry);
    const skill =
      kind === "skills" && isFolder(path) && entriesOf(path).find((each) => each.toLowerCase() === "skill.md");
    if (skill) readOne(kind, entry, join(path, skill), into);
    else if (!isFolder(path) && (DATA_FILE.test(entry) || (kind === "datasets" && CASES_FILE.test(entry))))
      readOne(kind, parsePath(entry).name, path, into);
    else if (isFolder(path) && kind !== "skills") readKind(kind, path, into);
    else if (!/^readme\b/i.test(entry)) {
      const message = `Not read. ${kind === "skills" ? "A skill is skills/NAME/SKILL.md" : "A definition's file ends in .yaml, .yml or .json"}.`;
      into.warnings.push({ file: path, line: 1, path: "", message });
    }
  }
}

/** Reads KIND/NAME.yaml and skills/NAME/SKILL.md. Everything else in the folder belongs to the user. */
export function readFolder(folder: string): Folder {
  if (!isFolder(folder))
    throw new CliError(`${folder} is not a folder. Give the one that holds agents/, tools/ and the like.`);
  const into: Folder = { definitions: [], errors: [], warnings: [] };
  for (const entry of entriesOf(folder).filter((each) => isFolder(join(folder, each)))) {
    const [path, lower] = [join(folder, entry), entry.toLowerCase()];
    const kind = KINDS.find((each) => each === lower);
    if (kind) readKind(kind, path, into);
    else if (KINDS.some((each) => each === `${lower}s`))
      into.warnings.push({ file: path, line: 1, path: "", message: `Not read. Did you mean ${lower}s/?` });
  }
  return into;
}
