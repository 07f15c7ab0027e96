export const DAY_MS = 86_400_000;

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

/** The UTC date, as in 2026-12-25. */
export function isoDay(ms: number): string {
  return isoTime(ms).slice(0, 10);
}

/**
 * Runs the work with a signal that aborts after `ms` or with `parent`. Unlike `AbortSignal.timeout`, it leaves
 * no timer behind to keep a Durable Object awake.
 */
export async function withTimeout<T>(
  ms: number,
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const follow = (): void => controller.abort(parent.reason);
  const timer = setTimeout(() => controller.abort(new Error(`no answer within ${ms / 1000} s`)), ms);
  if (parent.aborted) follow();
  parent.addEventListener("abort", follow);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    parent.removeEventListener("abort", follow);
  }
}
