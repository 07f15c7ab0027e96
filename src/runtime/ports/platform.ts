// What the engine needs of the place where it runs. In production that is a Durable Object.

import type { Clock } from "../../lib/timers.ts";

export interface KeyValueStore {
  get<T>(key: string): T | undefined;
  put(key: string, value: unknown): void;
  delete(key: string): void;
  /** In the order of their keys. */
  list<T>(options?: { prefix: string }): Iterable<[string, T]>;
}

/** One task's own SQLite database. Nothing leaves the task before the writes that preceded it are on disk. */
export interface Storage {
  sql: {
    exec<Row extends Record<string, string | number | ArrayBuffer | null>>(
      query: string,
      ...params: unknown[]
    ): { toArray(): Row[] };
  };
  kv: KeyValueStore;
  transactionSync(write: () => void): void;
  /** Resolves once all writes so far are on disk. */
  sync(): Promise<void>;
  /** Replaces the database with an empty one, which is not billed. Needed where deleted rows stay in the file's free pages. */
  deleteAll?(): Promise<void>;
}

export interface Platform {
  storage: Storage;
  /** Has the engine's `alarm` called at that time, at least once, in place of any call that was asked for before. */
  setAlarm(time: number): void;
  clock: Clock;
}

/** The keys of the key-value store, and the beginnings of keys. They are a stored format. */
export const STORAGE_KEYS = {
  jobPrefix: "errand:",
  idempotencyPrefix: "once:",
  sessionPrefix: "session:",
  d1Cursor: "outbox",
  exportCursor: "export",
  tombstone: "erased",
  tombstoneExpiry: "erased_until",
  revivals: "revivals",
} as const;
