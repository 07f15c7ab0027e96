import type { ComponentChildren, VNode } from "preact";
import type { Task } from "../../client/types.ts";
import { count, duration, money, percent, words } from "../format.ts";
import { useAction } from "../loading.ts";
import { api, path } from "../session.ts";
import { Badge, Figures, Header, Panel, Time } from "../ui/parts.tsx";
import { PendingCard } from "../ui/pending-card.tsx";
import { Problem, When } from "../ui/states.tsx";
import { AddToDataset } from "./add-to-dataset.tsx";
import { Statechart, WorkflowGraph } from "./charts.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";
import { SourcePanel } from "./source.tsx";
import { StepPanel } from "./step.tsx";
import { useTask } from "./use-task.ts";
import { Waterfall } from "./waterfall.tsx";

function figuresOf({
  usage,
  user,
  parent_id,
  forked_from,
  created_at,
  updated_at,
  workflow,
}: Task): [string, ComponentChildren][] {
  const all: [string, ComponentChildren][] = [
    ["Steps", workflow ? null : usage.steps],
    ["Tokens", `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`],
    ["Cached", percent(usage.input_tokens ? usage.cached_tokens / usage.input_tokens : null)],
    ["Cost", money(usage.cost_usd)],
    ["Duration", duration(Date.parse(updated_at) - Date.parse(created_at))],
    ["Started", <Time key="time" at={created_at} />],
    ["User", user && <a href={path`#/memory?user=${user}`}>{user}</a>],
    ["Parent", parent_id && <a href={path`#/tasks/${parent_id}`}>Open</a>],
    [
      "Forked from",
      forked_from && (
        <a href={path`#/tasks/${forked_from.task_id}?step=${forked_from.step}`}>Step {forked_from.step}</a>
      ),
    ],
  ];
  return all.filter(([, value]) => value !== null && value !== undefined);
}

function WorkingMemory({ task: { working_memory } }: { task: Task }): VNode | null {
  const { plan, facts, failed_attempts } = working_memory;
  if (plan.length + Object.keys(facts).length + failed_attempts.length === 0) return null;
  return (
    <Panel title="Plan and facts">
      <ul class="stack pad bare">
        {plan.map(({ text, status }, index) => (
          <li key={index}>
            <Badge status={status === "pending" ? "to do" : status} /> {text}
          </li>
        ))}
        {Object.entries(facts).map(([name, value]) => (
          <li key={name}>
            <span class="dim">{name}</span> {value}
          </li>
        ))}
        {failed_attempts.map(({ tool, args, error }) => (
          <li key={tool + args}>
            <Badge status="failed" /> <span class="mono">{tool}</span> <span class="dim">{error}</span>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

/** `extra` is a further action in the header. */
export function TaskPage({
  id,
  query,
  extra,
}: {
  id: string;
  query: Record<string, string>;
  extra?: ComponentChildren;
}): VNode {
  const { task: loaded, spans, lines } = useTask(id);
  const action = useAction();
  const button = (label: string, work: () => Promise<unknown>): VNode => (
    <button type="button" disabled={action.isBusy} onClick={() => action.run(() => work().then(loaded.reload))}>
      {label}
    </button>
  );
  const page = (task: Task): VNode => (
    <>
      <Header title={`${task.agent ?? task.workflow}${task.version ? `@${task.version}` : ""}`}>
        <Badge status={task.status}>{words([task.status, task.stop_reason].filter(Boolean).join(": "))}</Badge>
        {task.degraded && <Badge status="degraded" />}
        <span class="mono dim minor">{id}</span>
        <span class="row push">
          {(task.status === "running" || task.status === "waiting") && button("Cancel", () => api.tasks.cancel(id))}
          {(task.status === "stopped" || task.status === "failed") &&
            !task.parent_id &&
            button("Resume", () => api.tasks.resume(id))}
          <AddToDataset task={task} />
          {extra}
        </span>
      </Header>
      <Problem error={action.error} />
      <Figures items={figuresOf(task)} />
      <div class="split">
        <div class="stack">
          {task.steps && <WorkflowGraph steps={task.steps} chosen={query.node} />}
          <Panel title="Conversation">
            <Conversation lines={lines} />
            {task.agent && !task.parent_id && (
              <Composer send={(input) => api.tasks.send(id, { input }).then(loaded.reload)} />
            )}
          </Panel>
        </div>
        <div class={query.step || query.source || task.pending.length > 0 ? "stack first" : "stack"}>
          {task.pending.map((item) => (
            <PendingCard key={item.id} item={item} onSettled={loaded.reload} />
          ))}
          {query.source && <SourcePanel taskId={id} id={query.source} quote={query.quote} />}
          {query.step && <StepPanel task={task} step={Number(query.step)} spans={spans.value ?? []} />}
          <Panel title="Trace">
            <When loaded={spans}>{(all) => <Waterfall spans={all} taskId={id} />}</When>
          </Panel>
          <WorkingMemory task={task} />
          <Statechart task={task} />
        </div>
      </div>
    </>
  );
  return <When loaded={loaded}>{page}</When>;
}
