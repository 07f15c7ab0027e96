import { readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { parse } from "yaml";
import type { Api } from "../api.ts";

/** The address that the tools' files give for the backend. */
const PLACEHOLDER = "https://shop.example.com";

/** Saves the example's definitions, pointed at a running backend. `agentFields` replace those in the files. */
export async function loadShop(api: Api, backendUrl: string, agentFields: object = {}): Promise<void> {
  // Tools first: an agent that refers to a missing one is refused.
  for (const [kind, fields] of Object.entries({ tools: {}, agents: agentFields })) {
    const folder = join(import.meta.dirname, kind);
    for (const file of (await readdir(folder)).filter((name) => name.endsWith(".yaml"))) {
      const text = (await readFile(join(folder, file), "utf8")).replaceAll(PLACEHOLDER, backendUrl);
      await api.send("PUT", `/v1/${kind}/${basename(file, ".yaml")}`, { ...parse(text), ...fields });
    }
  }
}
