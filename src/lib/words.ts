import { stemmer } from "stemmer";
import { sliceText } from "./text.ts";

/** "May", "will" and "us" are missing on purpose: they are also a month, a name and a country. */
const STOPWORDS = new Set(
  `a an the this that these those some any such each both other own same
  i me my mine myself we our ours you your yours yourself he him his himself she her hers herself it its itself
  they them their theirs themselves what which who whom whose when where why how there here
  am is are was were be been being have has had having do does did doing can could shall should would might must
  and or but nor so if then than because as while until not no
  of at by for with about into through during to from in on up out off over under again also too very just only`.split(
    /\s+/,
  ),
);

/** Scripts that put no space between words. Hangul does, but attaches its particles to the word. */
export const UNSPACED =
  "\\p{scx=Hani}\\p{scx=Hira}\\p{scx=Kana}\\p{scx=Hang}\\p{sc=Thai}\\p{sc=Laoo}\\p{sc=Khmr}\\p{sc=Mymr}";
const STARTS_UNSPACED = new RegExp(`^[${UNSPACED}]`, "v");
const PLAIN_WORD = /^[A-Za-z][a-z]*$/;
const RUNS = new RegExp(`[[\\p{L}\\p{N}]&&[${UNSPACED}]]+|[[\\p{L}\\p{N}]--[${UNSPACED}]]+`, "gv");
const CAMEL_HUMP = /(?<=[\p{Ll}\p{N}])(?=\p{Lu}\p{L})|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
const CONTRACTION = /\b[a-z]{1,6}n['’]t\b|(?<=\p{L})['’](?:s|d|m|re|ve|ll)(?!\p{L})/giu;

/** Latin letters that Unicode does not decompose. */
const FOLDED: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", đ: "d", ð: "d", ł: "l", ı: "i", þ: "th" };
const MAX_TERM_CHARS = 64;

/** Combining marks are removed without leaving a gap, so that a Hindi or Arabic word stays one term. */
function normalise(text: string): string {
  return text
    .normalize("NFKC")
    .replace(/(?!\p{ASCII})\p{sc=Latin}/gu, (letter) => letter.normalize("NFD"))
    .replace(/[\p{M}\u00ad\u200c\u200d]/gu, "")
    .replace(CONTRACTION, "");
}

function termOf(word: string): string | undefined {
  const folded = word.toLowerCase().replace(/[ßæœøđðłıþ]/g, (letter) => FOLDED[letter] ?? letter);
  const lower = sliceText(folded, 0, MAX_TERM_CHARS);
  if (STOPWORDS.has(lower)) return undefined;
  return /^[a-z]+$/.test(lower) ? stemmer(lower) : lower;
}

/** The whole word is kept beside its parts, so that "github" finds "GitHub". */
function termsOfRun(run: string): string[] {
  if (run.length <= MAX_TERM_CHARS && PLAIN_WORD.test(run)) {
    const lower = run.toLowerCase();
    return STOPWORDS.has(lower) ? [] : [stemmer(lower)];
  }
  const parts = run.split(CAMEL_HUMP);
  return (parts.length > 1 ? [...parts, run] : parts).flatMap((word) => termOf(word) ?? []);
}

/** Search terms for any language, in order and with repeats. Each holds only letters and digits. */
export function words(text: string): string[] {
  const terms: string[] = [];
  const seen = new Map<string, string[]>();
  // Every task's text comes through here, and Unicode's classes cost several times what ASCII's do.
  const isAscii = !/\P{ASCII}/u.test(text);
  const runs = isAscii
    ? (text.includes("'") ? text.replace(CONTRACTION, "") : text).match(/[a-z\d]+/gi)
    : normalise(text).match(RUNS);
  for (const run of runs ?? []) {
    if (!isAscii && STARTS_UNSPACED.test(run)) {
      let previous = "";
      for (const char of run) {
        if (previous) terms.push(previous + char);
        terms.push(char);
        previous = char;
      }
      continue;
    }
    const own = seen.get(run) ?? termsOfRun(run);
    seen.set(run, own);
    for (const term of own) terms.push(term);
  }
  return terms;
}

const SATURATION = 1.2;
const LENGTH_WEIGHT = 0.75;

/** The items that share a term with the query, best first by BM25. Ties keep their order. */
export function rank<T>(query: string, items: readonly T[], textOf: (item: T) => string): T[] {
  const wanted = new Set(words(query));
  if (wanted.size === 0) return [];
  const holders = new Map<string, number>();
  const documents = items.map((item) => {
    const terms = words(textOf(item));
    const counts = new Map<string, number>();
    for (const term of terms) if (wanted.has(term)) counts.set(term, (counts.get(term) ?? 0) + 1);
    for (const term of counts.keys()) holders.set(term, (holders.get(term) ?? 0) + 1);
    return { item, counts, length: terms.length };
  });
  const meanLength = documents.reduce((total, { length }) => total + length, 0) / documents.length;
  return documents
    .filter(({ counts }) => counts.size > 0)
    .map(({ item, counts, length }) => {
      const damping = SATURATION * (1 - LENGTH_WEIGHT + (LENGTH_WEIGHT * length) / meanLength);
      let score = 0;
      for (const [term, count] of counts) {
        const rarity = Math.log((items.length + 1) / ((holders.get(term) ?? 0) + 0.5));
        score += (rarity * count) / (count + damping);
      }
      return { item, score };
    })
    .sort((a, b) => b.score - a.score)
    .map(({ item }) => item);
}
