import { z } from "zod";
import { clashIn, describeFault, STORAGE_FAULTS, storageFault } from "../../lib/db/faults.ts";
import { own } from "../../lib/json.ts";
import { logged } from "../../lib/log.ts";
import { type Detail, messageOf, type Problem, type Result } from "../../lib/result.ts";
import { wasCutOff } from "../../runtime/ports/task-object.ts";
import { sentence } from "../../runtime/views/sentences.ts";

export const errorSchema = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      details: z.array(z.object({ path: z.string(), message: z.string() })).optional(),
      id: z.string().optional().meta({ description: "For a fault of the server's: what to search its logs for" }),
    }),
  })
  .meta({ id: "Error" });

/** Any other code is the caller's mistake, and a 400. */
const STATUSES: Record<string, number> = {
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  model_not_found: 404,
  method_not_allowed: 405,
  conflict: 409,
  already_settled: 409,
  idempotency_conflict: 409,
  precondition_failed: 412,
  body_too_large: 413,
  trigger_failed: 422,
  task_failed: 424,
  rate_limited: 429,
  budget_exceeded: 429,
  too_many_messages: 429,
  internal_error: 500,
  model_failed: 502,
  connection_failed: 502,
  missing_setting: 503,
  database_conflict: 503,
  storage_unavailable: 503,
};

export class ApiError extends Error {
  readonly problem: Problem;
  readonly headers: Record<string, string>;

  constructor(
    code: string,
    message: string,
    options: { details?: Detail[]; id?: string; headers?: Record<string, string> } = {},
  ) {
    super(message);
    this.problem = { code, message, details: options.details, id: options.id };
    this.headers = options.headers ?? {};
  }
}

function errorOf({ code, message, details, id }: Problem): ApiError {
  return new ApiError(code, message, {
    details,
    id,
    headers: code === "storage_unavailable" ? retryAfter(message) : {},
  });
}

/** The value, or the reply that says why there is none. */
export function must<T>(result: Result<T>): T {
  if (result.ok) return result.value;
  throw errorOf(result.problem);
}

/** The header for a failure of storage, from a message that names its cause. */
export function retryAfter(message: string): Record<string, string> {
  return { "Retry-After": String(STORAGE_FAULTS[storageFault(message)].retry_after_s) };
}

export function found<T>(value: T | undefined | false, what: string): T {
  if (value === undefined || value === false) throw new ApiError("not_found", `There is no ${what}.`);
  return value;
}

export function explain(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  // An error that crosses from a task's object keeps its name, and loses its class.
  const { name, overloaded } = (error ?? {}) as Record<string, unknown>;
  const isStorage = name === "StorageError" || messageOf(error).startsWith("StorageError");
  const clash = clashIn(error);
  if (clash) return errorOf(clash);
  // For some minutes of a deploy, a running task's object still has the old code.
  const isOutdated = /does not implement (?:the method )?"/.test(messageOf(error));
  if (!isStorage && !overloaded && !isOutdated && !wasCutOff(error))
    return errorOf(logged(error, { code: "internal_error", message: "Reins hit a bug." }));
  const ofObject = overloaded ? "The task's object is overloaded." : "The task's object did not answer.";
  const what = isStorage ? describeFault(error) : ofObject;
  const message = `${what} Try again, with the same Idempotency-Key.`;
  return errorOf(logged(error, { code: "storage_unavailable", message }));
}

const FOR_CUSTOMERS = ["invalid_request", "invalid_input", "unauthorized", "forbidden", "rate_limited"];

/** Any other message is for whoever runs Reins, and so goes to the log. */
export function forCustomer(error: unknown): ApiError {
  const explained = explain(error);
  const { code, message, id } = explained.problem;
  if (FOR_CUSTOMERS.includes(code)) return explained;
  console.warn(`A user's request failed with ${code}: ${message}`);
  const said: Record<string, string> = {
    budget_exceeded: sentence("budget", ""),
    body_too_large: "This is too large. Please send smaller files, or start a new chat.",
    too_many_messages: "Please wait for an answer before you write more.",
    not_found: "This is no longer here.",
    already_settled: "This has been settled already.",
  };
  return new ApiError(code, own(said, code) ?? sentence("failed", ""), { id, headers: explained.headers });
}

export function errorResponse(
  error: unknown,
  shape: (problem: Problem) => object = (problem) => ({ error: problem }),
): Response {
  const { problem, headers } = explain(error);
  return Response.json(shape(problem), { status: STATUSES[problem.code] ?? 400, headers });
}
