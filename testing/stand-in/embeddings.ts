import { createHash } from "node:crypto";
import type { JsonObject } from "../../src/lib/json.ts";
import { toTokens, weigh } from "./tokens.ts";

const DIMENSIONS = 256;
const WORD = /\p{Script=Han}|(?:(?!\p{Script=Han})[\p{L}\p{N}])+/gu;

/** A hashed bag of words: texts are near when they share words, and meaning plays no part. */
export function embed(text: string, dimensions = DIMENSIONS): Float32Array {
  const vector = new Float32Array(dimensions);
  for (const word of text.toLowerCase().match(WORD) ?? [text]) {
    // Every word moves every dimension, so the vector's signs alone say something, as a real embedding's do.
    const bytes = createHash("shake256", { outputLength: dimensions }).update(word).digest();
    vector.set(vector.map((sum, index) => sum + bytes.readUInt8(index) - 127.5));
  }
  const length = Math.hypot(...vector);
  return vector.map((value) => value / length);
}

/** The reply to POST /embeddings, or undefined when `input` is not one or more non-empty strings. */
export function embeddingsReply(body: JsonObject): object | undefined {
  const texts = [body.input].flat();
  if (texts.length === 0 || !texts.every((text): text is string => typeof text === "string" && text !== "")) return;
  const data = texts.map((text, index) => {
    const vector = embed(text, typeof body.dimensions === "number" ? body.dimensions : DIMENSIONS);
    const embedding = body.encoding_format === "base64" ? Buffer.from(vector.buffer).toString("base64") : [...vector];
    return { object: "embedding", index, embedding };
  });
  const tokens = toTokens(weigh(texts));
  return { object: "list", model: body.model, data, usage: { prompt_tokens: tokens, total_tokens: tokens } };
}
