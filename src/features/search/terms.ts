// What a task is found by. A term is stored as a hash, so that the index holds no user's word and no tenant meets another's postings.

import type { Recorded, TaskInfo } from "../../core/journal/events.ts";
import { subjectKey } from "../../core/journal/ids.ts";
import { filesIn, spokenText } from "../../core/prompt/input.ts";
import { isObject, type Json, parseJson } from "../../lib/json.ts";
import { sliceText } from "../../lib/text.ts";
import { words } from "../../lib/words.ts";
import { causeId, causeOf, toolName, wasSent } from "../../runtime/views/causes.ts";
import { spanRecord } from "../../runtime/views/spans.ts";

/** Of one message, reply or result. */
const EVENT_CHARS = 100_000;
/** An order number or an address, say, whose parts mean little apart. */
const JOINED = /(?<![a-z\d])[a-z\d]{1,64}(?:[-_.@/:][a-z\d]{1,64}){1,12}/g;
const HUMP = /(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])/;

/** FNV-1a, twice. A cryptographic hash of each word would cost more than all else in a task's flush. */
export function hashed(tenant: string, term: string): string {
  const text = `${tenant} ${term}`;
  let [high, low] = [0x811c9dc5, 0x9e3779b9];
  for (let index = 0; index < text.length; index++) {
    high = Math.imul(high ^ text.charCodeAt(index), 0x01000193);
    low = Math.imul((low ^ (low >>> 15)) + text.charCodeAt(index), 0x85ebca6b);
  }
  return ((high >>> 0) * 2 ** 19 + (low >>> 13)).toString(36);
}

const fold = (text: string): string => text.normalize("NFKC").toLowerCase();
const isId = (text: string): boolean => /[\d@]/.test(text);
/** `ORD-1042`, `ord_1042` and `ORD1042` are one id. */
const whole = (id: string): string => id.replace(/[^a-z\d]/g, "");

export function termsIn(text: string): string[] {
  const plain = [...new Set(words(text))];
  if (!isId(text.normalize("NFKC"))) return plain;
  const ids = (fold(text).match(JOINED) ?? []).filter(isId).flatMap((id) => {
    // An id is also found inside a path or a longer id.
    const parts = id.split(/[^a-z\d]/);
    return parts.flatMap((_, from) =>
      parts.slice(from + 1).map((_, more) => parts.slice(from, from + more + 2).join("")),
    );
  });
  // "1042" finds "A1042".
  const numbers = plain.flatMap((word) =>
    word.length > 3 && /\d/.test(word) ? word.split(HUMP).filter((part) => /^\d{3}/.test(part)) : [],
  );
  return [...plain, ...ids, ...numbers];
}

/** A task must have all of these. An id counts whole, so that `A-7` does not find a task with `A-9` and `B-7`. */
export function termsOfQuery(query: string): string[] {
  const ids: string[] = [];
  const rest = fold(query).replace(JOINED, (id) => (isId(id) && ids.push(whole(id)) ? " " : id));
  return [...new Set([...ids, ...words(rest)])];
}

/** JSON's escapes would glue a letter to the word after them, and its keys would match every task. */
function valuesOf(value: Json | undefined): string {
  if (Array.isArray(value) || isObject(value)) return Object.values(value).map(valuesOf).join("\n");
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}

const readable = (text: string): string => valuesOf(parseJson(text) ?? text.replace(/\\[nrt]/g, " "));

function saidIn(event: Recorded): string[] {
  switch (event.type) {
    case "message.received":
      return [
        spokenText({ ...event, input: valuesOf(event.input) }),
        ...filesIn(event.content).flatMap(({ file, text }) => [file.filename ?? "", text ?? ""]),
      ];
    case "turn.imported":
      return [event.turn.text];
    case "model.replied":
      return event.purpose === "summary"
        ? []
        : [readable(event.reply.text), ...event.reply.calls.map((call) => readable(call.arguments))];
    case "tool.started":
      return [valuesOf(event.args)];
    case "tool.finished":
      return [readable(event.text)];
    case "takeover.replied":
      return [event.text];
    case "pending.settled":
      return [event.comment ?? "", valuesOf(event.value)];
    case "signal.received":
      return [valuesOf(event.value)];
    case "feedback.given":
      return [event.comment ?? ""];
    case "run.completed":
      return [valuesOf(event.output)];
    default:
      return [];
  }
}

/** A word has no colon, so nothing that anyone says can pass for one of these. */
export const tag = (kind: "user" | "subject" | "tool" | "model" | "cause", value: string): string => `${kind}:${value}`;

export function termsOfEvent(event: Recorded, task: TaskInfo): string[] {
  const span = spanRecord(event, task);
  const cause = span && causeOf(span);
  return [
    ...saidIn(event).flatMap((text) => termsIn(sliceText(text, 0, EVENT_CHARS))),
    ...(span && wasSent(span) ? [tag("tool", toolName(span))] : []),
    ...(span?.kind === "model" ? [tag("model", span.name)] : []),
    ...(cause ? [tag("cause", causeId(cause)), tag("cause", `${cause.kind}:${cause.name}`)] : []),
  ];
}

export function termsOfTask(task: TaskInfo): string[] {
  const { id, user, metadata } = task;
  return [
    ...termsIn(sliceText([id, user, valuesOf(metadata)].join("\n"), 0, EVENT_CHARS)),
    tag("subject", subjectKey(task)),
    ...(user === null ? [] : [tag("user", user)]),
  ];
}
