// Reads the public sets into memories and questions.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Item } from "./rig.ts";

export interface Scope {
  user: string;
  items: (Item & { at: string; metadata: { id: string } })[];
  questions: { query: string; relevant: string[] }[];
}

async function readLines<T>(...path: string[]): Promise<T[]> {
  const text = await readFile(join(...path), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line) as T);
}

/** Moves the times so that the last is now. As they are, all would lie on decay's floor, and decay would do nothing. */
function endingNow(scope: Scope): Scope {
  const shift = Date.now() - Math.max(...scope.items.map(({ at }) => Date.parse(at)));
  return {
    ...scope,
    items: scope.items.map((item) => ({ ...item, at: new Date(Date.parse(item.at) + shift).toISOString() })),
  };
}

interface Conversation {
  id: string;
  turns: { id: string; time: string; speaker: string; text: string; caption?: string }[];
  qa: { question: string; evidence: string[] }[];
}

export async function locomo(data: string): Promise<Scope[]> {
  const conversations = await readLines<Conversation>(data, "locomo", "conversations.jsonl");
  return conversations.map(({ id, turns, qa }) =>
    endingNow({
      user: id,
      items: turns.map(({ id, time, speaker, text, caption }) => ({
        text: `${speaker}: ${text}${caption ? ` (${caption})` : ""}`,
        kind: "episode",
        at: time,
        conversation: time,
        metadata: { id },
      })),
      questions: qa.map(({ question, evidence }) => ({ query: question, relevant: evidence })),
    }),
  );
}

export async function madial(data: string): Promise<Scope[]> {
  const memories = await readLines<{ id: number; user: number; time: string; text: string }>(
    data,
    "madial",
    "memories.zh.jsonl",
  );
  const queries = await readLines<{ user: number; context: string[]; relevant: number[] }>(
    data,
    "madial",
    "queries.zh.jsonl",
  );
  return [...Map.groupBy(memories, ({ user }) => user)].map(([user, own]) =>
    endingNow({
      user: String(user),
      items: own.map(({ id, time, text }) => ({ text, kind: "episode", at: time, metadata: { id: String(id) } })),
      questions: queries
        .filter((query) => query.user === user)
        .map(({ context, relevant }) => ({ query: context.join("\n"), relevant: relevant.map(String) })),
    }),
  );
}
