import { expect, test, vi } from "vitest";
import { Binding } from "../../src/lib/db/binding.ts";
import { sql } from "../../src/lib/db/database.ts";
import { follow } from "../../src/runtime/tasks/follow.ts";

vi.stubGlobal("scheduler", { wait: async () => {} });

const RESET = "D1 DB reset because its code was updated.";
const reads = (db) => db.batch([sql`SELECT 1`, sql` SELECT 2`]);
const writes = (db) => db.batch([sql`SELECT 1`, sql`UPDATE t SET n = n + 1`]);
const upserts = (db) => db.idempotentBatch([sql`REPLACE INTO t VALUES (1)`, sql`SELECT 1`]);

test.each([
  ["reads", RESET, reads, "fulfilled", 2],
  ["idempotent writes", "Network connection lost.", upserts, "fulfilled", 2],
  ["other writes", RESET, writes, "rejected", 1],
  ["reads", "D1 DB is overloaded. Too many requests queued.", reads, "rejected", 1],
  [
    "idempotent writes",
    "D1 DB storage operation exceeded timeout which caused object to be reset.",
    upserts,
    "rejected",
    1,
  ],
  ["idempotent writes", "Exceeded maximum DB size.", upserts, "rejected", 1],
])("%s that meet '%s' once", async (_what, message, send, status, calls) => {
  const batch = vi.fn(async () => [{ results: [] }]).mockRejectedValueOnce(new Error(`D1_ERROR: ${message}`));
  const statement = { bind: () => statement, all: async () => ({ results: [] }) };
  const [outcome] = await Promise.allSettled([send(new Binding({ prepare: () => statement, batch }, []))]);
  expect([outcome.status, batch.mock.calls.length]).toEqual([status, calls]);
});

test("an object that is overloaded is not called again, though its error is retryable", async () => {
  const stream = vi.fn().mockRejectedValue(Object.assign(new Error("Busy"), { retryable: true, overloaded: true }));
  const services = { env: { TASKS: { getByName: () => ({ stream }) } } };
  await expect(follow(services, { tenant: "t", id: "a" }, "key").next()).rejects.toThrow("Busy");
  expect(stream).toHaveBeenCalledTimes(1);
});
