// What a call does when its connection has no token for it.

import { reach, resourceOf } from "../../adapters/tools/mcp/target.ts";
import { pendingId } from "../../core/journal/ids.ts";
import type { Call } from "../../core/journal/state.ts";
import { awaitsGrant } from "../../core/run/call-order.ts";
import { delayed } from "../../core/run/retry.ts";
import { finished } from "../../core/tools/results.ts";
import { toolboxOf } from "../../core/tools/toolbox.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { JsonObject } from "../../lib/json.ts";
import { ok, type Problem, type Result } from "../../lib/result.ts";
import { type EffectContext, momentOf } from "../ports/context.ts";
import { BUSY_CODES, listServers } from "./prepare.ts";

/** About a minute of backing off. Nothing has been sent, so this uses none of the call's attempts. */
const MAX_DELAYS = 6;

/** Has the call wait for a renewal or for its user's grant. False if waiting would not help. */
export async function awaitToken(
  context: EffectContext,
  call: Call,
  tool: Tool,
  args: JsonObject,
  problem: Problem,
): Promise<boolean> {
  const { state, record, clock } = context;
  const { connection = "" } = tool;
  if (BUSY_CODES.includes(problem.code) && (state.run.delay?.count ?? 0) < MAX_DELAYS) {
    record(delayed(state, problem, momentOf(clock)));
    return true;
  }
  if (problem.code !== "authorization_needed" || state.run.declined?.includes(connection)) return false;
  const resource = tool.kind === "mcp" ? await resourceOf(context, tool) : undefined;
  const id = pendingId(state.task.id, state.seq + 1);
  const expires_at = clock.now() + Math.ceil(tool.approval_expires_s * 1000);
  record(
    awaitsGrant(state.calls)
      ? { type: "tool.held", call: call.id, args, until: "grant" }
      : {
          type: "pending.opened",
          call: call.id,
          item: { id, kind: "authorization", connection, resource, expires_at },
        },
  );
  return true;
}

export function isUnlisted(tool: Tool | undefined): tool is Tool<"mcp"> & { unlisted: true } {
  return tool?.kind === "mcp" && tool.unlisted === true;
}

/**
 * Lists the servers again if the grant is there. A workflow's call then goes on, as one of the real tool.
 * A failure is this call's alone: to end the run here would cut off the writes that are in flight.
 */
export async function listAfterGrant(context: EffectContext, call: Call, tool: Tool<"mcp">): Promise<Result<null>> {
  const { state, record } = context;
  const reached = await reach(context, tool);
  const listed = reached.ok ? await listServers(context, tool.name) : reached;
  if (!listed.ok) return listed;
  if (!state.flow && !isUnlisted(toolboxOf(state).find(call.tool)))
    record(finished(state, call, { outcome: "ok", text: "The account is connected, and you now have its tools." }));
  return ok(null);
}
