import type { Pinned } from "../../core/journal/pinned.ts";
import { releaseKey } from "../../core/journal/release.ts";
import { type Frozen, type Link, linkKey, parseReference } from "../../definitions/schemas/reference.ts";
import { digest } from "../../lib/hash.ts";
import { ok, type Result } from "../../lib/result.ts";
import type { Deployment } from "../deployment/deployment.ts";
import { type CanaryRow, selectCanary, sideOf } from "./canaries.ts";
import { pinNode } from "./pin.ts";
import { type Catalog, resolve } from "./resolve.ts";
import { liveNames, readRevision } from "./store.ts";

const CACHED_SETS = 64;

interface Cached {
  revision: string;
  pinned: Pinned;
  canary?: CanaryRow;
}

const caches = new WeakMap<Deployment, Map<string, Cached>>();

/** While the catalog is unchanged it costs one row, and for a frozen set none. */
async function pinCached(
  catalog: Catalog,
  deployment: Deployment,
  link: Link,
  frozen?: Frozen,
): Promise<Result<Cached>> {
  const { db, tenant } = catalog;
  const cache = caches.get(deployment) ?? new Map<string, Cached>();
  caches.set(deployment, cache);
  const key = `${tenant}/${linkKey(link)}${frozen ? `/${digest([frozen, catalog.drafts ?? null])}` : ""}`;
  const revision = frozen ? "" : await readRevision(db, tenant);
  const cached = cache.get(key);
  if (cached?.revision === revision) return ok(cached);

  const { name, label } = parseReference(link.ref);
  const [node, webhooks, canary] = await Promise.all([
    resolve(catalog, link, frozen),
    frozen ? [] : liveNames(db, tenant, "webhooks"),
    label && !frozen ? db.first<CanaryRow>(selectCanary({ tenant, kind: link.kind, name }, label)) : undefined,
  ]);
  const pinned = node.ok ? await pinNode(node.value, deployment) : node;
  if (!pinned.ok) return pinned;
  if (webhooks.length > 0) pinned.value.has_webhooks = true;
  if (cache.size >= CACHED_SETS) cache.delete(cache.keys().next().value as string);
  const fresh = { revision, pinned: pinned.value, canary };
  cache.set(key, fresh);
  return ok(fresh);
}

/** What a run would pin now. `who` is its user or else its task, if it may be given a canary. */
export async function pin(
  catalog: Catalog,
  deployment: Deployment,
  link: Link,
  frozen?: Frozen,
  who?: string,
): Promise<Result<Pinned>> {
  const own = await pinCached(catalog, deployment, link, frozen);
  if (!own.ok) return own;
  const { pinned, canary } = own.value;
  const { name, label } = parseReference(link.ref);
  if (frozen || !label || who === undefined) return ok(pinned);
  const side = canary && sideOf({ tenant: catalog.tenant, kind: link.kind, name }, label, canary, who);
  const other =
    canary && side === "canary" ? await pinCached(catalog, deployment, link, JSON.parse(canary.frozen) as Frozen) : own;
  if (!other.ok) return other;
  return ok({
    ...other.value.pinned,
    has_webhooks: pinned.has_webhooks,
    release: releaseKey({ label, canary: canary?.number, side }),
  });
}
