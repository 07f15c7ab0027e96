import type { SSEStreamingApi } from "hono/streaming";
import type { TaskView } from "../../definitions/api/task.ts";
import { ok, type Problem, type Result } from "../../lib/result.ts";
import type { Services } from "../../runtime/ports/services.ts";
import type { TaskAddress } from "../../runtime/ports/task-object.ts";
import { follow, readAtRest } from "../../runtime/tasks/follow.ts";
import { customerText } from "../../runtime/views/customer-text.ts";
import { sentence } from "../../runtime/views/sentences.ts";
import { explain, must } from "../common/errors.ts";
import { outcomeText } from "../common/outcome-text.ts";
import { GrowingText } from "./growing-text.ts";

const WAIT_MS = 120_000;
const ERROR_TYPES: Record<string, string> = {
  unauthorized: "authentication_error",
  forbidden: "permission_error",
  rate_limited: "rate_limit_error",
  budget_exceeded: "insufficient_quota",
  task_failed: "server_error",
  answer_replaced: "server_error",
  internal_error: "server_error",
  missing_setting: "server_error",
  database_conflict: "server_error",
  storage_unavailable: "server_error",
};

/** Clients show an error's message to the customer. These have a plain sentence there, and their cause in `detail`. */
const FOR_CUSTOMERS: Record<string, "failed" | "budget"> = {
  task_failed: "failed",
  answer_replaced: "failed",
  budget_exceeded: "budget",
};

/** `words` are the customer's last. */
export function chatError({ code, message, details, id }: Problem, words: string = ""): object {
  const plain = FOR_CUSTOMERS[code];
  const text = plain ? { message: sentence(plain, words), detail: message } : { message };
  return {
    error: { ...text, type: ERROR_TYPES[code] ?? "invalid_request_error", param: details?.[0]?.path || null, code, id },
  };
}

/** What a program needs in order to go on with the task. */
function standingOf({ id, status, stop_reason, pending }: TaskView): object {
  return { task_id: id, status, stop_reason, pending: pending.map((item) => ({ id: item.id, kind: item.kind })) };
}

function envelope(object: string, { id, created_at }: TaskView, model: string): object {
  return { id: `chatcmpl-${id}`, object, created: Math.floor(Date.parse(created_at) / 1000), model };
}

function usageOf({ usage }: TaskView): object {
  return {
    prompt_tokens: usage.input_tokens,
    completion_tokens: usage.output_tokens,
    total_tokens: usage.input_tokens + usage.output_tokens,
    prompt_tokens_details: { cached_tokens: usage.cached_tokens },
  };
}

function finishOf({ status }: TaskView): string {
  return status === "stopped" ? "length" : "stop";
}

/** A run's own time limit ends the wait. A task that failed or was cancelled is a failure. */
async function untilRest(services: Services, address: TaskAddress): Promise<Result<TaskView>> {
  for (;;) {
    const read = await readAtRest(services, address, WAIT_MS);
    if (!read.ok) return read;
    const outcome = outcomeText(read.value);
    if (read.value.status !== "running") return outcome.ok ? read : outcome;
  }
}

export async function completion(
  services: Services,
  address: TaskAddress,
  { model, words }: Pick<StreamOptions, "model" | "words">,
): Promise<Result<object>> {
  const read = await untilRest(services, address);
  if (!read.ok) return read;
  const task = read.value;
  const message = { role: "assistant", content: customerText(task, { words, isLeaving: true }), refusal: null };
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishOf(task) }];
  return ok({ ...envelope("chat.completion", task, model), choices, usage: usageOf(task), reins: standingOf(task) });
}

export interface StreamOptions {
  model: string;
  /** The customer's last, which decide the language of Reins' own sentences. */
  words: string;
  includeUsage: boolean;
  /** The answer is JSON that must parse, so no step's text may come before it. */
  outputOnly: boolean;
}

/** Server-sent events in OpenAI's form. A failure after the first chunk comes as an `error` event, as theirs does. */
export async function writeChunks(
  stream: SSEStreamingApi,
  services: Services,
  address: TaskAddress,
  started: TaskView,
  { model, words, includeUsage, outputOnly }: StreamOptions,
): Promise<void> {
  const write = (data: object): Promise<void> => stream.writeSSE({ data: JSON.stringify(data) });
  const shared = envelope("chat.completion.chunk", started, model);
  const chunk = (delta: object, finish_reason: string | null = null, reins?: object): Promise<void> =>
    write({ ...shared, choices: [{ index: 0, delta, logprobs: null, finish_reason }], reins });
  const text = new GrowingText();
  try {
    await chunk({ role: "assistant", content: "" });
    // Only text is passed on. A key's events also tell which steps made calls, and whether a plan is open.
    for await (const event of follow(services, address, "key")) {
      // The task goes on, since a retry may come for its answer.
      if (stream.aborted) return;
      const content = outputOnly ? "" : text.take(event);
      if (content) await chunk({ content });
      // Proxies close a connection that stays silent.
      else await stream.write(": working\n\n");
    }
    const task = must(await untilRest(services, address));
    const content = text.close(task, words);
    if (content) await chunk({ content });
    await chunk({}, finishOf(task), standingOf(task));
    if (includeUsage) await write({ ...shared, choices: [], usage: usageOf(task) });
  } catch (error) {
    await write(chatError(explain(error).problem, words));
  }
  await stream.writeSSE({ data: "[DONE]" });
}
