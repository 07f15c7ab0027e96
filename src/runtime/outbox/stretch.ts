import type { Recorded } from "../../core/journal/events.ts";
import type { JournalReader } from "../../core/journal/reader.ts";
import type { TaskState } from "../../core/journal/state.ts";
import type { Stretch } from "../ports/feature.ts";

/** Bounds the work and the memory of one batch. */
const MOST = { events: 400, chars: 500_000 };

/** The next events after the cursor. A fork's copied history is its source's, and is left out. */
export function stretchAfter(state: TaskState, journal: JournalReader, cursor: number): Stretch {
  const events: Recorded[] = [];
  let chars = 0;
  for (const event of journal.after(Math.max(cursor, state.origin_seq))) {
    chars += JSON.stringify(event).length;
    if (events.push(event) === MOST.events || chars > MOST.chars) break;
  }
  return { state, journal, events, through: events.at(-1)?.seq ?? state.seq };
}
