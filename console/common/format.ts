import type { Json } from "../../client/types.ts";
import { mayHoldLongInteger, parseJson } from "../../src/lib/json.ts";

type Figure = number | null | undefined;

const NONE = "–";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

export function count(value: Figure): string {
  if (typeof value !== "number") return NONE;
  return (Math.abs(value) < 10_000 ? exact : compact).format(value);
}

/** Only all is 100%, and only none is 0%. */
export function percent(share: Figure): string {
  if (typeof share !== "number") return NONE;
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export function money(usd: Figure): string {
  if (typeof usd !== "number") return NONE;
  const size = Math.abs(usd);
  return `${usd < 0 ? "−" : ""}$${size === 0 || size >= 0.1 ? size.toFixed(2) : Number(size.toPrecision(2)).toFixed(10).replace(/0+$/, "")}`;
}

export function duration(ms: Figure): string {
  if (typeof ms !== "number") return NONE;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const [size, unit] =
    ms < 120_000
      ? [1000, "s"]
      : ms < 7_200_000
        ? [60_000, "min"]
        : ms < 172_800_000
          ? [3_600_000, "h"]
          : [86_400_000, "d"];
  return `${(ms / size).toFixed(1)} ${unit}`;
}

export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const far = Math.abs(seconds);
  const [size, unit] =
    far < 60 ? [1, "second"] : far < 3600 ? [60, "minute"] : far < 86_400 ? [3600, "hour"] : [86_400, "day"];
  return relative.format(Math.round(seconds / size), unit as Intl.RelativeTimeFormatUnit);
}

export function words(code: string): string {
  return code.replaceAll("_", " ");
}

/** As on the server, an integer that a double cannot hold becomes text with all its digits. */
function parseKeepingDigits(text: string): Json {
  const value = JSON.parse(text) as Json;
  return mayHoldLongInteger(text) ? (parseJson(text) ?? value) : value;
}

/** Throws what is wrong with it. `what` names the text for the person who typed it. */
export function strictJson(text: string, what: string): Json {
  try {
    return parseKeepingDigits(text);
  } catch (error) {
    const why = /,\s*[}\]]/.test(text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, '""'))
      ? "It has a comma before a closing bracket"
      : (error as Error).message;
    throw new SyntaxError(`${what} is not valid JSON. ${why}.`);
  }
}

export function parsed(text: string): Json | undefined {
  try {
    return parseKeepingDigits(text);
  } catch {
    return undefined;
  }
}

/** JSON text as data, so that it can be indented, unless that would round an id of 19 digits. */
export function readable(text: string): Json {
  return (/^\s*[{[]/.test(text) && !/\d{16}/.test(text) ? parsed(text) : undefined) ?? text;
}

/** Text as it is, and data indented. */
export function pretty(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);
}

/** What a person typed: JSON if it is meant as an object or a list, else text. Faulty JSON throws a SyntaxError. */
export function typed(text: string): Json {
  const trimmed = text.trim();
  const isMeantAsJson = /^\{\s*"|^\[\s*["{[]|^\{.*\}$|^\[[\d\s,.-]*\]$/s.test(trimmed);
  return isMeantAsJson ? strictJson(trimmed, "This") : readable(text);
}
