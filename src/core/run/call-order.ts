import type { JsonObject } from "../../lib/json.ts";
import { digestsOf, follows, isSameWrite } from "../journal/fold-writes.ts";
import type { Call, SentWrite } from "../journal/state.ts";
import { needsAllocation } from "./children.ts";
import type { Lanes } from "./effects.ts";

/** The platform lets six requests await their headers at once. */
const MAX_PARALLEL = 6;

/** The call will not be attempted again, and its result is still to be recorded. */
export function gaveUp(call: Call): boolean {
  if (call.status !== "ready") return false;
  return call.delegation ? !needsAllocation(call) : call.failure?.retry_at === null;
}

/** The call will not run, because of how an earlier one ended. Its result is still to be recorded. */
export function isStopped({ stopped_by, status, attempts, script, pending }: Call): boolean {
  return stopped_by !== undefined && attempts === 0 && !script && (status === "ready" || pending?.kind === "approval");
}

/** Nobody knows beforehand whether a script writes. Its own calls are ordered among themselves. */
function runsAlone({ writes, role }: Call): boolean {
  return writes || role === "scripts" || role === "marks";
}

/** Whether a write of this task, or of one below it, may have taken effect and nobody has said yet. */
function isInDoubt(call: Call): boolean {
  if (call.writes && call.in_doubt && gaveUp(call)) return true;
  return [call.pending, ...(call.delegation?.report?.pending ?? [])].some((item) => item?.kind === "unknown_outcome");
}

/** No write starts while the outcome of another is unknown. A retry of such a write is no new one. */
function waitsForOutcome(calls: readonly Call[], call: Call): boolean {
  return (call.writes || call.role === "delegates") && !call.in_doubt && !call.delegation && calls.some(isInDoubt);
}

/** An unfinished call before this one that asks for just the same, so that its result will serve both. */
export function hasOpenTwin(calls: readonly Call[], call: Call): boolean {
  if (!(call.writes || call.role === "delegates") || (call.work && !call.parent)) return false;
  return calls
    .slice(0, calls.indexOf(call))
    .some(
      ({ status, tool, wire }) => status !== "done" && tool === call.tool && wire.arguments === call.wire.arguments,
    );
}

/** Whether an earlier reply has asked for the same, and that call has been set aside. */
export function waitsAlready(calls: readonly Call[], call: Call, args: JsonObject): boolean {
  const aside = call.aside ? [] : calls.filter((other) => other.aside && other.status !== "done");
  const asked = (each: Call, given: JsonObject | undefined): Pick<SentWrite, "tool" | "digests"> => ({
    tool: each.tool,
    digests: digestsOf(each, given),
  });
  return aside.some((other) => isSameWrite(asked(other, other.args), asked(call, args)));
}

/**
 * Whether a rule over history would miss a result that is on its way: that of an earlier call of its reply, or of any
 * call that has been sent. Two calls could then each pass a limit that together they break.
 */
export function historyIsOpen(calls: readonly Call[], call: Call): boolean {
  const position = calls.indexOf(call);
  return (
    call.attempts === 0 &&
    calls.some((other, index) => {
      if (other === call || other.status === "done" || other.role || (other.detached && !other.writes)) return false;
      const isEarlier = index < position && other.parent === call.parent && !(call.work && !call.parent);
      return isEarlier || other.attempts > 0 || other.pending?.kind === "client_tool";
    })
  );
}

/** A task asks its user for one grant at a time, which will often serve its other calls too. */
export function awaitsGrant(calls: readonly Call[]): boolean {
  return calls.some(({ pending }) => pending?.kind === "authorization");
}

/** Whether the call must wait for the result of another before it is sent. */
export function isBehind(calls: readonly Call[], call: Call): boolean {
  if (call.held === "history" && historyIsOpen(calls, call)) return true;
  if (call.held === "grant" && awaitsGrant(calls)) return true;
  if (waitsForOutcome(calls, call)) return true;
  if (call.attempts > 0 || call.script) return false;
  const isOpen = (earlier: Call): boolean =>
    earlier.status !== "done" &&
    (follows(call, earlier) || (earlier.role === "waits" && call.role !== "waits" && !call.parent));
  return calls.slice(0, calls.indexOf(call)).some(isOpen) || (call.held === "twin" && hasOpenTwin(calls, call));
}

/**
 * The next call that may start. Reads run together. A call that writes runs alone, after the calls before it
 * and before those after it. While a call waits for a person, the reads after it go on, and each write after it is
 * taken as far as its approval. A background call is outside this order once it has started, and a workflow's calls
 * always are, since its graph orders them.
 */
export function nextCall(
  calls: readonly Call[],
  busy: Lanes,
  now: number,
  mayAssign: (call: Call) => boolean = () => true,
): Call | undefined {
  if (busy.size >= MAX_PARALLEL) return undefined;
  const resting = new Set(calls.filter((call) => call.held && call.status === "ready" && isBehind(calls, call)));
  const active = calls.filter(
    (call) => !call.detached && call.status !== "pending" && call.status !== "done" && !resting.has(call),
  );
  const inFlight = active.filter(
    (call) => busy.has(call.id) || call.status === "delegated" || call.script !== undefined,
  );

  return calls.find((call) => {
    if (call.status !== "ready" || busy.has(call.id) || (call.failure?.retry_at ?? 0) > now) return false;
    if (resting.has(call) || waitsForOutcome(calls, call) || (needsAllocation(call) && !mayAssign(call))) return false;
    if (call.detached || (call.work && !call.parent)) return true;
    if (call.role === "collects") return calls.every((other) => other.role !== "delegates" || other.status === "done");
    const others = [...active.slice(0, active.indexOf(call)), ...inFlight].filter(
      ({ role, parent }) => role !== "collects" && parent === call.parent,
    );
    return call.script !== undefined || (runsAlone(call) ? others.length === 0 : !others.some(runsAlone));
  });
}

/** When the earliest call that is backing off may be sent again. */
export function nextRetry(calls: readonly Call[], now: number): number | undefined {
  const times = calls.map((call) => call.failure?.retry_at ?? 0).filter((time) => time > now);
  return times.length > 0 ? Math.min(...times) : undefined;
}
