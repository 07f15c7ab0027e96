import { ReinsClient } from "../client/index.ts";
import { TaskBase } from "../durable-objects/task.ts";
import { outsideTasks } from "./adapters/deployment/location.ts";
import type { Env } from "./adapters/deployment/settings.ts";
import type { Code } from "./definitions/code/gather.ts";
import { FEATURES } from "./features/index.ts";
import { createApp } from "./http/app.ts";
import { readBasePath, under } from "./http/base-path.ts";
import { consoleFile } from "./http/console.ts";
import { inProcess, NO_KEY } from "./http/in-process.ts";
import { runCron } from "./runtime/cron/index.ts";
import { defineServices } from "./runtime/services.ts";

export type { Env } from "./adapters/deployment/settings.ts";
export { type Agent, defineAgent, defineWorkflow, type Workflow } from "./definitions/code/define.ts";
export { type CodeTool, type CodeToolContext, defineTool, ToolError } from "./definitions/tools/code.ts";

export interface Reins {
  /** The Worker's default export. */
  worker: Required<Pick<ExportedHandler<Env>, "scheduled">> & {
    fetch(
      request: Request<unknown, CfProperties>,
      env: Env,
      ctx: ExecutionContext | Pick<ExecutionContext, "waitUntil">,
    ): Response | Promise<Response>;
  };
  /** The Durable Object class, to be exported under this name. */
  Task: new (
    ctx: DurableObjectState,
    env: Env,
  ) => Rpc.DurableObjectBranded;
  /** The client, in process and with the admin's rights. */
  client(env: Env): ReinsClient;
}

/** Builds the Worker, with what is written in TypeScript. `basePath` puts all of its routes and pages under a path. */
export function createReins({ basePath: given = "", ...code }: Code & { basePath?: string } = {}): Reins {
  const servicesOf = defineServices(FEATURES, code);
  const basePath = readBasePath(given);
  const app = createApp(basePath);
  return {
    worker: {
      fetch(request, env, ctx) {
        const serve = async (inner: Request): Promise<Response> =>
          (await consoleFile(inner, basePath)) ??
          app.fetch(inner, outsideTasks(servicesOf(env)), ctx as ExecutionContext);
        return basePath ? under(basePath, request, serve) : serve(request);
      },
      scheduled: (_controller, env) => runCron(outsideTasks(servicesOf(env))),
    },
    Task: class Task extends TaskBase {
      constructor(ctx: DurableObjectState, env: Env) {
        super(ctx, env, servicesOf(env));
      }
    },
    client: (env) =>
      new ReinsClient({
        url: "http://reins.invalid",
        key: NO_KEY,
        fetch: inProcess(app, outsideTasks(servicesOf(env))),
      }),
  };
}
