import { words } from "./format.ts";

const CACHE_MISSES: Record<string, string> = {
  first_request: "This was the task's first request, and no other task had warmed the cache.",
  compaction: "The history was compacted just before, which starts a new prefix.",
  fallback: "The task had moved to a fallback model.",
  escalation: "The run had moved to a stronger model.",
  text_protocol: "The task had moved to tool calls written as text.",
  tools_changed: "The tool list changed.",
  system_changed: "The system text changed.",
  model_changed: "The model changed.",
  memory_changed: "A memory or a profile was taken out of the history.",
  content_dropped: "Content that the provider had refused was taken out of the history.",
  expired: "The provider's cache had expired since the request before.",
  below_minimum: "The prompt is shorter than the least that this provider caches.",
  unsupported: "This provider cannot cache prompts.",
  not_reported: "The provider reported no usage, so nothing is known of its cache.",
  provider_missed: "The prefix was intact, and the provider missed.",
};

/** The commoner codes of tools, models and runs. Any other is shown as it is. */
const FAILURES: Record<string, string> = {
  error: "The call gave an error.",
  unknown: "It is not known whether the call took effect.",
  rate_limited: "The provider's rate limit was reached.",
  provider_unavailable: "The provider was down or could not be reached.",
  provider_timeout: "The provider did not answer in time.",
  provider_auth: "The provider's key is wrong or missing.",
  provider_quota: "The provider's account has no credit left.",
  stream_cut: "The model's reply broke off.",
  empty_reply: "The model's reply was empty.",
  output_truncated: "The model's reply was cut by its output limit.",
  context_overflow: "The prompt was too long for the model.",
  model_not_found: "The provider has no such model.",
  refused: "The model or its content filter refused.",
  budget_exceeded: "A budget was spent.",
  max_steps: "It used all of its steps.",
  max_tokens: "It reached its limit of tokens.",
  max_cost: "It reached its limit of cost.",
  timeout: "It ran out of time.",
  repetition: "It kept repeating the same call.",
  answer_rejected: "Its answer kept failing its checks.",
  incomplete: "Items of its checklist stayed open.",
  unknown_outcome: "Nobody said in time whether a call had taken effect.",
};

export function whyMissed(code: string): string {
  return CACHE_MISSES[code] ?? `${words(code)}.`;
}

function whyFailed(kind: string, code: string): string {
  if (kind === "tool" && code === "refused") return "The call was refused before it was sent.";
  return FAILURES[code] ?? `${words(code).replace(/^http/, "It answered with HTTP")}.`;
}

/** A cause of `GET /v1/traces`, such as `tool:refund:http_422`, in words. */
export function describeCause(cause: string): string {
  const [, kind, name, code] = /^(run|tool|model|cache):(.*):(\w+)$/s.exec(cause) ?? [];
  if (!kind || !code) return cause;
  if (kind === "cache") return `Cache of ${name}: ${whyMissed(code)}`;
  return `${{ run: "Run", tool: "Tool", model: "Model" }[kind]} ${name}: ${whyFailed(kind, code)}`;
}
