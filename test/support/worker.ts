// The Worker that tests run: the product with fault injection, TypeScript tools, and two more control operations.
import { z } from "zod";
import { injectFaults } from "../../harness/workers/faults.ts";
import { createReins, defineTool, ToolError } from "../../src/reins.ts";
import { memorySeam } from "./memory-seams.ts";

const runs = [];
let references = 0;

const reins = createReins({
  tools: [
    defineTool({
      name: "reserve",
      description: "Reserve stock",
      parameters: z.object({ sku: z.string(), quantity: z.int(), note: z.string().default("none") }),
      timeout_s: 1,
      check: ({ quantity }) => (quantity > 0 ? undefined : `quantity must be above zero, not ${quantity}`),
      async run({ sku, quantity, note }, { env, user, idempotency_key }) {
        runs.push({ sku, idempotency_key });
        if (sku === "gone") throw new ToolError("That item is sold out");
        if (sku === "closed") throw new ToolError("The warehouse is closed", { fatal: true });
        if (sku === "bug") throw new Error(`cannot connect with ${env.ADMIN_KEY}`);
        if (sku === "hang") await new Promise(() => {});
        return { reserved: quantity, note, user };
      },
    }),
    defineTool({
      name: "transfer",
      description: "Send money",
      parameters: z.object({
        currency: z.string().toUpperCase(),
        amount: z.number().default(500),
        fee: z
          .number()
          .transform((dollars) => dollars * 100)
          .optional(),
        reference: z.string().default(() => `r${++references}`),
      }),
      approval: "args.currency == 'USD' && args.amount > 100",
      run: (args) => args,
    }),
    defineTool({
      name: "ship",
      description: "Ship orders",
      parameters: z.object({
        orders: z.array(z.union([z.int64(), z.literal("all")])),
        boxes: z.bigint().default(1n),
      }),
      approval: "args.boxes > 1",
      run: ({ orders, boxes }) => ({ next: orders[0] + boxes }),
    }),
    defineTool({
      name: "give",
      description: "Return or throw a value of some type",
      parameters: z.object({ what: z.string(), ref: z.string().default(() => crypto.randomUUID()) }),
      run({ what, ref }, { env }) {
        if (what === "error") throw new RangeError(`no route with ${encodeURIComponent(env.CARRIER_TOKEN)}`);
        if (what === "thrown response") throw new Response("No");
        return {
          ref,
          collections: new Map([["sizes", [new Set(["S", "M"]), new Map([[1, Number.NaN]])]]]),
          response: new Response("Hi"),
          nested: { page: new Response("Hi") },
          promise: [Promise.resolve(1)],
        }[what];
      },
    }),
    defineTool({
      name: "purge",
      description: "Remove records",
      parameters: z.object({
        ids: z.array(z.string()).transform((ids) => new Set(ids)),
        pattern: z.string().transform((source) => new RegExp(source)),
        day: z.string().transform((text) => new Date(text)),
        reference: z.string().default(() => crypto.randomUUID()),
      }),
      approval: "size(args.ids) > 1",
      run: ({ ids, pattern, day, reference }) => [ids.size, pattern.test("a"), day.getUTCFullYear(), reference],
    }),
    defineTool({
      name: "book",
      description: "Book a day",
      parameters: z.object({ day: z.string().transform((text) => new Date(text)) }),
      approval: true,
      run: ({ day }) => day.getUTCFullYear(),
    }),
  ],
});

const faulty = injectFaults(reins, { runs: () => runs, memory: memorySeam });

export const { Task } = faulty;
export default faulty.worker;
