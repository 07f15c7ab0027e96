import { z } from "zod";
import { connectionName } from "./connection.ts";
import { headers, json, rule, text } from "./fields.ts";

/** A task's `webhook_url` gets these, and so does a webhook that names no events. */
export const TASK_EVENTS = ["task.completed", "task.waiting", "task.stopped", "task.failed", "task.cancelled"] as const;

export const webhookEvent = z.enum([
  ...TASK_EVENTS,
  "message.to_user",
  "message.to_staff",
  "item.waiting",
  "alert.fired",
  "alert.resolved",
]);
export type WebhookEvent = z.infer<typeof webhookEvent>;

export const webhookSchema = z.strictObject({
  description: text.max(1024).optional(),
  url: text,
  events: z
    .array(webhookEvent)
    .min(1)
    .default([...TASK_EVENTS]),
  when: rule.optional(),
  headers: headers.optional(),
  connection: connectionName.optional(),
  body: json.optional().meta({ description: "Replaces {type, timestamp, data}" }),
  ok: rule.optional().meta({ description: "For a receiver that answers a failure with a 2xx. Sees response" }),
});
export type WebhookDefinition = z.infer<typeof webhookSchema>;
