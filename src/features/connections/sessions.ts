import { endSession, reach } from "../../adapters/tools/mcp/target.ts";
import { hasEnded } from "../../core/journal/statechart.ts";
import { defineJob, type JobKind } from "../../runtime/ports/jobs.ts";

/** A user who writes again within this time finds the servers as they were left. */
const IDLE_MS = 30 * 60_000;
const PLACE = { key: "mcp sessions", lane: "mcp sessions" };

/** Ends a task's MCP sessions once it has been over for a while, one server at a time. Each run's end starts it afresh. */
export const endSessionsJob: JobKind<{ server: number }> = defineJob({
  kind: "end_sessions",
  causedBy: (event, { ending, definitions }) =>
    ending?.seq === event.seq && Boolean(definitions?.servers.length) && { ...PLACE, job: { server: 0 } },
  attempts: 3,
  subrequests: 7,
  async run({ server }, context) {
    const { state, clock } = context;
    const { mcp, contract } = state.definitions?.servers[server] ?? {};
    if (!mcp || !hasEnded(state.phase)) return [];
    const reached = await reach(context, { mcp, connection: contract?.connection }, true);
    const session = reached.ok && reached.value.kept?.get();
    if (reached.ok && session && hasEnded(state.phase)) {
      const due_at = state.updated_at + IDLE_MS;
      if (clock.now() < due_at) return [endSessionsJob.queue({ server }, { ...PLACE, due_at })];
      reached.value.kept?.set(undefined);
      await endSession(reached.value, session);
    }
    return [endSessionsJob.queue({ server: server + 1 }, PLACE)];
  },
});
