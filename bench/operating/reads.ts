// The D1 rows that a search and a usage report read, over 10,000 tasks and over 100,000.
// The tasks are made up, since so many would take hours to run. Their terms and charges come from the product's own functions.
import type { Api } from "../../harness/api.ts";
import { startRig } from "../../harness/scenarios/rig.ts";
import { bundle } from "../../harness/workerd.ts";
import { KEYS_A_MS } from "../../src/features/search/store.ts";
import { hashed, tag, termsIn } from "../../src/features/search/terms.ts";
import { addCharges } from "../../src/features/usage/store.ts";
import { type Statement, sql } from "../../src/lib/db/database.ts";
import { DAY_MS, isoDay } from "../../src/lib/time.ts";
import { type Row, verdict } from "../common/suite.ts";

const SIZES = [10_000, 100_000] as const;
const [USERS, AGENTS, DAYS, RARE, AT_ONCE] = [1000, 5, 28, 20, 2000];
const TENANT = "default";
const TEXTS = [
  "Where is my parcel? It has not arrived, and the tracking page shows nothing.",
  "I would like a refund, because the kettle was broken when it came.",
  "我的订单还没有发货，想申请退款，请尽快处理。",
];

async function send(api: Api, statements: Statement[]): Promise<void> {
  const response = await api.fetch("POST", "/batch", statements);
  if (!response.ok) throw new Error(await response.text());
}

async function fill(api: Api, count: number, now: number): Promise<void> {
  const tasks = Array.from({ length: count }, (_, number) => ({
    number,
    id: `task_${number.toString(16).padStart(32, "0")}`,
    at: Math.round(now - (DAYS * DAY_MS * (count - number)) / count),
    user: `user${(number * 7919) % USERS}`,
    subject: `agents/agent${Math.floor(number / 7) % AGENTS}`,
  }));
  for (let from = 0; from < count; from += AT_ONCE) {
    const rows = tasks.slice(from, from + AT_ONCE).map(({ number, id, at, user, subject }) => {
      const text = `${TEXTS[number % TEXTS.length]} ORD-${500_000 + number} ${number % (count / RARE) === 0 ? "giraffe" : ""}`;
      const terms = new Set([...termsIn(text), tag("user", user), tag("subject", subject)]);
      return [id, at, user, subject, [...terms].map((term) => hashed(TENANT, term))];
    });
    const each = sql`json_each(${JSON.stringify(rows)})`;
    const key = sql`(value ->> 1) * CAST(${KEYS_A_MS} AS INTEGER)`;
    await send(api, [
      sql`INSERT INTO tasks SELECT value ->> 0, ${TENANT}, 1, 'completed', value ->> 3, value ->> 2, NULL, 1, value ->> 1, NULL, 0, '{}' FROM ${each}`,
      sql`INSERT INTO task_terms SELECT ${key}, value ->> 0, value -> 4 FROM ${each}`,
      sql`INSERT INTO task_words (rowid, terms) SELECT ${key}, value -> 4 FROM ${each}`,
    ]);
  }
  const statements = [...Map.groupBy(tasks, ({ user, subject }) => `${user} ${subject}`).values()].flatMap((own) => {
    const charges = own.map(
      ({ at }) =>
        ({ seq: 0, at, model: "stand-in", purpose: "agent", runs: 1, input_tokens: 900, billionths: 9e5 }) as const,
    );
    return addCharges({ tenant: TENANT, user: own[0]?.user ?? "", subject: own[0]?.subject ?? "" }, charges);
  });
  for (let from = 0; from < statements.length; from += 500) await send(api, statements.slice(from, from + 500));
}

function requests(now: number): string[] {
  const week = `since=${isoDay(now - 20 * DAY_MS)}&until=${isoDay(now - 14 * DAY_MS)}`;
  return [
    ...[
      "q=ORD-500042",
      "q=giraffe",
      "q=refund",
      "q=退款",
      "q=giraffe parcel",
      `q=kettle&${week}`,
      "q=kettle&agent=agent2",
      "q=nowhere",
    ].map((asked) => `/v1/tasks?${asked}&limit=5`),
    ...["user", "agent", "model", "day"].map((group) => `/v1/usage?group_by=${group}`),
    "/v1/usage?group_by=user&user=user7",
  ];
}

async function measure(built: string, count: number, now: number): Promise<[answer: number, read: number][]> {
  const { api, close } = await startRig({ built, script: () => "", backend: () => "" });
  try {
    await api.send("GET", "/v1/tasks");
    await fill(api, count, now);
    const counts: [number, number][] = [];
    for (const path of requests(now)) {
      const response = await api.fetch("GET", path);
      counts.push([
        ((await response.json()) as { data: unknown[] }).data.length,
        Number(response.headers.get("rows-read")),
      ]);
    }
    return counts;
  } finally {
    await close();
  }
}

export async function searchReads(): Promise<Row[]> {
  const [built, now] = [await bundle("bench/workers/metered.ts"), Date.now()];
  const [small, large] = [await measure(built, SIZES[0], now), await measure(built, SIZES[1], now)];
  return requests(now).map((path, index) => {
    const [[before = 0, few = 0] = [], [after = 0, many = 0] = []] = [small[index], large[index]];
    return {
      Request: path,
      Results: before === after ? String(after) : `${before} and ${after}`,
      "Rows read, 10,000 tasks": String(few),
      "100,000 tasks": String(many),
      Target: verdict("At most twice", before === after && many <= 2 * few),
    };
  });
}
