import type { Pinned } from "../../core/journal/pinned.ts";
import { releaseKey } from "../../core/run/release.ts";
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

function keyOf(tenant: string, link: Link, frozen?: Frozen, drafts?: Catalog["drafts"]): string {
  return `${tenant}/${linkKey(link)}${frozen ? `/${digest([frozen, drafts ?? null])}` : ""}`;
}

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
  const key = keyOf(tenant, link, frozen, catalog.drafts);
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

/** The release of a run for `who`, and the canary's set if it is on that side. */
function releaseFor(
  tenant: string,
  link: Link,
  { canary }: Cached,
  who: string | undefined,
): { release?: string; set?: Frozen } {
  const { name, label } = parseReference(link.ref);
  if (!label || who === undefined) return {};
  const side = canary && sideOf({ tenant, kind: link.kind, name }, label, canary, who);
  const set = canary && side === "canary" ? (JSON.parse(canary.frozen) as Frozen) : undefined;
  return { release: releaseKey({ label, canary: canary?.number, side }), set };
}

function released(own: Cached, chosen: Cached, release: string | undefined): Pinned {
  return release ? { ...chosen.pinned, has_webhooks: own.pinned.has_webhooks, release } : own.pinned;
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
  const { release, set } = releaseFor(catalog.tenant, link, own.value, frozen ? undefined : who);
  const chosen = set ? await pinCached(catalog, deployment, link, set) : own;
  return chosen.ok ? ok(released(own.value, chosen.value, release)) : chosen;
}

/** What `pin` would give if the catalog has not changed, which nobody has checked. It serves only to start reads early. */
export function lastPinned(
  deployment: Deployment,
  tenant: string,
  link: Link,
  who: string | undefined,
): Pinned | undefined {
  const cache = caches.get(deployment);
  const own = cache?.get(keyOf(tenant, link));
  if (!own) return undefined;
  const { release, set } = releaseFor(tenant, link, own, who);
  const chosen = set ? cache?.get(keyOf(tenant, link, set)) : own;
  return chosen && released(own, chosen, release);
}
