import type { Event } from "../../../core/journal/events.ts";
import type { JournalReader } from "../../../core/journal/reader.ts";
import type { TaskState } from "../../../core/journal/state.ts";
import type { Source } from "../../../core/provenance/sources.ts";
import type { Attempt } from "../../../core/tools/attempt.ts";
import type { Tool } from "../../../definitions/tools/index.ts";
import type { JsonObject } from "../../../lib/json.ts";
import type { Reader } from "../../../lib/read-ahead.ts";
import type { Result } from "../../../lib/result.ts";
import type { Vault } from "../../access/vault.ts";
import type { Deployment } from "../../deployment/deployment.ts";
import type { Files } from "./files.ts";

/** Makes one attempt. All that could fail without sending anything has happened before it is called. */
export type Send = (signal: AbortSignal) => Promise<Attempt>;

/** A task's session with an MCP server. Its id opens what the server keeps for the task, so it stays out of the journal. */
export interface Session {
  id: string;
  version: string | undefined;
}

/** By server. It lasts through a restart, and goes with the task's erasure. */
export interface Sessions {
  get(key: string): Session | undefined;
  set(key: string, session: Session | undefined): void;
}

/** What a tool may use of its task. */
export interface ToolContext {
  state: TaskState;
  services: Deployment & { builtins: ReadonlyMap<string, Builtin> };
  journal: JournalReader;
  vault(): Promise<Result<Vault>>;
  /** Reads a source from whichever task of this tree retrieved it. */
  source(id: string): Promise<Source | null>;
  files: Files;
  sessions: Sessions;
  /** Until a run's first request, it has what was read as the run was admitted. */
  read: Reader;
  record(...events: Event[]): void;
}

export interface Arguments {
  /** What rules and approvers see, and what is sent. */
  args: JsonObject;
  /** The same value as a TypeScript tool's schema gave it, which may hold what JSON cannot, such as a Date. */
  parsed?: unknown;
}

export interface Invocation extends Arguments {
  /** The same for every attempt at this call. */
  idempotency_key: string;
  isForScript?: boolean;
}

export interface Builtin {
  tool: Tool;
  /** Absent when a person answers the call, or when the task takes it through stages of its own. */
  run?(args: JsonObject, context: ToolContext, signal: AbortSignal, invocation: Invocation): Attempt | Promise<Attempt>;
}
