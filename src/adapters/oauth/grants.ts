// A row of `grants` holds a user's tokens, or with no user a connection's own token or its registration with a server.

import type { ConnectionDefinition } from "../../definitions/schemas/connection.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import { digest } from "../../lib/hash.ts";
import { fail, ok, type Result } from "../../lib/result.ts";

export const grantsMigration: Migration = {
  id: "grants-1",
  statements: [
    `CREATE TABLE grants (
      tenant TEXT NOT NULL, user TEXT NOT NULL, connection TEXT NOT NULL, audience TEXT NOT NULL, sealed TEXT NOT NULL,
      created_at INTEGER NOT NULL, leased_until INTEGER NOT NULL DEFAULT 0, is_refused INTEGER NOT NULL DEFAULT 0,
      PRIMARY KEY (tenant, user, connection, audience))`,
  ],
};

export const NO_USER = "";

/** `audience` is the MCP server that the token is for, where its authorisation server was discovered. */
export interface GrantKey {
  tenant: string;
  user: string;
  connection: string;
  audience: string;
}

export interface Client {
  client_id: string;
  client_secret?: string;
  token_endpoint_auth_method?: string;
}

/** An authorisation server, as a connection names it or as it was discovered. */
export interface Server {
  token_url: string;
  authorization_url?: string;
  /** The rest is known only by discovery. */
  issuer?: string;
  /** It says that it names itself in each callback. */
  sends_issuer?: boolean;
  auth_methods?: string[];
  resource?: string;
  /** What it gave Reins at registration. */
  client?: Client;
}

export interface Tokens {
  access_token: string;
  refresh_token?: string;
  /** Absent where the server does not say. */
  lifetime?: { renew_at: number; expires_at: number };
}

/** What is sealed. It counts only under the `terms` and for the `hosts` that it was given for. */
export interface Grant extends Tokens {
  server: Server;
  terms: string;
  hosts: string[];
}

export type Connection = ConnectionDefinition & { name: string };

export function termsOf({ type, authorization_url, token_url, client_id, scopes = [], params }: Connection): string {
  return digest([type, authorization_url, token_url, client_id, scopes.toSorted(), params]);
}

export function purposeOf({ tenant, user, connection, audience }: GrantKey): string[] {
  return ["grant", tenant, user, connection, audience];
}

export function atGrant({ tenant, user, connection, audience }: GrantKey): Statement {
  return sql`tenant = ${tenant} AND user = ${user} AND connection = ${connection} AND audience = ${audience}`;
}

/** Where the client that Reins has registered with a server is kept. */
export function registrationKey({ tenant, connection, audience }: GrantKey): GrantKey {
  return { tenant, user: NO_USER, connection, audience: `client ${audience}` };
}

/** A connection is never pinned: like a secret's, its latest version counts at once. */
export function selectConnection(tenant: string, name: string): Statement {
  return sql`SELECT body FROM heads JOIN definitions USING (tenant, kind, name, version)
    WHERE tenant = ${tenant} AND kind = 'connections' AND name = ${name} AND archived_at IS NULL`;
}

export function connectionIn([row]: { body: string }[], name: string): Result<Connection> {
  return row
    ? ok({ ...(JSON.parse(row.body) as ConnectionDefinition), name })
    : fail("connection_failed", `There is no connection '${name}'. Define it with PUT /v1/connections/${name}.`);
}
