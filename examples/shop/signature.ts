import { createHash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { jwtVerify } from "jose";

export interface Received {
  method: string;
  /** The whole URL, as Reins addressed it. */
  url: string;
  headers: IncomingHttpHeaders;
  body: Uint8Array;
}

export interface Caller {
  task_id: string;
  /** The `user` that the task was created with. The model cannot change it. */
  user: string | null;
  idempotency_key: string;
}

/** Who is calling, or undefined unless Reins signed exactly this request. `secret` is the tenant's `tool` secret. */
export async function verifyCall(
  { method, url, headers, body }: Received,
  secret: string,
): Promise<Caller | undefined> {
  const key = new TextEncoder().encode(secret);
  const expected = {
    method,
    url,
    body_sha256: createHash("sha256").update(body).digest("hex"),
    idempotency_key: headers["idempotency-key"],
  };
  // For a day after a rotation, the second header is signed with the secret that a backend may still hold.
  for (const token of [headers["reins-signature"], headers["reins-signature-previous"]]) {
    if (typeof token !== "string") continue;
    const rules = { algorithms: ["HS256"], requiredClaims: ["exp", "idempotency_key"] };
    const claims = (await jwtVerify<Caller>(token, key, rules).catch(() => undefined))?.payload;
    if (claims && Object.entries(expected).every(([name, value]) => claims[name] === value)) return claims;
  }
  return undefined;
}
