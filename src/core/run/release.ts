// Which label a run came through, and under a canary which side it was on. It is stored as `production` or `production#3:canary`.

import type { JournalReader } from "../journal/reader.ts";

export const SIDES = ["stable", "canary"] as const;
export type Side = (typeof SIDES)[number];

export interface Release {
  label: string;
  /** The canary's number. */
  canary?: number;
  side?: Side;
}

export function releaseKey({ label, canary, side }: Release): string {
  return side ? `${label}#${canary}:${side}` : label;
}

export function parseRelease(key: string | undefined): Partial<Release> {
  const [label, canary, side] = key?.split(/[#:]/) ?? [];
  return { label, canary: canary === undefined ? undefined : Number(canary), side: side as Side | undefined };
}

export function releaseOfRun(journal: JournalReader, run: number): string | undefined {
  return [...journal.ofType(["run.started"])].findLast((event) => event.run === run)?.release;
}
