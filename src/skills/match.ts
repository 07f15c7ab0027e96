import type { Skill } from "../agent/definitions.ts";
import { holds, type Scope } from "../common/expression.ts";
import { words } from "../common/words.ts";

/** Scripts that are written without spaces, where a keyword may stand anywhere. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const UNSPACED_RUN = new RegExp(`${UNSPACED.source}+`, "gu");

const plain = (text: string): string => text.normalize("NFKC").toLowerCase();
const spaced = (parts: readonly string[]): string => ` ${parts.join(" ")} `;
const tokens = (text: string): string[] =>
  plain(text)
    .replace(UNSPACED_RUN, " ")
    .match(/[\p{L}\p{M}\p{N}+#]+/gu) ?? [];
/** Each word by its stem, so that "refunds" matches "refund". A stopword has none and stays as it is. */
const stems = (text: string): string => spaced(tokens(text).map((token) => words(token).join("") || token));

/** The skills whose keywords or rule match a user's message, in the order that the agent lists them. */
export function triggered(skills: readonly Skill[], message: string, scope: Scope): Skill[] {
  if (!skills.some(({ triggers }) => triggers)) return [];
  const [text, stemmed] = [plain(message), stems(message)];
  const mentions = (keyword: string): boolean =>
    UNSPACED.test(keyword) || tokens(keyword).length === 0
      ? text.includes(plain(keyword).trim())
      : stemmed.includes(stems(keyword));
  return skills.filter(
    ({ triggers }) =>
      triggers?.keywords?.some(mentions) || (triggers?.rule && holds(triggers.rule, { ...scope, message })),
  );
}

/** Both vectors have unit length. */
export function cosine(a: Float32Array, b: Float32Array): number {
  return a.reduce((sum, value, index) => sum + value * (b[index] ?? 0), 0);
}
