// What grading needs of models: which one judges, what it has cost, and whether to wait out its outage.

import { catalogOf, pinModels } from "../../adapters/catalog/pin.ts";
import { type Node, resolveDraft } from "../../adapters/catalog/resolve.ts";
import { type ModelUse, modelsFrom } from "../../adapters/models/helper-models.ts";
import type { Files } from "../../adapters/tools/common/files.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import { subjectKey } from "../../core/journal/ids.ts";
import { DEFAULT_PATIENCE_S } from "../../core/run/retry.ts";
import { agentSchema } from "../../definitions/schemas/agent.ts";
import type { Grader } from "../../definitions/schemas/dataset.ts";
import { linkKey } from "../../definitions/schemas/reference.ts";
import type { JsonObject } from "../../lib/json.ts";
import { invalid, ok, type Result } from "../../lib/result.ts";
import { treeFiles } from "../../runtime/files/access.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { recordUses } from "../usage/outside.ts";
import { type Evidence, grade, outcomeOf } from "./graders.ts";
import type { Grade } from "./views.ts";

/** How much of a tool's result a grader gets. */
export const RESULT_CHARS = 20_000;

export interface Judge {
  endpoints: Endpoint[];
  /** Its definition, under its `linkKey`. */
  links: Node["links"];
}

export const NO_JUDGE: Judge = { endpoints: [], links: {} };

export async function judgeOf(services: Services, tenant: string, model: string): Promise<Result<Judge>> {
  const holder = agentSchema.parse({ instructions: "-", model }) as unknown as JsonObject;
  const node = await resolveDraft(catalogOf(services.db, tenant, services), "agents", "", holder);
  if (!node.ok) return invalid([{ path: "judge_model", message: node.problem.message }], node.problem.code);
  const models = await pinModels(node.value, services.settings);
  const key = linkKey({ kind: "models", ref: model });
  return models.ok ? ok({ endpoints: models.value.main, links: { [key]: node.value.links[key] ?? null } }) : models;
}

/** With `isPremature`, the judge's provider is down and may yet come back. Count the cost, and grade again later. */
export async function gradeWith(
  services: Services,
  { tenant, judge }: { tenant: string; judge: Endpoint[] },
  graders: Grader[],
  evidence: Omit<Evidence, "ask" | "files">,
): Promise<{ grades: Grade[]; judge_cost_usd: number; isPremature: boolean }> {
  const uses: ModelUse[] = [];
  let isOutage = false;
  const { ask } = modelsFrom({
    ...{ services, tenant, models: { fast: judge, embedding: null } },
    onUsage: (use) => uses.push(use),
    onOutage() {
      isOutage = true;
    },
  });
  // A child's result has been accepted or not by now, so the shared files are what counts.
  const files: Files = async (name, ...args) => {
    const tree = await treeFiles(services.env, { tenant, id: evidence.transcript.task.id });
    return tree.ok ? tree.value.files(name, ...args) : (tree as never);
  };
  const grades = await grade(graders, { ...evidence, ask, files });
  await recordUses(services.db, tenant, subjectKey(evidence.transcript.task), "judge", uses);
  const judge_cost_usd = uses.reduce((sum, { cost_usd }) => sum + (cost_usd ?? 0), 0);
  const patience_s = judge.at(-1)?.patience_s ?? DEFAULT_PATIENCE_S;
  const mayWait = Date.now() < Date.parse(evidence.transcript.task.updated_at) + patience_s * 1000;
  return { grades, judge_cost_usd, isPremature: isOutage && mayWait && outcomeOf(grades) === "error" };
}
