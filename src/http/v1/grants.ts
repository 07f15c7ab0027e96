import { z } from "zod";
import { attributionOf, type Bearer } from "../../adapters/access/caller.ts";
import { name } from "../../definitions/schemas/fields.ts";
import { deleteGrant, grantSchema, listGrants } from "../../features/connections/index.ts";
import { confirmGrant, makeLink } from "../../features/connections/requests.ts";
import { invalid } from "../../lib/result.ts";
import { readAtRest } from "../../runtime/tasks/follow.ts";
import { commandTask } from "../../runtime/tasks/start.ts";
import { confirmed } from "../../runtime/tasks/submit.ts";
import { type Incoming, limitMessages } from "../common/auth.ts";
import { found, must } from "../common/errors.ts";
import { secretReply } from "../common/replies.ts";
import { nothing, type Route, route } from "../common/route.ts";
import { awaitRest, taskParams } from "../common/task-calls.ts";
import { userName } from "./memories-scope.ts";
import { userOf, userParams, userQuery } from "./users.ts";

/** Lets every call in the task's tree that waits for this connection try again. The grant stands, whatever has become of the task. */
async function wake({ services, caller }: Incoming<Bearer>, via: string, wanted: string): Promise<void> {
  const { tenant } = caller;
  const task = await readAtRest(services, { tenant, id: via }, 0);
  for (const { id, task_id } of task.ok ? task.value.pending.filter(({ connection }) => connection === wanted) : []) {
    const command = {
      type: "settle",
      id,
      decision: { action: "answer" },
      by: attributionOf(caller),
      may_approve: false,
      via,
    } as const;
    await confirmed(
      services,
      await commandTask(services, { tenant, id: task_id }, command, { key: `grant ${id}`, digest: "" }),
    );
  }
}

export const grantRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/tasks/{id}/pending/{pending_id}/link",
    operation: "createAuthorizationLink",
    summary: "Make the link at which the user gives the grant that this item asks for. It works once",
    scopes: ["run"],
    token: "owner",
    params: taskParams.extend({ pending_id: z.string().max(100) }),
    body: nothing,
    response: z.object({ url: z.string(), expires_at: z.iso.datetime() }),
    async handle(input) {
      const { services, caller, request, params, basePath = "" } = input;
      const { user, pending } = await awaitRest(input, params.id, 0);
      const item = pending.find(({ id }) => id === params.pending_id);
      const connection = found(item?.connection, "such open item of kind authorization");
      await limitMessages(input);
      const callback = new URL(`${basePath}/oauth/callback`, request.url);
      const wanted = {
        tenant: caller.tenant,
        user: user ?? "",
        task_id: params.id,
        connection,
        resource: item?.resource,
        callback,
      };
      return secretReply(must(await makeLink(services, wanted)));
    },
  }),
  route({
    method: "POST",
    path: "/v1/grants",
    operation: "confirmGrant",
    summary: "Confirm a grant with the code that its callback gave, and let the task go on",
    scopes: ["run"],
    token: "user",
    body: z.strictObject({
      code: z.string().max(4096).meta({ description: "The code, or the address that has it" }),
      user: userName.optional().meta({ description: "With a key: who is signed in to the browser that has the code" }),
    }),
    response: z.object({ connection: z.string(), task_id: z.string() }),
    async handle(input) {
      const { services, caller, body } = input;
      const user = caller.kind === "user_token" ? caller.user : body.user;
      if (user === undefined)
        return must(
          invalid([
            { path: "user", message: "Required with a key: who is signed in to the browser that has the code" },
          ]),
        );
      const grant = must(await confirmGrant(services.db, caller.tenant, user, body.code));
      await wake(input, grant.task_id, grant.connection);
      return grant;
    },
  }),
  route({
    method: "GET",
    path: "/v1/users/{user}/grants",
    operation: "listGrants",
    summary: "List the connections for which a user has given a grant",
    scopes: ["read", "run", "manage"],
    params: userParams,
    query: userQuery,
    response: z.object({ data: z.array(grantSchema) }),
    handle: async (input) => ({
      data: await listGrants(input.services.db, { tenant: input.caller.tenant, user: userOf(input) }),
    }),
  }),
  route({
    method: "DELETE",
    path: "/v1/users/{user}/grants/{connection}",
    operation: "deleteGrant",
    summary: "Forget a user's tokens for a connection",
    scopes: ["run", "manage"],
    params: userParams.extend({ connection: name }),
    query: userQuery,
    response: z.object({ connection: z.string(), deleted: z.literal(true) }),
    async handle(input) {
      const {
        services,
        caller,
        params: { connection },
      } = input;
      const deleted = await deleteGrant(services.db, { tenant: caller.tenant, user: userOf(input) }, connection);
      return { connection, deleted: found(deleted, "such grant") };
    },
  }),
];
