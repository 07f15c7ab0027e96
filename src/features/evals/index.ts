import { z } from "zod";
import { MAX_JUDGE_SAMPLES } from "../../definitions/schemas/dataset.ts";
import { jsonObject } from "../../definitions/schemas/fields.ts";
import { sql } from "../../lib/db/database.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import { defineJob } from "../../runtime/ports/jobs.ts";
import { carriedTable, objectText } from "../backup/table.ts";
import { JUDGE_ATTEMPTS } from "./graders.ts";
import { disputedTrialsMigration, evalsMigration } from "./migrations.ts";
import { eraseTrial } from "./remove.ts";
import { blankCases, capturedCasesMigration, selectCases } from "./user-cases.ts";

/** Grades a trial whose run has ended, or sends its next turn, and starts the trial that takes its place. */
const trialJob = defineJob<{ eval_id: string; position: number }>({
  kind: "trial",
  causedBy: (event, { task: { trial, lineage } }) =>
    trial &&
    !lineage &&
    "from_seq" in event && { lane: "trial", job: { eval_id: trial.eval_id, position: Number(trial.key) } },
  attempts: 10,
  subrequests: JUDGE_ATTEMPTS * MAX_JUDGE_SAMPLES,
  run: async ({ eval_id, position }, { services }) =>
    (await import("./trials.ts")).advanceTrial(services, eval_id, position),
});

export const evals: Feature = {
  migrations: [evalsMigration, capturedCasesMigration, disputedTrialsMigration],
  backup: {
    carries: [
      carriedTable({
        name: "dataset_cases",
        table: "dataset_cases",
        key: ["digest"],
        columns: { digest: z.string().max(64), body: objectText },
        inert: true,
      }),
      carriedTable({
        name: "captured_cases",
        table: "captured_cases",
        key: ["user", "case_id", "opening"],
        columns: { user: z.string(), case_id: z.string(), opening: z.string() },
        inert: true,
      }),
    ],
    leaves: { "the results of evals": ["evals", "eval_trials"] },
  },
  jobs: [trialJob],
  cron: [
    {
      name: "trials",
      calls: 40,
      rounds: 5,
      isDue: () => sql`SELECT 1 FROM eval_trials WHERE due_at < ${Date.now()} LIMIT 1`,
      run: async (services) => (await import("./trials.ts")).checkTrials(services),
    },
  ],
  userData: {
    cases: {
      schema: z.array(jsonObject),
      async list({ db }, { tenant, user }) {
        const rows = await db.all<{ body: string }>(selectCases(tenant, user));
        return { data: rows.map(({ body }) => JSON.parse(body)), next_cursor: null };
      },
    },
  },
  eraseTask: eraseTrial,
  eraseUser: ({ tenant, user }) => blankCases(tenant, user),
};
