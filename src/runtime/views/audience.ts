// Who sees what. A task, its events, its stream and the chat protocols are all shown through here.

import type { Audience } from "../../adapters/access/caller.ts";
import type { Recorded, TaskInfo } from "../../core/journal/events.ts";
import { isForUser } from "../../core/rules/pending.ts";
import type { EventFields, EventType, PublicEvent } from "../../definitions/api/events.ts";
import type { Part } from "../../definitions/api/requests.ts";
import type { PendingView, TaskView, UserTaskView } from "../../definitions/api/task.ts";
import { userTaskSchema } from "../../definitions/api/task.ts";
import type { Json } from "../../lib/json.ts";
import type { Page } from "../../lib/page.ts";
import { toPage } from "../../lib/page.ts";
import type { Problem } from "../../lib/result.ts";
import { publicEvent } from "./events.ts";

/** An event, of which an audience may see only some fields. */
export type ShownEvent = {
  [Type in EventType]: Pick<PublicEvent<Type>, "type" | "seq" | "run" | "at"> & Partial<PublicEvent<Type>>;
}[EventType];

/** A type of event, and a field of one, is hidden from a user unless it is listed here. */
const USER_EVENTS: { [Type in EventType]?: (keyof EventFields[Type])[] } = {
  "message.received": [],
  "takeover.started": [],
  "takeover.replied": ["text"],
  "takeover.released": [],
  "run.started": [],
  "run.resumed": [],
  "step.started": ["step", "attempt"],
  "step.completed": ["step", "text"],
  "step.failed": ["step", "attempt"],
  "pending.opened": ["pending"],
  "pending.settled": ["pending_id", "kind", "action", "expired"],
  "task.waiting": [],
  "task.completed": ["output"],
  "task.stopped": ["stop_reason", "output"],
  "task.failed": ["error", "output"],
  "task.cancelled": ["output"],
};

/** Whoever began the conversation also sees their own side of it, and that it waits for staff. */
const OWNER_EVENTS: typeof USER_EVENTS = {
  ...USER_EVENTS,
  "message.received": ["input", "content", "message_id", "again"],
  "pending.settled": ["pending_id", "kind", "action", "expired", "value"],
  "note.added": [],
  "child.reported": ["child_id", "pending"],
  "feedback.given": ["for_run", "score", "comment"],
};

/** An owner sees only the notes that send an answer back, and of those only that they came. */
const SENDS_BACK = ["open_plan", "open_checklist", "cut_reply", "bad_output"];

const USER_TASK = userTaskSchema.keyof().options;
const USER_ITEM = ["id", "task_id", "kind", "tool", "args", "message", "connection", "expires_at"] as const;

/** A page ends early at this size, since an event can hold a whole message. */
const MAX_PAGE_CHARS = 4_000_000;

function pick<T, Key extends keyof T>(value: T, keys: readonly Key[]): Pick<T, Key> {
  return Object.fromEntries(keys.map((key) => [key, value[key]])) as Pick<T, Key>;
}

/** An error's message can quote a tool's answer, so a user gets only its code. */
function errorForUser({ code }: Problem): Problem {
  return { code, message: "The task failed." };
}

/** The output of a workflow that has not completed is the outputs of its steps, which are not for its user. */
function outputForUser(output: Json, { workflow }: { workflow?: string }, isCompleted: boolean): Json {
  return workflow === undefined || isCompleted ? output : null;
}

/** Of an item for staff, a user learns only that it is there. */
function itemForUser(item: PendingView): Partial<PendingView> {
  return pick(item, isForUser(item.kind) ? USER_ITEM : ["id", "kind"]);
}

/** A file comes back by its name alone. */
function partForUser(part: Part): Part {
  if (part.type === "text") return part;
  if (part.type === "file") return { ...part, file: { filename: part.file.filename }, text: "" };
  return {
    type: "file",
    file: { filename: "image" },
    media_type: /^data:([^;]+)/.exec(part.image_url.url)?.[1] ?? "image/*",
    text: "",
  };
}

function eventForUser(event: PublicEvent, task: TaskInfo, isOwner: boolean): ShownEvent | null {
  const fields = (isOwner ? OWNER_EVENTS : USER_EVENTS)[event.type];
  const item = event.type === "pending.opened" ? event.pending : event.type === "pending.settled" ? event : null;
  if (!fields || (item && !isForUser(item.kind) && !isOwner)) return null;
  if (event.type === "note.added" && !SENDS_BACK.includes(event.kind)) return null;
  const safe = {
    ...event,
    ...(event.type === "pending.opened" && { pending: itemForUser(event.pending) }),
    ...(event.type === "child.reported" && { pending: event.pending.map(itemForUser) }),
    ...(event.type === "message.received" && { content: event.content?.map(partForUser) }),
    ...(event.type === "task.failed" && { error: errorForUser(event.error) }),
    ...("output" in event && { output: outputForUser(event.output ?? null, task, event.type === "task.completed") }),
  };
  return pick<Record<string, unknown>, string>(safe, ["seq", "run", "at", "type", ...fields]) as ShownEvent;
}

export function showTask(task: TaskView, audience: Audience): UserTaskView {
  if (audience === "key") return task;
  return {
    ...pick(task, USER_TASK),
    output: outputForUser(task.output, task, task.status === "completed"),
    error: task.error && errorForUser(task.error),
    pending: task.pending.filter(({ kind }) => isForUser(kind)).map((item) => pick(item, USER_ITEM)),
  };
}

/** Null for an event that this audience does not see. */
export function showEvent(event: Recorded, task: TaskInfo, audience: Audience): ShownEvent | null {
  const whole = publicEvent(event, task.id);
  return whole && (audience === "key" ? whole : eventForUser(whole, task, audience === "owner"));
}

export function eventPage(
  events: Iterable<Recorded>,
  limit: number,
  task: TaskInfo,
  audience: Audience,
): Page<ShownEvent> {
  const shown: ShownEvent[] = [];
  let chars = 0;
  for (const event of events) {
    const visible = showEvent(event, task, audience);
    if (!visible) continue;
    shown.push(visible);
    if (shown.length > limit || chars > MAX_PAGE_CHARS)
      return toPage(
        shown,
        shown.length - 1,
        ({ seq }) => [seq],
        (each) => each,
      );
    chars += JSON.stringify(visible).length;
  }
  return { data: shown, next_cursor: null };
}
