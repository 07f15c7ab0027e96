import { Vault } from "../src/access/vault.ts";
import { partialOutput } from "../src/agent/answer.ts";
import type { Effect } from "../src/agent/effects.ts";
import type { Event } from "../src/agent/events.ts";
import type { Host } from "../src/agent/loop.ts";
import type { TaskState } from "../src/agent/state.ts";
import { hasEnded } from "../src/agent/statechart.ts";
import { messageOf, ok, type Result } from "../src/common/result.ts";
import { StorageError } from "../src/db/database.ts";
import type { Services } from "../src/services.ts";
import { delayed, endRun } from "../src/tasks/ending.ts";
import type { Job } from "../src/tasks/job.ts";
import { perform, subrequests } from "../src/tasks/perform.ts";
import type { Journal } from "./journal.ts";
import type { Live } from "./live.ts";
import type { Signal } from "./signal.ts";

/** The Free plan allows an invocation 50. */
const MAX_SUBREQUESTS = 45;
/** An alarm may last 15 minutes, and one effect a little over 10. */
const MAX_SLICE_MS = 240_000;
/** Keeps calls that need no network within an invocation's CPU time. */
const MAX_EFFECTS = 500;
/** About a quarter of an hour of backing off. */
const MAX_DELAYS = 20;
/** A changed secret reaches a running task within this time. */
const VAULT_TTL_MS = 30_000;

export interface Wiring {
  journal: Journal;
  services: Services;
  live: Live;
  changes: Signal;
  record(events: Event[]): void;
  /** Aborts when the present run ends. */
  runSignal(): AbortSignal;
}

/** The loop's host for the length of one alarm. */
export class Runner implements Host {
  readonly #wiring: Wiring;
  readonly #began = Date.now();
  #subrequests = 0;
  #effects = 0;
  #vault: { opened: Promise<Vault>; at: number } | undefined;

  constructor(wiring: Wiring) {
    this.#wiring = wiring;
  }

  state = (): TaskState | null => this.#wiring.journal.state();
  now = (): number => Date.now();
  changed = (until: number | null): Promise<void> => this.#wiring.changes.next(until);
  notify = (): void => this.#wiring.changes.notify();

  countSubrequest(): void {
    this.#subrequests += 1;
  }

  hasRoomFor(effect: Effect): boolean {
    const state = this.state();
    const cost = state ? subrequests(state, effect) : 0;
    const isFull =
      this.#subrequests + cost > MAX_SUBREQUESTS ||
      this.#effects >= MAX_EFFECTS ||
      Date.now() - this.#began > MAX_SLICE_MS;
    if (isFull && this.#effects > 0) return false;
    this.#subrequests += cost;
    this.#effects += 1;
    return true;
  }

  async perform(effect: Effect): Promise<void> {
    const state = this.state();
    if (!state) return;
    const { seq } = state;
    const job = this.#job(state);
    try {
      await perform(job, effect);
      if (state.seq === seq) throw new Error(`The effect ${effect.type} recorded nothing`);
    } catch (error) {
      if (!job.signal.aborted) this.#recordFault(error, job);
    }
  }

  /** A failed read backs off. Anything else is a bug, and ends the run where its owner can see it. */
  #recordFault(error: unknown, { redact }: Job): void {
    const state = this.state();
    if (!state || hasEnded(state.phase)) return;
    const isRead = error instanceof StorageError;
    const problem = isRead
      ? { code: "storage_unavailable", message: `D1 did not answer: ${error.message}` }
      : { code: "internal_error", message: `Reins hit a bug: ${redact(messageOf(error))}` };
    if (isRead && (state.run.delay?.count ?? 0) < MAX_DELAYS) {
      this.#wiring.record([delayed(state, problem)]);
      return;
    }
    console.error(`${state.task.id} failed: ${redact((error instanceof Error && error.stack) || String(error))}`);
    this.#wiring.record(endRun(state, { type: "run.failed", error: problem, output: partialOutput(state) }));
  }

  #job(state: TaskState): Job {
    const { journal, services, live, record, runSignal } = this.#wiring;
    const signal = runSignal();
    let vault: Vault | undefined;
    return {
      state,
      services,
      journal,
      signal,
      vault: async () => {
        const opened = await this.#openVault(state.task.tenant);
        if (opened.ok) vault = opened.value;
        return opened;
      },
      redact: (text) => services.redact(vault ? vault.redact(text) : text),
      record(...events) {
        signal.throwIfAborted();
        record(events);
      },
      stream(delta) {
        if (!signal.aborted) live.add(delta);
      },
    };
  }

  async #openVault(tenant: string): Promise<Result<Vault>> {
    const { db, settings } = this.#wiring.services;
    if (!settings.secretsKey.ok) return settings.secretsKey;
    if (!this.#vault || Date.now() - this.#vault.at > VAULT_TTL_MS) {
      this.#vault = { opened: Vault.open(db, settings.secretsKey.value, tenant), at: Date.now() };
    }
    try {
      return ok(await this.#vault.opened);
    } catch (error) {
      this.#vault = undefined;
      throw error;
    }
  }

  /** The next run reads its secrets afresh, since a wrong one may be why the last ended. */
  forgetSecrets(): void {
    this.#vault = undefined;
  }
}
