import { type AlertDefinition, DEFAULT_WINDOW_S } from "../../definitions/schemas/alert.ts";
import { evaluate, traitsOf } from "../../lib/cel/expression.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import { asText, type JsonObject } from "../../lib/json.ts";
import { preview } from "../../lib/text.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { queueNotice, sendNotices } from "../webhooks/notices.ts";
import { alertsMigration } from "./states.ts";
import type { Values } from "./window.ts";

const AT_ONCE = 10;
/** Under the cron's period, so that each tick finds every alert due. */
const CHECK_MS = 30_000;

interface Due {
  tenant: string;
  name: string;
  body: string;
  archived_at: number | null;
  changes: number;
}

/** An alert that was archived while it fired is due once more, to end. */
function selectDue(): Statement {
  return sql`SELECT tenant, name, body, archived_at, coalesce(changes, 0) AS changes
    FROM heads INDEXED BY all_alerts CROSS JOIN definitions USING (tenant, kind, name, version) LEFT JOIN alert_states USING (tenant, name)
    WHERE heads.kind = 'alerts' AND (archived_at IS NULL OR changes % 2) AND coalesce(checked_at, 0) < ${Date.now() - CHECK_MS}
    ORDER BY checked_at LIMIT ${AT_ONCE}`;
}

/** The new state, and its notice if it is a change. Both count only if no other tick has changed the alert since it was read. */
function judge(
  { tenant, name, archived_at, changes }: Due,
  alert: AlertDefinition,
  values: Values,
  now: number,
  missing: string[],
): Statement[] {
  const { description, when, window_s = DEFAULT_WINDOW_S, agent, workflow, side } = alert;
  const verdict = evaluate(when, values);
  const answer = verdict.ok && typeof verdict.value === "boolean" ? verdict.value : null;
  // On a part of the traffic it may fire, but not end.
  const holds = archived_at === null ? (missing.length > 0 ? answer || null : answer) : false;
  const seen: JsonObject = Object.fromEntries(
    traitsOf(when).variables.map((variable) => [variable, values[variable as keyof Values] ?? null]),
  );
  const absent = Object.keys(seen).filter((variable) => seen[variable] === null);
  const why =
    missing.length > 0
      ? `${missing.join(" and ")} did not answer`
      : absent.length > 0
        ? `Nothing in the window gives ${absent.join(" or ")}`
        : verdict.ok
          ? "The rule gave neither true nor false"
          : verdict.problem.message;
  const isChange = holds !== null && holds !== (changes % 2 === 1);
  const isUnmoved = sql`coalesce((SELECT changes FROM alert_states WHERE tenant = ${tenant} AND name = ${name}), 0) = ${changes}`;
  const figures = Object.entries(seen).map(
    ([variable, value]) => `${variable} = ${typeof value === "number" ? Number(value.toPrecision(4)) : asText(value)}`,
  );
  const heading = `${name} ${holds ? "has fired" : archived_at === null ? "has ended" : "has been archived"}${description ? `: ${description}` : "."}`;
  const notice = {
    type: holds ? "alert.fired" : "alert.resolved",
    at: now,
    alert: { name, description, when, window_s, agent, workflow, side, values: seen } as JsonObject,
    details: { text: `${heading}\n${preview(figures.join(", "), 1000)}` },
  } as const;
  return [
    ...(isChange ? [queueNotice(tenant, [name, changes + 1], notice, isUnmoved)] : []),
    sql`INSERT INTO alert_states SELECT ${tenant}, ${name}, ${changes + Number(isChange)}, ${isChange ? now : null}, ${now},
        ${JSON.stringify(seen)}, ${holds === null ? why : null} WHERE ${isUnmoved}
      ON CONFLICT DO UPDATE SET changes = excluded.changes, changed_at = coalesce(excluded.changed_at, changed_at),
        checked_at = excluded.checked_at, seen = excluded.seen, undecided = excluded.undecided`,
  ];
}

/** Checks some alerts, and sends what is due. True if either has more. */
async function checkAlerts(services: Services): Promise<boolean> {
  const { db, shards, settings } = services;
  const { selectWindow, valuesIn } = await import("./window.ts");
  const now = Date.now();
  const due = (await db.all<Due>(selectDue())).map((row) => {
    const alert = JSON.parse(row.body) as AlertDefinition;
    return { row, alert, queries: selectWindow(row.tenant, alert, now) };
  });
  if (due.length > 0) {
    const asked = due.flatMap(({ queries }) => queries);
    const { answers, missing } = await shards.answering((each) => each.batch(asked));
    const rows = asked.map((_, at) => answers.flatMap((own) => own[at] ?? []));
    await db.idempotentBatch(
      due.flatMap(({ row, alert, queries }) =>
        judge(row, alert, valuesIn(rows.splice(0, queries.length), alert, settings.upkeepUsd, now), now, missing),
      ),
    );
  }
  return (await sendNotices(services)) || due.length === AT_ONCE;
}

export const alerts: Feature = {
  migrations: [alertsMigration],
  backup: { scratch: ["alert_states"] },
  cron: [
    {
      name: "alerts",
      calls: 30,
      rounds: 30,
      isDue: () => sql`SELECT 1 FROM heads INDEXED BY all_alerts WHERE kind = 'alerts' LIMIT 1`,
      run: checkAlerts,
    },
  ],
};
