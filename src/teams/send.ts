import type { RecordedOf } from "../agent/events.ts";
import { pinnedOf, type TaskState } from "../agent/state.ts";
import { own } from "../common/json.ts";
import type { ErrandContext } from "../tasks/errand.ts";
import { withTask } from "../tasks/task-object.ts";
import { type Letter, relayOf } from "./letters.ts";
import { pathOf, rootOf } from "./lineage.ts";
import { childErased } from "./receive.ts";

function assignLetter(state: TaskState, event: RecordedOf<"child.assigned">): Letter | null {
  const member = own(pinnedOf(state).team, event.member);
  if (!member) return null;
  const { tenant, user, metadata, traceparent, trial, fork } = state.task;
  const lineage = {
    root: rootOf(state.task),
    path: [...pathOf(state.task), event.ordinal],
    context: event.context,
    duty: event.duty,
  };
  const subject = { [member.kind === "agents" ? "agent" : "workflow"]: `${member.name}@${member.frozen.version}` };
  const task = {
    id: event.child,
    tenant,
    ...subject,
    user,
    metadata,
    limits: {},
    may_raise_limits: false,
    traceparent,
    trial,
    fork,
    lineage,
  };
  return { type: "assign", task, assignment: { ...event.assignment, frozen: member.frozen }, input: event.input };
}

/** Sends a child the letter that the event `seq` calls for. */
export async function writeToChild({ state, journal, services, record }: ErrandContext, seq: number): Promise<void> {
  const event = journal.event(seq);
  if (event?.type !== "child.assigned" && event?.type !== "child.dismissed") return;
  const letter =
    event.type === "child.assigned" ? assignLetter(state, event) : ({ type: "dismiss", how: event.how } as const);
  if (!letter) return;
  const delivered = await withTask(services.env, state.task.tenant, event.child, (child) => child.deliver(letter));
  const events = delivered.ok ? [] : childErased(state, event.child);
  if (events.length > 0) record(...events);
}

export async function writeToParent({ state, services }: ErrandContext): Promise<void> {
  const relay = relayOf(state);
  if (relay) await withTask(services.env, state.task.tenant, relay.to, (parent) => parent.deliver(relay.letter));
}
