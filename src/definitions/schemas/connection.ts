import { z } from "zod";
import { host, name, text } from "./fields.ts";

export const connectionName = name.meta({ description: "The connection whose OAuth token goes with each request" });

const url = text.max(2048);

export const connectionSchema = z.strictObject({
  description: text.max(1024).optional(),
  type: z.enum(["client_credentials", "authorization_code"]).meta({
    description: "client_credentials: one token for all tasks. authorization_code: each user's own grant",
  }),
  hosts: z.array(host).min(1).max(50).meta({ description: "A token goes only to these" }),
  authorization_url: url.optional(),
  token_url: url.optional().meta({ description: "Without it, the addresses are discovered from the MCP server" }),
  client_id: text.max(1024).optional(),
  client_secret: text.max(100).optional().meta({ description: "A ${secrets.NAME}" }),
  scopes: z
    .array(z.string().regex(/^[!#-[\]-~]{1,256}$/, "One scope in each item, with no space"))
    .max(100)
    .optional(),
  params: z
    .record(z.string().max(100), z.string().max(2048))
    .optional()
    .meta({ description: "More parameters for the first request, such as audience or access_type" }),
  redirect_url: url
    .optional()
    .meta({ description: "The public address of /oauth/callback, if links are asked for under another" }),
  return_url: url
    .optional()
    .meta({ description: "Your page that confirms a grant. Without it, the user is shown a code to paste" }),
});
export type ConnectionDefinition = z.infer<typeof connectionSchema>;
