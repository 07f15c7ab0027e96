// A dataset is a definition like any other, but for its cases, which these routes store and read apart.

import { z } from "zod";
import { hasScope } from "../../adapters/access/caller.ts";
import type { Warning } from "../../adapters/catalog/save.ts";
import { readVersion } from "../../adapters/catalog/store.ts";
import { definitionTag } from "../../definitions/api/etag.ts";
import { withId } from "../../definitions/files/case-id.ts";
import { parseDataset } from "../../definitions/files/dataset.ts";
import { withoutAddedFields } from "../../definitions/files/written.ts";
import { caseSchema, datasetSchema, type StoredDataset } from "../../definitions/schemas/dataset.ts";
import { name, reference } from "../../definitions/schemas/fields.ts";
import { caseFrom } from "../../features/evals/capture.ts";
import { readCases, splitDataset } from "../../features/evals/datasets.ts";
import { recordCapture } from "../../features/evals/user-cases.ts";
import { caseFromSpotCheck } from "../../features/spot-checks/as-case.ts";
import { isObject, isSameJson, type JsonObject } from "../../lib/json.ts";
import { type Detail, invalid } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import { RPC, withTask } from "../../runtime/ports/task-object.ts";
import { eraseIfQueued } from "../../runtime/tasks/erase.ts";
import { treeTranscript } from "../../runtime/views/transcript.ts";
import type { Incoming } from "../common/auth.ts";
import { MAX_BODY_BYTES, readText } from "../common/body.ts";
import { taggedReply } from "../common/conditions.ts";
import { ApiError, must } from "../common/errors.ts";
import { type Route, route } from "../common/route.ts";
import { parse } from "../common/validate.ts";
import { addressOf, definitionReply, definitionSchema, readStored, saveBody } from "./definitions.ts";

/** Just over what a case may hold, so that a result is refused and never silently cut. */
const RESULT_CHARS = 500_001;
/** The fields of a case that no task gives. */
const WRITTEN_FIELDS = ["graders", "expected", "tags"];

const named = z.object({ name });

async function saveDataset(
  input: Incoming,
  dataset: string,
  written: unknown,
  options: { warnings?: Warning[]; after?: number },
): Promise<JsonObject> {
  const { body, statements } = must(splitDataset(input.caller.tenant, parse(datasetSchema, written)));
  if (statements.length > 0) await input.services.db.batch(statements);
  const { case_digests: _, ...saved } = await saveBody(
    input,
    addressOf(input, "datasets", dataset),
    body as JsonObject,
    options,
  );
  return saved;
}

export const datasetRoutes: Route[] = [
  route({
    method: "PUT",
    path: "/v1/datasets/{name}",
    operation: "putDataset",
    summary: "Save a new version of the dataset, unless it is unchanged",
    scopes: ["manage"],
    params: named,
    accepts: {
      "application/json": datasetSchema,
      "application/yaml": datasetSchema,
      "application/x-ndjson": z.string(),
      "text/csv": z.string(),
    },
    response: definitionSchema,
    tagged: true,
    async handle(input) {
      const { request, params } = input;
      const {
        written,
        places,
        ignored = [],
      } = must(parseDataset(await readText(request, MAX_BODY_BYTES), request.headers.get("Content-Type") ?? ""));
      const own = isObject(written) ? withoutAddedFields(written) : written;
      const warnings = ignored.map((name) => ({
        code: "unknown_field",
        message: `The column '${preview(name, 60)}' is not one that Reins reads, and was ignored.`,
      }));
      return saveDataset(input, params.name, own, { warnings }).then(definitionReply, (error: unknown) => {
        if (!places || !(error instanceof ApiError) || !error.problem.details) throw error;
        const placed = ({ path, message }: Detail): Detail => ({
          path: path.replace(
            /^cases\.(\d+)(\.)?/,
            (_all, index: string, dot?: string) => `${places[Number(index)]}${dot ? ", " : ""}`,
          ),
          message,
        });
        return must<never>(invalid(error.problem.details.map(placed), error.problem.code));
      });
    },
  }),
  route({
    method: "GET",
    path: "/v1/datasets/{name}",
    operation: "getDataset",
    summary: "Read the dataset with its cases: name, name@3 or name@label",
    scopes: ["read", "manage"],
    params: z.object({ name: reference }),
    response: definitionSchema,
    tagged: true,
    async handle(input) {
      const { body, ...added } = await readStored(input, "datasets", input.params.name);
      const { case_digests: _, ...ownFields } = body;
      const cases = await readCases(input.services.db, input.caller.tenant, body as StoredDataset);
      return taggedReply({ ...added, ...ownFields, cases }, definitionTag(added));
    },
  }),
  route({
    method: "POST",
    path: "/v1/datasets/{name}/cases",
    operation: "addCase",
    summary: "Add a case made from a past task, with its tool results as mocks. The other fields replace what it gives",
    scopes: ["manage"],
    params: named,
    body: caseSchema.partial().extend({
      task_id: z.string().max(100),
      spot_check: z
        .string()
        .max(100)
        .optional()
        .meta({ description: "The id of one of its spot checks. The case ends with that run, and takes its graders" }),
    }),
    response: z.object({ dataset: z.string(), version: z.int(), case: z.looseObject({ id: z.string() }) }),
    tagged: true,
    async handle(input) {
      const { services, caller, params } = input;
      const { task_id, spot_check, ...given } = input.body;
      const { tenant } = caller;
      if (!hasScope(caller, "read"))
        throw new ApiError("forbidden", "The case shows what the task did, so the key needs the scope read too.");
      await eraseIfQueued(services, task_id);
      const transcript = must(
        await treeTranscript(task_id, (id) =>
          withTask(services.env, tenant, id, (task) => task[RPC.transcript](RESULT_CHARS)),
        ),
      );
      if (spot_check === undefined && transcript.task.status === "running")
        throw new ApiError("conflict", "The task is still running. Wait for it to rest, or cancel it.");
      const made =
        spot_check === undefined
          ? caseFrom(transcript)
          : must(await caseFromSpotCheck(services.db, { tenant, id: spot_check }, transcript));
      const merged = {
        tool_mocks: { ...made.tool_mocks, ...given.tool_mocks },
        pending: { ...made.pending, ...given.pending },
      };
      const captured = withId({ ...made, ...given, ...merged });
      if (transcript.task.user !== null) await services.db.all(recordCapture(tenant, transcript.task.user, captured));

      const latest = await readVersion(services.db, addressOf(input, "datasets", params.name), null);
      const { case_count: _, case_digests: __, ...ownFields } = latest?.body ?? {};
      const cases = latest ? await readCases(services.db, tenant, latest.body as StoredDataset) : [];
      const at = cases.findIndex(({ id }) => id === captured.id);
      // The same task again keeps what a person wrote for it.
      const earlier = (isSameJson(cases[at]?.input, captured.input) && cases[at]) || {};
      const kept = Object.entries(earlier).filter(([field]) => WRITTEN_FIELDS.includes(field));
      const added = { ...captured, ...Object.fromEntries(kept.filter(([field]) => !(field in given))) };
      const saved = await saveDataset(
        input,
        params.name,
        { ...ownFields, cases: at < 0 ? [...cases, added] : cases.with(at, added) },
        { after: latest?.version },
      );
      return taggedReply({ dataset: params.name, version: saved.version, case: added }, String(saved.version));
    },
  }),
];
