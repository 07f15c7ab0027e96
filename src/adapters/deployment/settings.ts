import { unescape as percentDecode } from "node:querystring";
import { normaliseBaseUrl, routeUrl } from "../../definitions/checks/base-url.ts";
import { type Failure, fail, ok, type Result } from "../../lib/result.ts";
import type { Keyring } from "../access/seal.ts";

/** The Worker's bindings and variables. docs/reference/configuration.md describes each. */
export interface Env {
  DB: D1Database;
  TRACES_DB?: D1Database;
  /** And so on, with further numbers. */
  REINS_DB_1?: D1Database;
  TASKS: DurableObjectNamespace;
  RATE_LIMITER?: RateLimit;
  ADMIN_KEY?: string;
  SECRETS_KEY?: string;
  SECRETS_KEY_PREVIOUS?: string;
  OPENAI_API_KEY?: string;
  OPENAI_BASE_URL?: string;
  ANTHROPIC_API_KEY?: string;
  ANTHROPIC_BASE_URL?: string;
  MODEL?: string;
  FAST_MODEL?: string;
  EMBEDDING_MODEL?: string;
  RERANK_MODEL?: string;
  ALLOW_PRIVATE_URLS?: string | boolean;
  TASK_LOCATION_HINT?: string;
  DEPLOY_CHECK?: string;
  USER_MESSAGES_PER_MINUTE?: string | number;
  UPKEEP_USD_PER_DAY?: string | number;
  USER_MESSAGES_PER_DAY?: string | number;
  TRACE_RETENTION_DAYS?: string | number;
  TASK_RETENTION_DAYS?: string | number;
  OTEL_EXPORTER_OTLP_ENDPOINT?: string;
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?: string;
  OTEL_EXPORTER_OTLP_HEADERS?: string;
  OTEL_EXPORTER_OTLP_TRACES_HEADERS?: string;
  OTEL_SERVICE_NAME?: string;
  OTEL_RESOURCE_ATTRIBUTES?: string;
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT?: string | boolean;
}

export interface Telemetry {
  /** Where spans are posted. Unset, none are. */
  url: string | undefined;
  headers: Record<string, string>;
  resource: Record<string, string>;
  content: boolean;
}

export interface Provider {
  /** How the names of its settings begin. */
  prefix: "OPENAI" | "ANTHROPIC";
  baseUrl: string;
  apiKey: string | undefined;
}

export interface Settings {
  adminKey: string | undefined;
  keys: Result<Keyring>;
  provider: Provider;
  models: Record<"default" | "fast" | "embedding" | "rerank", string | undefined>;
  allowPrivate: boolean;
  /** A null `taskDays` keeps tasks until they are erased. */
  retention: { traceDays: number; taskDays: number | null };
  /** What one user may send with their tokens. */
  userMessages: { minute: number; day: number };
  /** What a tenant may spend in a day on memory outside tasks. */
  upkeepUsd: number;
  telemetry: Telemetry;
}

export const OPENAI_URL = "https://api.openai.com/v1";
export const ANTHROPIC_URL = "https://api.anthropic.com/v1";
/** The model of a deployment that has ANTHROPIC_API_KEY and no MODEL. */
export const DEFAULT_CLAUDE = "claude-sonnet-5-5";

export function missingSetting(name: string, purpose: string): Failure {
  const how = `Set it with \`npx wrangler secret put ${name}\`, or in .dev.vars for local use.`;
  return fail("missing_setting", `${name} is not set. ${purpose} ${how}`);
}

/** A value that cannot be read must never delete anything early, so it counts as unset. */
function readAmount(name: string, value: string | number | undefined, unit: string = "days"): number | null {
  const text = String(value ?? "").trim();
  if (/^\d+(?:\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  if (text) console.warn(`${name} is '${text}', and is ignored. Give a number of ${unit} above 0.`);
  return null;
}

function read(value: string | undefined): string | undefined {
  return String(value ?? "").trim() || undefined;
}

/** OpenTelemetry's `a=1,b=2`, with percent-encoded values. */
function readPairs(text: string | undefined): Record<string, string> {
  const pairs = Array.from((text ?? "").matchAll(/([^\s,=]+)\s*=([^,]*)/g));
  return Object.fromEntries(pairs.map(([, key, value = ""]) => [key, percentDecode(value.trim())]));
}

function readTelemetry(env: Env): Telemetry {
  const base = read(env.OTEL_EXPORTER_OTLP_ENDPOINT)?.replace(/\/+$/, "");
  const resource = readPairs(read(env.OTEL_RESOURCE_ATTRIBUTES));
  return {
    url: read(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) ?? (base && `${base}/v1/traces`),
    headers: readPairs(read(env.OTEL_EXPORTER_OTLP_TRACES_HEADERS) ?? read(env.OTEL_EXPORTER_OTLP_HEADERS)),
    resource: { ...resource, "service.name": read(env.OTEL_SERVICE_NAME) ?? resource["service.name"] ?? "reins" },
    content: /^(?:true|span_only|span_and_event)$/i.test(
      String(env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT),
    ),
  };
}

/** A key goes only with the address of the same prefix. */
export function readProvider(env: Partial<Env>): Provider {
  const [address, apiKey, anthropicKey] = [env.OPENAI_BASE_URL, env.OPENAI_API_KEY, env.ANTHROPIC_API_KEY].map(read);
  if (address || apiKey || !anthropicKey) {
    return { prefix: "OPENAI", baseUrl: normaliseBaseUrl(address ?? OPENAI_URL), apiKey };
  }
  // Anthropic's SDKs take this setting without the version.
  const base = normaliseBaseUrl(read(env.ANTHROPIC_BASE_URL) ?? ANTHROPIC_URL);
  const baseUrl = /\/v1(?:\/messages)?(?:$|\?)/.test(base) ? base : routeUrl(base, "/v1");
  return { prefix: "ANTHROPIC", baseUrl, apiKey: anthropicKey };
}

export function readSettings(env: Env): Settings {
  const provider = readProvider(env);
  const model = read(env.MODEL) ?? (provider.prefix === "ANTHROPIC" ? DEFAULT_CLAUDE : undefined);
  const [secretsKey, previousKey] = [env.SECRETS_KEY ?? "", env.SECRETS_KEY_PREVIOUS || undefined];
  return {
    adminKey: read(env.ADMIN_KEY),
    keys:
      secretsKey.length >= 32
        ? ok([secretsKey, previousKey === secretsKey ? undefined : previousKey])
        : secretsKey
          ? fail(
              "missing_setting",
              `SECRETS_KEY has ${secretsKey.length} characters, and needs 32 or more. Set a longer one.`,
            )
          : missingSetting("SECRETS_KEY", "It must be 32 or more characters, and protects secrets and signatures."),
    provider,
    models: {
      default: model,
      fast: read(env.FAST_MODEL),
      embedding: read(env.EMBEDDING_MODEL),
      rerank: read(env.RERANK_MODEL),
    },
    allowPrivate: String(env.ALLOW_PRIVATE_URLS) === "true",
    retention: {
      traceDays: readAmount("TRACE_RETENTION_DAYS", env.TRACE_RETENTION_DAYS) ?? 30,
      taskDays: readAmount("TASK_RETENTION_DAYS", env.TASK_RETENTION_DAYS),
    },
    userMessages: {
      minute: readAmount("USER_MESSAGES_PER_MINUTE", env.USER_MESSAGES_PER_MINUTE, "messages") ?? 20,
      day: readAmount("USER_MESSAGES_PER_DAY", env.USER_MESSAGES_PER_DAY, "messages") ?? 500,
    },
    upkeepUsd: readAmount("UPKEEP_USD_PER_DAY", env.UPKEEP_USD_PER_DAY, "dollars") ?? 10,
    telemetry: readTelemetry(env),
  };
}
