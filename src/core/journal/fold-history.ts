import { asText } from "../../lib/json.ts";
import { estimateTokens } from "../../lib/text.ts";
import { messageTokens } from "./context-size.ts";
import type { NoteKind, Recalled, RecordedOf } from "./events.ts";
import type { Message } from "./messages.ts";
import { countError, prefixOf, type TaskState } from "./state.ts";
import { PROMPT_PREFIX, TASK_LAYER } from "./stored-names.ts";

type HistoryEvent = RecordedOf<
  | "prefix.started"
  | "turn.imported"
  | "message.joined"
  | "results.joined"
  | "history.revised"
  | "memories.found"
  | "note.added"
  | "skill.loaded"
  | "context.compacted"
  | "compaction.deferred"
>;

/** More than a prompt holds. */
const MAX_SHOWN_MEMORIES = 2000;

const CORRECTIONS: readonly NoteKind[] = ["repeat", "call_in_text", "bad_output", "bad_answer"];

export function append(state: TaskState, seq: number, message: Message): void {
  state.history.push({ ...message, seq, tokens: messageTokens(message) });
  state.run.answer = null;
}

/** Results enter the history together and in the order of their calls, whatever order they came in. */
export function placeResults(state: TaskState): void {
  for (const call of state.calls) {
    if (!call.result) continue;
    append(state, call.result.seq, {
      role: "tool",
      call_id: call.wire.id,
      name: call.wire.name,
      text: call.result.text,
    });
    call.result = undefined;
  }
  state.calls = state.calls.filter((call) => call.status !== "done");
  for (const skill of state.skills) {
    if (skill.placed) continue;
    append(state, skill.seq, { role: "user", text: skill.text });
    skill.placed = true;
  }
}

export function foldHistory(state: TaskState, event: HistoryEvent): void {
  const { run } = state;
  switch (event.type) {
    case "prefix.started":
      startPrefix(state, event);
      break;
    case "turn.imported":
      append(state, event.seq, event.turn.role === "user" ? event.turn : { ...event.turn, calls: [] });
      break;
    case "message.joined":
      joinMessage(state, event);
      break;
    case "results.joined":
      for (const { seq, text } of state.late.splice(0)) append(state, seq, { role: "user", text });
      break;
    case "memories.found":
      show(state, event.memories);
      break;
    case "history.revised":
      revise(state, event);
      break;
    case "note.added":
      append(state, event.seq, { role: "user", text: event.text });
      run.spent.notes[event.kind] = (run.spent.notes[event.kind] ?? 0) + 1;
      if (CORRECTIONS.includes(event.kind)) countError(state, event.kind);
      if (event.kind === "answer_replaced") state.degraded = true;
      if (event.kind === "open_checklist") run.checked_at_note = state.checked.length;
      if (event.kind === "time") state.context.told_time_at = event.at;
      if (event.kind === "repeat") run.repeated = null;
      if (event.kind === "plan_reminder") run.planned_at = state.usage.steps;
      if (event.closing) run.closing = { reason: event.closing, told: true };
      break;
    case "skill.loaded":
      state.skills = state.skills.filter(({ name }) => name !== event.skill.name);
      state.skills.push({ ...event.skill, seq: event.seq, placed: false });
      break;
    case "context.compacted":
      compact(state, event);
      break;
    case "compaction.deferred":
      state.context.deferred_until = event.until_tokens;
      state.context.turns = 0;
      run.failure = null;
  }
}

function startPrefix(state: TaskState, event: RecordedOf<"prefix.started">): void {
  const { endpoint, system, tools, pool_profiles, profile, cache_key } = event[PROMPT_PREFIX] ?? prefixOf(state);
  const before = state.prefix;
  const task_layer = event[TASK_LAYER] ?? before?.task_layer;
  const tokens = {
    system:
      estimateTokens(system + (pool_profiles ?? "")) +
      (endpoint.tool_protocol === "text" ? 0 : estimateTokens(JSON.stringify(tools))),
    profile: estimateTokens(profile ?? ""),
    task: estimateTokens(task_layer ?? ""),
  };
  state.prefix = {
    endpoint,
    system,
    tools,
    pool_profiles,
    profile,
    cache_key,
    task_layer,
    reason: event.reason,
    tokens,
  };
  state.context.last = null;
  if (event.reason === "text_protocol") state.context.text_protocol.push(endpoint.model);
  if (before?.endpoint.model !== endpoint.model) Object.assign(state.context, { ratio: 1, ceiling: null });
  if (event.fallbacks !== undefined) Object.assign(state.run, { fallbacks: event.fallbacks, failure: null });
  // Providers bind reasoning to all that precedes it, so it cannot outlive its prefix.
  for (const entry of state.history) {
    entry.boundary = undefined;
    if (entry.role === "assistant") entry.native = undefined;
  }
}

function joinMessage(state: TaskState, event: RecordedOf<"message.joined">): void {
  const message = state.inbox.shift();
  if (message?.seq !== event.message) throw new Error(`Message ${event.message} is not next in the inbox`);
  const text = event.text ?? asText(message.input);
  const skills = event.skills ?? [];
  const whole = [text, event.context, ...skills.map((skill) => skill.text)].filter(Boolean).join("\n\n");
  append(state, message.seq, { role: "user", text: whole, parts: event.content ?? message.content });
  state.context.unread += state.history.at(-1)?.tokens ?? 0;
  delete state.run.declined;
  state.context.told_time_at = event.at;
  // A child's messages come from its parent, and ask for no write to be made again. Nor does one that is put again.
  if (!state.task.lineage && !message.again) state.last_writes = [];
  state.recalled.push(...(event.memories ?? []).map(({ id }) => ({ id, seq: message.seq })));
  if (event.memories) show(state, event.memories);
  state.request = { seq: message.seq, text };
  if (message.seq === state.goal_seq) state.working.goal = text;
  state.skills = state.skills.filter(({ name }) => !skills.some((skill) => skill.name === name));
  state.skills.push(...skills.map((skill) => ({ ...skill, seq: message.seq, placed: true })));
}

function show(state: TaskState, memories: Recalled[]): void {
  const earlier = state.shown_memories.filter(({ id }) => !memories.some((memory) => memory.id === id));
  state.shown_memories = [...earlier, ...memories].slice(-MAX_SHOWN_MEMORIES);
}

function revise(state: TaskState, { reason, entries, forgotten = [], summary }: RecordedOf<"history.revised">): void {
  const { context, run } = state;
  const changes = new Map(entries.map((change) => [change.seq, change]));
  const dropsImages = reason === "content_dropped" && !context.filtered;
  state.history = state.history.map((entry) => {
    const change = changes.get(entry.seq);
    if (!change) return entry;
    const revised = { ...entry, ...change, with_images: dropsImages ? entry : undefined };
    return { ...revised, tokens: messageTokens(revised) };
  });
  state.recalled = state.recalled.filter(({ id }) => !forgotten.includes(id));
  state.shown_memories = state.shown_memories.filter(({ id }) => !forgotten.includes(id));
  context.summary = summary ?? context.summary;
  if (reason !== "content_dropped") return;
  if (run.failure) run.failure.handled = true;
  // The goal is quoted after each compaction, so the next message takes the place of one that was refused.
  if (context.filtered && changes.has(state.goal_seq)) state.goal_seq = state.inbox[0]?.seq ?? state.goal_seq;
  if (context.filtered) Object.assign(context, { filtered: false, unread: 0 });
}

function compact(state: TaskState, event: RecordedOf<"context.compacted">): void {
  const replacements = new Map(event.replaced.map(({ seq, text }) => [seq, text]));
  state.history = state.history.slice(event.cut).map((entry) => {
    const text = replacements.get(entry.seq);
    if (text === undefined) return entry;
    const shorter = { ...entry, text };
    return { ...shorter, tokens: messageTokens(shorter) };
  });
  state.skills = state.skills.filter(({ name }) => !event.dropped_skills?.includes(name));
  const whole = new Set(state.history.map(({ seq }) => seq).filter((seq) => !replacements.has(seq)));
  state.recalled = state.recalled.filter(({ seq }) => whole.has(seq));
  state.context.summary = event.summary ?? state.context.summary;
  state.context.turns = 0;
  state.context.deferred_until = 0;
  // An overflow stays on record until a request succeeds, so that repeated ones are counted.
  if (state.run.failure) state.run.failure.handled = true;
}
