import { z } from "zod";
import { sealUserToken } from "../../adapters/access/tokens.ts";
import { catalogOf } from "../../adapters/catalog/pin.ts";
import { resolve } from "../../adapters/catalog/resolve.ts";
import { nameOf } from "../../core/journal/ids.ts";
import { jsonObject, reference, timezone } from "../../definitions/schemas/fields.ts";
import { jsonBytes } from "../../lib/json-bytes.ts";
import { isoTime } from "../../lib/time.ts";
import { must } from "../common/errors.ts";
import { secretReply } from "../common/replies.ts";
import { type Route, route } from "../common/route.ts";
import { userName } from "./memories-scope.ts";

/** The token travels in a header, which servers on the way may limit to 16 KB. */
const MAX_METADATA_BYTES = 6000;

export const userTokenRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/users/{user}/token",
    operation: "createUserToken",
    summary: "Make a token with which a browser can talk to these agents as this user",
    scopes: ["run"],
    params: z.object({ user: userName }),
    body: z.strictObject({
      agents: z
        .array(reference)
        .min(1)
        .max(16)
        .refine((refs) => new Set(refs.map((agent) => nameOf({ agent }))).size === refs.length, "Name each agent once"),
      metadata: jsonObject
        .refine((value) => jsonBytes(value) <= MAX_METADATA_BYTES, "At most 6,000 bytes as JSON")
        .optional(),
      timezone: timezone.optional(),
      ttl_s: z.int().min(1).max(604_800).default(3600),
    }),
    response: z.object({ token: z.string(), expires_at: z.iso.datetime() }),
    async handle({ services, caller: { tenant, key_id }, params: { user }, body: { ttl_s, ...terms } }) {
      const catalog = catalogOf(services.db, tenant, services);
      // A misspelt agent is the host's mistake, and would otherwise be found by a customer.
      const found = await Promise.all(
        terms.agents.map((ref, index) => resolve(catalog, { kind: "agents", ref, path: `agents.${index}` })),
      );
      for (const agent of found) must(agent);
      const expires = (Math.ceil(Date.now() / 1000) + ttl_s) * 1000;
      const token = await sealUserToken(must(services.settings.keys)[0], { tenant, key_id, user, ...terms }, expires);
      return secretReply({ token, expires_at: isoTime(expires) });
    },
  }),
];
