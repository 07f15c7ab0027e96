import { checkRule } from "../../lib/cel/expression.ts";
import { parseExact } from "../../lib/json.ts";
import { checkSchema, validate } from "../../lib/json-schema/index.ts";
import type { Detail } from "../../lib/result.ts";
import { type AgentDefinition, agentSchema } from "../schemas/agent.ts";
import { HISTORY } from "../schemas/guard.ts";
import { type Link, parseReference } from "../schemas/reference.ts";
import { checkSpotCheck, spotCheckLinks } from "./graders.ts";
import { checkGuards, complaint, type KindRules } from "./rules.ts";

function repeats(field: string, refs: string[]): Detail[] {
  const names = refs.map((ref) => parseReference(ref).name);
  return names.flatMap((name, index) =>
    complaint(`${field}.${index}`, names.indexOf(name) < index && `'${name}' is listed twice`),
  );
}

function checkOutput({ output_schema, answer }: AgentDefinition): Detail[] {
  const faults = output_schema ? checkSchema(output_schema, "output_schema") : [];
  if (!output_schema || faults.length > 0 || typeof answer?.on_failure !== "object") return faults;
  const value = parseExact(answer.on_failure.text);
  const fits = value !== undefined && validate(output_schema, value).length === 0;
  return complaint(
    "answer.on_failure.text",
    !fits && "It becomes the output, so it must be JSON that fits output_schema",
  );
}

export const agentKind: KindRules<AgentDefinition> = {
  schema: agentSchema,
  check: (agent) => [
    ...checkGuards(agent.answer?.checks, "answer.checks", ["output", "user", "metadata", "facts", ...HISTORY]),
    ...repeats("tools", agent.tools),
    ...repeats("skills", agent.skills),
    ...repeats("agents", agent.agents),
    ...(agent.routing ?? []).flatMap(({ when }, index) =>
      complaint(`routing.${index}.when`, checkRule(when, ["message", "user", "metadata"])),
    ),
    ...(agent.input_schema ? checkSchema(agent.input_schema, "input_schema") : []),
    ...checkOutput(agent),
    ...checkSpotCheck(agent.spot_check),
  ],
  links: (agent) => [
    { kind: "models", ref: agent.model, path: "model" },
    ...(agent.routing ?? []).map(
      ({ model }, index): Link => ({ kind: "models", ref: model, path: `routing.${index}.model` }),
    ),
    ...(agent.escalate ? [{ kind: "models", ref: agent.escalate.to, path: "escalate.to" } as const] : []),
    ...spotCheckLinks(agent.spot_check),
    { kind: "models", ref: "fast", path: "" },
    { kind: "models", ref: "embedding", path: "" },
    { kind: "models", ref: "rerank", path: "" },
    ...agent.tools.map((ref, index): Link => ({ kind: "tools", ref, path: `tools.${index}` })),
    ...agent.skills.map((ref, index): Link => ({ kind: "skills", ref, path: `skills.${index}` })),
    ...agent.agents.map((ref, index): Link => ({ kind: "agents", ref, path: `agents.${index}` })),
  ],
};
