import { checkRule } from "../../lib/cel/expression.ts";
import { checkTemplate } from "../../lib/cel/template.ts";
import { checkUrlTemplate } from "../../lib/cel/url.ts";
import { type WebhookDefinition, webhookSchema } from "../schemas/webhook.ts";
import { checkOwnHeader, connectionLinks } from "./connection.ts";
import { complaint, type KindRules } from "./rules.ts";

const variables = ["task", "alert", "event"];
const OWN_HEADER = /^(?:webhook-(?:id|timestamp|signature)|host|content-length|transfer-encoding)$/i;

export const webhookKind: KindRules<WebhookDefinition> = {
  schema: webhookSchema,
  check: ({ url, when, ok, headers = {}, body = null, connection }, { allowPrivate }) => [
    ...checkUrlTemplate(url, "url", { variables, allowPrivate }),
    ...complaint("when", when && checkRule(when, variables)),
    ...complaint("ok", ok && checkRule(ok, ["response"])),
    ...checkTemplate(headers, "headers", { variables, secrets: true }),
    ...Object.keys(headers).flatMap((header) =>
      complaint(`headers.${header}`, OWN_HEADER.test(header) && "Reins sets this header itself"),
    ),
    ...checkTemplate(body, "body", { variables, secrets: false }),
    ...checkOwnHeader(connection, headers),
  ],
  links: connectionLinks,
  secretFields: ({ url, headers }) => [
    { path: "url", template: url },
    { path: "headers", template: headers },
  ],
};
