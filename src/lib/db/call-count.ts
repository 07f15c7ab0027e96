import { AsyncLocalStorage } from "node:async_hooks";

const counters = new AsyncLocalStorage<{ calls: number }>();

/** Counts in `counter` every call to D1 that the work makes. */
export function countingCalls<T>(counter: { calls: number }, work: () => T): T {
  return counters.run(counter, work);
}

export function noteCall(): void {
  const counter = counters.getStore();
  if (counter) counter.calls += 1;
}
