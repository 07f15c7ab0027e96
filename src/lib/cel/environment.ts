import { type ASTNode, Environment, evaluate } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import { Fuel } from "../fuel.ts";
import { memo } from "../memo.ts";
import { messageOf } from "../result.ts";
import { preview } from "../text.ts";
import { asNumber, CHARS_PER_UNIT, entriesOf, equal, fromJson, hasKey, rfc3339, seconds } from "./values.ts";

const MAX_PATTERN_CHARS = 2000;
const ERROR_COST = 200;
const COMPILE_COST = 25;
const TIMESTAMP = "google.protobuf.Timestamp";
const DURATION = "google.protobuf.Duration";

/** Evaluation is synchronous, so one meter serves the whole isolate. */
let fuel = new Fuel(0);
/** The patterns whose compilation this evaluation has already been charged fuel for. */
const paidFor = new Map<string, RE2JS>();

export function withFuel<T>(tank: Fuel, work: () => T): T {
  fuel = tank;
  try {
    // A loop reports the first error that it met, but running out of fuel is the one that matters.
    return attempt(work);
  } finally {
    paidFor.clear();
  }
}

/** Throws, with the reason, when RE2 cannot run the pattern. */
export const compilePattern: (pattern: string) => RE2JS = memo(32, (pattern) => {
  if (pattern.length > MAX_PATTERN_CHARS) throw new Error(`a pattern may have ${MAX_PATTERN_CHARS} characters at most`);
  try {
    // RE2 has no \uXXXX, which is how most people write a range of Chinese characters.
    return RE2JS.compile(pattern.includes("\\u") ? RE2JS.translateRegExp(pattern) : pattern);
  } catch (error) {
    throw new Error(
      `the pattern "${preview(pattern, 80)}" is not supported (${preview(messageOf(error), 160)}). ` +
        "Use RE2 syntax, which has no look-arounds or back-references",
    );
  }
});

function matches(text: string, pattern: string): boolean {
  let compiled = paidFor.get(pattern);
  if (!compiled) {
    fuel.spend(COMPILE_COST * pattern.length);
    compiled = compilePattern(pattern);
    fuel.spend(COMPILE_COST * compiled.programSize());
    paidFor.set(pattern, compiled);
  }
  fuel.spend((compiled.programSize() * (text.length + 1)) / CHARS_PER_UNIT);
  return compiled.test(text);
}

/** Spends fuel by the operand's size. `each` is charged in advance for every item of a loop, or once for a timestamp. */
function use(value: unknown, each: bigint): unknown {
  if (typeof value === "string" || value instanceof Uint8Array) fuel.spend(value.length / CHARS_PER_UNIT);
  else if (Array.isArray(value)) fuel.spend(value.length * (Number(each) || 1 / 4));
  else if (value instanceof Date) fuel.spend(Number(each));
  else fuel.spend((entriesOf(value)?.length ?? 0) * (Number(each) + 1));
  return value;
}

/** Loops, `&&` and `||` carry on after an error, and making one costs far more than an operation. */
function attempt<T>(operand: () => T): T {
  fuel.spend(0);
  try {
    return operand();
  } catch (error) {
    fuel.spend(ERROR_COST);
    throw error;
  }
}

function contains(item: unknown, collection: unknown): boolean {
  if (Array.isArray(collection)) return collection.some((member) => equal(item, member, fuel));
  const found = hasKey(collection, item);
  if (found === undefined) throw new Error("`in` needs a list or a map on its right; for text, use contains()");
  return found;
}

/** What the library hands to a macro's hooks. */
interface Type {
  name: string;
}
interface Checker {
  check(node: ASTNode, context: unknown): Type;
  getType(name: string): Type;
}
interface Evaluator {
  run(node: ASTNode, context: unknown): unknown;
}

/** A helper that takes values of any type. As a macro it skips overload resolution and can leave arguments unrun. */
function helper(
  environment: Environment,
  signature: string,
  typeOf: (...types: string[]) => string,
  run: (argument: (index: number) => unknown) => unknown,
): void {
  environment.registerFunction(`${signature}: dyn`, ({ args }: { args: ASTNode[] }) => ({
    async: false,
    typeCheck(checker: Checker, _macro: unknown, context: unknown): Type {
      const types = args.map((arg) => checker.check(arg, context));
      const name = typeOf(...types.map((type) => type.name));
      return types.find((type) => type.name === name) ?? checker.getType(name);
    },
    evaluate: (evaluator: Evaluator, _macro: unknown, context: unknown): unknown =>
      run((index) => evaluator.run(args[index] as ASTNode, context)),
  }));
}

function comparison(left: string, right: string): string {
  const [a, b] = [left, right].map((name) => name.replace(/^(int|uint|double)$/, "number").replace(/<.*/, ""));
  if (a === b || [a, b].some((name) => name === "dyn" || name === "null")) return "bool";
  throw new Error(`a value of type ${left} never equals one of type ${right}`);
}

function condition(value: unknown): boolean {
  if (typeof value !== "boolean") throw new Error("the condition before `?` must be true or false");
  return value;
}

/**
 * The latest of the `calls` to this tool that succeeded with at least these arguments. A client's results are not trusted.
 * If there is none but one may have succeeded, neither yes nor no would be true.
 */
function latestCall(calls: unknown, tool: unknown, wanted: unknown): { result: unknown } | undefined {
  const given = entriesOf(wanted);
  if (!Array.isArray(calls) || typeof tool !== "string" || !given)
    throw new Error("has_result and result_of take a tool's name, and then a map of its arguments");
  fuel.spend(calls.length);
  const latest = (outcome: string): { result: unknown } | undefined =>
    calls.findLast((call) => {
      if (call.tool !== tool || call.outcome !== outcome || call.client) return false;
      const args = new Map(entriesOf(call.args));
      return given.every(([key, value]) => equal(args.get(key), value, fuel));
    });
  const found = latest("ok");
  if (!found && latest("unknown")) throw new Error(`it is not known whether a call of ${tool} took effect`);
  return found;
}

function resultOf(calls: unknown, tool: unknown, wanted: unknown): unknown {
  const call = latestCall(calls, tool, wanted);
  if (!call) throw new Error(`no call of ${tool} with those arguments has succeeded`);
  return call.result;
}

function readFile(files: unknown, path: unknown): unknown {
  const { read } = files as { read?: unknown };
  if (typeof read !== "function" || typeof path !== "string") throw new Error("file takes one path, as text");
  return fromJson(read(path));
}

function registerHelpers(environment: Environment): void {
  helper(
    environment,
    "_try(ast)",
    (type) => type,
    (arg) => attempt(() => arg(0)),
  );
  helper(
    environment,
    "_use(ast, ast)",
    (type) => type,
    (arg) => use(arg(0), arg(1) as bigint),
  );
  helper(
    environment,
    "_number(ast)",
    (type) => type,
    (arg) => asNumber(arg(0)),
  );
  helper(
    environment,
    "_has_result(ast, ast, ast)",
    () => "bool",
    (arg) => latestCall(arg(0), arg(1), arg(2)) !== undefined,
  );
  helper(
    environment,
    "_result_of(ast, ast, ast)",
    () => "dyn",
    (arg) => resultOf(arg(0), arg(1), arg(2)),
  );
  helper(
    environment,
    "_file(ast, ast)",
    () => "dyn",
    (arg) => readFile(arg(0), arg(1)),
  );
  helper(environment, "_equal(ast, ast)", comparison, (arg) => equal(arg(0), arg(1), fuel));
  helper(
    environment,
    "_in(ast, ast)",
    () => "bool",
    (arg) => contains(arg(0), arg(1)),
  );
  helper(
    environment,
    "_either(ast, ast, ast)",
    (_condition, yes, no) => (yes === no ? yes : "dyn"),
    (arg) => arg(condition(arg(0)) ? 1 : 2),
  );
}

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
};

function whole(value: number | bigint): bigint {
  if (typeof value === "number" && !Number.isInteger(value)) throw new Error(`${value} is not a whole number`);
  return BigInt(value);
}

/** Every JSON number is a double and every plain literal an int, which CEL by itself refuses to mix. */
function registerNumbers(environment: Environment): void {
  for (const [operator, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (a: number | bigint, b: number | bigint): number => apply(Number(a), Number(b));
    environment.registerOperator(`double ${operator} int: double`, mixed);
    environment.registerOperator(`int ${operator} double: double`, mixed);
    if (operator === "%") environment.registerOperator("double % double: double", mixed);
  }
  for (const types of ["double", "double, double", "int, double", "double, int"]) {
    environment.registerFunction(`string.substring(${types}): string`, (text: string, ...ends: number[]) =>
      evaluate(`text.substring(${ends.map(whole).join(", ")})`, { text }),
    );
  }
  environment.registerFunction("list.sum(): double", (items: unknown[]) =>
    items.reduce((total: number, item) => {
      if (typeof item !== "number" && typeof item !== "bigint") throw new Error("sum() needs a list of numbers");
      return total + Number(item);
    }, 0),
  );
}

function parseTime(text: string): Date {
  const day = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/i.exec(text)?.[1];
  const time = new Date(day ? text : Number.NaN);
  // Date would read February 30 as a day in March.
  if (day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day)) return time;
  throw new Error(`"${preview(text, 60)}" is not a date such as 2025-01-31 or a time such as 2025-01-31T09:00:00Z`);
}

function registerTimes(environment: Environment): void {
  const fromEpoch = (value: number | bigint): Date => new Date(Number(value) * 1000);
  environment
    .registerFunction(`_timestamp(string): ${TIMESTAMP}`, parseTime)
    .registerFunction(`_timestamp(int): ${TIMESTAMP}`, fromEpoch)
    .registerFunction(`_timestamp(double): ${TIMESTAMP}`, fromEpoch)
    .registerFunction(`int(${TIMESTAMP}): int`, (time: Date) => BigInt(Math.floor(time.getTime() / 1000)))
    .registerFunction(`string(${TIMESTAMP}): string`, rfc3339)
    .registerFunction(`string(${DURATION}): string`, seconds)
    // The library's parser takes cubic time on a long run of digits.
    .registerFunction(`_duration(string): ${DURATION}`, (text: string) => {
      if (text.length > 40) throw new Error(`"${preview(text, 40)}" is not a duration such as 1h30m`);
      return evaluate("duration(text)", { text });
    });
}

let shared: Environment | undefined;

/** Built on first use, so that a request with no expression in it pays nothing. */
export function celEnvironment(): Environment {
  if (shared) return shared;
  shared = new Environment({
    unlistedVariablesAreDyn: true,
    homogeneousAggregateLiterals: false,
    enableOptionalTypes: true,
    limits: { maxDepth: 500 },
  }).registerFunction("_matches(string, string): bool", matches);
  registerHelpers(shared);
  registerNumbers(shared);
  registerTimes(shared);
  return shared;
}
