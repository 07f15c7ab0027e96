import type { z } from "zod";
import { checkOwnHeader, connectionLinks } from "../checks/connection.ts";
import type { KindRules } from "../checks/rules.ts";
import { complaint } from "../checks/rules.ts";
import { connectionName } from "../schemas/connection.ts";
import { clientRules } from "./client.ts";
import type { Contract } from "./contract.ts";
import { contractSchema } from "./contract.ts";
import { checkContract } from "./contract-checks.ts";
import { httpRules } from "./http.ts";
import type { Target, ToolKindRules } from "./kind.ts";
import type { McpDefinition } from "./mcp.ts";
import { mcpRules } from "./mcp.ts";
import { openApiRules, type Route } from "./openapi.ts";

/** The kinds of tool that the catalog holds. src/adapters/tools/kinds.ts says how each is pinned and run. */
const TOOL_KINDS = { http: httpRules, mcp: mcpRules, client: clientRules, openapi: openApiRules };

type Kinds = typeof TOOL_KINDS;
export type CatalogToolKind = keyof Kinds;
export type ToolBody<Kind extends CatalogToolKind> = z.output<Kinds[Kind]["schema"]>;

const names = Object.keys(TOOL_KINDS) as CatalogToolKind[];
const fields = Object.fromEntries(names.map((kind) => [kind, TOOL_KINDS[kind].schema.optional()]));

export const toolSchema = contractSchema.extend({
  ...(fields as { [Kind in CatalogToolKind]: z.ZodOptional<Kinds[Kind]["schema"]> }),
  connection: connectionName.optional(),
});
export type ToolDefinition = z.infer<typeof toolSchema>;

/** A pinned tool holds its kind's field as it was written, unless its kind is listed here. */
interface PinnedForms {
  /** `polled`: the server says that the tool only reads. That is trusted no further than to let a call be repeated. */
  mcp: {
    mcp: Omit<McpDefinition, "tools">;
    remote_name: string;
    polled?: true;
    /** It stands in for the tools of a server that lists them only once the user has given a grant. */
    unlisted?: true;
  };
  /** `server.url` is the base of each route, and `bound` has the keys of `bind`. */
  openapi: { server: Target; route: Route; bound: string[] };
  client: unknown;
  /** `approval` is then true, so that all which cannot ask the tool's function asks a person. */
  code: { approval_in_code?: true };
  builtin: unknown;
}

export type ToolKindName = CatalogToolKind | keyof PinnedForms;

/** What src/adapters/tools/builtins offers to agents that list it. */
export const OPT_IN_TOOLS = ["run_code", "ask_user", "wait", "transfer_to_human", "calculate", "fetch_page"];

/** A tool as a run pins it, which is a stored format. `version` is null for a tool that is not in the catalog. */
export type Tool<Kind extends ToolKindName = ToolKindName> = {
  [K in Kind]: Contract & { kind: K; name: string; version: number | null } & (K extends keyof PinnedForms
      ? PinnedForms[K]
      : Record<K, ToolBody<K & CatalogToolKind>>);
}[Kind];

/** The field of a stored tool that holds what its kind has read from elsewhere. The API neither takes nor shows it. */
export const LOADED = "loaded";

/** The kinds that a definition gives, which is exactly one once it has been checked, and its contract. */
export function splitTool(tool: ToolDefinition): {
  kinds: { kind: CatalogToolKind; body: unknown }[];
  contract: Contract;
} {
  const kinds = names.filter((kind) => tool[kind] !== undefined).map((kind) => ({ kind, body: tool[kind] }));
  const contract = Object.entries(tool).filter(([field]) => !Object.hasOwn(TOOL_KINDS, field) && field !== LOADED);
  return { kinds, contract: Object.fromEntries(contract) as Contract };
}

function rulesFor(kind: CatalogToolKind): ToolKindRules<unknown> {
  return TOOL_KINDS[kind];
}

export function isServer(tool: ToolDefinition): boolean {
  return names.some((kind) => tool[kind] !== undefined && rulesFor(kind).isServer);
}

export const toolKind: KindRules<ToolDefinition> = {
  schema: toolSchema,
  check(tool, context) {
    const { kinds } = splitTool(tool);
    const choices = `${names.slice(0, -1).join(", ")} and ${names.at(-1)}`;
    return [
      ...complaint("", kinds.length !== 1 && `A tool has exactly one of ${choices}, and this has ${kinds.length}`),
      ...complaint("description", !isServer(tool) && !tool.description && "Required: the model chooses a tool by it"),
      ...checkContract(context.name, tool, context.allowPrivate),
      ...kinds.flatMap(({ kind, body }) => rulesFor(kind).check(body, tool, context)),
      ...complaint("connection", tool.connection && tool.client && "A client tool sends no request from Reins"),
      ...checkOwnHeader(tool.connection, (tool.http ?? tool.mcp ?? tool.openapi)?.headers),
    ];
  },
  links: connectionLinks,
  secretFields(tool) {
    const own = splitTool(tool).kinds.flatMap(({ kind, body }) => Object.entries(rulesFor(kind).targets?.(body) ?? {}));
    return [...own, ["precheck", tool.precheck] as const].flatMap(([path, target]) => [
      { path: `${path}.url`, template: target?.url },
      { path: `${path}.headers`, template: target?.headers },
    ]);
  },
};
