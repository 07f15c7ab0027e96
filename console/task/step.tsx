import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Json, JsonObject, Span, Task } from "../../client/types.ts";
import { send, useAction } from "../common/actions.ts";
import { whyMissed } from "../common/causes.ts";
import { useFields } from "../common/drafts.ts";
import { count, duration, money, percent, readable, typed } from "../common/format.ts";
import { useGet } from "../common/loading.ts";
import { go } from "../common/router.ts";
import { path } from "../common/session.ts";
import { Button, Form } from "../ui/controls.tsx";
import { Code, Figures, Section } from "../ui/parts.tsx";
import { When } from "../ui/states.tsx";
import { replyOf } from "./selection.ts";
import type { Line } from "./transcript.ts";
import { attributesOf } from "./tree.ts";

/** Of a long prompt, the first messages and the last are listed until the rest are asked for. */
const [FIRST_MESSAGES, LAST_MESSAGES] = [2, 8];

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

/** The value is drawn only while it is open, since a prompt can be a megabyte. */
function Part({ name, preview, value }: { name: string; preview: string; value: Json }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong>{name}</strong>
        <span class="dim clip">{preview.slice(0, 160)}</span>
      </summary>
      {isOpen && <Code value={value} />}
    </details>
  );
}

function Prompt({ body }: { body: JsonObject }): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const messages = (body.messages ?? body.input ?? []) as JsonObject[];
  const hidden = showsAll ? 0 : Math.max(0, messages.length - FIRST_MESSAGES - LAST_MESSAGES);
  const part = (message: JsonObject, index: number): VNode | null => {
    if (index === FIRST_MESSAGES && hidden > 0)
      return (
        <button key="more" type="button" aria-expanded={false} onClick={() => setShowsAll(true)}>
          Show {hidden} more
        </button>
      );
    if (index > FIRST_MESSAGES && index < FIRST_MESSAGES + hidden) return null;
    const text = messageText(message);
    return <Part key={index} name={String(message.role ?? message.type)} preview={text} value={text} />;
  };
  return (
    <div class="prompt">
      {typeof body.instructions === "string" && (
        <Part name="instructions" preview={body.instructions} value={body.instructions} />
      )}
      {messages.map(part)}
      <Part
        name="exact body"
        preview={`with ${Array.isArray(body.tools) ? body.tools.length : "no"} tools`}
        value={body}
      />
    </div>
  );
}

function replyText(lines: readonly Line[], step: number, seq: number | undefined): string {
  const said = replyOf(lines, step, seq);
  // Only the last of the calls that share a number can have called tools.
  const calls = (said === replyOf(lines, step, undefined) ? lines : []).flatMap((line) =>
    line.kind === "call" && !line.isInner && line.id.startsWith(`${step}.`)
      ? `${line.tool} ${JSON.stringify(line.args)}`
      : [],
  );
  return [said?.kind === "reply" && said.text, ...calls].filter(Boolean).join("\n");
}

function Fork({ task, step, seq }: { task: Task; step: number; seq: number | undefined }): VNode {
  const action = useAction(["run"]);
  const fields = useFields(`fork ${task.id} ${step}`, { agent: "", input: "" });
  const fork = async (): Promise<void> => {
    const { agent, input } = fields.values;
    const body = { step, seq, agent: agent || undefined, input: input ? typed(input) : undefined };
    const { id } = await send<Task>("POST", path`/v1/tasks/${task.id}/fork`, { body });
    fields.sent();
    go(path`#/tasks/${id}`);
  };
  return (
    <Form action={action} onSubmit={fork}>
      <div class="row fork">
        <input {...fields.bind("agent")} aria-label="Agent of the fork" placeholder={`${task.agent}@${task.version}`} />
        <input {...fields.bind("input")} aria-label="Input of the fork" placeholder="New input" />
        <Button action={action}>Fork from here</Button>
      </div>
    </Form>
  );
}

/** One call of the model: what it cost, what was cached, what it was sent and what it said. */
export function Step({
  taskId,
  step,
  seq,
  span,
  lines,
  forkable,
}: {
  taskId: string;
  step: number;
  seq: number | undefined;
  span: Span | undefined;
  lines: readonly Line[];
  forkable: Task | undefined;
}): VNode {
  const request = useGet<JsonObject>(path`/v1/tasks/${taskId}/steps/${step}/request`, { seq });
  const { usage, cost_usd, first_token_ms, cache, error } = span ? attributesOf(span) : {};
  const reply = error ? "" : replyText(lines, step, seq);
  return (
    <>
      {span && usage && (
        <Figures
          items={[
            ["Model", span.name],
            ["In", count(usage.input_tokens)],
            ["Out", count(usage.output_tokens)],
            ["Cost", money(cost_usd)],
            first_token_ms === undefined
              ? ["Time", duration(span.duration_ms)]
              : ["First token", duration(first_token_ms)],
          ]}
        />
      )}
      {error && <p class="cause bad">{error.message}</p>}
      {cache && usage && (
        <Section title="Cached (green) and new tokens, by layer">
          <CacheBar layers={cache.layers} cached={usage.cached_tokens} />
          <p class={cache.miss ? "cause warn" : "cause good"}>
            {cache.miss
              ? `Cache miss. ${whyMissed(cache.miss)}`
              : `${percent(usage.cached_tokens / (usage.input_tokens || 1))} cached${cache.saved_usd ? `, which saved ${money(cache.saved_usd)}` : ""}.`}
          </p>
        </Section>
      )}
      {forkable && !request.error && <Fork task={forkable} step={step} seq={seq} />}
      <Section title="Prompt">
        <When loaded={request}>{(body) => <Prompt body={body} />}</When>
      </Section>
      {reply && (
        <Section title="Reply">
          <Code value={readable(reply)} />
        </Section>
      )}
    </>
  );
}
