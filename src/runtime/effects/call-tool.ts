import type { Arguments, Invocation } from "../../adapters/tools/common/context.ts";
import { withFiles } from "../../adapters/tools/common/files.ts";
import { precheck } from "../../adapters/tools/http/precheck.ts";
import { kindOf } from "../../adapters/tools/kinds.ts";
import type { EventOf } from "../../core/journal/events.ts";
import { idempotencyKey, pendingId } from "../../core/journal/ids.ts";
import type { Call } from "../../core/journal/state.ts";
import { checkTypes, readCall } from "../../core/rules/arguments.ts";
import { type GateVerdict, mayCallGo, situationOf } from "../../core/rules/gate.ts";
import { gaveUp, isStopped } from "../../core/run/call-order.ts";
import { beforePaying } from "../../core/run/shortfall.ts";
import { delegatedWork } from "../../core/team/delegate.ts";
import { type Finish, finished, repeatOf } from "../../core/tools/results.ts";
import { toolboxOf } from "../../core/tools/toolbox.ts";
import type { PendingKind } from "../../definitions/api/task.ts";
import type { Tool } from "../../definitions/tools/index.ts";
import type { JsonObject } from "../../lib/json.ts";
import { ok, type Problem, type Result } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import type { EffectContext } from "../ports/context.ts";
import { workWithChild } from "./children.ts";
import { awaitToken, isUnlisted, listAfterGrant } from "./connect.ts";
import { doWork } from "./flow-calls.ts";
import { BUSY_CODES } from "./prepare.ts";
import { topUp } from "./reserve.ts";
import { runScriptRound } from "./run-script.ts";
import { sendCall } from "./send-call.ts";
import { beginSleep } from "./sleep.ts";
import { failTrial, mocked, openItem } from "./trial.ts";

/** Faults of the deployment, which no other call by the model could get around. */
const FATAL_CODES = new Set(["secret_unavailable", "missing_setting", "tool_missing", "connection_failed"]);

function refusal(call: Call, { code, message }: Problem): Finish {
  if (call.in_doubt && call.writes) {
    const text = `${message}\nAn earlier attempt may have taken effect.`;
    return { outcome: "unknown", text, ...(FATAL_CODES.has(code) && { fatal: true }) };
  }
  if (FATAL_CODES.has(code)) return { outcome: "error", text: message, fatal: true };
  return {
    outcome: ["precheck_failed", "mcp_failed", ...BUSY_CODES].includes(code) ? "error" : "refused",
    text: message,
  };
}

function opened(
  { state, clock }: EffectContext,
  call: Call,
  tool: Tool,
  kind: PendingKind,
  args: JsonObject,
  message?: string,
): EventOf<"pending.opened"> {
  const id = pendingId(state.task.id, state.seq + 1);
  const expires_at = clock.now() + Math.ceil(tool.approval_expires_s * 1000);
  return { type: "pending.opened", call: call.id, item: { id, kind, tool: tool.name, args, message, expires_at } };
}

/** When attempts are over, a call that may have taken effect goes to a person, and any other to the model. */
function giveUp(context: EffectContext, call: Call, tool: Tool): EventOf<"pending.opened" | "tool.finished"> {
  const { state } = context;
  const cause = call.failure?.message;
  if (call.in_doubt && tool.effect !== "read") {
    const message = `${tool.name} was sent and got no clear answer (${cause}). Find out whether it took effect. Its idempotency key was ${idempotencyKey(state.task.id, call.id)}.`;
    return opened(context, call, tool, "unknown_outcome", call.args ?? {}, message);
  }
  const text = `${tool.name} failed after ${call.attempts} attempts: ${cause}\nTry another way, or tell the user.`;
  return finished(state, call, { outcome: "error", text });
}

/** The tool, its arguments as the model or an approver wrote them, and the arguments that it is to get. */
async function readArguments(
  context: EffectContext,
  call: Call,
): Promise<Result<{ tool: Tool; written: JsonObject } & Arguments>> {
  const read = readCall(toolboxOf(context.state), call.wire);
  if (!read.ok) return read;
  const { tool } = read.value;
  const written = call.edited ?? read.value.args;
  const given =
    checkTypes(tool, written) ??
    (await kindOf(tool).parse?.(context, tool, written, call.args)) ??
    ok({ args: call.args ?? written });
  return given.ok ? ok({ tool, written, ...given.value }) : given;
}

/** The checks that run the user's code or ask the user's backend. After an approval they run again: days may have passed. */
async function screen(
  context: EffectContext,
  tool: Tool,
  invocation: Invocation,
  isMocked: boolean,
): Promise<Result<null>> {
  const checked = (await kindOf(tool).check?.(context, tool, invocation, context.signal)) ?? ok(null);
  return checked.ok && !isMocked ? precheck(context, tool, invocation, context.signal) : checked;
}

/** A call that has been sent without an approval needed none, and its function is not asked again. */
async function isWaived(context: EffectContext, call: Call, tool: Tool, invocation: Invocation): Promise<boolean> {
  if (tool.kind !== "code" || !tool.approval_in_code) return false;
  return call.attempts > 0 || (await kindOf(tool).waivesApproval?.(context, tool, invocation, context.signal)) === true;
}

/** Takes a call one stage on: to a refusal, to a person, or through one attempt. */
export async function callTool(context: EffectContext, call: Call): Promise<void> {
  const { state, record } = context;
  if (call.work && call.work.kind !== "tool") return doWork(context, call, call.work);
  if (call.script) return runScriptRound(context, call, call.args ?? {});
  const known = toolboxOf(state).find(call.tool);
  if (known && gaveUp(call) && !call.delegation) {
    const event = giveUp(context, call, known);
    return event.type === "pending.opened" ? openItem(context, call, event) : record(event);
  }
  const refuse = (problem: Problem): void =>
    record(finished(state, call, refusal(call, { ...problem, message: context.redact(problem.message) })));
  const unready = async (tool: Tool, args: JsonObject, problem: Problem): Promise<void> => {
    if (!(await awaitToken(context, call, tool, args, problem)))
      refuse({ ...problem, message: `${tool.name} was not sent: ${problem.message}` });
  };
  if (isUnlisted(known) && !isStopped(call)) {
    const listed = await listAfterGrant(context, call, known);
    return listed.ok ? undefined : unready(known, call.args ?? {}, listed.problem);
  }
  const read = await readArguments(context, call);
  if (!read.ok) return refuse(read.problem);
  const { written, args, parsed } = read.value;
  let { tool } = read.value;
  const ask = (kind: PendingKind, message?: string): void =>
    openItem(context, call, opened(context, call, tool, kind, args, message));

  const { seq } = state;
  const noteRules = ({ broken = [] }: GateVerdict): void => {
    const rules = broken.filter(({ rule }) => !call.broke?.includes(rule));
    if (rules.length > 0) record({ type: "rules.broken", call: call.id, tool: tool.name, rules });
  };
  const obey = (verdict: Exclude<GateVerdict, { type: "go" }>): void => {
    noteRules(verdict);
    if (verdict.type === "refused") refuse(verdict.problem);
    else if (verdict.type === "needs_approval") ask("approval", verdict.message);
    else if (verdict.type === "held") record({ type: "tool.held", call: call.id, args, until: verdict.until });
    else record(finished(state, call, repeatOf(context.journal, verdict.result)));
  };
  const situation = situationOf(context);
  const invocation = {
    args,
    parsed,
    idempotency_key: idempotencyKey(state.task.id, call.id),
    isForScript: call.parent !== undefined,
  };
  const gate = (): Promise<GateVerdict> =>
    withFiles(context, situation.files, () => mayCallGo(situation, call, tool, args));
  let verdict = await gate();
  if (verdict.type === "needs_approval" && (await isWaived(context, call, tool, invocation))) {
    tool = { ...tool, approval: false };
    verdict = await gate();
  }
  if (verdict.type !== "go" && verdict.type !== "needs_approval") return obey(verdict);
  const mock = mocked(context, call, [args, written]);
  const screened = call.attempts === 0 ? await screen(context, tool, invocation, mock !== undefined) : ok(null);
  if (!screened.ok) return refuse(screened.problem);
  const kind = kindOf(tool);
  const answeredBy = kind.answeredBy?.(tool);
  const isUnmockedWrite = state.task.trial !== undefined && tool.effect !== "read";
  const isSent =
    verdict.type === "go" &&
    !(mock || answeredBy || isUnmockedWrite || call.role === "delegates" || call.role === "scripts");
  const prepared = isSent ? await kind.prepare?.(context, tool, invocation) : undefined;
  // Other calls may have changed what the rules read. Nothing is awaited between here and the attempt's record.
  if (state.seq !== seq && (verdict.type === "go" || isStopped(call))) verdict = mayCallGo(situation, call, tool, args);

  if (verdict.type !== "go") return obey(verdict);
  noteRules(verdict);
  if (call.role === "delegates")
    return workWithChild(context, call, delegatedWork(state, call, args), args.wait === false);
  if (call.role === "scripts") return runScriptRound(context, call, args);
  if (mock) return sendCall(context, call, tool, args, async () => mock);
  if (isUnmockedWrite) {
    const message = `The trial called ${tool.name}, which writes and has no mock for ${preview(JSON.stringify(args), 200)}. Add one to the case's tool_mocks.`;
    return failTrial(context, call, "unmocked_tool", message);
  }
  if (answeredBy === "timer") return beginSleep(context, call, args);
  if (answeredBy)
    return ask(answeredBy, answeredBy === "client_tool" ? undefined : String(args.question ?? args.reason));
  if (!prepared) throw new Error(`Nothing runs the tool ${tool.name}`);
  if (prepared.ok) {
    const cost_usd = call.attempts === 0 ? tool.cost_usd : undefined;
    const shortfall = cost_usd && beforePaying(state, cost_usd);
    if (shortfall) return shortfall.type === "reserve" ? topUp(context, shortfall) : record(...shortfall.events);
    return sendCall(context, call, tool, args, prepared.value, cost_usd);
  }
  return unready(tool, args, prepared.problem);
}
