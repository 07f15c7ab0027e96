import type { RecordedOf } from "../agent/events.ts";
import { pinnedOf, type TaskState } from "../agent/state.ts";
import type { Report } from "../agent/team.ts";
import { own } from "../common/json.ts";
import type { ErrandContext } from "../tasks/errand.ts";
import { withTask } from "../tasks/task-object.ts";
import { type Letter, relayOf } from "./letters.ts";
import { pathOf, rootOf } from "./lineage.ts";

function assignLetter(state: TaskState, event: RecordedOf<"child.assigned">): Letter | null {
  const member = own(pinnedOf(state).team, event.member);
  if (!member) return null;
  const { tenant, user, metadata } = state.task;
  const lineage = {
    root: rootOf(state.task),
    path: [...pathOf(state.task), event.ordinal],
    context: event.context,
    duty: event.duty,
  };
  const subject = { [member.kind === "agents" ? "agent" : "workflow"]: `${member.name}@${member.frozen.version}` };
  const task = { id: event.child, tenant, ...subject, user, metadata, limits: {}, may_raise_limits: false, lineage };
  return { type: "assign", task, assignment: { ...event.assignment, frozen: member.frozen }, input: event.input };
}

/** What the parent records when a child that it waits for has been erased. */
function erasedReport(state: TaskState, id: string): Report | null {
  const child = Object.values(state.children).find((each) => each.id === id);
  if (!child) return null;
  const error = { code: "erased", message: "The child task was erased." };
  const flags = { starved: false, unpriced: false, wrote: true, degraded: false };
  return {
    seq: child.seq + 1,
    assignment: child.assignments,
    status: "failed",
    output: null,
    stop_reason: null,
    error,
    usage: child.usage,
    pending: [],
    ...flags,
  };
}

/** Sends a child the letter that the event `seq` calls for. */
export async function writeToChild({ state, journal, services, record }: ErrandContext, seq: number): Promise<void> {
  const event = journal.event(seq);
  if (event?.type !== "child.assigned" && event?.type !== "child.dismissed") return;
  const letter =
    event.type === "child.assigned" ? assignLetter(state, event) : ({ type: "dismiss", how: event.how } as const);
  if (!letter) return;
  const delivered = await withTask(services.env, state.task.tenant, event.child, (child) => child.deliver(letter));
  const isAwaited = state.calls.some(
    ({ status, delegation }) => status === "delegated" && delegation?.child === event.child,
  );
  const report = !delivered.ok && isAwaited ? erasedReport(state, event.child) : null;
  if (report) record({ type: "child.reported", child: event.child, name: "erased", report });
}

export async function writeToParent({ state, services }: ErrandContext): Promise<void> {
  const relay = relayOf(state);
  if (relay) await withTask(services.env, state.task.tenant, relay.to, (parent) => parent.deliver(relay.letter));
}
