/** The name of a value's class, for a message. */
export function typeName(value: unknown): string {
  return Object(value).constructor?.name || typeof value;
}

/** The JSON form of the values that `JSON.stringify` would empty, null or refuse. */
function converted(value: unknown): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  if (!(value instanceof Map)) return value;
  return [...value.keys()].every((key) => typeof key === "string") ? Object.fromEntries(value) : [...value];
}

/** Whether its content is out of the reach of JSON, as that of a Response, a Promise or a class with only private fields is. */
function isOpaque(value: unknown): boolean {
  if (typeof value === "function" || typeof value === "symbol") return true;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  if ([Object.prototype, null].includes(Object.getPrototypeOf(value))) return false;
  return ArrayBuffer.isView(value) || value instanceof Response || Object.keys(value).length === 0;
}

export function toJsonText(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => converted(item)) ?? "null";
}

/** Throws where content would be lost. A method beside an object's data is only left out. */
export function toWholeJsonText(value: unknown, writeBigint: (digits: string) => unknown = String): string {
  function whole(key: string, given: unknown): unknown {
    if (typeof given === "bigint") return writeBigint(String(given));
    const item = converted(given);
    if (!isOpaque(item) || (key && typeof item === "function")) return item;
    throw new TypeError(
      `${key ? `its member '${key}'` : "it"} is of the type ${typeName(item)}, which has no JSON form`,
    );
  }
  return JSON.stringify(value, whole) ?? "null";
}
