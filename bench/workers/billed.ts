// The product, counting what Cloudflare bills. Locally the Worker and its objects share one isolate, and so the counts.
import { TaskBase } from "../../durable-objects/task.ts";
import { databasesOf } from "../../harness/workers/databases.ts";
import type { Env } from "../../src/adapters/deployment/settings.ts";
import { createReins } from "../../src/reins.ts";
import { meterD1 } from "./d1-meter.ts";

const zero = {
  requests: 0,
  objectRequests: 0,
  objectReads: 0,
  objectWrites: 0,
  objectBytes: 0,
  d1Reads: 0,
  d1Writes: 0,
  d1ReadCalls: 0,
  d1WriteCalls: 0,
  mainReadCalls: 0,
  mainWriteCalls: 0,
};
let counts = { ...zero };
let active = 0;
const reins = createReins();

const metered = new WeakMap<Env, Env>();
function withMeter(env: Env): Env {
  const count = (name: string, metas: D1Meta[]): void => {
    const kind = metas.some(({ rows_written }) => rows_written > 0) ? "WriteCalls" : "ReadCalls";
    counts[`d1${kind}`]++;
    if (name === "DB") counts[`main${kind}`]++;
    for (const { rows_read, rows_written } of metas) {
      counts.d1Reads += rows_read;
      counts.d1Writes += rows_written;
    }
  };
  if (!metered.has(env))
    metered.set(env, {
      ...env,
      ...Object.fromEntries(databasesOf(env).map(([name, d1]) => [name, meterD1(d1, (metas) => count(name, metas))])),
    });
  return metered.get(env) as Env;
}

type Method = (...args: unknown[]) => unknown;

function watch(owner: object, names: string[], saw: (result: unknown) => void): void {
  const methods = owner as Record<string, Method>;
  for (const name of names) {
    const original = methods[name] as Method;
    methods[name] = function (this: unknown, ...args) {
      const result = original.apply(this, args);
      saw(result);
      return result;
    };
  }
}

// Each RPC call and each alarm is one request.
const entries = Object.getOwnPropertyNames(TaskBase.prototype).filter((name) => name !== "constructor");
watch(TaskBase.prototype, entries, (result) => {
  counts.objectRequests++;
  active++;
  const done = (): number => active--;
  Promise.resolve(result).then(done, done);
});

export class Task extends reins.Task {
  constructor(ctx: DurableObjectState, env: Env) {
    const { storage } = ctx;
    let size = 0;
    // A cursor has its counts once it has been read, which its caller does before it awaits anything.
    watch(storage.sql, ["exec"], (cursor) =>
      queueMicrotask(() => {
        const { rowsRead, rowsWritten } = cursor as SqlStorageCursor<never>;
        counts.objectReads += rowsRead;
        counts.objectWrites += rowsWritten;
        counts.objectBytes += storage.sql.databaseSize - size;
        size = storage.sql.databaseSize;
      }),
    );
    watch(storage.kv, ["get", "list"], () => counts.objectReads++);
    watch(storage.kv, ["put", "delete"], () => counts.objectWrites++);
    watch(storage, ["setAlarm", "deleteAlarm"], () => counts.objectWrites++);
    super(ctx, withMeter(env));
  }
}

export default {
  async fetch(request, env, ctx): Promise<Response> {
    const { pathname } = new URL(request.url);
    if (pathname === "/meter") {
      const sizeOf = async (d1: D1Database): Promise<number> => (await d1.prepare("SELECT 1").all()).meta.size_after;
      const sizes = await Promise.all(databasesOf(env).map(([, d1]) => sizeOf(d1)));
      const taken = {
        ...counts,
        d1Size: sizes.reduce((sum, size) => sum + size),
        mainSize: await sizeOf(env.DB),
        active,
      };
      counts = { ...zero };
      return Response.json(taken);
    }
    counts.requests++;
    if (pathname !== "/cron") return reins.worker.fetch(request, withMeter(env), ctx);
    await reins.worker.scheduled({ scheduledTime: Date.now(), cron: "", noRetry() {} }, withMeter(env), ctx);
    return Response.json({});
  },
} satisfies ExportedHandler<Env>;
