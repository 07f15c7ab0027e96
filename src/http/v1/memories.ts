import { z } from "zod";
import { halfLifeDays, jsonObject, text } from "../../definitions/schemas/fields.ts";
import { getMemory, historyOf, listMemories, searchMemories } from "../../features/memory/read.ts";
import { scorePartsSchema } from "../../features/memory/search/ranking.ts";
import { kindSchema, MAX_TEXT_CHARS, memorySchema, statusSchema } from "../../features/memory/store/memory.ts";
import { addMemories, changeMemory } from "../../features/memory/write.ts";
import { withTenantModels } from "../../features/usage/outside.ts";
import { toPage } from "../../lib/page.ts";
import { found, must } from "../common/errors.ts";
import { idempotencyKeyOf, longPageQuery, pageOf, pageQuery, type Route, route } from "../common/route.ts";
import { idParams, requesterOf, scopeFields, scopeOf, scopeQuery } from "./memories-scope.ts";

const MAX_ITEMS = 500;
const MAX_METADATA_CHARS = 4096;

const givenKind = kindSchema.extract(["fact", "preference", "lesson", "episode"]);
const item = z.strictObject({
  text: text.max(MAX_TEXT_CHARS),
  kind: givenKind.default("fact"),
  at: z.iso.datetime({ offset: true, error: "Give a time with its zone, such as 2026-05-08T13:56:00Z" }).optional(),
  conversation: text.max(256).optional().meta({ description: "Episodes that share it are each other's context" }),
  confidence: z.number().min(0).max(1).optional(),
  metadata: jsonObject
    .refine(
      (value) => JSON.stringify(value).length <= MAX_METADATA_CHARS,
      `At most ${MAX_METADATA_CHARS} characters as JSON`,
    )
    .optional(),
});
const edit = item
  .extend({ kind: givenKind })
  .partial()
  .refine((fields) => Object.keys(fields).length > 0, "Give at least one field to change, such as text");

const reading = { method: "GET", scopes: ["read", "manage"] } as const;
const one = { path: "/v1/memories/{id}", params: idParams, query: scopeQuery, response: memorySchema };

export const memoryRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/memories",
    operation: "addMemories",
    summary: "Store memories as they are given, in order",
    scopes: ["run", "manage"],
    idempotent: true,
    body: z.strictObject({
      ...scopeFields,
      items: z
        .array(item)
        .min(1)
        .max(MAX_ITEMS, `One call takes at most ${MAX_ITEMS} memories. Send the rest in another`),
    }),
    response: z.object({ change_id: z.string(), data: z.array(memorySchema) }),
    async handle(input) {
      const { services, caller, body } = input;
      const author = { key_id: caller.key_id, idempotencyKey: idempotencyKeyOf(input) };
      return must(await addMemories(services.shards, scopeOf(input, body), body.items, author));
    },
  }),
  route({
    ...reading,
    method: "POST",
    path: "/v1/memories/search",
    operation: "searchMemories",
    summary: "Search a scope's active memories, best first",
    body: z.strictObject({
      ...scopeFields,
      query: text,
      limit: z.int().min(1).max(100).default(10),
      half_life_days: halfLifeDays.optional(),
    }),
    response: z.object({ data: z.array(memorySchema.extend({ score: z.number(), score_parts: scorePartsSchema })) }),
    async handle(input) {
      const { services, body } = input;
      const scope = scopeOf(input, body);
      return withTenantModels(services, scope.tenant, "search", async (models) => ({
        data: await searchMemories(services.shards, scope, body, models.ok ? models.value : {}),
      }));
    },
  }),
  route({
    ...reading,
    path: "/v1/memories",
    operation: "listMemories",
    summary: "List a scope's memories, newest first",
    query: pageQuery.extend({
      ...scopeFields,
      status: z.enum([...statusSchema.options, "all"]).default("active"),
      kind: kindSchema.optional(),
      task_id: text.optional(),
      change_id: text.optional(),
      document: text.optional(),
    }),
    response: pageOf(memorySchema),
    handle: (input) => listMemories(input.services.shards, scopeOf(input, input.query), input.query),
  }),
  route({
    ...reading,
    ...one,
    operation: "getMemory",
    summary: "Read a memory, whatever its status",
    handle: async (input) =>
      found(await getMemory(input.services.shards, requesterOf(input, input.query), input.params.id), "such memory"),
  }),
  route({
    ...one,
    method: "PATCH",
    operation: "editMemory",
    summary: "Supersede a memory with an edited copy, which has a new id",
    scopes: ["manage"],
    body: edit,
    handle: async (input) =>
      must(await changeMemory(input.services.shards, requesterOf(input, input.query), input.params.id, input.body)),
  }),
  route({
    ...one,
    method: "DELETE",
    operation: "archiveMemory",
    summary: "Archive a memory. It stays in the history",
    scopes: ["manage"],
    handle: async (input) =>
      must(await changeMemory(input.services.shards, requesterOf(input, input.query), input.params.id, null)),
  }),
  route({
    ...reading,
    ...one,
    path: "/v1/memories/{id}/history",
    operation: "getMemoryHistory",
    summary: "List a memory with what it replaced and what replaced it, newest first",
    query: longPageQuery.extend(scopeFields),
    response: pageOf(memorySchema),
    async handle(input) {
      const { services, params, query } = input;
      const all = found(await historyOf(services.shards, requesterOf(input, query), params.id), "such memory");
      const rest = all.slice(all.findIndex(({ id }) => id === query.cursor?.[0]) + 1);
      return toPage(
        rest,
        query.limit,
        ({ id }) => [id],
        (memory) => memory,
      );
    },
  }),
];
