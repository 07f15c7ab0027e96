import variant from "@jitl/quickjs-wasmfile-release-sync";
import wasmModule from "@jitl/quickjs-wasmfile-release-sync/dist/emscripten-module.wasm";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSHandle,
  type QuickJSWASMModule,
  Scope,
} from "quickjs-emscripten-core";
import { isObject, type Json, type JsonObject, parseJson } from "../../common/json.ts";
import { preview } from "../../common/text.ts";
import { SANDBOX } from "./limits.ts";
import { PRELUDE } from "./prelude.ts";
import { ScriptError } from "./script-error.ts";

const FILE = "script.js";
const JOBS_AT_ONCE = 500;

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

/** Runs a script from its start, through the rounds that the journal has, to its end or to its next new calls. */
function runPass(quickjs: QuickJSWASMModule, scope: Scope, pass: Pass): PassOutcome {
  const runtime = scope.manage(
    quickjs.newRuntime({ memoryLimitBytes: SANDBOX.memoryBytes, maxStackSizeBytes: SANDBOX.stackBytes }),
  );
  const vm = scope.manage(runtime.newContext());
  let interrupts = 0;
  const isSpent = (): boolean => interrupts > SANDBOX.interrupts;
  runtime.setInterruptHandler(() => ++interrupts > SANDBOX.interrupts);

  const checked = (result: { value: QuickJSHandle; error?: undefined } | { error: QuickJSHandle }): QuickJSHandle => {
    if (!result.error) return scope.manage(result.value);
    const thrown: unknown = isSpent() ? null : vm.dump(result.error);
    result.error.dispose();
    if (isSpent())
      throw new ScriptError("The script used up its computing time. Look for an endless loop, or do less.");
    const {
      name = "InternalError",
      message = "out of memory",
      stack = "",
    } = (isObject(thrown) ? thrown : {}) as Record<string, string>;
    throw new ScriptError(located(`${name}: ${message}`, stack, pass.source));
  };
  const string = (text: string): QuickJSHandle => scope.manage(vm.newString(text));
  const reader = vm.newFunction("readResult", (handle) => {
    const found = pass.readResult(vm.getString(handle));
    return found === undefined ? vm.undefined : vm.newString(found);
  });
  const { names, seed, args, start } = pass;
  const setup = string(JSON.stringify({ names, seed, args, start, maxLog: SANDBOX.logChars }));
  const driver = checked(
    vm.callFunction(checked(vm.evalCode(PRELUDE, "prelude.js")), vm.undefined, setup, scope.manage(reader)),
  );
  const call = (method: string, ...given: QuickJSHandle[]): QuickJSHandle =>
    checked(vm.callMethod(driver, method, given));

  // The wrapper adds no line, so an error's line is the script's own.
  call("run", checked(vm.evalCode(`(async function (args) { ${pass.source}\n})`, FILE)));
  for (;;) {
    while (runtime.hasPendingJob() && !isSpent()) {
      const ran = runtime.executePendingJobs(JOBS_AT_ONCE);
      if (ran.error) checked(ran);
    }
    if (isSpent()) checked({ error: vm.newError() });
    const outcome = readState(vm.getString(call("take")), pass.source);
    const round = outcome.kind === "calls" ? pass.answer(outcome.calls) : null;
    if (!round) return outcome;
    const results = vm.newString(JSON.stringify(round));
    try {
      call("settle", results);
    } finally {
      results.dispose();
    }
  }
}

function readState(text: string, source: string): PassOutcome {
  if (text.length > SANDBOX.outputChars * 2)
    throw new ScriptError("The script's output or arguments are over 1,000,000 characters. Return less.");
  const parsed = parseJson(text);
  const { made, ending, log: printed }: JsonObject = isObject(parsed) ? parsed : {};
  const log = preview(String(printed ?? ""), SANDBOX.logChars).trimEnd();
  if (isObject(ending) && ending.error !== undefined) {
    // With no memory left for an error, QuickJS throws null.
    const message =
      ending.error === "null" ? "The script threw null, or ran out of memory." : preview(String(ending.error), 2000);
    return { kind: "failed", log, message: located(message, String(ending.stack), source) };
  }
  // Calls that the script did not wait for are still made, as they would be anywhere else.
  const calls = (Array.isArray(made) ? made : [])
    .filter(isObject)
    .map(({ name, args = null }) => ({ name: String(name), args }));
  if (calls.length > 0) return { kind: "calls", log, calls };
  if (isObject(ending))
    return { kind: "returned", log, text: typeof ending.value === "string" ? ending.value : undefined };
  return {
    kind: "failed",
    log,
    message: "The script waits for a promise that nothing will settle. There are no timers: await only tools.",
  };
}

const PAGE_BYTES = 65_536;
/** What the module declares that it starts with. */
const INITIAL_PAGES = 256;

let loaded: QuickJSWASMModule | undefined;

/** This build of QuickJS cannot add up its own allocations, so the limit is the size of its memory. */
function loadEngine(): Promise<QuickJSWASMModule> {
  const wasmMemory = new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum: SANDBOX.memoryBytes / PAGE_BYTES });
  return newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmModule, wasmMemory }));
}

/**
 * A pass never awaits, so one sandbox at most is alive in an isolate, however many tasks run scripts. Each has a
 * runtime of its own in a shared engine. An engine that may be torn is dropped, and the next pass loads another.
 */
export async function runScript(pass: Pass): Promise<PassOutcome> {
  const quickjs = loaded ?? (await loadEngine());
  loaded = undefined;
  const scope = new Scope();
  let outcome: PassOutcome;
  try {
    outcome = runPass(quickjs, scope, pass);
  } catch (error) {
    if (error instanceof ScriptError) return { kind: "failed", log: "", message: error.message };
    if (!(error instanceof RangeError || error instanceof WebAssembly.RuntimeError)) throw error;
    return {
      kind: "failed",
      log: "",
      message: "The script ran out of stack or memory. Look for deep recursion or a huge value.",
    };
  }
  try {
    scope.dispose();
    loaded = quickjs;
  } catch {
    // QuickJS aborts when a script that ran out of memory has leaked. The outcome stands.
  }
  return outcome;
}
