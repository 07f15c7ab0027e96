// What live metrics are made of. `run_totals` is always the sum of `runs`, their spot checks and the refusals,
// since each batch changes both or neither.
import type { TaskInfo } from "../../core/journal/events.ts";
import { type Pinned, subjectOf } from "../../core/journal/pinned.ts";
import { MAX_WINDOW_S } from "../../definitions/schemas/alert.ts";
import { addingCounters, type Counters } from "../../lib/db/counters.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import { isoDay } from "../../lib/time.ts";
import { notErased } from "../../runtime/store/tombstones.ts";
import type { RunSummary } from "../../runtime/views/run-counters.ts";
import { countersOf } from "./counters.ts";
import { subjectWith } from "./subjects.ts";

/** A model can invent any number of tool names, so a row takes no new one past this size. */
const MAX_TOTALS_CHARS = 100_000;
const ADDING = addingCounters(
  sql`(length(counters) < ${MAX_TOTALS_CHARS} OR NOT (key GLOB 'tool:*' OR key GLOB 'cause:tool*' OR key GLOB 'took:*'))`,
);
const SLOT_MS = 300_000;
/** An erasure takes nothing from the recent totals, so they get no name that a model or a rule's author wrote. */
const NOT_RECENT = /^(?:tool|cause|rule):/;

const slotOf = (time: number): number => Math.floor(time / SLOT_MS);

export function slotsBetween(since: number, until: number): number[] {
  return Array.from({ length: slotOf(until) - slotOf(since) + 1 }, (_, index) => slotOf(since) + index);
}

export function pruneRecent(): Statement {
  return sql`DELETE FROM recent_totals WHERE slot < ${slotOf(Date.now() - MAX_WINDOW_S * 1000)}`;
}

export function addToTotals(rows: Statement): Statement {
  return sql`INSERT INTO run_totals ${rows} ${ADDING}`;
}

type Place = Pick<RunSummary, "version" | "release" | "ended_at">;

function placeOf(task: TaskInfo, { version, release }: Place): Statement {
  return sql`${subjectWith(task, release)}, ${version ?? 0}, ${Number(task.lineage !== undefined)}`;
}

function addToRecent(task: TaskInfo, place: Place, at: number, counters: Counters, condition: Statement): Statement {
  const kept = Object.fromEntries(Object.entries(counters).filter(([name]) => !NOT_RECENT.test(name)));
  return sql`INSERT INTO recent_totals SELECT ${slotOf(at)}, ${task.tenant}, ${placeOf(task, place)}, ${JSON.stringify(kept)}
    WHERE ${condition} ${ADDING}`;
}

export function writeRefusal(task: TaskInfo, definitions: Pinned): Statement[] {
  const [now, counters] = [Date.now(), { refused: 1 }];
  const place = { version: subjectOf(definitions).version, release: definitions.release, ended_at: now };
  return [
    addToTotals(
      sql`SELECT ${task.tenant}, ${isoDay(now)}, ${placeOf(task, place)}, ${JSON.stringify(counters)} WHERE TRUE`,
    ),
    addToRecent(task, place, now, counters, sql`TRUE`),
  ];
}

function negated(runs: Statement): Statement {
  return sql`SELECT tenant, day, subject, version, is_child, (SELECT json_group_object(key, -value) FROM json_each(counters))
    FROM runs WHERE ${runs}`;
}

export function writeRun(task: TaskInfo, run: RunSummary): Statement[] {
  return writeCounters(task, run, countersOf(run));
}

/** For one batch. Safe to repeat, and the later end of a resumed run replaces the earlier. */
export function writeCounters(
  task: TaskInfo,
  run: Place & Pick<RunSummary, "run" | "seq">,
  counters: Counters,
  at: number = run.ended_at,
): Statement[] {
  const same = sql`task_id = ${task.id} AND run = ${run.run}`;
  const isNews = sql`${notErased(task.id)} AND NOT EXISTS (SELECT 1 FROM runs WHERE ${same} AND seq >= ${run.seq})`;
  const values = sql`${task.tenant}, ${isoDay(run.ended_at)}, ${placeOf(task, run)}, ${JSON.stringify(counters)}`;
  return [
    addToRecent(task, run, at, counters, isNews),
    addToTotals(sql`${negated(sql`${same} AND seq < ${run.seq}`)} UNION ALL SELECT ${values} WHERE ${isNews}`),
    sql`INSERT OR REPLACE INTO runs SELECT ${task.id}, ${run.run}, ${run.seq}, ${values} WHERE ${isNews}`,
  ];
}

export function eraseRuns(taskId: string): Statement[] {
  return [addToTotals(negated(sql`task_id = ${taskId}`)), sql`DELETE FROM runs WHERE task_id = ${taskId}`];
}
