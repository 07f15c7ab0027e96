// A backup's file, for the CLI and the console: the lines that the server gives, as gzipped JSON Lines.

import {
  type BackupLine,
  type BackupStart,
  MAX_LINE_BYTES,
  type RestoreState,
} from "../src/definitions/api/backup-file.ts";
import type { ReinsClient } from "./index.ts";

/** The file is no whole backup. */
export class BackupFileError extends Error {
  override name = "BackupFileError";
}

export interface Contents {
  start: BackupStart;
  pages: number;
  /** By section. */
  counts: Record<string, number>;
}

/** Takes a backup's lines in turn, and refuses one that is missing, repeated or of another backup. */
class Checker {
  #start: BackupStart | undefined;
  #pages = 0;
  #hasEnded = false;
  readonly #counts = new Map<string, number>();

  add(line: BackupLine | null): void {
    if (!this.#start) {
      if (line?.type !== "start") throw new BackupFileError("This is not a backup. `reins backup` makes one.");
      this.#start = line;
      return;
    }
    const isNext =
      line?.type === "page" ? line.number === this.#pages + 1 : line?.type === "end" && line.pages === this.#pages;
    if (!isNext || this.#hasEnded || line?.backup !== this.#start.backup)
      throw new BackupFileError(`The backup is damaged: what follows page ${this.#pages} does not belong there.`);
    this.#hasEnded = line.type === "end";
    if (line.type !== "page") return;
    this.#pages += 1;
    this.#counts.set(line.section, (this.#counts.get(line.section) ?? 0) + line.count);
  }

  contents(): Contents {
    if (!this.#start || !this.#hasEnded)
      throw new BackupFileError("The backup is cut short: it has no last line. Copy it again, or make a new one.");
    return { start: this.#start, pages: this.#pages, counts: Object.fromEntries(this.#counts) };
  }
}

/** Writes a backup of the key's tenant, and holds one page at a time. */
export async function writeBackup(
  client: ReinsClient,
  write: (bytes: Uint8Array<ArrayBuffer>) => unknown,
  onPage: (pages: number) => void = () => {},
): Promise<Contents> {
  const checker = new Checker();
  const lines = client.list<BackupLine>("/v1/backup");
  const bytes = new ReadableStream<BufferSource>({
    async pull(controller) {
      const { done, value: line } = await lines.next();
      if (done) return controller.close();
      checker.add(line);
      if (line.type === "page") onPage(line.number);
      controller.enqueue(new TextEncoder().encode(`${JSON.stringify(line)}\n`));
    },
  });
  await bytes
    .pipeThrough(new CompressionStream("gzip"))
    .pipeTo(new WritableStream({ write: async (chunk) => void (await write(chunk)) }));
  return checker.contents();
}

/** A Blob, or a function that reads a file from its start and gives it unpacked. */
export type BackupFile = Blob | (() => AsyncIterable<Uint8Array>);

/** Gzip's checksum finds damage. A file that was unpacked is read too. */
export function isPacked(start: Uint8Array): boolean {
  return start[0] === 0x1f && start[1] === 0x8b;
}

async function* unpacked(file: Blob): AsyncGenerator<Uint8Array> {
  const start = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const reader = (
    isPacked(start) ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream()
  ).getReader();
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    await reader.cancel().catch(() => {});
  }
}

async function* linesOf(file: BackupFile): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let rest = "";
  try {
    for await (const bytes of typeof file === "function" ? file() : unpacked(file)) {
      const [more = "", ...others] = decoder.decode(bytes, { stream: true }).split("\n");
      const lines = [rest + more, ...others];
      rest = lines.pop() ?? "";
      if (rest.length > MAX_LINE_BYTES) throw new RangeError("A line is too long");
      yield* lines.filter((line) => line.trim());
    }
  } catch (cause) {
    const message = "The file is cut short or damaged, or is no backup. Copy it again, or make a new one.";
    throw new BackupFileError(message, { cause });
  }
  if (rest.trim()) yield rest;
}

function parsed(text: string): BackupLine | null {
  try {
    return JSON.parse(text) as BackupLine | null;
  } catch {
    return null;
  }
}

/** Reads the whole file, and throws unless it is one whole backup. */
export async function checkBackup(file: BackupFile): Promise<Contents> {
  const checker = new Checker();
  for await (const text of linesOf(file)) checker.add(parsed(text));
  return checker.contents();
}

export type Restored = Contents &
  Required<Pick<RestoreState, "missing_secrets" | "warnings">> & {
    /** An earlier run had completed it. */
    already_restored: boolean;
  };

/** Sends nothing until the file has been checked, and then only what the server does not have yet. */
export async function restoreBackup(
  client: ReinsClient,
  file: BackupFile,
  onPage: (stored: number, pages: number) => void = () => {},
): Promise<Restored> {
  const contents = await checkBackup(file);
  let [number, already_restored] = [-1, false];
  let state: RestoreState | undefined;
  for await (const text of linesOf(file)) {
    number += 1;
    if (state && number <= state.pages) continue;
    const raw = { type: "application/json", bytes: new TextEncoder().encode(text) };
    state = await client.request<RestoreState>("PUT", "/v1/restore", { raw });
    if (number === 0) already_restored = state.status === "completed";
    onPage(state.pages, contents.pages);
  }
  if (state?.status !== "completed") throw new BackupFileError("The file changed while it was read. Restore it again.");
  return {
    ...contents,
    already_restored,
    missing_secrets: state.missing_secrets ?? [],
    warnings: state.warnings ?? [],
  };
}

export async function abandonRestore(client: ReinsClient): Promise<void> {
  while (!(await client.request<{ done: boolean }>("DELETE", "/v1/restore")).done);
}

/** As in "definitions: 3, versions: 8". */
export function describeCounts({ counts }: Contents): string {
  const parts = Object.entries(counts).flatMap(([section, count]) =>
    count > 0 ? `${section.replaceAll("_", " ")}: ${count}` : [],
  );
  return parts.join(", ") || "nothing";
}

export const ERASURE_NOTICE =
  "A backup holds your users' words, and is not encrypted. A later erasure does not reach it: after a restore, erase again each user who was erased since.";
