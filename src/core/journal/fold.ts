import { calibrate, lowerCeiling } from "./context-size.ts";
import type { ModelAttempt, Recorded, RecordedOf } from "./events.ts";
import { foldCall, foldScript, noteBrokenRules, openCalls, openOwnCall, stepIsDone } from "./fold-calls.ts";
import { foldFlow, resumeFlow } from "./fold-flow.ts";
import { append, foldHistory, placeResults } from "./fold-history.ts";
import { foldTalk, isForAgent } from "./fold-talk.ts";
import { assignChild, dismissChild, takeReport } from "./fold-team.ts";
import { shownText } from "./messages.ts";
import { forkedState, initialState, newRun, type Spent, type TaskState } from "./state.ts";
import { advance, hasEnded, type Move, statusOf } from "./statechart.ts";
import { updated } from "./working-memory.ts";

const endingMoves = {
  "run.completed": "COMPLETE",
  "run.stopped": "STOP",
  "run.failed": "FAIL",
  "run.cancelled": "CANCEL",
} as const;

/** Any other event shows that the run has moved on, so it ends the backoff after a failed read. */
const KEEPS_DELAY: ReadonlySet<Recorded["type"]> = new Set([
  "run.delayed",
  "run.recovered",
  "message.received",
  "takeover.replied",
  "feedback.given",
  "model.helped",
  "child.reported",
  "signal.received",
  "signal.passed",
  "signal.delivered",
] as const);

/** Applies one event, in place: a copy for each event would make a step's cost grow with the history. */
export function fold(state: TaskState | null, event: Recorded): TaskState {
  if (event.type === "task.created") return initialState(event);
  if (state === null) throw new Error(`A journal cannot begin with ${event.type}`);
  if (event.type === "task.forked") return forkedState(state, event);
  state.seq = event.seq;
  state.updated_at = event.at;
  if (!KEEPS_DELAY.has(event.type)) state.run.delay = null;
  apply(state, event);
  if (state.phase === "acting" && stepIsDone(state)) {
    placeResults(state);
    move(state, "RESULTS");
  }
  return state;
}

function apply(state: TaskState, event: Exclude<Recorded, { type: "task.created" | "task.forked" }>): void {
  const { run } = state;
  switch (event.type) {
    case "message.received":
    case "takeover.started":
    case "takeover.replied":
    case "takeover.released":
    case "feedback.given":
      foldTalk(state, event);
      if (isForAgent(event) && hasEnded(state.phase)) nextRun(state);
      break;
    case "calls.set_aside":
      if (state.phase === "waiting") move(state, "WAKE");
      foldTalk(state, event);
      break;
    case "run.started":
      move(state, "START");
      state.definitions = event.definitions ?? state.definitions;
      run.limits = event.limits;
      run.reserved_usd = state.usage.cost_usd + (event.reserved_usd ?? 0);
      beginFlow(state);
      break;
    case "run.prepared":
      state.discovered = event.discovered;
      // A call has had a server listed, once the user's grant had come.
      if (state.phase !== "preparing") break;
      move(state, "PREPARED");
      state.context.ceiling = null;
      break;
    case "model.routed":
      run.model.route = event.route;
      break;
    case "model.escalated":
      // The stronger model gets its own corrections and repeats.
      Object.assign(run, { model: { ...run.model, escalated: true }, closing: null, repeated: null });
      Object.assign(run.spent, { notes: {}, repeats: {} });
      break;
    case "run.delayed":
      run.delay = { cause: event.cause, count: (run.delay?.count ?? 0) + 1, retry_at: event.retry_at };
      break;
    case "run.recovered":
      run.spent.elapsed_ms += Math.max(0, event.since - run.spent.clock_at);
      run.spent.clock_at = event.at;
      break;
    case "run.waiting":
      move(state, "WAIT");
      run.reserved_usd = 0;
      break;
    case "run.halted":
      if (state.phase === "waiting") move(state, "WAKE");
      run.halt ??= event.halt;
      break;
    case "run.resumed":
      resume(state, event);
      break;
    case "run.fell_short":
      run.needs = event.needs;
      break;
    case "budget.reserved":
      run.reserved_usd = event.through_usd;
      break;
    case "task.assigned":
      state.redacted ||= event.assignment.redacted === true;
      state.assignment = { ...event.assignment, from: { ...state.usage } };
      if (run.halt && "reason" in run.halt && run.halt.reason === "halted") run.halt = null;
      break;
    case "task.accepted":
      state.accepted = true;
      break;
    case "child.assigned":
      assignChild(state, event);
      break;
    case "child.reported":
      if (takeReport(state, event) && state.phase === "waiting") move(state, "WAKE");
      break;
    case "child.dismissed":
      dismissChild(state, event);
      break;
    case "flow.calls_opened":
      if (state.phase === "ready") move(state, "CALL");
      foldFlow(state, event);
      break;
    case "flow.step_started":
    case "flow.item_ended":
    case "flow.step_ended":
    case "flow.fell_back":
      foldFlow(state, event);
      break;
    case "run.completed":
    case "run.stopped":
    case "run.failed":
    case "run.cancelled":
      endRun(state, event);
      break;
    case "model.requested": {
      const { purpose, step, attempt, model, provider, tokens, cost_usd } = event;
      move(state, purpose === "summary" ? "SUMMARISE" : "ASK");
      run.request = { purpose, step, attempt, model, provider, tokens, cost_usd, since: event.at };
      run.needs = null;
      break;
    }
    case "model.replied":
      takeReply(state, event);
      break;
    case "model.failed":
      takeFailure(state, event);
      break;
    case "model.helped":
      charge(state, event, event.purpose === "memory" && event.for_run !== run.number ? null : run.spent);
      break;
    case "working_memory.updated":
      state.working = updated(state.working, event.update);
      if (event.update.plan) run.planned_at = state.usage.steps;
      break;
    case "pending.settled":
      if (statusOf(state.phase) === "waiting") move(state, "WAKE");
      state.signals = state.signals.filter(({ seq }) => seq !== event.signal);
      foldCall(state, event);
      break;
    case "task.scheduled":
      move(state, "WAIT");
      openOwnCall(state, event.call, { kind: "wait", request: {} }, event.at);
      foldCall(state, { ...event, type: "pending.opened" });
      break;
    case "signal.received":
      state.signals.push({ seq: event.seq, name: event.name, missed: [] });
      break;
    case "signal.passed":
    case "signal.delivered":
      moveSignal(state, event);
      break;
    case "checklist.marked":
      state.checked = [...state.checked.filter((number) => !event.reopened?.includes(number)), ...event.done];
      break;
    case "rules.broken":
      noteBrokenRules(state, event);
      break;
    case "answer.referred":
      move(state, "CALL");
      openOwnCall(state, event.call, event.work, event.at);
      break;
    case "script.resumed":
    case "script.called":
      foldScript(state, event);
      break;
    case "tool.started":
    case "tool.held":
    case "tool.failed":
    case "tool.finished":
    case "pending.opened":
      foldCall(state, event);
      break;
    default:
      foldHistory(state, event);
  }
}

/** Moves the statechart, and charges the time since the last move unless the task was at rest. */
function move(state: TaskState, name: Move): void {
  const { spent } = state.run;
  if (statusOf(state.phase) === "running") spent.elapsed_ms += state.updated_at - spent.clock_at;
  spent.clock_at = state.updated_at;
  state.phase = advance(state.phase, name);
}

function moveSignal(state: TaskState, event: RecordedOf<"signal.passed" | "signal.delivered">): void {
  const signal = state.signals.find(({ seq }) => seq === event.signal);
  if (!signal) return;
  if (event.type === "signal.passed") signal.to = event.item;
  else if (event.taken) state.signals = state.signals.filter((other) => other !== signal);
  else Object.assign(signal, { to: undefined, missed: [...signal.missed, signal.to] });
}

function beginFlow(state: TaskState): void {
  if (!state.definitions?.workflow || state.flow) return;
  const input = state.inbox.shift()?.input ?? null;
  state.flow = { input, steps: {}, results: {}, in_doubt: {}, resumed: {}, fell_back: null };
}

function resume(state: TaskState, event: RecordedOf<"run.resumed">): void {
  const { limits, definitions, keep_spent, reserved_usd = 0, at } = event;
  move(state, "RESUME");
  const { number, since, from_seq, last_text, spent, model } = state.run;
  state.run = { ...newRun(number, at, from_seq), since, last_text, model, limits, ...(keep_spent && { spent }) };
  state.run.reserved_usd = state.usage.cost_usd + reserved_usd;
  state.definitions = definitions ?? state.definitions;
  state.ending = null;
  beginFlow(state);
  if (state.flow) resumeFlow(state.flow);
}

function nextRun(state: TaskState): void {
  move(state, "MESSAGE");
  state.run = newRun(state.run.number + 1, state.updated_at, state.seq);
  state.ending = null;
}

function endRun(state: TaskState, event: RecordedOf<keyof typeof endingMoves>): void {
  // Messages that came too late for this run get one of their own. After a failure or a cancel they stay queued.
  const ranItsCourse = (event.type === "run.completed" || event.type === "run.stopped") && state.run.spent.steps > 0;
  move(state, endingMoves[event.type]);
  placeResults(state);
  if (state.calls.length > 0) throw new Error("A run cannot end while a call has no result");
  state.run.request = null;
  state.history = state.history.map((entry) => entry.with_images ?? entry);
  state.ending = event;
  if (ranItsCourse && state.inbox.length > 0) nextRun(state);
}

function charge(
  state: TaskState,
  { usage, cost_usd }: Pick<ModelAttempt, "usage" | "cost_usd">,
  spent: Spent | null,
): void {
  const tokens = usage.input_tokens + usage.output_tokens;
  state.usage.input_tokens += usage.input_tokens;
  state.usage.cached_tokens += usage.cached_tokens;
  state.usage.output_tokens += usage.output_tokens;
  state.usage.cost_usd += cost_usd ?? 0;
  state.unpriced ||= cost_usd === null && tokens > 0;
  if (!spent) return;
  spent.tokens += tokens;
  spent.cost_usd += cost_usd ?? 0;
}

/** A request has ended here, whether it was answered or not, so nothing later may be merged into this message. */
function markBoundary({ history }: TaskState): void {
  const last = history.at(-1);
  if (last) last.boundary = true;
}

function takeReply(state: TaskState, event: RecordedOf<"model.replied">): void {
  const { run } = state;
  const { text, calls, native } = event.reply;
  move(state, calls.length > 0 ? "CALL" : "REPLY");
  charge(state, event, run.spent);
  run.request = run.failure = null;
  if (event.purpose === "summary") return;

  calibrate(state, event);
  Object.assign(state.context, { unread: 0, filtered: false });
  if (state.prefix?.reason === "content_dropped") for (const entry of state.history) entry.with_images = undefined;
  markBoundary(state);
  append(state, event.seq, { role: "assistant", text, calls, native });
  state.context.turns += 1;
  if (event.purpose === "step") {
    state.usage.steps += 1;
    run.spent.steps += 1;
  }
  if (shownText(event).trim()) run.last_text = text;
  if (calls.length > 0) run.spent.notes.call_in_text = 0;
  run.answer = calls.length === 0 ? { ...event.reply, withheld: event.withheld } : null;
  openCalls(state, event);
}

function takeFailure(state: TaskState, event: RecordedOf<"model.failed">): void {
  const { purpose, error, attempt, retry_at } = event;
  move(state, retry_at === null ? "GIVE_UP" : "RETRY");
  charge(state, event, state.run.spent);
  state.run.request = null;
  const { since = event.at, codes = {} } = (attempt > 1 && state.run.failure) || {};
  codes[error.code] = (codes[error.code] ?? 0) + 1;
  state.run.failure = { purpose, error, count: attempt, since, codes, retry_at };
  if (purpose === "summary") return;
  state.context.filtered = error.code === "refused";
  markBoundary(state);
  if (error.class === "overflow") lowerCeiling(state);
}
