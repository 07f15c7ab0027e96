import type { AgentDefinition } from "../catalog/schemas/agent.ts";
import type { SkillDefinition } from "../catalog/schemas/skill.ts";
import type { Contract, HttpDefinition, McpDefinition } from "../catalog/schemas/tool.ts";
import type { Endpoint } from "./endpoint.ts";

export type Runner =
  | { kind: "http"; http: HttpDefinition }
  | { kind: "mcp"; mcp: Omit<McpDefinition, "tools">; remote_name: string }
  | { kind: "client" }
  | { kind: "code" }
  | { kind: "builtin" };

/** `version` is null for a tool that is not in the catalog. */
export type Tool = Contract & Runner & { name: string; version: number | null };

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
  fast: Endpoint[];
  embedding: Endpoint | null;
}

/** Everything that a run pins as it starts. */
export interface Definitions {
  agent: AgentDefinition & { name: string; version: number };
  tools: Tool[];
  servers: ToolServer[];
  skills: Skill[];
  models: Models;
}
