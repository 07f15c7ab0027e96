import { stepEndpoints, subjectOf } from "../../core/journal/pinned.ts";
import { offersTool, unknownToolsInRules } from "../../core/rules/named-tools.ts";
import { toolsNamedBy } from "../../definitions/checks/graders.ts";
import { foreignScripts } from "../../definitions/files/skill-scripts.ts";
import { MAX_DEFINITION_BYTES } from "../../definitions/files/written.ts";
import { rulesOf } from "../../definitions/kinds.ts";
import type { ConnectionDefinition } from "../../definitions/schemas/connection.ts";
import type { SkillDefinition } from "../../definitions/schemas/skill.ts";
import type { SpotCheck } from "../../definitions/schemas/spot-check.ts";
import { LOADED, type ToolDefinition } from "../../definitions/tools/index.ts";
import { secretNames } from "../../lib/cel/template.ts";
import { hostMatches } from "../../lib/cel/url.ts";
import { isObject, type JsonObject } from "../../lib/json.ts";
import { jsonBytes } from "../../lib/json-bytes.ts";
import { type Detail, fail, invalid, ok, type Result } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import { listSecrets } from "../access/secrets.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { loadTool } from "../tools/kinds.ts";
import { pinNode, pinSkills, requireBaseUrls, requirePrices } from "./pin.ts";
import { treeOf } from "./pin-team.ts";
import { type Catalog, isRunnable, type Node, resolveDraft } from "./resolve.ts";
import { type Address, type Change, type Stored, saveVersion } from "./store.ts";

export interface Warning {
  code: string;
  message: string;
}

type Checked = { body: JsonObject; warnings: Warning[] };
type SecretField = { path: string; template: JsonObject[string] | undefined };

/** A catalog lasts for one request, which may check more drafts than it may make calls to D1. */
const secretsOf = new WeakMap<Catalog, Promise<Set<string>>>();

async function missingSecrets(catalog: Catalog, fields: SecretField[]): Promise<Detail[]> {
  const named = fields.flatMap(({ path, template }) => secretNames(template ?? null).map((name) => ({ path, name })));
  if (named.length === 0) return [];
  const { db, tenant } = catalog;
  const reading =
    secretsOf.get(catalog) ??
    listSecrets(db, tenant, { limit: 1000 }).then(({ data }) => new Set(data.map(({ name }) => name)));
  secretsOf.set(catalog, reading);
  const stored = await reading;
  return named
    .filter(({ name }) => !stored.has(name))
    .map(({ path, name }) => ({ path, message: `There is no secret ${name}. Store it with PUT /v1/secrets/${name}` }));
}

function plainCredentials(fields: SecretField[]): Warning[] {
  return fields.flatMap(({ path, template }) =>
    Object.entries(isObject(template) ? template : {})
      .filter(([header, value]) => /authorization|api-?key|token|secret/i.test(header) && !String(value).includes("${"))
      .map(([header]) => ({
        code: "plain_credential",
        message: `${path}.${header} looks like a credential, and definitions are not secret. Write \${secrets.NAME}.`,
      })),
  );
}

/** Finds now what each call would. A host that comes from a secret or a document is known only then. */
function unusableConnection({ kind, body, links }: Node): Detail[] {
  const connection = links[`connections/${body.connection}`]?.body as ConnectionDefinition | undefined;
  if (kind === "webhooks" && connection?.type === "authorization_code")
    return [{ path: "connection", message: "A webhook uses no user's grant. Give it one of type client_credentials" }];
  const { http, mcp, openapi } = body as ToolDefinition;
  const host = URL.parse(String(body.url ?? http?.url ?? mcp?.url ?? openapi?.base_url))?.hostname;
  if (!connection || !host || hostMatches(host, connection.hosts)) return [];
  return [
    { path: "connection", message: `Its token goes only to ${connection.hosts.join(", ")}. Add ${host} to its hosts` },
  ];
}

function unrunnable(skill: JsonObject): Warning[] {
  const paths = foreignScripts((skill as SkillDefinition).files);
  const message = `Only JavaScript runs here. The model can read these, but not run them: ${paths.join(", ")}`;
  return paths.length > 0 ? [{ code: "script_cannot_run", message }] : [];
}

/** A misspelt name would never match, so a `must_not_call` would always pass. A child's tools count. */
async function unknownToolsInSpotCheck(node: Node, deployment: Deployment): Promise<Detail[]> {
  const named = ((node.body.spot_check as SpotCheck | undefined)?.graders ?? []).flatMap((grader, index) =>
    toolsNamedBy(grader).map(({ field, name }) => ({ path: `spot_check.graders.${index}.${field}`, name })),
  );
  if (named.length === 0) return [];
  const tree = await Promise.all(treeOf(node).map((member) => pinNode(member, deployment)));
  return named
    .filter(({ name }) => !tree.some((pinned) => !pinned.ok || offersTool(pinned.value, name)))
    .map(({ path, name }) => ({ path, message: `Neither it nor a child has the tool '${preview(name, 128)}'` }));
}

/** Finds now what a run would find as it starts. */
async function tryRun(node: Node, deployment: Deployment): Promise<Result<Warning[]>> {
  const warnings = pinSkills(node).flatMap(({ name, deprecated }): Warning[] =>
    deprecated ? [{ code: "deprecated_skill", message: `The skill '${name}' is deprecated: ${deprecated}` }] : [],
  );
  const pinned = await pinNode(node, deployment);
  if (!pinned.ok) return pinned.problem.code === "missing_setting" ? ok([...warnings, pinned.problem]) : pinned;
  const unknown = [
    ...unknownToolsInRules(pinned.value, (name) => offersTool(pinned.value, name)),
    ...(await unknownToolsInSpotCheck(node, deployment)),
  ];
  if (unknown.length > 0) return invalid(unknown, "unknown_reference");
  const { limits, budget } = subjectOf(pinned.value);
  const priced = requirePrices(pinned.value, limits, budget);
  if (!priced.ok) return priced;
  const models = pinned.value.agent ? stepEndpoints(pinned.value.models) : [];
  for (const { name, profile } of models.filter(({ dialect }) => dialect.cache === null)) {
    const message = `The model '${name}' uses the ${profile} profile, which cannot cache prompts, so every step pays for its whole prompt. Reach it through a gateway that caches.`;
    warnings.push({ code: "no_prompt_cache", message });
  }
  return ok(warnings);
}

/** A tool with what it reads from elsewhere. One that is being restored has that already. */
async function withLoaded(deployment: Deployment, name: string, body: JsonObject): Promise<Result<Checked>> {
  const read = body[LOADED]
    ? undefined
    : await loadTool(body as ToolDefinition, name, deployment.settings.allowPrivate);
  if (!read?.ok) return read ?? ok({ body, warnings: [] });
  return ok({ body: { ...body, [LOADED]: read.value.loaded }, warnings: read.value.warnings });
}

/** All that a save checks of a body that has passed its kind's schema. Gives the body as it is to be stored. */
export async function checkBody(
  catalog: Catalog,
  deployment: Deployment,
  { kind, name }: Omit<Address, "tenant">,
  body: JsonObject,
): Promise<Result<Checked>> {
  if (jsonBytes({ ...body, [LOADED]: undefined }) > MAX_DEFINITION_BYTES) {
    return fail("body_too_large", "A definition, with its files, is at most 1 MB. Split it or shorten it.");
  }
  const rules = rulesOf(kind);
  const faults = rules.check(body, { name, allowPrivate: deployment.settings.allowPrivate });
  if (faults.length > 0) return invalid(faults);
  const fields = rules.secretFields?.(body) ?? [];
  const missing = await missingSecrets(catalog, fields);
  if (missing.length > 0) return invalid(missing, "unknown_reference");
  const node = await resolveDraft(catalog, kind, name, body);
  if (!node.ok) return node;
  const addressed = requireBaseUrls(node.value, deployment.settings);
  if (!addressed.ok) return addressed;
  if (isRunnable({ kind })) {
    const tried = await tryRun(node.value, deployment);
    return tried.ok ? ok({ body, warnings: tried.value }) : tried;
  }
  const strays = unusableConnection(node.value);
  if (strays.length > 0) return invalid(strays);
  const whole = kind === "tools" ? await withLoaded(deployment, name, body) : ok({ body, warnings: [] });
  if (!whole.ok) return whole;
  const warnings = [
    ...plainCredentials(fields),
    ...(kind === "skills" ? unrunnable(body) : []),
    ...whole.value.warnings,
  ];
  return ok({ body: whole.value.body, warnings });
}

/** Checks a body, and stores it if it differs from the latest version. */
export async function save(
  catalog: Catalog,
  deployment: Deployment,
  address: Address,
  change: Change,
): Promise<Result<Stored & { warnings: Warning[] }>> {
  const checked = await checkBody(catalog, deployment, address, change.body);
  if (!checked.ok) return checked;
  const { body, warnings } = checked.value;
  const stored = await saveVersion(catalog.db, address, { ...change, body });
  return stored.ok ? ok({ ...stored.value, warnings }) : stored;
}
