import type { Event, TaskInfo } from "../../core/journal/events.ts";
import { pendingId } from "../../core/journal/ids.ts";
import { ancestorsOf } from "../../core/journal/lineage.ts";
import { type Pinned, subjectOf } from "../../core/journal/pinned.ts";
import type { TaskState } from "../../core/journal/state.ts";
import { hasEnded, statusOf } from "../../core/journal/statechart.ts";
import { offersTool } from "../../core/rules/named-tools.ts";
import { endRun } from "../../core/run/ending.ts";
import { effectiveLimits, raisedLimits } from "../../core/run/limits.ts";
import { partialOutput } from "../../core/run/output.ts";
import { resumption, withLatestModels } from "../../core/run/resume.ts";
import { readTime } from "../../core/run/sleep.ts";
import { runStarted } from "../../core/run/start.ts";
import { complaint } from "../../definitions/checks/rules.ts";
import type { LimitOverrides, Limits } from "../../definitions/schemas/agent.ts";
import { HISTORY } from "../../definitions/schemas/guard.ts";
import { checkRule, traitsOf } from "../../lib/cel/expression.ts";
import { type Failure, fail, invalid, ok, type Result } from "../../lib/result.ts";
import type { Admission, Command, CommandContext, Creation, Plan } from "../ports/commands.ts";
import type { Services } from "../ports/services.ts";
import { admit, admitLatest, checkInput, pinFor } from "./admit.ts";
import type { Start } from "./first-reservation.ts";
import { checkInline, fitted, planMessage } from "./message.ts";
import { planSettle } from "./settle.ts";
import { takeSignal } from "./signal.ts";
import { planTakeover, takeFeedback } from "./talk.ts";

/** An item's id holds the seq of its event, which here follows the task's creation and its input. */
const SCHEDULED_SEQ = 3;

function checkRaise(base: Limits, overrides: LimitOverrides, mayRaise: boolean): Failure | null {
  const raised = mayRaise ? [] : raisedLimits(base, overrides);
  if (raised.length === 0) return null;
  const advice = "A key without the scope manage can only tighten it";
  return invalid(
    raised.map((name) => ({
      path: `limits.${name}`,
      message: `${overrides[name]} is above the limit of ${base[name]}. ${advice}`,
    })),
  );
}

function checkChecklist({ checklist = [] }: TaskInfo, definitions: Pinned): Failure | null {
  const faults = checklist.flatMap(({ rule = "true" }, index) => {
    const unknown = traitsOf(rule).tools.find((name) => !offersTool(definitions, name));
    const fault =
      checkRule(rule, ["user", "metadata", "facts", ...HISTORY]) ?? (unknown && `The agent has no tool '${unknown}'`);
    return complaint(`checklist.${index}.rule`, fault);
  });
  return faults.length > 0 ? invalid(faults) : null;
}

/** A task that starts later is checked now, and takes its definitions and its share of a budget then. */
async function firstEvent(
  services: Services,
  task: TaskInfo,
  { start_at, ...start }: Start & { start_at?: string; check(definitions: Pinned): Failure | null },
): Promise<Result<Event>> {
  if (start_at === undefined) {
    const admitted = await admitLatest(services, task, start);
    return admitted.ok ? ok(runStarted(null, admitted.value)) : admitted;
  }
  const time = readTime(start_at, start.now);
  if (!time.ok) return invalid([{ path: "start_at", message: time.problem.message }]);
  const pinned = await pinFor(services, task);
  if (!pinned.ok) return pinned;
  const item = { id: pendingId(task.id, SCHEDULED_SEQ), kind: "timer", expires_at: time.value } as const;
  return start.check(pinned.value) ?? ok({ type: "task.scheduled", call: "start", item });
}

export async function planCreation(
  services: Services,
  { task, input, content: sent, from_trigger, message_id, history, earlier = [], start_at, home }: Creation,
  now: number,
  admission?: Admission,
): Promise<Plan> {
  const check = (definitions: Pinned): Failure | null =>
    checkInline([], fitted([], { content: sent, message_id }, definitions)) ??
    (input === undefined ? null : checkInput(definitions, input)) ??
    (task.fork ? null : checkChecklist(task, definitions)) ??
    // A fork's limits are inherited and not asked for, so any that its caller may not have are only lowered.
    (task.fork ? null : checkRaise(subjectOf(definitions).limits, task.limits, task.may_raise_limits));
  const first = await firstEvent(services, task, {
    now,
    input,
    content: sent,
    check,
    start_at,
    admission: history ? undefined : admission,
  });
  if (!first.ok) return () => first;
  const content = fitted(
    [],
    { content: sent, message_id },
    first.value.type === "run.started" ? first.value.definitions : null,
  );
  return () =>
    ok([
      {
        type: "task.created",
        task: services.shards.bound.some((shard) => shard.home === home) ? { ...task, home } : task,
      },
      ...(history ? [...history, { type: "task.forked" } as const] : []),
      ...earlier.map((turn) => ({ type: "turn.imported", turn }) as const),
      ...(input === undefined ? [] : [{ type: "message.received", input, content, from_trigger, message_id } as const]),
      first.value,
    ]);
}

function cancel(state: TaskState, { run, by }: Extract<Command, { type: "cancel" }>): Result<Event[]> {
  if (run !== undefined && run > state.run.number)
    return fail("conflict", `The task has no run ${run}. It is in run ${state.run.number}.`);
  if (hasEnded(state.phase) || (run !== undefined && run < state.run.number)) return ok([]);
  return ok(endRun(state, { type: "run.cancelled", by, output: partialOutput(state) }));
}

async function planResume(
  { state, services, clock }: CommandContext,
  command: Extract<Command, { type: "resume" }>,
): Promise<Plan> {
  const { seq, task, run } = state;
  const refuse = (): Failure =>
    fail(
      "conflict",
      `Only a stopped or failed task can be resumed, and this one is ${statusOf(state.phase)}. Send it a message instead.`,
    );
  if (state.takeover) return () => fail("conflict", "A person has this conversation. Release it first.");
  if (state.phase !== "stopped" && state.phase !== "failed") return refuse;
  const latest = await pinFor(services, task);
  if (!latest.ok) return () => latest;

  const pinned = run.limits && state.definitions;
  const definitions = pinned ? withLatestModels(pinned, latest.value) : latest.value;
  const own = subjectOf(definitions).limits;
  const base = run.limits ?? effectiveLimits(own, task.limits, task.may_raise_limits);
  const admitted = await admit(
    services,
    { ...task, limits: { ...base, ...command.limits }, may_raise_limits: true },
    definitions,
    { now: clock.now(), state },
  );
  if (!admitted.ok) return () => admitted;
  const ceiling = { ...own, ...(task.may_raise_limits ? task.limits : {}) };

  return () => {
    if (state.seq !== seq) return refuse();
    return checkRaise(ceiling, command.limits, command.may_raise_limits) ?? ok(resumption(state, admitted.value));
  };
}

const FOR_CHILDREN: readonly Command["type"][] = ["signal", "cancel", "settle"];

export async function planCommand(context: CommandContext, command: Command): Promise<Plan> {
  const [parent] = ancestorsOf(context.state.task);
  if (parent && !FOR_CHILDREN.includes(command.type)) {
    return () => fail("conflict", `This task works for its parent, ${parent}. Send the request there.`);
  }
  switch (command.type) {
    case "message":
      return planMessage(context, command);
    case "takeover":
    case "reply":
    case "release":
      return planTakeover(context, command);
    case "feedback":
      return () => takeFeedback(context.state, command);
    case "signal":
      return () => takeSignal(context, command);
    case "cancel":
      return () => cancel(context.state, command);
    case "resume":
      return planResume(context, command);
    case "settle":
      return planSettle(context, command);
  }
}
