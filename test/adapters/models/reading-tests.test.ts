import { expect, test } from "vitest";
import { passes, readingTest } from "../../../src/adapters/models/rerank/reading-tests.ts";
import { type Language, languagesOf } from "../../../src/lib/languages.ts";
import { words } from "../../../src/lib/words.ts";

const LANGUAGES = "Arabic Chinese French German Hindi Italian Japanese Korean Portuguese Russian Spanish Thai".split(
  " ",
);

test.each(LANGUAGES as Language[])("a model that does not read %s has no short cut through its test", (language) => {
  const { query, documents } = readingTest(language);
  expect(documents).toHaveLength(8);
  expect(new Set(languagesOf([query, ...documents]))).toEqual(new Set([language]));
  const shortCuts: ((text: string, index: number) => number)[] = [
    () => 1,
    (_, index) => index,
    (_, index) => -index,
    (text) => text.length,
    (text) => -text.length,
    (text) => words(query).filter((word) => words(text).includes(word)).length,
  ];
  expect(shortCuts.map((score) => passes(documents.map(score)))).not.toContain(true);
});
