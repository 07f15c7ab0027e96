import { z } from "zod";
import { name } from "../../definitions/schemas/fields.ts";
import { MAX_TEXT_CHARS } from "../../features/memory/store/memory.ts";
import { type Profile, poolProfileSchema, putProfile, readProfile } from "../../features/memory/store/profile.ts";
import type { Owner } from "../../features/memory/store/scope.ts";
import type { Incoming } from "../common/auth.ts";
import { MAX_BODY_BYTES } from "../common/body.ts";
import { conditionHeaders, conditionOf } from "../common/conditions.ts";
import { found, must } from "../common/errors.ts";
import { type Route, route } from "../common/route.ts";
import { parse } from "../common/validate.ts";
import { readTextBody, textBodies } from "./memories-documents.ts";
import { scopeOf } from "./memories-scope.ts";

const profileBody = z.object({ text: z.string().max(MAX_TEXT_CHARS) });

export const readingProfile = { method: "GET", scopes: ["read", "manage"] } as const;
export const savingProfile = {
  method: "PUT",
  scopes: ["manage"],
  accepts: textBodies,
  headers: conditionHeaders,
} as const;

export async function showProfile<Whose extends Owner>(
  { services, caller }: Incoming,
  owner: Whose,
): Promise<Profile & Whose> {
  const what = `profile of this ${"user" in owner ? "user" : "pool"} yet`;
  return found(await readProfile(services.shards, caller.tenant, owner), what);
}

export async function saveProfile<Whose extends Owner>(input: Incoming, owner: Whose): Promise<Profile & Whose> {
  const { text } = parse(profileBody, { text: await readTextBody(input.request, MAX_BODY_BYTES) });
  const condition = conditionOf(input.request);
  const mayReplace = (version: number | null): boolean =>
    condition?.is === "tagged"
      ? condition.tag === String(version)
      : !condition || (condition.is === "absent") === (version === null);
  must(await putProfile(input.services.shards, scopeOf(input, owner), text, input.caller.key_id, mayReplace));
  return showProfile(input, owner);
}

const ofPool = { path: "/v1/pools/{pool}/profile", params: z.object({ pool: name }), response: poolProfileSchema };

export const poolProfileRoutes: Route[] = [
  route({
    ...ofPool,
    ...readingProfile,
    operation: "getPoolProfile",
    summary: "Read a pool's profile",
    handle: (input) => showProfile(input, input.params),
  }),
  route({
    ...ofPool,
    ...savingProfile,
    operation: "putPoolProfile",
    summary: "Save a new version of a pool's profile, unless it is unchanged",
    handle: (input) => saveProfile(input, input.params),
  }),
];
