import type { VNode } from "preact";
import { send, useAction } from "../common/actions.ts";
import { useGet } from "../common/loading.ts";
import type { Place } from "../common/router.ts";
import { type Page, path } from "../common/session.ts";
import { Button } from "../ui/controls.tsx";
import { Badge, Filter, Header, Pager, Time } from "../ui/parts.tsx";
import { Empty, NoMatch, Problem, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";

interface Delivery {
  id: string;
  direction: "inbound" | "outbound";
  name: string | null;
  status: string;
  attempts: number;
  task_id: string | null;
  alert?: string;
  event: string | null;
  response_status: number | null;
  error: string | null;
  next_attempt_at: string | null;
  created_at: string;
}

function SendAgain({ id, onSent }: { id: string; onSent(): Promise<void> }): VNode {
  const action = useAction(["manage"]);
  return (
    <>
      <Button action={action} onPress={() => send("POST", path`/v1/deliveries/${id}/retry`).then(onSent)}>
        Send again
      </Button>
      <Problem error={action.error} />
    </>
  );
}

export function Deliveries({ query }: Place): VNode {
  const { direction, status, cursor } = query;
  // Whoever looks for what failed also wants what is failing and will be tried again.
  const filter = status === "failed" ? { failing: true } : { status };
  const page = useGet<Page<Delivery>>("/v1/deliveries", { direction, ...filter, cursor, limit: 50 }, 3000);
  const retry = ({ id, direction: way, status: state }: Delivery): VNode | false =>
    (way === "outbound" || state === "failed") && <SendAgain id={id} onSent={page.reload} />;
  const columns: Column<Delivery>[] = [
    ["Status", (each) => <Badge status={each.status === "pending" && each.error ? "failing" : each.status} />],
    [
      "Delivery",
      ({ direction: way, name, event, error, response_status, attempts, next_attempt_at }) => (
        <>
          {way === "inbound" ? "From" : "To"} {name ?? "webhook_url"}{" "}
          <span class="dim">{[event, error ?? response_status].filter(Boolean).join(": ")}</span>
          {next_attempt_at && (
            <div class="dim">
              Attempt {attempts + 1} is due <Time at={next_attempt_at} />
            </div>
          )}
        </>
      ),
      "wide whole",
    ],
    [
      "About",
      ({ task_id, alert }) =>
        alert ? (
          <a href={path`#/definitions/alerts/${alert}`}>{alert}</a>
        ) : (
          task_id && <a href={path`#/tasks/${task_id}`}>A task</a>
        ),
      "name",
    ],
    ["Attempts", ({ attempts }) => attempts, "number minor"],
    ["When", ({ created_at }) => <Time at={created_at} />, "number"],
    ["", retry, "number"],
  ];
  return (
    <>
      <Header title="Deliveries">
        <span class="row push filters">
          <Filter name="direction" query={query} options={["inbound", "outbound"]} />
          <Filter
            name="status"
            query={query}
            options={["accepted", "rejected", "skipped", "pending", "delivered", "failed"]}
          />
        </span>
      </Header>
      <When loaded={page}>
        {({ data, next_cursor }) => (
          <>
            {data.length > 0 ? (
              <Table rows={data} columns={columns} keyOf={({ id }) => id} stacks live />
            ) : direction || status ? (
              <NoMatch view="deliveries" />
            ) : (
              <Empty title="No deliveries">
                Define a <a href="#/definitions/triggers">trigger</a> to receive webhooks, or a{" "}
                <a href="#/definitions/webhooks">webhook</a> to send them.
              </Empty>
            )}
            <Pager next={next_cursor} query={query} />
          </>
        )}
      </When>
    </>
  );
}
