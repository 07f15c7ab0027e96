import type { Recorded } from "../../core/journal/events.ts";
import { memoryWrite } from "../../core/journal/pinned.ts";
import { type JournalReader, stateAt } from "../../core/journal/reader.ts";
import { definitionsOf, type TaskState } from "../../core/journal/state.ts";
import type { TaskContext } from "../../runtime/ports/context.ts";
import { defineJob, type JobKind, keyAfter, type QueuedJob } from "../../runtime/ports/jobs.ts";
import { gather } from "./flush-input.ts";
import { limitedModels } from "./flush-limits.ts";
import type { FinishedRun, Learned } from "./learning/extract.ts";
import { changeIdOf, flushedBy, learn, OVER_LIMIT, save, scopeWritten } from "./learning/flush.ts";

const LANE = "memory";
/** Each wait for the scope's lease is longer than the last, so a crowd makes few D1 calls. */
const WAIT = { first_ms: 1000, growth: 1.5, most_ms: 300_000 };

const ENDINGS = ["run.completed", "run.stopped", "run.failed", "run.cancelled"] as const;

/** The flush of the run that the event `seq` completed, accepted or compacted. The last four fields are its progress. */
interface Job {
  run: number;
  seq: number;
  /** Only for a compaction: the run's first event. */
  during?: { from_seq: number };
  /** The last event before its first call. Flushes of earlier runs may have made theirs after `seq`. */
  from?: number;
  facts?: Learned["facts"];
  dropped?: Learned["dropped"];
  /** How often it has found another flush of its scope at work. */
  waits?: number;
}

/** The run's latest state. A later run may have pinned other definitions, and a child's usage grows with its flush. */
function stateOfRun({ state, journal }: TaskContext, { run, seq, during }: Job): TaskState {
  if (state.run.number === run && !state.task.lineage) return state;
  const end = during && [...journal.ofType(ENDINGS, seq)].findLast((event) => event.run === run);
  return stateAt(journal, (end?.seq ?? seq) - 1);
}

function policyOf(state: TaskState): ReturnType<typeof memoryWrite> {
  const { lineage } = state.task;
  // A child that version 1 started does not know what its ancestors allow.
  return lineage && !lineage.memory_ceiling ? "off" : memoryWrite(state, state.definitions?.agent?.memory);
}

/** A child writes only once it is accepted. */
function writesOnCompaction(state: TaskState): boolean {
  return (
    Boolean(state.definitions?.agent?.memory.write_on_compaction) && !state.task.lineage && policyOf(state) !== "off"
  );
}

/** What there is to flush, or null if the policy allows nothing. */
async function runOf(context: TaskContext, { run, seq, during }: Job, cause: Recorded): Promise<FinishedRun | null> {
  const { state, services } = context;
  const write = policyOf(state);
  if (write === "off") return null;
  const { id: task_id, tenant, user, lineage } = state.task;
  const { name: agent, memory } = definitionsOf(state).agent;
  const policy = { agent, write, write_pool: memory.write_pool, is_child: Boolean(lineage) };
  const first = during?.from_seq ?? (cause.type === "run.completed" ? cause.from_seq : 1);
  // The log says which compactions were flushed, so this flush takes over from one that was given up.
  const before = state.context.summary
    ? await flushedBy(services.shards, { task_id, tenant, user, ...policy })
    : undefined;
  const whose = { tenant, task_id, run };
  const wasFlushed = (compaction: number): boolean =>
    Boolean(before?.changes.has(changeIdOf({ ...whose, compaction })));
  return {
    ...whose,
    ...policy,
    ...gather(context, first, seq, wasFlushed),
    user,
    at: cause.at,
    created_at: state.created_at,
    compaction: during && seq,
    summarised: before && { since: state.created_at, learned: before.learned },
  };
}

async function flush(job: Job, current: TaskContext): Promise<QueuedJob[]> {
  const { seq, during, from, facts, waits = 0 } = job;
  const { journal, services, clock } = current;
  const goOn = (progress: Partial<Job>, due_at?: number): QueuedJob[] => [
    (during ? compactionFlushJob : flushJob).queue(
      { ...job, ...progress },
      { key: keyAfter(seq, LANE), lane: LANE, due_at },
    ),
  ];
  if (from === undefined) return goOn({ from: current.state.seq });
  const cause = journal.event(seq);
  if (!cause) return [];
  const context = { ...current, state: stateOfRun(current, job) };
  // This comes before any wait, in which the next run could begin.
  const models = limitedModels(context, from, Boolean(during));
  const run = await runOf(context, job, cause);
  if (!run) return [];

  let { dropped } = job;
  if (!facts) {
    const learned = await learn(services.shards, run, models);
    if (!learned.ok && learned.problem.code === OVER_LIMIT) return [];
    if (!learned.ok) throw new Error(learned.problem.message);
    // They are stored with the job, so that no wait, failure or reset pays for them again.
    if (learned.value.facts.length > 0) return goOn(learned.value);
    dropped = learned.value.dropped;
  }
  const saved = await save(services.shards, run, { facts: facts ?? [], dropped }, models);
  if (!saved.ok) throw new Error(saved.problem.message);
  if (saved.value !== "wait") return [];
  const wait = Math.min(WAIT.most_ms, WAIT.first_ms * WAIT.growth ** waits) * (0.5 + clock.random());
  return goOn({ waits: waits + 1 }, clock.now() + Math.ceil(wait));
}

const terms = { attempts: 30, subrequests: 13, run: flush };

export const flushJob: JobKind<Job> = defineJob<Job>({
  kind: "memory",
  causedBy: ({ type, run, seq }, state) =>
    type === (state.task.lineage ? "task.accepted" : "run.completed") &&
    policyOf(state) !== "off" && {
      lane: LANE,
      // No flush comes before that of a first run without a summary.
      job: { run, seq, ...(run === 1 && !state.context.summary && { from: seq }) },
    },
  ...terms,
});

/** A kind of its own, since older code would take it for the flush of a run that had succeeded. */
export const compactionFlushJob: JobKind<Job> = defineJob<Job>({
  kind: "memory_on_compaction",
  causedBy: (event, state) =>
    event.type === "context.compacted" &&
    Boolean(event.summary) &&
    writesOnCompaction(state) && {
      lane: LANE,
      job: { run: event.run, seq: event.seq, during: { from_seq: state.run.from_seq } },
    },
  ...terms,
});

/** The scopes that any run of the task may have written to. */
export function scopesWritten({ task }: TaskState, journal: JournalReader): string[] {
  return [...journal.ofType(["run.started", "run.resumed"])].flatMap(({ definitions }) => {
    const memory = definitions?.agent?.memory;
    return (memory && memory.write !== "off" && scopeWritten({ ...task, write_pool: memory.write_pool })?.id) || [];
  });
}
