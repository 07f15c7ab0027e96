import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { UsageFilter } from "../../client/reports.ts";
import type { UsageGroup, UsageRow } from "../../client/types.ts";
import { DAY_MS, isoDay } from "../../src/lib/time.ts";
import { useAction } from "../common/actions.ts";
import { count, money, percent } from "../common/format.ts";
import { useLoad } from "../common/loading.ts";
import { type Place, viewLink, withQuery } from "../common/router.ts";
import { api } from "../common/session.ts";
import { Chart } from "../ui/chart.tsx";
import { Button } from "../ui/controls.tsx";
import { save } from "../ui/files.tsx";
import { Meter } from "../ui/meter.tsx";
import { Figures, Filter, Header, Panel } from "../ui/parts.tsx";
import { PeriodFilter, periodOf } from "../ui/period.tsx";
import { Empty, NoMatch, Problem, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { SimilarUsers } from "../ui/users.tsx";
import { WITH_CHILDREN } from "./tasks.tsx";

const DAYS = 30;
/** The server gives rows by name, so the dearest are known only once all have been read. */
const MOST_READ = 10_000;
const ROWS_AT_ONCE = 50;
const GROUPS: UsageGroup[] = ["agent", "user", "model", "purpose", "day"];

const PURPOSES: Record<string, [text: string, view?: string]> = {
  agent: ["Agents' own steps", "tasks"],
  tool: ["Paid tools"],
  eval: ["Trials of evals", "evals"],
  judge: ["Judges of evals and spot checks", "evals"],
  memory: ["Writing memories"],
  embedding: ["Embeddings"],
  rerank: ["Reranking memories"],
  consolidation: ["Consolidating memories"],
  search: ["Searches of memory by the API"],
};

type Asked = UsageFilter & { since: string; until: string };
type Read = { rows: UsageRow[]; isCut: boolean };

async function read(asked: UsageFilter): Promise<Read> {
  const rows: UsageRow[] = [];
  for await (const row of api.reports.usage(asked)) {
    if (rows.length === MOST_READ) return { rows, isCut: true };
    rows.push(row);
  }
  return { rows, isCut: false };
}

/** A task may have begun before the period in which it spent, so only a day's link has a first day. */
function nameAndLink(row: UsageRow, { group_by, user, agent, workflow, until }: Asked): [string, string?] {
  const tasks = (filter: Record<string, string>): string =>
    viewLink("tasks", { user, agent, workflow, until, show: WITH_CHILDREN, ...filter });
  if (row.day) return [row.day, tasks({ since: row.day, until: row.day })];
  if (row.user) return [row.user, tasks({ user: row.user })];
  if (row.agent) return [row.agent, tasks({ agent: row.agent })];
  if (row.workflow) return [`${row.workflow} (workflow)`, tasks({ workflow: row.workflow })];
  if (row.model) return [row.model, tasks({ model: row.model })];
  if (!row.purpose)
    return [group_by === "user" ? "No user, or an erased one" : group_by === "model" ? "Paid tools" : "Outside tasks"];
  const [text = row.purpose, view] = PURPOSES[row.purpose] ?? [];
  return [text, view === "tasks" ? tasks({}) : view && `#/${view}`];
}

function Rows({ rows, isCut, asked }: Read & { asked: Asked }): VNode {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const sorted = asked.group_by === "day" ? rows.toReversed() : rows.toSorted((a, b) => b.cost_usd - a.cost_usd);
  const most = Math.max(...rows.map(({ cost_usd }) => cost_usd));
  const name = (row: UsageRow): VNode => {
    const [text, tasks] = nameAndLink(row, asked);
    return (
      <Meter to={row.cost_usd / most}>{tasks ? <a href={tasks}>{text}</a> : <span class="dim">{text}</span>}</Meter>
    );
  };
  const cost = ({ user, cost_usd, unpriced_tokens }: UsageRow): VNode => (
    <>
      {user ? (
        <a href={withQuery({ user, by: undefined })} title="This user's cost by day">
          {money(cost_usd)}
        </a>
      ) : (
        money(cost_usd)
      )}
      {unpriced_tokens > 0 && <div class="flaw">and more</div>}
    </>
  );
  const columns: Column<UsageRow>[] = [
    [asked.group_by === "day" ? "Newest first" : "Dearest first", name, "wide whole linked"],
    ["Runs", ({ runs }) => count(runs), "number"],
    ["Tokens in", ({ input_tokens }) => count(input_tokens), "number minor"],
    ["Cached", (row) => percent(row.input_tokens ? row.cached_tokens / row.input_tokens : null), "number minor"],
    ["Tokens out", ({ output_tokens }) => count(output_tokens), "number minor"],
    ["Cost", cost, "number"],
  ];
  return (
    <>
      {isCut && (
        <p class="cause warn">
          There are more than the {MOST_READ.toLocaleString("en")} that were read, by name, so a dearer one may be
          missing here. The CSV has them all.
        </p>
      )}
      <Table rows={sorted.slice(0, shown)} columns={columns} keyOf={(row) => JSON.stringify(row)} />
      {rows.length > shown && (
        <p class="row">
          <button type="button" aria-expanded={false} onClick={() => setShown(shown + 4 * ROWS_AT_ONCE)}>
            Show more
          </button>
          <span class="dim">
            {shown} of {rows.length.toLocaleString("en")}
          </span>
        </p>
      )}
    </>
  );
}

function Totals({ rows, asked }: { rows: UsageRow[]; asked: Asked }): VNode {
  const sum = (field: Extract<keyof UsageRow, "runs" | "cost_usd" | `${string}_tokens`>): number =>
    rows.reduce((total, row) => total + row[field], 0);
  const costs = new Map(rows.map(({ day, cost_usd }) => [day, cost_usd]));
  const first = Date.parse(asked.since.slice(0, 10));
  const days = Array.from(
    { length: (Date.parse(asked.until.slice(0, 10)) - first) / DAY_MS + 1 },
    (_, index) => first + index * DAY_MS,
  );
  return (
    <>
      <div class="headline">
        <Figures
          items={[
            ["Cost", money(sum("cost_usd"))],
            ["Runs, with children and trials", count(sum("runs"))],
            ["Tokens in", count(sum("input_tokens"))],
            ["Tokens out", count(sum("output_tokens"))],
          ]}
        />
      </div>
      {sum("unpriced_tokens") > 0 && (
        <p class="cause warn">
          The cost leaves out {count(sum("unpriced_tokens"))} tokens of models with no known price. Give those a{" "}
          <code>price</code>.
        </p>
      )}
      <Panel title="Cost by day">
        <Chart
          label="Cost, by day"
          xLabel="Day, UTC"
          isTime
          x={days.map((day) => day / 1000)}
          format={money}
          series={[{ name: "Cost", values: days.map((day) => costs.get(isoDay(day)) ?? 0) }]}
        />
      </Panel>
    </>
  );
}

function Grouped({ asked, groups }: { asked: Asked; groups: UsageGroup[] }): VNode {
  const identity = JSON.stringify(asked);
  const loaded = useLoad(identity, () => read(asked));
  const action = useAction(["read"]);
  const download = async (): Promise<void> =>
    save(await api.reports.usageCsv(asked), `usage-by-${asked.group_by}-${asked.since}-${asked.until}.csv`);
  return (
    <>
      <div class="row">
        <nav class="tabs" aria-label="Groupings">
          {groups.map((by) => (
            <a key={by} href={withQuery({ by })} aria-current={by === asked.group_by ? "page" : undefined}>
              {by}
            </a>
          ))}
        </nav>
        <span class="push">
          <Button action={action} onPress={download}>
            Download CSV
          </Button>
        </span>
      </div>
      <Problem error={action.error} />
      <When loaded={loaded}>{(value) => <Rows key={identity} {...value} asked={asked} />}</When>
    </>
  );
}

export function Usage({ query }: Place): VNode {
  const { user, agent, workflow } = query;
  const { since = "", until = isoDay(Date.now()) } = periodOf(query, DAYS);
  const asked = { user, agent, workflow, since, until };
  // A user's usage is kept by day alone.
  const groups = GROUPS.filter((by) =>
    user ? by === "day" : !(agent || workflow) || (by !== "user" && by !== "agent"),
  );
  const group_by = groups.find((by) => by === query.by) ?? groups[0];
  const days = useLoad(JSON.stringify(asked), () => read(asked));
  return (
    <>
      <Header title="Usage">
        <span class="row push filters">
          {!agent && !workflow && <Filter name="user" query={query} />}
          {!user && !workflow && <Filter name="agent" query={query} />}
          {!user && !agent && <Filter name="workflow" query={query} />}
          <PeriodFilter query={query} days={DAYS} />
        </span>
      </Header>
      <When loaded={days}>
        {({ rows }) =>
          rows.length > 0 ? (
            <>
              <Totals rows={rows} asked={asked} />
              {workflow && <p class="dim">What its steps' agents spend is counted under those agents.</p>}
              <Grouped asked={{ ...asked, group_by }} groups={groups} />
            </>
          ) : user || agent || workflow ? (
            <>
              <NoMatch view="usage" />
              {user && <SimilarUsers user={user} />}
            </>
          ) : (
            <Empty title="Nothing was used in this period">Choose a longer one.</Empty>
          )
        }
      </When>
    </>
  );
}
