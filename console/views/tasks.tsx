import type { VNode } from "preact";
import type { TaskSummary } from "../../client/types.ts";
import { describeCause } from "../common/causes.ts";
import { count, duration, money } from "../common/format.ts";
import { useGet } from "../common/loading.ts";
import { type Place, withQuery } from "../common/router.ts";
import { type Page, path } from "../common/session.ts";
import { FailedTools, Outcome } from "../task/outcome.tsx";
import { TaskPage } from "../task/page.tsx";
import { Link } from "../ui/controls.tsx";
import { Badge, Filter, Header, Pager, Time } from "../ui/parts.tsx";
import { PeriodFilter, periodOf } from "../ui/period.tsx";
import { Empty, NoMatch, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { SimilarUsers } from "../ui/users.tsx";

export const WITH_CHILDREN = "With_children_and_trials";
const WITH_FAILED_CALLS = "With_a_failed_call";
const STATUSES = ["running", "waiting", "completed", "stopped", "failed", "cancelled"];

const columns: Column<TaskSummary>[] = [
  [
    "Status",
    (task) => (
      <>
        <Outcome task={task} failed={task.failed_tools} /> {task.side === "canary" && <Badge status="canary" />}
      </>
    ),
  ],
  [
    "Input and outcome",
    ({ id, input_preview, output_preview, error, failed_tools }) => (
      <>
        <a href={path`#/tasks/${id}`}>
          {input_preview.trim() || id}
          {(error || output_preview) && <span class="dim"> → {error?.message ?? output_preview}</span>}
        </a>
        <FailedTools failed={failed_tools} />
      </>
    ),
    "wide",
  ],
  [
    "Agent",
    ({ agent, workflow, version, parent_id, eval_id, forked_from }) =>
      `${parent_id ? "↳ " : eval_id ? "trial of " : forked_from ? "fork of " : ""}${agent ?? workflow}${version ? `@${version}` : ""}`,
    "name",
  ],
  ["User", ({ user }) => user, "name minor"],
  ["Steps", ({ usage, workflow }) => (workflow ? "" : usage.steps), "number minor"],
  ["Tokens", ({ usage }) => count(usage.input_tokens + usage.output_tokens), "number minor"],
  ["Cost", ({ usage }) => money(usage.cost_usd), "number"],
  [
    "Duration",
    ({ status, created_at, updated_at }) =>
      duration((status === "running" ? Date.now() : Date.parse(updated_at)) - Date.parse(created_at)),
    "number minor",
  ],
  ["Started", ({ created_at }) => <Time at={created_at} />, "number"],
];

function TaskList({ query }: Pick<Place, "query">): VNode {
  const { status, agent, workflow, user, parent, cursor, show, q, tool, model, cause } = query;
  // What is looked for may be in a child.
  const isSearch = Boolean(q || tool || model || cause);
  const page = useGet<Page<TaskSummary>>(
    "/v1/tasks",
    {
      status,
      agent,
      workflow,
      user,
      parent,
      cursor,
      q,
      tool,
      model,
      cause,
      ...periodOf(query),
      top_level: !parent && !show && !isSearch,
      failed_tools: show === WITH_FAILED_CALLS,
      limit: 50,
    },
    isSearch ? 10_000 : 2000,
  );
  const empty =
    Object.keys(query).length > 0 ? (
      <>
        <NoMatch view="tasks" />
        {q && <p class="row similar dim">A task must have every word or id, and each one whole.</p>}
        {user && <SimilarUsers user={user} />}
      </>
    ) : (
      <Empty title="No tasks yet">
        Start one in the <Link href="#/playground">playground</Link>, or with <code>POST /v1/tasks</code>.
      </Empty>
    );
  return (
    <>
      <Header title="Tasks">
        <span class="row push filters">
          <Filter name="q" label="search" any="Search words and ids" query={query} />
          <PeriodFilter query={query} />
        </span>
      </Header>
      <div class="row filters">
        <Filter name="status" query={query} options={STATUSES} />
        <Filter
          name="show"
          query={query}
          options={[WITH_CHILDREN, WITH_FAILED_CALLS]}
          any={isSearch ? "With children" : "Top level"}
        />
        <Filter name="agent" query={query} />
        <Filter name="workflow" query={query} />
        <Filter name="user" query={query} />
        <Filter name="tool" query={query} />
      </div>
      {(cause || model) && (
        <p class="cause plain">
          {model && `Only tasks that called ${model}. `}
          {cause && `Only tasks that met this. ${describeCause(cause)} `}
          <a href={withQuery({ cause: undefined, model: undefined, cursor: undefined })}>Clear</a>
        </p>
      )}
      <When loaded={page}>
        {({ data, next_cursor }) => (
          <>
            {data.length === 0 ? empty : <Table rows={data} columns={columns} keyOf={({ id }) => id} stacks live />}
            <Pager next={next_cursor} query={query} />
          </>
        )}
      </When>
    </>
  );
}

export function Tasks({ parts: [id], query }: Place): VNode {
  return id ? <TaskPage key={id} id={id} query={query} /> : <TaskList query={query} />;
}
