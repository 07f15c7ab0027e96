import { z } from "zod";
import { DAY_MS } from "../../lib/time.ts";

/** Days are compared as text, so they keep to four-digit years. */
const LAST_DAY = Date.UTC(9999, 11, 31);
const TIME_ADVICE = "Give a date such as 2026-12-01, or a time such as 2026-12-01T09:00:00Z";

function time(intoDay: number): z.ZodOptional<z.ZodType<number, string>> {
  return z
    .union([z.iso.date(), z.iso.datetime({ offset: true })], TIME_ADVICE)
    .transform((text) => Math.max(0, Math.min(Date.parse(text) + (text.includes("T") ? 0 : intoDay), LAST_DAY)))
    .optional();
}

/** Both ends count, so a date as `until` is the end of that UTC day. */
export const periodFields = { since: time(0), until: time(DAY_MS - 1) };

const day = z.iso.date("It is kept by UTC day. Give a date such as 2026-12-01");
/** Both ends count. */
export const dayFields = {
  since: day.pipe(periodFields.since.unwrap()).optional(),
  until: day.pipe(periodFields.until.unwrap()).optional(),
};

type Period = { since?: number; until?: number };

export const isInOrder = ({ since, until }: Period): boolean =>
  since === undefined || until === undefined || since <= until;
export const OUT_OF_ORDER = { path: ["since"], message: "It is later than until. Swap the two" };

export function lastDays(days: number, { since, until = Date.now() }: Period): Required<Period> {
  return { since: since ?? Math.max(0, until - (days - 1) * DAY_MS), until };
}

export const hasOneSubject = ({ agent, workflow }: { agent?: string; workflow?: string }): boolean =>
  !(agent && workflow);
export const NOT_BOTH = { path: ["agent"], message: "Give an agent or a workflow, not both" };
