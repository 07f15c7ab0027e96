import type { CatalogToolKind, Tool, ToolDefinition, ToolKindName } from "../../definitions/tools/index.ts";
import { LOADED, splitTool } from "../../definitions/tools/index.ts";
import type { JsonObject } from "../../lib/json.ts";
import type { Result } from "../../lib/result.ts";
import { builtinKind } from "./builtins/index.ts";
import { clientKind } from "./client/index.ts";
import { codeKind } from "./code/index.ts";
import type { CatalogKind, Listing, Loading, PinnedTools, ToolKind } from "./common/kind.ts";
import { httpKind } from "./http/index.ts";
import { mcpKind } from "./mcp/index.ts";
import { openApiKind } from "./openapi/index.ts";

const TOOL_KINDS: { [Kind in ToolKindName]: Kind extends CatalogToolKind ? CatalogKind<Kind> : ToolKind<Kind> } = {
  http: httpKind,
  mcp: mcpKind,
  client: clientKind,
  openapi: openApiKind,
  code: codeKind,
  builtin: builtinKind,
};

/** What it gives must be handed only this tool. */
export function kindOf({ kind }: Tool): ToolKind<ToolKindName> {
  return TOOL_KINDS[kind] as ToolKind<ToolKindName>;
}

/** Adds a tool of the catalog to what a run pins, or gives what is wrong with the reference to it. */
export function pinTool(
  definition: ToolDefinition,
  listing: Pick<Listing<never>, "name" | "version" | "member">,
  into: PinnedTools,
): string | undefined {
  const {
    kinds: [given],
    contract,
  } = splitTool(definition);
  const loaded = (definition as JsonObject)[LOADED];
  return given && TOOL_KINDS[given.kind].pin({ ...listing, contract, body: given.body as never, loaded }, into);
}

export function loadsAnything(definition: ToolDefinition): boolean {
  return splitTool(definition).kinds.some(({ kind }) => TOOL_KINDS[kind].load !== undefined);
}

/** What a tool that is being saved reads from elsewhere, if its kind reads anything. */
export function loadTool(
  definition: ToolDefinition,
  name: string,
  allowPrivate: boolean,
): Promise<Result<Loading>> | undefined {
  const {
    kinds: [given],
    contract,
  } = splitTool(definition);
  return given && TOOL_KINDS[given.kind].load?.({ name, contract, body: given.body as never }, allowPrivate);
}

/** The most subrequests that a call of this tool makes. */
export function subrequestsOf(tool: Tool | undefined): number {
  return tool ? kindOf(tool).subrequests(tool) + (tool.precheck ? 1 : 0) : 1;
}
