import type { Endpoint } from "../../core/journal/endpoint.ts";
import { type Message, type Prompt, tokenUsage, type Usage } from "../../core/journal/messages.ts";
import type { Models } from "../../core/journal/pinned.ts";
import type { JsonObject } from "../../lib/json.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { estimateTokens } from "../../lib/text.ts";
import { withTimeout } from "../../lib/timers.ts";
import { promptCacheKey } from "../access/derive.ts";
import { Vault } from "../access/vault.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { missingSetting } from "../deployment/settings.ts";
import { callModel } from "./call.ts";
import { accessTo } from "./credentials.ts";
import { embed } from "./embed.ts";
import { costOf } from "./price.ts";
import { requestBody } from "./protocols.ts";
import { rerank } from "./rerank/call.ts";
import { type Reranker, reranker } from "./rerank/index.ts";

/** A search waits for its query's vector, and does better to go on with words. A batch can take its time. */
const EMBED_MS = { base: 5000, aText: 1000 };

/** For a question whose answer is JSON. */
export interface JsonForm {
  output_schema: JsonObject;
  /** Earlier answers to it, each followed by what was wrong. */
  corrections: Message[];
}

export interface HelperModels {
  /** Asks the fast model, and then each of its fallbacks, once. */
  ask(system: string, text: string, form?: JsonForm): Promise<Result<string>>;
  /** `run` gives null when the model fails. */
  embed: { model: string; run(texts: readonly string[]): Promise<Float32Array[] | null> } | null;
  rerank?: Reranker;
}

/** One billed call. */
export interface ModelUse {
  endpoint: Endpoint;
  since: number;
  usage: Usage;
  cost_usd: number | null;
}

export interface ModelSource {
  services: Deployment;
  tenant: string;
  models: Pick<Models, "fast" | "embedding" | "rerank">;
  /** By default the tenant's vault is opened when a model first names a secret. */
  vault?(): Promise<Result<Vault>>;
  signal?: AbortSignal;
  onUsage?(use: ModelUse): void;
  /** A call failed in a way that waiting may cure. */
  onOutage?(): void;
}

/** All the text of a question, to estimate its size from. */
export function wordsOf(system: string, text: string, form?: JsonForm): string {
  return [system, text, ...(form?.corrections ?? []).map((message) => message.text)].join("");
}

/** Opens the tenant's vault when it is first needed. */
export function vaultOpener({ db, settings: { keys } }: Deployment, tenant: string): () => Promise<Result<Vault>> {
  let opened: Promise<Vault> | undefined;
  return async () => {
    if (!keys.ok) return keys;
    opened ??= Vault.open(db, keys.value, tenant);
    return ok(await opened);
  };
}

export function modelsFrom(source: ModelSource): HelperModels {
  const { services, tenant, models, signal = new AbortController().signal } = source;
  const { keys } = services.settings;
  const context = { services, vault: source.vault ?? vaultOpener(services, tenant) };
  const cacheKey = promptCacheKey(keys, tenant);

  async function charge(use: Omit<ModelUse, "cost_usd">): Promise<void> {
    source.onUsage?.({ ...use, cost_usd: (await costOf(use.endpoint, use.usage, use.since))?.cost_usd ?? null });
  }

  async function askOne(endpoint: Endpoint, system: string, text: string, form?: JsonForm): Promise<Result<string>> {
    const access = await accessTo(context, endpoint);
    if (!access.ok) return access;
    const { credentials, redact } = access.value;
    const history: Message[] = [{ role: "user", text }, ...(form?.corrections ?? [])];
    const prompt: Prompt = { tools: [], system, history, output_schema: form?.output_schema, cache_key: cacheKey };
    const since = Date.now();
    const call = {
      endpoint,
      body: requestBody(prompt, endpoint),
      prompt,
      internal: true,
      credentials,
      cacheKey,
      signal,
    };
    const outcome = await callModel({ ...call, tools: [], step: 1, usedIds: new Set(), onText() {} });
    if (outcome.ok || outcome.accepted) {
      const written = outcome.ok ? outcome.reply.text : outcome.partial;
      const usage = outcome.usage ?? tokenUsage(estimateTokens(wordsOf(system, text, form)), estimateTokens(written));
      await charge({ endpoint, since, usage });
    }
    if (!outcome.ok && outcome.error.class === "retryable" && !outcome.error.no_outage) source.onOutage?.();
    if (!outcome.ok) return fail("model_failed", redact(outcome.error.message));
    if (outcome.reply.finish === "stop") return ok(services.redact(outcome.reply.text));
    return fail(
      "model_failed",
      `The reply of ${endpoint.model} was cut off. Raise params.max_tokens in the model '${endpoint.name}'.`,
    );
  }

  async function run(endpoint: Endpoint, texts: readonly string[]): Promise<Float32Array[] | null> {
    const access = await accessTo(context, endpoint);
    if (!access.ok) return null;
    const { credentials } = access.value;
    const since = Date.now();
    const outcome = await withTimeout(EMBED_MS.base + EMBED_MS.aText * (texts.length - 1), signal, (signal) =>
      embed({ endpoint, credentials, texts, signal }),
    );
    if (!outcome.ok) {
      console.warn(`Memory goes on without these embeddings: ${access.value.redact(outcome.error.message)}`);
      return null;
    }
    await charge({ endpoint, since, usage: tokenUsage(outcome.input_tokens, 0) });
    return outcome.vectors;
  }

  function rerankerAt(endpoint: Endpoint): Reranker {
    return reranker({
      tenant,
      endpoint,
      signal,
      async score(query, documents, signal) {
        const access = await accessTo(context, endpoint);
        if (!access.ok) return access;
        const since = Date.now();
        const outcome = await rerank({ endpoint, credentials: access.value.credentials, query, documents, signal });
        if (!outcome.ok) return fail("model_failed", access.value.redact(outcome.error.message));
        await charge({ endpoint, since, usage: tokenUsage(outcome.input_tokens, 0) });
        return ok(outcome.scores);
      },
    });
  }

  const { fast, embedding } = models;
  return {
    async ask(system, text, form) {
      let answer: Result<string> = missingSetting("MODEL", "It, or FAST_MODEL, names the model that writes memories.");
      for (const endpoint of fast) if (!answer.ok) answer = await askOne(endpoint, system, text, form);
      return answer;
    },
    embed: embedding && { model: embedding.model, run: (texts) => run(embedding, texts) },
    rerank: models.rerank && rerankerAt(models.rerank),
  };
}
