import { Hono } from "hono";
import { cors } from "hono/cors";
import { awaiting, type Bearer } from "../adapters/access/caller.ts";
import { TASK_ID } from "../core/journal/ids.ts";
import { preview } from "../lib/text.ts";
import type { Services } from "../runtime/ports/services.ts";
import { eraseIfQueued } from "../runtime/tasks/erase.ts";
import { chatRoutes } from "./chat/index.ts";
import { authorize, authorizeKey, type Incoming } from "./common/auth.ts";
import { ApiError, errorResponse, forCustomer } from "./common/errors.ts";
import type { Route } from "./common/route.ts";
import { checkStorage } from "./health.ts";
import { openAiRoutes } from "./openai/index.ts";
import { taskActionRoutes } from "./v1/task-actions.ts";
import { taskFileRoutes } from "./v1/task-files.ts";
import { taskTalkRoutes } from "./v1/task-talk.ts";
import { taskViewRoutes } from "./v1/task-views.ts";
import { userTokenRoutes } from "./v1/user-tokens.ts";

/** These load at start-up. The rest are in managing.ts. */
const taskRoutes: Route[] = [
  ...taskActionRoutes,
  ...taskViewRoutes,
  ...taskFileRoutes,
  ...taskTalkRoutes,
  ...userTokenRoutes,
  ...chatRoutes,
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

type App = Hono<{ Bindings: Services }>;

async function allRoutes(): Promise<Route[]> {
  return [...taskRoutes, ...(await import("./managing.ts")).managingRoutes];
}

export function createApp(basePath: string = ""): App {
  const app: App = new Hono();
  let document: string | undefined;
  let whole: App | undefined;

  // Any origin may call: access is by bearer token alone, never by cookie.
  app.use(cors({ exposeHeaders: ["Retry-After", "Location", "ETag", "Reins-Task-Id"], maxAge: 86_400 }));
  app.get("/health", (c) => c.json({ status: "ok" }));
  app.get("/health/storage", async (c) => {
    await checkStorage(c.env, c.req.raw);
    return c.json({ status: "ok" }, 200, { "Cache-Control": "no-store" });
  });
  app.get("/openapi.json", async (c) => {
    const [routes, { openApiDocument }] = await Promise.all([allRoutes(), import("./openapi.ts")]);
    document ??= JSON.stringify({ ...openApiDocument(routes), ...(basePath && { servers: [{ url: basePath }] }) });
    return c.body(document, 200, { "Content-Type": "application/json" });
  });

  app.get("/oauth/callback", async (c) => (await import("./oauth-callback.ts")).oauthCallback(c.env, c.req.raw));
  app.route("/openai", openAiRoutes());
  app.all("/mcp", async (c) => {
    const incoming = await authorizeKey(c.env, c.req.raw, ["run"]);
    return (await import("./mcp/index.ts")).serveMcp(incoming);
  });
  app.post("/hooks/:tenant/:name", async (c) =>
    (await import("./hooks/index.ts")).receiveHook(
      c.env,
      c.req.raw,
      c.req.param("tenant"),
      c.req.param("name"),
      (work) => c.executionCtx.waitUntil(work),
    ),
  );
  app.all("/hooks/:tenant/:name", (c) => {
    throw new ApiError("method_not_allowed", `A trigger takes POST, not ${c.req.method}.`, {
      headers: { Allow: "POST" },
    });
  });

  addRoutes(app, taskRoutes, basePath);
  app.all("*", async (c) => {
    whole ??= await createWholeApi(basePath);
    return whole.fetch(c.req.raw, c.env);
  });
  app.onError((error) => errorResponse(error));
  return app;
}

function addRoutes(app: App, routes: Route[], basePath: string): void {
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
}

/** Every `route()`, and the answers to a wrong method and a wrong path. */
export async function createWholeApi(basePath: string = ""): Promise<App> {
  const [app, routes]: [App, Route[]] = [new Hono(), await allRoutes()];
  addRoutes(app, routes, basePath);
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
