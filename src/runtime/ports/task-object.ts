import type { Audience } from "../../adapters/access/caller.ts";
import { locationHintOf } from "../../adapters/deployment/location.ts";
import type { Env } from "../../adapters/deployment/settings.ts";
import type { Files, Place } from "../../adapters/tools/common/files.ts";
import type { Pinned } from "../../core/journal/pinned.ts";
import type { Claim } from "../../core/provenance/claims.ts";
import type { Source } from "../../core/provenance/sources.ts";
import type { TaskBacktest } from "../../core/rules/backtest.ts";
import type { Relay, TeamMessage } from "../../core/team/messages.ts";
import type { PendingDetail, TaskView, Turn } from "../../definitions/api/task.ts";
import type { Page } from "../../lib/page.ts";
import type { Failure, Result } from "../../lib/result.ts";
import type { IndexEntry } from "../store/task-index.ts";
import type { ShownEvent } from "../views/audience.ts";
import type { History } from "../views/history.ts";
import type { Trace } from "../views/trace.ts";
import type { TracePart } from "../views/trace-pages.ts";
import type { Transcript } from "../views/transcript.ts";
import type { Command, Creation } from "./commands.ts";
import type { Turn as CronTurn, TurnsLeft } from "./cron.ts";
import type { QueuedJob } from "./jobs.ts";

/** An Idempotency-Key, and a digest of the route and body that came with it. */
export interface Idempotency {
  key: string;
  digest: string;
  /** Differs for each copy of a request, so that none takes what was prepared for another. It is not stored. */
  copy?: string;
}

/** The key under which every message of a conversation offers to create its task. */
export const CONVERSATION_KEY = "first";

export interface Accepted {
  task: TaskView;
  entry: IndexEntry;
  relay: Relay | null;
  /** The last event before those of this request. */
  after?: number;
  /** It had been carried out before. */
  is_copy?: true;
}

/** Methods whose names on the wire, which cannot change, do not say what they do. */
export const RPC = { transcript: "account", enqueue: "owe", firstValue: "remember" } as const;

/**
 * The Task object, as the Worker calls it. During a deploy a new Worker meets old objects, so methods and fields
 * are added here and never changed.
 */
export interface TaskObject {
  submit(command: Creation | Command, idempotency: Idempotency): Promise<Result<Accepted>>;
  /**
   * Says that `submit` will follow if the caller is cleared, so that the object wakes and reads meanwhile. It stores nothing
   * but a budget's reservation. It gives the refusal that `submit` would, where that is known at once.
   */
  expect(command: Creation | Command, idempotency: Idempotency): Promise<Failure | null>;
  /** The caller was not cleared. */
  dismiss(idempotency: Idempotency): Promise<void>;
  /** Answers as soon as the task rests, or after `waitMs`. */
  read(waitMs: number): Promise<Result<TaskView>>;
  presence(): Promise<TaskView | "absent" | "erased">;
  events(after: number, limit: number, audience: Audience): Promise<Result<Page<ShownEvent>>>;
  /** Server-sent events. Null when the task has ended and the reader has seen all. */
  stream(after: number, audience: Audience): Promise<Result<ReadableStream<Uint8Array> | null>>;
  trace(): Promise<Result<Trace>>;
  tracePart(after: number, limit: number): Promise<Result<TracePart>>;
  /** Its messages, calls and counters, with each result cut at `chars`. */
  [RPC.transcript](chars: number): Promise<Result<Transcript>>;
  /** Stores a message from a parent or a child. It fails only when the task is gone. */
  deliver(message: TeamMessage): Promise<Result<Relay | null>>;
  /** As `deliver`, for a sender that will write the row which it may be given, so that the sweep covers the new alarm. */
  post(message: TeamMessage): Promise<Result<IndexEntry | null>>;
  /** What a fork from this step begins with. */
  history(step: number, replacesInput: boolean, seq?: number): Promise<Result<History>>;
  /** One of its own items. `via` is the task that the caller named, which must be this one or one above it. */
  pendingItem(id: string, via: string): Promise<Result<PendingDetail>>;
  lastTurns(): Promise<Result<Turn[]>>;
  /** The id of the task at the top of its tree. */
  root(): Promise<Result<string>>;
  /** Whose files it sees: the root that holds them, and its place below that. */
  filesPlace(): Promise<Result<{ root: string; place: Place }>>;
  /** Only the root of a tree has any. */
  files: Files;
  source(seq: number): Promise<Source | null>;
  /** What this prose states that is neither in its own sources nor in the `texts`. */
  unsupported(prose: string, texts: string[]): Promise<Result<string[]>>;
  /** The claims on that source, in its own output and those of its finished steps. */
  claims(source_id: string): Promise<Result<Claim[]>>;
  /** What the rules of these definitions would have made of its calls and answers. */
  backtest(rules: Pinned): Promise<Result<TaskBacktest & Pick<TaskView, "user">>>;
  stepRequest(step: number, seq?: number): Promise<Result<string>>;
  /** The JSON of a value that a view gave by reference. */
  value(name: string, audience: Audience): Promise<Result<ReadableStream<Uint8Array>>>;
  /** Gives the value that this key was first offered with. */
  [RPC.firstValue](value: number, idempotency: Idempotency | undefined): Promise<Result<number>>;
  /** Queues outbox jobs on request, as when a webhook is to be sent again. A copy of a request queues nothing. */
  [RPC.enqueue](jobs: QueuedJob[], idempotency?: Idempotency): Promise<Result<IndexEntry & { isCopy?: boolean }>>;
  /** `evenIfAbsent` leaves a tombstone for a child whose first message may still be on its way. */
  erase(options?: { evenIfAbsent?: boolean }): Promise<Result<null>>;
  wake(): Promise<IndexEntry | null>;
  /** Has it send D1 what D1 lacks, if anything. */
  catchUp(): Promise<void>;
  /** For the object that is no task: goes on with the cron's jobs. */
  takeTurns(turns: CronTurn[]): Promise<TurnsLeft>;
  /** The same, for all the jobs of a further database. Gives their failures. */
  tend(home: number): Promise<string[]>;
}

const ATTEMPTS = 3;

/**
 * Calls a task's object. The tenant is part of its name, so another tenant's id reaches an empty object. Every
 * method is safe to repeat, so a call that a restart cut is made again, on a new stub.
 */
export async function withTask<T>(
  env: Env,
  tenant: string,
  id: string,
  call: (task: TaskObject) => Promise<T>,
): Promise<T> {
  const locationHint = locationHintOf(env);
  for (let attempt = 1; ; attempt++) {
    try {
      return await call(env.TASKS.getByName(`${tenant}/${id}`, { locationHint }) as unknown as TaskObject);
    } catch (error) {
      if (attempt === ATTEMPTS || !wasCutOff(error)) throw error;
      await scheduler.wait(50 * attempt);
    }
  }
}

export function wasCutOff(error: unknown): boolean {
  const { retryable, durableObjectReset } = (error ?? {}) as Record<string, unknown>;
  return Boolean(retryable || durableObjectReset) && !isOverloaded(error);
}

/** Another call would add to the load, even if the error also says that it may be retried. */
export function isOverloaded(error: unknown): boolean {
  return Boolean(((error ?? {}) as Record<string, unknown>).overloaded);
}

export interface TaskAddress {
  tenant: string;
  id: string;
}
