import {
  type AuthorizationServerMetadata,
  type FetchLike,
  fetchToken,
  type OAuthClientProvider,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { fail, ok, type Result } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import type { Vault } from "../access/vault.ts";
import { exchange } from "./exchange.ts";
import type { Client, Connection, Server, Tokens } from "./grants.ts";

/** A token is renewed this long before its end, or halfway if its life is short. */
const MARGIN_MS = 120_000;
const FEISHU_PATH = /\/auth\/v3\/tenant_access_token\/internal\/?$/;

interface Answer {
  access_token: string;
  refresh_token?: string;
  expires_in?: number;
}

export function metadataOf({
  issuer,
  token_url,
  authorization_url = token_url,
  auth_methods,
}: Server): AuthorizationServerMetadata {
  return {
    issuer: issuer ?? token_url,
    token_endpoint: token_url,
    authorization_endpoint: authorization_url,
    response_types_supported: ["code"],
    token_endpoint_auth_methods_supported: auth_methods,
  };
}

const feishuAnswer = z.object({
  msg: z.string().optional(),
  tenant_access_token: z.string().optional(),
  expire: z.number().optional(),
});

/** Feishu gives an app its token in a form of its own. */
async function askFeishu({ token_url }: Server, client: Client, fetchFn: FetchLike): Promise<Answer> {
  const body = JSON.stringify({ app_id: client.client_id, app_secret: client.client_secret });
  const response = await fetchFn(token_url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  const { msg, tenant_access_token, expire } = feishuAnswer.parse(await response.json());
  if (!tenant_access_token) throw new Error(msg);
  return { access_token: tenant_access_token, expires_in: expire };
}

/** A server that does not say how it takes a client's secret is offered it in the body, and then in a header. */
async function ask(
  server: Server,
  client: Client,
  params: Record<string, string>,
  fetchFn: FetchLike,
): Promise<Answer> {
  const once = (method: string | undefined): Promise<Answer> => {
    const provider = {
      clientMetadata: {},
      clientInformation: () => ({ ...client, token_endpoint_auth_method: method }),
      prepareTokenRequest: () => new URLSearchParams(params),
    } as unknown as OAuthClientProvider;
    return fetchToken(provider, server.token_url, { metadata: metadataOf(server), resource: server.resource, fetchFn });
  };
  if (!client.client_secret || client.token_endpoint_auth_method || server.auth_methods?.length === 1)
    return once(client.token_endpoint_auth_method);
  return once("client_secret_post").catch((error: { code?: string }) => {
    if (!["invalid_client", "invalid_request", "unauthorized_client"].includes(error.code ?? "")) throw error;
    return once("client_secret_basic");
  });
}

function clientOf(vault: Vault, { client_id = "", client_secret }: Connection, server: Server): Result<Client> {
  if (server.client) return ok(server.client);
  const secrets = vault.valuesFor(client_secret ?? null);
  if (!secrets.ok) return secrets;
  const allowed = vault.mayReach(secrets.value, new URL(server.token_url));
  return allowed.ok ? ok({ client_id, client_secret: [...secrets.value.values()][0]?.trim() }) : allowed;
}

/** Asks for tokens under any grant type. See `exchange` for the codes of its failures. */
export async function requestTokens(
  { vault, allowPrivate }: { vault: Vault; allowPrivate: boolean },
  connection: Connection,
  server: Server,
  params: Record<string, string>,
): Promise<Result<Tokens>> {
  const client = clientOf(vault, connection, server);
  if (!client.ok) return client;
  const { host, pathname } = new URL(server.token_url);
  const since = Date.now();
  const answer = await exchange(allowPrivate, (fetchFn) =>
    FEISHU_PATH.test(pathname) ? askFeishu(server, client.value, fetchFn) : ask(server, client.value, params, fetchFn),
  );
  const refused = (code: string, why: string): Result<Tokens> =>
    fail(code, `${host} gave no token for the connection '${connection.name}'. ${why}.`);
  if (!answer.ok) {
    vault.hide(client.value.client_secret, params.refresh_token, params.code, params.code_verifier);
    return refused(answer.problem.code, preview(vault.redact(answer.problem.message), 300));
  }
  const { access_token, refresh_token = params.refresh_token, expires_in = 0 } = answer.value;
  if (!/^[!-~]+$/.test(access_token)) return refused("connection_failed", "Its token cannot stand in a header");
  const life = expires_in * 1000;
  const lifetime =
    life > 0 ? { renew_at: since + life - Math.min(MARGIN_MS, life / 2), expires_at: since + life } : undefined;
  return ok({ access_token, refresh_token, lifetime });
}
