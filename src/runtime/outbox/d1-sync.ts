import { dueAt } from "../../core/decide.ts";
import { subjectOf } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { statusOf } from "../../core/journal/statechart.ts";
import { capsOf } from "../../core/run/budget.ts";
import { earliest } from "../../core/run/effects.ts";
import type { Statement } from "../../lib/db/database.ts";
import { messageOf } from "../../lib/result.ts";
import type { Clock } from "../../lib/timers.ts";
import type { ConditionalJob, ExporterHost, JournalExporter } from "../ports/feature.ts";
import type { QueuedJob } from "../ports/jobs.ts";
import type { KeyValueStore } from "../ports/platform.ts";
import { STORAGE_KEYS } from "../ports/platform.ts";
import type { Services } from "../ports/services.ts";
import { writeCost } from "../store/budgets.ts";
import { type IndexEntry, indexEntry, writeIndex } from "../store/task-index.ts";
import { COUNTED_EVENTS, countEvent, newRunCounters, type RunCounters, withAllSums } from "../views/run-counters.ts";
import { SPAN_EVENTS, type SpanRecord, spanRecord } from "../views/spans.ts";
import { eraseRows, type Places } from "./erasure.ts";
import type { JobQueue } from "./queue.ts";
import { stretchAfter } from "./stretch.ts";

const SPANS_A_BATCH = 200;
const READ_EVENTS = [...new Set([...SPAN_EVENTS, ...COUNTED_EVENTS])];
/** How long a running task's events wait, to be sent together. A task that comes to rest is sent at once. */
const GATHER_MS = 10_000;
/** The same for search and usage, which write more rows. */
const STRETCH_MS = 30_000;
/** When to look again at a batch that was in flight as its alarm ended. */
const RECHECK_MS = 3000;
const MAX_BACKOFF_MS = 3_600_000;

/** The stored name of the counters in `Progress`. */
const COUNTERS_FIELD = "tally";

interface Progress {
  /** D1 has everything up to this event. */
  delivered: number;
  /** Search and usage have everything up to this event, as of that time. A task of format 1 begins with neither. */
  stretched?: { through: number; at: number };
  failures: number;
  retry_at: number;
  /** The id of an erased task whose rows are still in D1. */
  erasing?: string;
  places?: Places;
  /** The latest run, counted up to `delivered`. */
  [COUNTERS_FIELD]?: RunCounters;
}

function isUnderBudget({ task, definitions }: TaskState): boolean {
  return Boolean(definitions && capsOf(task, subjectOf(definitions).budget).length > 0);
}

interface Sent {
  through: number;
  stretched: Progress["stretched"];
  /** Those whose condition held. */
  jobs: QueuedJob[];
}

/**
 * Brings D1 up to date with the journal. What remains to be sent is simply the journal after a cursor, so a step
 * writes nothing for it and waits on nothing.
 */
export class D1Sync {
  readonly #kv: KeyValueStore;
  readonly #clock: Clock;
  readonly #journal: ExporterHost["journal"];
  readonly #services: Services;
  readonly #exporters: JournalExporter[];
  readonly #jobs: JobQueue;
  /** When the oldest event that no flush has taken was recorded, if that was since this object woke. */
  #gatheringSince: number | undefined;
  /** The row was last written while a job was queued. */
  #rowAwaitsJobs = false;
  /** A job was queued by the batch that last wrote the row. */
  #rowLacksJobs = false;
  /** Since this object last wrote the row, a parent or child that sent it a message has been asked to write it. */
  #isSenderWritingRow = false;
  #flushing: Promise<void> | null = null;
  #cancelTimer: (() => void) | undefined;

  /** The index row stays due while any of `jobs` is queued. */
  constructor(host: ExporterHost, jobs: JobQueue) {
    this.#kv = host.kv;
    this.#clock = host.clock;
    this.#journal = host.journal;
    this.#services = host.services;
    this.#jobs = jobs;
    this.#exporters = host.services.features.flatMap((feature) => feature.exporter?.(host) ?? []);
  }

  get isFlushing(): boolean {
    return this.#flushing !== null;
  }

  get hasGathered(): boolean {
    return this.#clock.now() >= (this.#gatheringSince ?? 0) + GATHER_MS;
  }

  /** The sweep would miss a job that the index row does not know of, or waste a wake on those that are done. */
  get isRowOutdated(): boolean {
    return this.#jobs.dueAt() === null ? this.#rowAwaitsJobs : this.#rowLacksJobs;
  }

  /** False when another sender is already marking the row as due, so that a wide fan-in writes it once. */
  letSenderWriteRow(): boolean {
    const isFirst = !this.#isSenderWritingRow;
    this.#isSenderWritingRow = true;
    return isFirst;
  }

  /** Stops its own timer as an alarm ends, and gives the time at which the next alarm must flush. */
  stopTimer(): number | null {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    const due = this.dueAt();
    return due && Math.max(due, (this.#gatheringSince ?? 0) + GATHER_MS);
  }

  /** When it should next be flushed, or null when D1 and every exporter have everything. */
  dueAt(): number | null {
    const progress = this.#progress();
    const { retry_at, erasing } = progress;
    const behind = erasing !== undefined || this.#isBehind(progress);
    const due = earliest(behind ? retry_at : null, ...this.#exporters.map((exporter) => exporter.dueAt()));
    return due === null ? null : Math.max(due, this.#clock.now() + (this.isFlushing ? RECHECK_MS : 0));
  }

  /** Reads the journal, and gives what to call in the transaction that erases it. */
  planErasure(state: TaskState): () => void {
    const { id, home } = state.task;
    const places = {
      home,
      keys: this.#services.features.flatMap((feature) => feature.keysOf?.(state, this.#journal) ?? []),
    };
    return () =>
      this.#kv.put(STORAGE_KEYS.d1Cursor, {
        delivered: 0,
        failures: 0,
        retry_at: 0,
        erasing: id,
        places,
      } satisfies Progress);
  }

  /** `mayFlush` counts the D1 call against the invocation's limits. */
  flushSoon(mayFlush: () => boolean): void {
    this.#gatheringSince ??= this.#clock.now();
    this.#cancelTimer ??= this.#clock.after(this.#gatheringSince + GATHER_MS - this.#clock.now(), () => {
      this.#cancelTimer = undefined;
      if (this.#progress().retry_at <= this.#clock.now() && mayFlush()) void this.flush();
    });
  }

  /** Sends one batch. It never rejects: a failure only moves `dueAt`. */
  flush(): Promise<void> {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#gatheringSince = undefined;
    this.#flushing ??= this.#deliver()
      .catch((error: unknown) => {
        const progress = this.#progress();
        const retry_at = this.#clock.now() + Math.min(MAX_BACKOFF_MS, 1000 * 2 ** progress.failures);
        this.#kv.put(STORAGE_KEYS.d1Cursor, { ...progress, failures: progress.failures + 1, retry_at });
        const id = this.#journal.state()?.task.id ?? "an erased task";
        console.warn(`The rows of ${id} did not reach D1 and will be sent again: ${messageOf(error)}`);
      })
      .then(async () => void (await Promise.all(this.#exporters.map((exporter) => exporter.flush()))))
      .finally(() => {
        this.#flushing = null;
      });
    return this.#flushing;
  }

  /** A running task's stretch goes with one of its other batches, and needs no alarm of its own. */
  #isBehind({ delivered, stretched }: Progress): boolean {
    const state = this.#journal.state();
    if (!state) return false;
    return delivered < state.seq || (statusOf(state.phase) !== "running" && (stretched?.through ?? 0) < state.seq);
  }

  #progress(): Progress {
    return this.#kv.get<Progress>(STORAGE_KEYS.d1Cursor) ?? { delivered: 0, failures: 0, retry_at: 0 };
  }

  async #deliver(): Promise<void> {
    const progress = this.#progress();
    const { erasing, [COUNTERS_FIELD]: stored = newRunCounters() } = progress;
    const counters = withAllSums(stored);
    const state = this.#journal.state();
    const { isRowOutdated } = this;
    this.#rowAwaitsJobs = this.#jobs.dueAt() !== null;
    this.#rowLacksJobs = false;
    let sent: Sent = { through: 0, stretched: undefined, jobs: [] };
    if (erasing !== undefined) await eraseRows(this.#services, erasing, progress.places ?? {});
    else if (state && (this.#isBehind(progress) || isRowOutdated)) sent = await this.#send(state, progress, counters);
    else return;
    // An erasure that was queued during the call is still to be sent.
    if (this.#progress().erasing !== erasing) return;
    const { through, stretched, jobs } = sent;
    this.#kv.put(STORAGE_KEYS.d1Cursor, {
      delivered: through,
      stretched,
      failures: 0,
      retry_at: 0,
      [COUNTERS_FIELD]: counters,
    });
    this.#jobs.enqueue(jobs);
    this.#rowLacksJobs = jobs.length > 0;
  }

  async #send(
    state: TaskState,
    { delivered: after, stretched: before }: Progress,
    counters: RunCounters,
  ): Promise<Sent> {
    const { db, shards, traces, features } = this.#services;
    const records: SpanRecord[] = [];
    const runs: Statement[] = [];
    const conditional: ConditionalJob[] = [];
    let through = state.seq;
    for (const event of this.#journal.ofType(READ_EVENTS, Math.max(after, state.origin_seq))) {
      const record = spanRecord(event, state.task);
      const ended = countEvent(counters, event, record);
      if (ended && !state.task.trial && !state.task.fork)
        runs.push(...features.flatMap((feature) => feature.recordRun?.(state.task, ended) ?? []));
      conditional.push(...features.flatMap((feature) => feature.conditionalJob?.(event, state, this.#journal) ?? []));
      if (!record || records.push(record) < SPANS_A_BATCH) continue;
      through = event.seq;
      break;
    }
    const [now, isRunning] = [this.#clock.now(), statusOf(state.phase) === "running"];
    const cursor = before?.through ?? 0;
    const isDue = cursor < state.seq && (!isRunning || now >= (before?.at ?? state.created_at) + STRETCH_MS);
    const stretch = isDue ? stretchAfter(state, this.#journal, cursor) : undefined;
    if (stretch) runs.push(...features.flatMap((feature) => feature.recordEvents?.(stretch) ?? []));
    const stretched = stretch ? { through: stretch.through, at: now } : before;
    const hasMore = through < state.seq || (!isRunning && (stretched?.through ?? 0) < state.seq);
    const spans =
      records.length > 0 ? features.flatMap((feature) => feature.traces?.recordSpans(state.task, records) ?? []) : [];
    const conditions = conditional.map(({ condition }) => condition);
    const entryWith = (isBehind: boolean): IndexEntry =>
      indexEntry(state, isBehind ? this.#clock.now() : earliest(dueAt(state, this.#clock.now()), this.#jobs.dueAt()));
    const isApart = Boolean(state.task.home);
    // Only a task that holds a share of a budget must keep `DB` up to date while it runs.
    const isCosted = isApart && (isUnderBudget(state) || (state.usage.cost_usd > 0 && stretch));
    const forMain = isApart ? [...(isCosted ? writeCost(entryWith(hasMore)) : []), ...conditions] : [];
    const sending = [
      forMain.length > 0 ? db.batch(forMain) : undefined,
      traces && spans.length > 0 ? traces.batch(spans) : undefined,
    ] as const;
    const hasFailed =
      sending.some(Boolean) && (await Promise.allSettled(sending)).some(({ status }) => status === "rejected");
    this.#isSenderWritingRow = false;
    // The row stays due while anything remains to be sent, so that the sweep covers a lost alarm here too.
    const own = await shards
      .of(state.task)
      .batch([
        ...(traces ? [] : spans),
        ...runs,
        ...writeIndex(entryWith(hasMore || hasFailed)),
        ...(isApart ? [] : conditions),
      ]);
    const [answers = own] = await Promise.all(sending);
    const rows = answers.slice(answers.length - conditions.length);
    return { through, stretched, jobs: conditional.filter((_, at) => rows[at]?.length).map(({ job }) => job) };
  }
}
