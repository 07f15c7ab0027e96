import { z } from "zod";
import type { Bearer, KeyCaller } from "../../adapters/access/caller.ts";
import { decodeCursor } from "../../lib/page.ts";
import { invalid } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import type { Access, Incoming } from "./auth.ts";
import { MAX_BODY_BYTES, readJson, readText } from "./body.ts";
import { ApiError, must } from "./errors.ts";
import { parse } from "./validate.ts";

interface Spec<Params, Query, Body, Token extends Access["token"]> extends Access {
  token?: Token;
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** In OpenAPI's form, as in `/v1/tasks/{id}`. A parameter named `path` may hold slashes. */
  path: string;
  operation: string;
  summary: string;
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** For a body that may carry files. */
  maxBytes?: number;
  /** For a body that the handler reads itself: the schema of each media type. */
  accepts?: Record<string, z.ZodType>;
  response: z.ZodType;
  /** JSON unless given. */
  responseType?: string;
  /** It honours `Idempotency-Key`. */
  idempotent?: true;
  /** Answers besides a 200 in JSON, for the OpenAPI document. `only-accepted` takes the 200's place. */
  also?: readonly ("accepted" | "only-accepted" | "event-stream")[];
  /** Its reply has an `ETag`, and unless it is a GET it honours `If-Match`. For the OpenAPI document. */
  tagged?: true;
  /** The headers that the handler reads, for the OpenAPI document. */
  headers?: z.ZodType;
  /** Its caller is a key, unless the route takes tokens. */
  handle(
    input: Incoming<Token extends string ? Bearer : KeyCaller> & { params: Params; query: Query; body: Body },
  ): Promise<Response | object>;
}

export interface Route extends Omit<Spec<unknown, unknown, unknown, Access["token"]>, "handle"> {
  respond(incoming: Incoming<Bearer>, params: Record<string, string>, query: unknown): Promise<Response>;
}

export const nothing = z.strictObject({});

export function idempotencyKeyOf({ request }: Incoming<Bearer>): string | undefined {
  const key = request.headers.get("Idempotency-Key") ?? undefined;
  if (key === "" || (key ?? "").length > 255)
    throw new ApiError("invalid_request", "An Idempotency-Key has 1 to 255 characters.");
  return key;
}

/** Only the first value of a repeated parameter would be read, and a filter would silently lose the rest. */
export function refuseRepeats({ url }: Request): void {
  const names = [...new URL(url).searchParams.keys()];
  const faults = [...Map.groupBy(names, (name) => name)]
    .filter(([, given]) => given.length > 1)
    .map(([name, given]) => ({ path: preview(name, 100), message: `Given ${given.length} times. It takes one value` }));
  if (faults.length > 0) must(invalid(faults));
}

/** One description gives a route its access rule, its validation and its OpenAPI entry. */
export function route<Params = unknown, Query = unknown, Body = unknown, Token extends Access["token"] = undefined>({
  handle,
  ...spec
}: Spec<Params, Query, Body, Token>): Route {
  return {
    ...spec,
    async respond(incoming, rawParams, rawQuery) {
      const params = (spec.params && parse(spec.params, rawParams)) as Params;
      refuseRepeats(incoming.request);
      const query = parse<unknown>(spec.query ?? nothing, rawQuery) as Query;
      const body = (spec.body &&
        parse(spec.body, readJson(await readText(incoming.request, spec.maxBytes ?? MAX_BODY_BYTES), true))) as Body;
      const answer = await handle({ ...(incoming as Parameters<typeof handle>[0]), params, query, body });
      return answer instanceof Response ? answer : Response.json(answer);
    },
  };
}

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z
    .string()
    .transform(decodeCursor)
    .refine((cursor) => cursor !== undefined, "Pass the next_cursor of the page before, unchanged")
    .optional(),
});

/** For a list that most callers want whole. */
export const longPageQuery = pageQuery.extend({ limit: pageQuery.shape.limit.unwrap().default(1000) });

/** For a list that goes on while one of several databases is down. */
export function partialPageOf(item: z.ZodType): z.ZodType {
  const unavailable = z
    .array(z.string())
    .optional()
    .meta({ description: "The databases that did not answer. Their rows are missing" });
  return z.object({ data: z.array(item), next_cursor: z.string().nullable(), unavailable });
}

export function pageOf(item: z.ZodType): z.ZodType {
  return z.object({ data: z.array(item), next_cursor: z.string().nullable() });
}
