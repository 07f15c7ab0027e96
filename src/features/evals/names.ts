// A misspelt name in a case would never match: its `must_not_call` would always pass, and its mock would let a real call through.

import { Vault } from "../../adapters/access/vault.ts";
import { treeOf } from "../../adapters/catalog/pin-team.ts";
import type { Node } from "../../adapters/catalog/resolve.ts";
import { liveNames, lookUp } from "../../adapters/catalog/store.ts";
import { withToken } from "../../adapters/tools/common/connection.ts";
import { resolveTarget } from "../../adapters/tools/common/target.ts";
import { listMcpTools } from "../../adapters/tools/mcp/requests.ts";
import { CALL_TOOL, delegateTool } from "../../core/tools/runtime-tools.ts";
import { toolsNamedBy } from "../../definitions/checks/graders.ts";
import type { Case } from "../../definitions/schemas/dataset.ts";
import { type Kind, parseReference } from "../../definitions/schemas/reference.ts";
import type { WorkflowDefinition } from "../../definitions/schemas/workflow.ts";
import { LOADED } from "../../definitions/tools/index.ts";
import type { McpDefinition } from "../../definitions/tools/mcp.ts";
import { isObject, type JsonObject } from "../../lib/json.ts";
import { type Detail, fail, invalid, ok, type Result } from "../../lib/result.ts";
import { nearest, preview } from "../../lib/text.ts";
import { withTimeout } from "../../lib/timers.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { isSameTool } from "./graders.ts";

const LIST_TIMEOUT_MS = 30_000;
const MAX_REPORTED = 20;
const NO_GRANT = fail("no_grant", "A trial uses no user's grant.");

/** A name, and the first case that has it in this field. */
interface Mention {
  field: "must_call" | "must_not_call" | "rule" | "tool_mocks" | "pending";
  name: string;
  case: Case;
}

type Named = Pick<Node, "name" | "body">;

function mentionsIn(cases: Case[]): Mention[] {
  const found = new Map<string, Mention>();
  for (const each of cases) {
    const add = (field: Mention["field"], names: string | string[] = []): void => {
      for (const name of [names].flat())
        if (!found.has(`${field} ${name}`)) found.set(`${field} ${name}`, { field, name, case: each });
    };
    add("tool_mocks", Object.keys(each.tool_mocks ?? {}));
    add("pending", Object.keys(each.pending ?? {}));
    for (const { field, name } of (each.graders ?? []).flatMap(toolsNamedBy)) add(field, name);
  }
  return [...found.values()];
}

function matches({ field, name }: Mention, known: string): boolean {
  return known === name || ((field === "must_call" || field === "must_not_call") && isSameTool(known, name));
}

async function latest({ db }: Services, tenant: string, kind: Kind): Promise<Named[]> {
  const wanted = (await liveNames(db, tenant, kind)).map((name) => ({ kind, name, version: null, label: null }));
  return (await lookUp(db, tenant, wanted)).map(({ position, body }) => ({
    name: wanted[position]?.name ?? "",
    body: JSON.parse(body ?? "{}") as JsonObject,
  }));
}

/** Asks an MCP server for its tools, as a trial of this case would. It fails with `no_grant` if only a user could. */
async function toolsOf(
  services: Services,
  tenant: string,
  server: Named,
  { user = null, metadata = {} }: Case,
): Promise<Result<string[]>> {
  const { db, settings } = services;
  if (!settings.keys.ok) return settings.keys;
  const vault = await Vault.open(db, settings.keys.value, tenant);
  const refuse = (why: string): Result<string[]> =>
    fail(
      "mcp_failed",
      `The dataset names a tool of the MCP server '${server.name}', which did not list its tools: ${preview(vault.redact(why), 1000)}`,
    );
  const context = { services, vault: async () => ok(vault) };
  const { mcp, connection } = server.body as { mcp: McpDefinition; connection?: string };
  const addressed = await resolveTarget(context, mcp, { user, metadata });
  if (!addressed.ok) return refuse(addressed.problem.message);
  const holder = { tenant, connection, user: NO_GRANT, resource: addressed.value.url.href };
  const target = await withToken(services, addressed.value, holder);
  if (!target.ok) return target.problem.code === "no_grant" ? target : refuse(target.problem.message);
  const { url, headers, redact } = target.value;
  const listed = await withTimeout(LIST_TIMEOUT_MS, new AbortController().signal, (signal) =>
    listMcpTools({ url, headers: Object.fromEntries(headers), signal }),
  );
  return listed.kind === "done"
    ? ok(listed.tools.map(({ name }) => `${server.name}.${redact(name)}`))
    : refuse(redact(listed.message));
}

function unlistedNames(server: Named, tree: Node[], mentions: Mention[]): string[] {
  const named = tree.flatMap(({ links }) =>
    Object.keys(links).map((key) => parseReference(key.replace(/^tools\//, "")).name),
  );
  const mocked = mentions.flatMap(({ field, name }) => (field === "tool_mocks" ? name : []));
  return [...named, ...mocked].filter((name) => name.startsWith(`${server.name}.`));
}

/**
 * Refuses a name that neither the subject, at its frozen versions, nor the tenant has. The tenant's count too, since
 * one dataset serves versions with and without a tool.
 */
export async function checkNames(
  services: Services,
  tenant: string,
  subject: Node,
  cases: Case[],
): Promise<Result<null>> {
  const tree = treeOf(subject);
  const supplied = [...services.tools.keys(), ...services.builtins.keys(), CALL_TOOL.name, delegateTool([]).name];
  const [tools, steps] = [new Set(supplied), new Set<string>()];
  const servers = new Map<string, Named>();
  const learn = (definitions: Named[], workflows: Named[]): void => {
    for (const each of definitions) {
      const loaded = each.body[LOADED];
      if (isObject(loaded)) for (const id of Object.keys(loaded.operations ?? {})) tools.add(`${each.name}.${id}`);
      else if (!each.body.mcp) tools.add(each.name);
      else if (!servers.has(each.name)) servers.set(each.name, each);
    }
    for (const { body } of workflows) for (const { id } of (body as unknown as WorkflowDefinition).steps) steps.add(id);
  };
  const knownFor = ({ field }: Mention): string[] => [...tools, ...(field === "pending" ? steps : [])];
  const isUnknown = (mention: Mention): boolean =>
    !tools.has(mention.name) && !knownFor(mention).some((known) => matches(mention, known));

  learn(
    tree.flatMap(({ links }) => Object.values(links).flatMap((node) => (node?.kind === "tools" ? node : []))),
    tree.filter(({ kind }) => kind === "workflows"),
  );
  const mentions = mentionsIn(cases);
  if (!mentions.some(isUnknown)) return ok(null);
  learn(...(await Promise.all([latest(services, tenant, "tools"), latest(services, tenant, "workflows")])));
  for (const server of servers.values()) {
    const first = mentions.find((each) => isSameTool(server.name, each.name.split(".")[0] ?? "") && isUnknown(each));
    const listed = first ? await toolsOf(services, tenant, server, first.case) : ok([]);
    if (!listed.ok && listed.problem.code !== "no_grant") return listed;
    // A trial then has no other tools of that server than those which the agent names or a case mocks.
    const names = listed.ok ? listed.value : unlistedNames(server, tree, mentions);
    for (const name of names) tools.add(name);
  }

  const faults: Detail[] = [];
  for (const mention of mentions) {
    if (faults.length === MAX_REPORTED) break;
    if (!isUnknown(mention)) continue;
    const { field, name } = mention;
    faults.push({
      path: `dataset, case ${mention.case.id}, ${field}`,
      message: `There is no ${field === "pending" ? "tool or step" : "tool"} '${preview(name, 128)}'. The nearest is '${nearest(name, knownFor(mention))}'`,
    });
  }
  return faults.length > 0 ? invalid(faults, "unknown_reference") : ok(null);
}
