/** Gives what `load` gives. */
export type Reader = <T>(key: string, load: () => Promise<T>) => Promise<T>;

/** An answer that is older is read again. */
const FRESH_MS = 2000;

/** Reads that were started before they are needed, so that they share one round trip. */
export class ReadAhead {
  readonly #started = new Map<string, { at: number; answer: Promise<unknown> }>();
  readonly #now: () => number;

  constructor(now: () => number) {
    this.#now = now;
  }

  /** Starts the read and keeps it, unless it has only just been started: an older one might not last until it is needed. */
  start: Reader = <T>(key: string, load: () => Promise<T>): Promise<T> => {
    const answer = this.#fresh<T>(key, FRESH_MS / 4) ?? load();
    if (answer !== this.#started.get(key)?.answer) this.#started.set(key, { at: this.#now(), answer });
    answer.catch(() => undefined);
    return answer;
  };

  /** The answer that was read ahead, if there is one, and else a new one that is not kept. */
  read: Reader = <T>(key: string, load: () => Promise<T>): Promise<T> => this.#fresh<T>(key)?.catch(load) ?? load();

  clear(): void {
    this.#started.clear();
  }

  #fresh<T>(key: string, ms: number = FRESH_MS): Promise<T> | undefined {
    const started = this.#started.get(key);
    return started && this.#now() - started.at <= ms ? (started.answer as Promise<T>) : undefined;
  }
}
