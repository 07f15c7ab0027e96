import type { Files } from "../../adapters/tools/common/files.ts";
import type { Event, Recorded, TaskInfo, Terms } from "../../core/journal/events.ts";
import type { Turn } from "../../core/journal/messages.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import type { Decision } from "../../core/rules/pending.ts";
import type { Attribution } from "../../definitions/api/events.ts";
import type { Part } from "../../definitions/api/requests.ts";
import type { LimitOverrides } from "../../definitions/schemas/agent.ts";
import type { Json } from "../../lib/json.ts";
import type { Reader } from "../../lib/read-ahead.ts";
import type { Result } from "../../lib/result.ts";
import type { Clock } from "../../lib/timers.ts";
import type { Services } from "./services.ts";

export interface Input {
  input: Json;
  content?: Part[];
  from_trigger?: true;
  message_id?: string;
}

export interface LaterInput extends Input {
  /** Its sender's token. `agents` are the references that it may start. */
  token?: { agents: string[] } & Omit<Terms, "agent">;
  /** It is a turn of a conversation, and so the answer to an open question. */
  is_turn?: true;
  again?: true;
}

/**
 * A fork has a `history`, whose events keep their seqs and so their handles, and needs no input.
 * `earlier` is a conversation that the caller has kept itself.
 */
export type Creation = {
  type: "create";
  task: TaskInfo;
  history?: Recorded[];
  earlier?: Turn[];
  start_at?: string;
  /** The task takes it only if its object has that binding too. An object with older code ignores it. */
  home?: number;
} & Partial<Input>;

export type Command =
  | ({ type: "message" } & LaterInput)
  | { type: "takeover" | "release"; by: Attribution }
  | { type: "reply"; text: string; by: Attribution }
  | { type: "feedback"; score: number; comment?: string; run?: number }
  /** With an `item`, the root is passing it to that wait alone. */
  | { type: "signal"; name: string; value: Json; by: Attribution; item?: string }
  | { type: "cancel"; run?: number; by: Attribution }
  | { type: "resume"; limits: LimitOverrides; may_raise_limits: boolean }
  | {
      type: "settle";
      id: string;
      decision: Decision;
      by: Attribution;
      may_approve: boolean;
      /** The task in the URL, which may be above this one. */
      via: string;
    };

/** How a run that a command starts is admitted. */
export interface Admission {
  /** Starts reads for the run. */
  start: Reader;
  /** Whoever asks has not been cleared yet, so a refusal is not counted. */
  isEarly?: boolean;
}

export interface CommandContext {
  state: TaskState;
  journal: JournalReader;
  services: Services;
  clock: Clock;
  files: Files;
  admission?: Admission;
}

/**
 * A command first reads what it needs, during which the task may move on. Its plan then gives the events for the
 * state as it is by then, without an await, so that they are recorded in the same turn.
 */
export type Plan = () => Result<Event[]>;
