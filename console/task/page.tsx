import type { ComponentChildren, VNode } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Task } from "../../client/types.ts";
import { send, useAction } from "../common/actions.ts";
import { count, duration, money, percent } from "../common/format.ts";
import { path } from "../common/session.ts";
import { PendingList } from "../pending/list.tsx";
import { TaskId } from "../ui/citations.tsx";
import { Button } from "../ui/controls.tsx";
import { FilesPanel } from "../ui/files.tsx";
import { Badge, Code, Figures, Filter, Header, Panel, Section, Time } from "../ui/parts.tsx";
import { Problem, When } from "../ui/states.tsx";
import { AddToDataset } from "./add-to-dataset.tsx";
import { Breakdown } from "./breakdown.tsx";
import { Statechart, WorkflowGraph } from "./charts.tsx";
import { Checklist } from "./checklist.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";
import { Feedback } from "./feedback.tsx";
import { Inspector } from "./inspector.tsx";
import { FailedTools, Outcome } from "./outcome.tsx";
import { chosenLine, chosenRow } from "./selection.ts";
import { SourcePanel } from "./source.tsx";
import { Takeover } from "./takeover.tsx";
import { layOut } from "./tree.ts";
import { useTask } from "./use-task.ts";
import { Waterfall } from "./waterfall.tsx";

const GOAL_CHARS = 300;

function failedIn({ working_memory }: Task): string[] {
  return [...new Set(working_memory.failed_attempts.map(({ tool }) => tool))];
}

function figuresOf({
  status,
  usage,
  user,
  parent_id,
  forked_from,
  eval_id,
  created_at,
  updated_at,
  workflow,
}: Task): [string, ComponentChildren][] {
  const all: [string, ComponentChildren][] = [
    ["Steps", workflow ? null : usage.steps],
    ["Tokens", `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`],
    ["Cached", percent(usage.input_tokens ? usage.cached_tokens / usage.input_tokens : null)],
    ["Cost", money(usage.cost_usd)],
    ["Duration", duration((status === "running" ? Date.now() : Date.parse(updated_at)) - Date.parse(created_at))],
    ["Started", <Time key="time" at={created_at} />],
    [
      "User",
      user && (
        <a class="clip short" title={user} href={path`#/memory?user=${user}`}>
          {user}
        </a>
      ),
    ],
    ["Parent", parent_id && <a href={path`#/tasks/${parent_id}`}>Open</a>],
    ["Trial of", eval_id && <a href={path`#/evals/${eval_id}`}>An eval</a>],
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
  const { goal, plan, facts, failed_attempts } = working_memory;
  const list = (title: string, items: VNode[]): VNode | false =>
    items.length > 0 && (
      <Section title={title}>
        <ul class="pairs">{items}</ul>
      </Section>
    );
  if (!goal) return null;
  return (
    <Panel title="Plan and facts">
      <div class="stack pad">
        <Section title="Goal">
          <p class="text">{goal.length > GOAL_CHARS ? `${goal.slice(0, GOAL_CHARS)}…` : goal}</p>
        </Section>
        {list(
          "Plan",
          plan.map(({ text, status }, index) => (
            <li key={index}>
              <Badge status={status === "pending" ? "to do" : status} /> <span>{text}</span>
            </li>
          )),
        )}
        {list(
          "Facts",
          Object.entries(facts).map(([name, value]) => (
            <li key={name}>
              <span class="dim">{name}</span> <span>{value}</span>
            </li>
          )),
        )}
        {list(
          "Failed attempts",
          failed_attempts.map(({ tool, args, error }) => (
            <li key={tool + args} title={args}>
              <span class="mono">{tool}</span> <span class="dim">{error}</span>
            </li>
          )),
        )}
      </div>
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
  const rows = useMemo(() => layOut(spans.value ?? []), [spans.value]);
  const row = chosenRow(rows, id, query);
  const step = Number(query.step) || undefined;
  const details = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!query.step && !query.call && !query.span && !query.source) return;
    details.current?.scrollTo(0, 0);
    details.current?.querySelector(".chosen-details > .panel > header")?.scrollIntoView({ block: "nearest" });
  }, [query.step, query.seq, query.call, query.span, query.source, query.quote, query.near]);
  const action = useAction(["run"]);
  const button = (label: string, verb: string, options: Parameters<typeof send>[2]): VNode => (
    <Button
      key={label}
      action={action}
      onPress={() => send("POST", path`/v1/tasks/${id}/${verb}`, options).then(loaded.reload)}
    >
      {label}
    </Button>
  );
  const page = (task: Task): VNode => (
    <div class="stack task">
      <Header title={`${task.agent ?? task.workflow}${task.version ? `@${task.version}` : ""}`}>
        <Outcome task={task} failed={failedIn(task)} />
        <FailedTools failed={failedIn(task)} />
        {task.side && <Badge status={`${task.side} side`} />}
        {task.forked_from && <Badge status="fork" />}
        {task.eval_id && <Badge status="trial" />}
        <span class="mono dim minor">{id}</span>
        <span class="row push">
          {(task.status === "running" || task.status === "waiting") &&
            button("Cancel", "cancel", { body: { run: task.run } })}
          {(task.status === "stopped" || task.status === "failed") &&
            !task.parent_id &&
            !task.takeover &&
            button("Resume", "resume", { about: task.seq })}
          <AddToDataset task={task} />
          {extra}
        </span>
      </Header>
      <Problem error={action.error} />
      <Figures items={figuresOf(task)} />
      {task.error && <p class="cause bad">{task.error.message}</p>}
      <div class="panes">
        <div class="stack talk">
          {task.steps && <WorkflowGraph steps={task.steps} chosen={query.node} />}
          <Panel title="Conversation">
            <Conversation lines={lines} subject={chosenLine(lines, row, id, query)?.key} />
            {task.agent && !task.parent_id && (
              <Takeover task={task} reload={loaded.reload}>
                <Composer
                  draft={`message ${id}`}
                  send={(input) =>
                    send("POST", path`/v1/tasks/${id}/messages`, { body: { input } }).then(() => void loaded.reload())
                  }
                />
              </Takeover>
            )}
          </Panel>
        </div>
        <div class="stack trace">
          <Panel title="Trace" aside={<Filter name="find" query={query} any="Find" />}>
            <When loaded={spans}>{() => <Waterfall rows={rows} chosen={row} search={query.find ?? ""} />}</When>
          </Panel>
          <Statechart task={task} />
        </div>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls. */}
        <div class="details" ref={details} tabIndex={0}>
          <div class="stack chosen-details">
            <PendingList
              items={task.pending}
              pulse={task.seq}
              focus={[query.step, query.seq, query.call, query.span, query.source].join()}
              onSettled={loaded.reload}
            />
            {query.source && <SourcePanel taskId={id} id={query.source} quote={query.quote} near={query.near} />}
            {(row || step) && (
              <Inspector task={task} row={row} step={step} seq={Number(query.seq) || undefined} lines={lines} />
            )}
          </div>
          <div class="stack summary">
            <Feedback task={task} />
            <FilesPanel task={task} />
            {task.checklist && <Checklist items={task.checklist} query={query} />}
            <WorkingMemory task={task} />
            <Breakdown rows={rows} />
            {Object.keys(task.metadata).length > 0 && (
              <Panel title="Metadata">
                <div class="pad">
                  <Code value={task.metadata} />
                </div>
              </Panel>
            )}
          </div>
        </div>
      </div>
    </div>
  );
  return (
    <TaskId.Provider value={id}>
      <When loaded={loaded}>{page}</When>
    </TaskId.Provider>
  );
}
