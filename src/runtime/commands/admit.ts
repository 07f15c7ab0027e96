import { catalogOf, requirePrices } from "../../adapters/catalog/pin.ts";
import { lastPinned, pin } from "../../adapters/catalog/pin-run.ts";
import { missingSetting, OPENAI_URL } from "../../adapters/deployment/settings.ts";
import { checklist } from "../../adapters/tools/builtins/checklist.ts";
import { listFiles, readFile, writeFile } from "../../adapters/tools/builtins/files.ts";
import { readSourceTool } from "../../adapters/tools/builtins/team.ts";
import type { TaskInfo } from "../../core/journal/events.ts";
import { linkOf, nameOf } from "../../core/journal/ids.ts";
import { isReadOnly, outputContractOf, readableSources } from "../../core/journal/lineage.ts";
import { type Pinned, subjectOf } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { HANDOVER_TOOL } from "../../core/journal/stored-names.ts";
import { matchedText } from "../../core/prompt/input.ts";
import { effectiveLimits } from "../../core/run/limits.ts";
import type { Admitted } from "../../core/run/start.ts";
import { withOutputContract } from "../../core/team/output-contracts.ts";
import { isLookup } from "../../core/tools/listing.ts";
import type { Frozen } from "../../definitions/schemas/reference.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { Json } from "../../lib/json.ts";
import { validate } from "../../lib/json-schema/index.ts";
import { type Failure, invalid, ok, type Result, under } from "../../lib/result.ts";
import type { Services } from "../ports/services.ts";
import { eraseReservation } from "../store/reservations.ts";
import { reserveFirst, type Start } from "./first-reservation.ts";
import { readAhead } from "./read-ahead.ts";

/** Adds what depends on the task and not on the definition: a child's output contract, and the tools of features. */
function tailored({ features }: Services, pinned: Pinned, task: TaskInfo): Pinned {
  if (!pinned.agent) return pinned;
  const contract = outputContractOf(task);
  // A child has no conversation of its own to hand over.
  const isOffered = (tool: Tool): boolean =>
    (isLookup(tool) || !isReadOnly(task)) && !(tool.kind === "builtin" && tool.name === HANDOVER_TOOL);
  const own = task.lineage ? pinned.tools.filter(isOffered) : pinned.tools;
  const added = [
    ...(readableSources(task).length > 0 ? [readSourceTool.tool] : []),
    ...(task.checklist ? [checklist.tool] : []),
    ...(pinned.agent.files ? [listFiles.tool, readFile.tool, ...(isReadOnly(task) ? [] : [writeFile.tool])] : []),
    ...features.flatMap((feature) => feature.toolsFor?.(task, pinned) ?? []),
  ];
  if (!contract && added.length === 0 && own === pinned.tools) return pinned;
  const agent = contract ? withOutputContract(pinned.agent, contract) : pinned.agent;
  return { ...pinned, agent, tools: [...own, ...added] };
}

const sideKey = ({ fork, trial, user, id }: TaskInfo): string | undefined => (fork || trial ? undefined : (user ?? id));

/** A child gets the versions that its parent pinned, and any other task the latest that its reference means. */
export async function pinFor(services: Services, task: TaskInfo, frozen?: Frozen): Promise<Result<Pinned>> {
  const drafts = task.trial?.workflow && { workflows: { [nameOf(task)]: task.trial.workflow } };
  const pinned = await pin(
    { ...catalogOf(services.db, task.tenant, services), drafts },
    services,
    linkOf(task),
    frozen ?? task.trial?.frozen,
    sideKey(task),
  );
  return pinned.ok ? ok(tailored(services, pinned.value, task)) : pinned;
}

/** Whether a run may begin with these definitions: its settings are there, its limits can be kept, and it has its share of a budget. */
export async function admit(
  { db, settings, features }: Services,
  task: TaskInfo,
  definitions: Pinned,
  start: Start,
): Promise<Result<Admitted>> {
  const subject = subjectOf(definitions);
  const limits = effectiveLimits(subject.limits, task.limits, task.may_raise_limits);
  if (!settings.keys.ok) return settings.keys;
  if (definitions.agent) {
    const { models } = definitions;
    if (models.main[0]?.deployment && !settings.provider.apiKey && settings.provider.baseUrl === OPENAI_URL) {
      return missingSetting(
        "OPENAI_API_KEY",
        "OpenAI is the provider unless OPENAI_BASE_URL names another, or ANTHROPIC_API_KEY is set.",
      );
    }
  }
  const priced = requirePrices(definitions, limits, subject.budget);
  if (!priced.ok) return priced;
  const reserved = await reserveFirst(db, task, definitions, start);
  if (!reserved.ok && !start.failsRun && !start.admission?.isEarly && !task.fork)
    await db.batch(features.flatMap((feature) => feature.recordRefusal?.(task, definitions) ?? [])).catch(console.warn);
  return reserved.ok ? ok({ definitions, limits, reserved_usd: reserved.value }) : reserved;
}

/**
 * `check` comes first, so that a request which is refused reserves nothing. While D1 is asked whether the definitions have
 * changed, the run is admitted on those that were pinned last, and that counts only if they have not.
 */
export async function admitLatest(
  services: Services,
  task: TaskInfo,
  { frozen, check, ...start }: Start & { frozen?: Frozen; check?(definitions: Pinned): Failure | null },
): Promise<Result<Admitted>> {
  const { admission, state, input = "", content } = start;
  const readFor = (definitions: Pinned): void => {
    if (admission && definitions.agent)
      readAhead(services, { task, definitions, state, message: matchedText({ input, content }) }, admission.start);
  };
  const latest = pinFor(services, task, frozen);
  const last = admission && !task.trial && lastPinned(services, task.tenant, linkOf(task), sideKey(task));
  const guess = last && tailored(services, last, task);
  const isLikely = guess && !check?.(guess);
  if (isLikely) readFor(guess);
  const early =
    isLikely && subjectOf(guess).budget
      ? admit(services, task, guess, { ...start, admission: { ...admission, isEarly: true } })
      : undefined;
  const [definitions, admitted] = await Promise.all([latest, early]);
  const isSame = admitted?.ok && definitions.ok && JSON.stringify(guess) === JSON.stringify(definitions.value);
  if (isSame) return admitted;
  const anew = (pinned: Pinned): Promise<Result<Admitted>> => {
    readFor(pinned);
    return admit(services, task, pinned, start);
  };
  const outcome = definitions.ok ? (check?.(definitions.value) ?? (await anew(definitions.value))) : definitions;
  const isReplaced = outcome.ok && outcome.value.reserved_usd !== undefined;
  if (admitted?.ok && !isReplaced) await services.db.all(eraseReservation(task.id));
  return outcome;
}

export function checkInput(definitions: Pinned, input: Json): Failure | null {
  const { input_schema } = subjectOf(definitions);
  const faults = input_schema ? validate(input_schema, input) : [];
  if (faults.length === 0) return null;
  return invalid(under("input", faults), "invalid_input");
}

/** Admits a run whose input is already stored. A child's first input is checked against its schema only now. */
export function admitFirst(
  services: Services,
  state: TaskState,
  now: number,
  frozen?: Frozen,
): Promise<Result<Admitted>> {
  const [first] = state.inbox;
  const check = (definitions: Pinned): Failure | null =>
    state.task.lineage && first?.seq === state.goal_seq ? checkInput(definitions, first.input) : null;
  return admitLatest(services, state.task, { now, state, input: first?.input, frozen, check, failsRun: true });
}
