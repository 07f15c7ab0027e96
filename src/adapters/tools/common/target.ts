import { createHmac } from "node:crypto";
import type { Pinned } from "../../../core/journal/pinned.ts";
import type { Scope } from "../../../lib/cel/expression.ts";
import { renderHeaders } from "../../../lib/cel/template.ts";
import { renderUrl } from "../../../lib/cel/url.ts";
import { sha256 } from "../../../lib/hash.ts";
import type { Json } from "../../../lib/json.ts";
import { REDACTED, type Redact } from "../../../lib/redact/index.ts";
import { type Failure, fail, ok, type Result } from "../../../lib/result.ts";
import type { Vault } from "../../access/vault.ts";
import type { AccessToken } from "../../oauth/access-token.ts";
import type { ToolContext } from "./context.ts";

const SIGNATURE_TTL_S = 300;

// The JWT is written out here because `jose` signs through Web Crypto, which adds about 3% to a step in workerd.
const base64Json = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");
const JWT_HEADER = base64Json({ alg: "HS256", typ: "JWT" });

/** Where a request goes, with its secrets filled in. It must never be stored or shown. */
export interface Target {
  url: URL;
  headers: Headers;
  vault: Vault;
  /** Removes secrets from what this target answers. */
  redact: Redact;
  token?: AccessToken;
}

/** The templates of the run's requests to the host that this template names. */
function requestsToHostOf(template: string, definitions: Pinned | null | undefined): Json {
  const hostOf = (url: string): string => /^\w+:\/\/([^/?#:]*)/.exec(url)?.[1]?.toLowerCase() ?? url;
  const requests = [
    ...(definitions?.tools ?? []).flatMap((tool) => [
      tool.kind === "http" ? tool.http : tool.kind === "openapi" ? tool.server : undefined,
      tool.precheck,
    ]),
    ...(definitions?.servers ?? []).map(({ mcp }) => mcp),
  ];
  return requests.flatMap((each) =>
    each && hostOf(each.url) === hostOf(template) ? [each.url, each.headers ?? {}] : [],
  );
}

export async function resolveTarget(
  context: Pick<ToolContext, "vault" | "services"> & Partial<Pick<ToolContext, "state">>,
  { url, headers = {} }: { url: string; headers?: Record<string, string> },
  scope: Scope,
): Promise<Result<Target>> {
  const vault = await context.vault();
  if (!vault.ok) return vault;
  const secrets = vault.value.valuesFor([url, headers]);
  if (!secrets.ok) return secrets;
  const address = renderUrl(url, scope, secrets.value, context.services.settings.allowPrivate);
  const hostname = address.ok ? address.value.hostname : "";
  const redact = vault.value.redactorFor(secrets.value, hostname, () =>
    requestsToHostOf(url, context.state?.definitions),
  );
  const refused = ({ problem }: Failure): Failure => fail(problem.code, redact(problem.message), problem.details);
  if (!address.ok) return refused(address);
  const allowed = vault.value.mayReach(secrets.value, address.value);
  if (!allowed.ok) return refused(allowed);
  const filled = renderHeaders(headers, scope, secrets.value);
  if (!filled.ok) return refused(filled);
  return ok({ url: address.value, headers: new Headers(filled.value), vault: vault.value, redact });
}

export interface Signed {
  method: string;
  body: string | undefined;
  task_id: string;
  user: string | null;
  idempotency_key: string;
}

/** Adds the headers by which a backend knows that the call came from Reins, unchanged, and whether it is a retry. */
export function sign({ url, headers, vault }: Target, { body, ...claims }: Signed): void {
  const iat = Math.floor(Date.now() / 1000);
  const request = { url: url.origin + url.pathname + url.search, body_sha256: sha256(body ?? "") };
  const signed = `${JWT_HEADER}.${base64Json({ ...claims, ...request, iat, exp: iat + SIGNATURE_TTL_S })}`;
  const token = (secret: string): string =>
    `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
  const { tool, previous } = vault.signing;
  headers.set("Idempotency-Key", claims.idempotency_key);
  headers.set("Reins-Signature", token(tool));
  if (previous) headers.set("Reins-Signature-Previous", token(previous.tool));
}

/** A signature holds the URL, and so any secret in it. An echo of one is removed with the secrets. */
export function withoutSignatures(text: string, { headers }: Target): string {
  const tokens = [headers.get("Reins-Signature"), headers.get("Reins-Signature-Previous")];
  return tokens.reduce<string>((result, token) => (token ? result.replaceAll(token, REDACTED) : result), text);
}
