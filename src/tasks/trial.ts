import type { Tool } from "../agent/definitions.ts";
import type { EventOf, Trial } from "../agent/events.ts";
import type { Call } from "../agent/state.ts";
import { asText, canonicalJson, isObject, type Json, type JsonObject, own } from "../common/json.ts";
import type { Attempt } from "../tools/attempt.ts";
import type { Job } from "./job.ts";
import { finished } from "./results.ts";
import { settle } from "./settle.ts";

/** A case that lacks a mock or an answer says nothing about the agent, so these end the whole trial, from any depth. */
export const TRIAL_FAULTS: ReadonlySet<string> = new Set(["unmocked_tool", "unanswered_item"]);

const BY_CASE = { key_id: "eval", name: "eval" };

function outcome(result: Json | undefined, error: Json | undefined): Attempt {
  return error === undefined ? { kind: "done", value: result ?? null } : { kind: "error", message: asText(error) };
}

/** What the case says that this call gives, or undefined if it says nothing. */
export function mocked(trial: Trial | undefined, tool: Tool, args: JsonObject): Attempt | undefined {
  const mock = trial && own(trial.tool_mocks, tool.name);
  if (mock === undefined) return undefined;
  if (!isObject(mock) || !Array.isArray(mock.$calls)) return outcome(mock, isObject(mock) ? mock.$error : undefined);
  const entries = mock.$calls.filter(isObject);
  const entry =
    entries.find((each) => canonicalJson(each.args) === canonicalJson(args)) ??
    entries.find((each) => each.args === undefined);
  return entry && outcome(entry.result, entry.error);
}

export function failTrial(
  { state, record }: Job,
  call: Call,
  code: "unmocked_tool" | "unanswered_item",
  message: string,
): void {
  record(
    { type: "run.halted", halt: { error: { code, message } } },
    finished(state, call, { outcome: "refused", text: message }, 1),
  );
}

/** Opens an item for a person. In a trial the case answers it at once, so a trial never waits. */
export function openItem(job: Job, call: Call, opened: EventOf<"pending.opened">): void {
  const { state, journal, record } = job;
  const { trial } = state.task;
  const { id, kind, tool, step } = opened.item;
  const subject = tool ?? step ?? "";
  const action = trial && (kind === "approval" || kind === "review") ? own(trial.pending, subject) : undefined;
  if (trial && !action) {
    const field = kind === "approval" || kind === "review" ? "pending" : "tool_mocks";
    failTrial(
      job,
      call,
      "unanswered_item",
      `The trial met an item of kind ${kind} for ${subject}. Answer it in the case's ${field}.`,
    );
    return;
  }
  record(opened);
  const settled = action && settle(state, journal, id, { action }, BY_CASE);
  if (settled?.ok) record(...settled.value);
}
