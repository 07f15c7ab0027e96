import type { Event, Recorded, RecordedOf } from "../../core/journal/events.ts";
import { fold } from "../../core/journal/fold.ts";
import { isForAgent } from "../../core/journal/fold-talk.ts";
import { FORMAT_VERSION, formatOf } from "../../core/journal/format.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import { SNAPSHOT_VERSION, type TaskState } from "../../core/journal/state.ts";
import { sliceText } from "../../lib/text.ts";
import type { Clock } from "../../lib/timers.ts";
import type { Platform, Storage } from "../ports/platform.ts";

/** A UTF-16 unit takes at most three bytes, which keeps a row under the platform's 2 MB. */
const CHUNK_UNITS = 500_000;
/** Rows are read this many at a time, so that a long journal is never in memory whole. */
const PAGE_ROWS = 64;

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, format INTEGER NOT NULL, run INTEGER NOT NULL, at INTEGER NOT NULL,
    type TEXT NOT NULL, data TEXT);
  CREATE TABLE IF NOT EXISTS chunks (
    kind TEXT NOT NULL, seq INTEGER NOT NULL, part INTEGER NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (kind, seq, part)) WITHOUT ROWID`;

/** `event` is data too large for its row. A snapshot's `seq` is its version. */
type ChunkKind = "event" | "attachment" | "snapshot";
type Write = () => unknown;
type Row = { seq: number; format: number; run: number; at: number; type: string; data: string | null };

/** A task's events in its own SQLite, and the state that they fold to. Asking about no task stores nothing. */
export class Journal implements JournalReader {
  readonly #storage: Storage;
  readonly #clock: Clock;
  #state: TaskState | null | undefined;

  constructor({ storage, clock }: Platform) {
    this.#clock = clock;
    this.#storage = storage;
  }

  state(): TaskState | null {
    if (this.#state === undefined) this.#state = this.#load();
    return this.#state;
  }

  /** All of the events or none. `alongside` gives the other writes, if any, that belong in the same transaction. */
  append(events: readonly Event[], alongside: (recorded: Recorded[], state: TaskState) => Write[]): void {
    try {
      const writes: Write[] = this.state() === null ? [() => this.#storage.sql.exec(SCHEMA)] : [];
      const recorded = events.map((event) => this.#take(event, writes));
      if (events.some(({ type }) => type === "context.compacted")) {
        writes.push(() => this.#storage.sql.exec("DELETE FROM chunks WHERE kind = 'snapshot'"));
        writes.push(...this.#chunks("snapshot", SNAPSHOT_VERSION, JSON.stringify(this.#state)));
      }
      if (this.#state) writes.push(...alongside(recorded, this.#state));
      const writeAll = (): void => writes.forEach((write) => void write());
      // Most appends are one row, which is whole by itself.
      if (writes.length === 1 && events.length === 1) writeAll();
      else this.#storage.transactionSync(writeAll);
    } catch (error) {
      // The fold works in place, so the state in memory may be ahead of what was stored.
      this.#state = undefined;
      throw error;
    }
  }

  erase(alongside: () => void): void {
    this.#storage.transactionSync(() => {
      if (this.state()) this.#storage.sql.exec("DELETE FROM events; DELETE FROM chunks");
      alongside();
    });
    this.#state = null;
  }

  /** Deleted rows stay in the file's free pages, so an erasure ends with a new file. It keeps the key-value entries. */
  eraseFreePages(): void {
    const { kv } = this.#storage;
    const kept = [...kv.list()];
    // With no await between them, these reach the disk together.
    void this.#storage.deleteAll?.();
    this.#storage.sql.exec(SCHEMA);
    for (const [key, value] of kept) kv.put(key, value);
  }

  /** Leaves the object as if it had never been used. */
  async vanish(): Promise<void> {
    await this.#storage.deleteAll?.();
  }

  after(seq: number): Iterable<Recorded> {
    return this.#scan(seq, null);
  }

  ofType<T extends Event["type"]>(types: readonly T[], after: number = 0): Iterable<RecordedOf<T>> {
    return this.#scan(after, JSON.stringify(types)) as Iterable<RecordedOf<T>>;
  }

  event(seq: number): Recorded | undefined {
    const [row] = this.#storage.sql.exec<Row>("SELECT * FROM events WHERE seq = ?", seq).toArray();
    return row && this.#decode(row);
  }

  attachment(seq: number): string | undefined {
    return this.#read<string>("attachment", seq);
  }

  #load(): TaskState | null {
    const exists = this.#storage.sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'events'").toArray().length > 0;
    if (!exists) return null;
    let state = this.#read<TaskState>("snapshot", SNAPSHOT_VERSION) ?? null;
    for (const event of this.after(state?.seq ?? 0)) state = fold(state, event);
    return state;
  }

  /** Folds the event into the state, and adds what stores it to `writes`. */
  #take(event: Event, writes: Write[]): Recorded {
    const before = this.state();
    // An event that a fork copies comes with its time.
    const {
      type,
      attachment,
      seq: _,
      run: __,
      at = this.#clock.now(),
      ...data
    } = event as Event & Partial<Recorded> & { attachment?: string };
    const seq = (before?.seq ?? 0) + 1;
    // A message that finds the task at rest belongs to the run that it starts.
    const run = (before?.run.number ?? 1) + Number(isForAgent(event) && Boolean(before?.ending));
    const recorded = { ...data, type, seq, run, at } as Recorded;
    this.#state = fold(before, recorded);

    const text = JSON.stringify(data);
    const fits = text.length <= CHUNK_UNITS;
    const row = [seq, formatOf(event), run, at, type, fits ? text : null];
    writes.push(() => this.#storage.sql.exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", ...row));
    if (!fits) writes.push(...this.#chunks("event", seq, text));
    if (attachment !== undefined) writes.push(...this.#chunks("attachment", seq, JSON.stringify(attachment)));
    return recorded;
  }

  *#scan(after: number, types: string | null): Generator<Recorded> {
    const query = `SELECT * FROM events WHERE seq > ?1 AND (?2 IS NULL OR type IN (SELECT value FROM json_each(?2)))
      ORDER BY seq LIMIT ${PAGE_ROWS}`;
    for (let seq = after; ; ) {
      const rows = this.#storage.sql.exec<Row>(query, seq, types).toArray();
      for (const row of rows) {
        seq = row.seq;
        yield this.#decode(row);
      }
      if (rows.length < PAGE_ROWS) return;
    }
  }

  #decode({ seq, format, run, at, type, data }: Row): Recorded {
    if (format > FORMAT_VERSION)
      throw new Error(`This task was written in format ${format} by a newer Reins. Deploy that version.`);
    const fields = data === null ? this.#read<object>("event", seq) : (JSON.parse(data) as object);
    return { ...fields, type, seq, run, at } as Recorded;
  }

  #chunks(kind: ChunkKind, seq: number, json: string): Write[] {
    return Array.from({ length: Math.ceil(json.length / CHUNK_UNITS) }, (_, part) => () => {
      const data = sliceText(json, part * CHUNK_UNITS, (part + 1) * CHUNK_UNITS);
      this.#storage.sql.exec("INSERT INTO chunks VALUES (?, ?, ?, ?)", kind, seq, part, data);
    });
  }

  #read<T>(kind: ChunkKind, seq: number): T | undefined {
    const query = "SELECT data FROM chunks WHERE kind = ? AND seq = ? ORDER BY part";
    const parts = this.#storage.sql.exec<{ data: string }>(query, kind, seq).toArray();
    return parts.length === 0 ? undefined : (JSON.parse(parts.map(({ data }) => data).join("")) as T);
  }
}
