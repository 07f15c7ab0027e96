// A task's progress in words.
import type { Pending, Task, TaskEvent, Usage } from "../../client/types.ts";
import { asText } from "../../src/lib/json.ts";
import { preview } from "../../src/lib/text.ts";

function describeUsage({ input_tokens, cached_tokens, output_tokens, cost_usd }: Usage): string {
  const cost = cost_usd === null ? "no known price" : `$${cost_usd.toFixed(6)}`;
  return `${input_tokens} tokens in (${cached_tokens} cached), ${output_tokens} out, ${cost}`;
}

function shortLine(text: string): string {
  return preview(text.replace(/\s+/g, " "), 160);
}

/** Why something was stopped. It gets more room than a result, since the user has to act on it. */
function reason(text: string): string {
  return preview(text.replace(/\s+/g, " "), 1000);
}

const RULE_EFFECTS = { refused: "stopped", approval: "asks for approval of", observed: "would have stopped" };

export function describeEvent(event: TaskEvent): string[] {
  switch (event.type) {
    case "step.completed": {
      const calls = event.tool_calls.map(({ tool, args }) => `  -> ${tool} ${shortLine(JSON.stringify(args ?? null))}`);
      return [`step ${event.step}: ${describeUsage(event.usage)}`, ...calls];
    }
    case "step.failed":
      return event.retry_at ? [`step ${event.step} failed and will be tried again: ${event.error.message}`] : [];
    case "model.fell_back":
      return [`falling back to ${event.model}`];
    case "tool.attempt_failed":
      return [`  !  ${event.tool}: ${shortLine(event.message)}`];
    case "tool.finished":
      return [`  <- ${event.outcome === "ok" ? "" : `${event.outcome}: `}${shortLine(event.result)}`];
    case "rules.broken":
      return event.rules.map(({ effect, message }) => {
        const what = event.call_id === undefined ? "the answer" : (event.tool ?? "a call");
        return `  !  a rule ${RULE_EFFECTS[effect]} ${what}: ${reason(message)}`;
      });
    case "child.assigned": {
      if (event.message !== "review") return [];
      // The author is told what to do, and then gets the issues as a list.
      const lines = asText(event.input).split("\n");
      const issues = lines.length > 1 ? lines.slice(1) : lines;
      return [
        `  ${event.call_id.split(".")[0]}: the draft was sent back`,
        ...issues.map((line) => `    ${reason(line)}`),
      ];
    }
    case "workflow.item_ended":
      return event.error ? [`${event.step}: ${event.status}: ${reason(event.error)}`] : [];
    case "checklist.marked":
      return event.done.length > 0 ? [`  checklist: ${event.done.length} more done`] : [];
    case "note.added":
      return [`  note to the model: ${event.kind}`];
    case "context.compacted":
      return [`compacted a history of ${event.tokens_before} tokens`];
    case "child.reported":
      return [`  ${event.name} ${event.status} (${event.child_id})`];
    case "workflow.step_started":
      return [`${event.step}: started${event.items > 1 ? ` on ${event.items} items` : ""}`];
    case "workflow.step_ended":
      return [`${event.step}: ${event.skipped ? "skipped" : "ended"}`];
    default:
      return [];
  }
}

export function describeEnding({ id, status, stop_reason, error, pending, usage }: Task): string {
  const reason =
    stop_reason ?? (error ? `${error.code}: ${error.message}` : pending.map(({ kind }) => kind).join(", "));
  return `${id} ${status}${reason ? ` (${reason})` : ""}\nsteps: ${usage.steps}, ${describeUsage(usage)}`;
}

/** Nothing is shortened, since a person decides on it. */
export function describePending(item: Pending): string {
  const { kind, tool, step, connection, args, value, message, signal, expires_at } = item;
  if (kind === "timer" || kind === "signal")
    return `asleep until ${signal ? `the signal ${signal}, or ` : ""}${expires_at}`;
  const subject = kind === "question" && message ? undefined : (args ?? value);
  const about = kind === "question" ? undefined : (tool ?? step ?? connection);
  const lines = [kind.replace("_", " ") + (about ? `: ${about}` : ""), message, JSON.stringify(subject, null, 2)];
  return lines.filter(Boolean).join("\n");
}
