import { expect, test } from "vitest";
import { Document } from "../../src/adapters/tools/openapi/document.ts";
import { Schemas } from "../../src/adapters/tools/openapi/schema.ts";
import { parseDefinition } from "../../src/definitions/files/definition.ts";
import { evaluate } from "../../src/lib/cel/expression.ts";
import { parseJson } from "../../src/lib/json.ts";
import { validate } from "../../src/lib/json-schema/index.ts";

// A double rounds both to the same number.
const [ID, NEXT] = ["7351902846150283917", "7351902846150283918"];

test.each([
  [`[${ID},-${ID}, ${ID}.0]`, [ID, `-${ID}`, ID]],
  [ID, ID],
  [`{"a":\n${ID}${ID}}`, { a: ID + ID }],
  [
    "[9007199254740991,9007199254740992,1e18,0.1234567890123456]",
    [2 ** 53 - 1, `${2 ** 53}`, 1e18, 0.1234567890123456],
  ],
  [`["\\\\", ${ID}, "\\", ${ID}, ", ${ID}.5]`, ["\\", ID, `", ${ID}, `, Number(ID)]],
  [`[0${ID}]`, undefined],
  [`{ ${ID}: 1}`, undefined],
])("the JSON %s is read as %j", (text, value) => {
  expect(parseJson(text)).toEqual(value);
});

test.each([
  [{ type: "integer", minimum: 1 }, ID, undefined],
  [{ type: "integer", enum: [ID] }, ID, undefined],
  [{ oneOf: [{ type: "string" }, { type: "integer" }] }, ID, undefined],
  [{ type: "integer", enum: [ID] }, NEXT, `must be "${ID}", but is "${NEXT}"`],
  [{ type: "integer", const: ID }, NEXT, `must be "${ID}", but is "${NEXT}"`],
  [{ type: "integer", maximum: 100 }, ID, `must be at most 100, but is ${ID}`],
  [{ type: "string", maxLength: 5 }, ID, `must have at most 5 characters, but has 19: "${ID}"`],
  [{ type: "boolean" }, ID, `must be a boolean, but is "${ID}"`],
  [{ type: "integer" }, "15", 'must be an integer, but is "15"'],
])("the schema %j says of %s: %s", (schema, value, message) => {
  expect(validate(schema, value)[0]?.message).toBe(message);
});

test.each([
  [`id == ${ID} && id == '${ID}' && id in [1, ${ID}]`, true],
  [`id == ${NEXT} || id == next || id in [${NEXT}]`, false],
  [`id > 0 && id > 0.5 && id < ${NEXT} && id < next && id < longer`, true],
  ["id < '8'", true],
  [`{'next': int(id) + 1, 'literal': ${ID}}`, { next: NEXT, literal: ID }],
  ["id + 1", undefined],
  ["'15' > 0 || string(15) > id", undefined],
])("the expression %s gives %j", (source, value) => {
  expect(evaluate(source, { id: ID, next: NEXT, longer: `1${ID}` }).value).toEqual(value);
});

const inBoth = (text) => ["json", "yaml"].map((type) => parseDefinition(text.replaceAll("#", ID), type));

test.each([
  '{"parameters": {"properties": {"id": {"enum": [#], "const": #, "default": #}}}, "examples": [{"id": #}]}',
  '{"steps": [{"input": {"id": #}}], "metadata": {"maximum": #}}',
  '{"tool_mocks": {"find": #}, "cases": [{"input": {"id": #}, "expected": #, "pending": {"pay": {"id": #}}}]}',
  '{"openapi": {"document": {"x-id": #}}}',
  '{"drafts": {"tools": {"pay": {"examples": [{"id": #}]}}}}',
])("the definition %s holds the digits as text", (text) => {
  const value = JSON.parse(text.replaceAll("#", `"${ID}"`));
  expect(inBoth(text).map((parsed) => parsed.value)).toEqual([value, value]);
});

test.each(['{"http": {"body": {"default": #}}}', '{"body": {"maximum": ##}}', '{"params": {"seed": #}}'])(
  "the definition %s, whose receiver may want a number, is refused",
  (text) => {
    for (const { problem } of inBoth(text)) expect(problem.message).toMatch(/too long.*quotes/);
  },
);

test.each(["", "# YAML\n"])("an OpenAPI document keeps its choices and its bounds %j", async (lead) => {
  const text = `${lead}{"components": {"schemas": {"Id": {"type": "integer", "enum": [${ID}], "maximum": ${NEXT}}}}}`;
  const document = await Document.read([Buffer.from(text)]);
  const schema = new Schemas(document).inline({ $ref: "#/components/schemas/Id" });
  expect(schema).toEqual({ type: "integer", enum: [ID], maximum: Number(NEXT) });
});
