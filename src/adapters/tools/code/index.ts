import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { $ZodError } from "zod/v4/core";
import { badArguments } from "../../../core/rules/arguments.ts";
import { type Attempt, MAX_RESULT_BYTES } from "../../../core/tools/attempt.ts";
import { type CodeTool, type CodeToolContext, ToolError } from "../../../definitions/tools/code.ts";
import type { Tool } from "../../../definitions/tools/index.ts";
import type { Json, JsonObject } from "../../../lib/json.ts";
import { isObject, isSameJson, own, parseExact, parseJson, rawJSON } from "../../../lib/json.ts";
import { isLongEnough, type Redact, redactor } from "../../../lib/redact/index.ts";
import type { Failure } from "../../../lib/result.ts";
import { describeDetails, fail, messageOf, ok, type Result } from "../../../lib/result.ts";
import { sliceText } from "../../../lib/text.ts";
import { unlessAborted, withTimeout } from "../../../lib/timers.ts";
import type { Arguments, Invocation, ToolContext } from "../common/context.ts";
import type { ToolKind } from "../common/kind.ts";
import { redactValue } from "../common/redact.ts";
import { parseWithBigints } from "./bigints.ts";
import { toWholeJsonText, typeName } from "./to-json.ts";

type Context = Pick<ToolContext, "state" | "services">;

const CHECK_TIMEOUT_MS = 10_000;

function codeContext(
  { state, services }: Context,
  { idempotency_key }: Invocation,
  signal: AbortSignal,
): CodeToolContext<never> {
  const { id, tenant, user, metadata } = state.task;
  return {
    env: services.env as never,
    tenant,
    task_id: id,
    user,
    metadata: structuredClone(metadata),
    idempotency_key,
    signal,
  };
}

/** The user's code can read every variable of the Worker, and its errors may quote any. Only a name tells which are secret. */
function errorRedactor({ services }: Context): Redact {
  const named = Object.entries(services.env).filter(([name]) => /KEY|SECRET|TOKEN|PASS|CREDENTIAL|HEADERS/i.test(name));
  return redactor(named.flatMap(([, value]) => (typeof value === "string" && isLongEnough(value) ? [value] : [])));
}

/** Logs what the user's code threw, with its stack, and gives the message for the journal. */
function reported(context: Context, { name }: Tool, error: unknown): string {
  const redact = errorRedactor(context);
  const isNamedOnly = typeof error === "object" && error !== null && !("message" in error);
  const message = isNamedOnly
    ? `it threw a value of the type ${typeName(error)}`
    : String(Object(error).message ?? error);
  const stack = (error instanceof Error && error.stack) || message;
  console.error(`The tool ${name} threw in ${context.state.task.id}: ${redact(stack)}`);
  return redact(message);
}

/** Runs a schema's refinements or a `check`, which are the user's code. One that throws or hangs refuses the call. */
async function guarded<T>(
  context: Context,
  tool: Tool,
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result<T>>,
): Promise<Result<T>> {
  try {
    return await withTimeout(CHECK_TIMEOUT_MS, parent, (signal) => unlessAborted(signal, () => work(signal)));
  } catch (error) {
    if (error instanceof ToolError) return objection(tool, errorRedactor(context)(error.message));
    const why = parent.aborted ? messageOf(error) : reported(context, tool, error);
    return objection(tool, `its check could not be made (${why})`);
  }
}

/** Copies arrays and plain objects. An instance of a class stays itself, since a clone would lose its methods. */
function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isPlain(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyOf(item)]));
}

function objection(tool: Tool, message: string): Failure {
  return badArguments(tool, [{ path: "", message }]);
}

const isPlain = (value: unknown): value is Record<string, unknown> =>
  isObject(value) && Object.getPrototypeOf(value) === Object.prototype;

/** A parsed value as JSON, for rules and approvers. What has no JSON form, such as a RegExp, stands as it was written. */
function shown(parsed: unknown, written: Json | undefined): Json | undefined {
  try {
    return parseJson(toWholeJsonText(parsed, rawJSON));
  } catch {
    if (!isPlain(parsed) || !isObject(written)) return written;
    const members = Object.entries(parsed).map(([key, item]) => [key, shown(item, own(written, key))]);
    return Object.fromEntries(members.filter(([, item]) => item !== undefined));
  }
}

/** A default may differ each time, as a fresh id does. Where it does, what was shown or sent before stands. */
function asEarlier(parsed: unknown, now: Json | undefined, earlier: Json | undefined): unknown {
  if (isSameJson(now, earlier)) return parsed;
  if (parsed instanceof Date && typeof earlier === "string") return new Date(earlier);
  if (isPlain(parsed) && isObject(now) && isObject(earlier))
    return Object.fromEntries(
      Object.entries(earlier).map(([key, item]) => [key, asEarlier(own(parsed, key), own(now, key), item)]),
    );
  return isDeepStrictEqual(parsed, now) ? structuredClone(earlier) : parsed;
}

function describeIssues({ issues }: z.core.$ZodError): string {
  return describeDetails(issues.map(({ path, message }) => ({ path: path.join("."), message })));
}

async function parse(
  code: CodeTool,
  tool: Tool,
  written: JsonObject,
  earlier?: JsonObject,
): Promise<Result<Arguments>> {
  const { data: parsed, error } = await parseWithBigints(code.parameters, written);
  if (error) return objection(tool, describeIssues(error));
  const json = shown(parsed, written);
  const args = isObject(json) ? json : written;
  if (!earlier || isSameJson(earlier, args) || isSameJson(earlier, written)) return ok({ args, parsed });
  const kept = asEarlier(parsed, args, earlier);
  if (isSameJson(shown(kept, written), earlier)) return ok({ args: earlier, parsed: kept });
  return objection(
    tool,
    "its schema now gives other arguments than those that were approved or sent. Give every argument",
  );
}

async function asResult(tool: Tool, { result_schema }: CodeTool, given: unknown, redact: Redact): Promise<Attempt> {
  let [returned, text] = [given, ""];
  try {
    if (result_schema instanceof z.ZodType) returned = await result_schema.parseAsync(given);
    text = typeof returned === "string" ? returned : toWholeJsonText(returned);
  } catch (error) {
    const advice = tool.effect === "read" ? "" : "\nThe call did go through, so do not repeat it.";
    const why =
      error instanceof $ZodError ? describeIssues(error) : `${messageOf(error)}. It must return text or JSON.`;
    const message = `${tool.name} ran, but its result cannot be read: ${why}`;
    return { kind: "error", message: message + advice, accepted: true };
  }
  if (text.length > MAX_RESULT_BYTES)
    return { kind: "done", value: sliceText(redact(text), 0, MAX_RESULT_BYTES), truncated: true };
  const exact = typeof returned === "string" ? undefined : parseExact(text);
  return { kind: "done", value: redactValue(exact === undefined ? text : exact, redact) };
}

export const codeKind: ToolKind<"code"> = {
  async parse(context, tool, written, earlier) {
    const code = context.services.code.get(tool.name);
    return code
      ? guarded(context, tool, new AbortController().signal, () => parse(code, tool, written, earlier))
      : ok({ args: earlier ?? written });
  },
  check: (context, tool, call, parent) =>
    guarded(context, tool, parent, async (signal) => {
      // A copy, so that a check cannot change what is sent.
      const said = await context.services.code
        .get(tool.name)
        ?.check?.(copyOf(call.parsed), codeContext(context, call, signal));
      return said ? objection(tool, said) : ok(null);
    }),
  async waivesApproval(context, tool, call, parent) {
    const approval = context.services.code.get(tool.name)?.approval;
    if (typeof approval !== "function") return false;
    const needed = await guarded(context, tool, parent, async (signal) =>
      ok(await approval(copyOf(call.parsed), codeContext(context, call, signal))),
    );
    return needed.ok && needed.value === false;
  },
  async prepare(context, tool, call) {
    const { name } = tool;
    const code = context.services.code.get(name);
    if (!code) return fail("tool_missing", `The tool ${name} is no longer part of this Worker. Deploy it again.`);
    return ok(async (signal) => {
      try {
        const returned = await unlessAborted(signal, () => code.run(call.parsed, codeContext(context, call, signal)));
        return await unlessAborted(signal, () => asResult(tool, code, returned, context.services.redact));
      } catch (error) {
        if (signal.aborted && error === signal.reason) return { kind: "unanswered", message: messageOf(error) };
        if (!(error instanceof ToolError)) return { kind: "unanswered", message: reported(context, tool, error) };
        return {
          kind: "error",
          message: errorRedactor(context)(error.message),
          ...(error.fatal ? { fatal: true } : {}),
        };
      }
    });
  },
  subrequests: () => 1,
};
