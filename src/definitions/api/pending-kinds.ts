// Apart from the schemas, so that the console can use it without zod.

/** The kinds of item that wait for a person. */
export const PEOPLE_KINDS = [
  "approval",
  "question",
  "client_tool",
  "unknown_outcome",
  "review",
  "handover",
  "authorization",
] as const;
export type PeopleKind = (typeof PEOPLE_KINDS)[number];

/** The kinds that a task sleeps on. */
export function isSleep(kind: string): kind is "timer" | "signal" {
  return kind === "timer" || kind === "signal";
}
