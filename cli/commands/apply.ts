import { type ReinsClient, ReinsError } from "../../client/index.ts";
import { KINDS, rulesOf } from "../../src/definitions/kinds.ts";
import { type Kind, singular } from "../../src/definitions/schemas/reference.ts";
import { OPT_IN_TOOLS } from "../../src/definitions/tools/index.ts";
import { secretNames } from "../../src/lib/cel/template.ts";
import { canonicalJson } from "../../src/lib/json.ts";
import type { Detail } from "../../src/lib/result.ts";
import { nearest } from "../../src/lib/text.ts";
import { defineCommand, EXIT } from "../common/command.ts";
import { note, print } from "../common/terminal.ts";
import { type Entry, listCatalog, readLatest, type Saved } from "../definitions/catalog.ts";
import { type Folder, readFolder } from "../definitions/folder.ts";
import { inDependencyOrder, linksOf, targetOf } from "../definitions/order.ts";
import { type Definition, describeRemark, type Remark, remarksOn } from "../definitions/source.ts";
import { diffOf } from "../definitions/text.ts";

interface Change {
  kind: string;
  name: string;
  action: "create" | "update" | "unchanged";
  /** Null for one that a dry run would save. */
  version: number | null;
  diff: string[];
}

interface Outcome {
  changes: Change[];
  errors: Remark[];
  warnings: Remark[];
}

const SUPPLIED: Partial<Record<Kind, string[]>> = {
  models: ["default", "fast", "embedding", "rerank"],
  tools: OPT_IN_TOOLS,
};

function changeOf({ kind, name, body }: Definition, saved: Saved | undefined): Change {
  if (!saved) return { kind, name, action: "create", version: null, diff: [] };
  return canonicalJson(saved.body) === canonicalJson(body)
    ? { kind, name, action: "unchanged", version: saved.version, diff: [] }
    : { kind, name, action: "update", version: null, diff: diffOf(saved.body, body) };
}

export function describeChange({ kind, name, action, version, diff }: Change): string {
  return [`${action.padEnd(9)} ${kind}/${name}${version === null ? "" : `@${version}`}`, ...diff].join("\n    ");
}

/** Finds what the server would refuse halfway. */
async function findMissing(client: ReinsClient, definitions: Definition[], catalog: Entry[]): Promise<Remark[]> {
  const secretsOf = ({ kind, body }: Definition): { path: string; name: string }[] =>
    (rulesOf(kind).secretFields?.(body) ?? []).flatMap(({ path, template }) =>
      secretNames(template ?? null).map((name) => ({ path, name })),
    );
  const stored = new Set<string>();
  if (definitions.some((each) => secretsOf(each).length > 0))
    for await (const { name } of client.list<{ name: string }>("/v1/secrets")) stored.add(name);

  const known = [...definitions, ...catalog];
  const errors: Remark[] = [];
  for (const definition of definitions) {
    const place = (detail: Detail): Remark[] => remarksOn(definition, { message: "", details: [detail] });
    const twin = catalog.find(({ kind, name }) => kind === definition.kind && name === definition.name);
    if (twin?.in_code && twin.kind !== "tools")
      errors.push(...place({ path: "", message: "The Worker's code defines it too. Keep one of the two" }));
    for (const { path, name } of secretsOf(definition).filter((secret) => !stored.has(secret.name)))
      errors.push(
        ...place({ path, message: `There is no secret ${name}. Store it with \`reins secrets set ${name}\`` }),
      );
    for (const link of linksOf(definition).filter((each) => !targetOf(each, known))) {
      const supplied = SUPPLIED[link.kind] ?? [];
      if (supplied.includes(link.ref)) continue;
      const names = known.filter(({ kind }) => kind === link.kind).map(({ name }) => name);
      const guess = nearest(link.ref, [...names, ...supplied]);
      const missing = `There is no ${singular(link.kind)} '${link.ref}' in the folder or on the server`;
      errors.push(...place({ path: link.path, message: guess ? `${missing}. Did you mean '${guess}'?` : missing }));
    }
  }
  return errors;
}

async function save(client: ReinsClient, definition: Definition, outcome: Outcome): Promise<number | undefined> {
  const { kind, name, body } = definition;
  try {
    const saved = await client.request<{ version: number; warnings?: { message: string }[] }>(
      "PUT",
      `/v1/${kind}/${name}`,
      { body },
    );
    outcome.warnings.push(...(saved.warnings ?? []).flatMap((warning) => remarksOn(definition, warning)));
    return saved.version;
  } catch (error) {
    if (!(error instanceof ReinsError) || ![400, 409, 413].includes(error.status)) throw error;
    outcome.errors.push(...remarksOn(definition, error));
    return undefined;
  }
}

export function isEmpty({ definitions, errors }: Folder): boolean {
  return definitions.length + errors.length === 0;
}

/** For a folder that was named in order to be applied, in which finding nothing is a mistake. */
export function readToApply(folder: string): Folder {
  const read = readFolder(folder);
  const message = `No definitions. They belong in ${KINDS.join("/, ")}/.`;
  return isEmpty(read) ? { ...read, errors: [{ file: folder, line: 1, path: "", message }] } : read;
}

/** Nothing is saved until every file has been checked. `tell` gets each change as it is made. */
export async function apply(
  { definitions, ...remarks }: Folder,
  connect: () => ReinsClient,
  dryRun: boolean,
  tell: (change: Change) => void,
): Promise<Outcome> {
  const { ordered, errors: circles } = inDependencyOrder(definitions);
  const outcome: Outcome = { changes: [], errors: [...remarks.errors, ...circles], warnings: remarks.warnings };
  if (outcome.errors.length > 0) return outcome;

  const client = connect();
  const catalog = await listCatalog(
    client,
    ordered.flatMap((each) => [each, ...linksOf(each)].map(({ kind }) => kind)),
  );
  const errors = await findMissing(client, ordered, catalog);
  outcome.errors.push(...errors);
  if (errors.length > 0) return outcome;

  for (const definition of ordered) {
    const entry = catalog.find(({ kind, name }) => kind === definition.kind && name === definition.name);
    const change = changeOf(definition, entry && !entry.in_code ? await readLatest(client, entry) : undefined);
    if (change.action !== "unchanged" && !dryRun) {
      const version = await save(client, definition, outcome);
      if (version === undefined) break;
      change.version = version;
    }
    outcome.changes.push(change);
    tell(change);
  }
  return outcome;
}

export const command = defineCommand({
  summary: "Save a folder of definitions, showing what changes",
  usage: ["apply [DIR] [--dry-run]"],
  arity: [0, 1],
  options: { "dry-run": { type: "boolean" } },
  async run({ args: [folder = "."], flags, json, connect, report }) {
    const dryRun = flags["dry-run"] === true;
    const outcome = await apply(
      readToApply(folder),
      connect,
      dryRun,
      (change) => json || print(describeChange(change)),
    );
    for (const warning of outcome.warnings)
      note(describeRemark({ ...warning, path: `warning${warning.path && `: ${warning.path}`}` }), "yellow");
    for (const error of outcome.errors) note(describeRemark(error), "red");
    const changed = outcome.changes.filter(({ action }) => action !== "unchanged").length;
    const counts = `${changed} ${dryRun ? "would be saved" : "saved"}, ${outcome.changes.length - changed} unchanged.`;
    const stopped =
      changed > 0 ? `Stopped after saving ${changed}. Mend the file and apply again.` : "Nothing was saved.";
    report({ dry_run: dryRun, ...outcome }, outcome.errors.length > 0 ? stopped : counts);
    return outcome.errors.length > 0 ? EXIT.failed : EXIT.ok;
  },
});
