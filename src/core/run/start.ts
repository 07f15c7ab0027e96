import type { Limits } from "../../definitions/schemas/agent.ts";
import type { EventOf } from "../journal/events.ts";
import type { Pinned } from "../journal/pinned.ts";
import { subjectOf } from "../journal/pinned.ts";
import type { TaskState } from "../journal/state.ts";

export interface Admitted {
  definitions: Pinned;
  limits: Limits;
  /** What it may spend of a daily budget before it must reserve more. */
  reserved_usd?: number;
}

/** The definitions, unless the journal has them already. */
export function ifChanged(state: TaskState | null, definitions: Pinned): Pinned | undefined {
  return state && JSON.stringify(state.definitions) === JSON.stringify(definitions) ? undefined : definitions;
}

export function runStarted(
  state: TaskState | null,
  { definitions, limits, reserved_usd }: Admitted,
): EventOf<"run.started"> {
  const { name, version } = subjectOf(definitions);
  return {
    type: "run.started",
    name,
    version,
    definitions: ifChanged(state, definitions),
    limits,
    reserved_usd,
    release: definitions.release,
  };
}
