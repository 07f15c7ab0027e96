import type { Endpoint } from "../../../core/journal/endpoint.ts";
import type { ModelError } from "../../../core/journal/messages.ts";
import { isLongEnough, redactor } from "../../../lib/redact/index.ts";
import { preview } from "../../../lib/text.ts";
import type { Deployment } from "../../deployment/deployment.ts";
import type { Provider } from "../../deployment/settings.ts";

const MAX_WORDS = 400;

/** Where the user changes each setting, for the advice in an error message. */
interface Places {
  key: string;
  model: string;
  url: string;
  definition: string;
  /** Whether the model is a GPT behind AI Gateway's `/compat`, which has no Responses route. */
  lacksResponses: boolean;
}

const KINDS = {
  provider_auth: { class: "fatal", fix: (at) => `Check ${at.key}, and that the key belongs to ${at.url}` },
  provider_quota: { class: "fatal", fix: (at) => `Add credit or raise the limit at the provider, or change ${at.key}` },
  model_not_found: { class: "fatal", fix: (at) => `Check ${at.model} and ${at.url}` },
  provider_rejected: {
    class: "fatal",
    fix: (at) =>
      at.lacksResponses
        ? `From GPT-5.4 on, tools need Responses, which /compat lacks. End ${at.url} with /openai, and take openai/ off ${at.model}`
        : `Check ${at.url}, and the model's api, profile, tool_protocol and params`,
  },
  provider_address: {
    class: "fatal",
    fix: (at) =>
      `A deployed Worker cannot call an IP address. Give the server a public host name, and put it in ${at.url}`,
  },
  provider_truncated: {
    class: "fatal",
    fix: (at) =>
      `Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, and give the same number as context_window in ${at.definition}`,
  },
  refused: { class: "fatal", fix: () => "Reword the input or the agent's instructions, or use another model" },
  reply_too_large: { class: "fatal", fix: (at) => `Set params.max_tokens in ${at.definition}` },
  cancelled: { class: "fatal", fix: () => "Resume the task to send it again" },
  context_overflow: { class: "overflow", fix: (at) => `Set context_window in ${at.definition}, or send less` },
  rate_limited: {
    class: "retryable",
    fix: (at) => `Run fewer tasks at once, raise the limit at the provider, or set a fallback in ${at.definition}`,
  },
  provider_unavailable: {
    class: "retryable",
    fix: (at) => `Check the provider's status and ${at.url}, or give the model a fallback`,
  },
  provider_region: {
    class: "retryable",
    fix: (at) =>
      `The provider does not serve the place that the call came from. Set TASK_LOCATION_HINT to one that it serves, such as wnam, and start a new task, or set a fallback in ${at.definition}`,
  },
  schema_enforcement_failed: {
    class: "retryable",
    fix: (at) => `If it recurs, simplify output_schema, or set params.output_config.format to null in ${at.definition}`,
  },
  provider_timeout: { class: "retryable", fix: (at) => `Raise timeout_s or set a fallback in ${at.definition}` },
  stream_cut: { class: "retryable", fix: () => "If it recurs, check any proxy in between for a time limit" },
  empty_reply: {
    class: "retryable",
    fix: (at) => `If it recurs, raise params.max_tokens in ${at.definition}, or use another model`,
  },
} satisfies Record<string, { class: ModelError["class"]; fix(at: Places): string }>;

export type ErrorCode = keyof typeof KINDS;

/** What went wrong with a call, before it is worded for the user. */
export interface Fault {
  code: ErrorCode;
  /** Completes a sentence whose subject is the provider. */
  what: string;
  /** The provider's own words, which may echo a secret. */
  words?: string;
  retry_after_ms?: number;
  no_outage?: true;
}

/** What the deployment adds to an endpoint at the moment of a call. */
export interface Credentials {
  api_key: string | null;
  headers: Record<string, string>;
  /** How the names of the deployment's provider settings begin. */
  prefix?: Provider["prefix"];
  relay?: Deployment["relay"];
}

export function toModelError(fault: Fault, endpoint: Endpoint, credentials: Credentials): ModelError {
  const kind = KINDS[fault.code];
  const host = URL.parse(endpoint.base_url)?.host || "The provider";
  const words = redact(fault.words ?? "", credentials)
    .replace(/\s+/g, " ")
    .trim();
  const said = words ? `: "${preview(words, MAX_WORDS)}"` : "";
  const message = `${host} (model ${endpoint.model}) ${fault.what}${said}. ${kind.fix(placesOf(endpoint, credentials))}.`;
  const error: ModelError = { class: kind.class, code: fault.code, message: message.toWellFormed() };
  if (kind.class === "retryable" && fault.retry_after_ms !== undefined) error.retry_after_ms = fault.retry_after_ms;
  if (fault.no_outage) error.no_outage = true;
  return error;
}

const MODEL_SETTINGS = new Map([
  ["default", "MODEL"],
  ["fast", "FAST_MODEL (or MODEL)"],
  ["embedding", "EMBEDDING_MODEL"],
  ["rerank", "RERANK_MODEL"],
]);

function placesOf({ name, model, base_url, deployment }: Endpoint, { prefix = "OPENAI" }: Credentials): Places {
  const definition = `the model definition "${name}"`;
  const setting = deployment ? MODEL_SETTINGS.get(name) : undefined;
  return {
    key: deployment ? `${prefix}_API_KEY` : `api_key in ${definition}`,
    url: deployment ? `${prefix}_BASE_URL` : `base_url in ${definition}`,
    model: setting ?? `model in ${definition}`,
    definition,
    lacksResponses: base_url.endsWith("/compat") && /^openai\/gpt-(?:5\.[4-9]|[6-9])/i.test(model),
  };
}

/** Runs before clipping, which could otherwise leave the start of a secret behind. */
function redact(words: string, { api_key, headers }: Credentials): string {
  const values = [api_key ?? "", ...Object.values(headers)].flatMap((value) => [value.trim(), ...value.split(/\s/)]);
  // Placeholder keys such as "x" or "none" would redact ordinary words.
  return redactor(values.filter(isLongEnough))(words);
}
