import { z } from "zod";

/** The tool's parameters, as both peers' documentation has them declared. */
export const SCHEMA = z.object({ page: z.int() });

export async function readPage(url: string, args: z.infer<typeof SCHEMA>): Promise<string> {
  const headers = { "content-type": "application/json" };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify(args) })).text();
}
