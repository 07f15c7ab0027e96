import { z } from "zod";
import { text } from "../../catalog/schemas/fields.ts";
import { approveChange } from "../../memory/approve.ts";
import { changeSchema, type FullChange, fullChangeSchema, getChange, listChanges } from "../../memory/changes.ts";
import { consolidate } from "../../memory/consolidate.ts";
import { draftSkillSchema } from "../../memory/procedures.ts";
import { revertChange } from "../../memory/revert.ts";
import type { Caller } from "../../memory/scope.ts";
import { found, must } from "../errors.ts";
import { type Incoming, pageOf, pageQuery, type Route, route } from "../route.ts";
import { callerOf, idParams, scopeFields, scopeOf, scopeQuery } from "./memories-scope.ts";

const reading = { method: "GET", scopes: ["read", "approve", "manage"] } as const;
const one = { params: idParams, query: scopeQuery, response: fullChangeSchema };
const deciding = { ...one, method: "POST", scopes: ["approve", "manage"] } as const;

async function show({ services }: Incoming, caller: Caller, id: string): Promise<FullChange> {
  return found(await getChange(services.db, caller, id), "such change");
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
      const id = must(await consolidate(input.services, scopeOf(input, input.body), input.principal.key_id));
      const change = await show(input, callerOf(input, input.body), id);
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
    response: pageOf(changeSchema),
    handle: (input) => listChanges(input.services.db, callerOf(input, input.query), input.query),
  }),
  route({
    ...reading,
    ...one,
    path: "/v1/memory-changes/{id}",
    operation: "getMemoryChange",
    summary: "Read a change, with the memories that it adds and retires",
    handle: (input) => show(input, callerOf(input, input.query), input.params.id),
  }),
  route({
    ...deciding,
    path: "/v1/memory-changes/{id}/approve",
    operation: "approveMemoryChange",
    summary: "Apply a pending flush, or save a proposed skill",
    body: z.strictObject({ skill: z.strictObject(draftSkillSchema.shape).partial().optional() }),
    async handle(input) {
      const [caller, { id }] = [callerOf(input, input.query), input.params];
      must(await approveChange(input.services, input.principal, { caller, id, edits: input.body.skill }));
      return show(input, caller, id);
    },
  }),
  route({
    ...deciding,
    path: "/v1/memory-changes/{id}/revert",
    operation: "revertMemoryChange",
    summary: "Undo a change, or reject a pending one",
    async handle(input) {
      const [caller, { id }] = [callerOf(input, input.query), input.params];
      must(await revertChange(input.services.db, input.principal, { caller, id }));
      return show(input, caller, id);
    },
  }),
];
