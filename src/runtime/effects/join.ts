import type { Recalled, SkillLoad } from "../../core/journal/events.ts";
import { timezoneOf } from "../../core/journal/state.ts";
import { checklistPage } from "../../core/prompt/checklist.ts";
import { fittedMessage, matchedText } from "../../core/prompt/input.ts";
import { paragraphs, tagged } from "../../core/prompt/markup.ts";
import { messageContext } from "../../core/prompt/notes.ts";
import { asText, isSameJson } from "../../lib/json.ts";
import type { EffectContext } from "../ports/context.ts";

/** Moves the oldest waiting message into the history, with the date and the skills and memories that it calls for. */
export async function joinMessage(context: EffectContext): Promise<void> {
  const { state } = context;
  const [message] = state.inbox;
  if (!message) throw new Error("No message is waiting");
  const whole = asText(message.input);
  const spoken = matchedText(message);
  const skills: SkillLoad[] = [];
  const memories: Recalled[] = [];
  for (const feature of context.services.features) {
    const added = await feature.messageContext?.(context, spoken);
    skills.push(...(added?.skills ?? []));
    memories.push(...(added?.memories ?? []));
  }
  // A workflow's context is part of a child's goal, so that it outlives compaction.
  const shared = message.seq === state.goal_seq && state.task.lineage?.context;
  const fitted = fittedMessage(state, message);
  const text = paragraphs([fitted.text, shared && tagged("context", shared)]);
  context.record({
    type: "message.joined",
    message: message.seq,
    context: paragraphs([
      messageContext(
        context.clock.now(),
        memories.map(({ line }) => line),
        timezoneOf(state),
      ),
      checklistPage(state) && tagged("context", checklistPage(state)),
    ]),
    memories: memories.length > 0 ? memories : undefined,
    text: text === whole ? undefined : text,
    content: isSameJson(fitted.parts, message.content) ? undefined : fitted.parts,
    skills: skills.length > 0 ? skills : undefined,
  });
}
