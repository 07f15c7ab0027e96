import type { Sessions } from "../../adapters/tools/common/context.ts";
import type { Files } from "../../adapters/tools/common/files.ts";
import { dueAt } from "../../core/decide.ts";
import type { Event } from "../../core/journal/events.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { hasEnded, statusOf } from "../../core/journal/statechart.ts";
import { drive } from "../../core/loop.ts";
import { recovery } from "../../core/recovery.ts";
import { earliest } from "../../core/run/effects.ts";
import { ReadAhead } from "../../lib/read-ahead.ts";
import { Signal } from "../../lib/signal.ts";
import type { Clock } from "../../lib/timers.ts";
import { filesOf, localFiles } from "../files/access.ts";
import { FileStore } from "../files/store.ts";
import { D1Sync } from "../outbox/d1-sync.ts";
import { jobsCausedBy } from "../outbox/jobs.ts";
import { JobQueue } from "../outbox/queue.ts";
import { erasureJobs } from "../outbox/team-jobs.ts";
import { momentOf } from "../ports/context.ts";
import type { QueuedJob } from "../ports/jobs.ts";
import { type Platform, STORAGE_KEYS } from "../ports/platform.ts";
import type { Services } from "../ports/services.ts";
import { Journal } from "./journal.ts";
import { Live } from "./live.ts";
import { Runner } from "./runner.ts";

/** Keeps a task moving: every event goes through `record`, and all work is done in the alarm. */
export class Engine {
  readonly journal: Journal;
  readonly d1: D1Sync;
  readonly live: Live;
  readonly files: FileStore;
  readonly sessions: Sessions;
  readonly ahead: ReadAhead;
  /** Notified at every event, and whenever something in flight ends. */
  readonly changes: Signal;
  /** Notified when the task comes to rest. */
  readonly rests: Signal;
  readonly services: Services;
  readonly clock: Clock;
  readonly #platform: Platform;
  readonly #jobs: JobQueue;
  /** `run` aborts when the run ends, and `interrupt` also when it is halted. */
  #aborts = { run: new AbortController(), interrupt: new AbortController() };
  /** Set while an alarm is being handled. */
  #runner: Runner | null = null;

  constructor(platform: Platform, services: Services) {
    const { storage, clock } = platform;
    this.#platform = platform;
    this.clock = clock;
    this.services = services;
    this.journal = new Journal(platform);
    this.live = new Live(clock);
    this.files = new FileStore(storage);
    this.sessions = {
      get: (key) => storage.kv.get(STORAGE_KEYS.sessionPrefix + key),
      set: (key, session) =>
        // An exchange may outlast the task's erasure.
        session && this.journal.state()
          ? storage.kv.put(STORAGE_KEYS.sessionPrefix + key, session)
          : storage.kv.delete(STORAGE_KEYS.sessionPrefix + key),
    };
    this.ahead = new ReadAhead(() => clock.now());
    this.changes = new Signal(clock);
    this.rests = new Signal(clock);
    this.#jobs = new JobQueue(platform, services.jobs);
    this.d1 = new D1Sync({ services, journal: this.journal, kv: storage.kv, clock }, this.#jobs);
  }

  get isDriving(): boolean {
    return this.#runner !== null;
  }

  get isRunning(): boolean {
    const state = this.journal.state();
    return state !== null && statusOf(state.phase) === "running";
  }

  signals(): { signal: AbortSignal; interrupt: AbortSignal } {
    return { signal: this.#aborts.run.signal, interrupt: this.#aborts.interrupt.signal };
  }

  filesFor({ task }: TaskState): Files {
    return task.lineage
      ? filesOf(this.services.env, { tenant: task.tenant, id: task.lineage.root })
      : localFiles(this.files);
  }

  sync(): Promise<void> {
    return this.#platform.storage.sync();
  }

  /** When the alarm should next fire, for the task itself or for its outbox. */
  dueAt(): number | null {
    const state = this.journal.state();
    return earliest(state && dueAt(state, this.clock.now()), this.d1.dueAt(), this.#jobs.dueAt());
  }

  /** `alongside` runs in the same transaction. */
  record(events: readonly Event[], alongside?: () => void): void {
    this.journal.append(events, (recorded, state) => {
      const caused = recorded.flatMap((event) =>
        event.seq > state.origin_seq ? jobsCausedBy(this.services, event, state) : [],
      );
      return [...(alongside ? [alongside] : []), ...(caused.length > 0 ? [() => this.#jobs.enqueue(caused)] : [])];
    });
    if (events.length > 0) this.#afterRecording(events);
  }

  /** Queues outbox jobs that follow from no new event. */
  enqueue(jobs: readonly QueuedJob[]): void {
    this.#jobs.enqueue(jobs);
    if (this.#runner) this.#jobs.start(this.#runner);
    else this.arm(this.clock.now());
  }

  /** Empties the journal and queues the erasure of all that it has caused elsewhere, in one transaction. */
  erase(tombstone: () => void): void {
    const state = this.journal.state();
    const queueErasure = state && this.d1.planErasure(state);
    this.journal.erase(() => {
      tombstone();
      this.files.erase();
      this.#jobs.reload();
      if (!state) return;
      queueErasure?.();
      this.#jobs.enqueue(erasureJobs(state));
    });
    if (state) this.#afterRecording([]);
  }

  /** After an erasure, whether it has reached D1 and every child. */
  get isOutboxEmpty(): boolean {
    return this.d1.dueAt() === null && this.#jobs.dueAt() === null;
  }

  /** An alarm set for exactly now can stall in production. */
  arm(time: number | null): void {
    if (time !== null) this.#platform.setAlarm(Math.max(time, this.clock.now() + 1));
  }

  async alarm(): Promise<void> {
    const runner = new Runner(this, () => this.#runner === runner && this.#jobs.start(runner));
    this.#runner = runner;
    try {
      const state = this.journal.state();
      const lost = state ? recovery(state, momentOf(this.clock)) : [];
      if (lost.length > 0) this.record(lost);
      // The platform retries one alarm only six times, so work after a restart goes on in a fresh one.
      this.arm(lost.length > 0 ? this.clock.now() : await this.#work(runner));
    } finally {
      runner.close();
      this.#runner = null;
    }
  }

  /** Drives the task, then waits for its outbox. New input cuts that wait short. Gives the time of the next alarm. */
  async #work(runner: Runner): Promise<number | null> {
    for (;;) {
      this.#jobs.start(runner);
      const due = await drive(runner);
      const seq = this.journal.state()?.seq;
      const mayWait = (): boolean => this.journal.state()?.seq === seq && (due === null || this.clock.now() < due);
      while (this.#jobs.isBusy && this.isRunning && mayWait()) await runner.changed(due);
      if (this.journal.state()?.seq !== seq) continue;

      if (!this.isRunning || this.d1.hasGathered) void this.d1.flush().then(runner.notify);
      while ((this.d1.isFlushing || this.#jobs.isBusy) && mayWait()) await runner.changed(due);
      if (!this.isRunning && this.d1.isRowOutdated && mayWait()) continue;
      if (this.journal.state()?.seq === seq) return earliest(due, this.d1.stopTimer(), this.#jobs.dueAt());
    }
  }

  #afterRecording(events: readonly Event[]): void {
    const state = this.journal.state();
    const isOver = !state || hasEnded(state.phase);
    if (isOver || events.some(({ type }) => type === "run.halted")) {
      const { run, interrupt } = this.#aborts;
      this.#aborts = { run: isOver ? new AbortController() : run, interrupt: new AbortController() };
      if (isOver) run.abort(new Error("the run has ended"));
      interrupt.abort(new Error("the run is stopping"));
    }
    if (!this.isRunning || events.some(({ type }) => type === "model.requested")) this.ahead.clear();
    const runner = this.#runner;
    if (!this.isRunning) {
      runner?.forgetSecrets();
      this.rests.notify();
    }
    this.live.saw(events);
    this.changes.notify();
    if (runner) {
      this.#jobs.start(runner);
      this.d1.flushSoon(() => runner.take(1));
    } else this.arm(this.clock.now());
  }
}
