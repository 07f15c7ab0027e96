import { z } from "zod";
import { $ZodType, util } from "zod/v4/core";
import type { JsonObject } from "../../lib/json.ts";

type DefaultDefinition = { defaultValue?: unknown };

/** Whether the default is made anew for each call. A Worker that is starting may make nothing random, and throws. */
function isComputed(definition: DefaultDefinition): boolean {
  try {
    const read = (): string => JSON.stringify(definition.defaultValue, util.jsonStringifyReplacer);
    const first = read();
    return read() !== first;
  } catch {
    return true;
  }
}

/** The definitions of all the defaults in a schema, at any depth. */
function defaultsIn(part: unknown, seen: Set<unknown> = new Set()): DefaultDefinition[] {
  if (typeof part !== "object" || part === null || seen.has(part)) return [];
  seen.add(part);
  const definition = (part instanceof $ZodType ? part._zod.def : part) as Record<string, unknown>;
  const keys = Object.keys(definition);
  const inner = keys.filter((key) => key !== "defaultValue").flatMap((key) => defaultsIn(definition[key], seen));
  return part !== definition && keys.includes("defaultValue") ? [definition, ...inner] : inner;
}

/** The JSON Schema that a model is shown. A computed default, such as a fresh id, is left out, or the model would copy it. */
export function parametersOf(schema: z.ZodType, io: "input" | "output" = "input"): JsonObject {
  const computed = defaultsIn(schema).filter(isComputed);
  const getters = computed.map((definition) => Object.getOwnPropertyDescriptors(definition));
  // Zod reads every default as it converts a schema, and has no option not to.
  for (const definition of computed) Object.defineProperty(definition, "defaultValue", { value: null });
  try {
    const { $schema: _, ...parameters } = z.toJSONSchema(schema, {
      io,
      unrepresentable: "any",
      override({ zodSchema, jsonSchema }) {
        if (io === "input" && zodSchema._zod.def.type === "bigint") jsonSchema.type = "integer";
        if (!computed.includes(zodSchema._zod.def as DefaultDefinition)) return;
        delete jsonSchema.default;
        delete jsonSchema._prefault;
      },
    });
    return parameters as JsonObject;
  } finally {
    for (const [index, definition] of computed.entries()) Object.defineProperties(definition, getters[index] ?? {});
  }
}
