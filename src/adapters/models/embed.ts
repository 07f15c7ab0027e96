import { Buffer } from "node:buffer";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { ModelError } from "../../core/journal/messages.ts";
import type { Json, JsonObject } from "../../lib/json.ts";
import { estimateTokens } from "../../lib/text.ts";
import { type Credentials, type Fault, toModelError } from "./transport/errors.ts";
import { exchange, isFault } from "./transport/exchange.ts";
import { readJsonReply } from "./transport/json-reply.ts";
import { isBlank, objectsOf } from "./wire/loose.ts";
import { withParams } from "./wire/params.ts";
import { readUsage } from "./wire/usage.ts";
import { wellFormed } from "./wire/well-formed.ts";

const MAX_REPLY_BYTES = 24_000_000;

interface EmbedCall {
  endpoint: Endpoint;
  credentials: Credentials;
  texts: readonly string[];
  signal: AbortSignal;
}

interface Embedded {
  vectors: Float32Array[];
  input_tokens: number;
}

/** One unit-length vector for each text, in order. Texts go in batches of the size that the provider takes. */
export async function embed(call: EmbedCall): Promise<({ ok: true } & Embedded) | { ok: false; error: ModelError }> {
  const { endpoint, credentials, texts, signal } = call;
  const { batch, base64 } = endpoint.dialect.embedding;
  const all: Embedded = { vectors: [], input_tokens: 0 };
  for (let start = 0; start < texts.length; start += batch) {
    // Providers refuse a whole batch for one empty text.
    const input = texts.slice(start, start + batch).map((text) => (isBlank(text) ? "(empty)" : text));
    const fields: JsonObject = { model: endpoint.model, input, ...(base64 && { encoding_format: "base64" }) };
    const body = wellFormed(withParams(fields, endpoint.params));
    const result = await exchange({ endpoint, credentials, route: "/embeddings", body, signal }, (response) =>
      readVectors(response, input, all.vectors[0]?.length),
    );
    if (isFault(result)) return { ok: false, error: toModelError(result, endpoint, credentials) };
    all.vectors.push(...result.vectors);
    all.input_tokens += result.input_tokens;
  }
  return { ok: true, ...all };
}

async function readVectors(response: Response, input: readonly string[], width?: number): Promise<Embedded | Fault> {
  const read = await readJsonReply(response, MAX_REPLY_BYTES, "an embeddings API");
  if (isFault(read)) return read;
  const { reply } = read;

  // Gemini leaves out an index of 0.
  const position = ({ index }: JsonObject): number => (typeof index === "number" ? index : 0);
  const entries = objectsOf(reply.data).sort((a, b) => position(a) - position(b));
  const vectors = entries.flatMap((entry) => unitVector(entry.embedding) ?? []);
  const usable = vectors.filter((vector) => vector.length === (width ?? vectors[0]?.length)).length;
  if (usable !== input.length || entries.length !== input.length) {
    return { code: "provider_rejected", what: `sent ${usable} usable vectors for ${input.length} texts` };
  }
  const counted = readUsage(reply.usage)?.input_tokens;
  return { vectors, input_tokens: counted ?? input.reduce((sum, item) => sum + estimateTokens(item), 0) };
}

function unitVector(embedding: Json | undefined): Float32Array | undefined {
  const vector = decode(embedding);
  const length = Math.sqrt(vector?.reduce((sum, value) => sum + value * value, 0) ?? 0);
  return length > 0 && Number.isFinite(length) ? vector?.map((value) => value / length) : undefined;
}

function decode(embedding: Json | undefined): Float32Array | undefined {
  if (Array.isArray(embedding)) {
    return embedding.every((value) => typeof value === "number") ? Float32Array.from(embedding) : undefined;
  }
  if (typeof embedding !== "string") return undefined;
  // The copy starts at offset 0, which a pooled Buffer may not, and a Float32Array needs aligned memory.
  const bytes = new Uint8Array(Buffer.from(embedding, "base64"));
  return bytes.length % 4 === 0 ? new Float32Array(bytes.buffer) : undefined;
}
