import { describe, expect, test } from "vitest";
import { z } from "zod";
import { checkSchema, decodeNested, validate } from "../../src/lib/json-schema/index.ts";
import { describeDetails } from "../../src/lib/result.ts";

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const complaints = (schema, value) => describeDetails(validate(schema, value));
const tagged = (kind, properties) => object({ kind: { const: kind }, ...properties }, { required: ["kind"] });
const action = { oneOf: [tagged("pay", { n: { type: "number" } }), tagged("note", { n: { type: "string" } })] };

describe("checkSchema", () => {
  test.each([
    [object({ type: { type: "string" }, $ref: true, id: { example: { id: 1, type: "dict" } } })],
    [object({ next: { $ref: "#" } })],
    [{ $ref: "#/definitions/a~1b", definitions: { "a/b": { items: [{}], additionalItems: false } } }],
    [{ $ref: "#/$defs/%E5%9C%B0", $defs: { 地: { minimum: 0, exclusiveMinimum: true } } }],
    [object({ a: { $id: "A", items: { $ref: "A" } }, b: { $ref: "#b" }, c: { $anchor: "b" } })],
    [{ dependencies: { a: ["b"], c: { required: ["d"] } }, pattern: "^[\\w-.\\_]+$" }],
  ])("accepts %j", (schema) => expect(checkSchema(schema, "p")).toEqual([]));

  test.each([
    [object({ a: { type: "dict" } }), "p.properties.a.type: must be one of string, number"],
    [object({ a: "string" }), "p.properties.a: must be a schema"],
    [object({ a: { required: true } }), "p.properties.a.required: must be a list of property names"],
    [{ enum: [] }, "p.enum: must be a list"],
    [{ minimum: "3" }, 'p.minimum: must be a number, but is "3"'],
    [{ minItems: 3, maxItems: 2 }, "no value could pass"],
    [{ $ref: "#/$defs/gone" }, "points to nothing"],
    [{ $ref: "#/constructor" }, "points to nothing"],
    [{ $ref: "https://example.com/schema.json" }, "never fetched"],
    [{ $ref: "#/components/a", components: { a: { type: "float" } } }, '"float"'],
    [{ $ref: "#" }, "never end"],
    [{ $defs: { a: { anyOf: [{ $ref: "#/$defs/b" }] }, b: { not: { $ref: "#/$defs/a" } } } }, "never end"],
    [{ $dynamicRef: "#a" }, "not supported"],
    [{ pattern: "(" }, 'p.pattern: "(" is not a usable regular expression'],
    [{ patternProperties: { "(a)\\1": {} } }, "back-reference"],
  ])("refuses %j", (schema, complaint) => {
    expect(describeDetails(checkSchema(schema, "p"))).toContain(complaint);
  });
});

describe("validate", () => {
  test.each([
    [
      object({ a: { items: object({ n: { minimum: 1 } }) } }),
      { a: [{ n: -3 }] },
      "a.0.n: must be at least 1, but is -3",
    ],
    [object({ n: { type: "integer", minimum: 5 } }), { n: 1.5 }, "n: must be an integer, but is 1.5"],
    [
      object({ 城市: { type: "string" } }, { required: ["城市"] }),
      {},
      "城市: is required, but is missing. Add a string",
    ],
    [{ required: ["toString"] }, {}, "toString: is required, but is missing. Add it"],
    [{ enum: ["a", "b"] }, "c", 'must be one of "a", "b", but is "c"'],
    [{ maxLength: 1 }, "😀😀", 'must have at most 1 characters, but has 2: "😀😀"'],
    [{ format: "date" }, "1/2/25", 'must be in the format date, such as "2025-01-31", but is "1/2/25"'],
    [
      { uniqueItems: true },
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ],
      '1: repeats item 0, {"b":2,"a":1}. Items must be unique',
    ],
    [{ anyOf: [{ type: "string" }, { type: "null" }] }, 1, "must be a string or null, but is 1"],
    [{ anyOf: [{ enum: ["a", "b"] }, { type: "null" }] }, 1, 'must be null or one of "a", "b", but is 1'],
    [{ anyOf: [{ type: "null" }, object({ a: { type: "string" } })] }, { a: 1 }, "a: must be a string, but is 1"],
    [action, { kind: "note", n: 1 }, "n: must be a string, but is 1"],
    [action, { kind: "ship" }, 'kind: must be one of "pay", "note", but is "ship"'],
    [{ minimum: 0, exclusiveMinimum: true }, 0, "must be greater than 0, but is 0"],
    [{ items: [{}], additionalItems: false }, [1, 2], "1: is not allowed. Remove it"],
    [{ dependencies: { a: ["b"] } }, { a: 1 }, 'b: is required when "a" is given, but is missing. Add it'],
    [
      object({ city: {}, days: {} }, { additionalProperties: false }),
      { ctiy: 1 },
      'ctiy: is not a known property (the nearest is "city"). Remove it, or use one of "city", "days"',
    ],
  ])("%j explains %j", (schema, value, expected) => {
    expect(complaints(schema, value)).toBe(expected);
  });

  test("clips long values and long lists of flaws", () => {
    const details = validate({ items: { type: "number" } }, Array(10_000).fill("x".repeat(5000)));
    expect(details).toHaveLength(20);
    expect(details[0].message.length).toBeLessThan(120);
  });

  test("leaves the schema as it was", () => {
    const schema = Object.freeze({ $ref: "#/$defs/a", $defs: Object.freeze({ a: Object.freeze({ type: "string" }) }) });
    expect(validate(schema, 1)).toHaveLength(1);
  });

  test("in a schema that was never saved, broken parts ask for nothing and the rest holds", () => {
    const broken = {
      a: { type: "dict" },
      b: { $ref: "#/gone" },
      c: { $ref: "#/properties/c" },
      d: { pattern: "(" },
      e: 1,
    };
    const schema = object(
      { ...broken, f: { format: "__proto__" }, n: { type: "number", nullable: true } },
      { required: 1 },
    );
    const value = { a: 1, b: 1, c: 1, d: "x", e: 1, f: "x", "\ud83d": 1 };
    expect(validate(schema, { ...value, n: null })).toEqual([]);
    expect(complaints(schema, { ...value, n: "x" })).toBe('n: must be a number or null, but is "x"');
  });

  test.each([
    [z.email(), "li.lei@example.com", "li..lei@example.com"],
    [z.iso.duration(), "P1DT2H", "P1W2D"],
    [z.hostname(), "a.example.com", "-a.example.com"],
    [z.emoji(), "😀", "a"],
    [z.string().regex(/^(?!\.)(?!.*\.\.)[\w.]+@\w+$/), "a.b@c", ".a@c"],
  ])("runs the pattern that zod emits, case %#", (type, good, bad) => {
    const { pattern } = z.toJSONSchema(type);
    expect(checkSchema({ pattern }, "")).toEqual([]);
    expect(validate({ pattern }, good)).toEqual([]);
    expect(complaints({ pattern }, bad)).toContain("must match the pattern");
  });
});

describe("validate is bounded", () => {
  const long = `${"a".repeat(50_000)}!`;

  test.each(["^(a+)+$", "^(a|a)*$", "a*a*a*a*b", "^(?=(a*)*b)", "(.*a){12}$"])("%s gives its answer", (pattern) => {
    expect(complaints({ pattern }, long)).toContain("must match the pattern");
    expect(validate({ patternProperties: { [pattern]: false } }, { [long]: 1 })).toEqual([]);
  });

  test("a pattern that is quadratic even so is stopped", () => {
    expect(complaints({ pattern: "(?=.*b)" }, long)).toContain("too much work");
  });

  test("a large value with a plain pattern passes", () => {
    expect(validate({ pattern: "^[A-Za-z0-9+/]*={0,2}$" }, "QUJD".repeat(125_000))).toEqual([]);
  });

  test("formats do not backtrack", () => {
    expect(validate({ format: "url" }, `http://${"a".repeat(100)} !`)).toHaveLength(1);
    expect(validate({ format: "email" }, long)).toHaveLength(1);
  });

  test("a schema that doubles at every reference is stopped", () => {
    const next = (n) => ({ $ref: `#/$defs/${n + 1}` });
    const $defs = Object.fromEntries(Array.from({ length: 60 }, (_, n) => [n, { allOf: [next(n), next(n)] }]));
    expect(complaints({ $ref: "#/$defs/0", $defs }, 1)).toContain("too much work");
    expect(decodeNested({ $ref: "#/$defs/0", $defs }, "1")).toBe("1");
  });

  test("many unique items pass, and deep nesting is refused", () => {
    const items = Array.from({ length: 100_000 }, (_, id) => ({ id }));
    expect(validate({ uniqueItems: true, items: object({ id: { type: "integer" } }) }, items)).toEqual([]);
    expect(complaints({}, JSON.parse("[".repeat(5000) + "]".repeat(5000)))).toContain("levels deep");
  });
});

describe("decodeNested", () => {
  const place = object({ city: { type: "string" }, days: { type: "integer" } });
  const decode = (schema, value) => decodeNested(object({ a: schema }, { $defs: { place } }), { a: value }).a;

  test.each([
    [place, '{"city":"1","days":"2"}', { city: "1", days: 2 }],
    [place, JSON.stringify('{"days":2}'), { days: 2 }],
    [{ anyOf: [{ $ref: "#/$defs/place" }, { type: "null" }] }, '{"days":"2"}', { days: 2 }],
    [{ type: "array", items: { type: "boolean" } }, '["true", false]', [true, false]],
    [{ type: ["number", "null"] }, "null", null],
    [{ type: "number" }, " -1.5e3", -1500],
    [{ enum: [1, 2] }, "2", 2],
    [{ additionalProperties: { type: "number" } }, { x: "1" }, { x: 1 }],
    [{ type: "array" }, "[1234567890123456789]", ["1234567890123456789"]],
    [action, { kind: "pay", n: "1" }, { kind: "pay", n: 1 }],
    [place, '{"city":"12345678901234567890"}', { city: "12345678901234567890" }],
  ])("%j decodes %j", (schema, value, decoded) => {
    expect(decode(schema, value)).toEqual(decoded);
  });

  test.each([
    [{ type: "string" }, '{"a":1}'],
    [{ type: ["object", "string"] }, "{}"],
    [{ anyOf: [{ type: "number" }, { type: "string" }] }, "1"],
    [{}, "1"],
    [action, { kind: "note", n: "1" }],
    [{ type: "object" }, "[1]"],
    [{ type: "object" }, '{"cut":'],
    [{ type: "integer" }, "007"],
    [{ type: "integer" }, "9007199254740993"],
    [{ type: "number" }, "1e999"],
    [{ type: "array" }, "[1e999]"],
    [{ type: "integer" }, "9007199254740994"],
    [{ type: "array" }, "[".repeat(100) + "]".repeat(100)],
  ])("%j leaves case %# alone", (schema, value) => {
    expect(decode(schema, value)).toEqual(value);
  });
});
