import { z } from "zod";
import { isObject, type Json, type JsonObject } from "../common/json.ts";
import { taskSchema } from "../tasks/view.ts";
import { errorSchema } from "./errors.ts";
import type { Route } from "./route.ts";

/** Converts schemas, and gathers those that have an id under `components`. */
class Schemas {
  readonly components: JsonObject = {};

  convert(schema: z.ZodType, io: "input" | "output"): JsonObject {
    // Wrapped, so that a schema with an id becomes a reference even at the root.
    const converted = z.toJSONSchema(z.object({ root: schema }), { io, unrepresentable: "any" });
    const text = JSON.stringify(converted, (key, value: unknown) => {
      if (key === "$ref") return String(value).replace("#/$defs/", "#/components/schemas/");
      // Replies may gain fields.
      return io === "output" && key === "additionalProperties" && value === false ? undefined : value;
    });
    const { properties, $defs } = JSON.parse(text) as { properties: { root: JsonObject }; $defs?: JsonObject };
    Object.assign(this.components, $defs);
    return properties.root;
  }

  parameters(schema: z.ZodType | undefined, place: "path" | "query"): Json[] {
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

const { id, run, seq, created_at, updated_at, status, output, stop_reason, error, pending } = taskSchema.shape;
const taskForToken = z
  .object({ id, run, seq, created_at, updated_at, status, output, stop_reason, error, pending })
  .meta({ id: "TaskForToken", description: "The part of a task that a task token sees" });

function operation(route: Route, schemas: Schemas): JsonObject {
  const { scopes, token, body, response, also = [] } = route;
  const accepts = body ? { "application/json": body } : route.accepts;
  const reply = { "application/json": token && response === taskSchema ? z.union([response, taskForToken]) : response };
  const stream = also.includes("event-stream") ? { "text/event-stream": z.string() } : undefined;
  const once = {
    name: "Idempotency-Key",
    in: "header",
    required: false,
    schema: { type: "string", minLength: 1, maxLength: 255 },
  };
  return {
    operationId: route.operation,
    summary: route.summary,
    description: `Needs a key with the scope ${scopes.join(" or ")}${token ? ", or this task's token" : ""}.`,
    security: [...scopes.map((scope) => ({ key: [scope] })), ...(token ? [{ task_token: [] }] : [])],
    parameters: [
      ...schemas.parameters(route.params, "path"),
      ...schemas.parameters(route.query, "query"),
      ...(route.idempotent ? [once] : []),
    ],
    ...(accepts && {
      requestBody: { required: !body?.safeParse({}).success, content: schemas.content(accepts, "input") },
    }),
    responses: {
      200: { description: "Done", content: schemas.content({ ...reply, ...stream }, "output") },
      ...(also.includes("accepted") && {
        202: { description: "Accepted, and under way", content: schemas.content(reply, "output") },
      }),
      ...(stream && { 204: { description: "The task has ended, and the stream has nothing newer" } }),
      default: { description: "An error", content: schemas.content({ "application/json": errorSchema }, "output") },
    },
  };
}

export function openApiDocument(routes: readonly Route[]): JsonObject {
  const schemas = new Schemas();
  const open = (operationId: string, summary: string): JsonObject => ({
    get: { operationId, summary, security: [], responses: { 200: { description: "Done" } } },
  });
  const paths: Record<string, JsonObject> = {
    "/health": open("getHealth", "Whether the Worker is up"),
    "/openapi.json": open("getOpenApi", "This document"),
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
      },
    },
  };
}
