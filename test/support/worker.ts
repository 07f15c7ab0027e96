// The product as it is deployed, with hooks around it: a clock that can be moved, crashes at chosen commits, and
// faults in front of the real D1. Only tests bundle this file.
import { z } from "zod";
import { asInvocation, takePeaks, watchD1, watchObjects, watchStorage } from "../../bench/workers/limits.ts";
import { createReins, defineTool, ToolError } from "../../src/reins.ts";
import { memorySeam } from "./memory-seams.ts";

const realNow = Date.now;
const hooks = {
  skew: 0,
  /** An alarm less than 70 s away moves the clock instead of being waited for. */
  hurry: true,
  /** By tenant or object: `{commit, when}` resets the object at its nth commit, and `every` at each nth. */
  crashes: {},
  /**
   * Statements that match fail, or hang until the fault is lifted. `first` looks only at a batch's first, and `allow`
   * lets that many calls through before.
   */
  d1: null,
  dropAlarms: false,
};
const commits = new Map();
const crashed = new Map();
const runs = [];
let held = 0;
Date.now = () => realNow() + hooks.skew;

async function passFault(name, queries) {
  const applies = () =>
    hooks.d1 &&
    (hooks.d1.binding ?? name) === name &&
    queries.slice(0, hooks.d1.first ? 1 : undefined).some((query) => new RegExp(hooks.d1.match).test(query));
  if (applies() && hooks.d1.allow-- > 0) return;
  held += 1;
  for (let waited = 0; applies() && hooks.d1.hang && waited < 30_000; waited += 20) await scheduler.wait(20);
  held -= 1;
  if (applies()) throw new Error("D1_ERROR: Network connection lost.");
}

const faulty = (name, d1) => watchD1(d1, (queries, call) => passFault(name, queries).then(call));

const wrapped = new WeakMap();
function withFaults(env) {
  if (!wrapped.has(env))
    wrapped.set(env, {
      ...env,
      TASKS: watchObjects(env.TASKS),
      DB: faulty("DB", env.DB),
      TRACES_DB: env.TRACES_DB && faulty("TRACES_DB", env.TRACES_DB),
    });
  return wrapped.get(env);
}

const reins = createReins({
  tools: [
    defineTool({
      name: "reserve",
      description: "Reserve stock",
      parameters: z.object({ sku: z.string(), quantity: z.int(), note: z.string().default("none") }),
      timeout_s: 1,
      check: ({ quantity }) => (quantity > 0 ? undefined : `quantity must be above zero, not ${quantity}`),
      async run({ sku, quantity, note }, { env, user, idempotency_key }) {
        runs.push({ sku, idempotency_key });
        if (sku === "gone") throw new ToolError("That item is sold out");
        if (sku === "closed") throw new ToolError("The warehouse is closed", { fatal: true });
        if (sku === "bug") throw new Error(`cannot connect with ${env.ADMIN_KEY}`);
        if (sku === "hang") await new Promise(() => {});
        return { reserved: quantity, note, user };
      },
    }),
  ],
});

export class Task extends reins.Task {
  constructor(ctx, env) {
    super(ctx, withFaults(env));
    const { storage } = ctx;
    const name = ctx.id.name;
    const setAlarm = storage.setAlarm.bind(storage);
    this.fireNow = () => setAlarm(realNow() + 1);
    storage.setAlarm = async (time) => {
      if (hooks.dropAlarms) return;
      const ahead = time - Date.now();
      if (hooks.hurry && ahead > 10 && ahead < 70_000) hooks.skew += ahead;
      return setAlarm(Math.max(realNow() + 1, time - hooks.skew));
    };
    const crash = () => {
      crashed.set(name, (crashed.get(name) ?? 0) + 1);
      ctx.abort("a test reset the object");
    };
    watchStorage(storage, (commit) => {
      const count = (commits.get(name) ?? 0) + 1;
      commits.set(name, count);
      const plan = hooks.crashes[name] ?? hooks.crashes[name.split("/")[0]];
      const due = plan && (plan.commit === count || count % plan.every === 0);
      if (due && plan.when === "before") crash();
      const result = commit();
      if (due && plan.when === "after") void storage.sync().then(crash);
      return result;
    });
    // The runtime retries a cut alarm by itself, but only after seconds.
    if (crashed.has(name) && hooks.hurry) this.fireNow();
  }

  async hook({ op, sql, stored }) {
    if (op === "crash") {
      crashed.set(this.ctx.id.name, (crashed.get(this.ctx.id.name) ?? 0) + 1);
      await this.ctx.storage.sync();
      this.ctx.abort("a test reset the object");
    }
    if (op === "kv") return Object.fromEntries(this.ctx.storage.kv.list());
    if (op === "restore") {
      for (const statement of stored.sql) this.ctx.storage.sql.exec(statement);
      for (const [key, value] of Object.entries(stored.kv)) this.ctx.storage.kv.put(key, value);
      return null;
    }
    if (op === "fire") return this.fireNow();
    if (op === "sql") return this.ctx.storage.sql.exec(sql).toArray();
    const { name } = this.ctx.id;
    const alarm = await this.ctx.storage.getAlarm();
    return { alarm_in_ms: alarm && alarm - realNow(), commits: commits.get(name), crashes: crashed.get(name) ?? 0 };
  }
}

async function control(request, env) {
  const { op, ...input } = await request.json();
  if (op === "set") return Object.assign(hooks, input.hooks);
  if (op === "skip") return Object.assign(hooks, { skew: hooks.skew + input.ms });
  if (op === "runs") return runs;
  if (op === "memory") return memorySeam(withFaults(env), input);
  if (op === "held") return held;
  if (op === "sweep") return asInvocation("the cron", () => reins.worker.scheduled({}, withFaults(env)));
  if (op === "peaks") return takePeaks();
  if (op === "d1")
    return (
      await env[input.binding ?? "DB"]
        .prepare(input.sql)
        .bind(...(input.params ?? []))
        .all()
    ).results;
  if (op === "drain") {
    for (let count = 0; count < input.count; count += 50)
      await Promise.all(Array.from({ length: 50 }, () => env.RATE_LIMITER.limit({ key: input.key })));
    return null;
  }
  return env.TASKS.getByName(input.name)
    .hook({ op, ...input })
    .catch((error) => (op === "crash" ? null : Promise.reject(error)));
}

export default {
  async fetch(request, env, ctx) {
    const { pathname } = new URL(request.url);
    if (pathname === "/__test") return Response.json((await control(request, env)) ?? null);
    return asInvocation(`${request.method} ${pathname}`, () => reins.worker.fetch(request, withFaults(env), ctx));
  },
};
