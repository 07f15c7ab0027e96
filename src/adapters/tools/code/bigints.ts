// JSON has no bigint, so an integer becomes one where a tool's zod schema asks for it.
import type { z } from "zod";
import { isLongInteger, type JsonObject } from "../../../lib/json.ts";

type Holder = Record<PropertyKey, unknown>;

function placesOfBigints(issues: readonly z.core.$ZodIssue[]): PropertyKey[][] {
  return issues.flatMap((issue) => {
    if (issue.code === "invalid_type") return issue.expected === "bigint" ? [issue.path] : [];
    const inner = issue.code === "invalid_union" ? placesOfBigints(issue.errors.flat()) : [];
    return inner.map((path) => [...issue.path, ...path]);
  });
}

export async function parseWithBigints(schema: z.ZodType, written: JsonObject): Promise<z.ZodSafeParseResult<unknown>> {
  const first = await schema.safeParseAsync(structuredClone(written));
  const places = placesOfBigints(first.error?.issues ?? []);
  if (places.length === 0) return first;
  const args: Holder = structuredClone(written);
  for (const path of places) {
    const holder = path.slice(0, -1).reduce<Holder | undefined>((above, key) => above?.[key] as Holder, args);
    const key = path.at(-1) ?? "";
    const given = holder?.[key];
    if (holder && (isLongInteger(given) || Number.isSafeInteger(given))) holder[key] = BigInt(String(given));
  }
  return schema.safeParseAsync(args);
}
