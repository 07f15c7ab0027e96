import type { Feature } from "../runtime/ports/feature.ts";
import { taskRows } from "../runtime/tasks/rows.ts";
import { alerts } from "./alerts/index.ts";
import { backtests } from "./backtests/index.ts";
import { backup } from "./backup/index.ts";
import { connections } from "./connections/index.ts";
import { evals } from "./evals/index.ts";
import { memory } from "./memory/index.ts";
import { metrics } from "./metrics/index.ts";
import { privacy } from "./privacy/index.ts";
import { sealing } from "./sealing/index.ts";
import { search } from "./search/index.ts";
import { skills } from "./skills/index.ts";
import { spotChecks } from "./spot-checks/index.ts";
import { traces } from "./traces/index.ts";
import { usage } from "./usage/index.ts";
import { visitors } from "./visitors/index.ts";
import { webhooks } from "./webhooks/index.ts";

/** Their text enters a prompt in this order. */
export const FEATURES: readonly Feature[] = [
  backup,
  // It finds what to erase by the task's own row.
  search,
  taskRows,
  webhooks,
  privacy,
  skills,
  memory,
  metrics,
  evals,
  traces,
  backtests,
  spotChecks,
  visitors,
  connections,
  sealing,
  usage,
  alerts,
];
