// A real authorisation server on loopback. Only its sign-in page is a stand-in: whoever has the cookie `who` signs in and agrees.
import Provider from "oidc-provider";
import { serve } from "../../../testing/stand-in/loopback.ts";

export const CLIENT_SECRET = "the-clients-own-secret-0123456789";

export async function startAuthorizationServer(callback) {
  const server = { grants: [], registrations: 0, isDown: false, delayMs: 0 };
  let [provider, handle] = [];
  const running = await serve(async (incoming, outgoing) => {
    if (incoming.url === "/token") {
      if (server.isDown) return void outgoing.writeHead(503).end();
      await new Promise((resolve) => setTimeout(resolve, server.delayMs));
    }
    if (!incoming.url.startsWith("/interaction/")) return handle(incoming, outgoing);
    const accountId = /who=(\w+)/.exec(incoming.headers.cookie)?.[1];
    if (!accountId) return provider.interactionFinished(incoming, outgoing, { error: "access_denied" });
    const { params } = await provider.interactionDetails(incoming, outgoing);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    if (params.resource) grant.addResourceScope(params.resource, params.scope);
    await provider.interactionFinished(incoming, outgoing, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  provider = new Provider(running.url, {
    clients: [
      {
        client_id: "reins",
        client_secret: CLIENT_SECRET,
        grant_types: ["authorization_code", "refresh_token", "client_credentials"],
        redirect_uris: [callback],
      },
    ],
    scopes: ["openid", "offline_access", "orders"],
    pkce: { required: () => true },
    rotateRefreshToken: true,
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: Object.fromEntries(
      ["AccessToken", "ClientCredentials", "RefreshToken", "IdToken", "Interaction", "Session", "Grant"].map((kind) => [
        kind,
        3600,
      ]),
    ),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ scope: "orders", audience }) },
    },
  });
  handle = provider.callback();
  provider.on("grant.success", ({ oidc, body }) => server.grants.push({ type: oidc.params.grant_type, ...body }));
  provider.on("registration_create.success", () => server.registrations++);
  const find = async (header) => {
    const token = header?.replace("Bearer ", "") ?? "";
    return (await provider.AccessToken.find(token)) ?? provider.ClientCredentials.find(token);
  };
  return Object.assign(server, running, {
    /** The token of a request, if it is valid. */
    find,
    expire: async (header) => (await find(header)).destroy(),
    revoke: async (header) => {
      const token = await find(header);
      await Promise.all([token.destroy(), provider.RefreshToken.revokeByGrantId(token.grantId)]);
    },
    /** Follows a link as that person's browser would, and gives the address that it is sent back to. */
    async visit(link, who) {
      const cookies = new Map(who ? [["who", who]] : []);
      let url = new URL(link);
      while (url.origin === running.url) {
        const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
        const response = await fetch(url, { redirect: "manual", headers: { cookie } });
        for (const set of response.headers.getSetCookie()) cookies.set(...set.split(";")[0].split("="));
        if (!response.headers.has("location")) throw new Error(await response.text());
        url = new URL(response.headers.get("location"), url);
      }
      return url;
    },
  });
}
