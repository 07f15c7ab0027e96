import type { Bearer } from "../../adapters/access/caller.ts";
import { taskSchema } from "../../definitions/api/task.ts";
import type { Statement } from "../../lib/db/database.ts";
import { digest } from "../../lib/hash.ts";
import { randomHex } from "../../lib/random.ts";
import type { Result } from "../../lib/result.ts";
import type { Command } from "../../runtime/ports/commands.ts";
import type { Accepted, Idempotency } from "../../runtime/ports/task-object.ts";
import type { IndexEntry } from "../../runtime/store/task-index.ts";
import { commandTask } from "../../runtime/tasks/start.ts";
import { confirmIndexed } from "../../runtime/tasks/submit.ts";
import type { Incoming } from "./auth.ts";
import { ApiError, must, retryAfter } from "./errors.ts";
import { idempotencyKeyOf } from "./route.ts";
import { awaitRest, shownTo, taskAddress, waitQuery } from "./task-calls.ts";

export function idempotencyOf(incoming: Incoming<Bearer>, body: unknown): Idempotency | undefined {
  const key = idempotencyKeyOf(incoming);
  if (key === undefined) return undefined;
  return { key: digest(key), digest: digest([new URL(incoming.request.url).pathname, body]) };
}

export async function confirm(
  { services }: Incoming<Bearer>,
  entry: IndexEntry,
  alongside: Statement[],
): Promise<void> {
  const indexed = await confirmIndexed(services, entry, alongside);
  if (indexed.ok || indexed.problem.code !== "storage_unavailable") return void must(indexed);
  const { code, message, id } = indexed.problem;
  const location = `/v1/tasks/${entry.summary.id}`;
  const advice = `GET ${location}, or repeat the request with the same Idempotency-Key. Without one, a repeat is carried out again.`;
  throw new ApiError(code, `${message} ${advice}`, { id, headers: { Location: location, ...retryAfter(message) } });
}

export type ActionInput = Incoming<Bearer> & { query: { wait: number }; body: unknown };

/** A request without a key gets one here, so that the Worker's own retry of its call is safe. */
export function keyOf(input: ActionInput): Idempotency {
  return idempotencyOf(input, input.body) ?? { key: randomHex(16), digest: "" };
}

/** Answers with the task `id`, which is the one that accepted the request or one above it. */
export async function respond(
  input: ActionInput,
  id: string,
  accepted: Result<Accepted>,
  alongside: Statement[] = [],
): Promise<Response> {
  const { task, entry } = must(accepted);
  const { wait } = input.query;
  const isStale = task.id !== id || (task.status === "running" && wait > 0);
  const [latest] = await Promise.all([isStale ? awaitRest(input, id, wait) : task, confirm(input, entry, alongside)]);
  return Response.json(shownTo(input, latest), { status: latest.status === "running" ? 202 : 200 });
}

/** `owner` is the task that carries the command out: the one in the URL, or the one below it that has the item. */
export async function submit(input: ActionInput, id: string, command: Command, owner: string = id): Promise<Response> {
  return respond(input, id, await commandTask(input.services, taskAddress(input, owner), command, keyOf(input)));
}

export const action = {
  method: "POST",
  query: waitQuery,
  response: taskSchema,
  idempotent: true,
  also: ["accepted"],
} as const;
