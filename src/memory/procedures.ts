import { digest } from "../common/hash.ts";
import { preview } from "../common/text.ts";
import type { FinishedRun } from "./extract.ts";

const MAX_STEPS = 20;

/** How a run succeeded, as its flush logs it. Runs with the same key used the same tools in the same order. */
export interface Procedure {
  key: string;
  agent: string;
  request: string;
  calls: string[];
}

export function procedureOf({ agent, calls, turns }: FinishedRun): Procedure | undefined {
  const steps = calls
    .filter(({ outcome }) => outcome === "ok")
    .filter(({ tool }, index, all) => tool !== all[index - 1]?.tool);
  if (steps.length < 2 || steps.length > MAX_STEPS) return undefined;
  return {
    key: digest([agent, steps.map(({ tool }) => tool)]),
    agent,
    request: preview(turns.find(({ role }) => role === "user")?.text ?? "", 300),
    calls: steps.map(({ tool, args }) => `${tool}(${preview(args, 100)})`),
  };
}
