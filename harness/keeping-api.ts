import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Api, refusal } from "./api.ts";

const DOCUMENT = /^(\/v1\/pools\/[^/]+\/documents)\/(.+)$/;

/**
 * For loading the examples again. A PUT goes through only where nothing is stored, or where what is stored came from
 * an earlier load. So a change to an example's file arrives, and a change made through the API or the console stays.
 */
export class KeepingApi extends Api {
  /** What was not loaded, and why. */
  readonly notes: string[] = [];
  readonly #file: string;
  /** By path: a definition's ETag, or a document's change, as the last load left it. */
  readonly #loaded: Record<string, string>;

  /** `file` belongs with the Worker's state, so that both are deleted together. */
  constructor(url: string, key: string, file: string) {
    super(url, key);
    this.#file = file;
    this.#loaded = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  }

  override async fetch(...request: Parameters<Api["fetch"]>): Promise<Response> {
    const [method, path, body, headers] = request;
    if (method !== "PUT") return super.fetch(...request);
    const last = this.#loaded[path];
    const name = path.slice("/v1/".length);
    const [, pool, document] = DOCUMENT.exec(path) ?? [];
    const kept = `Kept ${name} as you left it.`;
    if (pool && (await this.#changeOf(pool, document)) !== last) return this.#skip(kept);
    const condition: Record<string, string> = last ? { "If-Match": last } : { "If-None-Match": "*" };
    const response = await this.attempt(method, path, body, { ...headers, ...(!pool && condition) });
    if (response.status === 412) return this.#skip(kept);
    // An example may name something that was archived.
    if (!response.ok && this.notes.length > 0) {
      const { error } = (await response.json()) as { error: { message: string } };
      return this.#skip(`Did not load ${name}: ${error.message}`);
    }
    if (!response.ok) throw await refusal(method, path, response);
    this.#loaded[path] = (pool ? await this.#changeOf(pool, document) : response.headers.get("ETag")) ?? "";
    mkdirSync(dirname(this.#file), { recursive: true });
    writeFileSync(this.#file, JSON.stringify(this.#loaded));
    return response;
  }

  async #changeOf(documents: string, name: string | undefined): Promise<string | undefined> {
    for await (const each of this.client.list<{ name: string; change_id: string }>(documents))
      if (each.name === name) return each.change_id;
    return undefined;
  }

  #skip(note: string): Response {
    this.notes.push(note);
    return Response.json({});
  }
}
