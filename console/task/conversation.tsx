import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { parsed, pretty } from "../format.ts";
import { withQuery } from "../router.ts";
import { path } from "../session.ts";
import { Badge, Code } from "../ui/parts.tsx";
import type { Line } from "./transcript.ts";
import { Value } from "./value.tsx";

const SHOWN_AT_ONCE = 300;

function Call({ line }: { line: Extract<Line, { kind: "call" }> }): VNode {
  const { tool, args, outcome, result, child, isInner } = line;
  const [isOpen, setOpen] = useState(false);
  // Parsing would round an id of 19 digits.
  const shown = (): unknown => (/\d{16}/.test(result) ? result : (parsed(result) ?? result));
  const code = tool === "run_code" && (args as { code?: string } | null)?.code;
  return (
    <details class={isInner ? "call inner" : "call"} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong class="mono">{tool.replace(/^\w+\//, "")}</strong>
        <span class="mono dim clip">
          {args === null ? "" : (typeof args === "string" ? args : JSON.stringify(args)).slice(0, 200)}
        </span>
        <Badge status={outcome} />
        {result && !isOpen && <span class="mono clip gave">{result.slice(0, 200)}</span>}
      </summary>
      {isOpen && (
        <div class="stack">
          {args !== null && <Code value={code || args} />}
          {result && <Code value={shown()} />}
          {child && <a href={path`#/tasks/${child}`}>Open the child task</a>}
        </div>
      )}
    </details>
  );
}

function drawn(line: Line): VNode | null {
  switch (line.kind) {
    case "user":
      return (
        <div class={typeof line.input === "string" ? "said text" : "said text mono"}>
          {pretty(line.input)}
          {line.images > 0 && <span class="dim"> [{line.images === 1 ? "an image" : `${line.images} images`}]</span>}
        </div>
      );
    case "reply":
      return (
        <div class={line.isLive ? "reply live" : "reply"}>
          <a class="step" href={withQuery({ step: String(line.step), source: undefined, quote: undefined })}>
            Step {line.step}
          </a>
          {line.text && <Value value={line.text} />}
        </div>
      );
    case "call":
      return <Call line={line} />;
    case "output":
      return (
        <div class="reply">
          <span class="step">Output</span>
          <Value value={line.value} />
        </div>
      );
    case "notice":
      if (!line.detail) return <p class={`notice ${line.tone}`}>{line.title}</p>;
      return (
        <details class={`notice ${line.tone}`} open={line.tone === "bad"}>
          <summary>{line.title}</summary>
          <p class="text">{line.detail}</p>
        </details>
      );
  }
}

/** Preact skips an element that it has drawn before, so a token costs one line however long the task is. */
const elements = new WeakMap<Line, VNode>();

function element(line: Line): VNode {
  const made = elements.get(line) ?? <li key={line.key}>{drawn(line)}</li>;
  elements.set(line, made);
  return made;
}

export function Conversation({ lines }: { lines: readonly Line[] }): VNode {
  const [limit, setLimit] = useState(SHOWN_AT_ONCE);
  const list = useRef<HTMLOListElement>(null);
  const sticks = useRef(true);
  useLayoutEffect(() => {
    if (list.current && sticks.current) list.current.scrollTop = list.current.scrollHeight;
  });
  const watch = ({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    sticks.current = scrollHeight - scrollTop - clientHeight < 40;
  };
  const hidden = Math.max(0, lines.length - limit);
  return (
    <ol class="conversation" ref={list} onScroll={watch}>
      {hidden > 0 && (
        <li key="earlier">
          <button type="button" onClick={() => setLimit(limit + SHOWN_AT_ONCE)}>
            Show earlier lines ({hidden})
          </button>
        </li>
      )}
      {lines.slice(hidden).map(element)}
    </ol>
  );
}
