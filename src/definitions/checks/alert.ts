import { checkRule, evaluate, traitsOf } from "../../lib/cel/expression.ts";
import { ALERT_NUMBERS, type AlertDefinition, alertSchema } from "../schemas/alert.ts";
import { complaint, type KindRules } from "./rules.ts";

/** A rule that could never decide would never fire, and nobody would know. */
function faultOf(when: string): string | null {
  const fault = checkRule(when, [...ALERT_NUMBERS, "tools"]);
  if (fault || traitsOf(when).variables.includes("tools")) return fault;
  const tried = [0.5, 1e9].map((value) =>
    evaluate(when, Object.fromEntries(ALERT_NUMBERS.map((name) => [name, value]))),
  );
  const failed = tried.find((each) => !each.ok || typeof each.value !== "boolean");
  return failed ? (failed.ok ? "It must give true or false. Add a comparison" : failed.problem.message) : null;
}

export const alertKind: KindRules<AlertDefinition> = {
  schema: alertSchema,
  check: ({ when, agent, workflow }) => [
    ...complaint("when", faultOf(when)),
    ...complaint("agent", agent && workflow && "Give an agent or a workflow, not both"),
  ],
  links: ({ agent, workflow }) => [
    ...(agent ? [{ kind: "agents", ref: agent, path: "agent" } as const] : []),
    ...(workflow ? [{ kind: "workflows", ref: workflow, path: "workflow" } as const] : []),
  ],
};
