import type { Caller, UserTokenCaller } from "../../adapters/access/caller.ts";
import { hasScope, mayStartTasks, ownsTask } from "../../adapters/access/caller.ts";
import { readParts } from "../../adapters/attachments/index.ts";
import type { TaskInfo } from "../../core/journal/events.ts";
import { nameOf } from "../../core/journal/ids.ts";
import { TEAM_MESSAGE } from "../../core/journal/stored-names.ts";
import type { Attribution } from "../../definitions/api/events.ts";
import type { SentPart } from "../../definitions/api/requests.ts";
import { MAX_BODY_BYTES } from "../../definitions/files/written.ts";
import { checkUrl } from "../../lib/cel/url.ts";
import { digest } from "../../lib/hash.ts";
import type { Json } from "../../lib/json.ts";
import { jsonSize } from "../../lib/json.ts";
import { randomHex } from "../../lib/random.ts";
import type { Failure, Result } from "../../lib/result.ts";
import { fail, invalid, ok } from "../../lib/result.ts";
import { answerCommand } from "../commands/message.ts";
import type { Command, Creation, Input, LaterInput } from "../ports/commands.ts";
import type { Services } from "../ports/services.ts";
import type { Accepted, Idempotency, TaskAddress, TaskObject } from "../ports/task-object.ts";
import { withTask } from "../ports/task-object.ts";

/** A message as a caller sends it, with its files unread. */
export type Sent = Pick<Input, "input" | "message_id"> & { content?: SentPart[] };

/** What a caller may ask for. Its tenant and its rights are never among these. */
export interface TaskRequest
  extends Partial<Sent>,
    Partial<
      Pick<
        TaskInfo,
        | "agent"
        | "workflow"
        | "user"
        | "metadata"
        | "limits"
        | "webhook_url"
        | "traceparent"
        | "trial"
        | "fork"
        | "checklist"
        | "timezone"
        | "chat_id"
      >
    > {
  id: string;
  history?: Creation["history"];
  earlier?: Creation["earlier"];
  start_at?: string;
}

/** The same tenant and key always name the same task, so its object is the one place that sees every copy. */
export function newTaskId(tenant: string, idempotencyKey: string | undefined): string {
  return `task_${idempotencyKey === undefined ? randomHex(16) : digest([tenant, "idempotency", idempotencyKey])}`;
}

/** Has the object wake and read while the caller is checked. An object with older code cannot, and loses only time. */
async function awaitClearance(
  { env }: Services,
  { tenant, id }: TaskAddress,
  command: Creation | Command,
  idempotency: Idempotency,
  cleared: Promise<unknown>,
): Promise<Failure | null> {
  const tell = <T>(call: (task: TaskObject) => Promise<T>): Promise<T | null> =>
    withTask(env, tenant, id, call).catch(() => null);
  const refusal = await tell((task) => task.expect(command, idempotency));
  if (refusal) return refusal;
  await cleared.catch(async (error: unknown) => {
    await tell((task) => task.dismiss(idempotency));
    throw error;
  });
  return null;
}

async function submit(
  services: Services,
  { tenant, id }: TaskAddress,
  command: Creation | Command,
  given: Idempotency,
  cleared?: Promise<unknown>,
): Promise<Result<Accepted>> {
  const { env } = services;
  const idempotency = cleared ? { ...given, copy: randomHex(8) } : given;
  const refusal = cleared && (await awaitClearance(services, { tenant, id }, command, idempotency, cleared));
  if (refusal) return refusal;
  const accepted = await withTask(env, tenant, id, (task) => task.submit(command, idempotency));
  // A child's report goes up to the root at once. Its own outbox does the same a moment later.
  for (let relay = accepted.ok ? accepted.value.relay : null; relay; ) {
    const { to, [TEAM_MESSAGE]: message } = relay;
    const delivered = await withTask(env, tenant, to, (parent) => parent.deliver(message));
    relay = delivered.ok ? delivered.value : null;
  }
  return accepted;
}

/** The task that this caller would get. */
export function taskFor(caller: Caller, request: TaskRequest): TaskInfo {
  const {
    id,
    agent,
    workflow,
    user = null,
    metadata = {},
    limits = {},
    webhook_url,
    traceparent,
    trial,
    fork,
    checklist,
    timezone,
    chat_id,
  } = request;
  const rights = {
    tenant: caller.tenant,
    may_raise_limits: hasScope(caller, "manage"),
  };
  return {
    id,
    agent,
    workflow,
    user,
    metadata,
    limits,
    webhook_url,
    traceparent,
    trial,
    fork,
    checklist,
    timezone,
    chat_id,
    ...rights,
  };
}

/** The reference by which a token may start this agent. A bare name stands for it. */
export function referenceFor({ agents }: UserTokenCaller, asked: string | undefined): string | undefined {
  return agents.find((ref) => ref === asked || nameOf({ agent: ref }) === asked);
}

/** A browser chooses its words and one of its agents. All else is its token's. */
function forUser(caller: UserTokenCaller, request: TaskRequest): Result<TaskRequest> {
  const { id, agent: asked, input, content, message_id, timezone, chat_id = null, traceparent: _, ...rest } = request;
  const isSet = ([, value]: [string, unknown]): boolean =>
    value !== undefined && value !== null && JSON.stringify(value) !== "{}";
  const [field] = Object.entries(rest).find(isSet) ?? [];
  if (field) return fail("forbidden", `A user's token cannot set ${field}.`);
  const agent = referenceFor(caller, asked);
  if (!agent || !ownsTask(caller, id)) return fail("forbidden", "This token is not for that agent.");
  const { user, metadata } = caller;
  return ok({ id, agent, input, content, message_id, chat_id, user, metadata, timezone: caller.timezone ?? timezone });
}

/** A request may be larger than any other only for its files. A trigger's has been limited already. */
function tooLong(caller: Caller, { input, content = [] }: Partial<Pick<Sent, "input" | "content">>): Failure | null {
  const size = jsonSize([input, ...content.filter(({ type }) => type !== "file")] as Json);
  return size > MAX_BODY_BYTES && caller.kind !== "trigger"
    ? fail("body_too_large", "Apart from its files, a message may have 5 MB. Send less, or send it as a file.")
    : null;
}

/** The senders whose last message this isolate refused. */
const refused = new Set<string>();
const MAX_REFUSED = 10_000;

/**
 * Files are costly to read and to send twice, so a message that has any waits for its sender's checks first. So does one
 * whose sender was refused last time, who could otherwise keep a share of a budget reserved by trying again and again.
 */
async function readIfCleared(
  caller: Caller,
  sent: SentPart[] | undefined,
): Promise<Pick<Input, "content"> & Pick<Caller, "cleared">> {
  const { cleared } = caller;
  const sender = JSON.stringify(["key_id" in caller && caller.key_id, "user" in caller && caller.user]);
  const isLight = !refused.has(sender) && (sent ?? []).every(({ type }) => type === "text");
  if (refused.size >= MAX_REFUSED) refused.clear();
  cleared?.then(
    () => refused.delete(sender),
    () => refused.add(sender),
  );
  if (!isLight) await cleared;
  return { content: await readParts(sent), cleared: isLight ? cleared : undefined };
}

/**
 * The only way to start a task, whether by a route, a fork, a trigger, an eval or a protocol adapter. A child is no
 * caller's, and starts with its parent's message. Do not acknowledge it before `confirmIndexed`.
 */
export async function startTask(
  services: Services,
  caller: Caller,
  asked: TaskRequest,
  idempotency: Idempotency,
): Promise<Result<Accepted>> {
  if (!mayStartTasks(caller)) return fail("forbidden", "Starting a task needs a key with the scope run.");
  const allowed = caller.kind === "user_token" ? forUser(caller, asked) : ok(asked);
  if (!allowed.ok) return allowed;
  const request = allowed.value;
  const { webhook_url, input, message_id, history, earlier, start_at } = request;
  const complaint = webhook_url && checkUrl(webhook_url, services.settings.allowPrivate);
  if (complaint) return invalid([{ path: "webhook_url", message: complaint }]);
  const task = taskFor(caller, request);
  const from_trigger = caller.kind === "trigger" || undefined;
  const oversized = tooLong(caller, request);
  if (oversized) return oversized;
  const { content, cleared } = await readIfCleared(caller, request.content);
  // A trial stays with its eval, whose rows refer to it.
  const home = task.trial ? undefined : await services.shards.homeFor(task.id);
  return submit(
    services,
    task,
    { type: "create", task, input, content, from_trigger, message_id, history, earlier, start_at, home },
    idempotency,
    cleared,
  );
}

/** The only way to give a task a later message. Do not acknowledge it before `confirmIndexed`. */
export async function sendMessage(
  services: Services,
  caller: Caller,
  id: string,
  {
    input,
    content,
    message_id,
    is_turn,
    again,
    timezone,
  }: Sent & Pick<LaterInput, "is_turn" | "again"> & { timezone?: string },
  idempotency: Idempotency,
): Promise<Result<Accepted>> {
  const oversized = tooLong(caller, { input, content });
  if (oversized) return oversized;
  const token =
    caller.kind === "user_token"
      ? { agents: caller.agents, metadata: caller.metadata, timezone: caller.timezone ?? timezone }
      : undefined;
  const from_trigger = caller.kind === "trigger" || undefined;
  const { content: parts, cleared } = await readIfCleared(caller, content);
  const message = { input, content: parts, from_trigger, message_id, token, is_turn, again };
  const { tenant } = caller;
  const accepted = await submit(services, { tenant, id }, { type: "message", ...message }, idempotency, cleared);
  const { task, after = 0, is_copy } = accepted.ok ? accepted.value : ({} as Partial<Accepted>);
  const question = is_turn && !is_copy && !task?.takeover && task?.pending.find(({ kind }) => kind === "question");
  // A child's question gets its answer at once, so that the tree runs by the time of the reply. The outbox does the same.
  if (question)
    await submit(
      services,
      { tenant, id: question.task_id },
      ...answerCommand(id, question.id, { ...message, seq: after + 1 }),
    );
  return accepted;
}

/** Gives a signal to the root of the tree that the task is in. Do not acknowledge it before `confirmIndexed`. */
export async function signalTask(
  services: Services,
  { tenant, id }: TaskAddress,
  { name, value, by }: { name: string; value?: Json; by: Attribution },
  idempotency: Idempotency,
): Promise<Result<Accepted>> {
  const root = await withTask(services.env, tenant, id, (task) => task.root());
  return root.ok
    ? submit(services, { tenant, id: root.value }, { type: "signal", name, value: value ?? true, by }, idempotency)
    : root;
}

/** Has a task store a command. Do not acknowledge it before `confirmIndexed`. */
export function commandTask(
  services: Services,
  address: TaskAddress,
  command: Command,
  idempotency: Idempotency,
): Promise<Result<Accepted>> {
  return submit(services, address, command, idempotency);
}
