import type { Recorded, TaskInfo } from "../../core/journal/events.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { jsonBytes } from "../../lib/json-bytes.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { findCall, type ModelCall } from "./step-request.ts";

/** It travels in one call between objects, which holds 32 MiB. */
const MAX_COPY_BYTES = 24 * 1024 * 1024;

/** A task's journal up to a step, without its first event. */
export interface History {
  task: TaskInfo;
  /** The agent and version that took the step. */
  agent: string;
  events: Recorded[];
}

/** Where the history before a step ends. A new input takes the place of messages that the step was the first to see. */
function cutBefore(journal: JournalReader, { step, seq }: ModelCall, replacesInput: boolean): number | undefined {
  const call = findCall(journal, { step, seq });
  if (!call.ok) return undefined;
  let unanswered: number | undefined;
  for (const event of journal.ofType(["message.joined", "model.requested", "model.replied"])) {
    if (event.type === "message.joined") unanswered ??= event.seq;
    else if (event.type === "model.replied" && event.purpose !== "summary") unanswered = undefined;
    else if (event.purpose === "step" && event.step === step && event.run === call.value.run)
      return replacesInput ? (unanswered ?? event.seq) : event.seq;
  }
  return undefined;
}

export function historyBefore(
  state: TaskState,
  journal: JournalReader,
  call: ModelCall,
  replacesInput: boolean,
): Result<History> {
  if (state.task.workflow !== undefined) {
    return fail(
      "conflict",
      "A workflow takes no steps of its own. Fork one of its children: GET /v1/tasks?parent= lists them.",
    );
  }
  const cut = cutBefore(journal, call, replacesInput);
  if (cut === undefined) {
    const message = `The task has no step ${call.step}${call.seq ? ` at event ${call.seq}` : ""}. It has taken ${state.usage.steps}`;
    return fail("invalid_request", `step: ${message}`, [{ path: "step", message }]);
  }
  const history: History = { task: state.task, agent: "", events: [] };
  let bytes = 0;
  for (const event of journal.after(1)) {
    if (event.seq >= cut) break;
    if (event.type === "run.started") history.agent = `${event.name}@${event.version}`;
    const whole = event.type === "tool.finished" ? { ...event, attachment: journal.attachment(event.seq) } : event;
    bytes += jsonBytes(whole);
    if (bytes > MAX_COPY_BYTES)
      return fail(
        "body_too_large",
        "The history before that step is over 24 MB, which is the most that a fork copies.",
      );
    history.events.push(whole);
  }
  return ok(history);
}
