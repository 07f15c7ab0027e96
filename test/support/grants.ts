// A stand-in for an OAuth provider, on a world's backend, that signs everyone in at once. A real one is in test/features/connections.

/** Defines the connection "shop", and gives the agent the tool "orders", which needs its user's grant. */
export async function needGrant(reins, world, connection = {}) {
  const callback = (link) => `${reins.url}/oauth/callback?code=any&state=${new URL(link).searchParams.get("state")}`;
  world.handlers.authorize = ({ url }) => Response.redirect(callback(url));
  world.handlers.token = () => ({ access_token: "the-users-own-token", token_type: "Bearer" });
  await world.api.put("/v1/connections/shop", {
    type: "authorization_code",
    hosts: ["127.0.0.1"],
    authorization_url: world.url("authorize"),
    token_url: world.url("token"),
    client_id: "reins",
    ...connection,
  });
  await world.tool("orders", { connection: "shop", effect: "read", handler: () => "Two orders" });
  await world.api.put("/v1/agents/agent", { ...world.agent, tools: ["orders"] });
  /** The code that the person who follows this link is shown. */
  return async (link) => /<code[^>]*>(\w+)</.exec(await (await fetch(callback(link))).text())[1];
}
