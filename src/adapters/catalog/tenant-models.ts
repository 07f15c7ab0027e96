import type { Endpoint } from "../../core/journal/endpoint.ts";
import { agentSchema } from "../../definitions/schemas/agent.ts";
import { parseReference } from "../../definitions/schemas/reference.ts";
import type { JsonObject } from "../../lib/json.ts";
import type { Result } from "../../lib/result.ts";
import { fail, ok } from "../../lib/result.ts";
import type { Deployment } from "../deployment/deployment.ts";
import type { HelperModels, ModelUse } from "../models/helper-models.ts";
import { modelsFrom } from "../models/helper-models.ts";
import { catalogOf, pinModels } from "./pin.ts";
import { resolveDraft } from "./resolve.ts";

/** The tenant's models as they are now, for work outside a task: those that an agent with no settings would get. */
export async function tenantModels(
  services: Deployment,
  tenant: string,
  onUsage: (use: ModelUse) => void,
): Promise<Result<HelperModels>> {
  const plain = agentSchema.parse({ instructions: "-" }) as unknown as JsonObject;
  const node = await resolveDraft(catalogOf(services.db, tenant, services), "agents", "", plain);
  if (!node.ok) return node;
  // Search needs no chat model, so a deployment with no MODEL must still get the others.
  const { settings } = services;
  const pinned = await pinModels(node.value, {
    ...settings,
    models: { ...settings.models, default: settings.models.default ?? "" },
  });
  if (!pinned.ok) return pinned;
  const { main, fast, embedding, rerank } = pinned.value;
  const named = (endpoints: Endpoint[]): Endpoint[] => endpoints.filter(({ model }) => model !== "");
  return ok(
    modelsFrom({
      services,
      tenant,
      onUsage,
      models: { fast: named(named(fast).length > 0 ? fast : main), embedding, rerank },
    }),
  );
}

/** The chat model that an agent would get by this reference, without its fallbacks. */
export async function tenantEndpoint(services: Deployment, tenant: string, ref: string): Promise<Result<Endpoint>> {
  const { name } = parseReference(ref);
  if (name === "embedding" || name === "rerank")
    return fail("invalid_request", `The model '${name}' does not chat. Name one that does, such as default.`);
  const agent = agentSchema.parse({ instructions: "-", model: ref }) as unknown as JsonObject;
  const node = await resolveDraft(catalogOf(services.db, tenant, services), "agents", "", agent);
  if (!node.ok) return fail("not_found", node.problem.message);
  const pinned = await pinModels(node.value, services.settings);
  return pinned.ok ? ok(pinned.value.main[0] as Endpoint) : pinned;
}
