import type { Recorded } from "../agent/events.ts";
import { definitionsOf, type TaskState } from "../agent/state.ts";
import { type FinishedRun, flushRun } from "../memory/flush.ts";
import { spokenText } from "../prompt/input.ts";
import type { ErrandContext } from "./errand.ts";
import { helperModels } from "./helper-models.ts";

export function writesMemory({ task, definitions }: TaskState): boolean {
  if (task.trial || task.fork) return false;
  const memory = definitions?.agent?.memory;
  return memory !== undefined && memory.write !== "off" && (task.user !== null || memory.pools.length > 0);
}

/** Keeping its own notes is no part of a procedure. */
const OWN_TOOLS = new Set(["update_working_memory", "read_archive", "load_skill", "search_tools"]);

/** An outage is waited out, but a model that keeps answering in the wrong form is not paid for long. */
const MAX_PAID_CALLS = 4;

type Gathered = Pick<FinishedRun, "turns" | "summaries" | "calls" | "recalled">;

/** Takes what was said, and never a tool's result or the runtime's own text, so that nothing is learned from those. */
function gather({ journal }: ErrandContext, run: Gathered, event: Recorded): void {
  if (event.type === "message.joined") {
    const message = journal.event(event.message);
    if (message?.type === "message.received")
      run.turns.push({ role: "user", text: spokenText(message), at: message.at });
    run.recalled.push(...(event.memories ?? []).map(({ line }) => line));
  } else if (event.type === "model.replied" && event.purpose !== "summary" && event.reply.calls.length === 0) {
    // An answer that was sent back for correction is replaced by the one that followed.
    if (run.turns.at(-1)?.role === "assistant") run.turns.pop();
    run.turns.push({ role: "assistant", text: event.reply.text, at: event.at });
  } else if (event.type === "context.compacted" && event.summary) run.summaries.push(event.summary);
  else if (event.type === "tool.finished" && event.tool === "search_memory")
    run.recalled.push(...event.text.split("\n"));
  else if (event.type === "tool.finished" && !OWN_TOOLS.has(event.tool))
    run.calls.push({ tool: event.tool, args: event.args_preview, outcome: event.outcome });
}

/** Flushes the run that the event `seq` completed or accepted to long-term memory. */
export async function remember(context: ErrandContext, { run, seq }: { run: number; seq: number }): Promise<void> {
  const { state, journal, services } = context;
  const { id: task_id, tenant, user, lineage } = state.task;
  const { name: agent, memory } = definitionsOf(state).agent;
  const ending = journal.event(seq);
  if (!ending || memory.write === "off") return;

  const gathered: Gathered = { turns: [], summaries: [], calls: [], recalled: [] };
  for (const event of journal.after(ending.type === "run.completed" ? ending.from_seq - 1 : 0)) {
    if (event.seq >= seq) break;
    gather(context, gathered, event);
  }
  // A child's turns are its assignment and the result that was accepted. The drafts between are not to be learned.
  if (lineage) gathered.turns.splice(1, gathered.turns.length - 2);
  const finished = {
    tenant,
    task_id,
    run,
    agent,
    user,
    pools: memory.pools,
    write: memory.write,
    at: ending.at,
    facts: state.working.facts,
    ...gathered,
  };
  const flushed = await flushRun(services, finished, helperModels(context, true));
  if (flushed.ok) return;
  const paid = [...journal.ofType(["model.helped"], seq)].filter(
    ({ purpose, usage }) => purpose === "memory" && usage.output_tokens > 0,
  );
  if (paid.length < MAX_PAID_CALLS) throw new Error(flushed.problem.message);
  console.warn(`Run ${run} of ${task_id} was not flushed to memory: ${flushed.problem.message}`);
}
