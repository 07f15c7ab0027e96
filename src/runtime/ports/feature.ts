import type { z } from "zod";
import type { Builtin } from "../../adapters/tools/common/context.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { EventOf, Recalled, Recorded, TaskInfo } from "../../core/journal/events.ts";
import type { Definitions, Pinned } from "../../core/journal/pinned.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { Statement } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import type { Resident } from "../../lib/db/shards.ts";
import type { Page, PageRequest } from "../../lib/page.ts";
import type { Reader } from "../../lib/read-ahead.ts";
import type { Clock } from "../../lib/timers.ts";
import type { RunSummary } from "../views/run-counters.ts";
import type { SpanRecord } from "../views/spans.ts";
import type { Backup } from "./backup.ts";
import type { EffectContext } from "./context.ts";
import type { CronJob } from "./cron.ts";
import type { JobKind, QueuedJob } from "./jobs.ts";
import type { KeyValueStore } from "./platform.ts";
import type { Services } from "./services.ts";

/** One list or value of a user's export. */
export type UserData = { schema: z.ZodType } & (
  | { list(services: Services, user: UserAddress, page: PageRequest): Promise<Page<unknown>> }
  | { read(services: Services, user: UserAddress): Promise<unknown> }
);

export interface UserAddress {
  tenant: string;
  user: string;
}

/** Reads a task's journal from a cursor of its own, and sends what it finds elsewhere. */
export interface JournalExporter {
  /** When it next has something to send, or null. */
  dueAt(): number | null;
  /** Sends one batch, if one is due. It never rejects. */
  flush(): Promise<void>;
}

export interface ExporterHost {
  services: Services;
  journal: JournalReader & { state(): TaskState | null };
  kv: KeyValueStore;
  clock: Clock;
}

/** Events that follow one another in a task's journal. `through` is the last. */
export interface Stretch {
  state: TaskState;
  journal: JournalReader;
  events: Recorded[];
  through: number;
}

/** A message that is about to start a run of an agent. A new task has no state. */
export interface Arrival {
  task: TaskInfo;
  definitions: Definitions;
  message: string;
  state: TaskState | undefined;
}

export interface ConditionalJob {
  condition: Statement;
  job: QueuedJob;
}

/** How a feature plugs into a task's life. It gives only the parts that it needs. */
export interface Feature {
  migrations?: Migration[];
  /** What a backup does with each of its tables. */
  backup?: Backup;

  builtins?: Builtin[];
  /** Which of its built-ins a run of this agent gets. They are pinned with the run. */
  toolsFor?(task: TaskInfo, definitions: Definitions): Tool[];
  /** Starts the reads of the next three, which then take their answers from `context.read`. The run may yet be refused, so it only reads. */
  readAhead?(services: Services, arrival: Arrival, start: Reader): Promise<unknown>;
  /** Its text for the prompt. `system` may depend on the definitions alone, and only `profile` on the user. */
  prompt?(
    context: EffectContext,
    endpoint: Endpoint,
  ): Promise<{ system?: string; pool_profiles?: string; profile?: string }>;
  /** What comes into the prompt with a user's message. */
  messageContext?(
    context: EffectContext,
    message: string,
  ): Promise<Pick<EventOf<"message.joined">, "skills" | "memories">>;
  /** Of what it has put into the prompt, what has since been corrected or erased. It is asked before a request. */
  withdrawn?(context: EffectContext): Promise<{ memories: Recalled[]; profile: boolean }>;

  jobs?: JobKind[];
  /** Asked of each event that D1 is told of. The job is queued if the query gives a row, and costs no call of its own. */
  conditionalJob?(event: Recorded, state: TaskState, journal: JournalReader): ConditionalJob | null;
  cron?: CronJob[];
  /** Deletes a bounded number of rows that have expired. Those of all features run in one batch on every database, every minute. */
  prune?(services: Services): Statement[];
  /** Written in one batch with the task's index row, and possibly again, in a longer stretch. */
  recordEvents?(stretch: Stretch): Statement[];
  /** A budget has kept a run from starting, so no journal tells of it. */
  recordRefusal?(task: TaskInfo, definitions: Pinned): Statement[];
  /** Written in one batch with the task's index row, and possibly more than once. */
  recordRun?(task: TaskInfo, run: RunSummary): Statement[];
  /** Its tables in the database of traces, which is TRACES_DB where that is bound. */
  traces?: {
    migrations: Migration[];
    recordSpans(task: TaskInfo, spans: SpanRecord[]): Statement;
    eraseTask(id: string): Statement[];
  };
  exporter?(host: ExporterHost): JournalExporter;

  /** What it holds of a user, by the field of the export. */
  userData?: Record<string, UserData>;
  /** Whether a database has rows of its own under this key of `Shards.at`. */
  hasKey?: Resident;
  /** The keys under which it may have stored something of this task. */
  keysOf?(state: TaskState, journal: JournalReader): string[];
  /** The statements of all features run in one batch, on each database that may hold anything of the task. */
  eraseTask?(id: string, services: Services): Statement[];
  /** The statements of all features run in one batch on every database, once the user's tasks are erased. */
  eraseUser?(user: UserAddress): Statement[];
}
