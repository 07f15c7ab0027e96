// The AI SDK's UI message stream. A chat is a view of one task's journal.

import { z } from "zod";
import { attributionOf, type Bearer, ownTaskId, type UserTokenCaller } from "../../adapters/access/caller.ts";
import { readSigning, userKey } from "../../adapters/access/signing.ts";
import { ownerOf } from "../../core/journal/ids.ts";
import { isForUser } from "../../core/rules/pending.ts";
import type { ChatHistory } from "../../definitions/api/chat.ts";
import { MAX_MESSAGE_BYTES } from "../../definitions/api/requests.ts";
import type { TaskView } from "../../definitions/api/task.ts";
import { jsonObject, name } from "../../definitions/schemas/fields.ts";
import { digest } from "../../lib/hash.ts";
import type { Result } from "../../lib/result.ts";
import { type Accepted, withTask } from "../../runtime/ports/task-object.ts";
import { converse } from "../../runtime/tasks/conversation.ts";
import { eraseIfQueued } from "../../runtime/tasks/erase.ts";
import { commandTask, referenceFor, type Sent, sendMessage } from "../../runtime/tasks/start.ts";
import { confirmed } from "../../runtime/tasks/submit.ts";
import { type Incoming, withinLimits } from "../common/auth.ts";
import { ApiError, found, must } from "../common/errors.ts";
import { secretReply } from "../common/replies.ts";
import { type Route, route } from "../common/route.ts";
import { onTask } from "../common/task-calls.ts";
import { Conversation } from "./conversation.ts";
import {
  type ChatRequest,
  chatId,
  chatRequestSchema,
  newestOf,
  resultsIn,
  type SentMessage,
  sentBy,
  textOf,
} from "./request.ts";
import { chatStream } from "./stream.ts";

const EVENTS_A_CALL = 1000;

interface Chat extends Incoming<UserTokenCaller> {
  agent: string;
  chat_id: string;
  idOf(generation: number): string;
}

function chatOf({ request, services, caller }: Incoming<Bearer>, agent: string, chat_id: string): Chat {
  if (caller.kind !== "user_token" || !referenceFor(caller, agent))
    throw new ApiError("forbidden", "This token is not for that agent.");
  const idOf = (generation: number): string => ownTaskId(caller, digest([caller.user, agent, chat_id, generation]));
  return { request, services, caller, agent, chat_id, idOf };
}

async function userKeyOf({ services, caller }: Chat): Promise<string> {
  return userKey(must(services.settings.keys), await readSigning(services.db, caller.tenant), caller.user);
}

/** The chat's task, unless it has not begun since it was last erased. */
async function taskOf({ services, caller, idOf }: Chat): Promise<TaskView | undefined> {
  for (let generation = 0; ; generation++) {
    const id = idOf(generation);
    await eraseIfQueued(services, id);
    const presence = await withTask(services.env, caller.tenant, id, (task) => task.presence());
    if (presence !== "erased") return presence === "absent" ? undefined : presence;
  }
}

async function read(chat: Chat, id: string): Promise<{ conversation: Conversation; after: number }> {
  const conversation = new Conversation(id);
  for (let after = 0; ; ) {
    const from = after;
    const page = await onTask(chat, id, (task) => task.events(from, EVENTS_A_CALL, "owner"));
    for (const event of page.data) conversation.take(event);
    after = page.data.at(-1)?.seq ?? after;
    if (page.next_cursor === null) return { conversation, after };
  }
}

async function resume(chat: Chat, id: string): Promise<Response> {
  const { conversation, after } = await read(chat, id);
  return chatStream(chat.services, {
    address: { tenant: chat.caller.tenant, id },
    conversation,
    after,
    opening: conversation.replay(),
  });
}

async function answerTo({ services, caller }: Chat, accepted: Result<Accepted>): Promise<Response> {
  const task = must(await confirmed(services, accepted));
  const address = { tenant: caller.tenant, id: task.id };
  return chatStream(services, {
    address,
    conversation: new Conversation(task.id),
    after: must(accepted).after ?? 0,
    accepted: task,
  });
}

function mayAnswerAgain({ status, takeover }: TaskView): boolean {
  return status !== "running" && status !== "waiting" && !takeover;
}

/** A journal is never rewound, so the message is put again. A write that has just succeeded is not sent twice. */
async function answerAgain(chat: Chat, { id, seq }: TaskView, sent: Sent, key: string): Promise<Response> {
  const once = { key: `${key} ${seq}`, digest: "" };
  return answerTo(chat, await sendMessage(chat.services, chat.caller, id, { ...sent, again: true }, once));
}

async function takeMessage(from: Chat, body: ChatRequest, newest: SentMessage): Promise<Response> {
  const chat = { ...from, caller: withinLimits(from) };
  const { services, caller, agent, chat_id, idOf } = chat;
  const sent = sentBy(newest, body);
  const key = digest([sent.message_id, sent.input, sent.content]);
  // The history gives a file by its name alone, so such a message is no copy of the first. The model still has the file.
  const files = newest.parts.filter(({ type }) => type === "file");
  const held = body.trigger === "regenerate-message" && files.some(({ url }) => !url) && (await taskOf(chat));
  if (held) {
    await caller.cleared;
    const input = textOf(newest).trim() || files.map(({ filename }) => filename || "file").join(", ");
    return mayAnswerAgain(held)
      ? answerAgain(chat, held, { ...sent, input, content: undefined }, key)
      : resume(chat, held.id);
  }
  const accepted = await converse(services, caller, { request: { ...sent, agent, chat_id }, key, idOf });
  const { task, is_copy } = must(accepted);
  const isAgain = is_copy && body.trigger === "regenerate-message" && mayAnswerAgain(task);
  return isAgain ? answerAgain(chat, task, sent, key) : answerTo(chat, accepted);
}

/** The results of client tools, and the answers to questions. One for an item that has closed is passed over. */
async function takeResults(chat: Chat, newest: SentMessage): Promise<Response> {
  const { services, caller } = chat;
  await caller.cleared;
  const task = found(await taskOf(chat), "such chat");
  const results = resultsIn(newest);
  for (const { id, kind } of task.pending) {
    const decision = results.get(id);
    // Only a grant's confirmation lets its call go on. A page that answers every call would be asked again for ever.
    if (!decision || !isForUser(kind) || (kind === "authorization" && decision.action !== "reject")) continue;
    const command = {
      type: "settle",
      id,
      decision,
      by: attributionOf(caller),
      may_approve: false,
      via: task.id,
    } as const;
    const settled = await commandTask(services, { tenant: caller.tenant, id: ownerOf(id) }, command, {
      key: digest([id, decision]),
      digest: "",
    });
    if (settled.ok || settled.problem.code !== "already_settled") must(await confirmed(services, settled));
  }
  const conversation = new Conversation(task.id);
  const opening = conversation.continueMessage(
    newest.id ?? `agent-${task.seq}`,
    task.run,
    textOf(newest) || task.working_memory.goal,
  );
  return chatStream(services, {
    address: { tenant: caller.tenant, id: task.id },
    conversation,
    after: task.seq,
    opening,
  });
}

const shared = { scopes: [], token: "user" } as const;
const params = z.object({ agent: name, id: chatId });
const chunks = {
  responseType: "text/event-stream",
  response: z.unknown().meta({ description: "The AI SDK's UI message stream" }),
};

export const chatRoutes: Route[] = [
  route({
    ...shared,
    ...chunks,
    method: "POST",
    startsEarly: true,
    path: "/chat/{agent}",
    operation: "sendToChat",
    summary: "Send a message, or the results of client tools, and follow the answer",
    params: params.pick({ agent: true }),
    body: chatRequestSchema,
    maxBytes: MAX_MESSAGE_BYTES,
    handle(input) {
      const [chat, newest] = [chatOf(input, input.params.agent, input.body.id), newestOf(input.body)];
      return newest.role === "user" ? takeMessage(chat, input.body, newest) : takeResults(chat, newest);
    },
  }),
  route({
    ...shared,
    method: "GET",
    path: "/chat/{agent}/{id}",
    operation: "getChat",
    summary: "Read a chat's messages",
    params,
    query: z.strictObject({
      after: z.coerce.number().int().min(0).optional().meta({ description: "Gives a 204 while seq is still this" }),
    }),
    response: z.object({
      messages: z.array(jsonObject),
      user_key: z.string().meta({ description: "The same for all of this user's tokens" }),
      task_id: z.string().optional(),
      seq: z.int().optional(),
      status: z.string().optional(),
      takeover: z.boolean().optional(),
      feedback: z.array(z.object({ run: z.int(), score: z.number() })).optional(),
    }),
    async handle(input) {
      const chat = chatOf(input, input.params.agent, input.params.id);
      const task = await taskOf(chat);
      if (!task) return secretReply({ messages: [], user_key: await userKeyOf(chat) });
      const { id, seq, status, takeover, feedback = [] } = task;
      if (seq === input.query.after)
        return new Response(null, { status: 204, headers: { "Cache-Control": "no-store" } });
      const [{ conversation }, user_key] = await Promise.all([read(chat, id), userKeyOf(chat)]);
      if (status === "waiting") conversation.sayWaiting(task);
      const messages = conversation.messages.filter(({ parts }) => parts.some(({ type }) => type !== "step-start"));
      const rated = feedback.map(({ run, score }) => ({ run, score }));
      return secretReply({
        messages,
        user_key,
        task_id: id,
        seq,
        status,
        takeover: takeover !== undefined,
        feedback: rated,
      } satisfies ChatHistory);
    },
  }),
  route({
    ...shared,
    ...chunks,
    method: "GET",
    path: "/chat/{agent}/{id}/stream",
    operation: "resumeChat",
    summary: "Follow the answer under way from its start. A 204 says that there is none",
    params,
    also: ["event-stream"],
    async handle(input) {
      const chat = chatOf(input, input.params.agent, input.params.id);
      const task = await taskOf(chat);
      return task?.status === "running" ? resume(chat, task.id) : new Response(null, { status: 204 });
    },
  }),
];
