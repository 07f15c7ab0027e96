import type { Head, PrefixReason, Purpose } from "../agent/events.ts";
import type { Prompt } from "../agent/messages.ts";
import { prefixOf, type TaskState } from "../agent/state.ts";

/**
 * The next request. Every piece of text in it was rendered once and journalled, so this only puts the layers
 * in order, and the same state always gives the same prompt.
 */
export function buildPrompt(state: TaskState, purpose: Exclude<Purpose, "summary">): Prompt {
  const { tools, system, profile, brief, cache_key } = prefixOf(state);
  return { tools, system, profile, brief, history: state.history, cache_key, forbid_calls: purpose === "closing" };
}

/** The first part of layer 1 that differs, in the order that providers hash it. Null when the prefix can go on. */
export function headChange(before: Head | null, after: Head): PrefixReason | null {
  const differs = (part: keyof Head): boolean => JSON.stringify(before?.[part]) !== JSON.stringify(after[part]);
  if (!before) return "first_request";
  if (differs("endpoint") || differs("cache_key")) return "model_changed";
  if (differs("tools")) return "tools_changed";
  return differs("system") ? "system_changed" : null;
}
