import type { Attribution } from "../../definitions/api/events.ts";
import { isSleep, type PeopleKind } from "../../definitions/api/pending-kinds.ts";
import type { Action } from "../../definitions/api/requests.ts";
import type { PendingKind } from "../../definitions/api/task.ts";
import { digest } from "../../lib/hash.ts";
import type { Json, JsonObject } from "../../lib/json.ts";
import { validate } from "../../lib/json-schema/validate.ts";
import { type Detail, fail, invalid, ok, type Result, under } from "../../lib/result.ts";
import type { Event, EventOf, PendingItem } from "../journal/events.ts";
import { seqOfPending } from "../journal/ids.ts";
import type { JournalReader } from "../journal/reader.ts";
import type { Call, TaskState } from "../journal/state.ts";
import { type WakeCause, wakeResult } from "../run/sleep.ts";
import { type Finish, finished, resultText } from "../tools/results.ts";
import { toolboxOf } from "../tools/toolbox.ts";
import { checkResult } from "./arguments.ts";

export interface Decision {
  action: Action;
  args?: JsonObject;
  value?: Json;
  comment?: string;
}

/** An approver's arguments, as they are approved and as the tool's schema is to read them. */
export type Edit = Pick<EventOf<"pending.settled">, "args" | "written">;

const actions: Record<PendingKind, readonly Action[]> = {
  approval: ["approve", "reject"],
  question: ["answer", "reject"],
  client_tool: ["answer", "reject"],
  unknown_outcome: ["answer", "reject", "retry"],
  review: ["approve", "reject"],
  handover: ["approve", "reject"],
  authorization: ["answer", "reject"],
  timer: ["answer"],
  signal: ["answer"],
};

/** The kinds that the task's own user answers. The others need the scope `approve`. */
export function isForUser(kind: PendingKind): boolean {
  return kind === "question" || kind === "client_tool" || kind === "authorization";
}

/** A comment is no part of what was decided. */
function decisionDigest({ action, args, value }: Decision): string {
  return digest([action, args, value]).slice(0, 16);
}

function rejection({ tool }: Call, kind: PeopleKind, comment: string | undefined): Finish {
  const said = {
    approval: `A person rejected this call, so ${tool} was not run. Do not repeat it as it is.`,
    question: "The user declined to answer.",
    client_tool: `The client did not run ${tool}.`,
    unknown_outcome: `${tool} got no answer, and a person has confirmed that it did not take effect.`,
    review: "A person rejected it.",
    handover: "No person will take this conversation over. Go on, and tell the user.",
    authorization: `The user declined to connect their account, so ${tool} was not run. Go on without it.`,
  }[kind];
  return {
    outcome: "rejected",
    text: comment ? `${said}\nTheir comment: ${comment}` : said,
    value: kind === "review" && comment?.trim() ? { comment } : undefined,
  };
}

function settled(
  state: TaskState,
  call: Call,
  decision: Decision,
  by: Attribution | null,
  finish: Finish | null,
  edit?: Edit,
  offset: number = 0,
): Event[] {
  if (!call.pending) throw new Error(`Call ${call.id} waits for nobody`);
  const { id, kind, tool, since } = call.pending;
  const { action, args, comment } = decision;
  if (finish && kind === "authorization" && call.in_doubt && call.writes) {
    const text = `The user has not connected their account, so ${call.tool} was not sent again. An earlier attempt got no answer and may have taken effect. Do not repeat it.`;
    finish = { outcome: "unknown", text };
  }
  return [
    {
      type: "pending.settled",
      call: call.id,
      id,
      kind,
      tool,
      since,
      action,
      by,
      args,
      ...edit,
      value: isForUser(kind) && kind !== "authorization" ? decision.value : undefined,
      comment,
      digest: decisionDigest(decision),
    },
    ...(finish ? [finished(state, call, finish, offset + 1)] : []),
  ];
}

/** What ends a wait before its time. `signal` is the seq of one that this task holds. */
export type Waking = { cause: WakeCause; by: Attribution | null; value?: Json; signal?: number };

export function wake(
  state: TaskState,
  call: Call,
  { cause, by, value, signal }: Waking,
  now: number,
  offset: number = 0,
): Event[] {
  const [settling] = settled(state, call, { action: "answer", value }, by, null) as [EventOf<"pending.settled">];
  return [{ ...settling, signal }, finished(state, call, wakeResult(call, cause, value, now), offset + 1)];
}

export const A_MESSAGE: Attribution = { key_id: "message", name: "a message" };
export const isEndedByMessage = (kind: PendingKind): boolean => kind === "client_tool" || kind === "authorization";
export const BY_MESSAGE: Waking = { cause: "message", by: A_MESSAGE };

/** Settles an item with this result for the model. `offset` is how many events are recorded before. */
export function closeItem(
  state: TaskState,
  call: Call,
  decision: Decision,
  by: Attribution,
  text: string,
  offset: number,
): Event[] {
  return settled(state, call, decision, by, { outcome: "ok", text, value: text }, undefined, offset);
}

export function expire(state: TaskState, call: Call, now: number, offset: number = 0): Event[] {
  const kind = call.pending?.kind ?? "approval";
  if (isSleep(kind)) return wake(state, call, { cause: "time", by: null }, now);
  const text = {
    approval: `Nobody approved it in time, so ${call.tool} was not run.`,
    question: "The user did not answer in time. Go on without the answer, or say what you need.",
    client_tool: `The client gave no result for ${call.tool} in time. It may have run, so check before you repeat it.`,
    unknown_outcome: `${call.tool} got no answer and may have taken effect. Nobody has checked. Do not repeat it.`,
    review: "Nobody decided in time.",
    handover: "Nobody took the conversation over in time. Tell the user, and go on if you can.",
    authorization: `The user has not connected their account, so ${call.tool} was not run.`,
  }[kind];
  return settled(
    state,
    call,
    { action: "reject" },
    null,
    {
      outcome: kind === "unknown_outcome" || (kind === "client_tool" && call.writes) ? "unknown" : "rejected",
      text,
    },
    undefined,
    offset,
  );
}

/** What a decision gives the call, or null when the call is now to run. */
function resultOf(call: Call, item: PendingItem, { action, value, comment }: Decision, now: number): Finish | null {
  if (isSleep(item.kind)) return wakeResult(call, "person", value, now);
  if (action === "reject") return rejection(call, item.kind, comment);
  // Whether the grant has come is found as the call is readied again.
  if (item.kind === "authorization") return null;
  const given = value === undefined && item.kind === "review" ? item.value : value;
  if (action !== "answer" && item.kind !== "review") return null;
  return {
    outcome: "ok",
    value: given,
    text: given === undefined ? `A person has confirmed that ${call.tool} took effect.` : resultText(given),
  };
}

function faultsOf(state: TaskState, call: Call, kind: PendingKind, { action, args, value }: Decision): Detail[] {
  const tool = isSleep(kind) ? undefined : toolboxOf(state).find(call.tool);
  if (!actions[kind].includes(action)) {
    return [{ path: "action", message: `An item of kind ${kind} takes ${actions[kind].join(" or ")}, not ${action}` }];
  }
  if (args !== undefined && (action !== "approve" || kind !== "approval"))
    return [{ path: "args", message: "Only the approval of a call takes args" }];
  if (kind === "review" && action === "approve") {
    const agent = state.definitions?.agent;
    return agent && value !== undefined
      ? under("value", validate(agent.output_schema ?? { type: "string" }, value))
      : [];
  }
  if (value !== undefined && action !== "answer")
    return [{ path: "value", message: "Only answer, and the approval of a review, take a value" }];
  if (kind === "authorization") return [];
  if (value === undefined)
    return action === "answer" && isForUser(kind) ? [{ path: "value", message: "Required" }] : [];
  return tool ? under("value", checkResult(tool, value)) : [];
}

/** The kind of an item that this task has opened at any time. */
export function kindOfItem(journal: JournalReader, id: string): PendingKind | undefined {
  const event = journal.event(seqOfPending(id));
  return event && "item" in event && typeof event.item === "object" && event.item.id === id
    ? event.item.kind
    : undefined;
}

/** The events that settle an item. None when it has been settled in the same way before. */
export function settle(
  state: TaskState,
  journal: JournalReader,
  id: string,
  decision: Decision,
  by: Attribution,
  now: number,
  edit?: Edit,
): Result<Event[]> {
  const call = state.calls.find(({ pending }) => pending?.id === id);
  if (!call?.pending) {
    const earlier = [...journal.ofType(["pending.settled"])].find((event) => event.id === id);
    if (earlier?.by && earlier.digest === decisionDigest(decision)) return ok([]);
    const how = !earlier
      ? "was closed, because its run ended or a call before it did not succeed"
      : earlier.by
        ? `was already settled with '${earlier.action}'`
        : "has expired";
    return fail("already_settled", `The item ${id} ${how}. GET the task to see where it stands.`);
  }
  const { kind, expires_at } = call.pending;
  if (expires_at <= now) return fail("already_settled", `The item ${id} has expired.`);
  // The client has not said that it did not run the call.
  if (by.key_id === A_MESSAGE.key_id && isEndedByMessage(kind)) return ok(expire(state, call, now));
  const faults = faultsOf(state, call, kind, decision);
  if (faults.length > 0) return invalid(faults);

  return ok(settled(state, call, decision, by, resultOf(call, call.pending, decision, now), edit));
}
