import { Vault } from "../../adapters/access/vault.ts";
import type { Event } from "../../core/journal/events.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { hasEnded } from "../../core/journal/statechart.ts";
import type { Host } from "../../core/loop.ts";
import type { Effect } from "../../core/run/effects.ts";
import { failRun } from "../../core/run/ending.ts";
import { delayed } from "../../core/run/retry.ts";
import { StorageError } from "../../lib/db/database.ts";
import { messageOf, ok, type Result } from "../../lib/result.ts";
import { SharedTimer } from "../../lib/timers.ts";
import { VAULT_READ } from "../commands/read-ahead.ts";
import { perform, subrequests } from "../effects/perform.ts";
import { readSource } from "../effects/sources.ts";
import { runJob } from "../outbox/jobs.ts";
import type { JobRunner } from "../outbox/queue.ts";
import type { EffectContext } from "../ports/context.ts";
import { momentOf } from "../ports/context.ts";
import type { OutboxJob, QueuedJob } from "../ports/jobs.ts";
import { isOverloaded, wasCutOff } from "../ports/task-object.ts";
import type { Engine } from "./engine.ts";

/** The Free plan allows an invocation 50. */
const MAX_SUBREQUESTS = 45;
/** An alarm may last 15 minutes, and one effect a little over 10. */
const MAX_SLICE_MS = 240_000;
/** Keeps work that needs no network within an invocation's CPU time, and its calls to other objects within theirs. */
const MAX_STARTS = 500;
/** About a quarter of an hour of backing off. */
const MAX_DELAYS = 20;
/** A changed secret reaches a running task within this time. */
const VAULT_TTL_MS = 30_000;

/** The host of the loop and of the outbox jobs, for the length of one alarm. */
export class Runner implements Host, JobRunner {
  readonly #engine: Engine;
  readonly #startJobs: () => void;
  readonly #began: number;
  readonly #timer: SharedTimer;
  #subrequests = 0;
  #starts = 0;
  #vault: { opened: Promise<Vault>; at: number } | undefined;

  constructor(engine: Engine, startJobs: () => void) {
    this.#engine = engine;
    this.#began = this.now();
    this.#timer = new SharedTimer(engine.clock.after);
    this.#startJobs = startJobs;
  }

  state = (): TaskState | null => this.#engine.journal.state();
  now = (): number => this.#engine.clock.now();
  changed = (until: number | null): Promise<void> => this.#engine.changes.next(until, this.#timer.after);
  notify = (): void => this.#engine.changes.notify();

  jobEnded(): void {
    this.#startJobs();
    this.notify();
  }

  take(count: number): boolean {
    const isFull =
      this.#subrequests + count > MAX_SUBREQUESTS ||
      this.#starts >= MAX_STARTS ||
      this.now() - this.#began > MAX_SLICE_MS;
    if (isFull && this.#starts > 0) return false;
    this.#subrequests += count;
    this.#starts += 1;
    return true;
  }

  hasRoomFor(effect: Effect): boolean {
    const state = this.state();
    return this.take(state ? subrequests(state, effect) : 0);
  }

  async perform(effect: Effect): Promise<void> {
    const state = this.state();
    if (!state) return;
    const { seq } = state;
    const context = this.#context(state);
    try {
      await perform(context, effect);
      if (state.seq === seq) throw new Error(`The effect ${effect.type} recorded nothing`);
    } catch (error) {
      if (!context.signal.aborted) this.#recordFault(error, context);
    }
  }

  /** A job outlives its run, so only an erasure keeps it from recording. */
  run(job: OutboxJob): Promise<QueuedJob[]> {
    const state = this.state();
    const record = (...events: Event[]): void => {
      if (this.state()) this.#engine.record(events);
    };
    return runJob(job, this.#engine.services, state && { ...this.#context(state), record });
  }

  /** Call it as the alarm ends. */
  close(): void {
    this.#timer.release();
  }

  /** The next run reads its secrets afresh, since a wrong one may be why the last ended. */
  forgetSecrets(): void {
    this.#vault = undefined;
  }

  /** A failed read backs off. Anything else is a bug, and ends the run where its owner can see it. */
  #recordFault(error: unknown, { redact }: EffectContext): void {
    const state = this.state();
    if (!state || hasEnded(state.phase)) return;
    const isRead = error instanceof StorageError || wasCutOff(error) || isOverloaded(error);
    const problem = isRead
      ? { code: "storage_unavailable", message: `Storage did not answer: ${messageOf(error)}` }
      : { code: "internal_error", message: `Reins hit a bug: ${redact(messageOf(error))}` };
    if (isRead && (state.run.delay?.count ?? 0) < MAX_DELAYS) {
      this.#engine.record([delayed(state, problem, momentOf(this.#engine.clock))]);
      return;
    }
    console.error(`${state.task.id} failed: ${redact((error instanceof Error && error.stack) || String(error))}`);
    this.#engine.record(failRun(state, problem));
  }

  #context(state: TaskState): EffectContext {
    const engine = this.#engine;
    const { journal, services, live, clock } = engine;
    const { signal, interrupt } = engine.signals();
    let vault: Vault | undefined;
    return {
      state,
      services,
      journal,
      clock,
      source: (id) => readSource({ state, journal, services }, id),
      files: engine.filesFor(state),
      sessions: engine.sessions,
      read: engine.ahead.read,
      signal,
      interrupt,
      after: this.#timer.after,
      sync: () => engine.sync(),
      vault: async () => {
        const opened = await this.#openVault(state.task.tenant);
        if (opened.ok) vault = opened.value;
        return opened;
      },
      redact: (text) => services.redact(vault ? vault.redact(text) : text),
      record(...events) {
        signal.throwIfAborted();
        engine.record(events);
      },
      stream(delta) {
        if (!signal.aborted) live.add(delta);
      },
    };
  }

  async #openVault(tenant: string): Promise<Result<Vault>> {
    const { db, settings } = this.#engine.services;
    if (!settings.keys.ok) return settings.keys;
    if (!this.#vault || this.now() - this.#vault.at > VAULT_TTL_MS) {
      const keys = settings.keys.value;
      this.#vault = { opened: this.#engine.ahead.read(VAULT_READ, () => Vault.open(db, keys, tenant)), at: this.now() };
    }
    try {
      return ok(await this.#vault.opened);
    } catch (error) {
      this.#vault = undefined;
      throw error;
    }
  }
}
