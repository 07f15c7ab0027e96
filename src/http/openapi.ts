import { z } from "zod";
import { taskSchema, userTaskSchema } from "../definitions/api/task.ts";
import { isObject, type Json, type JsonObject } from "../lib/json.ts";
import { conditionHeaders } from "./common/conditions.ts";
import { errorSchema } from "./common/errors.ts";
import type { Route } from "./common/route.ts";
import { connectionSchema } from "./mcp/tools.ts";
import { chatRequestSchema } from "./openai/request.ts";

/** What `?format=` can ask for besides JSON. */
const DOWNLOADS: Record<string, string> = { csv: "text/csv", jsonl: "application/x-ndjson" };
/** It has no type, since some readers apply a stream's schema to its text and others to each event. */
const eventStream = z.unknown().meta({ description: "Server-sent events, each with JSON as its data" });
const idempotencyHeader = z.object({ "Idempotency-Key": z.string().min(1).max(255).optional() });

/** Says of a value what a client needs to know, where zod says how it is parsed. */
function plainly({ zodSchema, jsonSchema }: { zodSchema: unknown; jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  if (zodSchema instanceof z.ZodCodec && zodSchema.out instanceof z.ZodBoolean) jsonSchema.type = "boolean";
  if (jsonSchema.format === "date-time" || jsonSchema.format === "date") delete jsonSchema.pattern;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
}

/** Converts schemas, and gathers those that have an id under `components`. */
class Schemas {
  readonly components: JsonObject = {};

  convert(schema: z.ZodType, io: "input" | "output"): JsonObject {
    // Wrapped, so that a schema with an id becomes a reference even at the root.
    const converted = z.toJSONSchema(z.object({ root: schema }), { io, unrepresentable: "any", override: plainly });
    const text = JSON.stringify(converted, (key, value: unknown) => {
      if (key === "$ref") return String(value).replace("#/$defs/", "#/components/schemas/");
      // Replies may gain fields.
      return io === "output" && key === "additionalProperties" && value === false ? undefined : value;
    });
    const { properties, $defs } = JSON.parse(text) as { properties: { root: JsonObject }; $defs?: JsonObject };
    Object.assign(this.components, $defs);
    return properties.root;
  }

  parameters(schema: z.ZodType | undefined, place: "path" | "query" | "header"): Json[] {
    const { properties, required } = schema ? this.convert(schema, "input") : ({} as JsonObject);
    return Object.entries(isObject(properties) ? properties : {}).map(([name, property]) => ({
      name,
      in: place,
      required: Array.isArray(required) && required.includes(name),
      schema: property,
    }));
  }

  content(byType: Record<string, z.ZodType>, io: "input" | "output"): JsonObject {
    return Object.fromEntries(
      Object.entries(byType).map(([type, schema]) => [type, { schema: this.convert(schema, io) }]),
    );
  }
}

function downloadsOf({ query }: Route, schemas: Schemas): Record<string, z.ZodType> {
  const { properties } = (query ? schemas.convert(query, "input") : {}) as {
    properties?: { format?: { enum: string[] } };
  };
  const types = (properties?.format?.enum ?? []).flatMap((format) => DOWNLOADS[format] ?? []);
  return Object.fromEntries(types.map((type) => [type, z.string()]));
}

function operation(route: Route, schemas: Schemas): JsonObject {
  const { scopes, token, body, response, also = [] } = route;
  const accepts = body ? { "application/json": body } : route.accepts;
  const reply = {
    [route.responseType ?? "application/json"]:
      token && response === taskSchema ? z.union([response, userTaskSchema]) : response,
  };
  const stream = also.includes("event-stream") ? { "text/event-stream": eventStream } : undefined;
  const all = { ...reply, ...downloadsOf(route, schemas), ...stream };
  const isOfTask = token !== undefined && token !== "user" && token !== "owner";
  const ways = [
    scopes.length > 0 && `a key with the scope ${scopes.join(" or ")}`,
    isOfTask && "this task's token",
    token && "a user's token",
  ];
  const headers = route.tagged && { headers: { ETag: { schema: { type: "string" } } } };
  return {
    operationId: route.operation,
    summary: route.summary,
    description: `Needs ${ways.filter(Boolean).join(", or ")}.`,
    security: [
      ...scopes.map((scope) => ({ key: [scope] })),
      ...(isOfTask ? [{ task_token: [] }] : []),
      ...(token ? [{ user_token: [] }] : []),
    ],
    parameters: [
      ...schemas.parameters(route.params, "path"),
      ...schemas.parameters(route.query, "query"),
      ...schemas.parameters(route.headers, "header"),
      ...schemas.parameters(route.idempotent && idempotencyHeader, "header"),
      ...schemas.parameters(route.method === "GET" ? undefined : route.tagged && conditionHeaders, "header"),
    ],
    ...(accepts && {
      requestBody: { required: !body?.safeParse({}).success, content: schemas.content(accepts, "input") },
    }),
    responses: {
      ...(!also.includes("only-accepted") && {
        200: { description: "Done", ...headers, content: schemas.content(all, "output") },
      }),
      ...((also.includes("accepted") || also.includes("only-accepted")) && {
        202: { description: "Accepted, and under way", content: schemas.content(reply, "output") },
      }),
      ...(stream && { 204: { description: "The task has ended, and the stream has nothing newer" } }),
      default: { description: "An error", content: schemas.content({ "application/json": errorSchema }, "output") },
    },
  };
}

/** The routes outside /v1. Most follow other parties' protocols, whose replies are named here and not spelt out. */
function protocolPaths(schemas: Schemas): Record<string, JsonObject> {
  const object = z.looseObject({});
  const json = (schema: z.ZodType): Record<string, z.ZodType> => ({ "application/json": schema });
  const orStream = { ...json(object), "text/event-stream": eventStream };
  const keyWith = (...scopes: string[]): Json => scopes.map((scope) => ({ key: [scope] }));
  const takes = (byType: Record<string, z.ZodType>): Json => ({
    required: true,
    content: schemas.content(byType, "input"),
  });
  const gives = (description: string, byType: Record<string, z.ZodType>, error: z.ZodType = object): Json => ({
    200: { description, content: schemas.content(byType, "output") },
    default: { description: "An error", content: schemas.content(json(error), "output") },
  });
  const fired = z.union([
    z.object({ task_id: z.string() }),
    z.object({ skipped: z.literal(true), reason: z.string().optional() }),
    z.object({ challenge: z.string() }),
  ]);
  // The adapter turns text into parts before it parses, which its schema does not show.
  const message = chatRequestSchema.shape.messages.element;
  const content = z.union([z.string(), message.shape.content.out]).nullish();
  const chatRequest = chatRequestSchema.extend({ messages: z.array(message.extend({ content })).min(1) });
  return {
    "/hooks/{tenant}/{name}": {
      post: {
        operationId: "receiveDelivery",
        summary: "Give a trigger a delivery",
        description: "Needs no key. The sender proves itself by the trigger's scheme.",
        security: [],
        parameters: schemas.parameters(z.object({ tenant: z.string(), name: z.string() }), "path"),
        requestBody: takes({
          ...json(z.unknown()),
          "application/x-www-form-urlencoded": object,
          "text/plain": z.string(),
        }),
        responses: gives("Stored, skipped, or Slack's challenge", json(fired), errorSchema),
      },
    },
    "/openai/v1/chat/completions": {
      post: {
        operationId: "createChatCompletion",
        summary: "Run an agent by OpenAI's protocol",
        security: keyWith("run"),
        parameters: schemas.parameters(idempotencyHeader, "header"),
        requestBody: takes(json(chatRequest)),
        responses: gives("A chat completion or its chunks, in OpenAI's form", orStream),
      },
    },
    "/openai/v1/models": {
      get: {
        operationId: "listChatModels",
        summary: "List the agents as OpenAI's models",
        security: keyWith("run", "read"),
        responses: gives("A list in OpenAI's form", json(object)),
      },
    },
    "/openai/v1/models/{model}": {
      get: {
        operationId: "getChatModel",
        summary: "Read one agent as OpenAI's model",
        security: keyWith("run", "read"),
        parameters: schemas.parameters(z.object({ model: z.string() }), "path"),
        responses: gives("A model in OpenAI's form", json(object)),
      },
    },
    "/health/storage": {
      get: {
        operationId: "checkStorage",
        summary: "Whether a task can be stored",
        security: keyWith("read", "manage"),
        responses: gives("It can", json(z.object({ status: z.literal("ok") }))),
      },
    },
    "/mcp": {
      post: {
        operationId: "callMcp",
        summary: "Reach agents and workflows as MCP tools, over Streamable HTTP",
        security: keyWith("run"),
        parameters: schemas.parameters(connectionSchema, "query"),
        requestBody: takes(json(object)),
        responses: gives("A JSON-RPC reply", orStream),
      },
    },
  };
}

export function openApiDocument(routes: readonly Route[]): JsonObject {
  const schemas = new Schemas();
  const open = (operationId: string, summary: string, reply: z.ZodType): JsonObject => {
    const content = schemas.content({ "application/json": reply }, "output");
    return { get: { operationId, summary, security: [], responses: { 200: { description: "Done", content } } } };
  };
  const paths: Record<string, JsonObject> = {
    "/health": open("getHealth", "Whether the Worker is up", z.object({ status: z.literal("ok") })),
    "/openapi.json": open("getOpenApi", "This document", z.looseObject({ openapi: z.string() })),
    "/oauth/callback": {
      get: {
        operationId: "finishAuthorization",
        summary: "Where a provider sends a user's browser back. Its state is the proof",
        security: [],
        responses: {
          200: {
            description: "A page with the code that confirms the grant",
            content: { "text/html": { schema: { type: "string" } } },
          },
          303: { description: "To the connection's return_url, with the code" },
          default: {
            description: "A page that says what went wrong",
            content: { "text/html": { schema: { type: "string" } } },
          },
        },
      },
    },
    ...protocolPaths(schemas),
  };
  for (const route of routes)
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operation(route, schemas) };
  return {
    openapi: "3.1.0",
    info: { title: "Reins", version: "1" },
    paths,
    components: {
      schemas: schemas.components,
      securitySchemes: {
        key: { type: "http", scheme: "bearer" },
        task_token: { type: "http", scheme: "bearer", bearerFormat: "JWT" },
        user_token: { type: "http", scheme: "bearer", bearerFormat: "JWT" },
      },
    },
  };
}
