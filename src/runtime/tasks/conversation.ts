import { awaiting, type Caller } from "../../adapters/access/caller.ts";
import { fail, type Result } from "../../lib/result.ts";
import type { Services } from "../ports/services.ts";
import { type Accepted, CONVERSATION_KEY, withTask } from "../ports/task-object.ts";
import { eraseIfQueued } from "./erase.ts";
import { type Sent, sendMessage, startTask, type TaskRequest } from "./start.ts";

/** One message of a conversation that its sender names. `key` is the same for each copy of it. */
export interface Utterance {
  request: Omit<TaskRequest, "id"> & Sent;
  key: string;
  /** An erased conversation goes on in a task of the next generation. */
  idOf(generation: number): string;
  /** It fails with `not_found` unless the conversation has begun. */
  onlyContinues?: boolean;
}

/**
 * Every message offers to create the task, under one key and with its own as the digest. The object takes the first,
 * knows a copy of it, and answers any other with a conflict, upon which that one is sent as a later message.
 */
export async function converse(
  services: Services,
  caller: Caller,
  { request, key, idOf, onlyContinues }: Utterance,
): Promise<Result<Accepted>> {
  const offer = async (sender: Caller, id: string): Promise<Result<Accepted>> =>
    onlyContinues && (await withTask(services.env, caller.tenant, id, (task) => task.presence())) === "absent"
      ? fail("not_found", "This conversation has not begun.")
      : startTask(services, sender, { ...request, id }, { key: CONVERSATION_KEY, digest: key });
  for (let generation = 0; ; generation++) {
    const id = idOf(generation);
    const sender = awaiting(caller, eraseIfQueued(services, id));
    const started = await offer(sender, id);
    const exists = !started.ok && started.problem.code === "idempotency_conflict";
    const answer = exists
      ? await sendMessage(services, sender, id, { ...request, is_turn: true }, { key, digest: "" })
      : started;
    if (answer.ok || answer.problem.code !== (exists ? "not_found" : "conflict")) return answer;
  }
}
