import { isSameSecret } from "../adapters/access/compare.ts";
import { missingSetting } from "../adapters/deployment/settings.ts";
import { sql } from "../lib/db/database.ts";
import { sha256 } from "../lib/hash.ts";
import type { Services } from "../runtime/ports/services.ts";
import { withTask } from "../runtime/ports/task-object.ts";
import { probeIndex } from "../runtime/store/task-index.ts";
import { authorizeKey } from "./common/auth.ts";
import { must } from "./common/errors.ts";

/** No tenant can have this name, so the object is always empty. */
const NOBODY = { tenant: "(health)", id: "check" };

/** A deploy may know no key. It uploads the digest of a token of its own, which also tells its version from the last. */
function isFromDeploy({ env }: Services, request: Request): boolean {
  const token = /^Bearer (\w+)$/.exec(request.headers.get("Authorization") ?? "")?.[1];
  return Boolean(token && env.DEPLOY_CHECK && isSameSecret(sha256(token), env.DEPLOY_CHECK));
}

/** Throws unless a task could be stored now. It leaves nothing behind, but it writes, so a stranger may not ask. */
export async function checkStorage(services: Services, request: Request): Promise<void> {
  const { env, shards, traces, settings } = services;
  if (!isFromDeploy(services, request)) await authorizeKey(services, request, ["read", "manage"]);
  if (settings.adminKey === undefined) must(missingSetting("ADMIN_KEY", "Until it is, every call is refused."));
  must(settings.keys);
  // A new database gets its tables first, however long that takes, and can then join at once.
  await Promise.all(shards.bound.map((db) => db.ledger()));
  await shards.each((db) => db.idempotentBatch(probeIndex(NOBODY)), Date.now());
  await traces?.all(sql`SELECT 1 FROM spans LIMIT 1`);
  await withTask(env, NOBODY.tenant, NOBODY.id, (task) => task.root());
}
