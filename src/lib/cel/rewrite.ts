import type { ASTNode } from "@marcbachmann/cel-js";

/** Methods whose first argument names a variable for the others. */
const LOOPS = new Set(["all", "exists", "exists_one", "map", "filter"]);
/** Functions over the variable `tool_calls`. */
const LOOKUPS = new Set(["has_result", "result_of"]);
const OTHER_MAPS = new Set(["args", "metadata", "facts", "output"]);
/** `getHours(zone)` and the like format a date on every call. */
const TIME_ZONE_COST = 1000;

interface Rewritten {
  source: string;
  /** Names that the expression reads and does not bind itself. */
  names: Set<string>;
  /** Literal arguments of `matches`. */
  patterns: string[];
  /** The literal names that it gives to `has_result` or `result_of`, or compares with a `.tool`. */
  tools: Set<string>;
  /** The literal keys of the arguments that it gives to those two. */
  lookedUp: [tool: string, key: string][];
  /** It has `.?`, `[?]` or `null`, so its author has thought of a missing value. */
  allowsEmpty: boolean;
}

function toolsNamedBy(node: ASTNode): string[] {
  const texts = (each: ASTNode | undefined): string[] =>
    each?.op === "list"
      ? each.args.flatMap(texts)
      : each?.op === "value" && typeof each.args === "string"
        ? [each.args]
        : [];
  if (node.op === "call") return LOOKUPS.has(node.args[0]) ? texts(node.args[1][0]) : [];
  if (node.op !== "==" && node.op !== "!=" && node.op !== "in") return [];
  // A call is a loop's variable, so `args.tool` and `c.args.tool` are other fields.
  const isName = (each: ASTNode): boolean =>
    each.op === "." && each.args[1] === "tool" && each.args[0].op !== "." && !OTHER_MAPS.has(String(each.args[0].args));
  return node.args.some(isName) ? node.args.flatMap(texts) : [];
}

/**
 * Prints an expression again with the helpers of `environment.ts` in it. The library's built-ins cannot be
 * replaced, so this is how its backtracking `matches` and its typed equality are avoided and its work is metered.
 */
export function rewrite(root: ASTNode): Rewritten {
  const names = new Set<string>();
  const patterns: string[] = [];
  const tools = new Set<string>();
  const lookedUp: Rewritten["lookedUp"] = [];
  let nodes = 0;
  let allowsEmpty = false;

  function print(node: ASTNode, bound: readonly string[]): string {
    nodes++;
    allowsEmpty ||= node.op === ".?" || node.op === "[?]" || (node.op === "value" && node.args === null);
    for (const name of toolsNamedBy(node)) tools.add(name);
    const plain = (child: ASTNode): string => print(child, bound);
    const metered = (child: ASTNode): string => (child.op === "value" ? plain(child) : `_use(${plain(child)}, 0)`);

    function call(name: string, receiver: ASTNode | null, args: ASTNode[]): string {
      const [first, second, third] = args;
      if (name === "matches") {
        const operands = receiver ? [receiver, ...args] : args;
        const pattern = operands[1];
        if (pattern?.op === "value" && typeof pattern.args === "string") patterns.push(pattern.args);
        return `_matches(${operands.map(plain).join(", ")})`;
      }
      if (!receiver && LOOKUPS.has(name)) {
        if (!first || third)
          throw new Error(`${name} takes a tool's name, and then a map of its arguments if any must match`);
        names.add("tool_calls");
        for (const [key] of first.op === "value" && second?.op === "map" ? second.args : [])
          if (key.op === "value") lookedUp.push([String(first.args), String(key.args)]);
        return `_${name}(tool_calls, ${plain(first)}, ${second ? plain(second) : "{}"})`;
      }
      if (!receiver && name === "file") {
        if (!first || second) throw new Error("file takes one path");
        names.add("file");
        return `_file(file, ${plain(first)})`;
      }
      if (!receiver) {
        if (name === "has") return `has(${args.map(plain).join(", ")})`;
        return `${name === "duration" || name === "timestamp" ? "_" : ""}${name}(${args.map(metered).join(", ")})`;
      }
      if (first?.op === "id" && name === "bind" && second && third) {
        return `${plain(receiver)}.bind(${first.args}, ${plain(second)}, ${print(third, [...bound, first.args])})`;
      }
      if (first?.op === "id" && LOOPS.has(name)) {
        const before = nodes;
        const body = args.slice(1).map((arg) => `_try(${print(arg, [...bound, first.args])})`);
        const each = nodes - before;
        return `_use(${plain(receiver)}, ${each}).${name}(${[first.args, ...body].join(", ")})`;
      }
      if (first && name.startsWith("get"))
        return `_use(${plain(receiver)}, ${TIME_ZONE_COST}).${name}(${args.map(plain).join(", ")})`;
      return `${metered(receiver)}.${name}(${args.map(metered).join(", ")})`;
    }

    switch (node.op) {
      case "value":
        return `(${node.input.slice(node.start, node.end)})`;
      case "id":
        if (!bound.includes(node.args)) names.add(node.args);
        return node.args;
      case ".":
      case ".?":
        return `${plain(node.args[0])}${node.op}${node.args[1]}`;
      case "[]":
      case "[?]":
        return `${plain(node.args[0])}${node.op.slice(0, -1)}dyn(${plain(node.args[1])})]`;
      case "call":
        return call(node.args[0], null, node.args[1]);
      case "rcall":
        return call(...node.args);
      case "list":
        return `[${node.args.map((item) => `dyn(${plain(item)})`).join(", ")}]`;
      case "map":
        return `{${node.args.map(([key, value]) => `${plain(key)}: dyn(${plain(value)})`).join(", ")}}`;
      case "?:":
        return `_either(${node.args.map(plain).join(", ")})`;
      case "!_":
      case "-_":
        return `(${node.op[0]}${plain(node.args)})`;
      case "==":
        return `_equal(${node.args.map(plain).join(", ")})`;
      case "!=":
        return `(!_equal(${node.args.map(plain).join(", ")}))`;
      case "<":
      case "<=":
      case ">":
      case ">=": {
        // A long integer is ordered by its value, except beside a text that is written out.
        const isOfText = node.args.some((side) => side.op === "value" && typeof side.args === "string");
        const sides = node.args.map((side) =>
          isOfText || side.op === "value" ? metered(side) : `_number(${metered(side)})`,
        );
        return `(${sides.join(` ${node.op} `)})`;
      }
      case "in":
        return `_in(${node.args.map(plain).join(", ")})`;
      case "&&":
      case "||":
        return `(_try(${plain(node.args[0])}) ${node.op} ${plain(node.args[1])})`;
      default:
        return `(${node.args.map(metered).join(` ${node.op} `)})`;
    }
  }

  const source = print(root, []);
  return { source, names, patterns, tools, lookedUp, allowsEmpty };
}

/** Whether the expression only walks into a variable, as `args.filter["min"]` does. */
export function isSelection(node: ASTNode): boolean {
  if (node.op === "." || node.op === ".?") return isSelection(node.args[0]);
  if (node.op === "[]" || node.op === "[?]") return node.args[1].op === "value" && isSelection(node.args[0]);
  return node.op === "id";
}
