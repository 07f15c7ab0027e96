// Stand-ins for Cloudflare under the real engine, on a virtual clock: each Durable Object and D1 is an SQLite database
// in memory. An object can be crashed at any commit, and what it does after that reaches nobody.
import { AsyncLocalStorage } from "node:async_hooks";
import { DatabaseSync } from "node:sqlite";
import { TaskService } from "../../src/runtime/engine/task.ts";

const NEVER = new Promise(() => {});
/** The life of the object whose code is running, if any. */
const running = new AsyncLocalStorage();

/** Makes a call to the outside, unless it comes from an object that has crashed. */
export const ifAlive = (call) => (running.getStore()?.isOver ? NEVER : call());

export const currentObject = () => running.getStore()?.object;

function query(database, text, params) {
  // Node 22 does not bind `?1` by position.
  const order = [...text.matchAll(/\?(\d+)/g)].map(([, position]) => params[position - 1]);
  return database.prepare(text.replace(/\?\d+/g, "?")).all(...(order.length > 0 ? order : params));
}

function transaction(database, work) {
  database.exec("BEGIN");
  try {
    const result = work();
    database.exec("COMMIT");
    return result;
  } catch (error) {
    database.exec("ROLLBACK");
    throw error;
  }
}

/** `fails` says whether the next call is lost. */
export function simulatedD1(fails) {
  const database = new DatabaseSync(":memory:");
  const batch = (statements) =>
    ifAlive(async () => {
      if (fails()) throw new Error("D1_ERROR: Network connection lost.");
      return transaction(database, () =>
        statements.map(({ text, params }) => ({ results: query(database, text, params) })),
      );
    });
  const prepare = (text, params = []) => ({
    text,
    params,
    bind: (...values) => prepare(text, values),
    all: async () => (await batch([{ text, params }]))[0],
  });
  return { prepare, batch, read: (text) => query(database, text, []) };
}

function copyOf({ database, kv }) {
  const copy = new DatabaseSync(":memory:");
  for (const { name, sql } of query(database, "SELECT name, sql FROM sqlite_master WHERE type = 'table'", [])) {
    copy.exec(sql);
    for (const row of query(database, `SELECT * FROM ${name}`, []).map(Object.values))
      query(copy, `INSERT INTO ${name} VALUES (${row.map(() => "?")})`, row);
  }
  return { database: copy, kv: new Map(kv) };
}

/** `commit` makes each write that is whole by itself. */
export function storageOn({ database, kv }, commit = (write) => write()) {
  const write = (work) => (database.isTransaction ? work() : commit(work));
  return {
    sql: {
      exec(text, ...params) {
        const run = () => (params.length > 0 ? query(database, text, params) : database.exec(text));
        const rows = /^\s*SELECT/.test(text) ? query(database, text, params) : write(run);
        return { toArray: () => rows };
      },
    },
    kv: {
      get: (key) => structuredClone(kv.get(key)),
      put: (key, value) => write(() => kv.set(key, structuredClone(value))),
      delete: (key) => write(() => kv.delete(key)),
      list: ({ prefix = "" } = {}) =>
        structuredClone([...kv].filter(([key]) => key.startsWith(prefix)).sort(([a], [b]) => (a < b ? -1 : 1))),
    },
    transactionSync: (work) => commit(() => transaction(database, work)),
    sync: () => ifAlive(async () => {}),
  };
}

/** One Task object. `world` gives `services`, `random`, `crashRate` and `guard`, and is told `committed`. */
export class SimulatedObject {
  disk = { database: new DatabaseSync(":memory:"), kv: new Map() };
  alarmAt = null;
  #world;
  #alarmTimer;
  /** All that a crash takes with it. */
  #life = null;

  constructor(world) {
    this.#world = world;
  }

  get isInAlarm() {
    return this.#life?.isInAlarm === true;
  }

  /** A call from the Worker or from another object. A crash cuts it off. */
  call(method, args) {
    const life = this.#wake();
    const answer = running.run(life, async () => structuredClone(await life.task[method](...structuredClone(args))));
    return Promise.race([answer, life.cutOff]);
  }

  crash() {
    const life = this.#life;
    if (!life) return;
    // The crashed code runs on, with a disk that nobody reads.
    this.disk = copyOf(this.disk);
    this.#life = null;
    life.isOver = true;
    life.cut(Object.assign(new Error("The object was reset"), { durableObjectReset: true }));
    // The platform retries an alarm that was cut short.
    if (life.isInAlarm) this.#setAlarm(Date.now() + this.#world.random.pick([1, 2000, 90_000]));
  }

  #wake() {
    if (this.#life) return this.#life;
    const { random, services } = this.#world;
    const { promise: cutOff, reject: cut } = Promise.withResolvers();
    cutOff.catch(() => {});
    const life = { object: this, isOver: false, isInAlarm: false, cutOff, cut };
    const commit = (write) => {
      const when = !life.isOver && random.chance(this.#world.crashRate) && random.pick(["before", "after"]);
      if (when === "before") this.crash();
      const result = write();
      if (!life.isOver) this.#world.committed(this);
      // Writes with no await between them reach the disk together, and so does an alarm that is set with them.
      if (when === "after") queueMicrotask(() => life.isOver || this.crash());
      return result;
    };
    const clock = {
      now: () => Date.now(),
      random: random.next,
      after(ms, fire) {
        const timer = setTimeout(() => life.isOver || running.run(life, fire), ms);
        return () => clearTimeout(timer);
      },
    };
    const setAlarm = (time) => life.isOver || this.#setAlarm(time);
    life.task = new TaskService({ storage: storageOn(this.disk, commit), setAlarm, clock }, services);
    this.#life = life;
    return life;
  }

  #setAlarm(time) {
    clearTimeout(this.#alarmTimer);
    this.alarmAt = time;
    // A timer cannot be set further ahead than 24 days.
    const ring = () => (Date.now() < time ? this.#setAlarm(time) : this.#world.guard(this.#ring()));
    this.#alarmTimer = setTimeout(ring, Math.min(2 ** 31 - 1, time - Date.now()));
  }

  async #ring() {
    // Only one handler runs at a time.
    if (this.isInAlarm) return this.#setAlarm(Date.now() + 1000);
    const life = this.#wake();
    [this.alarmAt, life.isInAlarm] = [null, true];
    await running.run(life, () => life.task.alarm()).catch((error) => life.isOver || Promise.reject(error));
    life.isInAlarm = false;
    if (!life.isOver) this.#world.alarmEnded(this);
  }
}
