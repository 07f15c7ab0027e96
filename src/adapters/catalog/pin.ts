import type { Endpoint } from "../../core/journal/endpoint.ts";
import {
  type Definitions,
  type Models,
  type Pinned,
  type Skill,
  stepEndpoints,
  type ToolServer,
} from "../../core/journal/pinned.ts";
import { rulesOf } from "../../definitions/kinds.ts";
import type { AgentDefinition, Limits } from "../../definitions/schemas/agent.ts";
import type { ModelDefinition } from "../../definitions/schemas/model.ts";
import { type Link, linkKey, parseReference } from "../../definitions/schemas/reference.ts";
import type { SkillDefinition } from "../../definitions/schemas/skill.ts";
import type { WorkflowDefinition } from "../../definitions/schemas/workflow.ts";
import type { Tool, ToolDefinition } from "../../definitions/tools/index.ts";
import { own } from "../../lib/json.ts";
import { type Detail, fail, invalid, ok, type Result } from "../../lib/result.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { missingSetting, type Settings } from "../deployment/settings.ts";
import { baseUrlOf, resolveEndpoint } from "../models/endpoint.ts";
import { pinTool } from "../tools/kinds.ts";
import { pinTeam, treeOf } from "./pin-team.ts";
import type { Catalog, Node } from "./resolve.ts";

export function catalogOf(db: Catalog["db"], tenant: string, deployment: Deployment): Catalog {
  const supplied = { models: ["default", "fast", "embedding", "rerank"], tools: [...deployment.tools.keys()] };
  return { db, tenant, supplied, code: deployment.code };
}

/** A model and its fallbacks. Empty when the reference means a setting that is not set. */
async function endpoints(holder: Node, ref: string, settings: Settings): Promise<Endpoint[]> {
  const node = holder.links[linkKey({ kind: "models", ref })];
  const { baseUrl, prefix } = settings.provider;
  if (!node) {
    const model =
      settings.models[ref as keyof Settings["models"]] ?? (ref === "fast" ? settings.models.default : undefined);
    return model === undefined ? [] : [await resolveEndpoint(ref, { model }, baseUrl, prefix)];
  }
  const definition = node.body as ModelDefinition;
  const fallbacks = definition.fallback ? await endpoints(node, definition.fallback, settings) : [];
  return [await resolveEndpoint(node.name, definition, baseUrl, prefix), ...fallbacks];
}

/** Refuses a model whose key has no provider to go to: this node, a model that it names, or a fallback. */
export function requireBaseUrls({ kind, name, body, links }: Node, settings: Settings): Result<null> {
  if (kind === "models" && !baseUrlOf(body as ModelDefinition, settings.provider.baseUrl)) {
    const message = `The model '${name}' has its own api_key, and nothing says who serves '${body.model}'. Give it a base_url`;
    return invalid([{ path: "base_url", message }]);
  }
  const results = Object.values(links).map((node) =>
    node?.kind === "models" ? requireBaseUrls(node, settings) : ok(null),
  );
  return results.find((result) => !result.ok) ?? ok(null);
}

export async function pinModels(agent: Node, settings: Settings): Promise<Result<Models>> {
  const addressed = requireBaseUrls(agent, settings);
  if (!addressed.ok) return addressed;
  const { model, routing, escalate } = agent.body as unknown as AgentDefinition;
  const main = await endpoints(agent, model, settings);
  const routes = routing && (await Promise.all(routing.map((route) => endpoints(agent, route.model, settings))));
  const escalation = escalate && (await endpoints(agent, escalate.to, settings));
  if ([main, ...(routes ?? []), escalation].some((list) => list?.length === 0))
    return missingSetting("MODEL", "It names the model of an agent that has none of its own.");
  const fast = await endpoints(agent, "fast", settings);
  const [embedding = null] = await endpoints(agent, "embedding", settings);
  const [rerank] = await endpoints(agent, "rerank", settings);
  return ok({ main, routes, escalation, fast: fast.length > 0 ? fast : main, embedding, ...(rerank && { rerank }) });
}

export function toolLinksOf({ kind, body }: Pick<Node, "kind" | "body">): Link[] {
  return (rulesOf(kind).links?.(body) ?? []).filter((link) => link.kind === "tools");
}

export function pinTools(
  holder: Omit<Node, "version">,
  supplied: Deployment["tools"],
  links: Link[] = toolLinksOf(holder),
): Result<Pick<Definitions, "tools" | "servers">> {
  const { fetch_hosts } = holder.body as Partial<AgentDefinition>;
  const tools: Tool[] = [];
  const servers = new Map<string, ToolServer>();
  const faults: Detail[] = [];

  for (const [ref, [{ path } = { path: "" }]] of Map.groupBy(links, (link) => link.ref)) {
    const refuse = (message: string): number => faults.push({ path, message });
    const node = holder.links[linkKey({ kind: "tools", ref })];
    if (!node) {
      const tool = supplied.get(ref);
      if (!tool) refuse(`The tool '${ref}' is no longer part of this Worker`);
      else if (ref === "fetch_page" && !fetch_hosts?.length) refuse("fetch_page needs an agent with fetch_hosts");
      else if (ref === "run_code" && holder.kind === "workflows")
        refuse("run_code is a tool for agents. In a workflow, use an expression");
      else tools.push(tool);
      continue;
    }
    const { name, version } = node;
    const member = parseReference(ref).name.slice(name.length + 1);
    const fault = tools.some((tool) => tool.name === name && tool.version !== version)
      ? `The tool '${name}' is listed at two versions`
      : pinTool(node.body as unknown as ToolDefinition, { name, version, member }, { tools, servers });
    if (fault) refuse(fault);
  }
  return faults.length > 0 ? invalid(faults) : ok({ tools, servers: [...servers.values()] });
}

function hasWrites(holder: Node, supplied: Deployment["tools"]): boolean {
  const pinned = pinTools(holder, supplied);
  if (!pinned.ok) return true;
  const remote = pinned.value.servers.flatMap(({ only, contract, mcp }) =>
    (only ?? ["*", ...Object.keys(mcp.tools ?? {})]).map((name) => ({ ...contract, ...own(mcp.tools ?? {}, name) })),
  );
  return [...pinned.value.tools, ...remote].some(({ effect }) => effect !== "read");
}

export function pinSkills(agent: Node): Skill[] {
  return Object.values(agent.links).flatMap((node) => {
    if (node?.kind !== "skills") return [];
    const { description, tier, triggers, deprecated } = node.body as unknown as SkillDefinition;
    return [{ name: node.name, version: node.version, description, tier, triggers, deprecated }];
  });
}

/** A cost limit or a budget that could not be enforced is refused. */
export function requirePrices({ unpriced }: Pinned, limits: Limits, budget: AgentDefinition["budget"]): Result<null> {
  const path =
    limits.max_cost_usd !== undefined ? "limits.max_cost_usd" : Object.keys(budget ?? {}).length > 0 ? "budget" : null;
  if (!path || !unpriced) return ok(null);
  const message =
    `A cost limit needs a price, and none is known for '${unpriced.model}'. ` +
    `Give one with PUT /v1/models/${unpriced.name} {model, price: {input, output}}, or use limits.max_tokens`;
  return fail("price_unknown", message, [{ path, message }]);
}

async function firstUnpriced(root: Node, settings: Settings): Promise<Pinned["unpriced"]> {
  for (const node of treeOf(root).filter(({ kind }) => kind === "agents")) {
    const models = await pinModels(node, settings);
    const found =
      models.ok && [...stepEndpoints(models.value), ...models.value.fast].find(({ price }) => price === null);
    if (found) return { name: found.name, model: found.model };
  }
  return undefined;
}

/** What a run of this agent or workflow needs. */
export async function pinNode(node: Node, deployment: Deployment): Promise<Result<Pinned>> {
  const { name, version } = node;
  const tools = pinTools(node, deployment.tools);
  if (!tools.ok) return tools;
  const team = pinTeam(node, (member) => hasWrites(member, deployment.tools));
  if (!team.ok) return team;
  const kit = { ...tools.value, team: team.value, unpriced: await firstUnpriced(node, deployment.settings) };
  if (node.kind === "workflows")
    return ok({ workflow: { ...(node.body as unknown as WorkflowDefinition), name, version }, ...kit });
  const models = await pinModels(node, deployment.settings);
  if (!models.ok) return models;
  return ok({
    agent: { ...(node.body as unknown as AgentDefinition), name, version },
    ...kit,
    skills: pinSkills(node),
    models: models.value,
  });
}
