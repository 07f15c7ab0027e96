import { hostMatches } from "../../lib/cel/url.ts";
import { sql } from "../../lib/db/database.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { seal, unsealJson } from "../access/seal.ts";
import type { Vault } from "../access/vault.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { EXCHANGE_MS } from "./exchange.ts";
import {
  atGrant,
  type Connection,
  connectionIn,
  type Grant,
  type GrantKey,
  NO_USER,
  purposeOf,
  registrationKey,
  selectConnection,
  termsOf,
} from "./grants.ts";

/** The most subrequests that getting a token adds to a call. */
export const TOKEN_SUBREQUESTS = 6;
/** The waits between looks at a renewal that another call is making. */
const WAITS_MS = [200, 500, 1300];
const LEASE_MS = 2 * EXCHANGE_MS;
/** Failures of a renewal that a new grant would not mend. */
const DEPLOYMENT_FAULTS = ["invalid_client", "connection_failed", "secret_unavailable"];

export interface TokenRequest {
  tenant: string;
  connection: string;
  url: URL;
  /** Whose grant may be used, or why nobody's may. */
  user: Result<string>;
  /** The address of the MCP server that is called, from which an authorisation server may be discovered. */
  resource?: string;
}

export interface AccessToken {
  value: string;
  /** It is of a user's own grant. */
  isUsers: boolean;
  /** Call it when the token got a 401. True if another may do better. */
  refused(): Promise<boolean>;
}

interface Row extends Pick<GrantKey, "user" | "audience"> {
  sealed: string;
  is_refused: number;
}

interface Held {
  services: Deployment;
  vault: Vault;
  connection: Connection;
  key: GrantKey;
  row: Row | undefined;
  grant: Grant | undefined;
}

const needsGrant = ({ connection }: Held): Result<never> =>
  fail("authorization_needed", `The user has not connected '${connection.name}'.`);

async function read(services: Deployment, vault: Vault, request: TokenRequest): Promise<Result<Held>> {
  const { tenant, connection: name, url, user, resource } = request;
  const [definitions, rows] = await services.db.batch<[{ body: string }, Row]>([
    selectConnection(tenant, name),
    sql`SELECT user, audience, sealed, is_refused FROM grants WHERE tenant = ${tenant}
      AND user IN (${NO_USER}, ${user.ok ? user.value : NO_USER}) AND connection = ${name} AND audience IN ('', ${resource ?? ""})`,
  ]);
  const found = connectionIn(definitions, name);
  if (!found.ok) return found;
  const connection = found.value;
  if (!hostMatches(url.hostname, connection.hosts))
    return fail(
      "connection_failed",
      `The connection '${name}' may be used only with ${connection.hosts.join(", ")}, not with ${url.hostname}. Change its hosts or the URL.`,
    );
  if (!connection.token_url && resource === undefined)
    return fail(
      "connection_failed",
      `The connection '${name}' has no token_url, and only an MCP server whose URL holds no secret can be asked for one.`,
    );
  const holder = connection.type === "client_credentials" ? ok(NO_USER) : user;
  if (!holder.ok) return holder;
  const key = { tenant, user: holder.value, connection: name, audience: connection.token_url ? "" : (resource ?? "") };
  const row = rows.find((each) => each.user === key.user && each.audience === key.audience);
  const opened = row && unsealJson<Grant>(vault.keys, purposeOf(key), row.sealed);
  const grant = opened?.terms === termsOf(connection) && hostMatches(url.hostname, opened.hosts) ? opened : undefined;
  return ok({ services, vault, connection, key, row, grant });
}

function handOut({ services, vault, key }: Held, grant: Grant, sealed: string, isNew: boolean): Result<AccessToken> {
  vault.hide(grant.access_token, grant.refresh_token);
  return ok({
    value: grant.access_token,
    isUsers: key.user !== NO_USER,
    async refused() {
      // A new token that is refused is not too old, and the API has another reason.
      if (!isNew)
        await services.db.idempotentBatch([
          sql`UPDATE grants SET is_refused = 1 WHERE ${atGrant(key)} AND sealed = ${sealed}`,
        ]);
      return !isNew;
    },
  });
}

/** A refresh token may work only once, so one call at a time renews, in all tasks. Gives the lease, or nothing if another has it. */
async function takeLease({ services, key, row }: Held): Promise<number | undefined> {
  const now = Date.now();
  const { tenant, user, connection, audience } = key;
  const taken = await services.db.first<{ leased_until: number }>(
    row
      ? sql`UPDATE grants SET leased_until = ${now + LEASE_MS}
          WHERE ${atGrant(key)} AND sealed = ${row.sealed} AND leased_until <= ${now} RETURNING leased_until`
      : sql`INSERT OR IGNORE INTO grants VALUES (${tenant}, ${user}, ${connection}, ${audience}, '', ${now}, ${now + LEASE_MS}, 0)
          RETURNING leased_until`,
  );
  return taken?.leased_until;
}

async function renew(held: Held, lease: number): Promise<Result<AccessToken>> {
  const { services, vault, connection, key, grant } = held;
  const { requestTokens } = await import("./token-request.ts");
  const own = key.user === NO_USER ? undefined : grant;
  const server = own?.server ?? { token_url: connection.token_url ?? "" };
  const scope = connection.scopes?.join(" ");
  const params: Record<string, string> = own
    ? { grant_type: "refresh_token", refresh_token: own.refresh_token ?? "" }
    : { ...connection.params, grant_type: "client_credentials", ...(scope && { scope }) };
  const tokens = await requestTokens(
    { vault, allowPrivate: services.settings.allowPrivate },
    connection,
    server,
    params,
  );
  // A grant that was erased or given anew meanwhile has no such lease, and stays as it is.
  const leased = sql`${atGrant(key)} AND leased_until = ${lease}`;
  if (tokens.ok) {
    const renewed = { ...tokens.value, server, terms: termsOf(connection), hosts: own?.hosts ?? connection.hosts };
    const sealed = seal(vault.keys, purposeOf(key), JSON.stringify(renewed));
    await services.db.idempotentBatch([
      sql`UPDATE grants SET sealed = ${sealed}, leased_until = 0, is_refused = 0 WHERE ${leased}`,
    ]);
    return handOut(held, renewed, sealed, true);
  }
  const { code, message } = tokens.problem;
  const isUnregistered = code === "invalid_client" && server.client !== undefined;
  const isRevoked =
    own !== undefined && (isUnregistered || /^(?:invalid_grant|(?:bad|invalid)_(?:refresh_)?token)$/.test(code));
  await services.db.idempotentBatch([
    isRevoked ? sql`DELETE FROM grants WHERE ${leased}` : sql`UPDATE grants SET leased_until = 0 WHERE ${leased}`,
    ...(isUnregistered ? [sql`DELETE FROM grants WHERE ${atGrant(registrationKey(key))}`] : []),
  ]);
  if (code === "connection_busy" || code === "temporarily_unavailable") return fail("connection_busy", message);
  // Providers have codes of their own for a dead refresh token. The grant stays, in case it is not, but a new one is the user's only way on.
  return isRevoked || (own && !DEPLOYMENT_FAULTS.includes(code))
    ? needsGrant(held)
    : fail("connection_failed", message);
}

/**
 * A token that may go to this URL now, renewed if need be. It fails with `authorization_needed` if the user must give a
 * grant, and with `connection_busy` if a later try may work.
 */
export async function accessToken(
  services: Deployment,
  vault: Vault,
  request: TokenRequest,
): Promise<Result<AccessToken>> {
  for (const wait of [...WAITS_MS, null]) {
    const found = await read(services, vault, request);
    if (!found.ok) return found;
    const held = found.value;
    const { key, row, grant } = held;
    const until = (time: "renew_at" | "expires_at"): Result<AccessToken> | undefined =>
      grant && row && !row.is_refused && Date.now() < (grant.lifetime?.[time] ?? Number.POSITIVE_INFINITY)
        ? handOut(held, grant, row.sealed, false)
        : undefined;
    const fresh = until("renew_at");
    if (fresh) return fresh;
    if (key.user !== NO_USER && !grant?.refresh_token) return until("expires_at") ?? needsGrant(held);
    const lease = await takeLease(held);
    const renewed = lease === undefined ? undefined : await renew(held, lease);
    if (renewed && (renewed.ok || renewed.problem.code !== "connection_busy")) return renewed;
    const answer = until("expires_at") ?? renewed;
    if (answer) return answer;
    if (wait !== null) await scheduler.wait(wait);
  }
  return fail("connection_busy", `The token of the connection '${request.connection}' is being renewed.`);
}
