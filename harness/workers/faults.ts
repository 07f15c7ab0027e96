// Wraps the product in a clock that can be moved, object resets, lost alarms and D1 errors. `POST /__test` controls it.
// A test plans each fault. The soak sets SEED, and faults are then drawn at random.
import type { Reins, Env as ReinsEnv } from "../../src/reins.ts";
import { type Random, seeded } from "../random.ts";
import { databasesOf } from "./databases.ts";
import { asInvocation, takePeaks, watchD1, watchObjects, watchStorage } from "./limits.ts";

type Env = ReinsEnv & { SEED?: string; LOST_ALARMS?: string };
type When = "before" | "after";

interface Hooks {
  /** How far the clock is ahead, in milliseconds. */
  skew: number;
  /** An alarm less than 70 s away moves the clock instead of being waited for. Has no effect under SEED. */
  hurry: boolean;
  /** By tenant or object: `commit` resets the object at its nth commit, and `every` at each nth. */
  crashes: Record<string, { commit?: number; every?: number; when: When }>;
  /**
   * Statements that match fail, or hang until the fault is lifted. `first` looks only at a batch's first, and `allow`
   * lets that many calls through before. `error` is the message, which by default is that of a lost connection.
   */
  d1: { match: string; binding?: string; first?: boolean; allow?: number; hang?: boolean; error?: string } | null;
  /** By binding, the size that a database reports. */
  sizes: Record<string, number>;
  dropAlarms: boolean;
  /** By object, a method that it lacks, as one of an older version would. */
  lacking: Record<string, string>;
}

type ObjectCommand = { name: string } & (
  | { op: "crash" | "kv" | "fire" | "state" | "info" }
  | { op: "sql"; sql: string }
  | { op: "restore"; stored: { sql: string[]; kv: Record<string, unknown> } }
);

type Command =
  | ObjectCommand
  | { op: "held" | "sweep" | "try_sweep" | "peaks" }
  | { op: "set"; hooks: Partial<Hooks> }
  | { op: "skip"; ms: number }
  | { op: "random_faults"; on: boolean }
  | { op: "d1"; sql: string; params?: unknown[]; binding?: string }
  | { op: "drain"; key: string; count: number };

const D1_ERROR_RATE = 0.03;
const RESET_RATE = 0.004;

const realNow = Date.now;
const hooks: Hooks = { skew: 0, hurry: true, crashes: {}, d1: null, sizes: {}, dropAlarms: false, lacking: {} };
Date.now = () => realNow() + hooks.skew;

const commits = new Map<string, number>();
const crashed = new Map<string, number>();
/** How many D1 calls hang at this moment. */
let held = 0;

let random: Random | undefined;
let drawsFaults = false;
let injected = { d1_errors: 0, resets: 0, lost_alarms: 0 };

/** Whether the next piece of work fails at random, and on which side of it. */
function drawFault(env: Env, kind: keyof typeof injected, rate: number): When | null {
  random ??= seeded(env.SEED ?? 1);
  if (!drawsFaults || !random.chance(rate)) return null;
  injected[kind] += 1;
  return random.pick(["before", "after"] as const);
}

async function plannedD1Fault(binding: string, queries: string[]): Promise<When | null> {
  const applies = ({ d1 } = hooks): boolean =>
    d1 !== null &&
    (d1.binding ?? binding) === binding &&
    queries.slice(0, d1.first ? 1 : undefined).some((query) => new RegExp(d1.match).test(query));
  if (applies() && hooks.d1?.allow && hooks.d1.allow-- > 0) return null;
  held += 1;
  for (let waited = 0; applies() && hooks.d1?.hang && waited < 30_000; waited += 20) await scheduler.wait(20);
  held -= 1;
  return applies() ? "before" : null;
}

/** A call to the lacking method goes to a name that no object has, so the error is the runtime's own. */
function withOldObjects(namespace: DurableObjectNamespace): DurableObjectNamespace {
  const getByName: DurableObjectNamespace["getByName"] = (name, options) => {
    const stub = namespace.getByName(name, options);
    const lacking = hooks.lacking[name];
    return lacking ? new Proxy(stub, { get: (_, key) => Reflect.get(stub, key === lacking ? "absent" : key) }) : stub;
  };
  return { getByName } as DurableObjectNamespace;
}

const wrapped = new WeakMap<Env, Env>();
function withFaults(env: Env): Env {
  const faulty = (binding: string, d1: D1Database): D1Database =>
    watchD1(d1, async (queries, call) => {
      const when = (await plannedD1Fault(binding, queries)) ?? drawFault(env, "d1_errors", D1_ERROR_RATE);
      if (when === null) {
        const answer = await call();
        for (const { meta } of [answer].flat() as D1Result[]) meta.size_after = hooks.sizes[binding] ?? meta.size_after;
        return answer;
      }
      if (when === "after") await call();
      throw new Error(`D1_ERROR: ${hooks.d1?.error ?? "Network connection lost."}`);
    });
  const made = wrapped.get(env) ?? {
    ...env,
    TASKS: watchObjects(withOldObjects(env.TASKS)),
    ...Object.fromEntries(databasesOf(env, "DB|TRACES_DB|REINS_DB_.*").map(([name, d1]) => [name, faulty(name, d1)])),
  };
  wrapped.set(env, made);
  return made;
}

/** `moreOps` are further operations of `/__test`, by name. */
export function injectFaults(reins: Reins, moreOps: Record<string, (env: Env, command: object) => unknown> = {}) {
  class Task extends reins.Task {
    readonly #ctx: DurableObjectState;
    readonly #name: string;
    readonly #fireNow: () => Promise<void>;
    /** The status of each request that it has sent on for the Worker. */
    readonly #relayed: number[] = [];

    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, withFaults(env));
      const { storage, id } = ctx;
      const name = id.name ?? "";
      const setAlarm = storage.setAlarm.bind(storage);
      const hurries = (): boolean => hooks.hurry && env.SEED === undefined;
      this.#ctx = ctx;
      this.#name = name;
      this.#fireNow = () => setAlarm(realNow() + 1);
      storage.setAlarm = async (time) => {
        if (hooks.dropAlarms) return;
        if (drawFault(env, "lost_alarms", Number(env.LOST_ALARMS))) return storage.deleteAlarm();
        const ahead = Number(time) - Date.now();
        if (hurries() && ahead > 10 && ahead < 70_000) hooks.skew += ahead;
        return setAlarm(Math.max(realNow() + 1, Number(time) - hooks.skew));
      };
      watchStorage(storage, (commit) => {
        const count = (commits.get(name) ?? 0) + 1;
        commits.set(name, count);
        const plan = hooks.crashes[name] ?? hooks.crashes[name.split("/")[0] ?? ""];
        const isDue = plan && (plan.commit === count || (plan.every && count % plan.every === 0));
        const when = isDue ? plan.when : drawFault(env, "resets", RESET_RATE);
        if (when === "before") this.#crash();
        const result = commit();
        if (when === "after") void storage.sync().then(() => this.#crash());
        return result;
      });
      // The runtime retries a cut alarm by itself, but only after seconds.
      if (crashed.has(name) && hurries()) void this.#fireNow();
    }

    async fetch(request: Request): Promise<Response> {
      const response = await (reins.Task.prototype.fetch.call(this, request) as Promise<Response>);
      this.#relayed.push(response.status);
      return response;
    }

    #crash(): void {
      crashed.set(this.#name, (crashed.get(this.#name) ?? 0) + 1);
      this.#ctx.abort("a test reset the object");
    }

    async hook(command: ObjectCommand): Promise<unknown> {
      const { storage } = this.#ctx;
      switch (command.op) {
        case "crash":
          await storage.sync();
          return this.#crash();
        case "kv":
          return Object.fromEntries(storage.kv.list());
        case "restore":
          for (const statement of command.stored.sql) storage.sql.exec(statement);
          for (const [key, value] of Object.entries(command.stored.kv)) storage.kv.put(key, value);
          return null;
        case "fire":
          return this.#fireNow();
        case "sql":
          return storage.sql.exec(command.sql).toArray();
        default: {
          const alarm = await storage.getAlarm();
          const counts = { commits: commits.get(this.#name), crashes: crashed.get(this.#name) ?? 0 };
          return { alarm_in_ms: alarm && alarm - realNow(), ...counts, relayed: this.#relayed };
        }
      }
    }
  }

  async function control(command: Command, env: Env, ctx: ExecutionContext): Promise<unknown> {
    const more = moreOps[command.op];
    if (more) return more(withFaults(env), command);
    const controller = { scheduledTime: Date.now(), cron: "", noRetry(): void {} };
    const sweep = async (): Promise<void> =>
      asInvocation("the cron", () => reins.worker.scheduled(controller, withFaults(env), ctx));
    switch (command.op) {
      case "set":
        return Object.assign(hooks, command.hooks);
      case "skip":
        return Object.assign(hooks, { skew: hooks.skew + command.ms });
      case "held":
        return held;
      case "sweep":
        return sweep();
      case "try_sweep":
        return sweep().catch(() => null);
      case "peaks":
        return takePeaks();
      case "random_faults": {
        drawsFaults = command.on;
        const since = { injected, peaks: takePeaks() };
        injected = { d1_errors: 0, resets: 0, lost_alarms: 0 };
        return since;
      }
      case "d1": {
        const { binding, sql, params = [] } = command;
        const answers = databasesOf(env, binding).map(([, d1]) =>
          d1
            .prepare(sql)
            .bind(...params)
            .all(),
        );
        return (await Promise.all(answers)).flatMap(({ results }) => results);
      }
      case "drain":
        for (let count = 0; count < command.count; count += 50)
          await Promise.all(Array.from({ length: 50 }, () => env.RATE_LIMITER?.limit({ key: command.key })));
        return null;
      default: {
        const object = env.TASKS.getByName(command.name) as unknown as Task;
        return object.hook(command).catch((error) => (command.op === "crash" ? null : Promise.reject(error)));
      }
    }
  }

  const worker = {
    async fetch(request, env, ctx): Promise<Response> {
      const { pathname } = new URL(request.url);
      if (pathname === "/__test") return Response.json((await control(await request.json(), env, ctx)) ?? null);
      return asInvocation(`${request.method} ${pathname}`, () => reins.worker.fetch(request, withFaults(env), ctx));
    },
  } satisfies ExportedHandler<Env>;
  return { Task, worker };
}
