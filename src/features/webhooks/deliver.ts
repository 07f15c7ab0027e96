import type { WebhookDefinition } from "../../definitions/schemas/webhook.ts";
import { evaluate } from "../../lib/cel/expression.ts";
import { parsePlaceholders } from "../../lib/cel/placeholders.ts";
import { ok } from "../../lib/result.ts";
import { type Announcement, type Dispatch, scopeOf } from "./announce.ts";
import { archiveWebhook, type Live } from "./definitions.ts";
import type { LogEntry } from "./deliveries.ts";
import { retryDelayMs } from "./retries.ts";
import { attemptDelivery, type Sender } from "./send.ts";

interface Exclusion {
  error: string;
  /** The definition says so, and no rule is broken. */
  isMeant: boolean;
}

/** Why the webhook is not to hear of this, or null if it is. A rule that cannot decide sends nothing. */
export function exclusion({ events, when }: WebhookDefinition, announcement: Announcement): Exclusion | null {
  if (!events.includes(announcement.type))
    return { error: `events: It no longer lists ${announcement.type}`, isMeant: true };
  const verdict = when ? evaluate(when, scopeOf(announcement)) : ok(true);
  if (!verdict.ok) return { error: `when: ${verdict.problem.message}`, isMeant: false };
  if (verdict.value === true) return null;
  const isMeant = verdict.value === false;
  return { error: `when: The rule gave ${isMeant ? "false" : "neither true nor false"}`, isMeant };
}

/** Where each task has its own address, a 410 speaks of that one alone, as GitHub's does of a deleted issue. */
function hasOneAddress({ url }: WebhookDefinition): boolean {
  const parts = parsePlaceholders(url);
  return parts.ok && parts.value.every(({ kind }) => kind !== "expression");
}

/** Makes one attempt, if the webhook still wants it. Gives what the log is to say. */
export async function deliver(
  sender: Sender,
  dispatch: Pick<Dispatch, "id" | "webhook" | "attempts">,
  announcement: Announcement,
  webhook: Live<"webhooks"> | undefined,
): Promise<Pick<LogEntry, "status" | "error" | "response_status" | "next_attempt_at" | "attempts">> {
  if (dispatch.webhook && !webhook)
    return {
      status: "failed",
      error: `The webhook '${dispatch.webhook}' is archived. PUT it again, then retry the delivery.`,
    };
  const excluded = webhook && exclusion(webhook, announcement);
  if (excluded) return { status: "skipped", error: excluded.error };
  const { error, response_status, isFinal, retry_after_ms } = await attemptDelivery(
    sender,
    dispatch.id,
    announcement,
    webhook,
  );
  // If this is lost, the next 410 does it.
  if (webhook && response_status === 410 && hasOneAddress(webhook))
    await archiveWebhook(sender.services.db, webhook).catch(console.warn);
  const attempts = dispatch.attempts + 1;
  const delay = error === null || isFinal ? null : retryDelayMs(attempts, retry_after_ms);
  const status = error === null ? "delivered" : delay === null ? "failed" : "pending";
  return { status, error, response_status, attempts, next_attempt_at: delay === null ? null : Date.now() + delay };
}
