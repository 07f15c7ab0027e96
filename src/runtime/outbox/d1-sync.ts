import { dueAt } from "../../core/decide.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { statusOf } from "../../core/journal/statechart.ts";
import { earliest } from "../../core/run/effects.ts";
import type { Statement } from "../../lib/db/database.ts";
import { messageOf } from "../../lib/result.ts";
import type { Clock } from "../../lib/timers.ts";
import type { ConditionalJob, ExporterHost, JournalExporter } from "../ports/feature.ts";
import type { QueuedJob } from "../ports/jobs.ts";
import type { KeyValueStore } from "../ports/platform.ts";
import { STORAGE_KEYS } from "../ports/platform.ts";
import type { Services } from "../ports/services.ts";
import { indexEntry, writeIndex } from "../store/task-index.ts";
import { COUNTED_EVENTS, countEvent, newRunCounters, type RunCounters, withAllSums } from "../views/run-counters.ts";
import { SPAN_EVENTS, type SpanRecord, spanRecord } from "../views/spans.ts";
import { taskErasure } from "./erasure.ts";
import type { JobQueue } from "./queue.ts";
import { stretchAfter } from "./stretch.ts";

const SPANS_A_BATCH = 200;
const READ_EVENTS = [...new Set([...SPAN_EVENTS, ...COUNTED_EVENTS])];
/** How long a running task's events wait, to be sent together. A task that comes to rest is sent at once. */
const GATHER_MS = 3000;
/** The same for search and usage, which write more rows. */
const STRETCH_MS = 30_000;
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
  /** The latest run, counted up to `delivered`. */
  [COUNTERS_FIELD]?: RunCounters;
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
    return due === null ? null : Math.max(due, this.#clock.now() + (this.isFlushing ? GATHER_MS : 0));
  }

  /** Call it in the transaction that erases the journal. */
  queueErasure(id: string): void {
    this.#kv.put(STORAGE_KEYS.d1Cursor, { delivered: 0, failures: 0, retry_at: 0, erasing: id } satisfies Progress);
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
    const { db, traces } = this.#services;
    const progress = this.#progress();
    const { erasing, [COUNTERS_FIELD]: stored = newRunCounters() } = progress;
    const counters = withAllSums(stored);
    const state = this.#journal.state();
    const { isRowOutdated } = this;
    this.#rowAwaitsJobs = this.#jobs.dueAt() !== null;
    this.#rowLacksJobs = false;
    let sent: Sent = { through: 0, stretched: undefined, jobs: [] };
    const erasure = erasing !== undefined && taskErasure(this.#services, erasing);
    if (erasure) await Promise.all([db.batch(erasure.db), traces.batch(erasure.traces)]);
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
    const { db, traces, features } = this.#services;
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
    // The row stays due while spans remain to be sent, so that the sweep covers a lost alarm here too.
    const index = (isBehind: boolean): Statement[] => {
      this.#isSenderWritingRow = false;
      return writeIndex(
        indexEntry(state, isBehind ? this.#clock.now() : earliest(dueAt(state, this.#clock.now()), this.#jobs.dueAt())),
      );
    };

    const write = async (statements: Statement[]): Promise<Sent> => {
      const rows = (await db.batch([...statements, ...conditional.map(({ condition }) => condition)])).slice(
        statements.length,
      );
      return { through, stretched, jobs: conditional.filter((_, at) => rows[at]?.length).map(({ job }) => job) };
    };

    if (traces === db || spans.length === 0) return write([...spans, ...runs, ...index(hasMore)]);
    const [sent] = await Promise.allSettled([traces.batch(spans)]);
    const written = await write([...runs, ...index(sent.status === "rejected" || hasMore)]);
    if (sent.status === "rejected") throw sent.reason;
    return written;
  }
}
