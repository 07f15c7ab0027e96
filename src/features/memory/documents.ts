import { z } from "zod";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { type Page, type PageRequest, toPage } from "../../lib/page.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import type { DocumentText } from "./document-formats.ts";
import { commit, logChange, newChangeId, retire, selectRevision, untilCommitted } from "./store/commit.ts";
import { type Chunk, splitDocument } from "./store/document-chunks.ts";
import { draft, type Memory } from "./store/memory.ts";
import type { MemoryScope } from "./store/scope.ts";
import { inheritVectors } from "./store/search-index.ts";

/** A document is replaced in one transaction, which has to stay well within D1's 30 s. */
const MAX_CHUNKS = 2000;

export const documentSchema = z
  .object({ pool: z.string(), name: z.string(), chunks: z.int(), change_id: z.string(), created_at: z.iso.datetime() })
  .meta({ id: "Document" });
type DocumentView = z.infer<typeof documentSchema>;
type DocumentRow = Omit<DocumentView, "pool" | "created_at"> & { created_at: number };

function viewOf({ pool }: MemoryScope, row: DocumentRow): DocumentView {
  return { pool: pool ?? "", ...row, created_at: isoTime(row.created_at) };
}

export function selectChunks(scope: MemoryScope, name: string): Statement {
  return sql`SELECT * FROM memories INDEXED BY memories_by_document
    WHERE scope_id = ${scope.id} AND document = ${name} AND status = 'active' ORDER BY position`;
}

/** Replaces the document's chunks, unless they are the same. With no chunks it is archived. */
function replaceChunks(
  shards: Shards,
  scope: MemoryScope,
  name: string,
  chunks: Chunk[],
  key_id: string,
): Promise<Result<DocumentView>> {
  return untilCommitted(async () => {
    const [[read], old] = await shards
      .at(scope.id)
      .batch<[{ revision: number }, Memory]>([selectRevision(scope), selectChunks(scope, name)]);
    const added = chunks.map(({ text, page }, position) =>
      draft({ kind: "document", text, document: name, position, metadata: JSON.stringify({ page }) }),
    );
    const reply = ({ change_id, created_at }: Pick<Memory, "change_id" | "created_at">): Result<DocumentView> =>
      ok(viewOf(scope, { name, chunks: added.length, change_id, created_at }));
    if (
      old.length === added.length &&
      old.every(({ text, metadata }, at) => text === added[at]?.text && metadata === added[at].metadata)
    ) {
      return old[0] ? reply(old[0]) : fail("not_found", `There is no document '${name}' in the pool '${scope.pool}'.`);
    }

    const change_id = newChangeId();
    const log = [
      logChange(scope, { id: change_id, kind: added.length > 0 ? "document" : "archive", created_by: key_id }),
    ];
    const byText = new Map(old.map(({ text, id }) => [text, id]));
    const unchanged = added.flatMap(({ id, text }) =>
      byText.has(text) ? [{ from: byText.get(text) as string, to: id }] : [],
    );
    const plan = { scope, change_id, ...read, added, ...retire(old, added[0]?.id), log, settled: true };
    return (await commit(shards, { ...plan, whileBothIndexed: inheritVectors(unchanged) }))
      ? reply({ change_id, created_at: Date.now() })
      : null;
  });
}

export async function putDocument(
  shards: Shards,
  scope: MemoryScope,
  name: string,
  { parts }: DocumentText,
  key_id: string,
): Promise<Result<DocumentView>> {
  const chunks = splitDocument(parts);
  if (chunks.length === 0)
    return fail("invalid_request", "The document is empty. Send its text as the body, or DELETE it.");
  if (chunks.length <= MAX_CHUNKS) return replaceChunks(shards, scope, name, chunks, key_id);
  return fail(
    "body_too_large",
    `The document makes ${chunks.length} chunks, and the limit is ${MAX_CHUNKS}. Put it as several.`,
  );
}

export function deleteDocument(
  shards: Shards,
  scope: MemoryScope,
  name: string,
  key_id: string,
): Promise<Result<DocumentView>> {
  return replaceChunks(shards, scope, name, [], key_id);
}

export async function listDocuments(
  shards: Shards,
  scope: MemoryScope,
  { limit, cursor }: PageRequest,
): Promise<Page<DocumentView>> {
  const rows = await shards.at(scope.id).all<DocumentRow>(sql`
    SELECT document AS name, count(*) AS chunks, change_id, created_at FROM memories INDEXED BY memories_by_document
    WHERE scope_id = ${scope.id} AND document > ${cursor?.[0] ?? ""} AND status = 'active'
    GROUP BY document ORDER BY document LIMIT ${limit + 1}`);
  return toPage(
    rows,
    limit,
    ({ name }) => [name],
    (row) => viewOf(scope, row),
  );
}
