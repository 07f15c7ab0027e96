import type { Tool } from "../../definitions/tools/index.ts";
import type { Json, JsonObject } from "../../lib/json.ts";
import { isObject } from "../../lib/json.ts";
import { decodeNested } from "../../lib/json-schema/decode.ts";
import { unlistedProperties } from "../../lib/json-schema/unlisted.ts";
import { validate } from "../../lib/json-schema/validate.ts";
import type { Detail, Failure, Result } from "../../lib/result.ts";
import { describeDetails, fail, ok } from "../../lib/result.ts";
import { nearest, preview } from "../../lib/text.ts";
import type { ToolCall } from "../journal/messages.ts";
import type { Toolbox } from "../tools/toolbox.ts";
import { unwrap } from "../tools/toolbox.ts";

const SHOWN_FAULTS = 10;

const SHOWN_TOOLS = 20;

export function badArguments(tool: Tool, details: Detail[]): Failure {
  const faults = describeDetails(details.slice(0, SHOWN_FAULTS));
  return fail(
    "invalid_arguments",
    `${tool.name} was not run: ${faults}\nCorrect the arguments and call it again.`,
    details,
  );
}

/** The nearest name may be a tool that does something else, so a short list is given whole. */
function unknownTool({ tools, wireName }: Toolbox, name: string): Failure {
  const names = tools.map(wireName);
  const hint = names.length > SHOWN_TOOLS ? `The nearest is ${nearest(name, names)}` : `Yours are ${names.join(", ")}`;
  return fail(
    "unknown_tool",
    `You have no tool named ${preview(name, 100)}. ${hint}. Call only the tools that you were given.`,
  );
}

export function checkTypes(tool: Tool, args: JsonObject): Failure | null {
  const faults = validate(tool.parameters, args);
  const unlisted = faults.length > 0 || tool.kind === "builtin" ? [] : unlistedProperties(tool.parameters, args);
  return faults.length + unlisted.length > 0 ? badArguments(tool, [...faults, ...unlisted]) : null;
}

/** Finds the tool on the agent's list and reads the arguments that the model wrote. */
export function readCall(toolbox: Toolbox, wire: ToolCall): Result<{ tool: Tool; args: JsonObject }> {
  const { name, args } = unwrap(toolbox, wire);
  if (wire.fault?.kind === "cut") {
    return fail(
      "invalid_arguments",
      `${name} was not run: your reply hit the output limit inside its arguments. Call it again with less.`,
    );
  }
  const tool = toolbox.find(name);
  if (!tool) return unknownTool(toolbox, name);
  if (wire.fault || !isObject(args)) {
    const written = preview(wire.fault?.text ?? wire.arguments, 300);
    return badArguments(tool, [
      { path: "", message: `the arguments must be one JSON object, and you wrote ${written}` },
    ]);
  }
  const decoded = decodeNested(tool.parameters, args);
  return ok({ tool, args: isObject(decoded) ? decoded : args });
}

export function checkResult({ result_schema }: Tool, value: Json): Detail[] {
  return result_schema ? validate(result_schema, value).slice(0, SHOWN_FAULTS) : [];
}
