import { describe, expect, test } from "vitest";
import { readDraft } from "../../console/definitions/yaml.ts";
import { parseDefinition } from "../../src/definitions/files/definition.ts";
import { parseSkill } from "../../src/definitions/files/skill.ts";

const read = (text) => parseDefinition(text, "application/yaml");
const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");

describe("a value in YAML", () => {
  test.each(["02134", "0x1F", "0o17", "+8613800138000", "1_000", ".inf", ".nan", "12e45678", "-007"])(
    "%s stays as it was typed, in the console too",
    (typed) => {
      const text = `tool_mocks: { find: { zip: ${typed} } }`;
      expect(read(text).value).toEqual({ tool_mocks: { find: { zip: typed } } });
      expect(readDraft(text).value).toEqual(read(text).value);
    },
  );

  test.each(["02134", "1.10", "1e3", "1234567890123456789", "null", "True", "__proto__"])(
    "the key %s stays as it was typed",
    (key) => {
      expect(Object.keys(read(`${key}: a`).value)).toEqual([key]);
    },
  );

  test.each([
    "cases:\n  - tool_mocks: { find: { version: 1.10 } }",
    "- id: a\n  input: { code: 1e3 }",
    "http:\n  query: { v: 2.0 }",
    "steps:\n  - input: [0.12345678901234567891]",
    "cases:\n  - input: Where is order #1002?",
    "id: a\nwhen: ! input.dry_run",
    "id: a\nwhen: !has(input.a) input.b",
  ])("that would change is refused with its line: %j", (text) => {
    expect(read(text).problem.message).toMatch(/line 2.*quotes/);
    expect(readDraft(text).faults).toEqual([{ line: 2, message: expect.stringContaining("quotes") }]);
  });

  test("is a number in a setting, a schema and where nothing is lost", () => {
    const text = `limits: { max_cost_usd: 0.50, max_tokens: 1e6 } # 2 limits
parameters: { properties: { input: { minimum: 1.0 } } }
metadata: [39.9, -5, 0, 0.0000001, !!float 1.10]`;
    expect(read(text).value).toEqual({
      limits: { max_cost_usd: 0.5, max_tokens: 1_000_000 },
      parameters: { properties: { input: { minimum: 1 } } },
      metadata: [39.9, -5, 0, 1e-7, 1.1],
    });
  });

  test("is text in a case's id, user and expected answer, in a skill's metadata and under YAML 1.1", () => {
    expect(read("- { id: 1.10, user: 1234567890123456789, expected: 39.90 }").value).toEqual([
      { id: "1.10", user: "1234567890123456789", expected: "39.90" },
    ]);
    const skill = "---\nmetadata: { version: 1.10 }\ntriggers: { keywords: [007, 1e3], similarity: 0.60 }\n---\n";
    expect(parseSkill(skill).value.value).toMatchObject({
      metadata: { version: "1.10" },
      triggers: { keywords: ["007", "1e3"], similarity: 0.6 },
    });
    expect(read("%YAML 1.1\n---\na: [no, 1:30, 2025-01-31]").value).toEqual({ a: ["no", "1:30", "2025-01-31"] });
  });
});

describe("aliases and keys", () => {
  test("5,000 cases share their graders", () => {
    const { value } = read(
      `- graders: &g [{ must_call: a }]\n${lines(5000, (n) => `- { input: q${n}, graders: *g }`)}`,
    );
    expect(value).toHaveLength(5001);
    expect(value[5000]).toEqual({ input: "q4999", graders: [{ must_call: "a" }] });
  });

  test("a merge yields to written keys and earlier maps, and an alias means the latest anchor", () => {
    const text = "a: &a { x: 1, y: 1 }\nb: &b { y: 2, z: 2 }\nc: { x: 3, <<: [*a, *b] }\nd: &a 4\ne: *a";
    expect(read(text).value).toMatchObject({ c: { x: 3, y: 1, z: 2 }, e: 4 });
  });

  test.each([
    ["lists that double", `a0: &a0 x\n${lines(40, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)}`, /aliases add/],
    [
      "merges that double",
      `a0: &a0 {}\n${lines(25, (n) => `a${n + 1}: &a${n + 1} { <<: [*a${n}, *a${n}] }`)}`,
      /aliases add/,
    ],
    ["a long text, repeated", `- &a ${"x".repeat(300_000)}\n${lines(99, () => "- *a")}`, /aliases add/],
    ["a map that merges itself", "&a { <<: *a }", /64 levels/],
    ["an alias with no anchor", "a: *b", /line 1.*No anchor &b/],
    ["a key given twice among many", `${lines(20_000, (n) => `k${n}: 1`)}\nk7: 2`, /line 20001.*unique/],
    ["a key given as a number and as text", '1: a\n"1": b', /line 2.*unique/],
    ["a map as a key", "a: {{name}}", /quotes/],
  ])("refused: %s", (_name, text, message) => {
    expect(read(text).problem.message).toMatch(message);
  });
});
