import { partialOutput } from "../agent/answer.ts";
import { contextBudget, promptTokens, usableWindow } from "../agent/context-size.ts";
import type { CompactionReason, Event, Head } from "../agent/events.ts";
import type { ModelError, Reply } from "../agent/messages.ts";
import { MAX_RETRIES } from "../agent/retry.ts";
import { definitionsOf } from "../agent/state.ts";
import type { Problem } from "../common/result.ts";
import { estimateTokens } from "../common/text.ts";
import { type CompactionPlan, renderBrief } from "../prompt/brief.ts";
import { headChange } from "../prompt/build.ts";
import { planCompaction, WORTHWHILE } from "../prompt/compaction.ts";
import { tagged } from "../prompt/markup.ts";
import { checkedSummary, summaryPrompt } from "../prompt/summary.ts";
import { endRun } from "./ending.ts";
import type { Job } from "./job.ts";
import { attemptModel, attemptNumber } from "./model-attempt.ts";
import { renderHead } from "./prepare.ts";

/** The share of the fast model's window that a summary's prompt may take. The rest allows for a poor estimate. */
const SUMMARY_WINDOW = 0.7;

/** Follows a brief that has no history after it. Where roles must alternate, the next message would join the brief. */
const GO_ON: Event = {
  type: "note.added",
  kind: "summarised",
  text: tagged("note", "The latest messages were too long to keep, and are in the summary. Go on from there."),
};

interface Compaction extends CompactionPlan {
  reason: CompactionReason;
  head: Head;
}

function unusableSummary({ text, finish }: Reply): ModelError | null {
  if (text.trim() && finish === "stop") return null;
  return { class: "retryable", code: "empty_reply", message: "The summary was empty or cut off." };
}

function compacted({ state }: Job, { reason, cut, replaced, share, head }: Compaction, summary?: string): Event[] {
  const brief = renderBrief(state, { cut, replaced, share }, summary ?? state.context.summary);
  const dropped_skills = brief.dropped_skills.length > 0 ? brief.dropped_skills : undefined;
  return [
    { type: "context.compacted", reason, tokens_before: promptTokens(state), cut, replaced, summary, dropped_skills },
    {
      type: "prefix.started",
      reason: "compaction",
      head: headChange(state.prefix, head) || head.profile !== state.prefix?.profile ? head : undefined,
      brief: brief.text,
    },
    ...(cut === state.history.length ? [GO_ON] : []),
  ];
}

/** Leaves the history as it is. The run goes on while its prompt fits the budget. */
function doWithout({ state, record }: Job, error: Problem): void {
  const { budget } = contextBudget(state);
  const tokens = promptTokens(state);
  const output = partialOutput(state);
  const closing = state.run.closing?.reason;
  if (tokens <= budget) record({ type: "compaction.deferred", until_tokens: tokens + Math.ceil(budget * WORTHWHILE) });
  else
    record(
      ...endRun(
        state,
        closing ? { type: "run.stopped", reason: closing, output } : { type: "run.failed", error, output },
      ),
    );
}

async function summarise(job: Job, compaction: Compaction): Promise<void> {
  const { state, journal } = job;
  const { fast } = definitionsOf(state).models;
  const endpoint = fast[Math.min(attemptNumber(state, "summary"), fast.length) - 1];
  if (!endpoint) throw new Error("The agent has no fast model");
  const { failure } = state.run;
  // The fast model's window may be unknown, and smaller than the main model's.
  const halvings = failure?.purpose === "summary" && failure.error.class === "overflow" ? failure.count : 0;
  const window =
    (Math.min(contextBudget(state).budget, usableWindow(endpoint.context_window)) * SUMMARY_WINDOW) /
    (Math.max(1, state.context.ratio) * 2 ** halvings);
  const prompt = summaryPrompt(state, { ...compaction, window }, (seq) => {
    const event = journal.event(seq);
    return event?.type === "tool.finished" ? event.text : undefined;
  });
  const tokens = estimateTokens(prompt.system + prompt.history[0]?.text);
  const answered = await attemptModel(job, { purpose: "summary", endpoint, prompt, tokens, reject: unusableSummary });
  if (!answered) return;

  const { saved_usd: _, reply, ...event } = answered;
  const summary = checkedSummary(state, compaction, prompt, reply.text);
  job.record(
    { ...event, reply: { text: reply.text, calls: [], finish: reply.finish }, targets: [] },
    ...compacted(job, compaction, summary),
  );
}

export async function compact(job: Job, reason: CompactionReason): Promise<void> {
  const { state } = job;
  const { failure, fallbacks } = state.run;
  const mayShorten = failure?.error.class === "overflow" && failure.count <= MAX_RETRIES;
  if (failure?.purpose === "summary" && failure.retry_at === null && !mayShorten) {
    const message = `The prompt is over its budget, and the fast model gave no summary: ${failure.error.message}`;
    return doWithout(job, { code: "compaction_failed", message });
  }
  const plan = planCompaction(state, reason);
  if (!plan) {
    const message =
      `The prompt takes about ${promptTokens(state)} tokens, the budget is ${contextBudget(state).budget}, and compaction cannot shrink it. ` +
      "Shorten the instructions, tools or message, raise context.max_tokens, or use a model with a larger window.";
    return doWithout(job, { code: "context_overflow", message });
  }
  const compaction = { ...plan, reason, head: await renderHead(job, { fallbacks, hasArchive: true }) };
  if (plan.cut > 0) await summarise(job, compaction);
  else job.record(...compacted(job, compaction));
}
