import type { Recorded } from "../../core/journal/events.ts";
import { type JournalReader, stateAt } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { spokenText } from "../../core/prompt/input.ts";
import { paragraphs } from "../../core/prompt/markup.ts";
import type { PendingView, TaskView } from "../../definitions/api/task.ts";
import type { WebhookEvent } from "../../definitions/schemas/webhook.ts";
import { asText, type JsonObject } from "../../lib/json.ts";
import type { TaskContext } from "../../runtime/ports/context.ts";
import { customerText } from "../../runtime/views/customer-text.ts";
import { taskView } from "../../runtime/views/task.ts";

const RESTS = {
  "run.waiting": "waiting",
  "run.completed": "completed",
  "run.stopped": "stopped",
  "run.failed": "failed",
  "run.cancelled": "cancelled",
} as const;
type Rest = Extract<Recorded, { type: keyof typeof RESTS }>;

/** One announcement, for one receiver. `webhook` is null for the task's own `webhook_url`. */
export interface Dispatch {
  id: string;
  seq: number;
  webhook: string | null;
  /** Absent in the jobs of format 1, which tell only of the task itself. */
  event?: WebhookEvent;
  /** The attempts made so far. */
  attempts: number;
}

export interface Announcement {
  type: WebhookEvent;
  at: number;
  /** One of these two is set. */
  task?: JsonObject;
  alert?: JsonObject;
  /** What an event that is not about the task as a whole adds. */
  details?: { text: string; by?: "agent" | "staff" | "user"; item?: PendingView };
}

function isRest(event: Recorded): event is Rest {
  return event.type in RESTS;
}

function isTakeoverTalk(event: Recorded): boolean {
  return event.type === "takeover.replied" || (event.type === "message.received" && event.overheard !== undefined);
}

/** A fork has its source's metadata, by which a webhook would post into a real thread. */
function isReal({ task }: TaskState): boolean {
  return !task.lineage && !task.trial && !task.fork;
}

/** A run learns as it starts whether its tenant has webhooks, so a tenant with none queues nothing. A takeover needs no run. */
export function hasKnownListeners(event: Recorded, state: TaskState): boolean {
  const isListened = Boolean(state.task.webhook_url || state.definitions?.has_webhooks);
  return isReal(state) && (isTakeoverTalk(event) || (isRest(event) && isListened));
}

/** Whether nothing was queued for the event, though a webhook may have been saved since its run began. */
export function mayHaveNewListeners(event: Recorded, state: TaskState, journal: JournalReader): boolean {
  if (!isRest(event) || !isReal(state)) return false;
  // Definitions are pinned only as a run starts or is resumed.
  const [pinnedSince] = event.seq < state.seq ? journal.ofType(["run.started", "run.resumed"], event.seq) : [];
  return !hasKnownListeners(event, pinnedSince ? stateAt(journal, event.seq) : state);
}

/** The task as it was at the event. */
function viewAt({ state, journal }: TaskContext, event: Recorded): TaskView {
  const then = state.seq === event.seq ? state : stateAt(journal, event.seq);
  if (!isRest(event)) return taskView(then);
  // A message that came late starts the next run in the very event that ends this one.
  const ending = event.type === "run.waiting" ? null : event;
  return taskView({ ...then, phase: RESTS[event.type], ending, run: { ...then.run, number: event.run } });
}

function lastBefore<T extends Recorded>(events: Iterable<T>, seq: number): T | undefined {
  let last: T | undefined;
  for (const event of events) {
    if (event.seq >= seq) break;
    last = event;
  }
  return last;
}

/** All that a person must read to decide. Characters that hide or reorder text are written out. */
function itemText({ tool, step, connection, message, args, value }: PendingView): string {
  const subject = args ?? value;
  const text = paragraphs([tool ?? step ?? connection, message, subject !== undefined && asText(subject)]);
  return text.replace(/\p{Cf}/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

type News = Pick<Announcement, "type" | "details">;

/** A task may wait many times for one item, and each thing is told only the first time. */
function newsAtRest(context: TaskContext, event: Rest, view: TaskView): News[] {
  const { journal } = context;
  const waited = event.type === "run.waiting" ? lastBefore(journal.ofType(["run.waiting"]), event.seq) : undefined;
  const known = waited ? viewAt(context, waited).pending : [];
  const isOldReply = waited && !lastBefore(journal.ofType(["model.replied"], waited.seq), event.seq);
  const message = lastBefore(journal.ofType(["message.received"]), event.seq);
  const hearer = { words: message ? spokenText(message) : "", known };
  const text = customerText(isOldReply ? { ...view, output: null } : view, hearer);
  const opened = view.pending.filter(({ id }) => !known.some((item) => item.id === id));
  return [
    ...(text.trim() ? [{ type: "message.to_user", details: { text, by: "agent" } } as const] : []),
    ...opened.map((item) => ({ type: "item.waiting", details: { text: itemText(item), item } }) as const),
  ];
}

function newsOf(context: TaskContext, event: Recorded, view: TaskView, wanted: readonly WebhookEvent[]): News[] {
  if (event.type === "takeover.replied")
    return [{ type: "message.to_user", details: { text: event.text, by: "staff" } }];
  if (event.type === "message.received")
    return [{ type: "message.to_staff", details: { text: spokenText(event), by: "user" } }];
  if (!isRest(event)) return [];
  const isMoreWanted = wanted.includes("message.to_user") || wanted.includes("item.waiting");
  return [{ type: `task.${RESTS[event.type]}` }, ...(isMoreWanted ? newsAtRest(context, event, view) : [])];
}

/** What the journal's event `seq` gives, of the `wanted` types. */
export function announcementsAt(context: TaskContext, seq: number, wanted: readonly WebhookEvent[]): Announcement[] {
  const event = context.journal.event(seq);
  if (!event) throw new Error(`The journal has no event ${seq}`);
  const view = viewAt(context, event);
  const asJson = <T>(value: unknown): T => JSON.parse(JSON.stringify(value)) as T;
  const task = asJson<JsonObject>(view);
  return newsOf(context, event, view, wanted)
    .filter(({ type }) => wanted.includes(type))
    .map((news) => ({ ...asJson<News>(news), at: event.at, task }));
}

/** What a webhook's rule and templates see. */
export function scopeOf({ type, task = {}, alert = {}, details }: Announcement): JsonObject {
  return { task, alert, event: { type, ...details } as JsonObject };
}
