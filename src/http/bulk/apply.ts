import { z } from "zod";
import { applySet, type Entry } from "../../adapters/catalog/apply.ts";
import { APPLY_LIMITS, appliedSchema, applySchema, MAX_APPLY_BYTES } from "../../definitions/apply.ts";
import { parseDefinition } from "../../definitions/files/definition.ts";
import { withoutAddedFields } from "../../definitions/files/written.ts";
import { datasetSchema } from "../../definitions/schemas/dataset.ts";
import { requireNoRestore } from "../../features/backup/progress.ts";
import { splitDataset } from "../../features/evals/datasets.ts";
import { isObject } from "../../lib/json.ts";
import { ok } from "../../lib/result.ts";
import { parseWith } from "../../lib/validate.ts";
import type { Incoming } from "../common/auth.ts";
import { decodeText, readBytes } from "../common/body.ts";
import { must } from "../common/errors.ts";
import { type Route, route } from "../common/route.ts";
import { parse } from "../common/validate.ts";
import { requireRightToSaveTrigger } from "../v1/approver-rights.ts";
import { parseBody } from "../v1/definitions.ts";

function parseEntry(
  tenant: string,
  { kind, name, body }: z.infer<typeof applySchema>["definitions"][number],
): Entry["parsed"] {
  if (kind !== "datasets") {
    const parsed = parseBody({ kind, name }, body, "entry");
    return parsed.ok ? ok({ body: parsed.value }) : parsed;
  }
  const dataset = parseWith(datasetSchema, isObject(body) ? withoutAddedFields(body) : body);
  return dataset.ok ? (splitDataset(tenant, dataset.value) as Entry["parsed"]) : dataset;
}

/** Read as a definition is, so that a long integer means what it would in a PUT. */
async function readEntries({ request, caller }: Incoming): Promise<Entry[]> {
  const text = decodeText(await readBytes(request, MAX_APPLY_BYTES, APPLY_LIMITS), "");
  const { definitions } = parse(applySchema, must(parseDefinition(text.trim() || "{}", "application/json")));
  return definitions.map((each) => ({ kind: each.kind, name: each.name, parsed: parseEntry(caller.tenant, each) }));
}

export const applyRoutes: Route[] = [
  route({
    method: "PUT",
    path: "/v1/definitions",
    operation: "applyDefinitions",
    summary: "Check a set of definitions together, and save all of them or none. Others stay as they are",
    scopes: ["manage"],
    query: z.strictObject({
      dry_run: z.stringbool().default(false).meta({ description: "Makes every check, and saves nothing" }),
    }),
    accepts: { "application/json": applySchema },
    response: appliedSchema,
    async handle(input) {
      const { services, caller, query } = input;
      const entries = await readEntries(input);
      must(await requireNoRestore(services.db, caller.tenant));
      return must(
        await applySet(
          services,
          {
            ...caller,
            ...query,
            authorize: (kind, body) => kind === "triggers" && requireRightToSaveTrigger(input, body),
          },
          entries,
        ),
      );
    },
  }),
];
