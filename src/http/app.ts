import { Hono } from "hono";
import { cors } from "hono/cors";
import { awaiting, type Bearer } from "../adapters/access/caller.ts";
import { TASK_ID } from "../core/journal/ids.ts";
import { preview } from "../lib/text.ts";
import type { Services } from "../runtime/ports/services.ts";
import { eraseIfQueued } from "../runtime/tasks/erase.ts";
import { applyRoutes } from "./bulk/apply.ts";
import { backupRoutes } from "./bulk/backup.ts";
import { chatRoutes } from "./chat/index.ts";
import { authorize, authorizeKey, type Incoming } from "./common/auth.ts";
import { ApiError, errorResponse, forCustomer } from "./common/errors.ts";
import type { Route } from "./common/route.ts";
import { checkStorage } from "./health.ts";
import { receiveHook } from "./hooks/index.ts";
import { oauthCallback } from "./oauth-callback.ts";
import { openAiRoutes } from "./openai/index.ts";
import { openApiDocument } from "./openapi.ts";
import { metricsRoutes } from "./operating/metrics.ts";
import { releaseRoutes } from "./operating/releases.ts";
import { usageRoutes } from "./operating/usage.ts";
import { accessRoutes } from "./v1/access.ts";
import { backtestRoutes } from "./v1/backtests.ts";
import { datasetRoutes } from "./v1/datasets.ts";
import { definitionRoutes } from "./v1/definitions.ts";
import { deliveryRoutes } from "./v1/deliveries.ts";
import { evalRoutes } from "./v1/evals.ts";
import { grantRoutes } from "./v1/grants.ts";
import { memoryRoutes } from "./v1/memories.ts";
import { memoryChangeRoutes } from "./v1/memories-changes.ts";
import { documentRoutes } from "./v1/memories-documents.ts";
import { poolProfileRoutes } from "./v1/memories-profiles.ts";
import { modelCheckRoutes } from "./v1/model-check.ts";
import { skillFileRoutes } from "./v1/skill-files.ts";
import { taskActionRoutes } from "./v1/task-actions.ts";
import { taskFileRoutes } from "./v1/task-files.ts";
import { taskTalkRoutes } from "./v1/task-talk.ts";
import { taskViewRoutes } from "./v1/task-views.ts";
import { userTokenRoutes } from "./v1/user-tokens.ts";
import { userRoutes } from "./v1/users.ts";

const routes: Route[] = [
  ...taskActionRoutes,
  ...taskViewRoutes,
  ...taskFileRoutes,
  ...taskTalkRoutes,
  ...userTokenRoutes,
  ...chatRoutes,
  ...definitionRoutes,
  ...applyRoutes,
  ...modelCheckRoutes,
  ...skillFileRoutes,
  ...memoryRoutes,
  ...memoryChangeRoutes,
  ...documentRoutes,
  ...poolProfileRoutes,
  ...datasetRoutes,
  ...evalRoutes,
  ...backtestRoutes,
  ...metricsRoutes,
  ...usageRoutes,
  ...releaseRoutes,
  ...userRoutes,
  ...grantRoutes,
  ...deliveryRoutes,
  ...accessRoutes,
  ...backupRoutes,
];

type Who = Incoming<Bearer>["caller"];

function honoPath(path: string): string {
  return path.replace(/\{(\w+)\}/g, (_all, name: string) => (name === "path" ? ":path{.+}" : `:${name}`));
}

/** A task that awaits erasure is hidden from every route. The look-up runs beside the key's, so it adds no round trip. */
async function withErasureDone(services: Services, route: Route, taskId: string, access: Promise<Who>): Promise<Who> {
  const erased = TASK_ID.test(taskId) ? eraseIfQueued(services, taskId) : Promise.resolve();
  const [caller] = await Promise.allSettled([access, route.startsEarly ? void erased.catch(() => undefined) : erased]);
  if (caller.status === "rejected") throw caller.reason;
  if (route.startsEarly) return awaiting(caller.value, erased);
  await erased;
  return caller.value;
}

/** The route's reply, once the caller is cleared. Any other caller gets only the refusal. */
async function onceCleared({ cleared }: Who, reply: Promise<Response>): Promise<Response> {
  await Promise.allSettled([reply]);
  await cleared;
  return reply;
}

export function createApp(basePath: string = ""): Hono<{ Bindings: Services }> {
  const app = new Hono<{ Bindings: Services }>();
  let document: string | undefined;

  // Any origin may call: access is by bearer token alone, never by cookie.
  app.use(cors({ exposeHeaders: ["Retry-After", "Location", "ETag", "Reins-Task-Id"], maxAge: 86_400 }));
  app.get("/health", (c) => c.json({ status: "ok" }));
  app.get("/health/storage", async (c) => {
    await checkStorage(c.env, c.req.raw);
    return c.json({ status: "ok" }, 200, { "Cache-Control": "no-store" });
  });
  app.get("/openapi.json", (c) => {
    document ??= JSON.stringify({ ...openApiDocument(routes), ...(basePath && { servers: [{ url: basePath }] }) });
    return c.body(document, 200, { "Content-Type": "application/json" });
  });

  app.get("/oauth/callback", (c) => oauthCallback(c.env, c.req.raw));
  app.route("/openai", openAiRoutes());
  app.all("/mcp", async (c) => {
    const incoming = await authorizeKey(c.env, c.req.raw, ["run"]);
    return (await import("./mcp/index.ts")).serveMcp(incoming);
  });
  app.post("/hooks/:tenant/:name", (c) =>
    receiveHook(c.env, c.req.raw, c.req.param("tenant"), c.req.param("name"), (work) => c.executionCtx.waitUntil(work)),
  );
  app.all("/hooks/:tenant/:name", (c) => {
    throw new ApiError("method_not_allowed", `A trigger takes POST, not ${c.req.method}.`, {
      headers: { Allow: "POST" },
    });
  });

  for (const route of routes) {
    app.on(route.method, honoPath(route.path), async (c) => {
      const [services, request, params, query] = [
        c.env,
        c.req.raw,
        c.req.param() as Record<string, string>,
        c.req.query(),
      ];
      const access = authorize(services, request, route, { taskId: params.id, token: query.token });
      const isOnTask = route.path.startsWith("/v1/tasks/{id}") && route.method !== "DELETE";
      const caller = await (isOnTask ? withErasureDone(services, route, params.id ?? "", access) : access).catch(
        (error: unknown) => {
          // Only customers call a chat, though it is not known yet who this is.
          throw route.path.startsWith("/chat/") ? forCustomer(error) : error;
        },
      );
      const reply = onceCleared(caller, route.respond({ request, services, caller, basePath }, params, query));
      return caller.kind === "user_token" ? reply.catch((error: unknown) => errorResponse(forCustomer(error))) : reply;
    });
  }
  for (const [path, group] of Map.groupBy(routes, (route) => route.path)) {
    const allowed = group.map(({ method }) => method).join(", ");
    app.all(honoPath(path), (c) => {
      throw new ApiError("method_not_allowed", `${path} takes ${allowed}, not ${c.req.method}.`, {
        headers: { Allow: allowed },
      });
    });
  }

  app.notFound((c) =>
    errorResponse(
      new ApiError("not_found", `There is no route ${preview(c.req.path, 200)}. GET /openapi.json lists them.`),
    ),
  );
  app.onError((error) => errorResponse(error));
  return app;
}
