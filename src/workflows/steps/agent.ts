import type { Findings } from "../../agent/flow.ts";
import { linkKey } from "../../catalog/reference.ts";
import type { Step } from "../../catalog/schemas/workflow.ts";
import { digest } from "../../common/hash.ts";
import { isObject, type Json } from "../../common/json.ts";
import { bullets } from "../../prompt/markup.ts";
import { claimsOf } from "../../teams/claims.ts";
import {
  ask,
  askPerson,
  childWork,
  done,
  type Failed,
  failed,
  failedCall,
  type Item,
  inputOf,
  outOfRounds,
  type Program,
} from "../program.ts";
import { brokenRules, inspect, issuesIn, isUnreadable } from "./verify.ts";

const AUTHOR = "author";

interface Job extends Item {
  member: string;
  task: Json;
}

type Draft = { status: "drafted"; output: Json };

/** Asks the author for a draft. Feedback goes to the same child, which keeps its own context and gets only the issues. */
function* write(job: Job, key: string, issues: string[] | null): Program<Draft | Failed> {
  const work = childWork(job, job.member, AUTHOR, job.task, job.step.verify?.sources ? { kind: "cite" } : undefined);
  const input = `Your result was sent back. Deal with each issue, then give the whole result again.\n${bullets(issues ?? [])}`;
  const answer = yield* ask(key, issues ? { ...work, message: "review", input } : work);
  return answer.outcome === "ok" ? { status: "drafted", output: answer.value } : failedCall(job, answer);
}

/** A draft that has passed `verify`. One that never does is never passed on. */
function* verifiedDraft(job: Job, round: number, feedback: string[] | null): Program<Draft | Failed> {
  const { verify } = job.step;
  let draft = yield* write(job, `draft${round}`, feedback);
  if (!verify) return draft;
  const attempts = verify.max_rounds * (1 + job.resumed);
  for (let attempt = 1; draft.status === "drafted"; attempt++) {
    const issues = yield* inspect(job, verify, job.task, draft.output, `${round}_${attempt}`);
    if (issues && !Array.isArray(issues)) return issues;
    if (issues?.length === 0) return draft;
    if (attempt === attempts) {
      return outOfRounds(
        `No draft passed verification in ${attempts} rounds. The last: ${issues?.join(" ") ?? "the supervisor's verdict was unreadable"}`,
      );
    }
    if (issues) draft = yield* write(job, `draft${round}_${attempt}`, issues);
  }
  return draft;
}

function accepted({ step }: Job, output: Json, findings: Findings = {}): ReturnType<typeof done> {
  return done(output, step.verify?.sources ? { ...findings, claims: claimsOf(output).length } : findings, [AUTHOR]);
}

function* reviewed(job: Job, review: NonNullable<Step["review"]>, first: Draft): Program {
  const rounds = review.max_rounds * (review.then === "fail" ? 1 + job.resumed : 1);
  const reviewer = linkKey({ kind: "agents", ref: review.agent });
  let draft = first;
  let best = { output: first.output, score: null as number | null, issues: [] as string[] };

  for (let round = 1; round <= rounds; round++) {
    const key = `review${round}`;
    const answer = yield* ask(
      key,
      childWork(job, reviewer, key, { task: job.task, draft: draft.output }, { kind: "review" }),
    );
    if (answer.outcome !== "ok" && !isUnreadable(answer)) return failedCall(job, answer);
    const score = answer.outcome === "ok" && isObject(answer.value) ? answer.value.score : null;
    if (typeof score !== "number") continue;
    if (score >= review.min_score)
      return accepted(job, draft.output, { review: { rounds: round, score, passed: true } });
    const issues = issuesIn(answer.value);
    if (score >= (best.score ?? 0)) best = { output: draft.output, score, issues };
    if (round === rounds) break;

    const next = yield* verifiedDraft(
      job,
      round + 1,
      issues.length > 0 ? issues : ["The reviewer found it not good enough."],
    );
    if (next.status === "failed") return next;
    draft = next;
  }

  const findings = { review: { rounds, score: best.score, passed: false } };
  const standing = `No draft reached ${review.min_score} in ${rounds} rounds. ${best.score === null ? "No verdict was readable." : `The best scored ${best.score}.`}`;
  if (review.then === "fail") return outOfRounds(`${standing} ${best.issues.join(" ")}`.trim());
  if (review.then === "accept") return { status: "best_draft", output: best.output, findings };
  const decision = yield* askPerson(job, `${standing}\n${bullets(best.issues)}`.trim(), best.output);
  return decision.outcome === "ok" ? done(decision.value, findings) : failedCall(job, decision);
}

/** All that could change the result. Tools see the user and the metadata, so no user is given another's. */
function cacheKey({ step, scope, team, context, member, task }: Job): string {
  const judges = [step.verify?.supervisor, step.review?.agent].map(
    (ref) => ref && team[linkKey({ kind: "agents", ref })]?.frozen,
  );
  return digest([team[member]?.frozen, task, context, scope.user, scope.metadata, step.verify, step.review, judges]);
}

export function* agentStep(item: Item, ref: string): Program {
  const task = inputOf(item);
  if (!task.ok) return failed(item, task.problem.message);
  const job = { ...item, member: linkKey({ kind: "agents", ref }), task: task.value };
  const { cache_s, review, verify } = item.step;
  const cache = cache_s === undefined ? undefined : { key: cacheKey(job), ttl_s: cache_s };
  const kept = cache && (yield* ask("cache", { kind: "cache", key: cache.key, max_age_s: cache.ttl_s })).value;
  // A rule can read more of the run than the key covers.
  if (isObject(kept) && brokenRules(item, verify?.checks, kept.output ?? null).length === 0)
    return done(kept.output ?? null, { cached: true });

  const draft = yield* verifiedDraft(job, 1, null);
  if (draft.status === "failed") return draft;
  const verdict = review ? yield* reviewed(job, review, draft) : accepted(job, draft.output);
  return verdict.accept ? { ...verdict, cache } : verdict;
}
