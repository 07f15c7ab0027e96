import type { VNode } from "preact";
import { count, words } from "../common/format.ts";
import { useLoad } from "../common/loading.ts";
import { MEASURES, type MetricSet, measuresOf } from "../common/metrics.ts";
import { type Place, viewLink } from "../common/router.ts";
import { api } from "../common/session.ts";
import { SpotRates, type SpotTotals } from "../evals/spot-checks.tsx";
import { Chart } from "../ui/chart.tsx";
import { Link } from "../ui/controls.tsx";
import { Badge, Figures, Filter, Header, Panel } from "../ui/parts.tsx";
import { Empty, NoMatch, When } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { FiringAlerts } from "./alerts.tsx";
import { FeedbackByVersion } from "./feedback.tsx";

const DAY_MS = 86_400_000;
const LINES = 3;

type Group = { agent?: string; workflow?: string; version: number | null; side?: string; day: string; runs: number };

interface Metrics {
  since: string;
  until: string;
  metrics: MetricSet;
  stop_reasons: { status: string; reason: string | null; count: number }[];
  tool_errors: { tool: string; count: number }[];
  spot_checks: SpotTotals[];
  groups: (Group & MetricSet)[];
}

/** A percentile cannot be added up over agents, so each of the busiest versions has its own line. */
function Charts({ since, until, groups }: Metrics): VNode {
  const first = Math.floor(Date.parse(since) / DAY_MS);
  const days = Array.from(
    { length: Math.floor(Date.parse(until) / DAY_MS) - first + 1 },
    (_, index) => (first + index) * DAY_MS,
  );
  const runs = (rows: Group[]): number => rows.reduce((sum, row) => sum + row.runs, 0);
  const all = [
    ...Map.groupBy(
      groups,
      ({ agent, workflow, version, side }) => `${agent ?? workflow}@${version}${side ? ` ${side}` : ""}`,
    ),
  ].sort(([, a], [, b]) => runs(b) - runs(a));
  return (
    <>
      <div class="charts">
        {MEASURES.slice(0, 4).map(([key, title, format]) => (
          <Panel key={key} title={title}>
            <Chart
              label={`${title}, by day`}
              xLabel="Day"
              isTime
              x={days.map((day) => day / 1000)}
              format={format}
              max={key.endsWith("_rate") || key.endsWith("_share") ? 1 : undefined}
              series={all.slice(0, LINES).map(([name, rows]) => ({
                name,
                values: days.map((day) => rows.find((row) => Date.parse(row.day) === day)?.[key] ?? null),
              }))}
            />
          </Panel>
        ))}
      </div>
      {all.length > LINES && (
        <p class="dim">
          The charts show the {LINES} busiest of {all.length} versions. Filter by agent or workflow to see another.
        </p>
      )}
    </>
  );
}

function Report({ report, traces }: { report: Metrics; traces: string }): VNode {
  const { metrics, stop_reasons, tool_errors } = report;
  return (
    <>
      {Boolean(metrics.budget_refusals) && (
        <p class="cause warn">
          Runs that a spent budget refused or ended: {count(metrics.budget_refusals)}. They count as not completed.{" "}
          <a href="#/usage?period=7_days">See the usage</a>
        </p>
      )}
      <div class="headline">
        <Figures
          items={[
            ["Runs", count(metrics.runs)],
            ...measuresOf([metrics]).map(([key, title, format]): [string, string] => [title, format(metrics[key])]),
          ]}
        />
      </div>
      <Charts {...report} />
      {report.spot_checks.length > 0 && <SpotRates rows={report.spot_checks} />}
      <div class="charts">
        <FeedbackByVersion groups={report.groups} />
        <Panel title="Why runs did not complete" aside={<a href={traces}>All causes</a>}>
          {stop_reasons.length === 0 ? (
            <p class="loading">
              {metrics.budget_refusals ? "A budget kept them from starting." : "Every run completed."}
            </p>
          ) : (
            <Table
              rows={stop_reasons}
              keyOf={({ status, reason }) => status + reason}
              columns={[
                ["Status", ({ status }) => <Badge status={status} />],
                [
                  "Reason",
                  ({ status, reason }) => <a href={`#/tasks?status=${status}`}>{words(reason ?? status)}</a>,
                  "wide",
                ],
                ["Runs", (row) => row.count, "number"],
              ]}
            />
          )}
        </Panel>
        <Panel
          title="Tool errors"
          aside={tool_errors.length > 0 && <a href="#/tasks?show=With_a_failed_call">Find the tasks</a>}
        >
          {tool_errors.length === 0 ? (
            <p class="loading">No tool failed.</p>
          ) : (
            <Table
              rows={tool_errors}
              keyOf={({ tool }) => tool}
              columns={[
                ["Tool", ({ tool }) => tool, "wide"],
                ["Errors", (row) => row.count, "number"],
              ]}
            />
          )}
        </Panel>
      </div>
    </>
  );
}

export function Overview({ query }: Place): VNode {
  const load = (): Promise<Metrics> => {
    const since = new Date(Date.now() - ((Number.parseInt(query.period ?? "", 10) || 7) - 1) * DAY_MS).toISOString();
    return api.request("GET", "/v1/metrics", { query: { agent: query.agent, workflow: query.workflow, since } });
  };
  const metrics = useLoad(JSON.stringify(query), load, 30_000);
  return (
    <>
      <Header title="Overview">
        <span class="row push filters">
          {!query.workflow && <Filter name="agent" query={query} />}
          {!query.agent && <Filter name="workflow" query={query} />}
          <Filter name="period" query={query} options={["1_day", "30_days", "90_days"]} any="7 days" />
        </span>
      </Header>
      <FiringAlerts />
      <When loaded={metrics}>
        {(report) =>
          report.metrics.runs || report.metrics.budget_refusals ? (
            <Report report={report} traces={viewLink("traces", query)} />
          ) : query.agent || query.workflow ? (
            <NoMatch view="overview" />
          ) : (
            <Empty title="No run has ended in this period">
              Choose a longer one, or start a task in the <Link href="#/playground">playground</Link>.
            </Empty>
          )
        }
      </When>
    </>
  );
}
