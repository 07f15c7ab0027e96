import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Api } from "../harness/api.ts";
import { loadInvoices, loadShop } from "../harness/shop/load.ts";
import { loadTeams } from "../harness/teams/load.ts";
import { ROOT } from "../harness/wrangler.ts";

/** All that `npm start` loads. `agentFields` replace those in the files. */
export async function loadExamples(api: Api, shopUrl: string, agentFields: object): Promise<void> {
  await loadShop(api, shopUrl, agentFields);
  const dataset = await readFile(join(ROOT, "examples/shop/evals/support.yaml"), "utf8");
  await api.fetch("PUT", "/v1/datasets/support", dataset, { "content-type": "application/yaml" });
  await loadInvoices(api, shopUrl, agentFields);
  await loadTeams(api, agentFields);
}
