import type { Definitions } from "../agent/definitions.ts";
import type { EventOf, TaskInfo } from "../agent/events.ts";
import { effectiveLimits } from "../agent/limits.ts";
import type { TaskState } from "../agent/state.ts";
import { catalogOf, pin, requirePrices } from "../catalog/pin.ts";
import type { Limits } from "../catalog/schemas/agent.ts";
import { ok, type Result } from "../common/result.ts";
import type { Services } from "../services.ts";
import { missingSetting, OPENAI_URL } from "../settings.ts";
import { checkBudget } from "./budgets.ts";
import { endRun } from "./ending.ts";
import type { Job } from "./job.ts";

export interface Admitted {
  definitions: Definitions;
  limits: Limits;
}

export function pinFor(services: Services, { tenant, agent }: TaskInfo): Promise<Result<Definitions>> {
  return pin(catalogOf(services.db, tenant, services), services, agent);
}

/** Whether a run may begin with these definitions: its settings are there, its limits can be kept, and budget is left. */
export async function admit(
  { db, settings }: Services,
  task: TaskInfo,
  definitions: Definitions,
): Promise<Result<Admitted>> {
  const { agent, models } = definitions;
  if (!settings.secretsKey.ok) return settings.secretsKey;
  if (models.main[0]?.deployment && !settings.provider.apiKey && settings.provider.baseUrl === OPENAI_URL) {
    return missingSetting("OPENAI_API_KEY", "OpenAI is the provider unless OPENAI_BASE_URL names another.");
  }
  const limits = effectiveLimits(agent.limits, task.limits, task.may_raise_limits);
  const priced = requirePrices(models, limits, agent.budget);
  if (!priced.ok) return priced;
  const affordable = await checkBudget(db, task, agent);
  return affordable.ok ? ok({ definitions, limits }) : affordable;
}

export async function admitLatest(services: Services, task: TaskInfo): Promise<Result<Admitted>> {
  const definitions = await pinFor(services, task);
  return definitions.ok ? admit(services, task, definitions.value) : definitions;
}

/** The definitions, unless the journal has them already. */
export function ifChanged(state: TaskState | null, definitions: Definitions): Definitions | undefined {
  return state && JSON.stringify(state.definitions) === JSON.stringify(definitions) ? undefined : definitions;
}

export function runStarted(state: TaskState | null, { definitions, limits }: Admitted): EventOf<"run.started"> {
  const { name, version } = definitions.agent;
  return { type: "run.started", agent: name, version, definitions: ifChanged(state, definitions), limits };
}

/** Starts a run for messages that came too late for the one before. Any other run is started by its request. */
export async function startRun({ state, services, record }: Job): Promise<void> {
  const admitted = await admitLatest(services, state.task);
  if (admitted.ok) record(runStarted(state, admitted.value));
  else record(...endRun(state, { type: "run.failed", error: admitted.problem, output: null }));
}
