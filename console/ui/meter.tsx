import type { ComponentChildren, VNode } from "preact";

interface Props {
  /** From 0 to 1. */
  from?: number;
  to: number;
  tone?: string;
  children: ComponentChildren;
}

/** A figure with a bar below it, for a cell of a table. */
export function Meter({ from = 0, to, tone = "busy", children }: Props): VNode {
  return (
    <>
      {children}
      <div class={`meter ${tone}`}>
        {to > 0 && <div style={{ marginLeft: `${from * 100}%`, width: `${(to - from) * 100}%` }} />}
      </div>
    </>
  );
}
