import { callerScope } from "../../../core/rules/judge.ts";
import type { McpDefinition } from "../../../definitions/tools/mcp.ts";
import { secretNames } from "../../../lib/cel/template.ts";
import { digest } from "../../../lib/hash.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { withTimeout } from "../../../lib/timers.ts";
import { grantHolder, withToken } from "../common/connection.ts";
import type { Session, ToolContext } from "../common/context.ts";
import { resolveTarget, type Target } from "../common/target.ts";

const GOODBYE_MS = 2000;

export interface McpTarget {
  url: URL;
  headers: Record<string, string>;
  signal: AbortSignal;
  /** Where the session is kept between exchanges. Without it, each has one of its own. */
  kept?: { get(): Session | undefined; set(session: Session | undefined): void };
  /** Called when the server answers 401 or 403. */
  denied?(status: number): void;
}

export type McpContext = Pick<ToolContext, "state" | "services" | "vault"> & Partial<Pick<ToolContext, "sessions">>;
export type Addressed = { mcp: Pick<McpDefinition, "url" | "headers">; connection?: string };
export type Reached = Omit<McpTarget, "signal"> & { target: Target };

/** The server's address as OAuth names it. It is shown and stored, so a URL that holds a secret has none. */
function resourceAt({ mcp }: Addressed, { origin, pathname }: URL): string | undefined {
  return secretNames(mcp.url).length === 0 ? origin + pathname : undefined;
}

export async function resourceOf(context: McpContext, server: Addressed): Promise<string | undefined> {
  const target = await resolveTarget(context, server.mcp, callerScope(context.state));
  return target.ok ? resourceAt(server, target.value.url) : undefined;
}

/** A session belongs to the address and headers that opened it, apart from a token, which is renewed. */
export async function reach(
  context: McpContext,
  server: Addressed,
  onlyInSession: boolean = false,
): Promise<Result<Reached>> {
  const { state, services, sessions } = context;
  const addressed = await resolveTarget(context, server.mcp, callerScope(state));
  if (!addressed.ok) return addressed;
  const { url, headers } = addressed.value;
  const key = digest([url.href, [...headers], server.connection]);
  const target = await withToken(services, addressed.value, {
    tenant: state.task.tenant,
    connection: onlyInSession && !sessions?.get(key) ? undefined : server.connection,
    user: grantHolder(state.task),
    resource: resourceAt(server, url),
  });
  if (!target.ok) return target;
  const kept: McpTarget["kept"] = sessions && {
    get: () => sessions.get(key),
    set: (session) => sessions.set(key, session),
  };
  return ok({ url, headers: Object.fromEntries(target.value.headers), kept, target: target.value });
}

/** Frees a session. Its failure changes nothing. */
export async function endSession(
  { url, headers: given }: Pick<McpTarget, "url" | "headers">,
  { id, version }: Session,
): Promise<void> {
  const headers = { ...given, "mcp-session-id": id, ...(version && { "mcp-protocol-version": version }) };
  await withTimeout(GOODBYE_MS, new AbortController().signal, (signal) =>
    fetch(url, { method: "DELETE", headers, redirect: "manual", signal }).then((response) => response.body?.cancel()),
  ).catch(() => undefined);
}
