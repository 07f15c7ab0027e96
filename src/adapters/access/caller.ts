// Who is calling. Everything that depends on the kind of caller is decided in this file, and a new kind
// has no rights until it is given them here.

import { z } from "zod";
import type { Attribution } from "../../definitions/api/events.ts";
import { digest } from "../../lib/hash.ts";
import type { JsonObject } from "../../lib/json.ts";

export const scopeSchema = z.enum(["run", "read", "approve", "manage"]);
export type Scope = z.infer<typeof scopeSchema>;

export interface KeyCaller {
  kind: "key";
  tenant: string;
  key_id: string;
  name: string;
  scopes: readonly Scope[];
}

/** `key_id` is the key that made the token. */
export interface TaskTokenCaller {
  kind: "task_token";
  tenant: string;
  key_id: string;
  task_id: string;
}

/** `agents` are references. */
export interface UserTokenCaller {
  kind: "user_token";
  tenant: string;
  key_id: string;
  user: string;
  agents: string[];
  metadata?: JsonObject;
  timezone?: string;
}

/** One that proves itself with a bearer credential. */
export type Bearer = KeyCaller | TaskTokenCaller | UserTokenCaller;

/** `cleared` is there while D1 is still being asked about the caller. Until it resolves, no task may store anything for them. */
export type Caller = (Bearer | { kind: "trigger"; tenant: string; name: string } | { kind: "eval"; tenant: string }) & {
  cleared?: Promise<unknown>;
};

/** The caller, who must also pass this check. The first of its checks to have been added gives the error. */
export function awaiting<Who extends Caller>(caller: Who, check: Promise<unknown>): Who {
  check.catch(() => undefined);
  const cleared = Promise.resolve(caller.cleared).then(() => check);
  cleared.catch(() => undefined);
  return { ...caller, cleared };
}

export const ADMIN: KeyCaller = {
  kind: "key",
  key_id: "admin",
  name: "admin",
  tenant: "default",
  scopes: scopeSchema.options,
};

export function hasScope(caller: Caller, scope: Scope): boolean {
  return caller.kind === "key" && caller.scopes.includes(scope);
}

/**
 * `user` is the task's own user, who sees the agent's side of the conversation and nothing of how it was made. A host may
 * have put anything into the task's input, so only an `owner`, who began it, sees both sides.
 */
export type Audience = "key" | "user" | "owner";

export function audienceOf({ kind }: Bearer): Audience {
  return ({ key: "key", task_token: "user", user_token: "owner" } as const)[kind];
}

export function mayStartTasks(caller: Caller): boolean {
  switch (caller.kind) {
    case "key":
      return hasScope(caller, "run");
    case "trigger":
    case "eval":
    case "user_token":
      return true;
    case "task_token":
      return false;
  }
}

const NONCE_DIGITS = 12;

/** The id of a task that this user's token starts. Its end is a digest of its start and the user, so no look-up is needed to know whose it is. */
export function ownTaskId({ tenant, user }: UserTokenCaller, hex: string): string {
  const nonce = hex.slice(0, NONCE_DIGITS);
  return `task_${nonce}${digest([tenant, "user token", user, nonce]).slice(NONCE_DIGITS, 32)}`;
}

/** Whether a token may reach this task. */
export function ownsTask(caller: TaskTokenCaller | UserTokenCaller, id: string): boolean {
  return id === (caller.kind === "task_token" ? caller.task_id : ownTaskId(caller, id.slice("task_".length)));
}

/** What the caller's requests are counted under. */
export function rateLimitKey(caller: Bearer): string {
  switch (caller.kind) {
    case "key":
      return caller.key_id;
    case "task_token":
      return caller.task_id;
    case "user_token":
      return digest([caller.tenant, caller.user]);
  }
}

/** How the journal names the caller. Only a key is believed about the person behind it. */
export function attributionOf(caller: Bearer, actor?: string): Attribution {
  switch (caller.kind) {
    case "key":
      return { key_id: caller.key_id, name: caller.name, actor };
    case "task_token":
      return { key_id: caller.key_id, name: "task token" };
    case "user_token":
      return { key_id: caller.key_id, name: "user token" };
  }
}
