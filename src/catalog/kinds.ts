import type { JsonObject } from "../common/json.ts";
import { agentKind } from "./kinds/agent.ts";
import { datasetKind } from "./kinds/dataset.ts";
import { modelKind } from "./kinds/model.ts";
import type { KindRules } from "./kinds/rules.ts";
import { skillKind } from "./kinds/skill.ts";
import { toolKind } from "./kinds/tool.ts";
import { triggerKind } from "./kinds/trigger.ts";
import { webhookKind } from "./kinds/webhook.ts";
import { workflowKind } from "./kinds/workflow.ts";
import type { Kind } from "./reference.ts";

/** A new kind of definition is one file in kinds/ and one line here. */
const table = {
  agents: agentKind,
  tools: toolKind,
  skills: skillKind,
  workflows: workflowKind,
  models: modelKind,
  triggers: triggerKind,
  webhooks: webhookKind,
  datasets: datasetKind,
};

export const KINDS = Object.keys(table) as Kind[];

/** A body handed to these rules must have come from the same kind's schema. */
export function rulesOf(kind: Kind): KindRules<JsonObject> {
  return table[kind] as unknown as KindRules<JsonObject>;
}
