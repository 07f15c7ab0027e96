import { isSleep } from "../../definitions/api/pending-kinds.ts";
import { preview } from "../../lib/text.ts";
import type { RecordedOf } from "./events.ts";
import type { Work } from "./flow.ts";
import { callEnded, writeSent } from "./fold-writes.ts";
import { type Call, countError, limitsOf, type TaskState } from "./state.ts";
import { ESCALATE_TOOL } from "./stored-names.ts";
import { type FailedAttempt, withFailure } from "./working-memory.ts";

type CallEvent = RecordedOf<
  "tool.started" | "tool.held" | "tool.failed" | "tool.finished" | "pending.opened" | "pending.settled"
>;

export function openCalls(state: TaskState, { reply, targets, step, at }: RecordedOf<"model.replied">): void {
  for (const [position, wire] of reply.calls.entries()) {
    const target = targets[position] ?? { tool: wire.name, writes: true };
    state.calls.push({ id: `${step}.${position}`, wire, ...target, status: "ready", since: at, attempts: 0 });
  }
}

/** A call that neither a model nor a workflow has made: the review of an answer, or the wait for a task's start. */
export function openOwnCall(state: TaskState, id: string, work: Work, since: number): void {
  const tool = `reins_${work.kind}`;
  state.calls.push({
    id,
    wire: { id, name: tool, arguments: "{}" },
    tool,
    writes: false,
    work,
    status: "ready",
    since,
    attempts: 0,
  });
}

export function noteBrokenRules({ calls, run }: TaskState, event: RecordedOf<"rules.broken">): void {
  const call = calls.find(({ id }) => id === event.call);
  if (call) call.broke = [...(call.broke ?? []), ...event.rules.map(({ rule }) => rule)];
  else if (run.answer)
    run.answer.objections = event.rules.flatMap(({ effect, message }) => (effect === "observed" ? [] : message));
}

export function stepIsDone(state: TaskState): boolean {
  return state.calls.every((call) => call.detached || call.status === "done");
}

export function foldCall(state: TaskState, event: CallEvent): void {
  const call = state.calls.find(({ id }) => id === event.call);
  if (!call || call.status === "done") throw new Error(`${event.type} names call ${event.call}, which is not open`);
  switch (event.type) {
    case "tool.started":
      if (call.attempts === 0) call.since = event.at;
      state.usage.cost_usd += event.cost_usd ?? 0;
      state.run.spent.cost_usd += event.cost_usd ?? 0;
      call.status = "running";
      call.args = event.args;
      if (call.writes) writeSent(state, call, event.seq);
      call.attempts = event.attempt;
      call.failure = undefined;
      if (event.placeholder !== undefined) {
        call.detached = true;
        call.ordered = event.ordered;
        call.result = { seq: event.seq, text: event.placeholder };
      }
      break;
    case "tool.held":
      call.held = event.until;
      call.args = event.args;
      break;
    case "tool.failed":
      call.status = "ready";
      call.failure = { message: event.message, retry_at: event.retry_at };
      if (event.unanswered) call.in_doubt = true;
      break;
    case "pending.opened":
      state.has_waited = true;
      call.status = "pending";
      if (event.item.kind !== "authorization") call.args = event.item.args;
      if (call.writes && event.item.kind === "client_tool") writeSent(state, call, event.seq);
      call.pending = { ...event.item, since: event.at };
      break;
    case "pending.settled":
      if (call.pending?.connection && event.action === "reject")
        state.run.declined = [...(state.run.declined ?? []), call.pending.connection];
      call.status = "ready";
      call.args = event.args ?? call.args;
      call.pending = call.failure = undefined;
      if (event.action === "approve") [call.approved, call.held] = [call.args, "turn"];
      call.edited = event.written ?? event.args ?? call.edited;
      if (isSleep(event.kind)) state.last_writes = [];
      if (event.kind === "unknown_outcome" && event.by === null) state.run.halt ??= { reason: "unknown_outcome" };
      break;
    case "tool.finished":
      finish(state, call, event);
  }
}

function finish(state: TaskState, call: Call, event: RecordedOf<"tool.finished">): void {
  const { seq, tool, text, outcome } = event;
  call.status = "done";
  call.pending = undefined;
  if (call.work && !call.parent && !state.flow) {
    if (state.run.answer) state.run.answer.review = { outcome, value: event.value ?? null, text };
    state.calls = state.calls.filter((other) => other !== call);
    return;
  }
  state.redacted ||= event.redacted === true;
  // A child that stops for want of an allocation goes on by itself, without what its own children were doing.
  state.degraded ||= outcome === "cancelled" && call.role === "delegates" && !state.flow && state.assignment !== null;
  callEnded(state, call, event);
  if (call.parent) endInnerCall(state, call, event);
  else if (state.flow) {
    const { args, approved, edited } = call;
    state.flow.results[call.id] = { outcome, value: event.value ?? null, text, source: event.source };
    if (outcome === "unknown" && call.writes) state.flow.in_doubt[call.id] = { args, approved, edited };
  } else if (call.detached) state.late.push({ seq, text });
  else call.result = { seq, text };
  if (!call.result) state.calls = state.calls.filter((other) => other !== call);

  if (outcome === "ok") {
    const isOther = (failed: FailedAttempt): boolean => failed.tool !== tool || failed.args !== event.args_preview;
    state.working.failed_attempts = state.working.failed_attempts.filter(isOther);
  } else if (outcome !== "cancelled") {
    state.working = withFailure(state.working, { tool, args: event.args_preview, error: text });
  }
  // A backend that is down, and a person's no, are not the model's errors.
  if ((outcome === "refused" || outcome === "error") && !call.failure && !call.stopped_by) countError(state, text);
  if (tool === ESCALATE_TOOL && outcome === "ok") state.run.asked_to_escalate = String(call.args?.reason ?? "");
  if (event.fatal) {
    state.run.halt ??= { error: { code: "tool_fatal", message: `The tool ${tool} failed: ${preview(text, 1000)}` } };
  }
  if (event.fingerprint) countRepeat(state, tool, event.fingerprint);
}

function countRepeat(state: TaskState, tool: string, fingerprint: string): void {
  const { run } = state;
  const allowed = limitsOf(state).max_repeats;
  const count = (run.spent.repeats[fingerprint] ?? 0) + 1;
  run.spent.repeats[fingerprint] = count;
  if (count > allowed) run.closing ??= { reason: "repetition", told: false };
  else if (count === allowed && count > 1) run.repeated = tool;
}

/** A script's calls become calls of the task, under ids that hold their position. */
export function foldScript(state: TaskState, event: RecordedOf<"script.resumed" | "script.called">): void {
  const call = state.calls.find(({ id }) => id === event.call);
  if (!call) throw new Error(`${event.type} names call ${event.call}, which is not open`);
  if (event.type === "script.resumed") {
    Object.assign(call, { status: "running", attempts: call.attempts + 1, failure: undefined });
    return;
  }
  call.script ??= { source: event.source ?? "", rounds: [], calls: [] };
  const { rounds, calls } = call.script;
  rounds.push({ count: event.calls.length, ended_at: event.at });
  Object.assign(call, { status: "scripted", attempts: 0 });
  for (const { tool, args, writes, digest } of event.calls) {
    const id = `${call.id}.${calls.push({ digest, seq: null }) - 1}`;
    const wire = { id, name: tool, arguments: JSON.stringify(args) };
    const work = { kind: "tool", tool, args, retries: 0 } as const;
    state.calls.push({ id, wire, tool, writes, work, parent: call.id, status: "ready", since: event.at, attempts: 0 });
  }
}

/** The script goes on when every call of its round has ended, so the order in which they end cannot change it. */
function endInnerCall(state: TaskState, inner: Call, { seq, at }: RecordedOf<"tool.finished">): void {
  const call = state.calls.find(({ id }) => id === inner.parent);
  const slot = call?.script?.calls[Number(inner.id.split(".").at(-1))];
  const round = call?.script?.rounds.at(-1);
  if (!call || !slot || !round) return;
  slot.seq = seq;
  round.ended_at = at;
  if (call.status === "scripted" && call.script?.calls.every((each) => each.seq !== null)) call.status = "ready";
}
