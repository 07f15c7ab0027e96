import type { QuickJSHandle, QuickJSWASMModule } from "quickjs-emscripten-core";
import {
  asText,
  isObject,
  type Json,
  type JsonObject,
  mayHoldLongInteger,
  parseJson,
  quoteLongIntegers,
} from "../../lib/json.ts";
import { preview } from "../../lib/text.ts";
import { type Fuel, withEngine } from "./engine.ts";
import { SANDBOX } from "./limits.ts";
import { PRELUDE } from "./prelude.ts";
import { ScriptError } from "./script-error.ts";

const FILE = "script.js";
const JOBS_AT_ONCE = 500;
const TOO_LONG = "The script's output or arguments are over 1,000,000 characters. Return less.";

export interface Asked {
  name: string;
  args: Json;
}

/** The results of the calls that a script made before it last had to wait, and when the last of them came. */
export interface Round {
  at: number;
  results: ({ value: Json } | { error: string })[];
}

export interface Pass {
  source: string;
  args: Json;
  names: string[];
  seed: number;
  start: number;
  /** How many rounds the journal has. */
  rounds?: number;
  /** Gives the results of these calls if the journal has them, and null if they are new. */
  answer(calls: Asked[]): Round | null;
  readResult(handle: string): string | undefined;
}

export type PassOutcome = { log: string } & (
  | { kind: "calls"; calls: Asked[] }
  | { kind: "returned"; text: string | undefined }
  | { kind: "failed"; message: string }
);

function located(message: string, stack: string, source: string): string {
  const lines = source.split("\n");
  const line = Number(new RegExp(`${FILE}:(\\d+)`).exec(stack)?.[1]);
  if (!line) return message;
  const shown = Math.min(line, lines.length);
  return `${message}\nat line ${shown}: ${preview(lines[shown - 1]?.trim() ?? "", 200)}`;
}

/** Turns a module into a function body, keeping its line numbers. */
function withoutExports(source: string): string {
  return source
    .replace(/^([ \t]*)export default /m, "$1module.exports = ")
    .replace(/^export (?=(?:async|function|const|let|class)\b)/gm, "");
}

/** Runs a script from its start, through the rounds that the journal has, to its end or to its next new calls. */
function runPass(quickjs: QuickJSWASMModule, fuel: Fuel, pass: Pass): PassOutcome {
  const runtime = quickjs.newRuntime({ memoryLimitBytes: SANDBOX.memoryBytes, maxStackSizeBytes: SANDBOX.stackBytes });
  const vm = runtime.newContext();
  /** Why the pass is over. A script can catch what the host throws at it, but cannot undo this. */
  let stop: unknown;
  runtime.setInterruptHandler(() => stop !== undefined);
  let toReplay = pass.rounds ?? 0;
  const allowance = BigInt(toReplay > 0 ? SANDBOX.replayFuel - SANDBOX.fuel : 0);
  fuel.value += allowance;

  const checked = (result: { value: QuickJSHandle; error?: undefined } | { error: QuickJSHandle }): QuickJSHandle => {
    if (stop) throw stop;
    if (!result.error) return result.value;
    const thrown: Json = vm.dump(result.error);
    const { name = "InternalError", message = "out of memory", stack = "" } = isObject(thrown) ? thrown : {};
    throw new ScriptError(located(preview(`${asText(name)}: ${asText(message)}`, 2000), asText(stack), pass.source));
  };
  const install = (code: string, ...given: QuickJSHandle[]): QuickJSHandle =>
    checked(vm.callFunction(checked(vm.evalCode(code, "prelude.js")), vm.undefined, given));
  const call = (method: string, ...given: QuickJSHandle[]): QuickJSHandle =>
    checked(vm.callMethod(driver, method, given));
  /** The library copies a string in without checking that it got the memory, so a test allocation comes first. */
  const string = (text: string): QuickJSHandle => {
    call("reserve", vm.newNumber(2 * new TextEncoder().encode(text).length));
    return vm.newString(text);
  };

  const hostFunction = (name: string, answer: (given: string) => string | undefined): QuickJSHandle =>
    vm.newFunction(name, (given) => {
      try {
        const found = stop ? undefined : answer(vm.getString(given));
        return found === undefined ? vm.undefined : string(found);
      } catch (error) {
        stop ??= error;
        return vm.undefined;
      }
    });
  const reader = hostFunction("readResult", (handle) => {
    fuel.value -= BigInt(SANDBOX.fuelPerRead);
    return pass.readResult(handle);
  });
  const withDigits = hostFunction("withDigits", (json) => {
    if (!mayHoldLongInteger(json)) return undefined;
    fuel.value -= BigInt(SANDBOX.fuelPerQuotedChar * json.length);
    const quoted = quoteLongIntegers(json);
    return quoted === json ? undefined : quoted;
  });
  const { names, seed, args, start } = pass;
  const setup = JSON.stringify({ names, seed, args, start, maxLog: SANDBOX.logChars });
  const driver = install(PRELUDE, vm.newString(setup), reader, withDigits);

  // The wrapper adds no line, so an error's line is the script's own.
  const compile = (body: string): ReturnType<typeof vm.evalCode> =>
    vm.evalCode(`(async function () { ${body}\n})`, FILE);
  // A body that compiles is left as it is: the word "export" in it can only be text.
  const plain = compile(pass.source);
  call("run", checked(plain.error ? compile(withoutExports(pass.source)) : plain));
  for (;;) {
    while (runtime.hasPendingJob() && !stop) {
      const ran = runtime.executePendingJobs(JOBS_AT_ONCE);
      if (ran.error) checked(ran);
    }
    const outcome = readState(
      call("take").consume((state) => vm.getString(state)),
      pass.source,
    );
    const round = outcome.kind === "calls" ? pass.answer(outcome.calls) : null;
    if (!round) return outcome;
    // New work gets what is left of the usual budget. A script whose recorded rounds needed more keeps the allowance.
    if (--toReplay === 0 && fuel.value >= allowance) fuel.value -= allowance;
    string(JSON.stringify(round)).consume((results) => call("settle", results));
  }
}

/** A script can change what its globals do, so this may be any text at all. */
function readState(text: string, source: string): PassOutcome {
  // A JSON escape takes up to six characters for one.
  if (text.length > SANDBOX.outputChars * 6) throw new ScriptError(TOO_LONG);
  const parsed = parseJson(text);
  const { made, ending, log: printed }: JsonObject = isObject(parsed) ? parsed : {};
  const log = preview(asText(printed ?? ""), SANDBOX.logChars).trimEnd();
  const failed = (message: string): PassOutcome => ({ kind: "failed", log, message });
  if (isObject(ending) && ending.error !== undefined) {
    // With no memory left for an error, QuickJS throws null.
    const message =
      ending.error === "null" ? "The script threw null, or ran out of memory." : preview(asText(ending.error), 2000);
    return failed(located(message, asText(ending.stack ?? ""), source));
  }
  // Calls that the script did not wait for are still made, as they would be anywhere else.
  const calls = (Array.isArray(made) ? made : [])
    .filter(isObject)
    .map(({ name = null, args = null }) => ({ name: asText(name), args }));
  if (calls.length > 0)
    return JSON.stringify(calls).length > SANDBOX.outputChars ? failed(TOO_LONG) : { kind: "calls", log, calls };
  if (!isObject(ending))
    return failed("The script waits for a promise that nothing will settle. There are no timers: await only tools.");
  const value = typeof ending.value === "string" ? ending.value : undefined;
  return (value?.length ?? 0) > SANDBOX.outputChars ? failed(TOO_LONG) : { kind: "returned", log, text: value };
}

export async function runScript(pass: Pass): Promise<PassOutcome> {
  try {
    return await withEngine((quickjs, fuel) => runPass(quickjs, fuel, pass));
  } catch (error) {
    if (error instanceof ScriptError) return { kind: "failed", log: "", message: error.message };
    if (!(error instanceof RangeError || error instanceof WebAssembly.RuntimeError)) throw error;
    return {
      kind: "failed",
      log: "",
      message: "The script ran out of stack or memory. Look for deep recursion or a huge value.",
    };
  }
}
