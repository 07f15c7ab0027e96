// Tells a few widely used languages apart, in texts as short as one line.

/** A script stands for the language that is most written in it. Japanese comes first, since it also has Han. */
const SCRIPTS = {
  Japanese: /[\p{sc=Hira}\p{sc=Kana}]/u,
  Korean: /\p{sc=Hang}/u,
  Chinese: /\p{sc=Hani}/u,
  Russian: /\p{sc=Cyrl}/u,
  Arabic: /\p{sc=Arab}/u,
  Hindi: /\p{sc=Deva}/u,
  Thai: /\p{sc=Thai}/u,
};

/** Frequent words that few other languages have. */
const COMMON_WORDS = {
  English: "the and you your with that this what which who when where how does did have has it from are not she his",
  Spanish: "el los las y qué cómo dónde cuál cuándo del una es por pero muy hay tiene puedo con",
  Portuguese: "não uma você são é ao dos com meu minha onde qual foi tem em muito",
  French: "le les des est et une vous pas pour dans avec quel quelle où sur du au mon",
  Italian: "il gli che di è non per della nel sono mio quale dove cosa una con",
  German: "der das und ist nicht ein eine ich mit für auf wie wo sie zu von mein meine",
};

type Latin = keyof typeof COMMON_WORDS;
export type Language = keyof typeof SCRIPTS | Latin;

/** Running text in one of these languages has far more of its common words than this. */
const MIN_SHARE = 0.05;
/** Fewer words than this may have no common word by chance. */
const FEW_WORDS = 30;

function latinWords(text: string): string[] {
  return text.toLowerCase().match(/\p{sc=Latin}+/gu) ?? [];
}

/** `usual` wins a tie. */
function byCommonWords(words: readonly string[], usual: Latin | null): Latin | null {
  const count = (language: Latin): number => {
    const common = COMMON_WORDS[language].split(" ");
    return words.filter((word) => common.includes(word)).length + (language === usual ? 0.5 : 0);
  };
  const counts = (Object.keys(COMMON_WORDS) as Latin[]).map((language) => ({ language, found: count(language) }));
  const best = counts.reduce((best, next) => (next.found > best.found ? next : best));
  return best.found > words.length * MIN_SHARE ? best.language : usual;
}

/** Undefined for Latin. Chinese often holds Latin names, so one letter of another script counts as much as a word. */
function byScript(text: string): Language | null | undefined {
  const letters = text.match(/[\p{L}--\p{sc=Latin}--\p{sc=Common}]/gv)?.join("") ?? "";
  if (letters.length === 0 || letters.length < latinWords(text).length) return undefined;
  return (Object.keys(SCRIPTS) as (keyof typeof SCRIPTS)[]).find((name) => SCRIPTS[name].test(letters)) ?? null;
}

/** The language of each text, or null for an unknown one. A text that gives no sign takes that of the others. */
export function languagesOf(texts: readonly string[]): (Language | null)[] {
  const scripts = texts.map(byScript);
  const words = texts.map((text, index) => (scripts[index] === undefined ? latinWords(text) : []));
  const all = words.flat();
  const isTerse = all.length < FEW_WORDS && all.every((word) => /^[a-z]+$/.test(word));
  const usual = byCommonWords(all, isTerse ? "English" : null);
  return scripts.map((script, index) => (script === undefined ? byCommonWords(words[index] ?? [], usual) : script));
}
