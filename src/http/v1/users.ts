import { z } from "zod";
import { MAX_USER_CHARS } from "../../definitions/api/requests.ts";
import { FEATURES } from "../../features/index.ts";
import { profileSchema } from "../../features/memory/store/profile.ts";
import { eraseUser } from "../../features/privacy/erasure.ts";
import { exportSchema, exportUser } from "../../features/privacy/export.ts";
import { findUsers, MAX_FOUND } from "../../features/privacy/users.ts";
import { invalid } from "../../lib/result.ts";
import { must } from "../common/errors.ts";
import { longPageQuery, type Route, route } from "../common/route.ts";
import { readingProfile, saveProfile, savingProfile, showProfile } from "./memories-profiles.ts";
import { userName } from "./memories-scope.ts";

export const userParams = z.object({ user: userName });
export const userQuery = z.strictObject({
  user: userName.optional().meta({ description: "With - in the path, names a user that no path can hold: . or .." }),
});
const profile = { path: "/v1/users/{user}/profile", params: userParams, query: userQuery, response: profileSchema };

/** A URL's parser removes the segments `.` and `..`, however they are encoded. */
export function userOf(named: { params: z.infer<typeof userParams>; query: z.infer<typeof userQuery> }): string {
  if (named.query.user === undefined) return named.params.user;
  if (named.params.user === "-") return named.query.user;
  return must(invalid([{ path: "user", message: "To name the user in the query, put - in the path" }]));
}

export const userRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/users",
    operation: "findUsers",
    summary: `Find up to ${MAX_FOUND} users who have a task or a memory`,
    scopes: ["read", "manage"],
    query: z.strictObject({
      prefix: z.string().max(MAX_USER_CHARS).default("").meta({ description: "The start of the name, in any case" }),
    }),
    response: z.object({ data: z.array(z.object({ user: z.string() })) }),
    handle: async ({ services, caller, query }) => ({
      data: await findUsers(services.shards, caller.tenant, query.prefix),
    }),
  }),
  route({
    ...profile,
    ...readingProfile,
    operation: "getProfile",
    summary: "Read a user's profile",
    handle: (input) => showProfile(input, { user: userOf(input) }),
  }),
  route({
    ...profile,
    ...savingProfile,
    operation: "putProfile",
    summary: "Save a new version of a user's profile, unless it is unchanged",
    handle: (input) => saveProfile(input, { user: userOf(input) }),
  }),
  route({
    method: "GET",
    path: "/v1/users/{user}/export",
    operation: "exportUser",
    summary: "Read everything about a user: profile, memories, changes, spend, and tasks with their events and spans",
    scopes: ["read", "manage"],
    params: userParams,
    query: longPageQuery.extend(userQuery.shape),
    response: exportSchema(FEATURES),
    handle: async ({ services, caller, params, query }) =>
      must(await exportUser(services, { tenant: caller.tenant, user: userOf({ params, query }) }, query)),
  }),
  route({
    method: "DELETE",
    path: "/v1/users/{user}",
    operation: "eraseUser",
    summary: "Erase a user's memories, history, tasks, traces and spend. It cannot be undone",
    scopes: ["manage"],
    params: userParams,
    query: userQuery,
    response: userParams.extend({ status: z.enum(["erasing", "erased"]) }),
    also: ["only-accepted"],
    async handle(input) {
      const user = userOf(input);
      const isDone = await eraseUser(input.services, input.caller.tenant, user);
      return Response.json({ user, status: isDone ? "erased" : "erasing" }, { status: 202 });
    },
  }),
];
