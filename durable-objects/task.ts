import { DurableObject } from "cloudflare:workers";
import { partialOutput } from "../src/agent/answer.ts";
import type { Event } from "../src/agent/events.ts";
import { drive } from "../src/agent/loop.ts";
import type { TaskState } from "../src/agent/state.ts";
import { hasEnded, statusOf } from "../src/agent/statechart.ts";
import type { Page } from "../src/common/page.ts";
import { type Failure, fail, ok, type Result } from "../src/common/result.ts";
import type { Services } from "../src/services.ts";
import type { Env } from "../src/settings.ts";
import { type Command, type Creation, planCommand, planCreation } from "../src/tasks/commands.ts";
import { endRun } from "../src/tasks/ending.ts";
import { type Audience, eventPage, type PublicEvent } from "../src/tasks/public-events.ts";
import { recovery } from "../src/tasks/recovery.ts";
import { stepRequest } from "../src/tasks/step-request.ts";
import { dueAt, type IndexEntry, indexEntry } from "../src/tasks/task-index.ts";
import type { Accepted, Once, TaskObject } from "../src/tasks/task-object.ts";
import { type TaskView, taskView } from "../src/tasks/view.ts";
import { type Span, traceOf } from "../src/traces/spans.ts";
import { Journal } from "./journal.ts";
import { eventStream, Live } from "./live.ts";
import { Outbox } from "./outbox.ts";
import { Receipts } from "./receipts.ts";
import { Runner } from "./runner.ts";
import { Signal } from "./signal.ts";

/** How often the sweep may revive a task that gets nowhere before the task is failed. */
const MAX_REVIVALS = 5;

const noTask = (): Failure =>
  fail("not_found", "There is no such task. Check the id, and that the key is of its tenant.");

/** One task. The constructor reads nothing and sets no alarm, so that a wake is cheap and cannot displace one. */
export class TaskBase extends DurableObject<Env> implements TaskObject {
  readonly #services: Services;
  readonly #journal: Journal;
  readonly #outbox: Outbox;
  readonly #receipts: Receipts;
  readonly #live = new Live();
  readonly #changes = new Signal();
  readonly #rests = new Signal();
  #run = new AbortController();
  /** Set while an alarm is being handled. */
  #runner: Runner | null = null;

  constructor(ctx: DurableObjectState, env: Env, services: Services) {
    super(ctx, env);
    this.#services = services;
    this.#journal = new Journal(ctx.storage);
    this.#outbox = new Outbox(ctx.storage.kv, this.#journal, services);
    this.#receipts = new Receipts(ctx.storage.kv);
  }

  async submit(command: Creation | Command, once: Once): Promise<Result<Accepted>> {
    const replayed = this.#replay(command, once);
    if (replayed) return replayed;
    const [state, journal, services] = [this.#journal.state(), this.#journal, this.#services];
    const plan =
      command.type === "create"
        ? await planCreation(services, command)
        : state && (await planCommand({ state, journal, services }, command));
    // A copy of the request, or an erasure, may have come during the await.
    const overtaken = this.#replay(command, once);
    if (overtaken || !plan) return overtaken ?? noTask();
    const events = plan();
    if (!events.ok) return events;
    this.#record(events.value, () => this.#receipts.keep(once, null));
    if (events.value.length > 0 && !this.#runner) this.#arm(Date.now());
    return this.#accepted();
  }

  async read(waitMs: number): Promise<Result<TaskView>> {
    const until = Date.now() + waitMs;
    while (this.#isRunning() && Date.now() < until) await this.#rests.next(until);
    return this.#view((state) => ok(taskView(state)));
  }

  async events(after: number, limit: number, audience: Audience): Promise<Result<Page<PublicEvent>>> {
    return this.#view((state) => ok(eventPage(this.#journal.after(after), limit, state.task.id, audience)));
  }

  async stream(after: number, audience: Audience): Promise<Result<ReadableStream<Uint8Array> | null>> {
    return this.#view(({ phase, seq }) =>
      ok(hasEnded(phase) && after >= seq ? null : eventStream(this.#journal, this.#live, after, audience)),
    );
  }

  async trace(): Promise<Result<Span[]>> {
    return this.#view((state) => ok(traceOf(state, this.#journal)));
  }

  async stepRequest(step: number): Promise<Result<string>> {
    return this.#view(() => stepRequest(this.#journal, step));
  }

  async remember(value: number, once: Once | undefined): Promise<Result<number>> {
    return this.#view(() => {
      const earlier = once && this.#receipts.find<number>(once);
      if (once && !earlier) this.#receipts.keep(once, value);
      return earlier ?? ok(value);
    });
  }

  async erase(): Promise<Result<null>> {
    const id = this.#journal.state()?.task.id;
    if (id === undefined && this.#outbox.dueAt() === null) return noTask();
    if (id !== undefined) {
      this.#journal.erase(() => {
        this.#receipts.replaceWithTombstone();
        this.#outbox.queueErasure(id);
      });
      this.#announce([]);
      if (!this.#runner) this.#arm(Date.now() + 1000);
    }
    if (this.#outbox.isFlushing) await this.#outbox.flush();
    await this.#outbox.flush();
    if (this.#outbox.dueAt() === null) return ok(null);
    return fail(
      "storage_unavailable",
      "The task is erased, but D1 did not answer. Its index row and spans will go when it does.",
    );
  }

  async wake(): Promise<IndexEntry | null> {
    const state = this.#journal.state();
    if (!this.#runner) {
      if (state && this.#isRunning() && this.#countRevival(state.seq) > MAX_REVIVALS) {
        const error = {
          code: "stalled",
          message: "The task was woken again and again and made no progress. See the Worker's logs.",
        };
        this.#record(endRun(state, { type: "run.failed", error, output: partialOutput(state) }));
      }
      this.#arm(Date.now());
    }
    return state && indexEntry(state, this.#outbox.dueAt() === null ? dueAt(state, Date.now()) : Date.now());
  }

  override async alarm(): Promise<void> {
    const runner = new Runner({
      journal: this.#journal,
      services: this.#services,
      live: this.#live,
      changes: this.#changes,
      record: (events) => this.#record(events),
      runSignal: () => this.#run.signal,
    });
    this.#runner = runner;
    try {
      const state = this.#journal.state();
      const lost = state ? recovery(state, Date.now()) : [];
      if (lost.length > 0) this.#record(lost);
      // The platform retries one alarm only six times, so work after a restart goes on in a fresh one.
      this.#arm(lost.length > 0 ? Date.now() : await this.#work(runner));
    } finally {
      this.#runner = null;
    }
  }

  /** Drives the task, then flushes. New input cuts the wait for D1 short. Gives the time of the next alarm. */
  async #work(runner: Runner): Promise<number | null> {
    for (;;) {
      const due = await drive(runner);
      const seq = this.#journal.state()?.seq;
      const unmoved = (): boolean => this.#journal.state()?.seq === seq;
      void this.#outbox.flush().then(runner.notify);
      while (this.#outbox.isFlushing && unmoved() && (due === null || Date.now() < due)) await this.#changes.next(due);
      if (!unmoved()) continue;
      const times = [due, this.#outbox.dueAt()].filter((time) => time !== null);
      return times.length > 0 ? Math.min(...times) : null;
    }
  }

  /** An alarm set for exactly now can stall in production. */
  #arm(time: number | null): void {
    if (time !== null) void this.ctx.storage.setAlarm(Math.max(time, Date.now() + 1));
  }

  #record(events: Event[], alongside?: () => void): void {
    this.#journal.append(events, alongside);
    this.#announce(events);
    const runner = this.#runner;
    if (runner) this.#outbox.flushSoon(() => runner.countSubrequest());
  }

  #announce(events: Event[]): void {
    const state = this.#journal.state();
    if (!state || hasEnded(state.phase)) {
      this.#run.abort(new Error("the run has ended"));
      this.#run = new AbortController();
    }
    if (!this.#isRunning()) {
      this.#runner?.forgetSecrets();
      this.#rests.notify();
    }
    this.#live.saw(events);
    this.#changes.notify();
  }

  /** The answer to a request that must not be carried out: a copy of an earlier one, or one for no task. */
  #replay({ type }: Creation | Command, once: Once): Result<Accepted> | null {
    if (!this.#journal.state()) {
      if (type !== "create") return noTask();
      return this.#receipts.isErased()
        ? fail("conflict", "The task that this Idempotency-Key made has been erased. Use a new key.")
        : null;
    }
    const earlier = this.#receipts.find(once);
    return earlier ? (earlier.ok ? this.#accepted() : earlier) : null;
  }

  #accepted(): Result<Accepted> {
    return this.#view((state) => ok({ task: taskView(state), entry: indexEntry(state, dueAt(state, Date.now())) }));
  }

  #view<T>(project: (state: TaskState) => Result<T>): Result<T> {
    const state = this.#journal.state();
    return state ? project(state) : noTask();
  }

  #isRunning(): boolean {
    const state = this.#journal.state();
    return state !== null && statusOf(state.phase) === "running";
  }

  #countRevival(seq: number): number {
    const last = this.ctx.storage.kv.get<{ seq: number; count: number }>("revivals");
    const count = last?.seq === seq ? last.count + 1 : 1;
    this.ctx.storage.kv.put("revivals", { seq, count });
    return count;
  }
}
