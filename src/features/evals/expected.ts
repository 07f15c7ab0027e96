// Whether an output is the answer that a case expects.
import {
  DIGITS,
  HAN_SCALE,
  SCALE,
  valueOfChinese,
  valueOfDigits,
  valueOfEnglish,
} from "../../core/provenance/numerals.ts";
import { asText, isSameJson, type Json, parseExact } from "../../lib/json.ts";
import { UNSPACED } from "../../lib/words.ts";

const LETTER = String.raw`[[\p{L}\p{M}\p{N}]--[${UNSPACED}]]`;
const TOKEN = [
  // A date, a time, a version, a fraction, or a code with a leading zero.
  String.raw`\d+(?:[.:\/\-]\d+){2,8}|\d+[:\/]\d+|0\d+`,
  String.raw`(?<sign>(?<!${LETTER}|[%\-])-)?(?<digits>${DIGITS}|(?<!${LETTER}|\.)\.\d+)(?: (?<english>${SCALE})|(?<chinese>${HAN_SCALE}{1,2}))?`,
  // "non-refundable" and "can't" are one word each.
  String.raw`${LETTER}{1,200}(?:(?:-(?=\p{L})|'(?=t\b))${LETTER}{1,200}){0,8}`,
  // One character of a script without spaces, or a mark other than Markdown's emphasis.
  "[^\\s*`]",
].join("|");
/** Made on first use, since its sets of letters take milliseconds to build. */
let token: RegExp | undefined;

function tokenOf({ 0: written, groups: { sign = "", digits, english, chinese } = {} }: RegExpExecArray): string {
  if (digits === undefined) return written;
  if (english) return `=${sign}${valueOfEnglish(`${digits} ${english}`)}`;
  return `=${sign}${chinese ? valueOfChinese(digits + chinese) : valueOfDigits(digits)}`;
}

/** The tokens, each between spaces, so that a match cannot begin or end inside one. A number is spelt by its value. */
function spelled(text: string): string {
  const plain = text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\u2010-\u2013\u2212]/g, "-")
    .replaceAll("’", "'")
    .replace(/(?<![a-z\d])-(\p{Sc})/gu, "$1-");
  token ??= new RegExp(TOKEN, "gv");
  return ` ${Array.from(plain.matchAll(token), tokenOf).join(" ")} `;
}

/** Its texts and numbers, without the keys of its objects. */
function leavesOf(value: Json): Json[] {
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

/** YAML makes a number of `expected: 30` and a spreadsheet makes a text, and both must find it in an answer. */
export function isExpected(output: Json, expected: Json): boolean {
  const isText = typeof expected === "string";
  if (isSameJson(output, expected) || (isText && isSameJson(output, parseExact(expected)))) return true;
  if (typeof expected === "object" || (!isText && typeof output !== "string")) return false;
  const wanted = spelled(asText(expected));
  return leavesOf(output).some((leaf) => spelled(asText(leaf)).includes(wanted));
}
