import { z } from "zod";
import { attributionOf, hasScope, ownTaskId } from "../../adapters/access/caller.ts";
import { signTaskToken } from "../../adapters/access/tokens.ts";
import { ownerOf, TASK_ID } from "../../core/journal/ids.ts";
import {
  decisionSchema,
  forkSchema,
  MAX_MESSAGE_BYTES,
  messageSchema,
  newTaskSchema,
  signalSchema,
} from "../../definitions/api/requests.ts";
import { limitOverrides } from "../../definitions/schemas/agent.ts";
import { gradedBy, settleGrade, trialNamed } from "../../features/evals/people.ts";
import { spotCheckNamed } from "../../features/spot-checks/store.ts";
import { digest } from "../../lib/hash.ts";
import { randomHex } from "../../lib/random.ts";
import { isoTime } from "../../lib/time.ts";
import { RPC } from "../../runtime/ports/task-object.ts";
import { queueIfSourceErased } from "../../runtime/store/task-erasures.ts";
import { eraseTask } from "../../runtime/tasks/erase.ts";
import type { TaskRequest } from "../../runtime/tasks/start.ts";
import { newTaskId, sendMessage, signalTask, startTask } from "../../runtime/tasks/start.ts";
import { traceparentOf } from "../../runtime/views/trace-context.ts";
import { withinLimits } from "../common/auth.ts";
import { must } from "../common/errors.ts";
import { secretReply } from "../common/replies.ts";
import { idempotencyKeyOf, type Route, route } from "../common/route.ts";
import { awaitRest, onTask, shownTo, taskAddress, taskParams } from "../common/task-calls.ts";
import { type ActionInput, action, idempotencyOf, keyOf, respond, submit } from "../common/task-commands.ts";

async function start(input: ActionInput, request: Omit<TaskRequest, "id">): Promise<Response> {
  const { caller } = input;
  const key = idempotencyKeyOf(input);
  const id =
    caller.kind === "user_token"
      ? ownTaskId(caller, key === undefined ? randomHex(16) : digest([caller.user, key]))
      : newTaskId(caller.tenant, key);
  const accepted = await startTask(input.services, withinLimits(input), { ...request, id }, keyOf(input));
  return respond(
    input,
    id,
    accepted,
    request.fork && [queueIfSourceErased(must(accepted).entry, request.fork.task_id)],
  );
}

export const taskActionRoutes: Route[] = [
  route({
    ...action,
    path: "/v1/tasks",
    operation: "createTask",
    summary: "Start a task",
    scopes: ["run"],
    headers: z.object({ traceparent: z.string().optional().meta({ description: "Joins the caller's W3C trace" }) }),
    token: "user",
    startsEarly: true,
    body: newTaskSchema,
    maxBytes: MAX_MESSAGE_BYTES,
    handle(input) {
      const checklist = input.body.checklist?.map((item) => (typeof item === "string" ? { text: item } : item));
      return start(input, { ...input.body, checklist, traceparent: traceparentOf(input.request) });
    },
  }),
  route({
    ...action,
    path: "/v1/tasks/{id}/signals",
    operation: "sendSignal",
    summary: "End one wait for this name, anywhere in the task's tree. A signal that comes early is kept",
    scopes: ["run"],
    params: taskParams,
    body: signalSchema,
    async handle(input) {
      const { services, caller, params, body } = input;
      const signal = { ...body, by: attributionOf(caller) };
      return respond(input, params.id, await signalTask(services, taskAddress(input, params.id), signal, keyOf(input)));
    },
  }),
  route({
    ...action,
    path: "/v1/tasks/{id}/messages",
    operation: "sendMessage",
    summary: "Start the next run, or join the current one",
    scopes: ["run"],
    token: "header",
    startsEarly: true,
    params: taskParams,
    body: messageSchema,
    maxBytes: MAX_MESSAGE_BYTES,
    async handle(input) {
      const { services, params, body } = input;
      return respond(
        input,
        params.id,
        await sendMessage(services, withinLimits(input), taskAddress(input, params.id).id, body, keyOf(input)),
      );
    },
  }),
  route({
    ...action,
    path: "/v1/tasks/{id}/cancel",
    operation: "cancelTask",
    summary: "Cancel the current run, or only the run that is named",
    scopes: ["run"],
    token: "header",
    params: taskParams,
    body: z.strictObject({ run: z.int().min(1).optional() }),
    handle: (input) =>
      submit(input, input.params.id, { type: "cancel", ...input.body, by: attributionOf(input.caller) }),
  }),
  route({
    ...action,
    path: "/v1/tasks/{id}/resume",
    operation: "resumeTask",
    summary: "Continue a stopped or failed run, with its limits counted afresh",
    scopes: ["run"],
    params: taskParams,
    body: z.strictObject({ limits: limitOverrides.default({}) }),
    handle: (input) =>
      submit(input, input.params.id, {
        type: "resume",
        ...input.body,
        may_raise_limits: hasScope(input.caller, "manage"),
      }),
  }),
  route({
    ...action,
    path: "/v1/tasks/{id}/fork",
    operation: "forkTask",
    summary: "Start a new task with the history before a step. Its writes need approval",
    scopes: ["run"],
    params: taskParams,
    body: forkSchema,
    async handle(input) {
      const { params, body } = input;
      const from = await onTask(input, params.id, (task) =>
        task.history(body.step, body.input !== undefined, body.seq),
      );
      const { user, metadata, limits, checklist, timezone } = from.task;
      const fork = { task_id: params.id, step: body.step };
      return start(input, {
        agent: body.agent ?? from.agent,
        user,
        metadata,
        limits,
        checklist,
        timezone,
        fork,
        history: from.events,
        input: body.input,
      });
    },
  }),
  route({
    ...action,
    path: "/v1/tasks/{id}/pending/{pending_id}",
    operation: "settlePending",
    summary: "Settle an item. The scope run and a task token reach only questions and client tools",
    scopes: ["approve", "run"],
    token: "header",
    params: taskParams.extend({ pending_id: z.string().max(100) }),
    body: decisionSchema,
    async handle(input) {
      const { caller, params } = input;
      const { actor, ...decision } = input.body;
      const by = attributionOf(caller, actor);
      const may_approve = hasScope(caller, "approve");
      const graded = gradedBy(params.pending_id);
      if (graded) {
        const item = { tenant: caller.tenant, task_id: params.id, id: params.pending_id, may_approve };
        must(await settleGrade(input.services.db, trialNamed(graded) ?? spotCheckNamed(graded), item, decision, by));
        return shownTo(input, await awaitRest(input, params.id, 0));
      }
      const owner = TASK_ID.test(ownerOf(params.pending_id)) ? ownerOf(params.pending_id) : params.id;
      return submit(
        input,
        params.id,
        { type: "settle", id: params.pending_id, decision, by, may_approve, via: params.id },
        owner,
      );
    },
  }),
  route({
    method: "POST",
    path: "/v1/tasks/{id}/token",
    operation: "createTaskToken",
    summary: "Make a token with which a browser can talk to this task alone",
    scopes: ["run"],
    idempotent: true,
    params: taskParams,
    body: z.strictObject({ ttl_s: z.int().min(1).max(604_800).default(3600) }),
    response: z.object({ token: z.string(), task_id: z.string(), expires_at: z.iso.datetime() }),
    async handle(input) {
      const { services, caller, params, body } = input;
      const offered = (Math.ceil(Date.now() / 1000) + body.ttl_s) * 1000;
      const idempotency = idempotencyOf(input, body);
      const expires = await onTask(input, params.id, (task) => task[RPC.firstValue](offered, idempotency));
      const token = await signTaskToken(must(services.settings.keys)[0], caller, params.id, expires);
      return secretReply({ token, task_id: params.id, expires_at: isoTime(expires) });
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/tasks/{id}",
    operation: "eraseTask",
    summary: "Erase a task, its children and their traces",
    scopes: ["manage"],
    params: taskParams,
    response: taskParams.extend({ deleted: z.literal(true) }),
    async handle(input) {
      must(await eraseTask(input.services, taskAddress(input, input.params.id)));
      return { ...input.params, deleted: true };
    },
  }),
];
