import { fail, ok, type Result } from "../../lib/result.ts";
import { DAY_MS } from "../../lib/time.ts";
import type { KeyValueStore } from "../ports/platform.ts";
import { STORAGE_KEYS } from "../ports/platform.ts";
import type { Idempotency } from "../ports/task-object.ts";

/** No copy of a request comes so late. D1's tombstone must go well before, since the task's id can then be used again. */
const TOMBSTONE_MS = 30 * DAY_MS;

/** The requests that a task has carried out, by idempotency key, and its tombstone once it is erased. */
export class IdempotencyRecords {
  readonly #kv: KeyValueStore;

  constructor(kv: KeyValueStore) {
    this.#kv = kv;
  }

  /** What was kept for this key, a failure if it came with another request, or undefined if it is new. */
  find<T>({ key, digest }: Idempotency): Result<T> | undefined {
    const kept = this.#kv.get<{ digest: string; value: T }>(STORAGE_KEYS.idempotencyPrefix + key);
    if (!kept) return undefined;
    if (kept.digest === digest) return ok(kept.value);
    return fail(
      "idempotency_conflict",
      "This Idempotency-Key was used with another request. Send the same body, or use a new key.",
    );
  }

  keep({ key, digest }: Idempotency, value: unknown): void {
    this.#kv.put(STORAGE_KEYS.idempotencyPrefix + key, { digest, value });
  }

  replaceWithTombstone(now: number): void {
    for (const [key] of [...this.#kv.list()]) this.#kv.delete(key);
    this.#kv.put(STORAGE_KEYS.tombstone, now);
    this.#kv.put(STORAGE_KEYS.tombstoneExpiry, now + TOMBSTONE_MS);
  }

  /** When the tombstone may go, or null if there is none or it must stay. */
  tombstoneExpiry(): number | null {
    return this.#kv.get<number>(STORAGE_KEYS.tombstoneExpiry) ?? null;
  }

  /** A conversation's next task is found only by passing this one's tombstone. */
  keepTombstone(): void {
    this.#kv.delete(STORAGE_KEYS.tombstoneExpiry);
  }

  isErased(): boolean {
    return this.#kv.get(STORAGE_KEYS.tombstone) !== undefined;
  }
}
