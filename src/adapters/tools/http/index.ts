import { callerScope } from "../../../core/rules/judge.ts";
import type { Attempt } from "../../../core/tools/attempt.ts";
import { forSending } from "../../../core/tools/long-integers.ts";
import type { HttpDefinition } from "../../../definitions/tools/http.ts";
import type { Tool } from "../../../definitions/tools/index.ts";
import { holds, type Scope } from "../../../lib/cel/expression.ts";
import { argumentNames, renderRequest, renderTemplate } from "../../../lib/cel/template.ts";
import { asText, isObject, type Json, type JsonObject, own, parseExact } from "../../../lib/json.ts";
import { fail, messageOf, ok, type Result } from "../../../lib/result.ts";
import { retryAfterMs } from "../../../lib/retry-after.ts";
import { preview } from "../../../lib/text.ts";
import { afterUnauthorized, grantHolder, refusesToken, tokenSubrequests, withToken } from "../common/connection.ts";
import type { Invocation, Send, ToolContext } from "../common/context.ts";
import type { CatalogKind } from "../common/kind.ts";
import { readBody } from "../common/read-body.ts";
import { redactValue } from "../common/redact.ts";
import { resolveTarget, sign, type Target, withoutSignatures } from "../common/target.ts";
import { addFields, encodeBody, FORM, leftOver } from "./encode.ts";

type Context = Pick<ToolContext, "state" | "services" | "vault">;
type Sending = Omit<HttpDefinition, "method"> & { method: string; connection?: string };

/** A misspelt name would be absent from every call, and pass for an optional parameter. */
function unknownArgument(
  { query, body, headers }: HttpDefinition,
  parameters: JsonObject,
  args: JsonObject,
): string | undefined {
  if (!isObject(parameters.properties) || Object.keys(parameters.properties).length === 0) return undefined;
  if (parameters.additionalProperties || parameters.patternProperties) return undefined;
  // The schema's text also has the names that it declares through $ref and combinators.
  return argumentNames([query ?? null, body ?? null, headers ?? null]).find(
    (name) => !Object.hasOwn(args, name) && !JSON.stringify(parameters).includes(`"${name}":`),
  );
}

type Answer = { status: number; body: Json; headers: Json };

function answerOf(http: Sending, response: Response, text: string, target: Target): Answer {
  const redact = (part: string): string => target.redact(withoutSignatures(part, target));
  const exact = parseExact(text);
  const body = exact === undefined ? text : exact;
  // One pass over the text shows that most answers hold no secret in any spelling.
  const isClean = redact(text) === text;
  const hasRules = (http.ok ?? http.fatal ?? http.result) !== undefined;
  return {
    status: response.status,
    body: isClean ? body : redactValue(body, redact),
    headers: hasRules ? redactValue(Object.fromEntries(response.headers), redact) : {},
  };
}

/** Sorts an answer by the tool's rules. Only a 2xx or a 4xx tells what became of a call that writes. */
function classify(
  http: Sending,
  effect: Tool["effect"],
  scope: Scope,
  response: Answer,
  retry_after_ms: number | undefined,
): Attempt {
  const { status, body } = response;
  const seen = { ...scope, response };
  const writes = effect !== "read";
  const redirected = status >= 300 && status < 400;
  const unclear = status >= 500 || redirected;
  const message = (): string =>
    `HTTP ${status}${redirected ? " (a redirect, which is not followed)" : ""}${body === "" ? "" : `: ${asText(body)}`}`;

  if (unclear && effect === "write") return { kind: "unanswered", message: message() };
  const verdict = http.ok === undefined ? status < 300 : holds(http.ok, seen);
  if (verdict === true && !(unclear && writes)) {
    const shaped = http.result === undefined ? ok(body) : renderTemplate(http.result, seen);
    if (shaped.ok) return { kind: "done", value: shaped.value };
    const unread = `The call went through, but its answer could not be read: ${shaped.problem.message}`;
    return { kind: "error", message: writes ? `${unread}\nDo not repeat it.` : unread, accepted: true };
  }
  if (http.fatal !== undefined && holds(http.fatal, seen)) return { kind: "error", message: message(), fatal: true };
  if (status >= 500 || (redirected && writes)) return { kind: "unanswered", message: message(), retry_after_ms };
  if ((status === 408 || status === 429) && effect !== "write")
    return { kind: "busy", message: message(), retry_after_ms };
  const unjudged = typeof verdict !== "boolean" && writes && status < 300;
  const doubt = "The answer has an unexpected form, and the call may have taken effect. Check before you repeat it.";
  return { kind: "error", message: unjudged ? `${doubt}\n${message()}` : message(), accepted: unjudged || undefined };
}

/** A stray byte in a long text does no harm. */
function isGarbled(text: string): boolean {
  const lost = text.split(/[\0\ufffd]/, text.length / 1000 + 3).length - 1;
  return lost >= Math.floor(text.length / 1000) + 2;
}

function unreadable(effect: Tool["effect"], { headers }: Response): Attempt {
  const type = preview(headers.get("Content-Type") ?? "no Content-Type", 100);
  const what = `answer (${type}) is not readable text: it is binary, or in a charset that it does not name.`;
  return effect === "read"
    ? { kind: "error", message: `The ${what}` }
    : { kind: "done", value: `The call went through, but its ${what}` };
}

async function exchange(
  http: Sending,
  effect: Tool["effect"],
  scope: Scope,
  target: Target,
  init: RequestInit,
): Promise<Attempt> {
  let response: Response | undefined;
  try {
    const { url, headers } = target;
    response = await fetch(url, { ...init, method: http.method, headers, redirect: "manual", cache: "no-store" });
    const { text, truncated } = await readBody(response);
    const attempt = classify(
      http,
      effect,
      scope,
      answerOf(http, response, text, target),
      retryAfterMs(response.headers),
    );
    if (refusesToken(response.status, text)) return await afterUnauthorized(target, attempt);
    if (attempt.kind === "done" && isGarbled(text) && isGarbled(asText(attempt.value)))
      return unreadable(effect, response);
    return truncated && attempt.kind === "done" ? { ...attempt, truncated } : attempt;
  } catch (error) {
    const message = target.redact(messageOf(init.signal?.aborted ? init.signal.reason : error));
    if (effect !== "write" || !response || http.ok !== undefined) return { kind: "unanswered", message };
    // The status line has already said what became of the write.
    const lost = `HTTP ${response.status}, and then the answer broke off (${message})`;
    if (response.ok) return { kind: "done", value: `The call went through: ${lost}.` };
    return { kind: response.status >= 400 && response.status < 500 ? "error" : "unanswered", message: lost };
  }
}

/** Where a template's value is a whole argument, it is sent as the default body would send it, so a long integer is a number. */
function withNumbers(template: Json | undefined, made: Json, sent: JsonObject): Json {
  if (typeof template === "string") {
    const path = /^\$\{\s*args((?:\.\??\w+)*)\s*\}$/.exec(template)?.[1]?.split(/\.\??/).slice(1);
    return (
      path?.reduce<Json | undefined>((value, key) => (isObject(value) ? own(value, key) : undefined), sent) ?? made
    );
  }
  if (Array.isArray(template) && Array.isArray(made) && template.length === made.length)
    return made.map((item, index) => withNumbers(template[index], item, sent));
  if (!isObject(template) || !isObject(made)) return made;
  return Object.fromEntries(
    Object.entries(made).map(([key, item]) => [key, withNumbers(own(template, key), item, sent)]),
  );
}

export async function prepareHttp(
  context: Context,
  http: HttpDefinition & Pick<Sending, "connection">,
  effect: Tool["effect"],
  call: Invocation,
  parameters: JsonObject = {},
): Promise<Result<Send>> {
  const { args } = call;
  const scope = { ...callerScope(context.state), args };
  const isGet = http.method === "GET";
  const unknown = unknownArgument(http, parameters, args);
  if (unknown)
    return fail("missing_field", `The tool's definition reads args.${unknown}, which is not one of its parameters`);
  const query = http.query ? renderRequest(http.query, scope, "fields") : ok(isGet ? leftOver(http, args) : {});
  if (!query.ok) return query;
  const use = Object.values(http.headers ?? {}).some((value) => FORM.test(value)) ? "fields" : "request";
  const content =
    http.body === undefined ? ok(leftOver(http, forSending(parameters, args))) : renderRequest(http.body, scope, use);
  if (!content.ok) return content;
  const exact =
    http.body === undefined || use === "fields"
      ? content.value
      : withNumbers(http.body, content.value, forSending(parameters, args));
  const body = isGet || http.body === null ? undefined : exact;
  return prepareRequest(context, http, effect, call, scope, { query: query.value, body });
}

/** Addresses and signs a request whose query and body are made. */
export async function prepareRequest(
  context: Context,
  http: Sending,
  effect: Tool["effect"],
  { idempotency_key }: Invocation,
  scope: Scope,
  made: { query: Json; body: Json | undefined },
): Promise<Result<Send>> {
  const { task } = context.state;
  const addressed = await resolveTarget(context, http, scope);
  const holder = { tenant: task.tenant, connection: http.connection, user: grantHolder(task) };
  const resolved =
    addressed.ok && http.connection ? await withToken(context.services, addressed.value, holder) : addressed;
  if (!resolved.ok) return resolved;
  const target = resolved.value;
  addFields(target.url.searchParams, made.query, http);
  const body = made.body === undefined ? undefined : encodeBody(made.body, target.headers, http);
  sign(target, { method: http.method, body, task_id: task.id, user: task.user, idempotency_key });
  return ok((signal) => exchange(http, effect, scope, target, { body, signal }));
}

export const httpKind: CatalogKind<"http"> = {
  pin: ({ name, version, contract, body }, { tools }) =>
    void tools.push({ ...contract, name, version, kind: "http", http: body }),
  prepare: (context, { http, connection, effect, parameters }, call) =>
    prepareHttp(context, { ...http, connection }, effect, call, parameters),
  subrequests: (tool) => 1 + tokenSubrequests(tool),
};
