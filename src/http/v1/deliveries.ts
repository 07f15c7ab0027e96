import { z } from "zod";
import {
  type DeliveryRow,
  deliverySchema,
  deliveryView,
  findDelivery,
  listDeliveries,
} from "../../features/webhooks/deliveries.ts";
import { redeliver } from "../../features/webhooks/redeliver.ts";
import type { Incoming } from "../common/auth.ts";
import { found, must } from "../common/errors.ts";
import { idempotencyKeyOf, nothing, pageQuery, partialPageOf, type Route, route } from "../common/route.ts";

const params = z.object({ id: z.string().max(100) });
const reading = { method: "GET", scopes: ["read"] } as const;

async function read({ services, caller }: Incoming, id: string): Promise<DeliveryRow> {
  return found(await findDelivery(services.shards, caller.tenant, id), `delivery '${id}'`);
}

export const deliveryRoutes: Route[] = [
  route({
    ...reading,
    path: "/v1/deliveries",
    operation: "listDeliveries",
    summary: "List what triggers received and what webhooks sent, newest first",
    query: pageQuery.extend({
      direction: deliverySchema.shape.direction.optional(),
      status: deliverySchema.shape.status.optional(),
      name: z.string().min(1).optional(),
      task_id: z.string().min(1).optional(),
      failing: z
        .stringbool()
        .default(false)
        .meta({ description: "Only those that failed, or are pending after a failed attempt" }),
    }),
    response: partialPageOf(deliverySchema),
    handle: ({ services, caller, query }) => listDeliveries(services.shards, caller.tenant, query),
  }),
  route({
    ...reading,
    path: "/v1/deliveries/{id}",
    operation: "getDelivery",
    summary: "Read one delivery",
    params,
    response: deliverySchema,
    handle: async (input) => deliveryView(await read(input, input.params.id)),
  }),
  route({
    method: "POST",
    path: "/v1/deliveries/{id}/retry",
    operation: "retryDelivery",
    summary: "Send an outbound delivery again, or give a failed inbound one to its trigger again",
    scopes: ["manage"],
    idempotent: true,
    params,
    body: nothing,
    response: deliverySchema,
    async handle(input) {
      must(await redeliver(input.services, await read(input, input.params.id), idempotencyKeyOf(input)));
      return deliveryView(await read(input, input.params.id));
    },
  }),
];
