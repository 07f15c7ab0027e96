/**
 * The script's globals, as JavaScript that runs inside QuickJS. It evaluates to a function that gives the host
 * its handles on the script. Only JSON text crosses between the two, and the host trusts none of it.
 */
export const PRELUDE = `(setup, readResult, withDigits) => {
  const { parse, stringify } = JSON;
  const { names, seed, args, start, maxLog } = parse(setup);
  const waiting = [], Room = ArrayBuffer;
  let made = [], log = "", ending = null, now = start, random = seed;

  const text = (value) => stringify(value, (_, item) =>
    typeof item === "bigint" ? String(item)
    : item instanceof Map ? Object.fromEntries(item)
    : item instanceof Promise ? "(a promise that was not awaited)"
    : item instanceof Set ? [...item]
    : item instanceof Error ? String(item) : item);

  const isRounded = (item) => typeof item === "number" && Math.abs(item) > Number.MAX_SAFE_INTEGER && Math.abs(item) < 1e21;
  const refuseRounded = (key, item) => {
    if (!isRounded(item)) return item;
    throw new Error("The argument " + key + " is too long for a number, and may have lost digits. Write it as a string");
  };
  JSON.parse = (json, reviver) => parse(withDigits(String(json)) ?? json, reviver);

  const module = { exports: {} };
  Object.assign(globalThis, { args, module });
  const Clock = Date;
  globalThis.Date = new Proxy(Clock, {
    construct: (target, given, made) => Reflect.construct(target, given.length ? given : [now], made),
    apply: () => String(new Clock(now)),
  });
  Clock.now = () => now;
  Clock.prototype.constructor = Date;
  Math.random = () => (random = (Math.imul(random, 1664525) + 1013904223) >>> 0) / 2 ** 32;

  const print = (...values) => {
    if (log.length < maxLog) log += values.map((value) => (typeof value === "string" ? value : text(value))).join(" ") + "\\n";
  };
  globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };

  const caller = (name) => (given = {}) => {
    const error = new Error();
    made.push({ name, args: parse(text(given) ?? "null", refuseRounded) });
    return new Promise((resolve, reject) => waiting.push({ resolve, reject, error }));
  };
  globalThis.tools = new Proxy(Object.fromEntries(names.map((name) => [name, caller(name)])), {
    get(known, name) {
      if (typeof name !== "string" || name in known || name === "then" || name === "toJSON") return known[name];
      throw new Error("There is no tool " + name + ". A script can call: " + (names.join(", ") || "none"));
    },
  });
  globalThis.readResult = (handle) => {
    const found = readResult(String(handle));
    if (found === undefined) throw new Error("No result has the handle " + handle);
    try { return JSON.parse(found); } catch { return found; }
  };

  const fail = (error) => { ending = { error: error instanceof Error ? String(error) : text(error) ?? "undefined", stack: String(error?.stack ?? "") }; };
  return {
    run(script) {
      script()
        .then((value) => (value === undefined && typeof module.exports === "function" ? module.exports(args) : value))
        .then((value) => { ending = { value: typeof value === "string" ? value : text(value) }; }).catch(fail);
    },
    reserve(bytes) {
      new Room(bytes);
    },
    settle(round) {
      const { at, results } = parse(round);
      now = at;
      for (const { value, error } of results) {
        const call = waiting.shift();
        if (error === undefined) call.resolve(value);
        else call.reject(Object.assign(call.error, { message: error }));
      }
    },
    take() {
      const state = stringify({ made, ending, log });
      made = [];
      return state;
    },
  };
}`;
