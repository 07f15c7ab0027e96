import { type ReinsClient, ReinsError } from "../../client/index.ts";
import { APPLY_LIMITS, type Applied, MAX_APPLY_BYTES } from "../../src/definitions/apply.ts";
import { KINDS } from "../../src/definitions/kinds.ts";
import { canonicalJson } from "../../src/lib/json.ts";
import type { Detail } from "../../src/lib/result.ts";
import { CliError, defineCommand, EXIT } from "../common/command.ts";
import { note, print } from "../common/terminal.ts";
import { listCatalog, readLatest, type Saved } from "../definitions/catalog.ts";
import { type Folder, readFolder } from "../definitions/folder.ts";
import { inDependencyOrder, linksOf } from "../definitions/order.ts";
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

function changeOf({ kind, name, body }: Definition, saved: Saved | undefined): Change {
  if (!saved) return { kind, name, action: "create", version: null, diff: [] };
  return canonicalJson(saved.body) === canonicalJson(body)
    ? { kind, name, action: "unchanged", version: saved.version, diff: [] }
    : { kind, name, action: "update", version: null, diff: diffOf(saved.body, body) };
}

export function describeChange({ kind, name, action, version, diff }: Change): string {
  return [`${action.padEnd(9)} ${kind}/${name}${version === null ? "" : `@${version}`}`, ...diff].join("\n    ");
}

/** The server's paths begin with the definition's place in the request. */
function placed(sent: Definition[], { path, message }: Detail): Remark[] {
  const [, index, field = ""] = /^definitions\.(\d+)\.body(?:\.(.*))?$/s.exec(path) ?? [];
  const definition = sent[Number(index)];
  return definition ? remarksOn(definition, { message, details: [{ path: field, message }] }) : [];
}

/** Gives the server's errors as remarks, and throws a refusal that is of no one file. */
async function send(client: ReinsClient, sent: Definition[], dryRun: boolean): Promise<Applied | Remark[]> {
  const definitions = sent.map(({ kind, name, body }) => ({ kind, name, body }));
  const raw = { type: "application/json", bytes: new TextEncoder().encode(JSON.stringify({ definitions })) };
  if (raw.bytes.length > MAX_APPLY_BYTES) throw new CliError(`Nothing was saved. ${APPLY_LIMITS}`);
  try {
    return await client.request<Applied>("PUT", "/v1/definitions", { raw, query: { dry_run: dryRun } });
  } catch (error) {
    const errors = error instanceof ReinsError ? error.details.flatMap((detail) => placed(sent, detail)) : [];
    if (errors.length === 0) throw error;
    return errors;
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

/** Saves all that has changed, or nothing. */
export async function apply(
  { definitions, ...remarks }: Folder,
  connect: () => ReinsClient,
  dryRun: boolean,
): Promise<Outcome> {
  const { ordered, errors: circles } = inDependencyOrder(definitions);
  const { warnings } = remarks;
  const refused = (errors: Remark[]): Outcome => ({ changes: [], errors, warnings });
  if (remarks.errors.length + circles.length > 0) return refused([...remarks.errors, ...circles]);

  const client = connect();
  const catalog = await listCatalog(
    client,
    ordered.map(({ kind }) => kind),
  );
  const changes = new Map<Definition, Change>();
  const twins: Remark[] = [];
  for (const definition of ordered) {
    const entry = catalog.find(({ kind, name }) => kind === definition.kind && name === definition.name);
    if (entry?.in_code && entry.kind !== "tools")
      twins.push(...remarksOn(definition, { message: "The Worker's code defines it too. Keep one of the two" }));
    changes.set(
      definition,
      changeOf(definition, entry && !entry.in_code ? await readLatest(client, entry) : undefined),
    );
  }
  if (twins.length > 0) return refused(twins);

  // One that is unchanged is checked too if it refers to others, since a change to those may break it.
  // An OpenAPI tool is not, since that would load its document anew.
  const isChanged = (each: Definition): boolean => changes.get(each)?.action !== "unchanged";
  const sent = ordered.filter((each) => isChanged(each) || (linksOf(each).length > 0 && !each.body.openapi));
  const applied = await send(client, sent, dryRun);
  if (Array.isArray(applied)) return refused(applied);
  for (const [index, { action, version, warnings: given }] of applied.changes.entries()) {
    const definition = sent[index] as Definition;
    const change = changes.get(definition) as Change;
    // The order of a schema's properties is a change that the diff does not show.
    if (change.action === "unchanged" && action === "unchanged") continue;
    if (change.action === "unchanged") change.action = action;
    change.version = dryRun ? null : version;
    warnings.push(...given.flatMap((warning) => remarksOn(definition, warning)));
  }
  return { changes: [...changes.values()], errors: [], warnings };
}

export const command = defineCommand({
  summary: "Save a folder of definitions, showing what changes",
  usage: ["apply [DIR] [--dry-run]"],
  arity: [0, 1],
  options: { "dry-run": { type: "boolean" } },
  async run({ args: [folder = "."], flags, json, connect, report }) {
    const dryRun = flags["dry-run"] === true;
    const outcome = await apply(readToApply(folder), connect, dryRun);
    if (!json) for (const change of outcome.changes) print(describeChange(change));
    for (const warning of outcome.warnings)
      note(describeRemark({ ...warning, path: `warning${warning.path && `: ${warning.path}`}` }), "yellow");
    for (const error of outcome.errors) note(describeRemark(error), "red");
    const changed = outcome.changes.filter(({ action }) => action !== "unchanged").length;
    const counts = `${changed} ${dryRun ? "would be saved" : "saved"}, ${outcome.changes.length - changed} unchanged.`;
    report({ dry_run: dryRun, ...outcome }, outcome.errors.length > 0 ? "Nothing was saved." : counts);
    return outcome.errors.length > 0 ? EXIT.failed : EXIT.ok;
  },
});
