import { z } from "zod";
import { hasScope } from "../../adapters/access/caller.ts";
import { text } from "../../definitions/schemas/fields.ts";
import { approveChange } from "../../features/memory/approve.ts";
import {
  changeSchema,
  type FullChange,
  fullChangeSchema,
  getChange,
  listChanges,
} from "../../features/memory/changes.ts";
import { consolidate } from "../../features/memory/learning/consolidate.ts";
import { draftSkillSchema } from "../../features/memory/learning/procedures.ts";
import { revertChange } from "../../features/memory/revert.ts";
import type { Requester } from "../../features/memory/store/scope.ts";
import type { Incoming } from "../common/auth.ts";
import { ApiError, found, must } from "../common/errors.ts";
import { pageQuery, partialPageOf, type Route, route } from "../common/route.ts";
import { idParams, requesterOf, scopeFields, scopeOf, scopeQuery } from "./memories-scope.ts";

const reading = { method: "GET", scopes: ["read", "approve", "manage"] } as const;
const one = { params: idParams, query: scopeQuery, response: fullChangeSchema };
const deciding = { ...one, method: "POST", scopes: ["approve", "manage"] } as const;

const ONLY_PENDING = "The scope approve shows only pending changes. Others need read or manage.";

function onlyReviews({ caller }: Incoming): boolean {
  return !hasScope(caller, "read") && !hasScope(caller, "manage");
}

async function show({ services }: Incoming, requester: Requester, id: string): Promise<FullChange> {
  return found(await getChange(services.shards, requester, id), "such change");
}

export const memoryChangeRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/memories/consolidate",
    operation: "consolidateMemories",
    summary: "Merge fragments, refresh the profile and propose skills. A long one goes on in the background",
    scopes: ["manage"],
    body: scopeQuery,
    response: fullChangeSchema,
    also: ["accepted"],
    async handle(input) {
      const id = must(await consolidate(input.services, scopeOf(input, input.body), input.caller.key_id));
      const change = await show(input, requesterOf(input, input.body), id);
      return Response.json(change, { status: change.status === "running" ? 202 : 200 });
    },
  }),
  route({
    ...reading,
    path: "/v1/memory-changes",
    operation: "listMemoryChanges",
    summary: "List changes to memory, newest first",
    query: pageQuery.extend({
      ...scopeFields,
      status: changeSchema.shape.status.optional(),
      kind: changeSchema.shape.kind.optional(),
      task_id: text.optional(),
    }),
    response: partialPageOf(changeSchema),
    handle(input) {
      const { status = "pending" } = input.query;
      if (onlyReviews(input) && status !== "pending") throw new ApiError("forbidden", ONLY_PENDING);
      const filter = onlyReviews(input) ? { ...input.query, status } : input.query;
      return listChanges(input.services.shards, requesterOf(input, input.query), filter);
    },
  }),
  route({
    ...reading,
    ...one,
    path: "/v1/memory-changes/{id}",
    operation: "getMemoryChange",
    summary: "Read a change, with the memories that it adds and retires",
    async handle(input) {
      const change = await show(input, requesterOf(input, input.query), input.params.id);
      if (onlyReviews(input) && change.status !== "pending") throw new ApiError("forbidden", ONLY_PENDING);
      return change;
    },
  }),
  route({
    ...deciding,
    path: "/v1/memory-changes/{id}/approve",
    operation: "approveMemoryChange",
    summary: "Apply a pending flush, or save a proposed skill",
    body: z.strictObject({ skill: z.strictObject(draftSkillSchema.shape).partial().optional() }),
    async handle(input) {
      const [requester, { id }] = [requesterOf(input, input.query), input.params];
      must(await approveChange(input.services, input.caller, { requester, id, edits: input.body.skill }));
      return show(input, requester, id);
    },
  }),
  route({
    ...deciding,
    path: "/v1/memory-changes/{id}/revert",
    operation: "revertMemoryChange",
    summary: "Undo a change, or reject a pending one",
    async handle(input) {
      const [requester, { id }] = [requesterOf(input, input.query), input.params];
      must(await revertChange(input.services.shards, input.caller, { requester, id }));
      return show(input, requester, id);
    },
  }),
];
