import type { Attribution } from "../../definitions/api/events.ts";
import type { Part } from "../../definitions/api/requests.ts";
import type { StopReason } from "../../definitions/api/task.ts";
import type { Limits } from "../../definitions/schemas/agent.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { Json, JsonObject } from "../../lib/json.ts";
import type { Problem } from "../../lib/result.ts";
import type {
  Ending,
  Halt,
  Hold,
  ModelIntent,
  NoteKind,
  PendingItem,
  PrefixReason,
  PromptPrefix,
  Purpose,
  Recalled,
  RecordedOf,
  Role,
  SkillLoad,
  TaskInfo,
} from "./events.ts";
import type { CallResult, Flow, Work } from "./flow.ts";
import type { Message, ModelError, Reply, ToolCall } from "./messages.ts";
import type { Definitions, Pinned } from "./pinned.ts";
import type { Phase } from "./statechart.ts";
import type { Assignment, Child, Delegation, Needs, Totals } from "./team.ts";
import type { WorkingMemory } from "./working-memory.ts";

/** Raise it whenever TaskState changes shape. A snapshot of another version is ignored and the journal refolded. */
export const SNAPSHOT_VERSION = 5;

/** A message of the prompt. `seq` is the event that holds its original, and so its handle. */
export type Entry = Message & {
  seq: number;
  tokens: number;
  /** The entry with its images, which it gets back if the provider refuses the request without them too. */
  with_images?: Entry;
};

/** A write that was sent. `digests` are those of its arguments, as they were sent and as they were written. */
export interface SentWrite {
  tool: string;
  digests: string[];
  seq: number;
  /** The event that holds its result, if it succeeded. */
  result?: number;
  /** The call that sent it. */
  call: string;
  /** Its script failed afterwards, and is likely to be run again from the top. */
  in_failed_script?: true;
}

export interface Call {
  /** Step and position, as in `3.0`. In a workflow it is step, item and key, as in `draft.0.review2`. */
  id: string;
  wire: ToolCall;
  tool: string;
  writes: boolean;
  status: "ready" | "running" | "pending" | "delegated" | "scripted" | "done";
  since: number;
  attempts: number;
  /** The checked arguments, once the call has been sent or shown to a person. */
  args?: JsonObject;
  /** The arguments that a person approved. */
  approved?: JsonObject;
  /** The arguments as an approver wrote them, in place of the model's. */
  edited?: JsonObject;
  /** It has passed its checks once, and waits for its turn, or for the result of an equal call. Or its rules wait for `history`. */
  held?: Hold;
  /** The rules that it has been recorded to break. */
  broke?: string[];
  /** It keeps its place among the writes, although it runs in the background. */
  ordered?: true;
  /** The tool of an earlier call in its reply, after whose result this one must not run. */
  stopped_by?: string;
  /** One of this script's calls has sent a write. */
  wrote?: true;
  /** One of this script's writes did not succeed. */
  write_failed?: true;
  /** Its tool counts as a write by default, but is most likely a lookup. */
  polled?: true;
  failure?: { message: string; retry_at: number | null };
  /** An attempt got no answer, so the call may have taken effect. */
  in_doubt?: true;
  pending?: PendingItem & { since: number };
  /** What answers the call in the history, held until every call of its step has one. */
  result?: { seq: number; text: string };
  /** A background call: its placeholder is its answer, and its step does not wait for it. */
  detached?: true;
  /** It went to the background so that the conversation could go on. It keeps its order among the calls of its reply. */
  aside?: true;
  role?: Role;
  /** A script's calls by position, with the event that ended each, and the rounds in which it made them. */
  script?: {
    source: string;
    rounds: { count: number; ended_at: number }[];
    calls: { digest: string; seq: number | null }[];
  };
  /** The script that made this call. */
  parent?: string;
  delegation?: Delegation;
  /** Set on a call of a workflow or of a script, whose result is data. */
  work?: Work;
}

/** What a run has used of its limits. A resume starts it afresh. */
export interface Spent {
  steps: number;
  children: number;
  tokens: number;
  cost_usd: number;
  /** Working time up to `clock_at`. */
  elapsed_ms: number;
  clock_at: number;
  repeats: Record<string, number>;
  notes: Partial<Record<NoteKind, number>>;
}

export interface Answer extends Reply {
  withheld?: true;
  /** Why it was withheld. */
  objections?: string[];
  /** What a person made of it then. */
  review?: CallResult;
}

export interface Run {
  number: number;
  since: number;
  /** Its first event. */
  from_seq: number;
  /** Null until the run has pinned its definitions. */
  limits: Limits | null;
  spent: Spent;
  /** The model attempt under way. */
  request: (ModelIntent & { since: number }) | null;
  /** The latest of an unbroken series of failed attempts. */
  failure: {
    purpose: Purpose;
    error: ModelError;
    count: number;
    /** When the first of the series failed, and how many of them failed with each code. */
    since: number;
    codes: Record<string, number>;
    retry_at: number | null;
    /** A shorter prompt has answered it. */
    handled?: true;
  } | null;
  /** What the next request needs, once it has not fitted. */
  needs: Needs | null;
  /** Under a daily budget, how high the task's whole cost may go before it must reserve more. */
  reserved_usd: number;
  /** The latest of an unbroken series of failed reads. */
  delay: { cause: Problem; count: number; retry_at: number } | null;
  /** Which of the agent's models it uses. `route` is undefined until the routing rules have been asked. */
  model: { route?: number | null; escalated?: true };
  /** How many of its steps the model got wrong, with the latest such step and what was wrong. */
  errors: { count: number; step: number; latest: string };
  /** Why the model has asked for a stronger one. */
  asked_to_escalate: string | null;
  /** How many endpoints of the model's list have been given up. */
  fallbacks: number;
  /** The latest reply, if it made no calls and nothing has followed it. */
  answer: Answer | null;
  /** The latest text that the model wrote: the best partial result. */
  last_text: string | null;
  /** A tool whose repeats call for a warning. */
  repeated: string | null;
  /** Why the run must stop after one last answer, and whether the model has been told. */
  closing: { reason: StopReason; told: boolean } | null;
  /** Why the run must end as soon as its calls in flight have. */
  halt: Halt | null;
  /** The connections for which the user has given no grant since their last message, though asked. */
  declined?: string[];
  /** A write of this run, or of a task below it, did not succeed. */
  write_failed?: true;
  /** How many of the checklist's items were done when an answer was last sent back for the rest. */
  checked_at_note?: number;
  /** The step at which this run last wrote its plan or was reminded of it. */
  planned_at: number | null;
}

export interface Context {
  /** The estimate and the provider's count for the latest request on this prefix. */
  last: { estimate: number; reported: number; at: number } | null;
  /** The provider's tokens for each estimated one. */
  ratio: number;
  /** A size that the provider has shown to be its limit. */
  ceiling: number | null;
  /** Replies since the last compaction. */
  turns: number;
  /** Compaction is not tried again below this size. */
  deferred_until: number;
  summary: string | null;
  /** The size of the messages that have joined since the last reply. */
  unread: number;
  /** When the model was last told the time. */
  told_time_at: number;
  /** The provider's filter refused the latest request. */
  filtered: boolean;
  /** The models whose server has left their calls in the text, and which are asked under the text protocol since. */
  text_protocol: string[];
}

export interface ActivePrefix extends PromptPrefix {
  reason: PrefixReason;
  task_layer?: string;
  tokens: { system: number; profile: number; task: number };
}

export interface TaskState {
  seq: number;
  /** A fork's own events come after this one. Zero for any other task. */
  origin_seq: number;
  created_at: number;
  updated_at: number;
  phase: Phase;
  task: TaskInfo;
  definitions: Pinned | null;
  /** The tools of the agent's MCP servers. */
  discovered: Tool[];
  run: Run;
  ending: (Ending & { seq: number }) | null;
  /** Messages that have not joined the history yet. */
  inbox: { seq: number; input: Json; content?: Part[]; again?: true }[];
  /** A person has the conversation. `unanswered` is the user's latest message, unless they have replied since. */
  takeover: { by: Attribution; since: number; unanswered: number | null } | null;
  /** The latest for each run. */
  feedback: { run: number; score: number; comment?: string }[];
  /** Results of background calls, and what was said under a takeover, that have not joined it yet. */
  late: { seq: number; text: string }[];
  prefix: ActivePrefix | null;
  history: Entry[];
  context: Context;
  calls: Call[];
  /** Whether any item has ever been opened, or a person has ever taken over. */
  has_waited: boolean;
  working: WorkingMemory;
  /** The first and the latest user message, which outlive compaction. */
  goal_seq: number;
  request: { seq: number; text: string } | null;
  /** `seq` is that of the entry that holds the text, once it is `placed` in the history. */
  skills: (SkillLoad & { seq: number; placed: boolean })[];
  /** The memories in the prompt, with the entry that holds each. */
  recalled: { id: string; seq: number }[];
  /** The latest memories that the model has been shown, by any path. What remains of one that is withdrawn is taken out. */
  shown_memories: Recalled[];
  /** The signals that no wait has taken, oldest first. One is on its way `to` an item, and has `missed` those that had closed. */
  signals: { seq: number; name: string; to?: string; missed: string[] }[];
  /** The numbers of the checklist's items that are done. */
  checked: number[];
  /** Null for an agent. */
  flow: Flow | null;
  /** By thread. */
  children: Record<string, Child>;
  /** A child's present assignment, with its usage when that began. */
  assignment: (Assignment & { from: Totals }) | null;
  /** The parent has accepted this child's result. */
  accepted: boolean;
  /** A call that writes has been sent, by this task or by one below it. */
  wrote: boolean;
  /** The writes that have or may have taken effect since the user last spoke, oldest first. */
  last_writes: SentWrite[];
  /** Writes that may have taken effect, and that nobody has settled. */
  unknown_writes: SentWrite[];
  /** The task has been shown text from which Reins took a secret. */
  redacted: boolean;
  /** The output is a fallback's, or rests on a draft that passed no review or on a failure that was skipped. */
  degraded: boolean;
  /** Tokens and cost include the children's. */
  usage: Totals & { steps: number };
  /** Some tokens had no known price, so the cost is a lower bound. */
  unpriced: boolean;
}

export function newRun(number: number, at: number, from_seq: number): Run {
  return {
    number,
    since: at,
    from_seq,
    limits: null,
    spent: { steps: 0, children: 0, tokens: 0, cost_usd: 0, elapsed_ms: 0, clock_at: at, repeats: {}, notes: {} },
    request: null,
    failure: null,
    needs: null,
    reserved_usd: 0,
    delay: null,
    model: {},
    errors: { count: 0, step: 0, latest: "" },
    asked_to_escalate: null,
    fallbacks: 0,
    answer: null,
    last_text: null,
    repeated: null,
    closing: null,
    halt: null,
    planned_at: null,
  };
}

export function initialState({ task, seq, at }: Pick<RecordedOf<"task.created">, "task" | "seq" | "at">): TaskState {
  return {
    seq,
    origin_seq: 0,
    created_at: at,
    updated_at: at,
    phase: "starting",
    task,
    definitions: null,
    discovered: [],
    run: newRun(1, at, seq),
    ending: null,
    inbox: [],
    takeover: null,
    feedback: [],
    late: [],
    prefix: null,
    history: [],
    context: {
      last: null,
      ratio: 1,
      ceiling: null,
      turns: 0,
      deferred_until: 0,
      summary: null,
      unread: 0,
      told_time_at: at,
      filtered: false,
      text_protocol: [],
    },
    calls: [],
    has_waited: false,
    working: { goal: "", plan: [], facts: {}, failed_attempts: [] },
    goal_seq: 0,
    request: null,
    skills: [],
    recalled: [],
    shown_memories: [],
    signals: [],
    checked: [],
    flow: null,
    children: {},
    assignment: null,
    accepted: false,
    wrote: false,
    last_writes: [],
    unknown_writes: [],
    redacted: false,
    degraded: false,
    usage: { steps: 0, input_tokens: 0, cached_tokens: 0, output_tokens: 0, cost_usd: 0 },
    unpriced: false,
  };
}

/** A fork keeps what the model had seen, and nothing that the first task had spent, queued or set going. */
export function forkedState(from: TaskState, { seq, at }: RecordedOf<"task.forked">): TaskState {
  const fresh = initialState({ task: from.task, seq, at });
  const {
    definitions,
    prefix,
    history,
    context,
    working,
    goal_seq,
    request,
    skills,
    recalled,
    shown_memories,
    redacted,
  } = from;
  const seen = request && { working, goal_seq, request };
  const usage = { ...fresh.usage, steps: from.usage.steps };
  return {
    ...fresh,
    definitions,
    prefix,
    history,
    context: { ...context, told_time_at: at },
    skills,
    recalled,
    shown_memories,
    redacted,
    checked: from.checked,
    ...seen,
    usage,
    origin_seq: seq,
    run: newRun(from.run.number, at, seq),
  };
}

function present<T>(value: T | null, what: string): T {
  if (value === null) throw new Error(`The task has no ${what}`);
  return value;
}

export const pinnedOf = (state: Pick<TaskState, "definitions">): Pinned => present(state.definitions, "definitions");
export const definitionsOf = ({ definitions }: Pick<TaskState, "definitions">): Definitions =>
  present(definitions?.agent ? definitions : null, "agent");
export const flowOf = (state: TaskState): Flow => present(state.flow, "workflow");
export const limitsOf = (state: TaskState): Limits => present(state.run.limits, "limits");
export const prefixOf = (state: TaskState): ActivePrefix => present(state.prefix, "prefix");

/** Counts the latest step as one that the model got wrong, however many faults it has. */
export function countError({ run, usage }: TaskState, latest: string): void {
  run.errors = { count: run.errors.count + Number(run.errors.step !== usage.steps), step: usage.steps, latest };
}

export function timezoneOf({ task, definitions }: Pick<TaskState, "task" | "definitions">): string | undefined {
  return task.timezone ?? definitions?.agent?.timezone;
}

export function pendingItems(state: TaskState): NonNullable<Call["pending"]>[] {
  return state.calls.flatMap((call) => call.pending ?? []);
}
