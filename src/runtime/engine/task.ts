import type { Audience } from "../../adapters/access/caller.ts";
import type { FileOperations, Place } from "../../adapters/tools/common/files.ts";
import { ancestorsOf, filesPlaceOf, rootOf } from "../../core/journal/lineage.ts";
import type { Pinned } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { hasEnded } from "../../core/journal/statechart.ts";
import type { Claim } from "../../core/provenance/claims.ts";
import { pastOf } from "../../core/provenance/past.ts";
import { given, ownSources, unsupported } from "../../core/provenance/reports.ts";
import type { Source } from "../../core/provenance/sources.ts";
import { sourceAt } from "../../core/provenance/sources.ts";
import { backtest, type TaskBacktest } from "../../core/rules/backtest.ts";
import { failRun } from "../../core/run/ending.ts";
import type { Relay, TeamMessage } from "../../core/team/messages.ts";
import { relayOf } from "../../core/team/messages.ts";
import type { PendingDetail, TaskView, Turn } from "../../definitions/api/task.ts";
import type { Page } from "../../lib/page.ts";
import type { Failure, Result } from "../../lib/result.ts";
import { fail, ok } from "../../lib/result.ts";
import type { Clock } from "../../lib/timers.ts";
import { within } from "../../lib/timers.ts";
import { planCommand, planCreation } from "../commands/plan.ts";
import { planTeamMessage } from "../commands/team-messages.ts";
import { tend } from "../cron/index.ts";
import { takeTurns } from "../cron/turns.ts";
import { localFiles } from "../files/access.ts";
import type { Command, Creation, Plan } from "../ports/commands.ts";
import type { Turn as CronTurn, TurnsLeft } from "../ports/cron.ts";
import type { QueuedJob } from "../ports/jobs.ts";
import type { KeyValueStore, Platform } from "../ports/platform.ts";
import { STORAGE_KEYS } from "../ports/platform.ts";
import type { Services } from "../ports/services.ts";
import type { Accepted, Idempotency, TaskObject } from "../ports/task-object.ts";
import { CONVERSATION_KEY, RPC } from "../ports/task-object.ts";
import { eraseReservation } from "../store/reservations.ts";
import type { IndexEntry } from "../store/task-index.ts";
import { indexEntry } from "../store/task-index.ts";
import type { ShownEvent } from "../views/audience.ts";
import { eventPage } from "../views/audience.ts";
import type { History } from "../views/history.ts";
import { historyBefore } from "../views/history.ts";
import { lastTurns, noItem, pendingDetail } from "../views/pending-detail.ts";
import { stepRequest } from "../views/step-request.ts";
import { taskView } from "../views/task.ts";
import type { Trace } from "../views/trace.ts";
import { traceOf } from "../views/trace.ts";
import { type TracePart, tracePart } from "../views/trace-pages.ts";
import type { Transcript } from "../views/transcript.ts";
import { transcriptOf } from "../views/transcript.ts";
import { valueStream } from "../views/values.ts";
import { claimsOn } from "../views/workflow-steps.ts";
import { Engine } from "./engine.ts";
import { IdempotencyRecords } from "./idempotency.ts";
import { eventStream } from "./live.ts";

/** How often the sweep may revive a task that gets nowhere before the task is failed. */
const MAX_REVIVALS = 5;
/** How long a request to erase waits for D1 and the children. */
const ERASE_WAIT_MS = 5000;

const noTask = (): Failure =>
  fail("not_found", "There is no such task. Check the id, and that the key is of its tenant.");

/** One task, as the Worker and other tasks call it. The constructor reads nothing and sets no alarm, so that a wake is cheap and cannot displace one. */
export class TaskService implements TaskObject {
  readonly #engine: Engine;
  readonly #kv: KeyValueStore;
  readonly #clock: Clock;
  readonly #records: IdempotencyRecords;
  #expected: (Idempotency & { seq: number | undefined; plan: Promise<Plan | null> }) | undefined;

  /** How many requests are being planned. One of them may hold the task's reservation. */
  #planning = 0;

  constructor(platform: Platform, services: Services) {
    this.#kv = platform.storage.kv;
    this.#clock = platform.clock;
    this.#engine = new Engine(platform, services);
    this.#records = new IdempotencyRecords(this.#kv);
  }

  async alarm(): Promise<void> {
    await this.#engine.alarm();
    await this.#expireTombstone();
  }

  /** An object is billed while it stores anything. */
  async #expireTombstone(): Promise<void> {
    const expiry = this.#engine.journal.state() ? null : this.#records.tombstoneExpiry();
    if (expiry === null || !this.#engine.isOutboxEmpty) return;
    if (this.#clock.now() < expiry) this.#engine.arm(expiry);
    else await this.#engine.journal.vanish();
  }

  async #eraseFreePages(): Promise<void> {
    this.#engine.journal.eraseFreePages();
    await this.#expireTombstone();
  }

  async catchUp(): Promise<void> {
    const engine = this.#engine;
    if (engine.journal.state() && !engine.isDriving && engine.d1.dueAt() !== null) engine.arm(this.#clock.now());
  }

  takeTurns(turns: CronTurn[]): Promise<TurnsLeft> {
    return takeTurns(this.#engine.services, turns);
  }

  tend(home: number): Promise<string[]> {
    return tend(this.#engine.services, home);
  }

  async submit(command: Creation | Command, idempotency: Idempotency): Promise<Result<Accepted>> {
    const replayed = this.#replay(command, idempotency);
    if (replayed) return replayed;
    const { journal } = this.#engine;
    this.#planning += 1;
    const plan = await this.#takeExpected(idempotency)
      .then((expected) => expected ?? this.#plan(command, false))
      .finally(() => {
        this.#planning -= 1;
      });
    // A copy of the request, or an erasure, may have come during the await.
    const replayedMeanwhile = this.#replay(command, idempotency);
    if (replayedMeanwhile || !plan) return replayedMeanwhile ?? noTask();
    const events = plan();
    if (!events.ok) return events;
    const after = journal.state()?.seq ?? 0;
    this.#engine.record(events.value, () => this.#records.keep(idempotency, after));
    return this.#accepted(after);
  }

  async expect(command: Creation | Command, idempotency: Idempotency): Promise<Failure | null> {
    // Meeting a tombstone may make it last, which only a caller who is cleared may do.
    if (!this.#engine.journal.state() && this.#records.isErased()) return null;
    const replayed = this.#replay(command, idempotency);
    if (replayed) return replayed.ok ? null : replayed;
    const plan = this.#plan(command, true).then((made) => (made?.().ok ? made : null));
    this.#expected = { ...idempotency, seq: this.#engine.journal.state()?.seq, plan: plan.catch(() => null) };
    return null;
  }

  async dismiss(idempotency: Idempotency): Promise<void> {
    const { services, ahead } = this.#engine;
    const started = (await this.#takeExpected(idempotency))?.();
    if (!started?.ok || this.#expected || this.#planning > 0 || this.#engine.isRunning) return;
    ahead.clear();
    const [first] = started.value;
    const id = first?.type === "task.created" ? first.task.id : this.#engine.journal.state()?.task.id;
    if (id && started.value.some((event) => event.type === "run.started" && event.reserved_usd !== undefined))
      await services.db.all(eraseReservation(id));
  }

  /** The plan that was made for this request, unless the task has moved since. */
  async #takeExpected({ copy }: Idempotency): Promise<Plan | null> {
    const expected = this.#expected;
    if (!expected || copy === undefined || expected.copy !== copy) return null;
    this.#expected = undefined;
    const plan = await expected.plan;
    return expected.seq === this.#engine.journal.state()?.seq ? plan : null;
  }

  async #plan(command: Creation | Command, isEarly: boolean): Promise<Plan | null> {
    const { journal, services, ahead } = this.#engine;
    const state = journal.state();
    // What an earlier request has read may be older than a change that this one must see.
    if (command.type === "create" || command.type === "message") ahead.clear();
    const admission = { start: ahead.start, isEarly };
    if (command.type === "create") return planCreation(services, command, this.#clock.now(), admission);
    return (
      state &&
      planCommand(
        { state, journal, services, clock: this.#clock, files: this.#engine.filesFor(state), admission },
        command,
      )
    );
  }

  async deliver(message: TeamMessage): Promise<Result<Relay | null>> {
    const { journal, services } = this.#engine;
    const plan = await planTeamMessage(journal.state(), services, message, this.#clock.now());
    if (!journal.state() && this.#records.isErased()) return noTask();
    const events = plan(journal.state());
    if (events.length > 0) this.#engine.record(events);
    return this.#view((state) => ok(message.type === "report" ? relayOf(state) : null));
  }

  async post(message: TeamMessage): Promise<Result<IndexEntry | null>> {
    const { journal, d1 } = this.#engine;
    const before = journal.state()?.seq;
    const delivered = await this.deliver(message);
    if (!delivered.ok) return delivered;
    return this.#view((state) => {
      const due = this.#engine.dueAt();
      // A message that changes nothing is a copy, and the first one's sender may not have kept the row.
      const isCopy = state.seq === before;
      return ok(due !== null && (isCopy || d1.letSenderWriteRow()) ? indexEntry(state, due) : null);
    });
  }

  async read(waitMs: number): Promise<Result<TaskView>> {
    const until = this.#clock.now() + waitMs;
    while (this.#engine.isRunning && this.#clock.now() < until) await this.#engine.rests.next(until);
    return this.#view((state) => ok(taskView(state)));
  }

  async presence(): Promise<TaskView | "absent" | "erased"> {
    const state = this.#engine.journal.state();
    return state ? taskView(state) : this.#records.isErased() ? "erased" : "absent";
  }

  async events(after: number, limit: number, audience: Audience): Promise<Result<Page<ShownEvent>>> {
    return this.#view((state) => ok(eventPage(this.#engine.journal.after(after), limit, state.task, audience)));
  }

  async stream(after: number, audience: Audience): Promise<Result<ReadableStream<Uint8Array> | null>> {
    const { journal } = this.#engine;
    return this.#view(({ phase, task }) => {
      const isOver = hasEnded(phase) && eventPage(journal.after(after), 1, task, audience).data.length === 0;
      return ok(isOver ? null : eventStream(this.#engine, after, audience));
    });
  }

  async trace(): Promise<Result<Trace>> {
    return this.#view((state) => ok(traceOf(state, this.#engine.journal)));
  }

  async tracePart(after: number, limit: number): Promise<Result<TracePart>> {
    return this.#view((state) => ok(tracePart(state, this.#engine.journal, after, limit)));
  }

  async [RPC.transcript](chars: number): Promise<Result<Transcript>> {
    return this.#view((state) => ok(transcriptOf(state, this.#engine.journal, chars, this.#engine.services.builtins)));
  }

  async backtest(rules: Pinned): Promise<Result<TaskBacktest & Pick<TaskView, "user">>> {
    return this.#view(({ task }) => ok({ ...backtest(this.#engine.journal, rules), user: task.user }));
  }

  async stepRequest(step: number, seq?: number): Promise<Result<string>> {
    return this.#view(() => stepRequest(this.#engine.journal, { step, seq }));
  }

  async value(name: string, audience: Audience): Promise<Result<ReadableStream<Uint8Array>>> {
    return this.#view((state) => valueStream(state, this.#engine.journal, name, audience));
  }

  async history(step: number, replacesInput: boolean, seq?: number): Promise<Result<History>> {
    return this.#view((state) => historyBefore(state, this.#engine.journal, { step, seq }, replacesInput));
  }

  async pendingItem(id: string, via: string): Promise<Result<PendingDetail>> {
    return this.#view((state) =>
      [state.task.id, ...ancestorsOf(state.task)].includes(via)
        ? pendingDetail(state, this.#engine.journal, id)
        : noItem(),
    );
  }

  async lastTurns(): Promise<Result<Turn[]>> {
    return this.#view((state) => ok(lastTurns(state, this.#engine.journal)));
  }

  async root(): Promise<Result<string>> {
    return this.#view(({ task }) => ok(rootOf(task)));
  }

  async filesPlace(): Promise<Result<{ root: string; place: Place }>> {
    return this.#view(({ task }) => ok({ root: rootOf(task), place: filesPlaceOf(task) }));
  }

  async files<Name extends keyof FileOperations>(
    name: Name,
    ...args: Parameters<FileOperations[Name]>
  ): Promise<ReturnType<FileOperations[Name]>> {
    const { journal, files } = this.#engine;
    return journal.state() ? localFiles(files)(name, ...args) : (noTask() as ReturnType<FileOperations[Name]>);
  }

  async source(seq: number): Promise<Source | null> {
    const state = this.#engine.journal.state();
    return state && sourceAt(this.#engine.journal, state.task.id, seq);
  }

  async unsupported(prose: string, texts: string[]): Promise<Result<string[]>> {
    return this.#view((state) =>
      ok(unsupported(prose, [...ownSources(pastOf(state, this.#engine.journal)), ...texts.map(given)])),
    );
  }

  async claims(id: string): Promise<Result<Claim[]>> {
    return this.#view((state) => ok(claimsOn(state, id)));
  }

  async [RPC.firstValue](value: number, idempotency: Idempotency | undefined): Promise<Result<number>> {
    return this.#view(() => {
      const earlier = idempotency && this.#records.find<number>(idempotency);
      if (idempotency && !earlier) this.#records.keep(idempotency, value);
      return earlier ?? ok(value);
    });
  }

  async [RPC.enqueue](
    jobs: QueuedJob[],
    idempotency?: Idempotency,
  ): Promise<Result<IndexEntry & { isCopy?: boolean }>> {
    return this.#view((state) => {
      const earlier = idempotency && this.#records.find(idempotency);
      if (earlier && !earlier.ok) return earlier;
      if (!earlier) this.#engine.enqueue(jobs);
      if (idempotency && !earlier) this.#records.keep(idempotency, null);
      return ok({ ...indexEntry(state, this.#engine.dueAt()), isCopy: earlier !== undefined });
    });
  }

  async erase(options: { evenIfAbsent?: boolean } = {}): Promise<Result<null>> {
    const engine = this.#engine;
    const exists = engine.journal.state() !== null;
    if (exists || (options.evenIfAbsent && !this.#records.isErased()))
      engine.erase(() => this.#records.replaceWithTombstone(this.#clock.now()));
    else if (engine.isOutboxEmpty) {
      if (this.#records.isErased()) await this.#eraseFreePages();
      return noTask();
    }
    // The cron repeats this call until it succeeds, which makes up for a lost alarm.
    else if (!engine.isDriving) engine.arm(this.#clock.now());

    const until = this.#clock.now() + ERASE_WAIT_MS;
    const flushed = engine.d1.isFlushing ? engine.d1.flush().then(() => engine.d1.flush()) : engine.d1.flush();
    await within(ERASE_WAIT_MS, flushed, this.#clock.after);
    while (engine.d1.dueAt() === null && !engine.isOutboxEmpty && this.#clock.now() < until)
      await engine.changes.next(until);
    if (engine.isOutboxEmpty) {
      await this.#eraseFreePages();
      return ok(null);
    }
    return fail(
      "storage_unavailable",
      "The task is erased, but its rows in D1 or its children are not yet. They will follow by themselves.",
    );
  }

  async wake(): Promise<IndexEntry | null> {
    const engine = this.#engine;
    const state = engine.journal.state();
    if (!engine.isDriving) {
      if (state && engine.isRunning && this.#countRevival(state.seq) > MAX_REVIVALS) {
        const message = "The task was woken again and again and made no progress. See the Worker's logs.";
        engine.record(failRun(state, { code: "stalled", message }));
      }
      engine.arm(this.#clock.now());
    }
    return state && indexEntry(state, engine.dueAt());
  }

  /** The answer to a request that must not be carried out: a copy of an earlier one, or one for no task. */
  #replay({ type }: Creation | Command, idempotency: Idempotency): Result<Accepted> | null {
    if (!this.#engine.journal.state()) {
      if (type !== "create") return noTask();
      if (idempotency.key === CONVERSATION_KEY && this.#records.isErased()) this.#records.keepTombstone();
      return this.#records.isErased()
        ? fail("conflict", "The task that this Idempotency-Key made has been erased. Use a new key.")
        : null;
    }
    const earlier = this.#records.find<number | null>(idempotency);
    return earlier ? (earlier.ok ? this.#accepted(earlier.value ?? undefined, true) : earlier) : null;
  }

  #accepted(after: number | undefined, is_copy?: true): Result<Accepted> {
    return this.#view((state) =>
      ok({
        task: taskView(state),
        entry: indexEntry(state, this.#engine.dueAt()),
        relay: relayOf(state),
        after,
        is_copy,
      }),
    );
  }

  #view<T>(project: (state: TaskState) => Result<T>): Result<T> {
    const state = this.#engine.journal.state();
    return state ? project(state) : noTask();
  }

  #countRevival(seq: number): number {
    const last = this.#kv.get<{ seq: number; count: number }>(STORAGE_KEYS.revivals);
    const count = last?.seq === seq ? last.count + 1 : 1;
    this.#kv.put(STORAGE_KEYS.revivals, { seq, count });
    return count;
  }
}
