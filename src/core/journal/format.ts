import { isSleep } from "../../definitions/api/pending-kinds.ts";
import type { Event } from "./events.ts";
import { isRejected } from "./flow.ts";
import { type Pinned, usesFiles } from "./pinned.ts";
import { HANDOVER_TOOL } from "./stored-names.ts";

/** The highest format that this code reads. Add optional fields to events, or raise it and extend `formatOf`. */
export const FORMAT_VERSION = 2;

const FIRST_WORK = ["tool", "child", "person", "cache", "sources"];

/** Format 1 would ignore these, and let through what they are there to stop. */
function hasNewGates(pinned: Pinned): boolean {
  const { agent, workflow, tools, servers } = pinned;
  const terms = [...tools, ...servers.flatMap(({ contract, mcp }) => [contract, ...Object.values(mcp.tools ?? {})])];
  if (
    workflow?.steps.some(({ wait, verify, review }) => wait ?? verify?.grounded ?? review?.send_back) ||
    tools.some(({ kind, name }) => kind === "builtin" && (name === "wait" || name === HANDOVER_TOOL))
  )
    return true;
  return (
    Boolean(agent?.answer ?? agent?.routing ?? workflow?.output_schema) ||
    usesFiles(pinned) ||
    tools.some(
      (tool) => tool.kind === "openapi" || (tool.kind === "http" && (tool.http.omit_url_args || tool.http.brackets)),
    ) ||
    terms.some((each) => each.args_from ?? each.cost_usd ?? ("connection" in each ? each.connection : undefined))
  );
}

/**
 * The format that an event is stored under: the lowest whose code acts on it rightly. Older code ignores what it does
 * not know and refuses a higher format. After a rollback, a task with such an event fails by name, and all others go on.
 */
export function formatOf(event: Event): number {
  switch (event.type) {
    case "run.fell_short":
    case "budget.reserved":
    case "history.revised":
    case "memories.found":
    case "tool.held":
    case "model.routed":
    case "model.escalated":
    case "answer.referred":
    case "task.scheduled":
    case "signal.received":
    case "checklist.marked":
    case "takeover.started":
    case "calls.set_aside":
      return 2;
    case "message.received":
      return (event.terms ?? event.answers ?? event.declines ?? event.again) ||
        event.content?.some(({ type }) => type === "file")
        ? 2
        : 1;
    case "pending.opened":
      return isSleep(event.item.kind) || event.item.kind === "handover" ? 2 : 1;
    case "flow.calls_opened":
      return event.calls.some(({ work }) => !FIRST_WORK.includes(work.kind)) ? 2 : 1;
    case "run.started":
    case "run.resumed":
      return event.definitions && hasNewGates(event.definitions) ? 2 : 1;
    case "task.created": {
      const { read_only, memory_ceiling = "on_success" } = event.task.lineage ?? {};
      return event.task.checklist || event.task.home || read_only || memory_ceiling !== "on_success" ? 2 : 1;
    }
    case "message.joined":
      return event.content ? 2 : 1;
    case "pending.settled":
      return event.written ? 2 : 1;
    case "flow.step_ended":
      return event.rejected ? 2 : 1;
    case "flow.item_ended":
      return isRejected(event.result) || "goes_on" in event.result ? 2 : 1;
    default:
      return 1;
  }
}
