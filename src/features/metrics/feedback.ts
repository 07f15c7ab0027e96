import type { z } from "zod";
import { releaseOfRun } from "../../core/run/release.ts";
import type { feedbackTotalsSchema } from "../../definitions/api/metrics.ts";
import type { Counters } from "../../lib/db/counters.ts";
import { defineJob } from "../../runtime/ports/jobs.ts";
import { writeCounters } from "./runs.ts";

/** Scores are added up in whole thousandths, so that taking one away leaves exactly nothing. */
const SCALE = 1000;

export function feedbackFrom({ ratings = 0, rating_sum = 0 }: Counters): z.infer<typeof feedbackTotalsSchema> {
  return { feedback_count: ratings, feedback_mean: ratings > 0 ? rating_sum / SCALE / ratings : null };
}

/** A rating may come long after its run, so it has a row of its own, under the run's number negated. */
export const feedbackJob = defineJob<{ seq: number }>({
  kind: "feedback",
  causedBy: (event, { task }) =>
    event.type === "feedback.given" && !task.trial && !task.fork && { lane: "feedback", job: { seq: event.seq } },
  subrequests: 1,
  async run({ seq }, { state, journal, services }) {
    const event = journal.event(seq);
    if (event?.type !== "feedback.given") return;
    let [version, ended_at]: [number | null, number] = [null, event.at];
    for (const each of journal.ofType(["run.started", "run.completed", "run.stopped", "run.failed", "run.cancelled"])) {
      if (each.run !== event.for_run) continue;
      if (each.type === "run.started") version = each.version;
      else ended_at = each.at;
    }
    const counters = { ratings: 1, rating_sum: Math.round(event.score * SCALE) };
    await services.shards
      .of(state.task)
      .batch(
        writeCounters(
          state.task,
          { run: -event.for_run, seq, version, release: releaseOfRun(journal, event.for_run), ended_at },
          counters,
          event.at,
        ),
      );
  },
});
