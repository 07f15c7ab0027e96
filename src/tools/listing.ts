import type { Tool } from "../agent/definitions.ts";

/** A tool's description as the model reads it, with the terms that change how it should be called. */
export function describeTool({ name, description, examples = [], background }: Tool): string {
  return [
    description?.trim() || name,
    background && "It runs in the background: you can go on, and its result arrives later.",
    ...examples.map((example) => `Example: ${JSON.stringify(example)}`),
  ]
    .filter(Boolean)
    .join("\n");
}

export function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : 1;
}
