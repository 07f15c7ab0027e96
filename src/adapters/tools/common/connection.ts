import type { TaskInfo } from "../../../core/journal/events.ts";
import type { Attempt } from "../../../core/tools/attempt.ts";
import { fail, ok, type Result } from "../../../lib/result.ts";
import type { Deployment } from "../../deployment/deployment.ts";
import { accessToken, TOKEN_SUBREQUESTS, type TokenRequest } from "../../oauth/access-token.ts";
import type { Target } from "./target.ts";

export function tokenSubrequests({ connection }: { connection?: string }): number {
  return connection ? TOKEN_SUBREQUESTS : 0;
}

/** Whose own grant a task's tools may use. */
export function grantHolder({ user, trial, fork }: TaskInfo): Result<string> {
  const why = trial ? "a trial uses none" : fork ? "a fork uses none" : "this task has no user";
  return user === null || trial || fork ? fail("no_grant", `It needs a user's own grant, and ${why}.`) : ok(user);
}

/** The target with its connection's token, if it has a connection. */
export async function withToken(
  services: Deployment,
  target: Target,
  { connection, ...request }: Omit<TokenRequest, "url" | "connection"> & { connection: string | undefined },
): Promise<Result<Target>> {
  if (connection === undefined) return ok(target);
  const { url, vault, redact } = target;
  const token = await accessToken(services, vault, { ...request, connection, url });
  if (!token.ok) return token;
  const headers = new Headers(target.headers);
  headers.set("Authorization", `Bearer ${token.value.value}`);
  return ok({ ...target, headers, redact: (text) => redact(vault.redact(text)), token: token.value });
}

/** Feishu refuses a token with a 400 and a code of its own. */
export function refusesToken(status: number, body: string): boolean {
  return status === 401 || (status === 400 && /"code"\s*:\s*99991663\b/.test(body));
}

/** A 401 says that nothing was done, so even a write may go again, with another token. */
export async function afterUnauthorized<Outcome extends { kind: string; message?: string }>(
  { token }: Target,
  outcome: Outcome,
): Promise<Outcome | Extract<Attempt, { kind: "busy" }>> {
  // If D1 is down, the 401 still stands: an error thrown here would make a write's outcome unknown.
  if (outcome.kind !== "error" || !(await token?.refused().catch(() => true))) return outcome;
  return { kind: "busy", message: outcome.message ?? "", retry_after_ms: 0 };
}
