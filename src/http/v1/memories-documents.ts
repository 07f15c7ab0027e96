import { z } from "zod";
import { ANY_FILE, MAX_DOCUMENT_BYTES } from "../../definitions/api/documents.ts";
import { name } from "../../definitions/schemas/fields.ts";
import {
  type DocumentText,
  MAX_TEXT_BYTES,
  readDocument,
  tooMuchText,
} from "../../features/memory/document-formats.ts";
import { deleteDocument, documentSchema, listDocuments, putDocument } from "../../features/memory/documents.ts";
import { DOCX, fileType, PDF } from "../../lib/reading/file-type.ts";
import { decodeText, readBytes, readJson, readText } from "../common/body.ts";
import { ApiError, must } from "../common/errors.ts";
import { pageOf, pageQuery, type Route, route } from "../common/route.ts";
import { parse } from "../common/validate.ts";
import { scopeOf } from "./memories-scope.ts";

const asJson = z.strictObject({ text: z.string() });
export const textBodies = { "text/markdown": z.string(), "text/plain": z.string(), "application/json": asJson };

const file = z.string().meta({ format: "binary" });
const fileBodies = { [PDF]: file, [DOCX]: file, "text/html": z.string(), "text/csv": z.string(), [ANY_FILE]: file };

function textInJson(body: string): string {
  return parse(asJson, readJson(body, false)).text.replace(/\r\n?/g, "\n");
}

/** The body itself, or its `text` when it is sent as JSON. */
export async function readTextBody(request: Request, limit: number): Promise<string> {
  const body = await readText(request, limit);
  return /json/i.test(request.headers.get("Content-Type") ?? "") ? textInJson(body) : body;
}

async function readDocumentBody(request: Request, name: string): Promise<DocumentText> {
  const type = request.headers.get("Content-Type")?.toLowerCase() ?? "";
  // A form's boundaries and headers would be indexed as text.
  if (type.startsWith("multipart/"))
    throw new ApiError(
      "invalid_request",
      "Send the file itself as the body, as curl's --data-binary does, and no form.",
    );
  const bytes = await readBytes(request, MAX_DOCUMENT_BYTES, "Put it as several documents.");
  if (!type.includes("json") || fileType(bytes)) return must(await readDocument({ name, type, bytes }));
  if (bytes.length > MAX_TEXT_BYTES) return must<DocumentText>(tooMuchText());
  return { parts: [{ markdown: textInJson(decodeText(bytes, type)) }] };
}

/** Not a `pattern` of the OpenAPI document, since many of its readers lack \p. */
const DOCUMENT_NAME = /^[^\p{Cc}\p{Zl}\p{Zp}]{1,200}$/u;
const pool = z.object({ pool: name });
const one = {
  path: "/v1/pools/{pool}/documents/{name}",
  scopes: ["manage"],
  params: pool.extend({
    name: z
      .string()
      .refine((given) => DOCUMENT_NAME.test(given), "Use 1 to 200 characters on one line")
      .meta({ minLength: 1, maxLength: 200 }),
  }),
  response: documentSchema,
} as const;

export const documentRoutes: Route[] = [
  route({
    ...one,
    method: "PUT",
    operation: "putDocument",
    summary: "Split a PDF, DOCX, HTML, CSV, Markdown or text into searchable chunks, which replace the earlier ones",
    accepts: { ...textBodies, ...fileBodies },
    response: documentSchema.extend({ warnings: z.array(z.object({ code: z.string(), message: z.string() })) }),
    async handle(input) {
      const { services, caller, params, request } = input;
      const text = await readDocumentBody(request, params.name);
      const stored = must(await putDocument(services.shards, scopeOf(input, params), params.name, text, caller.key_id));
      return { ...stored, warnings: text.warnings ?? [] };
    },
  }),
  route({
    ...one,
    method: "DELETE",
    operation: "deleteDocument",
    summary: "Archive a document's chunks",
    async handle(input) {
      const { services, caller, params } = input;
      return must(await deleteDocument(services.shards, scopeOf(input, params), params.name, caller.key_id));
    },
  }),
  route({
    method: "GET",
    path: "/v1/pools/{pool}/documents",
    operation: "listDocuments",
    summary: "List a pool's documents, by name",
    scopes: ["read", "manage"],
    params: pool,
    query: pageQuery,
    response: pageOf(documentSchema),
    handle: (input) => listDocuments(input.services.shards, scopeOf(input, input.params), input.query),
  }),
];
