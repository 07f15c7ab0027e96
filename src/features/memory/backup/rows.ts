// Memory's rows in a backup. They name each other by id and their scope by its owner, since a `seq` and a scope's id
// mean nothing in another database or tenant.

import { z } from "zod";
import { name } from "../../../definitions/schemas/fields.ts";
import { objectText, time } from "../../backup/table.ts";
import { CHANGE_KINDS, CHANGE_STATUSES } from "../store/commit.ts";
import { kindSchema, statusSchema } from "../store/memory.ts";

const memoryId = z.string().regex(/^mem_\w{1,64}$/);
const changeId = z.string().regex(/^chg_\w{1,64}$/);
const short = z.string().max(2000);
/** With its terms, a memory still fits one parameter. */
const long = z.string().max(100_000);
const owner = z.union([z.strictObject({ user: short }), z.strictObject({ pool: name })]);

const changeRow = z.strictObject({
  type: z.literal("change"),
  owner,
  id: changeId,
  kind: z.enum(CHANGE_KINDS),
  status: z.enum(CHANGE_STATUSES),
  task_id: short.nullable(),
  created_at: time,
  created_by: short.nullable(),
  approved_at: time.nullable(),
  approved_by: short.nullable(),
  reverted_at: time.nullable(),
  reverted_by: short.nullable(),
  digest: short.nullable(),
  detail: objectText.max(500_000).nullable(),
  by_write_pool: z.boolean(),
});

const memoryRow = z.strictObject({
  type: z.literal("memory"),
  owner,
  id: memoryId,
  change_id: changeId,
  kind: kindSchema,
  status: statusSchema,
  superseded_by: memoryId.nullable(),
  at: time,
  confidence: z.number().min(0).max(1),
  task_id: short.nullable(),
  role: z.enum(["user", "assistant"]).nullable(),
  conversation: short.nullable(),
  document: short.nullable(),
  /** A chunk's place or a profile's version. */
  position: z.int().nullable(),
  /** For an edited memory, the one whose place in the conversation it has. */
  in_place_of: memoryId.nullable(),
  sources: z.array(memoryId).max(10_000),
  created_at: time,
  updated_at: time,
  metadata: objectText.max(100_000),
  text: long,
  /** Each change that took it out of use, with its successor. */
  retirements: z.array(z.tuple([changeId, memoryId.nullable()])).max(10_000),
  /** Without `signs` and `vector` if the model refused the text. */
  embedding: z
    .strictObject({
      model: short,
      signs: z.base64().length(64).regex(/[^=]$/).nullable(),
      vector: z.base64().max(2000).nullable(),
    })
    .nullable(),
});

/** It follows all of its memories. */
const scopeRow = z.strictObject({
  type: z.literal("scope"),
  owner,
  consolidate_at: time.nullable(),
  consolidation_id: changeId.nullable(),
  consolidated_to: memoryId.nullable(),
  consolidated_at: time,
});

/** What has been measured of the tenant's embedding model. */
const embedderRow = z.strictObject({
  type: z.literal("embedder"),
  model: short.nullable(),
  dimensions: z.int().nullable(),
  baseline: z.number().min(0).lt(1).nullable(),
});

export const rowsSchema = z.array(z.discriminatedUnion("type", [changeRow, memoryRow, scopeRow, embedderRow]));
export type Row = z.infer<typeof rowsSchema>[number];
export type RowOf<Type extends Row["type"]> = Extract<Row, { type: Type }>;
