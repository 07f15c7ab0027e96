import type { CodeTool } from "../../definitions/tools/code.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { Database } from "../../lib/db/database.ts";
import type { Shards } from "../../lib/db/shards.ts";
import type { Env, Settings } from "./settings.ts";

/** What the bindings, the settings and the Worker's own code give every tenant. */
export interface Deployment {
  env: Env;
  settings: Settings;
  /** Keys, definitions, and all else of which a deployment has one set. */
  db: Database;
  /** Tasks' rows and memory. */
  shards: Shards;
  /** The tools that an agent may list though no catalog has them: the opt-in built-ins, and those in TypeScript. */
  tools: ReadonlyMap<string, Tool>;
  code: ReadonlyMap<string, CodeTool>;
  /** Removes the deployment's own keys from a text. */
  redact(text: string): string;
  /** Takes the place of `fetch` for calls to models, where those must leave from another place. */
  relay?: (url: string, init: RequestInit) => Promise<Response>;
}
