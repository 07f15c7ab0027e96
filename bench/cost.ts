// What Cloudflare would bill for 1,000 tasks, from counts taken in workerd. The model and the tool are stand-ins.
import { bundle } from "../harness/workerd.ts";
import { billedFor, type Counts } from "./common/billed-tasks.ts";
import type { Row } from "./common/suite.ts";

const TASKS = 1000;
const STEPS = 5;
const TICKS_A_DAY = 24 * 60;

/** Dollars for one unit past what the Paid plan includes, and the Free plan's units a day. */
const METERS = {
  requests: { label: "Worker requests", price: 0.3e-6, free: 100_000 },
  objectRequests: { label: "Object requests and alarms", price: 0.15e-6, free: 100_000 },
  objectWrites: { label: "Object rows written", price: 1e-6, free: 100_000 },
  objectReads: { label: "Object rows read", price: 0.001e-6, free: 5_000_000 },
  d1Writes: { label: "D1 rows written", price: 1e-6, free: 100_000 },
  d1Reads: { label: "D1 rows read", price: 0.001e-6, free: 5_000_000 },
};

export async function cost(): Promise<Row[]> {
  const { before, counts, tick } = await billedFor(await bundle("bench/workers/billed.ts"), {
    tasks: TASKS,
    steps: STEPS,
  });
  const whole = (count: number): string => Math.floor(count).toLocaleString("en-US");
  const row = (Meter: string, count: string, dollars: number): Row => ({
    Meter,
    "1,000 tasks": count,
    "Paid, USD": dollars.toFixed(4),
  });
  const stored = (where: string, bytes: number, price: number): Row =>
    row(`${where} storage, for a month`, `${(bytes / 1e6).toFixed(1)} MB`, (bytes / 1e9) * price);
  return [
    ...Object.entries(METERS).map(([meter, { label, price, free }]) => {
      const [count, idle] = [counts[meter as keyof Counts], tick[meter as keyof Counts]];
      const room = free - idle * TICKS_A_DAY;
      return {
        ...row(label, whole(count), count * price),
        "One cron tick": whole(idle),
        "Free, tasks a day": whole((room / count) * TASKS),
      };
    }),
    stored("Object", counts.objectBytes, 0.2),
    stored("D1", counts.d1Size - before.d1Size, 0.75),
    { Meter: "D1 calls that write", "1,000 tasks": whole(counts.d1WriteCalls) },
    { Meter: "D1 calls that only read", "1,000 tasks": whole(counts.d1ReadCalls) },
  ];
}
