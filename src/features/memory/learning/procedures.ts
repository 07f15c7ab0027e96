import { z } from "zod";
import type { HelperModels } from "../../../adapters/models/helper-models.ts";
import { skillName, skillSchema } from "../../../definitions/schemas/skill.ts";
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { digest } from "../../../lib/hash.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { preview } from "../../../lib/text.ts";
import { logChange } from "../store/commit.ts";
import type { MemoryScope } from "../store/scope.ts";
import { askFor } from "./ask.ts";
import type { FinishedRun } from "./extract.ts";
import { SKILL } from "./prompts.ts";

const MAX_STEPS = 20;
const REPEATS = 3;
const RECENT_CHANGES = 500;
const PROPOSALS_AT_ONCE = 2;

export const draftSkillSchema = z.object({
  name: skillName,
  description: skillSchema.shape.description,
  body: skillSchema.shape.body,
});
export type DraftSkill = z.infer<typeof draftSkillSchema>;

/** How a run succeeded, as its flush logs it. Runs with the same key used the same tools in the same order. */
export interface Procedure {
  key: string;
  agent: string;
  request: string;
  calls: string[];
}

export function procedureOf(run: FinishedRun): Procedure | undefined {
  const { agent, user, summaries, flushed } = run;
  if (run.compaction !== undefined) return undefined;
  const turns = [...(flushed?.turns ?? []), ...run.turns];
  const steps = [...(flushed?.calls ?? []), ...run.calls]
    .filter(({ outcome }) => outcome === "ok")
    .filter(({ tool }, index, all) => tool !== all[index - 1]?.tool);
  if (steps.length < 2 || steps.length > MAX_STEPS) return undefined;
  const tools = steps.map(({ tool }) => tool);
  const key = digest([agent, tools]);
  // A pool keeps none of a visitor's words.
  if (user === null) return { key, agent, request: "", calls: tools };
  return {
    key,
    agent,
    request: preview(turns.find(({ role }) => role === "user")?.text ?? summaries[0] ?? "", 300),
    calls: steps.map(({ tool, args }) => `${tool}(${preview(args, 100)})`),
  };
}

/** Logs a pending change for each procedure that has worked in several tasks and was never proposed before. */
export async function proposeSkills(
  shards: Shards,
  scope: MemoryScope,
  models: HelperModels,
): Promise<Result<Statement[]>> {
  const rows = await shards.at(scope.id).all<{ task_id: string; procedure: string }>(sql`
    SELECT task_id, detail -> 'procedure' AS procedure FROM (
      SELECT * FROM memory_changes WHERE scope_id = ${scope.id} ORDER BY seq DESC LIMIT ${RECENT_CHANGES})
    WHERE kind = 'flush' AND status = 'applied' AND detail ->> 'procedure' IS NOT NULL`);
  const runs = rows.map(({ task_id, procedure }) => ({ task_id, ...(JSON.parse(procedure) as Procedure) }));
  const repeated = [...Map.groupBy(runs, ({ key }) => `chg_${digest([scope.id, key]).slice(0, 24)}`)].filter(
    ([, group]) => new Set(group.map(({ task_id }) => task_id)).size >= REPEATS,
  );
  if (repeated.length === 0) return ok([]);
  const proposed = await shards
    .at(scope.id)
    .all<{ id: string }>(sql`SELECT id FROM memory_changes WHERE id IN ${oneOf(repeated.map(([id]) => id))}`);

  const log: Statement[] = [];
  for (const [id, group] of repeated
    .filter(([id]) => !proposed.some((row) => row.id === id))
    .slice(0, PROPOSALS_AT_ONCE)) {
    const input = {
      agent: group[0]?.agent,
      runs: group.slice(0, REPEATS).map(({ request, calls }) => ({ request, calls })),
    };
    const answer = await askFor(models, SKILL, input, z.object({ skill: draftSkillSchema.nullable() }));
    if (!answer.ok) return answer;
    if (answer.value.skill) log.push(logChange(scope, { id, kind: "skill", status: "pending", detail: answer.value }));
  }
  return ok(log);
}
