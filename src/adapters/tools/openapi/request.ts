// Turns a call's arguments into an operation's request.

import { badArguments } from "../../../core/rules/arguments.ts";
import { callerScope } from "../../../core/rules/judge.ts";
import { forSending } from "../../../core/tools/long-integers.ts";
import type { Tool } from "../../../definitions/tools/index.ts";
import type { Placement, Route } from "../../../definitions/tools/openapi.ts";
import { renderRequest } from "../../../lib/cel/template.ts";
import { asText, isObject, type Json, type JsonObject, own, rawJSON } from "../../../lib/json.ts";
import { ok, type Result } from "../../../lib/result.ts";
import { preview } from "../../../lib/text.ts";
import type { Invocation, Send, ToolContext } from "../common/context.ts";
import { FORM, inBrackets } from "../http/encode.ts";
import { prepareRequest } from "../http/index.ts";
import { isSameName, objectsIn } from "./names.ts";

function joined(value: Json, style: Placement["style"]): string {
  if (style === "json") return JSON.stringify(value);
  return (isObject(value) ? Object.entries(value).flat() : [value].flat()).map(asText).join(style);
}

function fieldsOf(name: string, value: Json, style: Placement["style"]): [string, Json][] {
  if (style === "brackets") return inBrackets(name, value);
  if (Array.isArray(value) && value.length === 0 && style !== "json") return [];
  if (style) return [[name, joined(value, style)]];
  return isObject(value) ? Object.entries(value) : [[name, value]];
}

/** A form has no other way to nest than brackets. */
function asForm(body: JsonObject, { styles = {} }: Route): JsonObject {
  const fields = Object.entries(body).flatMap(([name, value]) =>
    value === null
      ? []
      : fieldsOf(name, value, own(styles, name) ?? ([value].flat().some(isObject) ? "brackets" : undefined)),
  );
  return Object.fromEntries(fields);
}

/** An object of the model's may hold any key. None may stand for a bound value, or for a parameter that a rule reads. */
export function checkKeys(tool: Tool<"openapi">, args: JsonObject): Result<null> {
  const refuse = (key: string, why: string): Result<null> =>
    badArguments(tool, [{ path: preview(key, 100), message: why }]);
  const keys = [...objectsIn(args)].flatMap((each) => Object.keys(each));
  const bound = keys.find((key) => tool.bound.some((name) => isSameName(name, key)));
  if (bound) return refuse(bound, "the host sets this, and you may not. Leave it out");
  const inQuery = tool.route.placements.filter((each) => each.in === "query");
  const taken = inQuery.map(({ name }) => name);
  for (const { name, from = "", style } of inQuery) {
    const value = own(args, from);
    const spread = isObject(value) ? fieldsOf(name, value, style).map(([key]) => key) : [];
    const clash = spread.find((key) => key !== name && taken.some((other) => isSameName(other, key)));
    if (clash) return refuse(`${from}.${clash}`, "another argument has this name. Give it there");
    taken.push(...spread);
  }
  return ok(null);
}

/** The document's own words never become a template: each value goes in by its number. */
export async function prepare(context: ToolContext, tool: Tool<"openapi">, call: Invocation): Promise<Result<Send>> {
  const { server, route, parameters, effect, connection } = tool;
  const caller = callerScope(context.state);
  const [values, headers, query]: [JsonObject, Record<string, string>, [string, Json][]] = [{}, {}, []];
  const inPath = new Map<string, string>();
  const isJson = route.type !== undefined && !FORM.test(route.type);
  let { body } = route.type ? (isJson ? forSending(parameters, call.args) : call.args) : ({} as JsonObject);
  for (const [index, { in: place, name, from = "", bound, style, is_number }] of route.placements.entries()) {
    const given = bound ? renderRequest(bound, caller, "fields") : ok(own(call.args, from) ?? null);
    if (!given.ok) return given;
    const { value } = given;
    if (value === null && place !== "path") continue;
    values[`v${index}`] = value === null ? null : joined(value, style);
    const isDigits = isJson && is_number && /^(?:0|-?[1-9]\d*)$/.test(asText(value));
    if (place === "path") inPath.set(name, `\${args.v${index}}`);
    else if (place === "header") headers[name] = `\${args.v${index}}`;
    else if (place === "query") query.push(...fieldsOf(name, value, style));
    else body = { ...(isObject(body) && body), [name]: isDigits ? rawJSON(asText(value)) : value };
  }
  const path = route.path.replace(/\{([^}]*)\}|\$(?=\{)/g, (_all, name?: string) =>
    name === undefined ? "%24" : (inPath.get(name) ?? ""),
  );
  const hasType = Object.keys(server.headers ?? {}).some((name) => name.toLowerCase() === "content-type");
  if (body !== undefined && route.type && !hasType) headers["Content-Type"] = route.type.replaceAll("$", "");
  const http = { url: server.url + path, method: route.method, headers: { ...server.headers, ...headers }, connection };
  const made = { query: Object.fromEntries(query), body: !isJson && isObject(body) ? asForm(body, route) : body };
  return prepareRequest(context, http, effect, call, { ...caller, args: values }, made);
}
