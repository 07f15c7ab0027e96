import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { pretty, readable } from "../common/format.ts";
import { linkTo } from "../common/selection.ts";
import { path } from "../common/session.ts";
import { Badge, Code } from "../ui/parts.tsx";
import type { Line } from "./transcript.ts";
import { Value } from "./value.tsx";

/** A long conversation is drawn a block at a time, as it comes into view. A short one is whole, for the browser's search. */
const [BLOCK_LINES, WHOLE_BLOCKS, KEPT_BLOCKS] = [4, 25, 5];
const PREVIEW_CHARS = 120;
const [GUESSED_LINE_PX, NEAR_PX] = [52, 300];

const OUTCOMES: Record<string, string> = { held: "held for an earlier call", repeated: "repeat, not sent" };

function Call({ line }: { line: Extract<Line, { kind: "call" }> }): VNode {
  const { tool, args, outcome, result, child, isInner } = line;
  const [isOpen, setOpen] = useState(false);
  const code = tool === "run_code" && (args as { code?: string } | null)?.code;
  return (
    <details class={isInner ? "call inner" : "call"} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong class="mono">{tool.replace(/^\w+\//, "")}</strong>
        <span class="mono dim clip">
          {args === null ? "" : (typeof args === "string" ? args : JSON.stringify(args)).slice(0, PREVIEW_CHARS)}
        </span>
        <Badge status={outcome}>{OUTCOMES[outcome]}</Badge>
        {result && !isOpen && <span class="mono clip gave">{result.slice(0, PREVIEW_CHARS)}</span>}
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
          {line.isReplaced && <span class="by">Replaced by the fork's input. The model does not see it</span>}
          {line.isReplaced ? <del>{pretty(line.input)}</del> : pretty(line.input)}
          {line.images > 0 && <span class="dim"> [{line.images === 1 ? "an image" : `${line.images} images`}]</span>}
          {line.files.map((name, index) => (
            <span key={index} class="dim">
              {" "}
              [{name}]
            </span>
          ))}
        </div>
      );
    case "staff":
      return (
        <div class="reply">
          <span class="step">Staff: {line.by}</span>
          <Value value={line.text} />
        </div>
      );
    case "reply":
      return (
        <div class={line.isLive ? "reply live" : "reply"}>
          <a class="step" href={linkTo({ step: String(line.step), seq: String(line.seq) })}>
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

/** The first and the last block that lie in a stretch of the pane, or near it. */
function blocksAt(heightOf: (block: number) => number, top: number, bottom: number): [number, number] {
  let [first, last] = [0, 0];
  for (let end = heightOf(0); end < bottom + NEAR_PX; end += heightOf(++last))
    if (end < top - NEAR_PX) first = last + 1;
  return [first, last];
}

/** `subject` is the key of the line that is being inspected. Without one, the end is kept in view. */
export function Conversation({ lines, subject }: { lines: readonly Line[]; subject: string | undefined }): VNode {
  const pane = useRef<HTMLDivElement>(null);
  const sticks = useRef(true);
  const lastTop = useRef(0);
  const heights = useRef<number[]>([]).current;
  const heightOf = (block: number): number => heights[block] ?? BLOCK_LINES * GUESSED_LINE_PX;
  const [near, setNear] = useState<[number, number]>([-1, -1]);
  const index = lines.findLastIndex(({ key }) => key === subject);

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
    for (const box of pane.current?.querySelectorAll<HTMLElement>(".block") ?? [])
      heights[Number(box.dataset.block)] = box.getBoundingClientRect().height;
    const [first, last] = blocksAt(heightOf, scrollTop, scrollTop + clientHeight);
    if (first !== near[0] || last !== near[1]) setNear([first, last]);
  };

  const blocks = Math.ceil(lines.length / BLOCK_LINES);
  const isDrawn = (block: number): boolean =>
    blocks <= WHOLE_BLOCKS ||
    block >= blocks - KEPT_BLOCKS ||
    (block >= near[0] && block <= near[1]) ||
    (index >= 0 && Math.abs(block - Math.floor(index / BLOCK_LINES)) < KEPT_BLOCKS);
  const shown = (line: Line): VNode =>
    line === lines[index] ? (
      <div key={line.key} class="chosen">
        {drawn(line)}
      </div>
    ) : (
      element(line)
    );
  // Blocks that are not drawn leave a gap of the height that they last had.
  const parts: VNode[] = [];
  for (let block = 0, gap = 0; block < blocks; block++) {
    if (!isDrawn(block)) {
      gap += heightOf(block);
      continue;
    }
    if (gap > 0) parts.push(<div key={`before ${block}`} class="gap" style={{ height: `${gap}px` }} />);
    gap = 0;
    parts.push(
      <div key={block} class="block" data-block={block}>
        {lines.slice(block * BLOCK_LINES, (block + 1) * BLOCK_LINES).map(shown)}
      </div>,
    );
  }
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls.
    <div class="conversation" ref={pane} onScroll={watch} tabIndex={0}>
      <div>{parts}</div>
    </div>
  );
}
