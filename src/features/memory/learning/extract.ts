// The first half of a flush: from a finished run to episodes and candidate facts.
import { z } from "zod";
import type { HelperModels } from "../../../adapters/models/helper-models.ts";
import { ends } from "../../../lib/clip.ts";
import { digest } from "../../../lib/hash.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { estimateTokens, preview } from "../../../lib/text.ts";
import { localTime } from "../../../lib/time.ts";
import { words } from "../../../lib/words.ts";
import { splitText } from "../store/chunks.ts";
import { type Draft, draft, type Memory } from "../store/memory.ts";
import { contentTerms, statementOf } from "../store/wording.ts";
import { askFor } from "./ask.ts";
import { EXTRACT } from "./prompts.ts";

const MAX_FACTS = 12;
const MAX_QUOTES = 10;
const DROPPED_CHARS = 300;
const MAX_EPISODES = 200;
/** A turn is kept up to this size. The whole of it stays in the task. */
const TURN_TOKENS = 2400;
/** Together they fit a model with a window of 16,000 tokens. */
const BUDGET = { user: 4000, assistant: 2000, summaries: 2500, notes: 1000, calls: 1000, known: 1000, learned: 1000 };
/** How much of a text's words another must hold to count as its source. Models rarely quote to the letter. */
const MOSTLY = 0.75;

export interface FinishedRun {
  tenant: string;
  task_id: string;
  run: number;
  agent: string;
  user: string | null;
  /** Where it learns when it has no user. */
  write_pool?: string;
  /** A child speaks to its parent, so its turns are not the user's conversation. */
  is_child?: boolean;
  write: "on_success" | "review";
  at: number;
  /** Of its task. */
  created_at?: number;
  timezone?: string;
  turns: { role: "user" | "assistant"; text: string; at: number }[];
  summaries: string[];
  facts: Record<string, string>;
  /** `outcome` is "ok" for a call that worked. */
  calls: { tool: string; args: string; outcome: string }[];
  /** The lines that were recalled. */
  recalled: string[];
  /** The event of the compaction at which it is flushed, if it is not the run's end. */
  compaction?: number;
  /** What the run's earlier flushes took, and this one does not. */
  flushed?: Pick<FinishedRun, "turns" | "calls">;
  /** Each summary folds in the last, so it may repeat what the task has `learned`, and anything `since` it began. */
  summarised?: { since: number; learned: Memory[] };
}

/** What the ids of a flush's change and episodes derive from. */
export function flushKey({
  tenant,
  task_id,
  run,
  compaction,
}: Pick<FinishedRun, "tenant" | "task_id" | "run" | "compaction">): (string | number)[] {
  return [tenant, task_id, run, ...(compaction === undefined ? [] : ["compaction", compaction])];
}

const extraction = z.object({
  memories: z.array(
    z.object({
      text: z.string().trim().min(1).max(1000),
      kind: z.enum(["fact", "preference", "lesson"]),
      quote: z.string(),
      also: z.array(z.string()).catch([]),
      confidence: z.number().min(0).max(1).default(1),
    }),
  ),
});
type Extracted = z.infer<typeof extraction>["memories"][number];

/** A memory that the model proposed, and why it was not kept. */
export const droppedSchema = z.object({
  text: z.string(),
  quote: z.string(),
  reason: z.enum(["no_source", "not_from_user", "already_known", "too_many"]),
});
export type Dropped = z.infer<typeof droppedSchema>;

export interface Learned {
  facts: readonly Draft[];
  dropped?: readonly Dropped[];
}

/** Whether a text says little that the sources do not. */
function drawnFrom(sources: readonly string[]): (text: string) => boolean {
  const held = new Set(sources.flatMap(words));
  return (text) => {
    const terms = contentTerms(words(text));
    if (terms.length === 0) return text.trim() !== "" && sources.some((source) => source.includes(text.trim()));
    return terms.filter((term) => held.has(term)).length >= MOSTLY * terms.length;
  };
}

/**
 * The run's turns, but for the assistant's echoes of what it recalled. Only a user's own conversation is kept. Each
 * attempt gives the same ids, since the facts of one attempt name the turns that a later one stores.
 */
export function episodesOf(run: FinishedRun): Draft[] {
  const { turns, recalled, task_id, user, is_child } = run;
  if (user === null || is_child) return [];
  const isEcho = drawnFrom(recalled);
  return turns
    .slice(-MAX_EPISODES)
    .flatMap(({ role, text, at }) =>
      splitText(ends(text, TURN_TOKENS))
        .filter((piece) => role === "user" || !isEcho(piece))
        .map((piece) => draft({ kind: "episode", text: piece, role, at, task_id, conversation: task_id })),
    )
    .slice(-MAX_EPISODES)
    .map((episode, index) => ({ ...episode, id: `mem_${digest([...flushKey(run), index]).slice(0, 24)}` }));
}

/** Shortens the longest texts until all fit. Of very many, the last are kept. */
function within(texts: readonly string[], budget: number): string[] {
  const kept = texts.slice(-budget / 20);
  const sizes = kept.map(estimateTokens).sort((a, b) => a - b);
  let [room, cap] = [budget, budget];
  for (const [index, size] of sizes.entries()) {
    cap = Math.floor(room / (sizes.length - index));
    if (size > cap) break;
    room -= size;
  }
  return kept.map((text) => ends(text, cap));
}

function turnsWithin({ turns }: FinishedRun): { role: string; text: string }[] {
  const fitted = (role: "user" | "assistant"): string[] =>
    within(
      turns.flatMap((turn) => (turn.role === role ? turn.text : [])),
      BUDGET[role],
    );
  const texts = { user: fitted("user"), assistant: fitted("assistant") };
  return turns
    .toReversed()
    .map(({ role }) => ({ role, text: texts[role].pop() ?? "" }))
    .filter(({ text }) => text)
    .reverse();
}

/** The turn that was quoted, and the assistant's reply if that takes up the same words. */
function turnsBehind(text: string, quote: string, episodes: readonly Draft[]): Draft[] {
  const index = episodes.findLastIndex((episode) => episode.role === "user" && drawnFrom([episode.text])(quote));
  const [said, reply] = [episodes[index], episodes[index + 1]];
  if (!said) return [];
  const [stated, echoed] = [new Set(words(text)), new Set(reply?.role === "assistant" ? words(reply.text) : [])];
  return reply && contentTerms(words(quote)).some((term) => stated.has(term) && echoed.has(term))
    ? [said, reply]
    : [said];
}

/**
 * What the fast model finds worth keeping, if it can show where it came from. The assistant's turns count as no
 * source, since they repeat tool results and recalled memories, and only the user can state a preference.
 */
export async function extractFacts(run: FinishedRun, models: HelperModels): Promise<Result<Learned>> {
  const episodes = episodesOf(run);
  const recalled = within(run.recalled, BUDGET.known);
  const learned = run.summarised?.learned.map(({ text }) => text) ?? [];
  const input = {
    date: localTime(run.at, run.timezone).slice(0, 10),
    already_known: [...recalled, ...within(learned, BUDGET.learned)],
    summaries: within(run.summaries, BUDGET.summaries),
    notes: within(
      Object.entries(run.facts).map(([key, value]) => `${key}: ${value}`),
      BUDGET.notes,
    ),
    calls: within(
      run.calls.map(({ tool, args, outcome }) => `${tool}(${args}): ${outcome}`),
      BUDGET.calls,
    ),
    turns: turnsWithin(run),
  };
  const answer = await askFor(models, EXTRACT, input, extraction);
  if (!answer.ok) return answer;

  const said = input.turns.flatMap(({ role, text }) => (role === "user" ? text : []));
  const isUsers = drawnFrom(said);
  const isNoted = drawnFrom([...input.summaries, ...input.notes, ...input.calls]);
  const known = recalled.map((line) => drawnFrom([line]));
  // A small model may quote the assistant's reply for what the user said.
  const requoted = (fact: Extracted): Extracted => {
    if (fact.kind === "lesson" || isUsers(fact.quote)) return fact;
    const quote = said.map((turn) => statementOf(fact.text, run.user, turn)).findLast(Boolean);
    return quote ? { ...fact, quote } : fact;
  };
  const faultOf = ({ text, kind, quote }: Extracted): Dropped["reason"] | undefined => {
    if (isUsers(quote)) return undefined;
    if (!isNoted(quote)) return "no_source";
    if (kind === "preference") return "not_from_user";
    return learned.includes(text) || known.some((says) => says(quote) && says(text)) ? "already_known" : undefined;
  };

  const kept = new Map<string, Extracted>();
  const dropped: Dropped[] = [];
  for (const fact of answer.value.memories.map(requoted)) {
    const reason = faultOf(fact) ?? (kept.size < MAX_FACTS || kept.has(fact.text) ? undefined : "too_many");
    if (reason)
      dropped.push({ text: preview(fact.text, DROPPED_CHARS), quote: preview(fact.quote, DROPPED_CHARS), reason });
    else kept.set(fact.text, fact);
  }
  const facts = [...kept.values()].map(({ text, kind, confidence, quote, also }) => {
    const turns = [quote, ...also.slice(0, MAX_QUOTES)].flatMap((each) => turnsBehind(text, each, episodes));
    const sources = JSON.stringify([...new Set(turns.map(({ id }) => id))]);
    return draft({ text, kind, confidence, sources, at: run.at, task_id: run.task_id });
  });
  return ok({ facts, dropped: dropped.filter(({ text }) => !kept.has(text)).slice(0, MAX_FACTS) });
}
