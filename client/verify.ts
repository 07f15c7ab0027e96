import type { WebhookEvent } from "./types.ts";

/** A request as it arrived, for servers without the `Request` class. */
export interface Received {
  method: string;
  /** The whole URL, as Reins addressed it. Behind a proxy that is the public one. */
  url: string;
  headers: Headers | Record<string, string | string[] | undefined>;
  /** The raw body. One that was parsed and written again no longer matches its signature. */
  body: string | Uint8Array;
}

export interface ToolCaller {
  task_id: string;
  /** The `user` that the task was created with. The model cannot change it. */
  user: string | null;
  idempotency_key: string;
}

type Delivery = Pick<Received, "headers" | "body">;

function headerOf({ headers }: Request | Delivery, name: string): string {
  if (typeof headers.get === "function") return (headers as Headers).get(name) ?? "";
  return String(Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1] ?? "");
}

/** Leaves a Request's body unread. */
async function bytesOf(request: Request | Delivery): Promise<Uint8Array<ArrayBuffer>> {
  if ("clone" in request) return new Uint8Array(await request.clone().arrayBuffer());
  const { body } = request;
  if (typeof body === "string") return new Uint8Array(new TextEncoder().encode(body));
  if (ArrayBuffer.isView(body)) return new Uint8Array(body);
  throw new TypeError("Pass the raw body, as a string or as bytes. A parsed one cannot be verified.");
}

/** An unset secret is a fault in the setup, which would otherwise look like a run of forged requests. */
function requireSecret(secret: string, field: string): void {
  if (!secret) throw new TypeError(`The secret is empty. Pass \`${field}\` from GET /v1/signing-secrets.`);
}

/** The event, or undefined unless Reins signed exactly this delivery within five minutes. */
export async function verifyWebhook<Body = WebhookEvent>(
  request: Request | Delivery,
  secret: string,
): Promise<Body | undefined> {
  requireSecret(secret, "webhook");
  if (!secret.startsWith("whsec_"))
    throw new TypeError("A webhook secret begins with whsec_. Pass `webhook` from GET /v1/signing-secrets.");
  const { Webhook } = await import("standardwebhooks");
  const verifier = new Webhook(secret);
  const text = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true }).decode(await bytesOf(request));
  const names = ["webhook-id", "webhook-timestamp", "webhook-signature"];
  try {
    return verifier.verify(text, Object.fromEntries(names.map((name) => [name, headerOf(request, name)]))) as Body;
  } catch (error) {
    // The body is parsed only after its signature has passed, and a webhook's own `body` may be plain text.
    return error instanceof SyntaxError ? (text as Body) : undefined;
  }
}

/** Who is calling, or undefined unless Reins signed exactly this request. */
export async function verifyToolCall(request: Request | Received, secret: string): Promise<ToolCaller | undefined> {
  requireSecret(secret, "tool");
  const { jwtVerify } = await import("./jose.ts");
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await bytesOf(request)));
  const expected = {
    method: request.method,
    url: request.url,
    body_sha256: Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join(""),
    idempotency_key: headerOf(request, "idempotency-key"),
  };
  const key = new TextEncoder().encode(secret);
  const rules = { algorithms: ["HS256"], requiredClaims: ["exp"] };
  // For a day after a rotation, the second header is signed with the secret that a backend may still hold.
  for (const header of ["reins-signature", "reins-signature-previous"]) {
    const claims = (await jwtVerify<ToolCaller>(headerOf(request, header), key, rules).catch(() => undefined))?.payload;
    if (claims && Object.entries(expected).every(([name, value]) => claims[name] === value))
      return { task_id: claims.task_id, user: claims.user, idempotency_key: claims.idempotency_key };
  }
  return undefined;
}
