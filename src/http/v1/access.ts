import { z } from "zod";
import { ADMIN, scopeSchema } from "../../adapters/access/caller.ts";
import { getKey, issueKey, keySchema, listKeys, revokeKey } from "../../adapters/access/keys.ts";
import { readSealing, sealingSchema } from "../../adapters/access/reseal.ts";
import { deleteSecret, listSecrets, putSecret, secretSchema } from "../../adapters/access/secrets.ts";
import { readSigning, rotateSalts, signingSecrets, signingSecretsSchema } from "../../adapters/access/signing.ts";
import { host, text } from "../../definitions/schemas/fields.ts";
import { ApiError, found, must } from "../common/errors.ts";
import { secretReply } from "../common/replies.ts";
import { idempotencyKeyOf, nothing, pageOf, pageQuery, type Route, route } from "../common/route.ts";
import { requireRightToSetSecret } from "./approver-rights.ts";

const tenant = z.string().regex(/^[A-Za-z0-9][\w-]{0,63}$/, "A tenant's name has 1 to 64 letters, digits, '_' or '-'");
const keyId = z.object({ id: z.string() });
const secretName = z.object({
  name: z
    .string()
    .regex(/^[A-Za-z_]\w{0,63}$/, "A secret's name has 1 to 64 letters, digits or '_', and starts with no digit"),
});
const scopes = ["manage"] as const;

export const accessRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/key",
    operation: "getOwnKey",
    summary: "Read the name, tenant and scopes of the key that asks",
    scopes: scopeSchema.options,
    response: keySchema.omit({ created_at: true }),
    handle: async ({ caller }) => ({
      id: caller.key_id,
      name: caller.name,
      tenant: caller.tenant,
      scopes: caller.scopes,
    }),
  }),
  route({
    method: "POST",
    path: "/v1/keys",
    operation: "createKey",
    summary: "Make a key. It is shown this once",
    scopes,
    body: z.strictObject({
      name: text.max(200),
      tenant: tenant.optional(),
      scopes: z.array(scopeSchema).min(1).optional(),
    }),
    response: keySchema.extend({ key: z.string() }),
    handle: async ({ services, caller, body }) => secretReply(must(await issueKey(services.db, caller, body))),
  }),
  route({
    method: "GET",
    path: "/v1/keys",
    operation: "listKeys",
    summary: "List keys. The admin key sees every tenant's",
    scopes,
    query: pageQuery.extend({ tenant: tenant.optional() }),
    response: pageOf(keySchema),
    handle: ({ services, caller, query }) => listKeys(services.db, caller, query),
  }),
  route({
    method: "GET",
    path: "/v1/keys/{id}",
    operation: "getKey",
    summary: "Read a key's name, tenant and scopes",
    scopes,
    params: keyId,
    response: keySchema,
    handle: async ({ services, caller, params }) => found(await getKey(services.db, caller, params.id), "such key"),
  }),
  route({
    method: "DELETE",
    path: "/v1/keys/{id}",
    operation: "deleteKey",
    summary: "Revoke a key and the task tokens that it made",
    scopes,
    params: keyId,
    response: keyId.extend({ deleted: z.literal(true) }),
    handle: async ({ services, caller, params: { id } }) => ({
      id,
      deleted: found(await revokeKey(services.db, caller, id), "such key"),
    }),
  }),
  route({
    method: "PUT",
    path: "/v1/secrets/{name}",
    operation: "putSecret",
    summary: "Store a secret. It cannot be read back",
    scopes,
    params: secretName,
    body: z.strictObject({ value: text.max(8192), hosts: z.array(host).min(1).max(50).nullish() }),
    response: secretSchema,
    async handle(input) {
      const { services, caller, params, body } = input;
      await requireRightToSetSecret(input, params.name);
      return must(await putSecret(services.db, must(services.settings.keys), caller.tenant, { ...params, ...body }));
    },
  }),
  route({
    method: "GET",
    path: "/v1/secrets",
    operation: "listSecrets",
    summary: "List the names of secrets",
    scopes,
    query: pageQuery,
    response: pageOf(secretSchema),
    handle: ({ services, caller, query }) => listSecrets(services.db, caller.tenant, query),
  }),
  route({
    method: "DELETE",
    path: "/v1/secrets/{name}",
    operation: "deleteSecret",
    summary: "Remove a secret",
    scopes,
    params: secretName,
    response: z.object({ name: z.string(), deleted: z.literal(true) }),
    handle: async ({ services, caller, params: { name } }) => ({
      name,
      deleted: found(await deleteSecret(services.db, caller.tenant, name), `secret ${name}`),
    }),
  }),
  route({
    method: "GET",
    path: "/v1/signing-secrets",
    operation: "getSigningSecrets",
    summary: "Read the secrets that sign this tenant's tool calls and webhooks",
    scopes,
    response: signingSecretsSchema,
    handle: async ({ services: { db, settings }, caller }) =>
      secretReply(signingSecrets(must(settings.keys), await readSigning(db, caller.tenant))),
  }),
  route({
    method: "POST",
    path: "/v1/signing-secrets/rotate",
    operation: "rotateSigningSecrets",
    summary: "Make new signing secrets. The old pair signs too, for a day",
    scopes,
    idempotent: true,
    body: nothing,
    response: signingSecretsSchema,
    async handle(incoming) {
      const { services, caller } = incoming;
      const keys = must(services.settings.keys);
      return secretReply(
        signingSecrets(keys, await rotateSalts(services.db, keys, caller.tenant, idempotencyKeyOf(incoming))),
      );
    },
  }),
  route({
    method: "GET",
    path: "/v1/secrets-key",
    operation: "getSealing",
    summary: "Read how far a change of SECRETS_KEY has got. Only for the admin key",
    scopes,
    response: sealingSchema,
    handle({ services, caller }) {
      if (caller !== ADMIN) throw new ApiError("forbidden", "This is about all tenants, so it needs the admin key.");
      return readSealing(services.db, must(services.settings.keys));
    },
  }),
];
