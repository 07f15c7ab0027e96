import { RERANK_SUBREQUESTS } from "../../adapters/models/rerank/index.ts";
import { subrequestsOf } from "../../adapters/tools/kinds.ts";
import { serverSubrequests } from "../../adapters/tools/mcp/index.ts";
import { noteEvent } from "../../core/prompt/notes.ts";
import { expire } from "../../core/rules/pending.ts";
import type { Effect } from "../../core/run/effects.ts";
import { closeCalls, endRun } from "../../core/run/ending.ts";
import { toolboxOf } from "../../core/tools/toolbox.ts";
import type { EffectContext } from "../ports/context.ts";
import { askModel } from "./ask-model.ts";
import { callTool } from "./call-tool.ts";
import { compact } from "./compact.ts";
import { isUnlisted } from "./connect.ts";
import { joinMessage } from "./join.ts";
import { escalate, fallBack, prepare, startRun, useTextProtocol } from "./prepare.ts";
import { topUp } from "./reserve.ts";
import { endSleep } from "./sleep.ts";

/** Carries out what `decide` chose. Every effect records at least one event, unless its run ends first. */
export async function perform(context: EffectContext, effect: Effect): Promise<void> {
  switch (effect.type) {
    case "start_run":
      return startRun(context);
    case "prepare":
      return prepare(context);
    case "join_message":
      return joinMessage(context);
    case "compact":
      return compact(context, effect.reason);
    case "fall_back":
      return fallBack(context);
    case "escalate":
      return escalate(context, effect.event);
    case "use_text_protocol":
      return useTextProtocol(context);
    case "reserve":
      return topUp(context, effect);
    case "ask_model":
      return askModel(context, effect.purpose);
    case "call":
      return callTool(context, effect.call);
    case "note":
      return context.record(noteEvent(context.state, effect.note));
    case "expire":
      return context.record(...expire(context.state, effect.call, context.clock.now()));
    case "wake":
      return endSleep(context, effect.call, effect.signal);
    case "record":
      return context.record(...effect.events);
    case "hand_over":
      return context.record(...closeCalls(context.state, 0), { type: "flow.fell_back" });
    case "end":
      return context.record(...endRun(context.state, effect.ending));
  }
}

/** The most subrequests that an effect makes. */
export function subrequests(state: EffectContext["state"], effect: Effect): number {
  if (effect.type === "call" && effect.call.role === "delegates") return 0;
  // A script's pass makes none, but may compute for seconds, so an alarm has room for only nine.
  if (effect.type === "call" && effect.call.role === "scripts") return 5;
  const models = state.definitions?.agent && state.definitions.models;
  const reranking = models?.rerank ? RERANK_SUBREQUESTS : 0;
  if (effect.type === "call" && effect.call.tool === "search_memory" && reranking > 0) return 1 + reranking;
  if (effect.type === "call") {
    const tool = toolboxOf(state).find(effect.call.tool);
    return subrequestsOf(tool) + (isUnlisted(tool) ? subrequests(state, { type: "prepare" }) : 0);
  }
  if (effect.type === "prepare")
    return (state.definitions?.servers ?? []).reduce((sum, { contract }) => sum + serverSubrequests(contract), 0);
  if (effect.type === "join_message") return (models?.embedding ? 3 : 0) + reranking;
  return ["ask_model", "compact", "reserve"].includes(effect.type) ? 1 : 0;
}
