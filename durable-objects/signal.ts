/** Lets any number of readers sleep until something happens. It holds no timer while nobody sleeps. */
export class Signal {
  readonly #sleepers = new Set<() => void>();

  /** Resolves at the next `notify`, or at the time `until`. */
  next(until: number | null): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = until === null ? undefined : setTimeout(wake, Math.max(1, until - Date.now()));
      this.#sleepers.add(wake);
    });
  }

  notify(): void {
    for (const wake of [...this.#sleepers]) wake();
  }
}
