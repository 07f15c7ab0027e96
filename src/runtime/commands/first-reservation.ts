import { costOf } from "../../adapters/models/price.ts";
import { replyTokens, sumTokens } from "../../core/journal/context-size.ts";
import type { Endpoint } from "../../core/journal/endpoint.ts";
import type { TaskInfo } from "../../core/journal/events.ts";
import { tokenUsage } from "../../core/journal/messages.ts";
import { type Pinned, subjectOf } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { renderSystem } from "../../core/prompt/system.ts";
import { capsOf, extraFor } from "../../core/run/budget.ts";
import { toolboxOf } from "../../core/tools/toolbox.ts";
import type { Part } from "../../definitions/api/requests.ts";
import type { Database } from "../../lib/db/database.ts";
import { asText, type Json } from "../../lib/json.ts";
import { ok, type Result } from "../../lib/result.ts";
import { estimateTokens } from "../../lib/text.ts";
import type { Admission } from "../ports/commands.ts";
import { reserve } from "../store/reservations.ts";

/** What a run begins with. A new task has no state. */
export interface Start {
  now: number;
  state?: TaskState;
  input?: Json;
  content?: Part[];
  admission?: Admission;
  /** A refusal is recorded as the run's failure, and is counted as that. */
  failsRun?: true;
}

/** The cost of the run's first prompt, and of that request at its likely worst. A workflow makes none of its own. */
async function firstRequest(definitions: Pinned, { now, state, input = "" }: Start): Promise<[number, number]> {
  if (!definitions.agent) return [0, 0];
  const listed = toolboxOf({ definitions, discovered: [] }).tools.filter(({ defer }) => !defer);
  const tools = JSON.stringify(listed.map(({ description, parameters }) => [description, parameters]));
  const whole = estimateTokens(renderSystem(definitions.agent, tools, asText(input))) + sumTokens(state?.history ?? []);
  const prompt = Math.min(whole, definitions.agent.context.max_tokens);
  // The run is not routed yet. On a dearer model it reserves more before its request.
  const { main, routes = [] } = definitions.models;
  const endpoints = [main, ...routes].flatMap((list) => list.slice(0, 1));
  const cheapest = async (output: (endpoint: Endpoint) => number): Promise<number> => {
    const costs = await Promise.all(endpoints.map((each) => costOf(each, tokenUsage(prompt, output(each)), now)));
    return Math.min(...costs.map((cost) => cost?.cost_usd ?? 0));
  };
  return [await cheapest(() => 0), await cheapest(replyTokens)];
}

/** What the run may spend of a daily budget to begin with, if one applies. With nothing, it waits for other runs to end. */
export async function reserveFirst(
  db: Database,
  task: TaskInfo,
  definitions: Pinned,
  start: Start,
): Promise<Result<number | undefined>> {
  const { name, budget } = subjectOf(definitions);
  const caps = capsOf(task, budget);
  if (caps.length === 0) return ok(undefined);
  const [least_usd, needs_usd] = await firstRequest(definitions, start);
  const spent_usd = start.state?.usage.cost_usd ?? 0;
  const reserved = await reserve(db, name, {
    task,
    caps,
    seq: start.state?.seq ?? 0,
    spent_usd,
    held_usd: 0,
    needs_usd,
    extra_usd: extraFor(definitions, needs_usd),
    least_usd,
    isAdmission: true,
    isUnderWay: false,
  });
  return reserved.ok ? ok(reserved.through_usd - spent_usd) : reserved;
}
