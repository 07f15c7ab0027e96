import { checkUrl } from "../../lib/cel/url.ts";
import type { Detail } from "../../lib/result.ts";
import { type ConnectionDefinition, connectionSchema } from "../schemas/connection.ts";
import type { Link } from "../schemas/reference.ts";
import { complaint, type KindRules } from "./rules.ts";

const URLS = ["authorization_url", "token_url", "redirect_url", "return_url"] as const;
const OWN_PARAM =
  /^(?:grant_type|response_type|response_mode|client_id|client_secret|scope|state|redirect_uri|code_challenge(?:_method)?)$/;
const SECRET_ADVICE = "A definition is not secret. Store it with PUT /v1/secrets/NAME and write ${secrets.NAME} here";

function checkType(body: ConnectionDefinition): Detail[] {
  const need = (why: string, ...fields: (keyof ConnectionDefinition)[]): Detail[] =>
    fields.flatMap((field) => complaint(field, body[field] === undefined && `Required ${why}`));
  if (body.type === "client_credentials")
    return [
      ...need("for client_credentials", "token_url", "client_id", "client_secret"),
      ...URLS.flatMap((field) =>
        complaint(field, field !== "token_url" && body[field] && "Only for authorization_code"),
      ),
    ];
  if (body.authorization_url ?? body.token_url)
    return need("unless all is discovered from an MCP server", "authorization_url", "token_url", "client_id");
  return body.client_secret ? need("with a client_secret", "client_id") : [];
}

export const connectionKind: KindRules<ConnectionDefinition> = {
  schema: connectionSchema,
  check: (body, { allowPrivate }) => [
    ...checkType(body),
    ...URLS.flatMap((field) => complaint(field, body[field] && checkUrl(body[field], allowPrivate))),
    ...complaint(
      "client_secret",
      body.client_secret && !/^\$\{secrets\.\w+\}$/.test(body.client_secret) && SECRET_ADVICE,
    ),
    ...Object.keys(body.params ?? {}).flatMap((key) =>
      complaint(`params.${key}`, OWN_PARAM.test(key) && "Reins sets this parameter itself"),
    ),
  ],
  secretFields: ({ client_secret }) => [{ path: "client_secret", template: client_secret }],
};

/** For a tool or a webhook. */
export function connectionLinks({ connection }: { connection?: string }): Link[] {
  return connection ? [{ kind: "connections", ref: connection, path: "connection" }] : [];
}

export function checkOwnHeader(connection: string | undefined, headers: Record<string, string> = {}): Detail[] {
  const hasOwn = Object.keys(headers).some((header) => header.toLowerCase() === "authorization");
  return complaint("connection", connection && hasOwn && "A connection sets Authorization. Remove that header");
}
