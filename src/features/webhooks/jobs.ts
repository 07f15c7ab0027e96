import type { TaskState } from "../../core/journal/state.ts";
import { TASK_EVENTS } from "../../definitions/schemas/webhook.ts";
import type { TaskContext } from "../../runtime/ports/context.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import type { JobKind, QueuedJob } from "../../runtime/ports/jobs.ts";
import { defineJob, keyAfter } from "../../runtime/ports/jobs.ts";
import type { Announcement, Dispatch } from "./announce.ts";
import { announcementsAt, hasKnownListeners, mayHaveNewListeners } from "./announce.ts";
import { readLive, selectAnyWebhook } from "./definitions.ts";
import { deliver, exclusion } from "./deliver.ts";
import type { LogEntry } from "./deliveries.ts";
import { deliveryId, logOutbound } from "./deliveries.ts";

const logJob = defineJob<{ entry: LogEntry }>({
  kind: "log_delivery",
  subrequests: 1,
  run: async ({ entry }, { services, state }) => void (await services.shards.of(state.task).all(logOutbound(entry))),
});

/** It keeps its own schedule of attempts, and throws only while storage fails. */
const sendJob: JobKind<Dispatch> = defineJob({ kind: "webhook", subrequests: 5, run: sendWebhook });

const announceJob = defineJob<{ seq: number }>({
  kind: "announce",
  causedBy: (event, state) => hasKnownListeners(event, state) && { lane: "announce", job: { seq: event.seq } },
  subrequests: 0,
  run: ({ seq }, context) => announce(context, seq),
});

/** Finds a webhook that was saved during the run. */
export const announceIfListened: Feature["conditionalJob"] = (event, state, journal) => {
  if (!mayHaveNewListeners(event, state, journal)) return null;
  const job = announceJob.queue({ seq: event.seq }, { lane: "announce", key: keyAfter(event.seq, "announce") });
  return { condition: selectAnyWebhook(state.task.tenant), job };
};

export const WEBHOOK_JOBS: JobKind[] = [announceJob, sendJob, logJob];

/** Each has a lane of its own, so that no receiver waits for another, nor an event for an earlier one. */
export function sending(dispatch: Dispatch, due_at?: number): QueuedJob {
  return sendJob.queue(dispatch, { key: dispatch.id, lane: dispatch.id, due_at });
}

/** A job of its own, so that D1's failure does not send a delivered webhook again. */
function logging(
  { task }: TaskState,
  { id, seq, webhook, attempts }: Dispatch,
  { type, at }: Announcement,
  outcome: Pick<LogEntry, "status" | "error" | "response_status" | "next_attempt_at">,
): QueuedJob {
  const about = { id, seq, attempts, name: webhook, event: type, tenant: task.tenant, task_id: task.id };
  const entry: LogEntry = { ...about, ...outcome, direction: "outbound", created_at: at, updated_at: Date.now() };
  return logJob.queue({ entry }, { key: `log ${id}`, lane: `log ${id}` });
}

function dispatchOf(
  { task }: TaskState,
  seq: number,
  { type, details }: Announcement,
  webhook: string | null,
): Dispatch {
  const which = details ? [type, details.item?.id] : [];
  return { id: deliveryId(task.tenant, task.id, seq, webhook, ...which), seq, webhook, event: type, attempts: 0 };
}

/** Finds who is to hear of an event. */
async function announce(context: TaskContext, seq: number): Promise<QueuedJob[]> {
  const { state, services } = context;
  const { tenant, webhook_url } = state.task;
  const webhooks = await readLive(services.db, tenant, "webhooks");
  const wanted = [...(webhook_url ? TASK_EVENTS : []), ...webhooks.flatMap(({ events }) => events)];
  return announcementsAt(context, seq, wanted).flatMap((announcement) => {
    const dispatchFor = (webhook: string | null): Dispatch => dispatchOf(state, seq, announcement, webhook);
    return [
      ...(webhook_url && !announcement.details ? [sending(dispatchFor(null))] : []),
      ...webhooks.flatMap((webhook) => {
        const excluded = exclusion(webhook, announcement);
        if (excluded?.isMeant) return [];
        const dispatch = dispatchFor(webhook.name);
        return excluded
          ? logging(state, dispatch, announcement, { status: "skipped", error: excluded.error })
          : sending(dispatch);
      }),
    ];
  });
}

/** Makes one attempt, with the webhook as it is now. Gives what follows: its log entry, and the next attempt. */
async function sendWebhook(dispatch: Dispatch, context: TaskContext): Promise<QueuedJob[]> {
  const { state, services } = context;
  const announcement = announcementsAt(context, dispatch.seq, dispatch.event ? [dispatch.event] : TASK_EVENTS).find(
    (each) => !each.details?.item || dispatchOf(state, dispatch.seq, each, dispatch.webhook).id === dispatch.id,
  );
  if (!announcement) throw new Error(`Event ${dispatch.seq} gives no ${dispatch.event ?? "news"} for a webhook`);
  const [webhook] = dispatch.webhook
    ? await readLive(services.db, state.task.tenant, "webhooks", dispatch.webhook)
    : [];
  const sender = { ...context, tenant: state.task.tenant };
  const { attempts = dispatch.attempts, ...outcome } = await deliver(sender, dispatch, announcement, webhook);
  const tried = { ...dispatch, attempts };
  const entry = logging(state, tried, announcement, outcome);
  return outcome.next_attempt_at ? [entry, sending(tried, outcome.next_attempt_at)] : [entry];
}
