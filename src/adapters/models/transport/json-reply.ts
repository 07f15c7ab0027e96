import { isObject, type JsonObject, parseJson } from "../../../lib/json.ts";
import { errorIn } from "../wire/draft.ts";
import { classify, pageTitle } from "./classify.ts";
import type { Fault } from "./errors.ts";
import { readText } from "./exchange.ts";

/** Reads a reply that is one JSON object. `api` says what was expected, such as "an embeddings API". */
export async function readJsonReply(
  response: Response,
  maxBytes: number,
  api: string,
): Promise<{ reply: JsonObject } | Fault> {
  const { text, end } = await readText(response, maxBytes);
  if (end === "too_long") return { code: "reply_too_large", what: "sent a reply that is too large to hold" };
  const reply = parseJson(text);
  if (!isObject(reply)) {
    return end === "broken" || /^\s*(?:\{|$)/.test(text.slice(0, 100))
      ? { code: "stream_cut", what: "ended the connection before the reply was complete" }
      : { code: "provider_rejected", what: `did not answer as ${api}`, words: pageTitle(text) };
  }
  return errorIn(reply) ? classify(undefined, reply, response.headers) : { reply };
}
