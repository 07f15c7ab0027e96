import { checkRule, evaluate } from "../../lib/cel/expression.ts";
import { toolMetricsSchema } from "../api/metrics.ts";
import { ALERT_NUMBERS, type AlertDefinition, alertSchema } from "../schemas/alert.ts";
import { complaint, type KindRules } from "./rules.ts";

/** A rule that could never decide would never fire, and nobody would know. */
function faultOf(when: string): string | null {
  const fault = checkRule(when, [...ALERT_NUMBERS, "tools"]);
  if (fault) return fault;
  // Any word of the rule may be a tool's name.
  const words = [...(when.match(/\w+/g) ?? []), ...(when.match(/[\w.-]+/g) ?? [])];
  const all = <T>(names: readonly string[], value: T): Record<string, T> =>
    Object.fromEntries(names.map((name) => [name, value]));
  const tried = [0.5, 1e9].map((value) =>
    evaluate(when, {
      ...all(ALERT_NUMBERS, value),
      tools: all(words, { ...all(Object.keys(toolMetricsSchema.shape), value), tool: "name" }),
    }),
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
