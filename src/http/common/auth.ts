import type { KeyCaller, Scope } from "../../adapters/access/caller.ts";
import { ADMIN, type Bearer, hasScope, ownsTask, rateLimitKey } from "../../adapters/access/caller.ts";
import { isSameSecret } from "../../adapters/access/compare.ts";
import { findKey, keyExists } from "../../adapters/access/keys.ts";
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
}

export interface Incoming<Who extends Bearer = KeyCaller> {
  request: Request;
  services: Services;
  caller: Who;
  /** The path that Reins is under, which the request's URL no longer has. */
  basePath?: string;
}

function unauthorized(message: string): ApiError {
  return new ApiError("unauthorized", message, { headers: { "WWW-Authenticate": "Bearer" } });
}

async function tokenHolder({ db, settings }: Services, token: string): Promise<Bearer | undefined> {
  const read = token.split(".").length === 3 ? readTaskToken : readUserToken;
  const [current, previous] = settings.keys.ok ? settings.keys.value : [];
  const caller = current && ((await read(current, token)) ?? (previous && (await read(previous, token))));
  return caller && (await keyExists(db, caller.key_id)) ? caller : undefined;
}

const ownRequests = new WeakSet<Request>();

/** Marks a request that the Worker's own code has made. It has the admin's rights, and no header can claim that. */
export function markAsOwn(request: Request): void {
  ownRequests.add(request);
}

async function identify(services: Services, request: Request, queryToken: string | undefined): Promise<Bearer> {
  const { adminKey } = services.settings;
  if (adminKey === undefined) return must(missingSetting("ADMIN_KEY", "Until it is, every call is refused."));
  const bearer = /^Bearer +(\S.*)$/i.exec(request.headers.get("Authorization") ?? "")?.[1];
  if (bearer !== undefined && isSameSecret(bearer, adminKey)) return ADMIN;
  // A URL ends up in logs, so only a token is taken from one, never a key.
  const token = bearer ?? queryToken;
  if (token === undefined) throw unauthorized("Send a key in the header Authorization: Bearer KEY.");
  const caller = (bearer && (await findKey(services.db, bearer))) || (await tokenHolder(services, token));
  if (!caller) throw unauthorized("The key or token is unknown, revoked or expired. Check it, or make a new one.");
  return caller;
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
): Promise<Bearer> {
  if (ownRequests.has(request) && access.scopes.length > 0) return ADMIN;
  const caller = await identify(services, request, access.token === "query" ? given.token : undefined);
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

/** For a protocol adapter, which is outside the route table and takes only keys. */
export async function authorizeKey(services: Services, request: Request, scopes: readonly Scope[]): Promise<Incoming> {
  return { services, request, caller: (await authorize(services, request, { scopes })) as KeyCaller };
}
