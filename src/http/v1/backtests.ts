import { z } from "zod";
import { hasScope } from "../../adapters/access/caller.ts";
import type { Drafts } from "../../adapters/catalog/resolve.ts";
import { type Backtest, backtestSchema, type NewBacktest, newBacktestSchema } from "../../definitions/api/backtest.ts";
import { parseDefinition } from "../../definitions/files/definition.ts";
import { createBacktest } from "../../features/backtests/create.ts";
import { advance } from "../../features/backtests/run.ts";
import { readBacktest } from "../../features/backtests/store.ts";
import { digest } from "../../lib/hash.ts";
import type { JsonObject } from "../../lib/json.ts";
import { randomHex } from "../../lib/random.ts";
import { failUnder } from "../../lib/result.ts";
import type { Incoming } from "../common/auth.ts";
import { MAX_BODY_BYTES, readText } from "../common/body.ts";
import { ApiError, must } from "../common/errors.ts";
import { idempotencyKeyOf, type Route, route } from "../common/route.ts";
import { waitQuery } from "../common/task-calls.ts";
import { parse } from "../common/validate.ts";
import { parseBody } from "./definitions.ts";

const MIN_POLL_MS = 100;
/** Each pause is this share of the time waited, so the longest wait makes 28 of an invocation's 50 calls to D1. */
const POLL_SHARE = 0.28;

function requireRead({ caller }: Incoming): void {
  if (!hasScope(caller, "read"))
    throw new ApiError("forbidden", "A backtest shows what tasks did, so the key needs the scope read too.");
}

function parseDrafts({ drafts = {} }: NewBacktest): Drafts {
  const parsed = (kind: keyof typeof drafts): Record<string, JsonObject> =>
    Object.fromEntries(
      Object.entries(drafts[kind] ?? {}).map(([name, written]) => {
        const body = parseBody({ kind, name }, written, "draft");
        return [name, must(body.ok ? body : failUnder(`drafts.${kind}.${name}`, body.problem))];
      }),
    );
  return { agents: parsed("agents"), tools: parsed("tools") };
}

async function awaitBacktest({ services, caller }: Incoming, id: string, until: number): Promise<Backtest> {
  for (const began = Date.now(); ; ) {
    const view = must(await readBacktest(services.db, caller.tenant, id, Date.now() >= until));
    if (view) return view;
    const now = Date.now();
    await scheduler.wait(Math.min(Math.max(MIN_POLL_MS, (now - began) * POLL_SHARE), Math.max(1, until - now)));
  }
}

export const backtestRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/backtests",
    operation: "createBacktest",
    summary: "Run an agent's rules, or drafts of them, over its past tasks. The key needs the scope read too",
    scopes: ["manage"],
    idempotent: true,
    also: ["accepted"],
    query: waitQuery,
    accepts: { "application/json": newBacktestSchema },
    response: backtestSchema,
    async handle(input) {
      requireRead(input);
      const { services, caller, query } = input;
      const until = Date.now() + query.wait * 1000;
      // Read as a definition is, so that a long integer in a draft means what it would in a save.
      const text = (await readText(input.request, MAX_BODY_BYTES)).trim() || "{}";
      const request = parse(newBacktestSchema, must(parseDefinition(text, "application/json")));
      const key = idempotencyKeyOf(input);
      const id = `backtest_${key === undefined ? randomHex(16) : digest([caller.tenant, "backtest", key])}`;
      const wanted = { ...request, drafts: parseDrafts(request) };
      const row = must(await createBacktest(services, { id, tenant: caller.tenant }, wanted));
      // The backtest is stored, so the caller must learn its id. The cron starts what does not start here.
      if (row.round === 0) await advance(services, row).catch(console.error);
      const view = await awaitBacktest(input, id, until);
      return Response.json(view, { status: view.status === "running" ? 202 : 200 });
    },
  }),
  route({
    method: "GET",
    path: "/v1/backtests/{id}",
    operation: "getBacktest",
    summary: "Read a backtest's totals and changes, or wait for it to end. The key needs the scope read too",
    scopes: ["manage"],
    params: z.object({ id: z.string() }),
    query: waitQuery,
    response: backtestSchema,
    handle(input) {
      requireRead(input);
      return awaitBacktest(input, input.params.id, Date.now() + input.query.wait * 1000);
    },
  }),
];
