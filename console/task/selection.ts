import type { Selection } from "../common/selection.ts";
import type { Line } from "./transcript.ts";
import { attributesOf, type Row, stepOf } from "./tree.ts";

export function chosenRow(rows: readonly Row[], taskId: string, query: Selection): Row | undefined {
  if (query.span) return rows.find(({ key }) => key === query.span);
  if (query.call) {
    const own = rows.filter(({ span }) => span.task_id === taskId && attributesOf(span).call_id === query.call);
    return own.findLast(({ span }) => span.kind === "tool") ?? own.at(-1);
  }
  const calls = rows.filter(({ span }) => span.task_id === taskId && stepOf(span) === Number(query.step));
  return query.seq ? calls.find(({ span }) => (attributesOf(span).seq ?? 0) >= Number(query.seq)) : calls.at(-1);
}

/** The reply of the call that was under way at the event `seq`, or else of the step's last call. */
export function replyOf(lines: readonly Line[], step: number | undefined, seq: number | undefined): Line | undefined {
  return lines.findLast((line) => line.kind === "reply" && line.step === step && line.seq <= (seq ?? line.seq));
}

/** The line of the task's own conversation that is being inspected. */
export function chosenLine(
  lines: readonly Line[],
  row: Row | undefined,
  taskId: string,
  query: Selection,
): Line | undefined {
  if (!row) return replyOf(lines, Number(query.step), Number(query.seq) || undefined);
  if (row.span.task_id !== taskId) return undefined;
  const { seq, call_id } = attributesOf(row.span);
  return replyOf(lines, stepOf(row.span), seq) ?? lines.findLast((line) => line.kind === "call" && line.id === call_id);
}
