import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { simulate } from "../support/simulation.ts";

// SEED=n plays that seed alone, and SEEDS=n the first n.
const { SEED, SEEDS = 200 } = process.env;
const seeds = SEED ? [SEED] : Array.from({ length: Number(SEEDS) }, (_, index) => String(index + 1));

beforeAll(() => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] }));
afterAll(() => vi.useRealTimers());

test("under crashes, provider faults, slow tools, repeated decisions and cancels, every invariant holds", {
  timeout: 0,
}, async () => {
  const seen = new Set();
  for (const seed of seeds) {
    const events = await simulate(seed).catch((cause) => {
      throw new Error(`SEED=${seed}: ${cause.message}`, { cause });
    });
    for (const { type, item, reason } of events) seen.add([type, item?.kind ?? reason].join(" ").trim());
  }
  if (SEED) return;
  expect([...seen]).toEqual(
    expect.arrayContaining([
      ...["run.completed", "run.failed", "run.cancelled", "run.resumed", "run.recovered", "results.joined"],
      ...["run.stopped max_steps", "run.stopped timeout", "run.stopped unknown_outcome"],
      ...["pending.opened approval", "pending.opened unknown_outcome", "context.compacted threshold"],
    ]),
  );
});

test("a seed gives the same journal each time", async () => {
  expect(await simulate("7")).toEqual(await simulate("7"));
});
