import { z } from "zod";
import { promoteCanary, readCanary, setCanary, undoCanary } from "../../adapters/catalog/canaries.ts";
import { deleteLabel } from "../../adapters/catalog/labels.ts";
import { catalogOf } from "../../adapters/catalog/pin.ts";
import type { Address } from "../../adapters/catalog/store.ts";
import { canaryChangeSchema, canarySchema, labelSchema } from "../../definitions/api/label.ts";
import { sidesSchema } from "../../definitions/api/metrics.ts";
import { KINDS } from "../../definitions/kinds.ts";
import { label, name } from "../../definitions/schemas/fields.ts";
import { type Kind, singular } from "../../definitions/schemas/reference.ts";
import { compareSides } from "../../features/metrics/sides.ts";
import type { Incoming } from "../common/auth.ts";
import { conditionOf } from "../common/conditions.ts";
import { must } from "../common/errors.ts";
import { type Route, route } from "../common/route.ts";

const params = z.object({ name, label });
const seen = z.strictObject({
  number: z.coerce
    .number()
    .int()
    .min(1)
    .optional()
    .meta({ description: "The canary that is meant. Any other gives a 412" }),
});
const scopes = ["manage"] as const;

const titleOf = (kind: Kind): string => singular(kind).replace(/^./, (first) => first.toUpperCase());

function placeOf(
  kind: Kind,
  { caller, params }: Incoming & { params: { name: string; label: string } },
): [Address, string] {
  return [{ tenant: caller.tenant, kind, name: params.name }, params.label];
}

function canaryRoutes(kind: Kind): Route[] {
  const [path, title] = [`/v1/${kind}/{name}/labels/{label}/canary`, titleOf(kind)];
  return [
    route({
      method: "PUT",
      path,
      operation: `put${title}Canary`,
      summary: "Give a share of the label's users a second frozen set, or change that share",
      scopes,
      params,
      body: canaryChangeSchema,
      response: canarySchema,
      handle: async (input) =>
        must(
          await setCanary(
            catalogOf(input.services.db, input.caller.tenant, input.services),
            ...placeOf(kind, input),
            input.body,
          ),
        ),
    }),
    route({
      method: "GET",
      path,
      operation: `get${title}Canary`,
      summary: "Read the label's canary, with the metrics of both sides since it began",
      scopes: ["read", "manage"],
      params,
      response: canarySchema.extend({ sides: sidesSchema }),
      async handle(input) {
        const [address, own] = placeOf(kind, input);
        const canary = must(await readCanary(input.services.db, address, own));
        return { ...canary, sides: await compareSides(input.services.shards, address, canary) };
      },
    }),
    route({
      method: "POST",
      path: `${path}/promote`,
      operation: `promote${title}Canary`,
      summary: "Give the label the canary's set, and end the canary",
      scopes,
      params,
      body: seen,
      response: labelSchema,
      handle: async (input) => must(await promoteCanary(input.services.db, ...placeOf(kind, input), input.body.number)),
    }),
    route({
      method: "DELETE",
      path,
      operation: `undo${title}Canary`,
      summary: "End the canary. Every next run gets the label's own set",
      scopes,
      params,
      query: seen,
      response: params.extend({ deleted: z.literal(true) }),
      async handle(input) {
        must(await undoCanary(input.services.db, ...placeOf(kind, input), input.query.number));
        return { ...input.params, deleted: true };
      },
    }),
  ];
}

export const releaseRoutes: Route[] = [
  ...(["agents", "workflows"] as const).flatMap(canaryRoutes),
  ...KINDS.map((kind) =>
    route({
      method: "DELETE",
      path: `/v1/${kind}/{name}/labels/{label}`,
      operation: `delete${titleOf(kind)}Label`,
      summary: "Delete a label and its canary, unless a definition names it",
      scopes,
      params,
      response: params.extend({ deleted: z.literal(true) }),
      async handle(input) {
        must(await deleteLabel(input.services.db, ...placeOf(kind, input), conditionOf(input.request)));
        return { ...input.params, deleted: true };
      },
    }),
  ),
];
