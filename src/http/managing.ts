// The routes that a conversation does not need. They load with the first request for any of them.

import { applyRoutes } from "./bulk/apply.ts";
import { backupRoutes } from "./bulk/backup.ts";
import type { Route } from "./common/route.ts";
import { metricsRoutes } from "./operating/metrics.ts";
import { releaseRoutes } from "./operating/releases.ts";
import { usageRoutes } from "./operating/usage.ts";
import { accessRoutes } from "./v1/access.ts";
import { backtestRoutes } from "./v1/backtests.ts";
import { datasetRoutes } from "./v1/datasets.ts";
import { definitionRoutes } from "./v1/definitions.ts";
import { deliveryRoutes } from "./v1/deliveries.ts";
import { evalRoutes } from "./v1/evals.ts";
import { grantRoutes } from "./v1/grants.ts";
import { memoryRoutes } from "./v1/memories.ts";
import { memoryChangeRoutes } from "./v1/memories-changes.ts";
import { documentRoutes } from "./v1/memories-documents.ts";
import { poolProfileRoutes } from "./v1/memories-profiles.ts";
import { modelCheckRoutes } from "./v1/model-check.ts";
import { skillFileRoutes } from "./v1/skill-files.ts";
import { userRoutes } from "./v1/users.ts";

export const managingRoutes: Route[] = [
  ...definitionRoutes,
  ...applyRoutes,
  ...modelCheckRoutes,
  ...skillFileRoutes,
  ...memoryRoutes,
  ...memoryChangeRoutes,
  ...documentRoutes,
  ...poolProfileRoutes,
  ...datasetRoutes,
  ...evalRoutes,
  ...backtestRoutes,
  ...metricsRoutes,
  ...usageRoutes,
  ...releaseRoutes,
  ...userRoutes,
  ...grantRoutes,
  ...deliveryRoutes,
  ...accessRoutes,
  ...backupRoutes,
];
