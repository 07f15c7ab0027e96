import type { JsonObject } from "../lib/json.ts";
import { agentKind } from "./checks/agent.ts";
import { alertKind } from "./checks/alert.ts";
import { connectionKind } from "./checks/connection.ts";
import { datasetKind } from "./checks/dataset.ts";
import { modelKind } from "./checks/model.ts";
import type { KindRules } from "./checks/rules.ts";
import { skillKind } from "./checks/skill.ts";
import { triggerKind } from "./checks/trigger.ts";
import { webhookKind } from "./checks/webhook.ts";
import { workflowKind } from "./checks/workflow.ts";
import type { Kind } from "./schemas/reference.ts";
import { toolKind } from "./tools/index.ts";

/** A new kind of definition is its schema, its checks and one line here. */
const table = {
  agents: agentKind,
  tools: toolKind,
  skills: skillKind,
  workflows: workflowKind,
  models: modelKind,
  triggers: triggerKind,
  webhooks: webhookKind,
  datasets: datasetKind,
  connections: connectionKind,
  alerts: alertKind,
};

export const KINDS = Object.keys(table) as Kind[];

/** A body handed to these rules must have come from the same kind's schema. */
export function rulesOf(kind: Kind): KindRules<JsonObject> {
  return table[kind] as unknown as KindRules<JsonObject>;
}
