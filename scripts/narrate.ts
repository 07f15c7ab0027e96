import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Api, Task } from "../examples/api.ts";
import { asText } from "../src/common/json.ts";
import { preview } from "../src/common/text.ts";

type Usage = Omit<Task["usage"], "steps">;

/** The events that are told, with the fields that are read. */
type TaskEvent =
  | { type: "step.completed"; step: number; usage: Usage; tool_calls: { tool: string; args: unknown }[] }
  | { type: "step.failed"; step: number; error: { message: string }; retry_at: string | null }
  | { type: "tool.finished"; outcome: string; result: string }
  | { type: "note.added"; kind: string };

function describeUsage({ input_tokens, cached_tokens, output_tokens, cost_usd }: Usage): string {
  const cost = cost_usd === null ? "no known price" : `$${cost_usd.toFixed(6)}`;
  return `${input_tokens} tokens in (${cached_tokens} cached), ${output_tokens} out, ${cost}`;
}

function describeEvent(event: TaskEvent): string[] {
  switch (event.type) {
    case "step.completed": {
      const calls = event.tool_calls.map(({ tool, args }) => `  -> ${tool} ${JSON.stringify(args)}`);
      return [`step ${event.step}: ${describeUsage(event.usage)}`, ...calls];
    }
    case "step.failed":
      return event.retry_at ? [`step ${event.step} failed and will be tried again: ${event.error.message}`] : [];
    case "tool.finished":
      return [`  <- ${event.outcome === "ok" ? "" : `${event.outcome}: `}${preview(event.result, 160)}`];
    case "note.added":
      return [`  note to the model: ${event.kind}`];
    default:
      return [];
  }
}

function describeEnding({ status, stop_reason, error, pending }: Task): string {
  const reason =
    stop_reason ?? (error ? `${error.code}: ${error.message}` : pending.map(({ kind }) => kind).join(", "));
  return reason ? `${status} (${reason})` : status;
}

/** Creates a task and tells its steps as they happen, until it rests. */
export async function narrate(
  api: Api,
  request: { agent: string; user: string; input: string },
  print: (line: string) => void = console.log,
): Promise<Task> {
  let task = await api.send<Task>("POST", "/v1/tasks", request);
  print(`\n${request.user}: ${request.input}\n`);
  // The server closes a stream that has been open for long, so a slow run may take several.
  let after = "0";
  do {
    const headers = { accept: "text/event-stream", "last-event-id": after };
    const { body } = await api.fetch("GET", `/v1/tasks/${task.id}/events`, undefined, headers);
    const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()) ?? [];
    for await (const { id, data } of events) {
      if (!id) continue;
      after = id;
      for (const line of describeEvent(JSON.parse(data) as TaskEvent)) print(line);
    }
    task = await api.send<Task>("GET", `/v1/tasks/${task.id}`);
  } while (task.status === "running");

  if (task.output !== null) print(`\n${request.agent}: ${asText(task.output)}`);
  print(`\n${task.id} ${describeEnding(task)}\nsteps: ${task.usage.steps}, ${describeUsage(task.usage)}`);
  return task;
}
