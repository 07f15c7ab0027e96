import type { TaskState } from "../agent/state.ts";
import type { PlanItem } from "../agent/working-memory.ts";
import { estimateTokens } from "../common/text.ts";
import { clip } from "./handles.ts";
import { bullets, paragraphs, section, tagged } from "./markup.ts";

export function renderPlan(plan: readonly PlanItem[]): string {
  return bullets(plan.map(({ status, text }) => `[${status}] ${text}`));
}

/**
 * Layer 3: what must outlive a compaction that removes the history's first `cut` entries. Goal, plan, facts and
 * failed attempts are copied, never summarised. The goal, the latest request and the skills each have `share`
 * tokens, beyond which they are reached through a tool.
 */
export function renderBrief(
  state: TaskState,
  { cut, summary, share }: { cut: number; summary: string | null; share: number },
): { text: string; dropped_skills: string[] } {
  const { working, request, goal_seq } = state;
  const kept = new Set(state.history.slice(cut).map(({ seq }) => seq));
  const quote = (tag: string, text: string, seq: number): string | false =>
    !kept.has(seq) && tagged(tag, clip(text, seq, text.length, share));

  const skills: string[] = [];
  const dropped_skills: string[] = [];
  let room = share;
  for (const { name, text } of state.skills.filter(({ seq }) => !kept.has(seq)).reverse()) {
    const tokens = estimateTokens(text);
    if (tokens > room) dropped_skills.push(name);
    else {
      room -= tokens;
      skills.unshift(text);
    }
  }

  const text = paragraphs([
    tagged("note", "Earlier parts of this task are archived. read_archive searches and reads them."),
    section("Goal", quote("goal", working.goal, goal_seq)),
    section("Plan", renderPlan(working.plan)),
    section("Facts", bullets(Object.entries(working.facts).map(([key, value]) => `${key}: ${value}`))),
    section("Failed attempts", working.failed_attempts.length > 0 && renderFailures(state)),
    section(
      "Active skills",
      ...skills,
      dropped_skills.length > 0 && `Load again if needed: ${dropped_skills.join(", ")}`,
    ),
    section("Summary so far", summary && tagged("summary", summary)),
    section(
      "The user's latest message",
      request && request.seq !== goal_seq && quote("request", request.text, request.seq),
    ),
  ]);
  return { text, dropped_skills };
}

function renderFailures({ working }: TaskState): string {
  return tagged("result", bullets(working.failed_attempts.map(({ tool, args, error }) => `${tool} ${args}: ${error}`)));
}
