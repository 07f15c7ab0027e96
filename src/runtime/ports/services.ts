import type { Deployment } from "../../adapters/deployment/deployment.ts";
import type { Builtin } from "../../adapters/tools/common/context.ts";
import type { Database } from "../../lib/db/database.ts";
import type { Feature } from "./feature.ts";
import type { JobKind } from "./jobs.ts";

/** What the Worker and the Task object both work with, made once from the bindings. */
export interface Services extends Deployment {
  /** TRACES_DB. Without it, a task's spans are with its other rows. */
  traces?: Database;
  features: readonly Feature[];
  /** By name, those of the features included. */
  builtins: ReadonlyMap<string, Builtin>;
  /** By kind. */
  jobs: ReadonlyMap<string, JobKind>;
}
