import type { AgentDefinition } from "../../definitions/schemas/agent.ts";
import type { Frozen } from "../../definitions/schemas/reference.ts";
import type { SkillDefinition } from "../../definitions/schemas/skill.ts";
import type { WorkflowDefinition } from "../../definitions/schemas/workflow.ts";
import type { Contract } from "../../definitions/tools/contract.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { McpDefinition } from "../../definitions/tools/mcp.ts";
import type { JsonObject } from "../../lib/json.ts";
import type { Endpoint } from "./endpoint.ts";
import type { TaskInfo } from "./events.ts";

/** An MCP server, whose tools are listed as each run begins. `only` is null for `server.*`. */
export interface ToolServer {
  name: string;
  version: number;
  only: string[] | null;
  contract: Contract;
  mcp: McpDefinition;
}

/** A skill without its body and files, which are read by version when they are needed. */
export type Skill = Pick<SkillDefinition, "description" | "tier" | "triggers" | "deprecated"> & {
  name: string;
  version: number;
};

/** The first endpoint of a list is tried first, and the rest are its fallbacks in order. */
export interface Models {
  main: Endpoint[];
  /** For each of the agent's routing rules. */
  routes?: Endpoint[][];
  escalation?: Endpoint[];
  fast: Endpoint[];
  embedding: Endpoint | null;
  rerank?: Endpoint;
}

/** Every endpoint that may take one of the agent's steps. */
export function stepEndpoints({ main, routes = [], escalation = [] }: Models): Endpoint[] {
  return [...main, ...routes.flat(), ...escalation];
}

/** An agent or workflow that a task may hand work to. */
export interface Member {
  kind: "agents" | "workflows";
  name: string;
  description: string;
  input_schema?: JsonObject;
  /** An agent's. One that writes memory does so once its result is accepted. */
  memory?: AgentDefinition["memory"];
  /** Neither it nor anything below it has a tool that writes. */
  read_only?: true;
  /** It or an agent below it has `files`. */
  files?: true;
  frozen: Frozen;
}

interface Kit {
  tools: Tool[];
  servers: ToolServer[];
  /** By kind and reference, as in `agents/writer@3`. */
  team: Record<string, Member>;
  /** A model without a price, here or anywhere below. */
  unpriced?: { name: string; model: string };
  /** The tenant had a webhook when this was pinned. */
  has_webhooks?: true;
  /** The label that the task named, and the side of its canary: see release.ts. */
  release?: string;
}

type Versioned = { name: string; version: number };

/** Everything that an agent's run pins as it starts. */
export interface Definitions extends Kit {
  agent: AgentDefinition & Versioned;
  workflow?: undefined;
  skills: Skill[];
  models: Models;
}

export interface WorkflowDefinitions extends Kit {
  agent?: undefined;
  workflow: WorkflowDefinition & Versioned;
}

export type Pinned = Definitions | WorkflowDefinitions;

export function usesFiles({ agent, team }: Pinned): boolean {
  return agent?.files === true || Object.values(team).some(({ files }) => files);
}

/** What agents and workflows have in common. */
export type Subject = Versioned & Pick<AgentDefinition, "limits" | "budget" | "input_schema">;

export function subjectOf({ agent, workflow }: Pinned): Subject {
  // A workflow asks no model itself, so these two limits never apply to it.
  return agent ?? { ...workflow, limits: { max_steps: 1, max_repeats: 1, ...workflow.limits } };
}

type Memory = AgentDefinition["memory"];
type Holder = { task: TaskInfo; definitions: Pinned | null };

function strictest(...settings: (Memory["write"] | undefined)[]): Memory["write"] {
  return (["off", "review"] as const).find((setting) => settings.includes(setting)) ?? "on_success";
}

/** The most that a task and all below it may write to long-term memory. */
export function memoryCeiling({ task, definitions }: Holder): Memory["write"] {
  return strictest(task.lineage?.memory_ceiling, definitions?.agent?.memory.write);
}

/** How an agent with these settings writes long-term memory, in this task or in a child of it. */
export function memoryWrite(holder: Holder, memory: Memory | undefined): Memory["write"] {
  const { trial, fork, user } = holder.task;
  if (trial || fork || !memory || (user === null && memory.write_pool === undefined)) return "off";
  return strictest(memoryCeiling(holder), memory.write);
}
