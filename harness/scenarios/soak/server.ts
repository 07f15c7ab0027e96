import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { randomHex } from "../../../src/lib/random.ts";
import { startKillable } from "../../killable.ts";
import type { Limit, Peaks } from "../../platform-limits.ts";

/** Enough to outlast a minute of the request limit. */
const ATTEMPTS = 40;

type Headers = Record<string, string>;
type Injected = Record<"d1_errors" | "resets" | "lost_alarms", number>;

/** The faulty Worker, in a process that can be killed. It is called as a careful client would call it. */
export interface Server {
  /** Repeats the request while it gets no answer, a 429 or a 5xx. */
  call<T>(method: string, path: string, body?: object, more?: Headers): Promise<{ status: number; body: T }>;
  sql<Row>(query: string): Promise<Row[]>;
  setFaults(on: boolean): Promise<void>;
  /** SIGKILL, and a new start on the same state. It begins with two further databases, and has three from then on. */
  restart(): Promise<void>;
  counts: Injected & { kills: number; internal_errors: number };
  peaks: Peaks;
  close(): Promise<void>;
}

export async function startServer(bundle: string, modelUrl: string, seed: string, lostAlarms: number): Promise<Server> {
  const persist = mkdtempSync(join(tmpdir(), "reins-soak-"));
  const provider = { OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: "stand-in", MODEL: "stand-in" };
  const vars = { ADMIN_KEY: randomHex(24), SECRETS_KEY: randomHex(24), ALLOW_PRIVATE_URLS: "true", ...provider };
  const counts = { d1_errors: 0, resets: 0, lost_alarms: 0, kills: 0, internal_errors: 0 };
  const start = (): ReturnType<typeof startKillable> =>
    startKillable({
      bundle,
      vars: { ...vars, SEED: `${seed} ${counts.kills}`, LOST_ALARMS: String(lostAlarms) },
      persist,
      shards: counts.kills > 0 ? 3 : 2,
      directFetch: true,
      quiet: true,
    });
  let running = start();

  const server: Server = {
    counts,
    peaks: {},
    async call<T>(method: string, path: string, body?: object, more?: Headers): Promise<{ status: number; body: T }> {
      const headers = { authorization: `Bearer ${vars.ADMIN_KEY}`, ...more };
      for (let attempt = 1; attempt <= ATTEMPTS; await sleep(100 * attempt++)) {
        const answer = await fetch((await running).url + path, { method, headers, body: JSON.stringify(body) })
          .then(async (response) => ({ status: response.status, body: (await response.json()) as T }))
          .catch(() => undefined);
        if (answer?.status === 500) counts.internal_errors += 1;
        if (answer && answer.status < 500 && answer.status !== 429) return answer;
      }
      throw new Error(`${method} ${path} got no answer in ${ATTEMPTS} attempts`);
    },
    sql: async <Row>(query: string): Promise<Row[]> =>
      (await server.call<Row[]>("POST", "/__test", { op: "d1", sql: query })).body,
    async setFaults(on): Promise<void> {
      type Since = { injected: Injected; peaks: Peaks };
      const { injected, peaks } = (await server.call<Since>("POST", "/__test", { op: "random_faults", on })).body;
      for (const [kind, count] of Object.entries(injected)) counts[kind as keyof Injected] += count;
      for (const [limit, peak] of Object.entries(peaks))
        if (peak.count > (server.peaks[limit as Limit]?.count ?? 0)) server.peaks[limit as Limit] = peak;
    },
    async restart(): Promise<void> {
      await server.setFaults(true);
      counts.kills += 1;
      running = running.then(({ kill }) => kill()).then(start);
      await server.setFaults(true);
    },
    async close(): Promise<void> {
      await (await running).kill();
      rmSync(persist, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  return server;
}
