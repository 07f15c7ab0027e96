import { z } from "zod";
import { codeToolNamed, withCodeTools } from "../../adapters/catalog/code-tools.ts";
import { readLabel, rollBackLabel, setLabel } from "../../adapters/catalog/labels.ts";
import { catalogOf } from "../../adapters/catalog/pin.ts";
import { save, type Warning } from "../../adapters/catalog/save.ts";
import { isShipped } from "../../adapters/catalog/shipped.ts";
import {
  type Address,
  archive,
  listLatest,
  listVersions,
  readVersion,
  type Stored,
} from "../../adapters/catalog/store.ts";
import { definitionTag } from "../../definitions/api/etag.ts";
import { type Label, labelSchema } from "../../definitions/api/label.ts";
import { parseDefinition } from "../../definitions/files/definition.ts";
import { parseSkill } from "../../definitions/files/skill.ts";
import { MAX_DEFINITION_BYTES } from "../../definitions/files/written.ts";
import { KINDS, rulesOf } from "../../definitions/kinds.ts";
import { label, name, reference } from "../../definitions/schemas/fields.ts";
import { type Kind, parseReference, singular } from "../../definitions/schemas/reference.ts";
import { LOADED } from "../../definitions/tools/index.ts";
import { requireNoRestore } from "../../features/backup/progress.ts";
import { isObject, type Json, type JsonObject } from "../../lib/json.ts";
import type { Page } from "../../lib/page.ts";
import { invalid, type Result } from "../../lib/result.ts";
import { parseWith } from "../../lib/validate.ts";
import type { Incoming } from "../common/auth.ts";
import { readText } from "../common/body.ts";
import { conditionOf, taggedReply } from "../common/conditions.ts";
import { found, must } from "../common/errors.ts";
import { nothing, pageOf, pageQuery, type Route, route } from "../common/route.ts";
import { requireRightToSaveTrigger } from "./approver-rights.ts";

const addedFields = z.object({
  name: z.string(),
  version: z.int(),
  created_at: z.iso.datetime(),
  created_by: z.string(),
  archived: z.boolean(),
  labels: z.record(z.string(), z.int()),
  in_code: z.literal(true).optional().meta({ description: "It ships with the Worker, and is changed there" }),
  operation_ids: z.array(z.string()).optional().meta({ description: "What an OpenAPI tool has loaded" }),
  warnings: z.array(z.object({ code: z.string(), message: z.string() })).optional(),
});
export const definitionSchema = addedFields
  .loose()
  .meta({ id: "Definition", description: "These fields, beside those of the body" });

const named = z.object({ name });
const labelled = named.extend({ label });
const versionBody = z.strictObject({ version: z.int().min(1).max(999_999_999) });

function flat(incoming: Incoming, kind: Kind, { body, name: own, version, ...added }: Stored): JsonObject {
  const isInCode = version === 0 || isShipped(incoming.services.db, addressOf(incoming, kind, own));
  const { [LOADED]: loaded, ...written } = body;
  const operations = isObject(loaded) && { operation_ids: Object.keys(loaded.operations ?? {}) };
  return { name: own, version, ...written, ...added, ...operations, ...(isInCode && { in_code: true }) };
}

export function definitionReply(definition: JsonObject): Response {
  return taggedReply(
    definition,
    definitionTag({ version: Number(definition.version), archived: definition.archived === true }),
  );
}

function labelReply(set: Label): Response {
  return taggedReply(set, String(set.generation));
}

function flatPage(incoming: Incoming, kind: Kind, page: Page<Stored>): Page<JsonObject> {
  return { ...page, data: page.data.map((each) => flat(incoming, kind, each)) };
}

export function addressOf({ caller }: Incoming, kind: Kind, definition: string): Address {
  return { tenant: caller.tenant, kind, name: definition };
}

export async function readStored(incoming: Incoming, kind: Kind, ref: string): Promise<Stored> {
  const { db } = incoming.services;
  const wanted = parseReference(ref);
  const address = addressOf(incoming, kind, wanted.name);
  const version = wanted.label ? must(await readLabel(db, address, wanted.label)).version : wanted.version;
  return found(await readVersion(db, address, version), `${singular(kind)} '${ref}'`);
}

async function readShown(incoming: Incoming, kind: Kind, ref: string): Promise<Stored> {
  const inCode = kind === "tools" && codeToolNamed(incoming.services, ref);
  if (!inCode) return readStored(incoming, kind, ref);
  const stored = await readVersion(incoming.services.db, addressOf(incoming, kind, ref), null);
  return stored && !stored.archived ? stored : inCode;
}

/** What a GET returned can be edited and PUT back, so the fields that the catalog adds are dropped. */
export function parseBody({ kind, name }: Omit<Address, "tenant">, written: Json, namedBy: string): Result<JsonObject> {
  if (isObject(written) && (written.name ?? name) !== name)
    return invalid([
      { path: "name", message: `The body's name is not the ${namedBy}'s, '${name}'. Make them the same` },
    ]);
  const own = isObject(written)
    ? Object.fromEntries(Object.entries(written).filter(([key]) => !Object.hasOwn(addedFields.shape, key)))
    : written;
  return parseWith(rulesOf(kind).schema, own);
}

export async function saveBody(
  incoming: Incoming,
  address: Address,
  written: Json,
  { warnings = [], after, loaded }: { warnings?: Warning[]; after?: number; loaded?: Json } = {},
): Promise<JsonObject> {
  const { services, caller } = incoming;
  const body = must(parseBody(address, written, "URL"));
  if (address.kind === "triggers") requireRightToSaveTrigger(incoming, body);
  must(await requireNoRestore(services.db, address.tenant));
  const saved = must(
    await save(catalogOf(services.db, address.tenant, services), services, address, {
      body: loaded ? { ...body, [LOADED]: loaded } : body,
      key_id: caller.key_id,
      after,
      condition: conditionOf(incoming.request),
    }),
  );
  return {
    ...flat(incoming, address.kind, saved),
    warnings: [...warnings, ...saved.warnings].map(({ code, message }) => ({ code, message })),
  };
}

async function put(incoming: Incoming, address: Address): Promise<JsonObject> {
  const text = await readText(incoming.request, MAX_DEFINITION_BYTES);
  const type = incoming.request.headers.get("Content-Type") ?? "";
  if (address.kind !== "skills" || /json|ya?ml/i.test(type) || /^\s*\{/.test(text))
    return saveBody(incoming, address, must(parseDefinition(text, type)));
  // A SKILL.md is one file of its folder, so the others stay.
  const { value, warnings } = must(parseSkill(text));
  const latest = await readVersion(incoming.services.db, address, null);
  return saveBody(
    incoming,
    address,
    { ...value, files: latest?.body.files ?? {} },
    { warnings, after: latest?.version },
  );
}

function routesOf(kind: Kind): Route[] {
  const one = singular(kind);
  const title = one.charAt(0).toUpperCase() + one.slice(1);
  const base = `/v1/${kind}/{name}`;
  const schema = rulesOf(kind).schema.meta({ id: title });
  const reading = { method: "GET", scopes: ["read", "manage"] } as const;
  const scopes = ["manage"] as const;
  return [
    route({
      method: "PUT",
      path: base,
      operation: `put${title}`,
      summary: `Save a new version of the ${one}, unless it is unchanged`,
      scopes,
      params: named,
      accepts: {
        "application/json": schema,
        "application/yaml": schema,
        ...(kind === "skills" && { "text/markdown": z.string() }),
      },
      response: definitionSchema,
      tagged: true,
      handle: async (input) => definitionReply(await put(input, addressOf(input, kind, input.params.name))),
    }),
    route({
      ...reading,
      path: base,
      operation: `get${title}`,
      summary: `Read the ${one}: name, name@3 or name@label`,
      params: z.object({ name: reference }),
      response: definitionSchema,
      tagged: true,
      handle: async (input) => definitionReply(flat(input, kind, await readShown(input, kind, input.params.name))),
    }),
    route({
      method: "DELETE",
      path: base,
      operation: `archive${title}`,
      summary: `Archive the ${one}. Its versions stay`,
      scopes,
      params: named,
      response: z.object({ name: z.string(), archived: z.literal(true) }),
      tagged: true,
      async handle(input) {
        const { services, request, params } = input;
        const head = must(await archive(services.db, addressOf(input, kind, params.name), conditionOf(request)));
        return taggedReply({ ...params, archived: true }, definitionTag(head));
      },
    }),
    route({
      ...reading,
      path: `/v1/${kind}`,
      operation: `list${title}s`,
      summary: `List ${kind}, each at its latest version`,
      query: pageQuery.extend({ archived: z.stringbool().default(false) }),
      response: pageOf(definitionSchema),
      async handle(input) {
        const { services, caller, query } = input;
        const page = await listLatest(services.db, { tenant: caller.tenant, kind }, query);
        return flatPage(input, kind, kind === "tools" && !query.archived ? withCodeTools(page, services, query) : page);
      },
    }),
    route({
      ...reading,
      path: `${base}/versions`,
      operation: `list${title}Versions`,
      summary: `List the ${one}'s versions, newest first`,
      params: named,
      query: pageQuery,
      response: pageOf(definitionSchema),
      async handle(input) {
        const page = await listVersions(input.services.db, addressOf(input, kind, input.params.name), input.query);
        return flatPage(
          input,
          kind,
          found((page.data.length > 0 || input.query.cursor !== undefined) && page, `${one} '${input.params.name}'`),
        );
      },
    }),
    route({
      method: "POST",
      path: `${base}/rollback`,
      operation: `rollBack${title}`,
      summary: "Save an earlier version's body as the latest",
      scopes,
      params: named,
      body: versionBody,
      response: definitionSchema,
      tagged: true,
      async handle(input) {
        const { body } = await readStored(input, kind, `${input.params.name}@${input.body.version}`);
        const { [LOADED]: loaded, ...written } = body;
        return definitionReply(await saveBody(input, addressOf(input, kind, input.params.name), written, { loaded }));
      },
    }),
    route({
      method: "PUT",
      path: `${base}/labels/{label}`,
      operation: `put${title}Label`,
      summary: "Freeze a version, with everything that it refers to, under a label",
      scopes,
      params: labelled,
      query: z.strictObject({
        dry_run: z
          .stringbool()
          .default(false)
          .meta({ description: "Gives the label as it would be, and changes nothing" }),
      }),
      body: versionBody.extend({
        frozen: z
          .array(z.string().max(200))
          .max(3000)
          .optional()
          .meta({ description: "The set that a dry run gave. Any other gives a 412" }),
      }),
      response: labelSchema,
      tagged: true,
      async handle(input) {
        const { services, caller, request, params, query, body } = input;
        await readStored(input, kind, `${params.name}@${body.version}`);
        const catalog = catalogOf(services.db, caller.tenant, services);
        const promotion = { ...body, ...query, condition: conditionOf(request) };
        return labelReply(must(await setLabel(catalog, addressOf(input, kind, params.name), params.label, promotion)));
      },
    }),
    route({
      ...reading,
      path: `${base}/labels/{label}`,
      operation: `get${title}Label`,
      summary: "Read what a label has frozen",
      params: labelled,
      response: labelSchema,
      tagged: true,
      handle: async (input) =>
        labelReply(
          must(await readLabel(input.services.db, addressOf(input, kind, input.params.name), input.params.label)),
        ),
    }),
    route({
      method: "POST",
      path: `${base}/labels/{label}/rollback`,
      operation: `rollBack${title}Label`,
      summary: "Restore the label's previous set",
      scopes,
      params: labelled,
      body: nothing,
      response: labelSchema,
      tagged: true,
      async handle(input) {
        const { services, request, params } = input;
        const address = addressOf(input, kind, params.name);
        return labelReply(must(await rollBackLabel(services.db, address, params.label, conditionOf(request))));
      },
    }),
  ];
}

/** datasets.ts has its own way to write and read a dataset. */
export const definitionRoutes: Route[] = KINDS.flatMap(routesOf).filter(
  ({ operation }) => !/^(?:put|get)Dataset$/.test(operation),
);
