import type { Vault } from "../access/vault.ts";
import type { Event } from "../agent/events.ts";
import type { JournalReader } from "../agent/journal.ts";
import type { TaskState } from "../agent/state.ts";
import type { Scope } from "../common/expression.ts";
import type { JsonObject } from "../common/json.ts";
import type { Result } from "../common/result.ts";
import type { Services } from "../services.ts";
import type { Attempt } from "./attempt.ts";

/** What a tool's runner may use of its task. */
export interface ToolContext {
  state: TaskState;
  services: Services;
  journal: JournalReader;
  vault(): Promise<Result<Vault>>;
  record(...events: Event[]): void;
}

/** One call, with arguments that have passed their checks. */
export interface Invocation {
  args: JsonObject;
  /** The same for every attempt at this call. */
  idempotency_key: string;
}

/** Makes one attempt. All that could fail without sending anything has happened before it is called. */
export type Send = (signal: AbortSignal) => Promise<Attempt>;

export function callerScope({ task }: TaskState): Scope {
  return { user: task.user, metadata: task.metadata };
}
