import { z } from "zod";
import { jsonObject } from "../../../definitions/schemas/fields.ts";
import type { JsonObject } from "../../../lib/json.ts";
import { randomHex } from "../../../lib/random.ts";
import { isoTime } from "../../../lib/time.ts";

export const kindSchema = z.enum(["fact", "preference", "lesson", "episode", "summary", "document", "profile"]);
export const statusSchema = z.enum(["active", "pending", "superseded", "archived", "reverted"]);
export type Kind = z.infer<typeof kindSchema>;
export type Status = z.infer<typeof statusSchema>;

/** What a flush may supersede and a consolidation may merge. */
export const STATEMENT_KINDS: readonly Kind[] = ["fact", "preference", "lesson", "summary"];
export const MAX_TEXT_CHARS = 8000;

/** A row of `memories`. */
export interface Memory {
  seq: number;
  id: string;
  scope_id: string;
  change_id: string;
  kind: Kind;
  status: Status;
  superseded_by: string | null;
  at: number;
  confidence: number;
  task_id: string | null;
  role: "user" | "assistant" | null;
  conversation: string | null;
  document: string | null;
  /** A chunk's place in its document, a profile's version, or the `seq` of the turn that an edited episode stands for. */
  position: number | null;
  /** JSON: the ids of the memories that it was made from. */
  sources: string;
  created_at: number;
  updated_at: number;
  /** JSON. */
  metadata: string;
  text: string;
}

export type Draft = Omit<Memory, "seq" | "scope_id" | "change_id" | "created_at" | "updated_at">;

export function draft(fields: Pick<Draft, "kind" | "text"> & Partial<Draft>): Draft {
  return {
    id: `mem_${randomHex(12)}`,
    status: "active",
    superseded_by: null,
    at: Date.now(),
    confidence: 1,
    task_id: null,
    role: null,
    conversation: null,
    document: null,
    position: null,
    sources: "[]",
    metadata: "{}",
    ...fields,
    text: fields.text.toWellFormed(),
  };
}

export function sourcesOf({ sources }: Pick<Memory, "sources">): string[] {
  return JSON.parse(sources) as string[];
}

export const memorySchema = z
  .object({
    id: z.string(),
    user: z.string().nullable(),
    pool: z.string().nullable(),
    text: z.string(),
    kind: kindSchema,
    status: statusSchema,
    at: z.iso.datetime(),
    confidence: z.number(),
    conversation: z.string().nullable(),
    role: z.enum(["user", "assistant"]).nullable(),
    metadata: jsonObject,
    source: z.object({
      change_id: z.string(),
      task_id: z.string().nullable(),
      document: z.string().nullable(),
      memory_ids: z.array(z.string()),
    }),
    superseded_by: z.string().nullable(),
    created_at: z.iso.datetime(),
  })
  .meta({ id: "Memory" });
export type MemoryView = z.infer<typeof memorySchema>;

export function memoryView(memory: Memory, { user, pool }: Pick<MemoryView, "user" | "pool">): MemoryView {
  const { id, text, kind, status, confidence, conversation, role, change_id, task_id, document } = memory;
  return {
    id,
    user,
    pool,
    text,
    kind,
    status,
    at: isoTime(memory.at),
    confidence,
    conversation,
    role,
    metadata: JSON.parse(memory.metadata) as JsonObject,
    source: { change_id, task_id, document, memory_ids: sourcesOf(memory) },
    superseded_by: memory.superseded_by,
    created_at: isoTime(memory.created_at),
  };
}
