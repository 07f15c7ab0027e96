import { ANSWER_STEP } from "../../core/journal/stored-names.ts";
import { bullets, paragraphs } from "../../core/prompt/markup.ts";
import type { PendingView, TaskView } from "../../definitions/api/task.ts";
import { asText } from "../../lib/json.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";

function wanted({ kind, tool, step, message, signal, connection, expires_at }: PendingView): string {
  const what = {
    approval: `approval to call ${tool}`,
    question: "an answer",
    client_tool: `the result of ${tool}`,
    unknown_outcome: `word on whether ${tool} took effect`,
    review: `a review of ${step}`,
    handover: "a person to take over",
    authorization: `the user's grant for ${connection}`,
    timer: `reached ${expires_at}`,
    signal: `the signal ${signal}`,
  }[kind];
  const isForPeople = kind === "question" || (kind === "review" && step !== ANSWER_STEP);
  return isForPeople && message ? `${what}: ${preview(message, 2000)}` : what;
}

/** What to tell a program, such as an MCP client, about a task at rest. A customer reads `customerText`. */
export function outcomeText(task: TaskView): Result<string> {
  const { id, status, output, pending } = task;
  const text = output === null ? "" : asText(output);
  if (status === "failed")
    return fail("task_failed", `The task ${id} failed (${task.error?.code}): ${task.error?.message}`);
  if (status === "cancelled") return fail("task_failed", `The task ${id} was cancelled.`);
  if (status === "stopped") return ok(paragraphs([text, stopNotice(task)]));
  if (status !== "waiting") return ok(text);
  const items = pending.map((item) => `${wanted(item)} (POST /v1/tasks/${id}/pending/${item.id})`);
  return ok(`The task ${id} is waiting, and goes on once it has:\n${bullets(items)}`);
}

function stopNotice({ id, stop_reason }: TaskView): string {
  return `The task ${id} stopped before it had finished (${stop_reason}).`;
}
