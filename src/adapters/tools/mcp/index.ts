import type { ToolServer } from "../../../core/journal/pinned.ts";
import type { TaskState } from "../../../core/journal/state.ts";
import type { Attempt } from "../../../core/tools/attempt.ts";
import { forSending } from "../../../core/tools/long-integers.ts";
import { MAX_TOOLS } from "../../../definitions/schemas/agent.ts";
import type { Tool } from "../../../definitions/tools/index.ts";
import { isObject, own } from "../../../lib/json.ts";
import { fail, ok, type Result } from "../../../lib/result.ts";
import { nearest, preview } from "../../../lib/text.ts";
import { withTimeout } from "../../../lib/timers.ts";
import { afterUnauthorized, tokenSubrequests } from "../common/connection.ts";
import type { Invocation, Send, ToolContext } from "../common/context.ts";
import type { CatalogKind } from "../common/kind.ts";
import { redactValue } from "../common/redact.ts";
import { callMcpTool, listMcpTools, TEXT_FIELD } from "./requests.ts";
import { type McpContext, type McpTarget, type Reached, reach } from "./target.ts";

const LIST_TIMEOUT_MS = 30_000;
const CONNECT = "connect";
/** A forgotten session, a handshake, the request, and the end of a spare session. */
const EXCHANGE_SUBREQUESTS = 6;

export function serverSubrequests(server: { connection?: string }): number {
  return EXCHANGE_SUBREQUESTS + tokenSubrequests(server);
}

async function through<Outcome extends { kind: string }>(
  reached: Reached,
  signal: AbortSignal,
  request: (target: McpTarget) => Promise<Outcome>,
  onDenied?: () => void,
): Promise<Outcome | Extract<Attempt, { kind: "busy" }>> {
  let denial: number | undefined;
  const outcome = await request({ ...reached, signal, denied: (status) => (denial = status) });
  if (denial) onDenied?.();
  return denial === 401 ? afterUnauthorized(reached.target, outcome) : outcome;
}

/**
 * What stands in for a server's tools while there is no grant to list them with. An agent gets one that asks for the grant,
 * so that a user who has no need of the server is never asked. A workflow gets those that it names, and a trial those that it mocks.
 */
function unlisted(
  { task, flow }: TaskState,
  { name, version, only, contract, mcp: { tools: terms = {}, ...mcp } }: ToolServer,
): Tool[] {
  const mocked = Object.keys(task.trial?.tool_mocks ?? {}).flatMap((key) =>
    key.startsWith(`${name}.`) ? key.slice(name.length + 1) : [],
  );
  const tool = (remote_name: string): Tool<"mcp"> => ({
    ...contract,
    ...own(terms, remote_name),
    name: `${name}.${remote_name}`,
    version,
    kind: "mcp",
    mcp,
    remote_name,
  });
  if (task.trial) return (only ?? mocked).map(tool);
  if (flow) return (only ?? []).map((each) => ({ ...tool(each), unlisted: true }));
  const about = `Connects the user's account at ${name}, and then you get its tools. Call it as soon as you need them.`;
  const description = [about, contract.description].filter(Boolean).join(" ");
  return [
    {
      ...tool(CONNECT),
      description,
      examples: undefined,
      effect: "read",
      defer: false,
      background: false,
      unlisted: true,
    },
  ];
}

/**
 * Lists a server's tools. Each gets the terms of the server's definition: a server's own hints about its tools are
 * not trusted. The codes `mcp_busy` and `connection_busy` mean that asking again later may work. A server that turns a user's account
 * away fails an agent only if it `isWanted`, so that their other questions are still answered.
 */
export async function discover(
  context: McpContext,
  server: ToolServer,
  signal: AbortSignal,
  isWanted: boolean = true,
): Promise<Result<Tool[]>> {
  const { name, version, only, contract } = server;
  const { tools: terms = {}, ...mcp } = server.mcp;
  const reached = await reach(context, { mcp, connection: contract.connection });
  if (!reached.ok)
    return ["authorization_needed", "no_grant"].includes(reached.problem.code)
      ? ok(unlisted(context.state, server))
      : reached;
  const { redact, token } = reached.value.target;
  let isDenied = false;
  const listed = await withTimeout(LIST_TIMEOUT_MS, signal, (limited) =>
    through(reached.value, limited, listMcpTools, () => (isDenied = true)),
  );
  if (listed.kind === "error" && isDenied && token?.isUsers && !isWanted) return ok(unlisted(context.state, server));
  if (listed.kind !== "done") {
    const message = `The MCP server '${name}' did not list its tools: ${preview(redact(listed.message), 1000)}`;
    return fail(listed.kind === "busy" ? "mcp_busy" : "mcp_failed", message);
  }

  const offered = redactValue(listed.tools, redact) as typeof listed.tools;
  const names = offered.map((tool) => tool.name);
  // A misspelt name in the terms would leave a tool without the approval that was meant for it.
  const missing = [...(only ?? []), ...Object.keys(terms)].find((wanted) => !names.includes(wanted));
  if (missing) {
    return fail(
      "mcp_failed",
      `The MCP server '${name}' has no tool '${missing}'. The nearest is '${nearest(missing, names)}'.`,
    );
  }
  return ok(
    offered
      .filter((tool) => only?.includes(tool.name) ?? true)
      .map(({ name: remote_name, ...described }) => ({
        ...contract,
        ...described,
        ...own(terms, remote_name),
        name: `${name}.${remote_name}`,
        version,
        kind: "mcp",
        mcp,
        remote_name,
      })),
  );
}

export function checkToolCount(tools: readonly Tool[]): Result<null> {
  const listed = tools.filter((tool) => !tool.defer).length;
  if (listed <= MAX_TOOLS) return ok(null);
  const advice = "List single tools of its MCP servers, or set defer: true on a server.";
  return fail("too_many_tools", `The agent would offer ${listed} tools, and the limit is ${MAX_TOOLS}. ${advice}`);
}

async function prepareMcp(context: ToolContext, tool: Tool<"mcp">, call: Invocation): Promise<Result<Send>> {
  const reached = await reach(context, tool);
  if (!reached.ok) return reached;
  const { redact } = reached.value.target;
  const args = forSending(tool.parameters, call.args);
  return ok(async (signal) => {
    const attempt = await through(reached.value, signal, (to) =>
      callMcpTool(to, tool.remote_name, args, tool.parameters),
    );
    if (attempt.kind !== "done") return { ...attempt, message: redact(attempt.message) };
    // A result_schema says what the result is to hold.
    if (tool.result_schema && isObject(attempt.value)) delete attempt.value[TEXT_FIELD];
    return { ...attempt, value: redactValue(attempt.value, redact) };
  });
}

export const mcpKind: CatalogKind<"mcp"> = {
  pin({ name, version, contract, body, member }, { servers }) {
    const listed = servers.get(name);
    if (!member) return `'${name}' is an MCP server. List '${name}.*' for all its tools, or '${name}.TOOL' for one`;
    if (listed && listed.version !== version) return `The server '${name}' is listed at two versions`;
    const only = member === "*" || listed?.only === null ? null : [...(listed?.only ?? []), member];
    servers.set(name, { name, version, only, contract, mcp: body });
    return undefined;
  },
  prepare: prepareMcp,
  subrequests: serverSubrequests,
};
