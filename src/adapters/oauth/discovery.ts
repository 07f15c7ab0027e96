// MCP's way to an authorisation server: from the MCP server's 401, through both metadata documents, to a registration.

import {
  checkResourceAllowed,
  discoverOAuthServerInfo,
  extractWWWAuthenticateParams,
  type FetchLike,
  registerClient,
} from "@modelcontextprotocol/client";
import type { Client, Server } from "./grants.ts";

export interface Discovered {
  server: Server;
  /** What the MCP server asks for. */
  scopes: string[];
  register(redirectUrl: string, scope: string | undefined): Promise<Client>;
}

export async function discoverServer(mcpUrl: string, fetchFn: FetchLike): Promise<Discovered> {
  const challenge = extractWWWAuthenticateParams(
    await fetchFn(mcpUrl, {
      method: "POST",
      headers: { "Content-Type": "application/json", Accept: "application/json, text/event-stream" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
    }),
  );
  const found = await discoverOAuthServerInfo(mcpUrl, { resourceMetadataUrl: challenge.resourceMetadataUrl, fetchFn });
  const { authorizationServerMetadata: metadata, resourceMetadata } = found;
  if (!metadata) throw new Error("It names no authorisation server. Give the connection its addresses");
  if (!metadata.code_challenge_methods_supported?.includes("S256"))
    throw new Error("Its authorisation server does not say that it supports PKCE");
  const resource = resourceMetadata?.resource ?? mcpUrl;
  // Else it could have a user's token for another server sent to itself.
  if (!checkResourceAllowed({ requestedResource: mcpUrl, configuredResource: resource }))
    throw new Error("Its metadata is about another server");
  const wanted = challenge.scope?.split(" ") ?? resourceMetadata?.scopes_supported ?? [];
  const renewal = wanted.length > 0 && metadata.scopes_supported?.includes("offline_access") ? ["offline_access"] : [];
  return {
    server: {
      issuer: metadata.issuer,
      token_url: metadata.token_endpoint,
      authorization_url: metadata.authorization_endpoint,
      sends_issuer: (metadata as Record<string, unknown>).authorization_response_iss_parameter_supported === true,
      auth_methods: metadata.token_endpoint_auth_methods_supported,
      resource,
    },
    scopes: [...new Set([...wanted, ...renewal])],
    async register(redirectUrl, scope) {
      if (!metadata.registration_endpoint)
        throw new Error("Its authorisation server registers no clients. Give the connection a client_id");
      const methods = metadata.token_endpoint_auth_methods_supported ?? [];
      const clientMetadata = {
        client_name: "Reins",
        redirect_uris: [redirectUrl],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
        token_endpoint_auth_method: ["none", "client_secret_post"].find((each) => methods.includes(each)),
        scope,
      };
      const { client_id, client_secret, token_endpoint_auth_method } = await registerClient(metadata.issuer, {
        metadata,
        clientMetadata,
        fetchFn,
      });
      return { client_id, client_secret, token_endpoint_auth_method };
    },
  };
}
