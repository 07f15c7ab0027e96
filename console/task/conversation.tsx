import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { pretty, readable } from "../format.ts";
import { path } from "../session.ts";
import { Badge, Code } from "../ui/parts.tsx";
import { linkTo } from "./selection.ts";
import type { Line } from "./transcript.ts";
import { Value } from "./value.tsx";

/** A long conversation is drawn a block at a time, as it comes into view. A short one is whole, for the browser's search. */
const [BLOCK_LINES, WHOLE_BLOCKS] = [10, 10];
const GUESSED_LINE_PX = 52;

function Call({ line }: { line: Extract<Line, { kind: "call" }> }): VNode {
  const { tool, args, outcome, result, child, isInner } = line;
  const [isOpen, setOpen] = useState(false);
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
          {result && <Code value={readable(result)} />}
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
          <a class="step" href={linkTo({ step: String(line.step) })}>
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
  const made = elements.get(line) ?? <div key={line.key}>{drawn(line)}</div>;
  elements.set(line, made);
  return made;
}

/** Out of view, it is an empty box of the height that it last had. */
function Block({
  lines,
  start,
  isKept,
  chosen,
}: {
  lines: readonly Line[];
  start: number;
  isKept: boolean;
  chosen: Line | undefined;
}): VNode {
  const box = useRef<HTMLDivElement>(null);
  const height = useRef(BLOCK_LINES * GUESSED_LINE_PX);
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const watch = (entries: IntersectionObserverEntry[]): void => {
      for (const { isIntersecting, boundingClientRect } of entries) {
        height.current = boundingClientRect.height;
        setNear(isIntersecting);
      }
    };
    const observer = new IntersectionObserver(watch, {
      root: box.current?.closest(".conversation"),
      rootMargin: "400px",
    });
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  if (!isNear && !isKept) return <div ref={box} class="block unseen" style={{ height: `${height.current}px` }} />;
  return (
    <div ref={box} class="block">
      {lines.slice(start, start + BLOCK_LINES).map((line) =>
        line === chosen ? (
          <div key={line.key} class="chosen">
            {drawn(line)}
          </div>
        ) : (
          element(line)
        ),
      )}
    </div>
  );
}

/** `subject` is the step's number or the call's id that is being inspected. Without one, the end is kept in view. */
export function Conversation({
  lines,
  subject,
}: {
  lines: readonly Line[];
  subject: string | number | undefined;
}): VNode {
  const pane = useRef<HTMLDivElement>(null);
  const sticks = useRef(true);
  const lastTop = useRef(0);
  const index = lines.findLastIndex(
    (line) => (line.kind === "reply" && line.step === subject) || (line.kind === "call" && line.id === subject),
  );

  useLayoutEffect(() => {
    const element = pane.current;
    if (!element?.firstElementChild) return;
    const resizing = new ResizeObserver(() => {
      if (sticks.current) element.scrollTop = element.scrollHeight;
    });
    for (const each of [element, element.firstElementChild]) resizing.observe(each);
    return () => resizing.disconnect();
  }, []);
  useLayoutEffect(() => {
    const [element, line] = [pane.current, pane.current?.querySelector(".chosen")];
    if (!element || !line) return;
    sticks.current = false;
    const above = line.getBoundingClientRect().top - element.getBoundingClientRect().top;
    if (above < 0 || above > element.clientHeight - 60) element.scrollTop += above - element.clientHeight / 3;
  }, [index]);
  // Lines can arrive between our own scroll and its event, so only a move upwards lets go of the end.
  const watch = ({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    if (scrollHeight - scrollTop - clientHeight < 40) sticks.current = true;
    else if (scrollTop < lastTop.current) sticks.current = false;
    lastTop.current = scrollTop;
  };

  const blocks = Math.ceil(lines.length / BLOCK_LINES);
  const isKept = (block: number): boolean =>
    blocks <= WHOLE_BLOCKS ||
    block >= blocks - 3 ||
    (index >= 0 && Math.abs(block - Math.floor(index / BLOCK_LINES)) <= 1);
  return (
    <div class="conversation" ref={pane} onScroll={watch}>
      <div>
        {Array.from({ length: blocks }, (_, block) => (
          <Block key={block} lines={lines} start={block * BLOCK_LINES} isKept={isKept(block)} chosen={lines[index]} />
        ))}
      </div>
    </div>
  );
}
