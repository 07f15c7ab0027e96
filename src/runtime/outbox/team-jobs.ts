import type { RecordedOf } from "../../core/journal/events.ts";
import { ownerOf } from "../../core/journal/ids.ts";
import { ancestorsOf, isReadOnly, pathOf, rootOf } from "../../core/journal/lineage.ts";
import { memoryCeiling, usesFiles } from "../../core/journal/pinned.ts";
import { pinnedOf, type TaskState, timezoneOf } from "../../core/journal/state.ts";
import { hasEnded } from "../../core/journal/statechart.ts";
import { OUTPUT_CONTRACT, TEAM_MESSAGE } from "../../core/journal/stored-names.ts";
import { A_MESSAGE } from "../../core/rules/pending.ts";
import type { Relay, TeamMessage } from "../../core/team/messages.ts";
import { REPORTED, relayOf } from "../../core/team/messages.ts";
import { own } from "../../lib/json.ts";
import { ok, type Result } from "../../lib/result.ts";
import { answerCommand } from "../commands/message.ts";
import { childErased } from "../commands/team-messages.ts";
import { filesOf } from "../files/access.ts";
import type { JobKind, QueuedJob } from "../ports/jobs.ts";
import { defineJob } from "../ports/jobs.ts";
import type { Services } from "../ports/services.ts";
import { withTask } from "../ports/task-object.ts";
import type { IndexEntry } from "../store/task-index.ts";
import { writeIndex } from "../store/task-index.ts";

function assignMessage(state: TaskState, event: RecordedOf<"child.assigned">): TeamMessage | null {
  const member = own(pinnedOf(state).team, event.member);
  if (!member) return null;
  const { tenant, user, metadata, traceparent, trial, fork, home } = state.task;
  const lineage = {
    root: rootOf(state.task),
    path: [...pathOf(state.task), event.ordinal],
    context: event.context,
    memory_ceiling: memoryCeiling(state),
    read_only:
      isReadOnly(state.task, state.assignment?.call) || isReadOnly(state.task, event.assignment.call) || undefined,
    files_of: event.judges ? [...pathOf(state.task), event.judges] : state.task.lineage?.files_of,
    [OUTPUT_CONTRACT]: event[OUTPUT_CONTRACT],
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
    timezone: timezoneOf(state),
    traceparent,
    trial,
    fork,
    lineage,
    home,
  };
  return { type: "assign", task, assignment: { ...event.assignment, frozen: member.frozen }, input: event.input };
}

/** Writes another task's index row, so that the sweep covers the alarm that a message has set there. */
const markDue = defineJob<{ entry: IndexEntry }>({
  kind: "index",
  subrequests: 1,
  run: async ({ entry }, { services }) => void (await services.shards.of(entry).batch(writeIndex(entry))),
});

/** The receiver's row is written in a lane of its own, so that no message waits on D1. */
async function post({ env }: Services, tenant: string, to: string, message: TeamMessage): Promise<Result<QueuedJob[]>> {
  const posted = await withTask(env, tenant, to, (task) => task.post(message));
  if (!posted.ok) return posted;
  const lane = `index ${to}`;
  return ok(posted.value ? [markDue.queue({ entry: posted.value }, { key: lane, lane })] : []);
}

async function postToParent(services: Services, tenant: string, relay: Relay | null): Promise<QueuedJob[]> {
  const posted = relay && (await post(services, tenant, relay.to, relay[TEAM_MESSAGE]));
  return posted?.ok ? posted.value : [];
}

const messageChild = defineJob<{ seq: number }>({
  kind: "to_child",
  causedBy: (event) =>
    (event.type === "child.assigned" || event.type === "child.dismissed") && {
      lane: event.child,
      job: { seq: event.seq },
    },
  subrequests: 0,
  async run({ seq }, { state, journal, services, record }) {
    const event = journal.event(seq);
    if (event?.type !== "child.assigned" && event?.type !== "child.dismissed") return [];
    const message =
      event.type === "child.assigned" ? assignMessage(state, event) : ({ type: "dismiss", how: event.how } as const);
    if (!message) return [];
    const posted = await post(services, state.task.tenant, event.child, message);
    if (posted.ok) return posted.value;
    const events = childErased(state, event.child);
    if (events.length > 0) record(...events);
    return [];
  },
});

/** A report is of the state as it is when it is sent, so one job serves any number of events. */
const reportToParent = defineJob({
  kind: "to_parent",
  causedBy({ type }, { task, phase }) {
    const isNews = REPORTED.has(type) || (hasEnded(phase) && (type === "task.assigned" || type === "model.helped"));
    return task.lineage && isNews && { key: "parent", lane: "parent", job: {} };
  },
  subrequests: 0,
  run: (_job, { state, services }) => postToParent(services, state.task.tenant, relayOf(state)),
});

/** The signal's seq is the key of the request, so a wait that took it says so again, and one that did not never will. */
const passSignal = defineJob<{ signal: number; item: string }>({
  kind: "signal",
  causedBy: (event) =>
    event.type === "signal.passed" && {
      lane: `signal ${ownerOf(event.item)}`,
      job: { signal: event.signal, item: event.item },
    },
  subrequests: 0,
  async run({ signal, item }, { state, journal, services, record }) {
    const event = journal.event(signal);
    if (event?.type !== "signal.received" || !state.signals.some(({ seq, to }) => seq === signal && to === item))
      return [];
    const { name, value, by } = event;
    const owner = ownerOf(item);
    const taken = await withTask(services.env, state.task.tenant, owner, (task) =>
      task.submit({ type: "signal", name, value, by, item }, { key: `signal ${signal}`, digest: "" }),
    );
    record({ type: "signal.delivered", signal, taken: taken.ok });
    const lane = `index ${owner}`;
    return taken.ok ? [markDue.queue({ entry: taken.value.entry }, { key: lane, lane })] : [];
  },
});

/** A user's message answers a child's question. If that has closed meanwhile, the agent at the top gets the message. */
const passAnswer = defineJob<{ seq: number }>({
  kind: "answer",
  causedBy: (event, { task }) =>
    event.type === "message.received" &&
    event.answers !== undefined &&
    ownerOf(event.answers) !== task.id && { lane: "answer", job: { seq: event.seq } },
  subrequests: 0,
  async run({ seq }, { state: { task }, journal, services, record }) {
    const event = journal.event(seq);
    if (event?.type !== "message.received" || !event.answers) return [];
    const [owner, request] = [ownerOf(event.answers), answerCommand(task.id, event.answers, event)];
    const taken = await withTask(services.env, task.tenant, owner, (child) => child.submit(...request));
    const lane = `index ${owner}`;
    if (taken.ok) return [markDue.queue({ entry: taken.value.entry }, { key: lane, lane })];
    record({ type: "message.received", input: event.input, content: event.content, again: true });
    return [];
  },
});

/** The agent at the top can read a user's message only once its child has stopped waiting for their client or grant. */
const endWaits = defineJob<{ items: string[] }>({
  kind: "end_waits",
  causedBy: (event) =>
    event.type === "message.received" &&
    event.declines !== undefined && { lane: "answer", job: { items: event.declines } },
  subrequests: 0,
  async run({ items }, { state: { task }, services }) {
    const due: QueuedJob[] = [];
    for (const id of items) {
      const [owner, decision] = [ownerOf(id), { action: "reject" } as const];
      const taken = await withTask(services.env, task.tenant, owner, (child) =>
        child.submit(
          { type: "settle", id, decision, by: A_MESSAGE, may_approve: false, via: task.id },
          { key: `decline ${id}`, digest: "" },
        ),
      );
      const lane = `index ${owner}`;
      if (taken.ok) due.push(markDue.queue({ entry: taken.value.entry }, { key: lane, lane }));
    }
    return due;
  },
});

const reportErasure = defineJob<{ tenant: string; parent: string; child: string }>({
  kind: "erased",
  subrequests: 0,
  runAfterErasure: ({ tenant, parent, child }, services) =>
    postToParent(services, tenant, { to: parent, [TEAM_MESSAGE]: { type: "erased", child } }),
});

const eraseChild = defineJob<{ tenant: string; child: string }>({
  kind: "erase_child",
  subrequests: 0,
  async runAfterErasure({ tenant, child }, { env }) {
    const erased = await withTask(env, tenant, child, (task) => task.erase({ evenIfAbsent: true }));
    if (!erased.ok && erased.problem.code === "storage_unavailable") throw new Error(erased.problem.message);
  },
});

const discardFiles = defineJob<{ tenant: string; root: string; place: number[] }>({
  kind: "discard_files",
  subrequests: 0,
  runAfterErasure: async ({ tenant, root, place }, { env }) =>
    void (await filesOf(env, { tenant, id: root })("discard", place)),
});

export const TEAM_JOBS: JobKind[] = [
  messageChild,
  reportToParent,
  passSignal,
  passAnswer,
  endWaits,
  markDue,
  reportErasure,
  eraseChild,
  discardFiles,
];

/** Erases a task's children and the files that only it sees, and tells its parent. */
export function erasureJobs({ task, children, definitions }: TaskState): QueuedJob[] {
  const { tenant } = task;
  const [parent] = ancestorsOf(task);
  const below = Object.values(children).map(({ id }) => eraseChild.queue({ tenant, child: id }, { key: id, lane: id }));
  if (!parent) return below;
  const files = { tenant, root: rootOf(task), place: pathOf(task) };
  return [
    ...below,
    ...(definitions && usesFiles(definitions) ? [discardFiles.queue(files, { key: "files", lane: "files" })] : []),
    reportErasure.queue({ tenant, parent, child: task.id }, { key: "parent", lane: "parent" }),
  ];
}
