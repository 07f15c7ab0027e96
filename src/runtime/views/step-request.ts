import { requestBody } from "../../adapters/models/protocols.ts";
import type { RecordedOf } from "../../core/journal/events.ts";
import { type JournalReader, stateAt } from "../../core/journal/reader.ts";
import { prefixOf } from "../../core/journal/state.ts";
import { buildPrompt } from "../../core/prompt/build.ts";
import { fail, ok, type Result } from "../../lib/result.ts";

/**
 * Only an answered step uses its number up, so failed attempts and closing calls share theirs with a later call.
 * `seq` tells them apart: it is that of any event from a call's start to its end. Without it, the last is meant.
 */
export interface ModelCall {
  step: number;
  seq?: number;
}

export function findCall(journal: JournalReader, { step, seq }: ModelCall): Result<RecordedOf<"model.requested">> {
  const calls = [...journal.ofType(["model.requested"])];
  const ofSteps = calls.filter(({ purpose }) => purpose !== "summary");
  const numbered = ofSteps.filter((call) => call.step === step);
  if (numbered.length === 0)
    return fail("not_found", `The task has no step ${step}. Its latest is ${ofSteps.at(-1)?.step ?? "yet to come"}.`);
  const meant = seq === undefined ? numbered.at(-1) : calls.findLast((call) => call.seq <= seq);
  if (meant && numbered.includes(meant) && journal.event(seq ?? meant.seq)) return ok(meant);
  const latest = numbered.slice(-10).map((call) => call.seq);
  return fail("not_found", `Event ${seq} belongs to no call of step ${step}. Its calls began at ${latest.join(", ")}.`);
}

/** The body that a call sent, rebuilt from the journal by the code that built it. */
export function stepRequest(journal: JournalReader, call: ModelCall): Result<string> {
  const sent = findCall(journal, call);
  if (!sent.ok) return sent;
  const state = stateAt(journal, sent.value.seq);
  const prompt = buildPrompt(state, sent.value.purpose === "closing" ? "closing" : "step");
  return ok(JSON.stringify(requestBody(prompt, prefixOf(state).endpoint)));
}
