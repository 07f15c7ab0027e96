import type { VNode } from "preact";
import { EvalReport } from "../evals/report.tsx";
import { type EvalSummary, subjectOf } from "../evals/types.ts";
import { money } from "../format.ts";
import { useAction, useGet } from "../loading.ts";
import { go, type Place } from "../router.ts";
import { api, type Page, path } from "../session.ts";
import { Badge, type Column, Header, Pager, Panel, submitted, Table, Time } from "../ui/parts.tsx";
import { Empty, Problem, When } from "../ui/states.tsx";

const columns: Column<EvalSummary>[] = [
  ["Status", ({ status }) => <Badge status={status} />],
  ["Run", (run) => <a href={path`#/evals/${run.id}`}>{`${subjectOf(run)} on ${run.dataset}`}</a>, "wide"],
  ["Trials a case", ({ trials }) => trials, "number minor"],
  ["Cost", ({ cost_usd }) => money(cost_usd), "number minor"],
  ["Started", ({ created_at }) => <Time at={created_at} />, "number"],
];

function NewEval(): VNode {
  const action = useAction();
  const start = ({ dataset, kind = "agent", subject, trials, baseline }: Record<string, string>): void =>
    action.run(async () => {
      const body = { dataset, [kind]: subject, trials: Number(trials), baseline: baseline || undefined };
      go(path`#/evals/${(await api.request<EvalSummary>("POST", "/v1/evals", { body })).id}`);
    });
  return (
    <Panel title="New run">
      <form class="stack pad" onSubmit={submitted(start)}>
        <div class="row">
          <input name="dataset" aria-label="Dataset" placeholder="Dataset" size={14} required />
          <select name="kind" aria-label="Kind">
            <option value="agent">Agent</option>
            <option value="workflow">Workflow</option>
          </select>
          <input name="subject" aria-label="Name" placeholder="name or name@3" size={14} required />
          <input name="baseline" aria-label="Baseline" placeholder="Baseline, if any" size={14} />
          <label>
            <input name="trials" type="number" min={1} max={100} defaultValue="3" /> trials
          </label>
          <button type="submit" class="primary" disabled={action.isBusy}>
            Run
          </button>
        </div>
        <Problem error={action.error} />
      </form>
    </Panel>
  );
}

function EvalList({ query }: Pick<Place, "query">): VNode {
  const page = useGet<Page<EvalSummary>>("/v1/evals", { cursor: query.cursor, limit: 50 }, 5000);
  return (
    <>
      <Header title="Evals" />
      <NewEval />
      <When loaded={page}>
        {({ data, next_cursor }) => (
          <>
            {data.length > 0 ? (
              <Table rows={data} columns={columns} keyOf={({ id }) => id} />
            ) : (
              <Empty title="No evals yet">
                Write a <a href="#/definitions/datasets">dataset</a>, or add a task to one from its page. Then run it
                above.
              </Empty>
            )}
            <Pager next={next_cursor} query={query} />
          </>
        )}
      </When>
    </>
  );
}

export function Evals({ parts: [id], query }: Place): VNode {
  return id ? <EvalReport key={id} id={id} query={query} /> : <EvalList query={query} />;
}
