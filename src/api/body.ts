import { type Json, nestsTooDeep, parseExact } from "../common/json.ts";
import { messageOf } from "../common/result.ts";
import { parseYaml, tooDeep } from "../common/yaml.ts";
import { ApiError, must } from "./errors.ts";

const MB = 1024 * 1024;
export const MAX_BODY_BYTES = 5 * MB;

async function readBytes(request: Request, limit: number): Promise<Uint8Array> {
  const tooLarge = (): ApiError =>
    new ApiError(
      "body_too_large",
      `The body is over this route's limit of ${limit / MB} MB. Send less, or give large files by URL.`,
    );
  if (Number(request.headers.get("Content-Length")) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.byteLength;
    if (size > limit) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** UTF-8, or what a byte order mark or the Content-Type says. Bytes that do not fit are refused, never replaced. */
export async function readText(request: Request, limit: number): Promise<string> {
  const bytes = await readBytes(request, limit);
  const mark = Buffer.from(bytes.subarray(0, 3)).toString("hex");
  const marked = mark.startsWith("fffe")
    ? "utf-16le"
    : mark.startsWith("feff")
      ? "utf-16be"
      : mark === "efbbbf"
        ? "utf-8"
        : undefined;
  const charset = marked ?? /charset="?([\w-]+)/i.exec(request.headers.get("Content-Type") ?? "")?.[1] ?? "utf-8";
  try {
    return new TextDecoder(charset, { fatal: true, ignoreBOM: false }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new ApiError(
      "invalid_encoding",
      `The body is not valid ${charset}. Save it as UTF-8, or name its charset in Content-Type.`,
    );
  }
}

/** `exact` keeps the digits of an integer too large for a double, as a string. */
export function readJson(text: string, exact: boolean): Json {
  if (!text.trim()) return {};
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch (error) {
    // The parser may quote the body, and the body may hold a secret.
    const why = messageOf(error).replace(
      /^(Unexpected token '.+?'), .*|^".*/s,
      (_all, start?: string) => start ?? "Unexpected text",
    );
    const hint = /^\s*[{[]/.test(text)
      ? "Check its quotes and commas."
      : "For a definition in YAML, send Content-Type: application/yaml.";
    throw new ApiError("invalid_json", `The body is not valid JSON: ${why}. ${hint}`);
  }
  if (nestsTooDeep(value)) must(tooDeep());
  return exact && /\d{16}/.test(text) ? (parseExact(text) ?? value) : value;
}

export function readDefinition(text: string, contentType: string): Json {
  return /ya?ml/i.test(contentType) ? must(parseYaml(text)) : readJson(text, false);
}
