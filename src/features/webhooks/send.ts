import { refusesToken, withToken } from "../../adapters/tools/common/connection.ts";
import { readBody } from "../../adapters/tools/common/read-body.ts";
import { resolveTarget, type Target } from "../../adapters/tools/common/target.ts";
import type { WebhookDefinition } from "../../definitions/schemas/webhook.ts";
import { holds, type Scope } from "../../lib/cel/expression.ts";
import { renderRequest } from "../../lib/cel/template.ts";
import { checkUrl } from "../../lib/cel/url.ts";
import { asText, parseJson } from "../../lib/json.ts";
import { fail, messageOf, ok, type Result } from "../../lib/result.ts";
import { retryAfterMs } from "../../lib/retry-after.ts";
import { preview } from "../../lib/text.ts";
import { isoTime } from "../../lib/time.ts";
import { withTimeout } from "../../lib/timers.ts";
import type { TaskContext } from "../../runtime/ports/context.ts";
import { type Announcement, scopeOf } from "./announce.ts";

const TIMEOUT_MS = 15_000;
const QUOTED_CHARS = 300;

interface Outcome {
  /** Null when it was delivered. */
  error: string | null;
  response_status: number | null;
  /** Another attempt would end the same. */
  isFinal?: boolean;
  retry_after_ms?: number;
}

/** An alert's has no `state`. */
export type Sender = Pick<TaskContext, "services" | "vault"> & Partial<Pick<TaskContext, "state">> & { tenant: string };

/** A task's `webhook_url` comes from a key that may only run tasks, so it is never a template. */
async function ownTarget({ state, services, vault }: Sender): Promise<Result<Target>> {
  const url = state?.task.webhook_url ?? "";
  const complaint = checkUrl(url, services.settings.allowPrivate);
  if (complaint) return fail("invalid_url", complaint);
  const opened = await vault();
  if (!opened.ok) return opened;
  const redact = (text: string): string => opened.value.redact(text);
  return ok({ url: new URL(url), headers: new Headers(), vault: opened.value, redact });
}

const NO_GRANT = fail("no_grant", "A webhook uses no user's grant. Give it a connection of type client_credentials.");

async function targetOf(context: Sender, webhook: WebhookDefinition, scope: Scope): Promise<Result<Target>> {
  const target = await resolveTarget(context, webhook, scope);
  const holder = { tenant: context.tenant, connection: webhook.connection, user: NO_GRANT };
  return target.ok ? withToken(context.services, target.value, holder) : target;
}

function bodyOf(announcement: Announcement, webhook: WebhookDefinition | undefined): Result<string> {
  const { type, at, task, alert, details } = announcement;
  if (webhook?.body === undefined)
    return ok(JSON.stringify({ type, timestamp: isoTime(at), data: task ?? alert, ...details }));
  const body = renderRequest(webhook.body, scopeOf(announcement));
  return body.ok ? ok(asText(body.value).toWellFormed()) : body;
}

/** During a rotation it carries both signatures, so a receiver may change its secret at any moment of that day. */
async function sign({ headers, vault }: Target, id: string, body: string): Promise<void> {
  const { Webhook } = await import("standardwebhooks");
  const now = new Date(Date.now());
  const { webhook, previous } = vault.signing;
  const secrets = previous ? [webhook, previous.webhook] : [webhook];
  headers.set("webhook-id", id);
  headers.set("webhook-timestamp", String(Math.floor(now.getTime() / 1000)));
  headers.set("webhook-signature", secrets.map((secret) => new Webhook(secret).sign(id, now, body)).join(" "));
  if (!headers.has("Content-Type")) headers.set("Content-Type", "application/json");
  if (!headers.has("User-Agent")) headers.set("User-Agent", "Reins");
}

async function judge(
  response: Response,
  { token }: Target,
  rule: string | undefined,
  quote: (text: string) => string,
): Promise<Outcome> {
  const { status } = response;
  if (response.ok && !rule) {
    await response.body?.cancel().catch(() => undefined);
    return { error: null, response_status: status };
  }
  const { text } = await readBody(response).catch(() => ({ text: "" }));
  if (refusesToken(status, text)) await token?.refused();
  if (response.ok && rule && holds(rule, { response: { status, body: parseJson(text) ?? text } }))
    return { error: null, response_status: status };
  const isRedirect = status >= 300 && status < 400;
  const why = isRedirect ? ", and redirects are not followed" : response.ok ? ", which fails the rule ok" : "";
  return {
    error: `The receiver answered ${status}${why}${text.trim() ? `: ${quote(text)}` : "."}`,
    response_status: status,
    isFinal: status === 410,
    retry_after_ms: retryAfterMs(response.headers),
  };
}

export async function attemptDelivery(
  context: Sender,
  id: string,
  announcement: Announcement,
  webhook: WebhookDefinition | undefined,
): Promise<Outcome> {
  const body = bodyOf(announcement, webhook);
  if (!body.ok) return { error: `body: ${body.problem.message}`, response_status: null, isFinal: true };
  const target = await (webhook ? targetOf(context, webhook, scopeOf(announcement)) : ownTarget(context));
  if (!target.ok) {
    const isFinal = !["secret_unavailable", "missing_setting", "connection_busy", "connection_failed"].includes(
      target.problem.code,
    );
    return { error: target.problem.message, response_status: null, isFinal };
  }
  await sign(target.value, id, body.value);
  const { url, headers, redact } = target.value;
  const quote = (text: string): string => preview(context.services.redact(redact(text)).trim(), QUOTED_CHARS);
  try {
    return await withTimeout(TIMEOUT_MS, new AbortController().signal, async (signal) => {
      const response = await fetch(url, { method: "POST", headers, body: body.value, redirect: "manual", signal });
      return judge(response, target.value, webhook?.ok, quote);
    });
  } catch (error) {
    return { error: `The receiver was not reached: ${quote(messageOf(error))}`, response_status: null };
  }
}
