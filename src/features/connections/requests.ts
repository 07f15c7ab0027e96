// A user's grant comes in three steps: a link, its callback, and a confirmation. A link may be forwarded, so the callback
// gives a code to the browser that came back, and the grant counts only when that code is shown by the user who was asked.

import { seal, unsealJson } from "../../adapters/access/seal.ts";
import { Vault } from "../../adapters/access/vault.ts";
import { exchange } from "../../adapters/oauth/exchange.ts";
import {
  atGrant,
  type Client,
  type Connection,
  connectionIn,
  type Grant,
  type GrantKey,
  purposeOf,
  registrationKey,
  type Server,
  selectConnection,
  termsOf,
} from "../../adapters/oauth/grants.ts";
import { grantCodeIn } from "../../definitions/api/chat.ts";
import { checkUrl, hostMatches } from "../../lib/cel/url.ts";
import { type Database, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { digest } from "../../lib/hash.ts";
import { randomHex } from "../../lib/random.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import { isoTime } from "../../lib/time.ts";
import type { Services } from "../../runtime/ports/services.ts";

export const grantRequestsMigration: Migration = {
  id: "grant-requests-1",
  statements: [
    `CREATE TABLE grant_requests (
      tenant TEXT NOT NULL, user TEXT NOT NULL, connection TEXT NOT NULL, audience TEXT NOT NULL, task_id TEXT NOT NULL,
      stage TEXT NOT NULL, proof TEXT NOT NULL UNIQUE, sealed TEXT NOT NULL, expires_at INTEGER NOT NULL,
      PRIMARY KEY (tenant, user, connection, audience))`,
  ],
};

/** For a link, and again for its code. */
const LIFE_MS = 15 * 60_000;

/** `proof` is the digest of the link's state, and from the stage `granted` on that of the code. */
type Row = GrantKey & { task_id: string; sealed: string };

/** What the callback needs of the link. */
interface Begun extends Pick<Grant, "server" | "terms" | "hosts"> {
  verifier: string;
  redirect_url: string;
}

async function readConnection(db: Database, tenant: string, name: string): Promise<Result<Connection>> {
  return connectionIn(await db.all<{ body: string }>(selectConnection(tenant, name)), name);
}

/** Registers once for each MCP server, and again if the server's issuer, the scopes or Reins' own address have changed. */
async function discovered(
  { db, settings }: Services,
  vault: Vault,
  { client_id, scopes, name }: Connection,
  key: GrantKey,
  redirectUrl: string,
): Promise<Result<{ server: Server; scopes: string[] }>> {
  const { discoverServer } = await import("../../adapters/oauth/discovery.ts");
  const place = registrationKey(key);
  const row = await db.first<Row>(sql`SELECT sealed FROM grants WHERE ${atGrant(place)}`);
  const earlier = row && unsealJson<{ terms: string; client: Client }>(vault.keys, purposeOf(place), row.sealed);
  const found = await exchange(settings.allowPrivate, async (fetchFn) => {
    const { server, register, scopes: asked } = await discoverServer(key.audience, fetchFn);
    const wanted = scopes ?? asked;
    const terms = digest([server.issuer, server.token_url, redirectUrl, wanted]);
    const known = earlier?.terms === terms ? earlier.client : undefined;
    const added = client_id || known ? undefined : await register(redirectUrl, wanted.join(" ") || undefined);
    return {
      server: { ...server, client: client_id ? undefined : (known ?? added) },
      scopes: wanted,
      added: added && { terms, client: added },
    };
  });
  if (!found.ok)
    return fail(
      "connection_failed",
      `The MCP server gave no way to connect '${name}'. ${preview(vault.redact(found.problem.message), 300)}.`,
    );
  if (found.value.added) {
    const sealed = seal(vault.keys, purposeOf(place), JSON.stringify(found.value.added));
    await db.all(
      sql`INSERT OR REPLACE INTO grants VALUES (${place.tenant}, ${place.user}, ${name}, ${place.audience}, ${sealed}, ${Date.now()}, 0, 0)`,
    );
  }
  return found;
}

export interface Wanted {
  tenant: string;
  user: string;
  task_id: string;
  connection: string;
  resource?: string;
  /** The callback's address, as the caller reached Reins. */
  callback: URL;
}

/** A link to the provider's page. It takes the place of this user's earlier one. */
export async function makeLink(
  services: Services,
  wanted: Wanted,
): Promise<Result<{ url: string; expires_at: string }>> {
  const { db, settings } = services;
  const { tenant, user, task_id, resource, callback } = wanted;
  if (!settings.keys.ok) return settings.keys;
  const [found, vault] = await Promise.all([
    readConnection(db, tenant, wanted.connection),
    Vault.open(db, settings.keys.value, tenant),
  ]);
  if (!found.ok) return found;
  const connection = found.value;
  const { name, type, hosts, token_url, authorization_url, redirect_url = callback.href } = connection;
  if (type !== "authorization_code" || (!token_url && !(resource && hostMatches(new URL(resource).hostname, hosts))))
    return fail(
      "conflict",
      `The connection '${name}' has changed since the grant was asked for. Answer the item to try again.`,
    );
  if (new URL(redirect_url).hostname.endsWith(".invalid"))
    return fail(
      "invalid_request",
      `In process, Reins does not know its public address. Give the connection '${name}' a redirect_url.`,
    );
  const key = { tenant, user, connection: name, audience: token_url ? "" : (resource ?? "") };
  const where = token_url
    ? ok({ server: { token_url, authorization_url } as Server, scopes: connection.scopes ?? [] })
    : await discovered(services, vault, connection, key, redirect_url);
  if (!where.ok) return where;
  const { server, scopes } = where.value;
  const complaint = checkUrl(server.authorization_url ?? "", settings.allowPrivate);
  if (complaint) return fail("connection_failed", complaint);

  const [{ startAuthorization }, { metadataOf }] = await Promise.all([
    import("@modelcontextprotocol/client"),
    import("../../adapters/oauth/token-request.ts"),
  ]);
  const state = randomHex(24);
  const { authorizationUrl, codeVerifier } = await startAuthorization(server.token_url, {
    metadata: metadataOf(server),
    clientInformation: { client_id: server.client?.client_id ?? connection.client_id ?? "" },
    redirectUrl: redirect_url,
    scope: scopes.join(" "),
    state,
    resource: server.resource,
  });
  for (const [param, value] of Object.entries(connection.params ?? {})) authorizationUrl.searchParams.set(param, value);
  const begun: Begun = { server, terms: termsOf(connection), hosts, verifier: codeVerifier, redirect_url };
  const expires = Date.now() + LIFE_MS;
  await db.idempotentBatch([
    sql`INSERT OR REPLACE INTO grant_requests VALUES (${tenant}, ${user}, ${name}, ${key.audience}, ${task_id}, 'linked',
      ${digest(state)}, ${seal(vault.keys, purposeOf(key), JSON.stringify(begun))}, ${expires})`,
  ]);
  return ok({ url: authorizationUrl.href, expires_at: isoTime(expires) });
}

/** Takes what the provider has sent the browser back with. It fails with `not_found`, `declined`, or as a connection does. */
export async function takeCallback(
  { db, settings }: Services,
  query: URLSearchParams,
): Promise<Result<{ code: string; return_url?: string }>> {
  const unknown = fail("not_found", "The link has been used, replaced or has expired.");
  if (!settings.keys.ok) return settings.keys;
  const proof = digest(query.get("state") ?? "");
  const row = await db.first<Row>(sql`UPDATE grant_requests SET stage = 'returned'
    WHERE proof = ${proof} AND stage = 'linked' AND expires_at > ${Date.now()} RETURNING *`);
  const begun = row && unsealJson<Begun>(settings.keys.value, purposeOf(row), row.sealed);
  if (!row || !begun) return unknown;
  const { server, terms, hosts, verifier, redirect_url } = begun;
  const [given, issuer, error] = ["code", "iss", "error"].map((name) => query.get(name));
  // Else one server could have the code of another sent to itself.
  if (server.issuer && (issuer === null ? server.sends_issuer : issuer !== server.issuer))
    return fail("connection_failed", "The callback is not from the server that the link was for.");
  if (error === "access_denied") return fail("declined", "The user declined.");
  if (!given)
    return fail(
      "connection_failed",
      `The provider gave no code for '${row.connection}': ${preview(JSON.stringify(error), 100)}.`,
    );

  const [connection, vault] = await Promise.all([
    readConnection(db, row.tenant, row.connection),
    Vault.open(db, settings.keys.value, row.tenant),
  ]);
  if (!connection.ok || termsOf(connection.value) !== terms) return unknown;
  const { requestTokens } = await import("../../adapters/oauth/token-request.ts");
  const params = { grant_type: "authorization_code", code: given, code_verifier: verifier, redirect_uri: redirect_url };
  const tokens = await requestTokens({ vault, allowPrivate: settings.allowPrivate }, connection.value, server, params);
  if (!tokens.ok) {
    if (server.client && tokens.problem.code === "invalid_client")
      await db.all(sql`DELETE FROM grants WHERE ${atGrant(registrationKey(row))}`);
    return tokens;
  }
  // The letter lets a chat tell it from an order's number.
  const code = `g${randomHex(10)}`;
  const grant: Grant = { ...tokens.value, server, terms, hosts };
  const kept = await db.first(sql`UPDATE grant_requests SET stage = 'granted', proof = ${digest(code)},
    sealed = ${seal(vault.keys, purposeOf(row), JSON.stringify(grant))}, expires_at = ${Date.now() + LIFE_MS} WHERE proof = ${proof} RETURNING 1`);
  return kept ? ok({ code, return_url: connection.value.return_url }) : unknown;
}

/** A code that another user shows has been forwarded, and is void from then on. */
export async function confirmGrant(
  db: Database,
  tenant: string,
  user: string,
  code: string,
): Promise<Result<Pick<Row, "connection" | "task_id">>> {
  const now = Date.now();
  const granted = sql`proof = ${digest(grantCodeIn(code) ?? grantCodeIn(code.replace(/[\s-]/g, "")) ?? "")} AND tenant = ${tenant} AND stage = 'granted' AND expires_at > ${now}`;
  const [, [row]] = await db.batch<[never, Row]>([
    sql`INSERT OR REPLACE INTO grants SELECT tenant, user, connection, audience, sealed, ${now}, 0, 0 FROM grant_requests WHERE ${granted} AND user = ${user}`,
    sql`DELETE FROM grant_requests WHERE ${granted} RETURNING user, connection, task_id`,
  ]);
  if (!row) return fail("invalid_request", "This code is wrong, has been used or has expired. Please connect again.");
  if (row.user !== user)
    return fail("forbidden", "That link was made for another user, so nothing has been connected.");
  return ok({ connection: row.connection, task_id: row.task_id });
}
