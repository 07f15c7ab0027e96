import type { Effect } from "../agent/effects.ts";
import { noteEvent } from "../prompt/notes.ts";
import { subrequestsOf } from "../tools/runners.ts";
import { toolboxOf } from "../tools/toolbox.ts";
import { askModel } from "./ask-model.ts";
import { callTool } from "./call-tool.ts";
import { compact } from "./compact.ts";
import { closeCalls, endRun } from "./ending.ts";
import type { Job } from "./job.ts";
import { joinMessage } from "./join.ts";
import { fallBack, prepare } from "./prepare.ts";
import { expire } from "./settle.ts";
import { startRun } from "./start.ts";

/** Carries out what `decide` chose. Every effect records at least one event, unless its run ends first. */
export async function perform(job: Job, effect: Effect): Promise<void> {
  switch (effect.type) {
    case "start_run":
      return startRun(job);
    case "prepare":
      return prepare(job);
    case "join_message":
      return joinMessage(job);
    case "compact":
      return compact(job, effect.reason);
    case "fall_back":
      return fallBack(job);
    case "ask_model":
      return askModel(job, effect.purpose);
    case "call":
      return callTool(job, effect.call);
    case "note":
      return job.record(noteEvent(job.state, effect.note));
    case "expire":
      return job.record(...expire(job.state, effect.call));
    case "record":
      return job.record(...effect.events);
    case "hand_over":
      return job.record(...closeCalls(job.state, 0), { type: "flow.fell_back" });
    case "end":
      return job.record(...endRun(job.state, effect.ending));
  }
}

/** The most subrequests that an effect makes. */
export function subrequests(state: Job["state"], effect: Effect): number {
  if (effect.type === "call" && effect.call.role === "delegates") return 0;
  // A script's pass makes none, but may compute for seconds, so an alarm has room for only nine.
  if (effect.type === "call" && effect.call.role === "scripts") return 5;
  if (effect.type === "call") return subrequestsOf(toolboxOf(state).find(effect.call.tool));
  if (effect.type === "prepare") return 6 * (state.definitions?.servers.length ?? 0);
  if (effect.type === "join_message") return state.definitions?.agent && state.definitions.models.embedding ? 3 : 0;
  return effect.type === "ask_model" || effect.type === "compact" ? 1 : 0;
}
