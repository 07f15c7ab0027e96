import { describe, expect, test } from "vitest";
import { checkExpression, checkRule, evaluate, holds } from "../../src/lib/cel/expression.ts";

const scope = {
  args: {
    n: 3,
    i: 1,
    price: 2.5,
    mixed: [1, "a", null],
    tags: ["x", "y"],
    name: "李雷",
    day: "2025-01-31",
    none: null,
  },
  user: "u1",
};
const failureOf = (source, given = scope) => evaluate(source, given).problem?.message;

describe("evaluate", () => {
  test.each([
    ["args.n * 2", 6],
    ["args.n % 2", 1],
    ["args.n / 2", 1.5],
    ["7 / 2", 3],
    ["1 - args.price", -1.5],
    ["args.n == 3 && args.n != 4 && double(args.n) == 3", true],
    ["args.n in [1, 2]", false],
    ["args.n in ['a', 3]", true],
    ["'a' in args.mixed", true],
    ["'n' in args && !('toString' in args)", true],
    ["args.tags[args.i]", "y"],
    ["args.tags[args.n - 3]", "x"],
    ["size(args.tags) * args.n", 6],
    ["string(args.n)", "3"],
    ["args.name.substring(args.i)", "雷"],
    ["args.mixed == [1, 'a', null]", true],
    ["{'a': args.n} == {'a': 3}", true],
    ["{'a': 1, 'b': ['x', 2.5], 'c': args.?absent}", { a: 1, b: ["x", 2.5] }],
    ["args.tags + [1]", ["x", "y", 1]],
    ["args.n > 2 ? 'many' : null", "many"],
    ["args.?page.?size.orValue(20)", 20],
    ["args.?page", null],
    ["has(args.page) && args.page > 1", false],
    ["[1, 2].map(x, x * args.price).sum()", 7.5],
    ["cel.bind(twice, args.n * 2, twice + twice)", 12],
    ["args.name.matches(r'^[\\u4e00-\\u9fa5]+$')", true],
    ["matches(user, '(?i)^U\\\\d$')", true],
    ["timestamp(args.day) + duration('36h')", "2025-02-01T12:00:00Z"],
    ["timestamp('2025-01-31T08:00:00+08:00') == timestamp(args.day)", true],
    ["timestamp(args.day) - timestamp('2025-02-01')", "-86400s"],
    ["timestamp(args.day).getHours('Asia/Shanghai')", 8],
    ["'$' + string(args.price)", "$2.5"],
    ["string(timestamp(args.n))", "1970-01-01T00:00:03Z"],
  ])("%s gives %j", (source, value) => {
    expect(evaluate(source, scope)).toEqual({ ok: true, value });
  });

  test.each([
    ["args.absent + 1", "No such key: absent"],
    ["args.n / 0", "division by zero"],
    ["'a' + args.n", "string + double"],
    ["args.n.matches('a')", "'matches(double, string)'"],
    ["args.name.matches(args.name + '(?=a)')", "RE2"],
    ["timestamp('2025-02-30')", "is not a date"],
    ["timestamp('2025-01-31T09:00:00')", "is not a date"],
    ["args.name.substring(args.price)", "2.5 is not a whole number"],
    ["'a' in args.name", "use contains()"],
    ["args.tags.sum()", "list of numbers"],
    ["args.n ? 1 : 2", "true or false"],
    ["b'ab'", "JSON cannot hold"],
    ["args.toString", "No such key"],
    ["args.n +", "not a valid expression"],
    ["args.n\u00a0> 1", "special space"],
    ["args.n\u3000> 1", "special space"],
  ])("%s fails with the cause", (source, cause) => {
    expect(failureOf(source)).toContain(cause);
  });

  test("a member named constructor or __proto__ hides nothing from a rule", () => {
    const args = JSON.parse('{"options": {"constructor": "x", "force": true}, "__proto__": {"a": 1}}');
    expect(holds("args.?options.?force.orValue(false)", { args })).toBe(true);
    expect(holds("has(args.options.force) && args.options.constructor == 'x'", { args })).toBe(true);
    expect(JSON.stringify(evaluate("args", { args }).value)).toBe(JSON.stringify(args));
  });
});

describe("bounds", () => {
  const list = Array.from({ length: 20_000 }, (_, index) => index);

  test("one pass over a large list works", () => {
    expect(holds("list_.all(x, x >= 0 && x * 2 < 40000)", { list_: list })).toBe(true);
  });

  test.each([
    "a.all(x, a.all(y, x + y >= 0))",
    "a.all(x, x in a)",
    "a.map(x, a)",
    "a.all(x, !'b'.matches('(a{30}){30}' + string(x)))",
    "a.all(x, timestamp(x).getHours('Asia/Shanghai') >= 0)",
    "a.all(x, a.exists(y, y.absent))",
    "a.all(x, a.exists(y, y < 0) || true)",
    "a.all(x, !text.contains(string(x)))",
  ])("%s stops instead of running on", (source) => {
    expect(failureOf(source, { a: list, text: "a".repeat(1_000_000) })).toContain("too much work");
  });

  test("a string that doubles again and again stops", () => {
    const source = `cel.bind(s, 'aaaa', ${"cel.bind(s, s + s, ".repeat(40)}size(s)${")".repeat(41)}`;
    expect(failureOf(source)).toContain("too much work");
  });

  test("a pattern that would backtrack for ever gives its answer", () => {
    expect(holds("text.matches('^(a+)+$')", { text: `${"a".repeat(100_000)}!` })).toBe(false);
  });

  test("a long run of digits is not a duration", () => {
    expect(failureOf("duration(text)", { text: "1".repeat(100_000) })).toContain("not a duration");
  });
});

describe("checks", () => {
  test("loop variables and type names are not unknown variables", () => {
    expect(checkRule("args.tags.all(tag, type(tag) == string) && cel.bind(x, 1, x > 0)", ["args"])).toBeNull();
  });

  test.each([
    ["arg.n > 1", 'unknown variable "arg". Available here: args, user'],
    ["args.tags.all(tag, true) && tag == 1", 'unknown variable "tag"'],
    ["has(facts.x)", 'unknown variable "facts"'],
    ["secrets.KEY + 'x'", "stands alone"],
    ["args.name.matches('(a)\\\\1')", "RE2"],
    ["args.name.shout()", "shout"],
    ["size(args) == '3'", "never equals"],
    [`${"(".repeat(2000)}1${")".repeat(2000)}`, "not a valid expression"],
    ["1 + ".repeat(5000), "may have 10000"],
  ])("checkExpression refuses case %#", (source, complaint) => {
    expect(checkExpression(source, ["args", "user"])).toContain(complaint);
  });

  test.each(["size(args)", "'yes'", "args.n * 2", "args.a + args.b", "[true]", "args.?ok", "args.a ? 1 : 2"])(
    "%s can never be a rule",
    (source) => {
      expect(checkExpression(source, ["args"])).toBeNull();
      expect(checkRule(source, ["args"])).toContain("true or false");
    },
  );

  test("a rule written as a template is told that rules are bare", () => {
    expect(checkRule("${args.n > 0}", ["args"])).toContain("rules are bare");
    expect(checkRule("${args.n} > 0", ["args"])).toContain("rules are bare");
    expect(checkRule("args.text.contains('${')", ["args"])).toBeNull();
  });

  test.each(["args.absent > 1", "args.n", "args.", "args.none"])("holds gives null for %s", (rule) => {
    expect(holds(rule, scope)).toBeNull();
  });
});
