import type { Caller, KeyCaller, Scope } from "../../adapters/access/caller.ts";
import { ADMIN, awaiting, type Bearer, hasScope, ownsTask, rateLimitKey } from "../../adapters/access/caller.ts";
import { isSameSecret } from "../../adapters/access/compare.ts";
import { findKey, keyExists, lastHolder } from "../../adapters/access/keys.ts";
import { readTaskToken, readUserToken } from "../../adapters/access/tokens.ts";
import { missingSetting } from "../../adapters/deployment/settings.ts";
import { countMessage } from "../../features/visitors/index.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { ApiError, must } from "./errors.ts";

export interface Access {
  /** A key needs one of these. */
  scopes: readonly Scope[];
  /** A token opens the route for its own tasks. `query`: also as `?token=`, for a browser's EventSource. `owner`: only a user's token does. `user`: it names no task, and a user's token opens it. */
  token?: "header" | "query" | "owner" | "user";
  /** It gives a task a message, and begins while D1 is still asked about the caller. Its reply waits for that. */
  startsEarly?: true;
}

export interface Incoming<Who extends Bearer = KeyCaller> {
  request: Request;
  services: Services;
  caller: Who & Pick<Caller, "cleared">;
  /** The path that Reins is under, which the request's URL no longer has. */
  basePath?: string;
}

function unauthorized(message: string): ApiError {
  return new ApiError("unauthorized", message, { headers: { "WWW-Authenticate": "Bearer" } });
}

/** Whom a token names, whether or not the key that made it is still there. */
async function tokenHolder({ settings }: Services, token: string): Promise<Bearer | undefined> {
  const read = token.split(".").length === 3 ? readTaskToken : readUserToken;
  const [current, previous] = settings.keys.ok ? settings.keys.value : [];
  if (!current) return undefined;
  return (await read(current, token)) ?? (previous ? read(previous, token) : undefined);
}

function known<T>(found: T | undefined | false): T {
  if (!found) throw unauthorized("The key or token is unknown, revoked or expired. Check it, or make a new one.");
  return found;
}

const ownRequests = new WeakSet<Request>();

/** Marks a request that the Worker's own code has made. It has the admin's rights, and no header can claim that. */
export function markAsOwn(request: Request): void {
  ownRequests.add(request);
}

async function identify(
  services: Services,
  request: Request,
  queryToken: string | undefined,
): Promise<Bearer & Pick<Caller, "cleared">> {
  const { adminKey } = services.settings;
  if (adminKey === undefined) return must(missingSetting("ADMIN_KEY", "Until it is, every call is refused."));
  const bearer = /^Bearer +(\S.*)$/i.exec(request.headers.get("Authorization") ?? "")?.[1];
  if (bearer !== undefined && isSameSecret(bearer, adminKey)) return ADMIN;
  // A URL ends up in logs, so only a token is taken from one, never a key.
  const token = bearer ?? queryToken;
  if (token === undefined) throw unauthorized("Send a key in the header Authorization: Bearer KEY.");
  const last = bearer === undefined ? undefined : lastHolder(bearer);
  if (last) return awaiting(last, findKey(services.db, token).then(known));
  const key = bearer && (await findKey(services.db, bearer));
  if (key) return key;
  const holder = known(await tokenHolder(services, token));
  return awaiting(holder, keyExists(services.db, holder.key_id).then(known));
}

function opens(caller: Exclude<Bearer, KeyCaller>, { token }: Access, taskId: string): boolean {
  if (!token || (caller.kind === "task_token" && (token === "owner" || token === "user"))) return false;
  return token === "user" || ownsTask(caller, taskId);
}

export async function authorize(
  services: Services,
  request: Request,
  access: Access,
  given: { taskId?: string; token?: string } = {},
): Promise<Incoming<Bearer>["caller"]> {
  if (ownRequests.has(request) && access.scopes.length > 0) return ADMIN;
  const { cleared, ...rest } = await identify(services, request, access.token === "query" ? given.token : undefined);
  const caller = rest.kind === "key" && rest.key_id === ADMIN.key_id ? ADMIN : rest;
  const [allowed] = await Promise.allSettled([allow(services, caller, access, given)]);
  if (access.startsEarly && allowed.status === "fulfilled") return cleared ? awaiting(caller, cleared) : caller;
  await cleared;
  if (allowed.status === "rejected") throw allowed.reason;
  return caller;
}

async function allow(services: Services, caller: Bearer, access: Access, given: { taskId?: string }): Promise<Bearer> {
  const allowance = await services.env.RATE_LIMITER?.limit({ key: rateLimitKey(caller) });
  if (allowance?.success === false) {
    const message =
      caller.kind === "user_token"
        ? "You have sent too many requests. Please try again in a minute."
        : "This key is over its limit of 6,000 requests a minute. Slow down, or use ?wait= instead of polling.";
    throw new ApiError("rate_limited", message, { headers: { "Retry-After": "60" } });
  }
  switch (caller.kind) {
    case "task_token":
    case "user_token":
      if (opens(caller, access, given.taskId ?? "")) return caller;
      throw new ApiError(
        "forbidden",
        "A token reaches only its own tasks' status, text, messages, questions, feedback and cancel.",
      );
    case "key":
      if (access.scopes.some((scope) => hasScope(caller, scope))) return caller;
      if (access.scopes.length === 0)
        throw new ApiError("forbidden", "A chat takes a user's token. Make one with POST /v1/users/{user}/token.");
      throw new ApiError(
        "forbidden",
        `This route needs the scope ${access.scopes.join(" or ")}, and the key has ${caller.scopes.join(", ")}.`,
      );
  }
}

/** Counts what a user's token sends, so that one visitor cannot spend what is there for all. */
export async function limitMessages({ services, caller }: Incoming<Bearer>): Promise<void> {
  const wait = caller.kind === "user_token" ? await countMessage(services, caller) : 0;
  if (wait === 0) return;
  const message = `You have sent too many messages. Please try again ${wait > 60 ? "tomorrow" : "in a minute"}.`;
  throw new ApiError("rate_limited", message, { headers: { "Retry-After": String(wait) } });
}

/** The caller of a message, whose count is taken while the task gets ready for it. */
export function withinLimits<Given extends Incoming<Bearer>>(incoming: Given): Given["caller"] {
  const { caller } = incoming;
  return caller.kind === "user_token" ? awaiting(caller, limitMessages(incoming)) : caller;
}

/** For a protocol adapter, which is outside the route table and takes only keys. */
export async function authorizeKey(services: Services, request: Request, scopes: readonly Scope[]): Promise<Incoming> {
  return { services, request, caller: (await authorize(services, request, { scopes })) as KeyCaller };
}
