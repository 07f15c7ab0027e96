import type { VNode } from "preact";
import type { AlertState } from "../../client/types.ts";
import type { AlertDefinition } from "../../src/definitions/schemas/alert.ts";
import { listAll, useLoad } from "../common/loading.ts";
import { may } from "../common/rights.ts";
import { path } from "../common/session.ts";
import { Badge, Header, Time } from "../ui/parts.tsx";
import { Empty, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";

const REFRESH_MS = 15_000;
/** The cron checks every alert each minute. */
const LATE_MS = 600_000;

type Alert = AlertState & Partial<AlertDefinition> & { created_at?: string };

const readStates = (): Promise<AlertState[]> => listAll("/v1/alert-states");

async function readAlerts(): Promise<Alert[]> {
  const [states, definitions] = await Promise.all([
    readStates(),
    listAll<AlertDefinition & { name: string }>("/v1/alerts"),
  ]);
  return states
    .map((state) => ({ ...definitions.find(({ name }) => name === state.name), ...state }))
    .sort((a, b) => Number(b.firing) - Number(a.firing));
}

function describeValues({ values }: AlertState): string {
  const rounded = (_key: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;
  return Object.entries(values)
    .map(([name, value]) => `${name} = ${JSON.stringify(value, rounded)}`)
    .join(", ")
    .slice(0, 300);
}

/** The overview's notice. */
export function FiringAlerts(): VNode {
  const { value = [], error } = useLoad("firing", readStates, REFRESH_MS);
  return (
    <>
      {error && <p class="cause warn">The alerts could not be read. {error.message}</p>}
      {value
        .filter(({ firing }) => firing)
        .map((state) => (
          <p key={state.name} class="cause bad">
            <strong>{state.name}</strong> is firing. {describeValues(state)} <a href="#/alerts">See the alerts</a>
          </p>
        ))}
    </>
  );
}

function stateOf({ firing, checked_at, undecided }: Alert): VNode {
  if (firing) return <Badge status="failing">firing</Badge>;
  if (!checked_at) return <Badge status="not checked yet" />;
  return undecided ? <Badge status="unknown">undecided</Badge> : <Badge status="ok">quiet</Badge>;
}

function describe(alert: Alert): VNode {
  const { name, description, when, agent, workflow, side, undecided, firing } = alert;
  const scope = [agent ?? workflow, side && `the ${side} side`].filter(Boolean).join(", ");
  return (
    <>
      <a href={path`#/definitions/alerts/${name}`}>{name}</a> {description}
      <div class="dim">
        <code>{when}</code> {scope && `for ${scope}`}
      </div>
      <div class="dim">{describeValues(alert) && `Last seen: ${describeValues(alert)}`}</div>
      {undecided && (
        <div class="warn toned">
          {undecided.replace(/\.?$/, ".")} Until the rule gives an answer, the alert{" "}
          {firing ? "goes on firing" : "cannot fire"}.
        </div>
      )}
    </>
  );
}

const columns: Column<Alert>[] = [
  ["State", stateOf],
  ["Alert", describe, "wide whole linked"],
  [
    "Last change",
    ({ changed_at, firing }) =>
      changed_at && (
        <>
          {firing ? "Fired" : "Ended"} <Time at={changed_at} />
        </>
      ),
    "number",
  ],
  ["Checked", ({ checked_at }) => checked_at && <Time at={checked_at} />, "number minor"],
];

function States({ alerts }: { alerts: Alert[] }): VNode {
  const webhooks = alerts[0]?.webhooks ?? [];
  const isLate = alerts.every(
    ({ checked_at, created_at }) => Date.now() - Date.parse(checked_at ?? created_at ?? "") > LATE_MS,
  );
  return (
    <>
      {webhooks.length === 0 && (
        <p class="cause warn">
          Nobody is told when an alert fires. Give a <a href="#/definitions/webhooks">webhook</a> the events{" "}
          <code>alert.fired</code> and <code>alert.resolved</code>.
        </p>
      )}
      {isLate && (
        <p class="cause warn">
          No alert has been checked for over ten minutes, so these states are old. Check that the Worker's cron runs.
        </p>
      )}
      <Table rows={alerts} columns={columns} keyOf={({ name }) => name} stacks live />
      {webhooks.length > 0 && <p class="dim text">Sent to {webhooks.join(", ")}.</p>}
    </>
  );
}

export function Alerts(): VNode {
  const loaded = useLoad("alerts", readAlerts, REFRESH_MS);
  return (
    <>
      <Header title="Alerts">
        {may(["manage"]) && (
          <a class="button push" href="#/definitions/alerts?new=1">
            New alert
          </a>
        )}
      </Header>
      <When loaded={loaded}>
        {(alerts) =>
          alerts.length > 0 ? (
            <States alerts={alerts} />
          ) : (
            <Empty title="No alerts yet">
              An alert sends a webhook when runs fail, a budget is spent or an approval waits too long.
            </Empty>
          )
        }
      </When>
    </>
  );
}
