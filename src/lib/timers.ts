import { messageOf } from "./result.ts";

/** Calls `fire` after `ms`, unless the function that it gives is called first. */
export type After = (ms: number, fire: () => void) => () => void;

export const afterOwnTimer: After = (ms, fire) => {
  const timer = setTimeout(fire, ms);
  return () => clearTimeout(timer);
};

/** Many timeouts on one timer. Setting and clearing a timer is costly in workerd, and a step needs several that never fire. */
export class SharedTimer {
  readonly #timeouts = new Set<{ at: number; fire(): void }>();
  #armed: { at: number; clear(): void } | undefined;
  #isReleased = false;
  readonly #start: After;

  constructor(start: After = afterOwnTimer) {
    this.#start = start;
  }

  after: After = (ms, fire) => {
    const timeout = { at: performance.now() + ms, fire };
    this.#timeouts.add(timeout);
    this.#arm(timeout.at);
    return () => {
      this.#timeouts.delete(timeout);
      if (this.#isReleased) this.release();
    };
  };

  /** From now on the timer goes with the last timeout, so that it cannot keep a Durable Object awake. */
  release(): void {
    this.#isReleased = true;
    if (this.#timeouts.size > 0) return;
    this.#armed?.clear();
    this.#armed = undefined;
  }

  #arm(at: number): void {
    if (this.#armed && this.#armed.at <= at) return;
    this.#armed?.clear();
    this.#armed = { at, clear: this.#start(Math.ceil(at - performance.now()), () => this.#ring(at)) };
  }

  #ring(now: number): void {
    this.#armed = undefined;
    for (const timeout of [...this.#timeouts]) if (timeout.at <= now && this.#timeouts.delete(timeout)) timeout.fire();
    if (this.#timeouts.size > 0) this.#arm(Math.min(...[...this.#timeouts].map(({ at }) => at)));
  }
}

/**
 * When a fetch is aborted while its body is still being sent, workerd logs the reason as an uncaught error, unless
 * the reason counts as a lost connection. `retryable` is what makes it one.
 */
function quietReason(message: string): Error {
  return Object.assign(new Error(message), { retryable: true });
}

/**
 * Runs the work with a signal that aborts after `ms` or with `parent`. Unlike `AbortSignal.timeout`, it leaves
 * no timer behind to keep a Durable Object awake.
 */
export async function withTimeout<T>(
  ms: number,
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
  after: After = afterOwnTimer,
): Promise<T> {
  const controller = new AbortController();
  const follow = (): void => controller.abort(quietReason(messageOf(parent.reason)));
  const cancel = after(ms, () => controller.abort(quietReason(`no answer within ${ms / 1000} s`)));
  if (parent.aborted) follow();
  parent.addEventListener("abort", follow);
  try {
    return await work(controller.signal);
  } finally {
    cancel();
    parent.removeEventListener("abort", follow);
  }
}

/** Time and chance, so that a simulation can supply its own. */
export interface Clock {
  now(): number;
  /** In [0, 1). */
  random(): number;
  after: After;
}

export const systemClock: Clock = { now: () => Date.now(), random: () => Math.random(), after: afterOwnTimer };

/** For work that may ignore the signal, and must not be waited for once it has fired. */
export function unlessAborted<T>(signal: AbortSignal, work: () => T): Promise<Awaited<T>> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason), { once: true });
    Promise.resolve(work()).then(resolve, reject);
  });
}

/** The work's result, or `undefined` once `ms` have passed. The work goes on. */
export function within<T>(ms: number, work: Promise<T>, after: After = afterOwnTimer): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    work.then(resolve, reject).finally(after(ms, () => resolve(undefined)));
  });
}
