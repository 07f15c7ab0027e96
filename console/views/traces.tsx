import type { VNode } from "preact";
import type { FoundSpan, Traces as Report } from "../../client/types.ts";
import { describeCause } from "../common/causes.ts";
import { count, duration, percent } from "../common/format.ts";
import { useGet } from "../common/loading.ts";
import { type Place, viewLink, withQuery } from "../common/router.ts";
import { type Page, path } from "../common/session.ts";
import type { Attributes } from "../task/tree.ts";
import { Meter } from "../ui/meter.tsx";
import { Badge, Filter, Header, Pager, Panel, Time } from "../ui/parts.tsx";
import { PeriodFilter, periodOf } from "../ui/period.tsx";
import { Empty, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";

const DAYS = 7;

type Query = Place["query"];

/** Tasks are found by name and by when they began, and one may have begun before the period. So there is no first day. */
function tasksOf({ agent, workflow, until, cause, tool }: Query): Record<string, string | undefined> {
  return { agent: agent?.split("@")[0], workflow: workflow?.split("@")[0], until, cause, tool };
}

function Tools({ tools, query }: { tools: Report["tools"]; query: Query }): VNode {
  const slowest = Math.max(...tools.map(({ latency_ms_p95 }) => latency_ms_p95 ?? 0));
  const columns: Column<Report["tools"][number]>[] = [
    ["Most errors first", ({ tool }) => <a href={withQuery({ tool })}>{tool}</a>, "wide whole linked"],
    [
      "Errors",
      ({ errors, calls, error_rate }) => (
        <Meter to={error_rate} tone="bad">
          {percent(error_rate)}{" "}
          <span class="dim">
            {count(errors)} of {count(calls)}
          </span>
        </Meter>
      ),
      "number plot",
    ],
    ["p50", ({ latency_ms_p50 }) => duration(latency_ms_p50), "number minor"],
    [
      "p95",
      ({ latency_ms_p95 }) => <Meter to={(latency_ms_p95 ?? 0) / slowest}>{duration(latency_ms_p95)}</Meter>,
      "number plot",
    ],
    ["Tasks", ({ tool }) => <a href={viewLink("tasks", tasksOf({ ...query, tool }))}>Find</a>, "minor"],
  ];
  return (
    <Panel title="Tools">
      {tools.length > 0 ? (
        <Table rows={tools} columns={columns} keyOf={({ tool }) => tool} />
      ) : (
        <p class="loading">No tool was called.</p>
      )}
    </Panel>
  );
}

function Causes({ title, rows, query }: { title: string; rows: Report["failures"]; query: Query }): VNode {
  const columns: Column<Report["failures"][number]>[] = [
    [
      "Commonest first",
      (row) => (
        <Meter to={row.count / (rows[0]?.count ?? 1)} tone={row.kind === "cache" ? "warn" : "bad"}>
          <a href={withQuery({ cause: row.cause })}>{describeCause(row.cause)}</a>
        </Meter>
      ),
      "wide whole linked",
    ],
    ["Times", (row) => count(row.count), "number"],
    ["Tasks", ({ cause }) => <a href={viewLink("tasks", tasksOf({ ...query, cause }))}>Find</a>, "minor"],
  ];
  return (
    <Panel title={title}>
      {rows.length > 0 ? (
        <Table rows={rows} columns={columns} keyOf={({ cause }) => cause} />
      ) : (
        <p class="loading">None in this period.</p>
      )}
    </Panel>
  );
}

function Counts({ query }: { query: Query }): VNode {
  const { agent, workflow, side } = query;
  const loaded = useGet<Report>("/v1/traces", { agent, workflow, side, ...periodOf(query, DAYS) });
  return (
    <>
      <Header title="Traces">
        <span class="row push filters">
          {!workflow && <Filter name="agent" query={query} />}
          {!agent && <Filter name="workflow" query={query} />}
          <Filter name="side" query={query} options={["stable", "canary"]} />
          <PeriodFilter query={query} days={DAYS} />
        </span>
      </Header>
      <When loaded={loaded}>
        {({ tools, failures, cache_misses }) =>
          tools.length + failures.length + cache_misses.length === 0 ? (
            <Empty title="No tool call, failure or cache miss">
              A run is counted once it has ended. Try a longer period, or fewer filters.
            </Empty>
          ) : (
            <>
              <Tools tools={tools} query={query} />
              <div class="charts">
                <Causes title="Causes of failure" rows={failures} query={query} />
                <Causes title="Causes of cache misses" rows={cache_misses} query={query} />
              </div>
            </>
          )
        }
      </When>
    </>
  );
}

function describeSpan({ task_id, name, attributes }: FoundSpan): VNode {
  const { call_id, step, seq, args, result, error, text } = attributes as Attributes;
  const place = { call: call_id, step: step?.toString(), seq: seq?.toString() };
  return (
    <>
      <a href={viewLink(path`tasks/${task_id}`, place)}>
        {name} {step ? `at step ${step}` : args}
      </a>
      <div class="dim">{error?.message ?? result ?? text}</div>
    </>
  );
}

const spanColumns: Column<FoundSpan>[] = [
  ["Status", ({ status }) => <Badge status={status} />],
  ["Span", describeSpan, "wide whole linked"],
  ["Duration", ({ duration_ms }) => duration(duration_ms), "number"],
  ["Started", ({ started_at }) => <Time at={started_at} />, "number"],
];

function Spans({ query }: { query: Query }): VNode {
  const filter = tasksOf(query);
  const page = useGet<Page<FoundSpan>>("/v1/spans", { ...filter, cursor: query.cursor });
  const subject = filter.agent ?? filter.workflow;
  return (
    <>
      <Header title={query.cause ? describeCause(query.cause) : `Calls of ${query.tool}`}>
        <span class="row push">
          <a href={viewLink("tasks", filter)}>Find the tasks</a>
          <a href={withQuery({ cause: undefined, tool: undefined, cursor: undefined })}>All traces</a>
        </span>
      </Header>
      <p class="dim text">
        A few spans from each task{subject && ` of ${subject}`}, newest task first, of any version and side, and also
        from before the period.
      </p>
      <When loaded={page}>
        {({ data, next_cursor }) => (
          <>
            {data.length > 0 ? (
              <Table rows={data} columns={spanColumns} keyOf={(span) => JSON.stringify(span)} stacks />
            ) : (
              <Empty title="No spans">
                They may have passed their retention. A task that is kept still has its whole trace.
              </Empty>
            )}
            <Pager next={next_cursor} query={query} />
          </>
        )}
      </When>
    </>
  );
}

export function Traces({ query }: Place): VNode {
  return query.cause || query.tool ? <Spans query={query} /> : <Counts query={query} />;
}
