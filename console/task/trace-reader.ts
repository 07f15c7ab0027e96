import type { ReinsClient } from "../../client/index.ts";
import type { Span } from "../../client/types.ts";
import { inTraceOrder } from "../../src/definitions/api/span-order.ts";

const PAGE_SPANS = 500;

/** A child may get more work at any time, and its spans stand where it got its first. */
function mayChange({ kind, status }: Span): boolean {
  return kind === "message" || status === "running";
}

/** Gives a function that reads the whole trace. It keeps the first pages that can no longer change, and asks for the rest. */
export function traceReader(
  tasks: ReinsClient["tasks"],
  id: string,
  limit: number = PAGE_SPANS,
): () => Promise<Span[]> {
  let kept: { spans: Span[]; cursor?: string } = { spans: [] };
  return async () => {
    const spans = [...kept.spans];
    let isSettled = true;
    for await (const page of tasks.tracePages(id, { limit, cursor: kept.cursor })) {
      spans.push(...page.spans);
      isSettled &&= !page.spans.some(mayChange);
      if (isSettled && page.next_cursor) kept = { spans: [...spans], cursor: page.next_cursor };
    }
    return inTraceOrder(spans);
  };
}
