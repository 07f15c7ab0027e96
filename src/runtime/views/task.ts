import { interimReply } from "../../core/agent/talk.ts";
import type { PendingItem } from "../../core/journal/events.ts";
import { nameOf } from "../../core/journal/ids.ts";
import { ancestorsOf } from "../../core/journal/lineage.ts";
import { subjectOf } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { statusOf } from "../../core/journal/statechart.ts";
import { treePending } from "../../core/run/children.ts";
import { byReference } from "../../core/run/large-values.ts";
import { parseRelease } from "../../core/run/release.ts";
import { isDegraded } from "../../core/team/messages.ts";
import type { InboxItem, PendingView, TaskSummary, TaskView } from "../../definitions/api/task.ts";
import { asText } from "../../lib/json.ts";
import { preview } from "../../lib/text.ts";
import { isoTime } from "../../lib/time.ts";
import { stepViews } from "./workflow-steps.ts";

const PREVIEW_CHARS = 160;

export function pendingView(
  task_id: string,
  { id, kind, tool, args, step, value, message, signal, connection, resource, expires_at }: PendingItem,
): PendingView {
  return {
    id,
    task_id,
    kind,
    tool,
    args,
    step,
    value,
    message,
    signal,
    connection,
    resource,
    expires_at: isoTime(expires_at),
  };
}

export function inboxItem({ task }: TaskState, item: PendingItem & { since: number }): InboxItem {
  return {
    ...pendingView(task.id, item),
    [task.workflow === undefined ? "agent" : "workflow"]: nameOf(task),
    user: task.user,
    forked_from: task.fork,
    eval_id: task.trial?.eval_id,
    created_at: isoTime(item.since),
  };
}

export function taskView(state: TaskState): TaskView {
  const { task, ending, usage, takeover } = state;
  const checked = new Set(state.checked);
  return {
    id: task.id,
    [task.workflow === undefined ? "agent" : "workflow"]: nameOf(task),
    version: state.definitions && subjectOf(state.definitions).version,
    side: parseRelease(state.definitions?.release).side,
    run: state.run.number,
    seq: state.seq,
    user: task.user,
    metadata: task.metadata,
    parent_id: ancestorsOf(task)[0] ?? null,
    forked_from: task.lineage ? undefined : task.fork,
    eval_id: task.trial?.eval_id,
    chat_id: task.chat_id,
    timezone: task.timezone,
    takeover: takeover
      ? {
          by: takeover.by.actor ?? takeover.by.name,
          since: isoTime(takeover.since),
          unanswered: takeover.unanswered !== null,
        }
      : undefined,
    feedback: state.feedback.length > 0 ? state.feedback : undefined,
    created_at: isoTime(state.created_at),
    updated_at: isoTime(state.updated_at),
    status: statusOf(state.phase),
    state: state.phase,
    output: ending ? byReference(task.id)(ending.output, ending.seq) : interimReply(state),
    stop_reason: ending?.type === "run.stopped" ? ending.reason : null,
    error: ending?.type === "run.failed" ? { code: ending.error.code, message: ending.error.message } : null,
    degraded: isDegraded(state),
    steps: stepViews(state),
    pending: treePending(state).map((item) => pendingView(item.task_id, item)),
    checklist: task.checklist?.map(({ text }, index) => ({ text, done: checked.has(index + 1) })),
    working_memory: state.working,
    usage: { ...usage, cost_usd: state.unpriced ? null : Number(usage.cost_usd.toFixed(10)) },
  };
}

export function summaryOf({
  output,
  pending: _,
  steps: __,
  checklist: ___,
  feedback: ____,
  working_memory,
  error,
  ...rest
}: TaskView): TaskSummary {
  const failed_tools = [...new Set(working_memory.failed_attempts.map(({ tool }) => preview(tool, 128)))];
  return {
    ...rest,
    error: error && { code: error.code, message: preview(error.message, 2 * PREVIEW_CHARS) },
    input_preview: preview(working_memory.goal, PREVIEW_CHARS),
    output_preview: output === null ? null : preview(asText(output), PREVIEW_CHARS),
    ...(failed_tools.length > 0 && { failed_tools }),
  };
}
