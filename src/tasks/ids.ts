import { digest, randomHex } from "../common/hash.ts";

export const TASK_ID = /^task_[0-9a-f]{32}$/;

/** The same tenant and key always name the same task, so its object is the one place that sees every copy. */
export function newTaskId(tenant: string, idempotencyKey: string | undefined): string {
  return `task_${idempotencyKey === undefined ? randomHex(16) : digest([tenant, "idempotency", idempotencyKey])}`;
}

export function idempotencyKey(taskId: string, callId: string): string {
  return `${taskId}.${callId}`;
}

/** It names the task and the event that opened the item. */
export function pendingId(taskId: string, seq: number): string {
  return `pend_${taskId.slice("task_".length)}_${seq}`;
}
