import { z } from "zod";
import type { Audience, Bearer } from "../../adapters/access/caller.ts";
import { attributionOf, audienceOf } from "../../adapters/access/caller.ts";
import { ownerOf, TASK_ID } from "../../core/journal/ids.ts";
import { locateSource } from "../../core/journal/lineage.ts";
import { citationsOf } from "../../core/provenance/citations.ts";
import { publicEventSchema } from "../../definitions/api/events.ts";
import { decisionSchema, WHICH_CALL } from "../../definitions/api/requests.ts";
import { type Span, spanSchema } from "../../definitions/api/span.ts";
import {
  inboxItemSchema,
  ownSummarySchema,
  pendingDetailSchema,
  pendingKindSchema,
  sourceSchema,
  statusSchema,
  summarySchema,
  taskSchema,
} from "../../definitions/api/task.ts";
import { json, jsonObject } from "../../definitions/schemas/fields.ts";
import { inboxOf } from "../../features/evals/people.ts";
import { isSearch, searchTasks } from "../../features/search/search.ts";
import { otlpRequest } from "../../features/traces/otlp.ts";
import { encodeCursor, type Page } from "../../lib/page.ts";
import type { Result } from "../../lib/result.ts";
import { type TaskObject, withTask } from "../../runtime/ports/task-object.ts";
import { listInbox, listTasks } from "../../runtime/store/task-index.ts";
import { eraseIfQueued } from "../../runtime/tasks/erase.ts";
import type { ShownEvent } from "../../runtime/views/audience.ts";
import { treeSpans } from "../../runtime/views/trace.ts";
import type { TraceContext } from "../../runtime/views/trace-context.ts";
import { treePage } from "../../runtime/views/trace-pages.ts";
import type { Incoming } from "../common/auth.ts";
import { ApiError, found, must } from "../common/errors.ts";
import { streamReply } from "../common/replies.ts";
import { pageOf, pageQuery, partialPageOf, type Route, route } from "../common/route.ts";
import { awaitRest, onTask, shownTo, taskParams, waitQuery } from "../common/task-calls.ts";
import { parse } from "../common/validate.ts";
import { traceFilters } from "../operating/metrics.ts";
import { isInOrder, OUT_OF_ORDER, periodFields } from "../operating/period.ts";

const reading = { method: "GET", scopes: ["read"] } as const;
const seq = z.coerce.number().int().min(0);
const resumeHeader = z.object({ "Last-Event-ID": seq.optional() });

/** Every event after `after`, one a line. Pages are read as the client takes them, so no journal is held whole. */
async function eventLines(input: Incoming<Bearer>, id: string, after: number, audience: Audience): Promise<Response> {
  const read = (from: number): Promise<Page<ShownEvent>> =>
    onTask(input, id, (task) => task.events(from, 1000, audience));
  const encoder = new TextEncoder();
  let page = await read(after);
  const lines = new ReadableStream<Uint8Array>({
    async pull(controller) {
      controller.enqueue(encoder.encode(page.data.map((event) => `${JSON.stringify(event)}\n`).join("")));
      const last = page.data.at(-1);
      if (page.next_cursor === null || !last) controller.close();
      else page = await read(last.seq);
    },
  });
  const headers = {
    "Content-Type": "application/x-ndjson",
    "Content-Disposition": `attachment; filename="${id}.jsonl"`,
  };
  return new Response(lines, { headers });
}

const tracePlace = z.array(z.int().min(0)).max(100);
const traceQuery = z.strictObject({
  format: z.enum(["json", "otlp"]).default("json").meta({ description: "otlp gives the body of an OTLP/HTTP request" }),
  content: z.stringbool().default(false).meta({ description: "Whether otlp holds previews of what was said" }),
  limit: pageQuery.shape.limit.unwrap().optional().meta({ description: "Without this or cursor, all spans are given" }),
  cursor: pageQuery.shape.cursor.refine(
    (cursor) => tracePlace.optional().safeParse(cursor).success,
    "Pass the next_cursor of this trace's page before, unchanged",
  ),
});
const nextCursor = z.string().nullable().optional().meta({ description: "Only for a page" });

async function readTrace(
  input: Incoming,
  id: string,
  { limit, cursor }: z.output<typeof traceQuery>,
): Promise<{ spans: Span[]; context: TraceContext; next_cursor?: string | null }> {
  const onChild = async <T>(child: string, call: (task: TaskObject) => Promise<Result<T>>): Promise<T | null> => {
    const read = await withTask(input.services.env, input.caller.tenant, child, call);
    return read.ok ? read.value : null;
  };
  if (limit === undefined && cursor === undefined) {
    const trace = await onTask(input, id, (task) => task.trace());
    return { spans: await treeSpans(trace, (child) => onChild(child, (task) => task.trace())), context: trace.context };
  }
  const [place, size] = [cursor?.map(Number) ?? [], limit ?? 100];
  const top = await onTask(input, id, (task) => task.tracePart(place[0] ?? 0, size));
  const { spans, next } = await treePage(top, place, size, (child, after, room) =>
    onChild(child, (task) => task.tracePart(after, room)),
  );
  return { spans, context: top.context, next_cursor: next && encodeCursor(next) };
}

export const taskViewRoutes: Route[] = [
  route({
    ...reading,
    path: "/v1/tasks",
    operation: "listTasks",
    summary: "List tasks, newest first. A status here may lag by a few seconds",
    query: pageQuery
      .extend({
        status: statusSchema.optional(),
        agent: z.string().min(1).optional(),
        workflow: z.string().min(1).optional(),
        user: z.string().min(1).optional(),
        parent: z.string().min(1).optional(),
        top_level: z.stringbool().default(false).meta({ description: "Leaves out children and the trials of evals" }),
        failed_tools: z
          .stringbool()
          .default(false)
          .meta({ description: "Only tasks with a call that did not succeed" }),
        takeover: z.stringbool().default(false).meta({ description: "Only conversations that a person holds" }),
        q: z
          .string()
          .max(300)
          .optional()
          .meta({ description: "Words and ids that users, the agent or tools said. A task must have them all" }),
        model: z
          .string()
          .min(1)
          .max(300)
          .optional()
          .meta({ description: "Only tasks that have called this model, as GET /v1/usage names it" }),
        ...traceFilters,
        ...periodFields,
      })
      .refine(isInOrder, OUT_OF_ORDER),
    token: "user",
    response: partialPageOf(z.union([summarySchema, ownSummarySchema])),
    async handle({ services: { shards }, caller, query }) {
      if (caller.kind !== "user_token")
        return isSearch(query)
          ? must(await searchTasks(shards, caller.tenant, query))
          : listTasks(shards, caller.tenant, query);
      // A search would tell a user what tools have said, which they may not read.
      if (isSearch(query)) throw new ApiError("forbidden", "A search needs a key with the scope read.");
      const { limit, cursor, agent, status, since, until } = query;
      const page = await listTasks(shards, caller.tenant, {
        limit,
        cursor,
        agent,
        status,
        user: caller.user,
        by_token: true,
        isWhole: true,
        since,
        until,
      });
      return { ...page, data: page.data.map((summary) => ownSummarySchema.parse(summary)) };
    },
  }),
  route({
    ...reading,
    path: "/v1/tasks/{id}",
    operation: "getTask",
    summary: "Read a task, or wait for it to rest",
    token: "header",
    params: taskParams,
    query: waitQuery,
    response: taskSchema,
    handle: async (input) => shownTo(input, await awaitRest(input, input.params.id, input.query.wait)),
  }),
  route({
    ...reading,
    path: "/v1/tasks/{id}/events",
    operation: "listEvents",
    summary: "List a task's events, or follow them with Accept: text/event-stream",
    token: "query",
    params: taskParams,
    query: pageQuery.extend({
      after: seq.default(0),
      token: z.string().optional(),
      format: z.enum(["json", "jsonl"]).default("json").meta({ description: "jsonl downloads all events, one a line" }),
    }),
    response: pageOf(publicEventSchema),
    headers: resumeHeader,
    also: ["event-stream"],
    async handle(input) {
      const { request, caller, params, query } = input;
      const audience = audienceOf(caller);
      if (query.format === "jsonl" || /ndjson|jsonl/.test(request.headers.get("Accept") ?? ""))
        return eventLines(input, params.id, query.after, audience);
      if (!request.headers.get("Accept")?.includes("text/event-stream")) {
        const after = Number(query.cursor?.[0]) || query.after;
        return onTask(input, params.id, (task) => task.events(after, query.limit, audience));
      }
      const resumed = parse(resumeHeader, { "Last-Event-ID": request.headers.get("Last-Event-ID") || undefined });
      const stream = await onTask(input, params.id, (task) =>
        task.stream(resumed["Last-Event-ID"] ?? query.after, audience),
      );
      // A 204 is what tells a browser's EventSource to stop reconnecting.
      return stream ? streamReply(stream) : new Response(null, { status: 204 });
    },
  }),
  route({
    ...reading,
    path: "/v1/tasks/{id}/trace",
    operation: "getTrace",
    summary: "Read the spans of a task and its children",
    params: taskParams,
    query: traceQuery,
    response: z.union([
      z.object({ trace_id: z.string(), spans: z.array(spanSchema), next_cursor: nextCursor }),
      z.object({ resourceSpans: z.array(jsonObject), next_cursor: nextCursor }),
    ]),
    async handle(input) {
      const { services, params, query } = input;
      const { spans, context, next_cursor } = await readTrace(input, params.id, query);
      if (query.format === "json") return { trace_id: context.trace_id, spans, next_cursor };
      return { ...otlpRequest(spans, context, services.settings.telemetry.resource, query.content), next_cursor };
    },
  }),
  route({
    ...reading,
    path: "/v1/tasks/{id}/sources/{source_id}",
    operation: "getSource",
    summary: "Read the whole of a tool result in this task's tree, by the id that claims cite",
    params: taskParams.extend({ source_id: z.string() }),
    response: sourceSchema,
    async handle(input) {
      const { services, caller, params } = input;
      const place = locateSource(await onTask(input, params.id, (task) => task.root()), params.source_id);
      const read =
        place && (await withTask(services.env, caller.tenant, place.task_id, (task) => task.source(place.seq)));
      const source = found(read ?? undefined, "such source in this task's tree");
      const made = await Promise.all(
        [params.id, source.task_id].map((id) => onTask(input, id, (task) => task.claims(params.source_id))),
      );
      return { id: params.source_id, ...source, citations: citationsOf(made.flat(), source) };
    },
  }),
  route({
    ...reading,
    path: "/v1/tasks/{id}/steps/{n}/request",
    operation: "getStepRequest",
    summary: "Read the exact body that a step sent to the model",
    params: taskParams.extend({ n: z.coerce.number().int().min(1) }),
    query: z.strictObject({ seq: seq.min(1).optional().meta(WHICH_CALL) }),
    response: jsonObject,
    async handle(input) {
      const body = await onTask(input, input.params.id, (task) => task.stepRequest(input.params.n, input.query.seq));
      return new Response(body, { headers: { "Content-Type": "application/json" } });
    },
  }),
  route({
    ...reading,
    path: "/v1/tasks/{id}/values/{name}",
    operation: "getValue",
    summary: "Read a large output that the task gave as a $ref",
    token: "header",
    params: taskParams.extend({ name: z.string() }),
    response: json,
    async handle(input) {
      const { params, caller } = input;
      const body = await onTask(input, params.id, (task) => task.value(params.name, audienceOf(caller)));
      return new Response(body, { headers: { "Content-Type": "application/json" } });
    },
  }),
  route({
    method: "GET",
    path: "/v1/tasks/{id}/pending/{pending_id}",
    operation: "getPending",
    summary: "Read an open item whole, with what is needed to decide it",
    scopes: ["read", "approve"],
    params: taskParams.extend({ pending_id: z.string().max(100) }),
    response: pendingDetailSchema,
    async handle(input) {
      const { id, pending_id } = input.params;
      const owner = TASK_ID.test(ownerOf(pending_id)) ? ownerOf(pending_id) : id;
      const item = await onTask(input, owner, (task) => task.pendingItem(pending_id, id));
      if (item.root_id === owner) return item;
      await eraseIfQueued(input.services, item.root_id);
      return {
        ...item,
        assignment: item.conversation.findLast(({ role }) => role === "user")?.content,
        conversation: await onTask(input, item.root_id, (task) => task.lastTurns()),
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/pending",
    operation: "listPending",
    summary: "The tenant's inbox, oldest first",
    scopes: ["read", "approve"],
    query: pageQuery.extend({
      kind: pendingKindSchema.optional(),
      task_id: taskParams.shape.id.optional(),
      tool: z.string().max(256).optional(),
      actor: decisionSchema.shape.actor.meta({
        description: "Leaves out what this person has rated, and not what the key has",
      }),
    }),
    response: partialPageOf(inboxItemSchema),
    handle: ({ services, caller, query: { actor, task_id, ...filter } }) =>
      listInbox(services.shards, caller.tenant, {
        ...filter,
        isOfOneTask: Boolean(task_id),
        where: inboxOf(attributionOf(caller, actor), task_id),
      }),
  }),
];
