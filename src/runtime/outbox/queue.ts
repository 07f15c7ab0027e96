import { messageOf } from "../../lib/result.ts";
import type { Clock } from "../../lib/timers.ts";
import type { OutboxJob, QueuedJob } from "../ports/jobs.ts";
import { JOB_FIELD } from "../ports/jobs.ts";
import type { KeyValueStore, Platform } from "../ports/platform.ts";
import { STORAGE_KEYS } from "../ports/platform.ts";
import type { Services } from "../ports/services.ts";

const MAX_IN_FLIGHT = 16;
const MAX_BACKOFF_MS = 3_600_000;
/** When to look again at a job that was in flight when its alarm ended. */
const RECHECK_MS = 5000;

type Stored = Omit<QueuedJob, "key"> & { attempts: number; due_at: number };

/** What runs jobs, for the length of one alarm. */
export interface JobRunner {
  /** Takes this many of the invocation's subrequests, if they are left. */
  take(subrequests: number): boolean;
  run(job: OutboxJob): Promise<QueuedJob[]>;
  jobEnded(): void;
  state(): { task: { id: string } } | null;
}

/** A task's stored outbox jobs: which may start, and when a failed one is tried again. */
export class JobQueue {
  readonly #kv: KeyValueStore;
  readonly #clock: Clock;
  readonly #kinds: Services["jobs"];
  /** The lanes that have a job in flight. */
  readonly #busy = new Set<string>();
  #stored: Map<string, Stored> | undefined;

  constructor({ storage, clock }: Platform, kinds: Services["jobs"]) {
    this.#kv = storage.kv;
    this.#clock = clock;
    this.#kinds = kinds;
  }

  get isBusy(): boolean {
    return this.#busy.size > 0;
  }

  /** Call it in the transaction of the events that they follow from. */
  enqueue(jobs: readonly QueuedJob[]): void {
    for (const { key, due_at = 0, ...job } of jobs)
      this.#put(STORAGE_KEYS.jobPrefix + key, { ...job, attempts: 0, due_at });
  }

  /** Drops what is held in memory, after an erasure has changed what is stored. */
  reload(): void {
    this.#stored = undefined;
  }

  dueAt(): number | null {
    const times = this.#firstOfEachLane().map(([, { lane, due_at }]) =>
      Math.max(due_at, this.#clock.now() + (this.#busy.has(lane) ? RECHECK_MS : 0)),
    );
    return times.length > 0 ? Math.min(...times) : null;
  }

  /** Starts all that are due. */
  start(runner: JobRunner): void {
    for (const [key, stored] of this.#firstOfEachLane()) {
      if (this.#busy.size >= MAX_IN_FLIGHT) return;
      if (this.#busy.has(stored.lane) || stored.due_at > this.#clock.now()) continue;
      if (!runner.take(this.#kinds.get(stored[JOB_FIELD].kind)?.subrequests ?? 0)) continue;
      this.#busy.add(stored.lane);
      void this.#attempt(key, stored, runner).finally(() => {
        this.#busy.delete(stored.lane);
        runner.jobEnded();
      });
    }
  }

  async #attempt(key: string, before: Stored, runner: JobRunner): Promise<void> {
    const job = before[JOB_FIELD];
    const limit = this.#kinds.get(job.kind)?.attempts ?? Number.POSITIVE_INFINITY;
    const attempts = before.attempts + 1;
    const backoff = Math.ceil(Math.min(MAX_BACKOFF_MS, 500 * 2 ** attempts) * (1 - this.#clock.random() / 4));
    const afterFailure = (): Stored => ({
      ...before,
      attempts,
      due_at: this.#clock.now() + backoff,
    });
    // An attempt that may cost money is counted before it is made, so that a crash cannot repeat it without end.
    if (Number.isFinite(limit)) this.#put(key, afterFailure());
    const current = this.#all().get(key);
    let again = false;
    let following: QueuedJob[] = [];
    try {
      if (attempts <= limit) following = await runner.run(job);
    } catch (error) {
      again = attempts < limit;
      const id = runner.state()?.task.id ?? "an erased task";
      console.warn(`The ${job.kind} job of ${id} failed on attempt ${attempts}: ${messageOf(error)}`);
    }
    // If it was replaced or erased meanwhile, what is there now stands.
    if (this.#all().get(key) !== current) return;
    if (again) return this.#put(key, afterFailure());
    const next = following.find((each) => STORAGE_KEYS.jobPrefix + each.key === key);
    if (next) this.#put(key, { ...before, [JOB_FIELD]: next[JOB_FIELD], due_at: next.due_at ?? 0 });
    else {
      this.#all().delete(key);
      this.#kv.delete(key);
    }
    this.enqueue(following.filter((each) => each !== next));
  }

  #firstOfEachLane(): [string, Stored][] {
    const lanes = new Set<string>();
    return [...this.#all()].filter(([, { lane }]) => !lanes.has(lane) && lanes.add(lane));
  }

  #all(): Map<string, Stored> {
    this.#stored ??= new Map(this.#kv.list<Stored>({ prefix: STORAGE_KEYS.jobPrefix }));
    return this.#stored;
  }

  #put(key: string, stored: Stored): void {
    this.#all().set(key, stored);
    this.#kv.put(key, stored);
  }
}
