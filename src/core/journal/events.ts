// The types in this file are a stored format: see format.ts.

import type { Attribution, BrokenRule, Outcome } from "../../definitions/api/events.ts";
import type { Action, Part } from "../../definitions/api/requests.ts";
import type { PendingKind, StopReason } from "../../definitions/api/task.ts";
import type { LimitOverrides, Limits } from "../../definitions/schemas/agent.ts";
import type { Frozen } from "../../definitions/schemas/reference.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { Json, JsonObject } from "../../lib/json.ts";
import type { Problem } from "../../lib/result.ts";
import type { Endpoint } from "./endpoint.ts";
import type { ItemResult, Redone, Work } from "./flow.ts";
import type { ModelError, Reply, ToolSpec, Turn, Usage } from "./messages.ts";
import type { Pinned } from "./pinned.ts";
import { OUTPUT_CONTRACT, PROMPT_PREFIX, TASK_LAYER } from "./stored-names.ts";
import type { Assignment, Lineage, Needs, OutputContract, Report } from "./team.ts";
import type { WorkingUpdate } from "./working-memory.ts";

/** What stands in for the world in an eval's trial. */
export interface Trial {
  eval_id: string;
  /** Which of the eval's trials this is. */
  key: string;
  tool_mocks: JsonObject;
  /** By tool or by step. */
  pending: Record<string, "approve" | "reject">;
  /** The definitions as they were when the eval began. A child has its own part of them. */
  frozen?: Frozen;
  /** A workflow that no catalog has. The task that calls the tools of a trial's checks runs it. */
  workflow?: JsonObject;
}

export interface TaskInfo {
  id: string;
  tenant: string;
  /** One of these two is set: the reference as the caller wrote it, resolved anew for each run. */
  agent?: string;
  workflow?: string;
  user: string | null;
  metadata: JsonObject;
  limits: LimitOverrides;
  /** Whether `limits` may exceed the agent's. */
  may_raise_limits: boolean;
  webhook_url?: string;
  /** The W3C trace context that the task's spans belong to. */
  traceparent?: string;
  /** Set for an eval's trial, and for its children. */
  trial?: Trial;
  /** Set for a fork, and for its children. */
  fork?: { task_id: string; step: number };
  checklist?: { text: string; rule?: string }[];
  timezone?: string;
  /** Present if a user's token started it, and null outside a chat. */
  chat_id?: string | null;
  /** Set for a child. */
  lineage?: Lineage;
  /** The number of the database that has its rows, unless that is `DB`. A child has its root's. */
  home?: number;
}

/** What a later message brings of its sender's token. It holds from then on. */
export type Terms = Partial<Pick<TaskInfo, "agent" | "metadata" | "timezone">>;

export type Purpose = "step" | "closing" | "summary";
export type PrefixReason =
  | "first_request"
  | "compaction"
  | "fallback"
  | "escalation"
  | "text_protocol"
  | "tools_changed"
  | "system_changed"
  | "model_changed"
  | Revision;
/** Why entries of the history were rewritten. */
export type Revision = "memory_changed" | "content_dropped";
export type Hold = "turn" | "twin" | "history" | "grant";
export type EscalationCause = "asked" | "errors";
export type CompactionReason = "threshold" | "max_turns" | "overflow";
export type NoteKind =
  | "repeat"
  | "plan_reminder"
  | "open_plan"
  | "open_checklist"
  | "call_in_text"
  | "cut_reply"
  | "bad_output"
  | "bad_answer"
  | "answer_replaced"
  | "closing"
  | "resumed"
  | "time"
  | "summarised";
export type Halt = { error: Problem } | { reason: StopReason };
/** A call that goes to a child, one that waits for all that did, one that makes calls of its own, one that sleeps, or one that notes progress in a checklist or a file. */
export type Role = "delegates" | "collects" | "scripts" | "waits" | "marks";
/** Layers 1 and 2 as they were rendered, and where they are sent. */
export interface PromptPrefix {
  endpoint: Endpoint;
  system: string;
  tools: ToolSpec[];
  /** Sent at the end of the system text, so that all users share it in the cache. It is revised as `profile` is. */
  pool_profiles?: string;
  profile?: string;
  cache_key: string;
}

export interface PendingItem {
  id: string;
  kind: PendingKind;
  tool?: string;
  args?: JsonObject;
  /** A review's step, and what is to be approved. */
  step?: string;
  value?: Json;
  message?: string;
  signal?: string;
  /** Where a grant is wanted, and by which MCP server. */
  connection?: string;
  resource?: string;
  expires_at: number;
}

export interface SkillLoad {
  name: string;
  version: number;
  text: string;
}

export interface Recalled {
  id: string;
  line: string;
}

export interface CacheReport {
  layers: { system: number; profile: number; task: number; history: number };
  expected_tokens: number;
  saved_usd: number | null;
  miss: PrefixReason | "expired" | "below_minimum" | "unsupported" | "not_reported" | "provider_missed" | null;
}

/** An attempt at a model. `tokens` and `cost_usd` are its prompt's estimate, which is charged if the answer is lost. */
export interface ModelIntent {
  purpose: Purpose;
  step: number;
  attempt: number;
  model: string;
  provider: string;
  tokens: number;
  cost_usd: number | null;
}

/** What an attempt came to. `since` is when it began. */
export interface ModelAttempt extends Omit<ModelIntent, "tokens"> {
  since: number;
  usage: Usage;
  /** The provider gave no usage. */
  estimated?: true;
}

export type Ending =
  | { type: "run.completed"; output: Json }
  | { type: "run.stopped"; reason: StopReason; output: Json }
  | { type: "run.failed"; error: Problem; output: Json }
  | { type: "run.cancelled"; output: Json; by: Attribution };

export type Event =
  | { type: "task.created"; task: TaskInfo }
  | { type: "turn.imported"; turn: Turn }
  | {
      type: "message.received";
      input: Json;
      content?: Part[];
      from_trigger?: true;
      /** The id that a chat's client gave it. */
      message_id?: string;
      terms?: Terms;
      /** It is the user's last message, put to the agent once more. */
      again?: true;
      /** It is the answer to this item, and reaches the model only as that. */
      answers?: string;
      /** It ends these waits for a client or a grant, of tasks below. */
      declines?: string[];
      /** A person has the conversation. The model reads this once the agent has it again. */
      overheard?: string;
    }
  /** `unread` takes the place of the messages that were waiting for the agent. */
  | { type: "takeover.started"; by: Attribution; unread: { seq: number; text: string }[] }
  | { type: "takeover.replied"; by: Attribution; text: string; overheard: string }
  | { type: "takeover.released"; by: Attribution }
  /** These calls wait for a person while the conversation goes on. Each is answered for now by its `text`. */
  | { type: "calls.set_aside"; calls: { call: string; text?: string }[] }
  | { type: "feedback.given"; for_run: number; score: number; comment?: string }
  /** `definitions` is left out when the run before pinned the same. `reserved_usd` is its share of a daily budget. */
  | {
      type: "run.started";
      name: string;
      version: number;
      definitions?: Pinned;
      limits: Limits;
      reserved_usd?: number;
      release?: string;
    }
  | { type: "run.prepared"; discovered: Tool[] }
  /** `route` is the routing rule that held, or null if none did. */
  | { type: "model.routed"; model: string; route: number | null; rule?: string }
  /** `detail` is the model's own reason, or the latest error. */
  | { type: "model.escalated"; model: string; cause: EscalationCause; detail: string }
  | { type: "run.delayed"; cause: Problem; retry_at: number }
  /** The time from `since` until now was an outage. */
  | { type: "run.recovered"; since: number }
  | { type: "run.waiting" }
  /** The run is to end as soon as it safely can. */
  | { type: "run.halted"; halt: Halt }
  /** `keep_spent` goes on with a new allocation, but with the same count toward the task's own limits. */
  | { type: "run.resumed"; limits: Limits; keep_spent?: true; definitions?: Pinned; reserved_usd?: number }
  /** The run's next request needs more than it has left. */
  | { type: "run.fell_short"; needs: Needs }
  /** A daily budget lets the task go on until its whole cost is `through_usd`. */
  | { type: "budget.reserved"; through_usd: number }
  | (Ending & { since: number; from_seq: number })
  /** The prefix is left out when layers 1 and 2 stay as they are. */
  | {
      type: "prefix.started";
      reason: PrefixReason;
      [PROMPT_PREFIX]?: PromptPrefix;
      fallbacks?: number;
      [TASK_LAYER]?: string;
    }
  /** `text` and `content` replace the message's own, where the model is not to get those as they are. */
  | {
      type: "message.joined";
      message: number;
      context: string;
      text?: string;
      content?: Part[];
      skills?: SkillLoad[];
      memories?: Recalled[];
    }
  | { type: "results.joined" }
  /** A tool's result is about to show these. */
  | { type: "memories.found"; memories: Recalled[] }
  /** These entries get new text, and new parts if any are given. `forgotten` are the memories that leave the prompt. */
  | {
      type: "history.revised";
      reason: Revision;
      entries: { seq: number; text: string; parts?: Part[] }[];
      forgotten?: string[];
      summary?: string;
    }
  | { type: "note.added"; kind: NoteKind; text: string; closing?: StopReason }
  | ({ type: "model.requested" } & ModelIntent)
  | (ModelAttempt & {
      type: "model.replied";
      reply: Reply;
      /** For each of the reply's calls, the tool that it means. */
      targets: { tool: string; writes: boolean; polled?: true; role?: Role }[];
      /** Its text did not pass the agent's `answer` rules, and is shown to no user. */
      withheld?: true;
      first_token_ms?: number;
      response_id?: string;
      cache?: CacheReport;
    })
  | (ModelAttempt & { type: "model.failed"; error: ModelError; retry_at: number | null })
  /** A model call outside the conversation. One for `memory` keeps within what its run has left of its limits. */
  | {
      type: "model.helped";
      purpose: "embedding" | "rerank" | "memory";
      /** For memory that is written at a compaction: the run whose limits it counts toward. */
      for_run?: number;
      since: number;
      model: string;
      usage: Usage;
      cost_usd: number;
    }
  /** Without a `call`, they are about the reply just before. */
  | { type: "rules.broken"; call?: string; tool?: string; rules: BrokenRule[] }
  /** A person is to judge an answer that its rules did not pass. */
  | { type: "answer.referred"; call: string; work: Extract<Work, { kind: "person" }> }
  /** `placeholder` answers a background call at once, and one that is `ordered` still holds the writes after it. */
  | {
      type: "tool.started";
      call: string;
      tool: string;
      args: JsonObject;
      attempt: number;
      placeholder?: string;
      ordered?: true;
      client?: true;
      /** What the tool says that a call costs. Only a first attempt has it. */
      cost_usd?: number;
    }
  /** The call has passed its checks, and waits for its turn or for the result of an equal call. Or its rules wait for `history`, or it for the `grant` that another has asked for. */
  | { type: "tool.held"; call: string; args: JsonObject; until: Hold }
  | { type: "tool.failed"; call: string; tool: string; message: string; unanswered: boolean; retry_at: number | null }
  | {
      type: "tool.finished";
      call: string;
      tool: string;
      since: number;
      attempts: number;
      args_preview: string;
      outcome: Outcome;
      /** What the model sees. */
      text: string;
      /** The whole result, when `text` is clipped. The journal keeps it beside the event and reads it on demand. */
      attachment?: string;
      /** The result as data, for a workflow. */
      value?: Json;
      /** The id by which a claim cites it. */
      source?: string;
      /** Equal for calls with the same tool, arguments and result. */
      fingerprint?: string;
      fatal?: true;
      /** The call was not sent, since it repeats one that succeeded. */
      repeated?: true;
      /** The result holds the mark that stands for a secret, and did not get it from the arguments. */
      redacted?: true;
    }
  | { type: "pending.opened"; call: string; item: PendingItem }
  /** `by` is null when the item expired. */
  | {
      type: "pending.settled";
      call: string;
      id: string;
      kind: PendingKind;
      tool?: string;
      since: number;
      action: Action;
      by: Attribution | null;
      args?: JsonObject;
      /** What the tool's schema turns into `args`, if that is not `args` itself. */
      written?: JsonObject;
      /** The answer to a question or a client tool. */
      value?: Json;
      comment?: string;
      /** The signal of this task that the item has taken. */
      signal?: number;
      /** Tells the same decision, made again, from another. */
      digest: string;
    }
  /** The task's first run is to start when this item ends. */
  | { type: "task.scheduled"; call: string; item: PendingItem }
  /** The root of a tree keeps each signal until one wait has taken it. */
  | { type: "signal.received"; name: string; value: Json; by: Attribution }
  /** The signal with that seq is on its way to an item of a task below, which then has `taken` it or had closed. */
  | { type: "signal.passed"; signal: number; item: string }
  | { type: "signal.delivered"; signal: number; taken: boolean }
  /** By their numbers, from 1. */
  | { type: "checklist.marked"; done: number[]; reopened?: number[] }
  | { type: "working_memory.updated"; update: WorkingUpdate }
  | { type: "skill.loaded"; skill: SkillLoad }
  /** The history's first `cut` entries leave the prompt, and those in `replaced` shrink. */
  | {
      type: "context.compacted";
      reason: CompactionReason;
      tokens_before: number;
      replaced: { seq: number; text: string }[];
      cut: number;
      summary?: string;
      dropped_skills?: string[];
    }
  | { type: "compaction.deferred"; until_tokens: number }
  /** All events before it were copied from another task. */
  | { type: "task.forked" }
  | { type: "script.resumed"; call: string }
  /** `source` comes with a script's first round. */
  | {
      type: "script.called";
      call: string;
      source?: string;
      calls: { tool: string; args: JsonObject; writes: boolean; digest: string }[];
    }
  | { type: "task.assigned"; assignment: Assignment }
  /** The parent has accepted this task's result. */
  | { type: "task.accepted" }
  | {
      type: "child.assigned";
      child: string;
      ordinal: number;
      thread: string;
      /** A key of the team. */
      member: string;
      assignment: Omit<Assignment, "frozen">;
      message: "task" | "review";
      input: Json;
      context: string | null;
      [OUTPUT_CONTRACT]?: OutputContract;
      /** The ordinal of the child whose work it judges. */
      judges?: number;
      placeholder?: string;
    }
  | { type: "child.reported"; child: string; name: string; report: Report }
  | { type: "child.dismissed"; child: string; how: "halt" | "cancel" | "accept" }
  | { type: "flow.step_started"; step: string; items: Json[] }
  | { type: "flow.calls_opened"; calls: { id: string; work: Work; writes: boolean }[] }
  /** `cache` asks for the output to be kept under a key. */
  | {
      type: "flow.item_ended";
      step: string;
      index: number;
      result: ItemResult;
      cache?: { key: string; ttl_s: number };
      redone?: Redone[];
    }
  /** A step that never started was skipped. `rejected`: because it needs one that a person rejected. */
  | { type: "flow.step_ended"; step: string; since: number; skipped?: true; rejected?: true }
  | { type: "flow.fell_back" };

/** `at` is in milliseconds. It may repeat, so order is by `seq` alone. */
export type Recorded = Event & { seq: number; run: number; at: number };
export type EventOf<T extends Event["type"]> = Extract<Event, { type: T }>;
export type RecordedOf<T extends Event["type"]> = Extract<Recorded, { type: T }>;
