import { Vault } from "../../adapters/access/vault.ts";
import { readLive } from "../../features/webhooks/definitions.ts";
import { deliveryId, logInbound, logRejected, readDelivery } from "../../features/webhooks/deliveries.ts";
import { fire } from "../../features/webhooks/fire.ts";
import { fieldsOf, type Received, SCHEMES } from "../../features/webhooks/schemes.ts";
import { sha256 } from "../../lib/hash.ts";
import { asText, type Json, type JsonObject } from "../../lib/json.ts";
import { fail } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { MAX_BODY_BYTES, readBytes } from "../common/body.ts";
import { ApiError, must } from "../common/errors.ts";
import { parseBody, parseText } from "./body.ts";

/** A template could carry these into a task's journal. */
const CREDENTIAL = /^(?:authorization|proxy-authorization|cookie|cf-access-.*|.*signature.*|.*hmac.*)$/;

/** The body's fields whatever its Content-Type says, since no scheme signs that header. */
function signedFields({ bytes }: Received): JsonObject {
  try {
    return fieldsOf(parseText(bytes, "application/x-www-form-urlencoded"));
  } catch {
    return {};
  }
}

/** Slack's events are far smaller, and a stranger's large body is not parsed. */
const MAX_GUESSED_BYTES = 100_000;

/** Slack waits only 3 seconds, so its event is looked up in the log beside the trigger, under the id that it is likely to get. */
function likelyId(tenant: string, name: string, received: Received): string | null {
  const isFromSlack = received.headers.has("X-Slack-Signature") && received.bytes.length <= MAX_GUESSED_BYTES;
  const key = isFromSlack && signedFields(received).event_id;
  return key ? deliveryId(tenant, "inbound", name, asText(key)) : null;
}

/** `POST /hooks/{tenant}/{name}`. The sender proves itself by the trigger's scheme, and needs no key. */
export async function receiveHook(
  services: Services,
  request: Request,
  tenant: string,
  name: string,
  afterReply: (work: Promise<void>) => void,
): Promise<Response> {
  const { db, env, settings } = services;
  const received: Received = { headers: request.headers, bytes: await readBytes(request, MAX_BODY_BYTES) };
  const keys = must(settings.keys);
  const guess = likelyId(tenant, name, received);
  const [[trigger], vault, logged] = await Promise.all([
    readLive(db, tenant, "triggers", name),
    Vault.open(db, keys, tenant),
    guess ? readDelivery(db, tenant, guess).then((row) => ({ id: guess, row })) : undefined,
  ]);
  if (!trigger?.verify)
    throw new ApiError("not_found", `This tenant has no trigger '${preview(name, 128)}' that receives requests.`);
  const { verify } = trigger;
  const scheme = SCHEMES[verify.scheme];
  if (scheme.isProbe?.(received)) return new Response(null);

  const secrets = vault.valuesFor(verify.secret);
  if (!secrets.ok) {
    await db.all(logRejected(tenant, name, secrets.problem.message));
    throw new ApiError("missing_setting", "The trigger's secret cannot be read. GET /v1/deliveries says why.");
  }
  const [secret = ""] = secrets.value.values();
  const refusal = secret.trim() ? scheme.refusal(received, secret.trim(), verify) : "The trigger's secret is blank.";
  if (refusal) {
    await db.all(logRejected(tenant, name, refusal));
    throw new ApiError("unauthorized", refusal);
  }
  // Counted only now, so that a stranger cannot use up the sender's allowance.
  if ((await env.RATE_LIMITER?.limit({ key: `hooks/${tenant}/${name}` }))?.success === false) {
    const message = "This trigger is over its limit of 6,000 deliveries a minute.";
    await db.all(logRejected(tenant, name, message));
    throw new ApiError("rate_limited", message, { headers: { "Retry-After": "60" } });
  }

  let body: Json;
  try {
    const opened = scheme.open?.(received, secret.trim());
    if (scheme.open && !opened)
      throw new ApiError("invalid_request", "The body is not encrypted with the trigger's secret.");
    body = opened ?? (await parseBody(received.bytes, request.headers.get("Content-Type") ?? ""));
  } catch (error) {
    if (error instanceof ApiError) await db.all(logRejected(tenant, name, error.message));
    throw error;
  }
  const key =
    scheme.deliveryId?.(received, scheme.open ? fieldsOf(body) : signedFields(received)) || sha256(received.bytes);
  const handshake = scheme.handshake?.(received, fieldsOf(body));
  if (handshake) {
    const id = deliveryId(tenant, "handshake", name, key);
    await db.all(logInbound({ id, tenant, name, direction: "inbound", status: "skipped" }));
    return Response.json(handshake);
  }
  const headers = Object.fromEntries(
    [...request.headers].filter(([header]) => !CREDENTIAL.test(header) && header !== verify.header?.toLowerCase()),
  );
  // A delivery that is in the log under its former id keeps it, so that a redelivery and a retry from the log are copies.
  const formerId = scheme.formerId?.(received);
  const former = formerId && (await readDelivery(db, tenant, deliveryId(tenant, "inbound", name, formerId)));
  const occasion = { key: former && former.status !== "skipped" ? formerId : key, scope: { body, headers } };
  const firing = fire(services, trigger, occasion, { logged });
  if (trigger.settle && scheme.answer) {
    const outcome = firing.catch(() => fail("storage_unavailable", "The decision was not confirmed."));
    afterReply(outcome.then((each) => scheme.answer?.(fieldsOf(body), each, settings.allowPrivate)));
  }
  const { task_id, refused } = must(await firing);
  if (scheme.wantsNoBody?.(fieldsOf(body))) return new Response(null);
  return Response.json(task_id ? { task_id } : { skipped: true, reason: refused });
}
