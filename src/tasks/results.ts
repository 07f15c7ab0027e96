import { contextBudget } from "../agent/context-size.ts";
import type { EventOf, Outcome } from "../agent/events.ts";
import type { Call, TaskState } from "../agent/state.ts";
import { digest } from "../common/hash.ts";
import { asText, isObject, type Json } from "../common/json.ts";
import { preview } from "../common/text.ts";
import { clip } from "../prompt/handles.ts";
import { tagged } from "../prompt/markup.ts";
import { toolboxOf, unwrap } from "../tools/toolbox.ts";

const DEFAULT_RESULT_CHARS = 10_000;

export interface Finish {
  outcome: Outcome;
  text: string;
  fatal?: true;
  /** Reading stopped before the end of the result. */
  truncated?: true;
}

/** Providers refuse an empty result. */
export function resultText(value: Json | undefined): string {
  const text = value === undefined || value === null ? "" : asText(value);
  return text.trim() ? text : "(done, with no output)";
}

/** The event that closes a call. `offset` is how many events are recorded before it, since its handle is its own seq. */
export function finished(state: TaskState, call: Call, finish: Finish, offset: number = 0): EventOf<"tool.finished"> {
  const { outcome, fatal, truncated } = finish;
  const toolbox = toolboxOf(state);
  const tool = toolbox.find(call.tool);
  const args = call.args ?? call.wire.fault?.text ?? unwrap(toolbox, call.wire).args ?? null;
  const compared = tool?.repeat_key && isObject(args) ? tool.repeat_key.map((key) => args[key]) : args;

  const whole = (outcome === "ok" ? finish.text : `Error: ${finish.text}`).toWellFormed();
  const shown = clip(
    whole,
    state.seq + offset + 1,
    tool?.max_result_chars ?? DEFAULT_RESULT_CHARS,
    contextBudget(state).threshold / 2,
  );
  const text = [
    call.edited && `A person changed the arguments to ${JSON.stringify(args)} before approving.`,
    shown,
    truncated && "[The answer was larger than 5 MB, and reading stopped there.]",
  ]
    .filter(Boolean)
    .join("\n");
  return {
    type: "tool.finished",
    call: call.id,
    tool: call.tool,
    since: call.since,
    attempts: call.attempts,
    args_preview: preview(asText(args), 200),
    outcome,
    text: call.detached ? tagged("result", text, { tool: call.tool, call: call.id }) : text,
    attachment: shown === whole ? undefined : whole,
    fingerprint: outcome === "cancelled" ? undefined : digest([call.tool, compared, whole]).slice(0, 16),
    fatal,
  };
}
