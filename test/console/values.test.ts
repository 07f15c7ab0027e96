import { expect, test } from "vitest";
import { compareRates, likelyRange } from "../../console/common/chance.ts";
import { count, percent, typed } from "../../console/common/format.ts";
import { merge } from "../../console/definitions/merge.ts";
import { edited, fieldOf } from "../../console/pending/fields.ts";

test("only all is 100% and only none is 0%, and a count is exact while it is short", () => {
  const shares = [1, 210 / 211, 0.99999, 0.5, 1 / 300, 1e-6, 0, null];
  expect(shares.map(percent)).toEqual(["100%", "99.5%", ">99.9%", "50%", "0.3%", "<0.1%", "0%", "–"]);
  expect([1049, 25_400].map(count)).toEqual(["1,049", "25.4K"]);
});

test.each([
  [
    '{"id": 1234567890123456789, "n": 1.2345678901234567, "s": "a \\" 1234567890123456789"}',
    { id: "1234567890123456789", n: 1.2345678901234567, s: 'a " 1234567890123456789' },
  ],
  ["[1, 2]", [1, 2]],
  ["[urgent] see [1]", "[urgent] see [1]"],
  ["{name} is late", "{name} is late"],
  ["42", "42"],
])("typed input %s keeps its meaning", (text, value) => {
  expect(typed(text)).toEqual(value);
});

test.each(['{"a": 1,}', '{"a": 1', "{a: 1}", '["a",]', '{"a": 01234567890123456789}'])(
  "faulty JSON %s is refused",
  (text) => {
    expect(() => typed(text)).toThrow(/not valid JSON/);
  },
);

test("a merge keeps each side's changes and removals, and names the fields that both changed", () => {
  const original = { a: 1, gone: 1, http: { url: "x", method: "GET" }, tools: ["one"] };
  const mine = { a: 2, http: { url: "y", method: "GET" }, tools: ["one", "two"] };
  const theirs = { a: 1, gone: 1, http: { url: "x", method: "PUT" }, tools: [], added: true };
  const both = { a: 2, http: { url: "y", method: "PUT" }, added: true };
  expect(merge(original, mine, theirs, "mine")).toEqual({
    value: { ...both, tools: ["one", "two"] },
    clashes: ["tools"],
  });
  expect(merge(original, mine, theirs, "theirs").value).toEqual({ ...both, tools: [] });
  expect(merge({ approval: false }, {}, { approval: true }, "theirs")).toEqual({
    value: { approval: true },
    clashes: ["approval"],
  });
});

test("a form gives back every value that was not edited, also where the schema lacks it or is a circle", () => {
  const schema = {
    properties: { loop: { $ref: "#/properties/loop" }, n: { type: "number" }, s: { type: "string" } },
    required: ["n"],
  };
  const args = JSON.parse(
    '{"n": 1, "s": "a\\r\\nb", "loop": null, "extra": [1], "empty": {}, "__proto__": {"x": "007"}}',
  );
  const form = fieldOf(args, schema, schema);
  expect(edited(form, {})).toEqual(args);
  expect(Object.entries(edited(form, { '["n"]': "１２.5", '["s"]': "" })).slice(0, 3)).toEqual([
    ["loop", null],
    ["n", 12.5],
    ["extra", [1]],
  ]);
  for (const text of ["", "1,200", "12 dollars", "1e999", "-1e999", "0x10"])
    expect(() => edited(form, { '["n"]': text }), text).toThrow(/n must be a number/);
  expect(() => edited(form, { '["extra"]': "[1,]" })).toThrow(/extra is not valid JSON/);
});

test("a canary's rate differs only beyond chance", () => {
  // Newcombe's worked example of Wilson's interval: 81 of 263.
  expect(likelyRange({ rate: 81 / 263, size: 263 })).toEqual({
    from: expect.closeTo(0.2553, 4),
    to: expect.closeTo(0.3662, 4),
  });
  const against = (rate, size) => compareRates({ rate: 0.9, size: 1000 }, { rate, size });
  expect([against(1, 5), against(0.8, 10), against(0.8, 500), against(1, 500), against(null, 0)]).toEqual([
    "unclear",
    "unclear",
    "lower",
    "higher",
    undefined,
  ]);
});
