import type { VNode } from "preact";
import type { Span, Task, TaskEvent } from "../../client/types.ts";
import { duration, readable, words } from "../common/format.ts";
import { useLoad } from "../common/loading.ts";
import { linkTo } from "../common/selection.ts";
import { api, type Page, path } from "../common/session.ts";
import { Badge, Code, Figures, Panel, Section } from "../ui/parts.tsx";
import { Problem } from "../ui/states.tsx";
import { Step } from "./step.tsx";
import { type Line, Transcript } from "./transcript.ts";
import { attributesOf, type Row, statusOf, stepOf } from "./tree.ts";

async function linesOf(taskId: string): Promise<readonly Line[]> {
  const transcript = new Transcript();
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: Page<TaskEvent & { seq: number }> = await api.request("GET", path`/v1/tasks/${taskId}/events`, {
      query: { after, limit: 1000 },
    });
    for (const event of page.data) transcript.add(event);
    after = page.next_cursor ? page.data.at(-1)?.seq : undefined;
  }
  return transcript.lines;
}

/** A span has only previews. The whole arguments and result are in the conversation. */
function Call({ span, lines }: { span: Span; lines: readonly Line[] }): VNode {
  const { call_id, attempts, outcome, args, result } = attributesOf(span);
  const call = lines.findLast((line) => line.kind === "call" && line.id === call_id);
  const [given, gave] =
    call?.kind === "call" ? [call.args, call.result] : [args && args !== "null" ? readable(args) : null, result];
  return (
    <>
      <Figures
        items={[
          [
            "Outcome",
            <Badge
              key="outcome"
              status={call?.kind === "call" && call.outcome === "repeated" ? call.outcome : (outcome ?? span.status)}
            />,
          ],
          ["Duration", duration(span.duration_ms)],
          ["Attempts", attempts || "–"],
          ["Started", new Date(span.started_at).toLocaleTimeString()],
        ]}
      />
      {given !== null && (
        <Section title="Arguments">
          <Code value={given} />
        </Section>
      )}
      {gave && (
        <Section title="Result, as the model saw it">
          <Code value={readable(gave)} />
        </Section>
      )}
    </>
  );
}

function Other({ span }: { span: Span }): VNode {
  return (
    <>
      <Figures
        items={[
          ["Kind", words(span.kind)],
          ["Status", <Badge key="status" status={statusOf(span)} />],
          ["Duration", duration(span.duration_ms)],
          ["Started", new Date(span.started_at).toLocaleTimeString()],
        ]}
      />
      {Object.keys(span.attributes).length > 0 && <Code value={span.attributes} />}
    </>
  );
}

/** One row of the trace, which may be a child's. A step that a fork copied has no row, and is given by its number. */
export function Inspector({
  task,
  row,
  step: number,
  seq,
  lines: own,
}: {
  task: Task;
  row: Row | undefined;
  step: number | undefined;
  seq: number | undefined;
  lines: readonly Line[];
}): VNode {
  const span = row?.span;
  const taskId = span?.task_id ?? task.id;
  const isOwn = taskId === task.id;
  const child = useLoad(isOwn ? "" : `${taskId} ${span?.ended_at}`, async () => (isOwn ? [] : linesOf(taskId)));
  const lines = isOwn ? own : (child.value ?? []);
  const step = span ? stepOf(span) : number;
  const last = own.findLast((line) => line.kind === "reply")?.step ?? 0;
  const moves = (
    <span class="row">
      {isOwn && step && step > 1 && <a href={linkTo({ step: String(step - 1) })}>Previous</a>}
      {isOwn && step && step < last && <a href={linkTo({ step: String(step + 1) })}>Next</a>}
      {!isOwn && <a href={path`#/tasks/${taskId}?span=${row?.key ?? ""}`}>Open its task</a>}
      <a href={linkTo({})}>Close</a>
    </span>
  );
  return (
    <Panel title={row?.title ?? `Step ${step}`} aside={moves}>
      <div class="stack pad">
        <Problem error={child.error} retry={child.reload} />
        {step !== undefined ? (
          <Step
            key={`${taskId} ${step}`}
            taskId={taskId}
            step={step}
            seq={span ? attributesOf(span).seq : seq}
            span={span}
            lines={lines}
            forkable={isOwn ? task : undefined}
          />
        ) : (
          span && (span.kind === "tool" ? <Call span={span} lines={lines} /> : <Other span={span} />)
        )}
      </div>
    </Panel>
  );
}
