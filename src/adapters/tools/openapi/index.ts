import type { Tool } from "../../../definitions/tools/index.ts";
import { operationName } from "../../../definitions/tools/openapi.ts";
import { nearest } from "../../../lib/text.ts";
import { tokenSubrequests } from "../common/connection.ts";
import type { CatalogKind } from "../common/kind.ts";
import type { Loaded } from "./load.ts";
import { checkKeys, prepare } from "./request.ts";

/** Of a larger set, the model searches for those that it needs. */
const MOST_LISTED = 20;

export const openApiKind: CatalogKind<"openapi"> = {
  load: async ({ body, contract, name }, allowPrivate) =>
    (await import("./load.ts")).load(body, contract, name, allowPrivate),
  pin({ name, version, contract, body, member, loaded }, { tools }) {
    const { base_url, operations } = loaded as Loaded;
    const ids = Object.keys(operations);
    if (!member) return `'${name}' is an API. List '${name}.*' for all its operations, or '${name}.OPERATION' for one`;
    if (member !== "*" && !ids.includes(member))
      return `The API '${name}' has no operation '${member}'. The nearest is '${nearest(member, ids)}'`;
    if (tools.some((tool) => tool.kind === "openapi" && tool.name.startsWith(`${name}.`) && tool.version !== version))
      return `The API '${name}' is listed at two versions`;
    const terms = new Map(Object.entries(body.tools ?? {}).map(([id, given]) => [operationName(id), given]));
    for (const [id, operation] of Object.entries(operations).filter(([each]) => member === "*" || member === each)) {
      const tool: Tool<"openapi"> = {
        ...contract,
        ...operation,
        effect: ["GET", "HEAD"].includes(operation.route.method) ? "read" : "write",
        defer: member === "*" && (contract.defer || ids.length > MOST_LISTED),
        ...terms.get(id),
        name: `${name}.${id}`,
        version,
        kind: "openapi",
        server: { url: base_url, headers: body.headers },
        bound: Object.keys(body.bind ?? {}),
      };
      const at = tools.findIndex((other) => other.name === tool.name);
      if (at < 0) tools.push(tool);
      else if (member !== "*") tools[at] = tool;
    }
    return undefined;
  },
  check: async (_context, tool, { args }) => checkKeys(tool, args),
  prepare,
  subrequests: (tool) => 1 + tokenSubrequests(tool),
};
