import type { VNode } from "preact";
import type { Json, JsonObject, Span, Task, Usage } from "../../client/types.ts";
import { count, duration, money, percent, typed } from "../format.ts";
import { useAction, useGet } from "../loading.ts";
import { go, withQuery } from "../router.ts";
import { api, path } from "../session.ts";
import { Code, Figures, Panel, submitted } from "../ui/parts.tsx";
import { Problem, When } from "../ui/states.tsx";

interface Attempt {
  usage?: Usage;
  cost_usd?: number | null;
  first_token_ms?: number;
  cache?: { layers: Record<string, number>; expected_tokens: number; saved_usd: number | null; miss: string | null };
}

const CAUSES: Record<string, string> = {
  first_request: "This was the task's first request, and no other task had warmed the cache.",
  compaction: "The history was compacted just before, which starts a new prefix.",
  fallback: "The task had moved to a fallback model.",
  tools_changed: "The tool list changed.",
  system_changed: "The system text changed.",
  model_changed: "The model changed.",
  expired: "The provider's cache had expired since the request before.",
  below_minimum: "The prompt is shorter than the least that this provider caches.",
  unsupported: "This provider cannot cache prompts.",
  not_reported: "The provider reported no usage, so nothing is known of its cache.",
  provider_missed: "The prefix was intact, and the provider missed.",
};

/** A cache covers the start of a prompt, so the layers are filled in order. */
function CacheBar({ layers, cached }: { layers: Record<string, number>; cached: number }): VNode {
  let left = cached;
  const parts = Object.entries(layers)
    .filter(([, tokens]) => tokens > 0)
    .map(([name, tokens]) => {
      const hit = Math.min(tokens, left);
      left -= hit;
      return { name, tokens, hit };
    });
  return (
    <div class="layers">
      {parts.map(({ name, tokens, hit }) => (
        <div key={name} style={{ flexGrow: tokens }} title={`${hit} cached, ${tokens - hit} new`}>
          <div class="fill">
            <span style={{ width: `${(hit / tokens) * 100}%` }} />
          </div>
          {name} <span class="dim">{count(tokens)}</span>
        </div>
      ))}
    </div>
  );
}

/** A message of either protocol, to be read. The exact body is shown beside it. */
function messageText({ content, output, tool_calls, name, arguments: args }: JsonObject): string {
  const part = (each: Json): string => (each as { text?: string }).text ?? JSON.stringify(each).slice(0, 300);
  const said = content ?? output ?? "";
  const calls = ((tool_calls ?? []) as { function: { name: string; arguments: string } }[]).map(
    (call) => `${call.function.name} ${call.function.arguments}`,
  );
  return [Array.isArray(said) ? said.map(part).join("\n") : said, ...calls, args && `${name} ${args}`]
    .filter(Boolean)
    .join("\n");
}

function Prompt({ body }: { body: JsonObject }): VNode {
  const messages = (body.messages ?? body.input ?? []) as JsonObject[];
  return (
    <div class="prompt">
      {messages.map((message, index) => (
        <details key={index} open={index === messages.length - 1}>
          <summary>
            <strong>{String(message.role ?? message.type)}</strong>
            <span class="dim clip">{messageText(message).slice(0, 160)}</span>
          </summary>
          <Code value={messageText(message)} />
        </details>
      ))}
      <details>
        <summary>
          <strong>exact body</strong>
          <span class="dim clip">with {Array.isArray(body.tools) ? body.tools.length : "no"} tools</span>
        </summary>
        <Code value={body} />
      </details>
    </div>
  );
}

function Fork({ task, step }: { task: Task; step: number }): VNode {
  const action = useAction();
  const fork = ({ agent, input }: Record<string, string>): void =>
    action.run(async () => {
      const body = { step, agent: agent || undefined, input: input ? typed(input) : undefined };
      go(path`#/tasks/${(await api.request<Task>("POST", path`/v1/tasks/${task.id}/fork`, { body })).id}`);
    });
  return (
    <form class="stack" onSubmit={submitted(fork)}>
      <div class="row">
        <input name="agent" aria-label="Agent of the fork" placeholder={`${task.agent}@${task.version}`} size={12} />
        <input name="input" aria-label="Input of the fork" placeholder="Another input" class="grow" size={12} />
        <button type="submit" disabled={action.isBusy}>
          Fork from here
        </button>
      </div>
      <Problem error={action.error} />
    </form>
  );
}

export function StepPanel({ task, step, spans }: { task: Task; step: number; spans: readonly Span[] }): VNode {
  const request = useGet<JsonObject>(path`/v1/tasks/${task.id}/steps/${step}/request`);
  const span = spans.findLast(
    ({ task_id, kind, attributes }) =>
      task_id === task.id && kind === "model" && attributes.step === step && attributes.purpose !== "summary",
  );
  const { usage, cost_usd, first_token_ms, cache } = (span?.attributes ?? {}) as Attempt;
  const moves = (
    <span class="row">
      {step > 1 && <a href={withQuery({ step: String(step - 1) })}>Previous</a>}
      {step < task.usage.steps && <a href={withQuery({ step: String(step + 1) })}>Next</a>}
      <a href={withQuery({ step: undefined })}>Close</a>
    </span>
  );
  return (
    <Panel title={`Step ${step}`} aside={moves}>
      <div class="stack pad">
        {usage && (
          <Figures
            items={[
              ["Model", span?.name],
              ["In", count(usage.input_tokens)],
              ["Cached", percent(usage.input_tokens ? usage.cached_tokens / usage.input_tokens : null)],
              ["Out", count(usage.output_tokens)],
              ["Cost", money(cost_usd)],
              ["Saved", money(cache?.saved_usd)],
              ["First token", duration(first_token_ms)],
            ]}
          />
        )}
        {cache && usage && (
          <>
            <CacheBar layers={cache.layers} cached={usage.cached_tokens} />
            <p class={cache.miss ? "cause warn" : "cause good"}>
              {cache.miss
                ? `Cache miss. ${CAUSES[cache.miss] ?? cache.miss}`
                : "Cache hit. Green was cached, and grey is new."}
            </p>
          </>
        )}
        <When loaded={request}>{(body) => <Prompt body={body} />}</When>
        <Fork task={task} step={step} />
      </div>
    </Panel>
  );
}
