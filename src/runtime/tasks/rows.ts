import { z } from "zod";
import type { Feature } from "../ports/feature.ts";
import { defineJob } from "../ports/jobs.ts";
import { eraseCost, eraseSpend, listSpend, spendSchema } from "../store/budgets.ts";
import {
  reservationsMigration,
  stepCacheMigration,
  taskErasuresMigration,
  taskFailuresMigration,
  tasksMigration,
} from "../store/migrations.ts";
import { eraseReservation } from "../store/reservations.ts";
import { eraseCached, pruneCache, writeCached } from "../store/step-cache.ts";
import { eraseIndex } from "../store/task-index.ts";
import { pruneTombstones } from "../store/tombstones.ts";
import { catchUp, catchUpMigration } from "./catch-up.ts";
import { exportedTasks } from "./export.ts";
import { sweep } from "./sweep.ts";

/** Keeps a workflow step's output for later runs. */
const cacheJob = defineJob<{ seq: number }>({
  kind: "cache",
  causedBy: (event, { task }) =>
    event.type === "flow.item_ended" && event.cache && !task.trial && { lane: "cache", job: { seq: event.seq } },
  subrequests: 1,
  async run({ seq }, { state, journal, services }) {
    const event = journal.event(seq);
    if (event?.type !== "flow.item_ended" || !event.cache || !("output" in event.result)) return;
    await services.db.all(writeCached(state.task, event.cache, event.result.output, event.at));
  },
});

/** The runtime's own rows in D1. They are migrated, exported and erased through the same ports as a feature's. */
export const taskRows: Feature = {
  migrations: [
    tasksMigration,
    stepCacheMigration,
    taskErasuresMigration,
    reservationsMigration,
    taskFailuresMigration,
    catchUpMigration,
  ],
  backup: {
    leaves: {
      "tasks, with their files and open approvals": [
        "tasks",
        "pending",
        "task_failures",
        "task_erasures",
        "tombstones",
      ],
      "what budgets have spent": ["spend", "reservations", "task_costs"],
    },
    scratch: ["step_cache", "bookmarks", "placements"],
  },
  jobs: [cacheJob],
  cron: [{ name: "sweep", calls: 2, rounds: 10, lanes: 1, isSpread: true, run: sweep }, catchUp],
  prune: () => [pruneCache(), pruneTombstones()],
  userData: {
    spend: {
      schema: z.array(spendSchema),
      list: async ({ db }, { tenant, user }) => ({ data: await listSpend(db, tenant, user), next_cursor: null }),
    },
    tasks: exportedTasks,
  },
  eraseTask: (id) => [eraseCached(id), eraseReservation(id), eraseCost(id), ...eraseIndex(id)],
  eraseUser: ({ tenant, user }) => [eraseSpend(tenant, user)],
};
