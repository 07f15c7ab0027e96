// The product, with every call to D1 delayed. `GET /trips` says how many came in sequence before the model was asked.
// Requests must come one at a time. Locally the Worker and its objects share one isolate, and so the count.
import { databasesOf } from "../../harness/workers/databases.ts";
import { watchD1 } from "../../harness/workers/limits.ts";
import type { Env } from "../../src/adapters/deployment/settings.ts";
import { createReins } from "../../src/reins.ts";

const reins = createReins();
let [delayMs, ended, calls] = [0, 0, 0];
let asked: { trips: number; calls: number } | undefined;

const distant = new WeakMap<Env, Env>();
function far(env: Env): Env {
  /** A call is one further in the sequence than any that had ended when it began, whether or not it waited for that. */
  const delayed = async <T>(_queries: string[], call: () => Promise<T>): Promise<T> => {
    const place = ended + 1;
    const [answer] = await Promise.all([call(), scheduler.wait(delayMs)]);
    [ended, calls] = [Math.max(ended, place), calls + 1];
    return answer;
  };
  if (!distant.has(env))
    distant.set(env, {
      ...env,
      ...Object.fromEntries(databasesOf(env).map(([name, d1]) => [name, watchD1(d1, delayed)])),
    });
  return distant.get(env) as Env;
}

const send = globalThis.fetch;
globalThis.fetch = (input, init): Promise<Response> => {
  if (String(input instanceof Request ? input.url : input).endsWith("/chat/completions"))
    asked ??= { trips: ended, calls };
  return send(input, init);
};

export class Task extends reins.Task {
  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, far(env));
  }
}

export default {
  fetch(request, env, ctx): Response | Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/trips") return reins.worker.fetch(request, far(env), ctx);
    const counted = asked;
    [delayMs, ended, calls, asked] = [Number(searchParams.get("delay")), 0, 0, undefined];
    return Response.json(counted ?? null);
  },
} satisfies ExportedHandler<Env>;
