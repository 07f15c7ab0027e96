import { withQuery } from "./router.ts";

/**
 * What the task view inspects is in its URL: a step or a call of its own, any span, or a claim's source.
 * `seq` is the event at which a step began, since several calls may have its number.
 */
export type Selection = {
  step?: string;
  seq?: string;
  call?: string;
  span?: string;
  source?: string;
  quote?: string;
  near?: string;
};

export const NOTHING: Selection = {
  step: undefined,
  seq: undefined,
  call: undefined,
  span: undefined,
  source: undefined,
  quote: undefined,
  near: undefined,
};

export function linkTo(selection: Selection): string {
  return withQuery({ ...NOTHING, ...selection });
}

export function linkToQuote(source: string, quote: string): string {
  return linkTo({ source, quote: [...quote].slice(0, 300).join("") });
}
