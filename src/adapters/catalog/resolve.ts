import { MAX_DEPTH } from "../../core/journal/team.ts";
import { rulesOf } from "../../definitions/kinds.ts";
import {
  type Frozen,
  type Kind,
  type Link,
  linkKey,
  parseReference,
  type Reference,
  singular,
} from "../../definitions/schemas/reference.ts";
import type { ToolDefinition } from "../../definitions/tools/index.ts";
import { isServer } from "../../definitions/tools/index.ts";
import type { Database } from "../../lib/db/database.ts";
import { type JsonObject, own } from "../../lib/json.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { nearest } from "../../lib/text.ts";
import { BY_CODE } from "./shipped.ts";
import { type Found, liveNames, lookUp } from "./store.ts";

const MAX_LINKS = 3000;

/** Unsaved bodies, by kind and name. Each takes the place of every version of that name. */
export type Drafts = Partial<Record<Kind, Record<string, JsonObject>>>;

export type Wanted = Reference & { kind: Kind };

/** How references are looked up, for a request that does not simply ask the database each time. */
export interface Reader {
  lookUp(wanted: Wanted[]): Promise<Found[]>;
  liveNames(kind: Kind): Promise<string[]>;
  parse(body: string): JsonObject;
}

/** One tenant's catalog, and the names that the deployment supplies when the catalog does not. */
export interface Catalog {
  db: Database;
  tenant: string;
  supplied: Partial<Record<Kind, readonly string[]>>;
  /** The Worker's tools in TypeScript, by name. */
  code: ReadonlyMap<string, unknown>;
  drafts?: Drafts;
  reader?: Reader;
}

/** A definition with all that it refers to. A null link is one that the deployment supplies. */
export interface Node {
  kind: Kind;
  name: string;
  version: number;
  body: JsonObject;
  links: Record<string, Node | null>;
  isInCode?: boolean;
}

interface Open {
  link: Link;
  parent: Pick<Node, "links">;
  /** The definitions above it, for finding cycles and for saying where a fault is. */
  trail: Node[];
  /** Where the fault is reported, in the definition at the root. */
  path: string;
  frozen: Frozen | null | undefined;
}

/** A connection is left out, since its latest version counts at once. */
export function freeze({ name, version, links }: Node): Frozen {
  const frozen = Object.entries(links)
    .filter(([, node]) => node?.kind !== "connections")
    .map(([key, node]) => [key, node && freeze(node)]);
  return { name, version, links: Object.fromEntries(frozen) as Frozen["links"] };
}

/** The names that a link may mean, best first: `files.read` is a tool of that name, or one of the server `files`. */
function candidates({ link, frozen }: Open): Reference[] {
  if (frozen !== undefined) return frozen ? [{ name: frozen.name, version: frozen.version, label: null }] : [];
  const reference = parseReference(link.ref);
  const server = reference.name.split(".")[0] ?? "";
  return link.kind === "tools" && server !== reference.name ? [reference, { ...reference, name: server }] : [reference];
}

export function isRunnable({ kind }: { kind: Kind }): boolean {
  return kind === "agents" || kind === "workflows";
}

function linksOf(node: Node, above: Pick<Open, "trail" | "path">, frozen: Frozen | undefined): Open[] {
  const links = rulesOf(node.kind).links?.(node.body) ?? [];
  // What a task at the greatest depth would hand on is never run, so the tree ends there.
  const isLast = above.trail.filter(isRunnable).length >= MAX_DEPTH;
  const reachable = links.filter(
    (link) => !isRunnable(link) || !(isLast || (frozen && !Object.hasOwn(frozen.links, linkKey(link)))),
  );
  const distinct = reachable.filter(
    (link, index) => reachable.findIndex((other) => linkKey(other) === linkKey(link)) === index,
  );
  return distinct.map((link) => ({
    link,
    parent: node,
    trail: [...above.trail, node],
    path: above.path || link.path,
    frozen: frozen && own(frozen.links, linkKey(link)),
  }));
}

function readerOf(catalog: Catalog): Reader {
  return (
    catalog.reader ?? {
      lookUp: (wanted) => lookUpWithDrafts(catalog, wanted),
      liveNames: (kind) => liveNames(catalog.db, catalog.tenant, kind),
      parse: (body) => JSON.parse(body) as JsonObject,
    }
  );
}

async function whyMissing(catalog: Catalog, { kind, ref }: Link, found: Found | undefined): Promise<string> {
  const { name, version, label } = parseReference(ref);
  const what = `${singular(kind)} '${name}'`;
  if (found?.archived_at) return `The ${what} is archived. PUT it again to bring it back`;
  if (found && label) return `The ${what} has no label '${label}'. Set it with PUT /v1/${kind}/${name}/labels/${label}`;
  if (found) return `The ${what} has no version ${version}. The latest is ${found.latest}`;
  const names = [...(await readerOf(catalog).liveNames(kind)), ...(catalog.supplied[kind] ?? [])];
  const guess = nearest(name, names);
  const hint = guess && guess !== name ? `Did you mean '${guess}'? ` : "";
  return `There is no ${what}. ${hint}Define it with PUT /v1/${kind}/${name.replace(/\.\*$/, "")}`;
}

async function lookUpWithDrafts(catalog: Catalog, wanted: Wanted[]): Promise<Found[]> {
  const { db, tenant, drafts } = catalog;
  const stored = await lookUp(db, tenant, wanted);
  if (!drafts) return stored;
  const drafted = wanted.flatMap(({ kind, name }, position): Found[] => {
    const body = own(drafts[kind] ?? {}, name);
    const created_by = stored.find((row) => row.position === position)?.created_by;
    return body
      ? [{ position, archived_at: null, latest: 0, version: 0, body: JSON.stringify(body), created_by, frozen: null }]
      : [];
  });
  const replaced = new Set(drafted.map(({ position }) => position));
  return [...drafted, ...stored.filter(({ position }) => !replaced.has(position))];
}

/** Fills in the links a level at a time, so the number of queries is the tree's depth. */
async function fill(catalog: Catalog, first: Open[]): Promise<Result<null>> {
  const reader = readerOf(catalog);
  for (let level = first; level.length > 0; ) {
    if (level.length > MAX_LINKS)
      return fail("invalid_request", `This refers to more than ${MAX_LINKS} definitions at one depth. Split it.`);
    const wanted = level.flatMap((open) =>
      candidates(open).map((ref) => ({ open, ref: { ...ref, kind: open.link.kind } })),
    );
    const rows = await reader.lookUp(wanted.map(({ ref }) => ref));
    const matches = new Map<Open, { name: string; found: Found }>();
    for (const found of rows.sort((a, b) => a.position - b.position)) {
      const { open, ref } = wanted[found.position] as (typeof wanted)[number];
      const mayHoldIt = found.body === null || isServer(reader.parse(found.body) as ToolDefinition);
      const fits = ref.name === parseReference(open.link.ref).name || mayHoldIt;
      if (fits && (matches.get(open)?.found.archived_at ?? !matches.has(open)))
        matches.set(open, { name: ref.name, found });
    }

    const next: Open[] = [];
    for (const open of level) {
      const { link, parent, trail, path, frozen } = open;
      const { name = "", found } = matches.get(open) ?? {};
      // What a label froze stays usable after it is archived.
      const isThere = found?.body && found.version !== null && (frozen || found.archived_at === null);
      // A definition in code means the Worker's own tool, though the catalog may have one of that name.
      const usable = isThere && !(trail.at(-1)?.isInCode && link.kind === "tools" && catalog.code.has(link.ref));
      if (!usable) {
        parent.links[linkKey(link)] = null;
        if (frozen === null || catalog.supplied[link.kind]?.includes(link.ref)) continue;
        const holder = trail.length > 1 ? ` (named by ${trail.at(-1)?.name})` : "";
        const message = (await whyMissing(catalog, link, found)) + holder;
        return fail(trail.length === 0 ? `unknown_${singular(link.kind)}` : "unknown_reference", message, [
          { path, message },
        ]);
      }
      const version = found.version as number;
      const node: Node = {
        kind: link.kind,
        name,
        version,
        body: reader.parse(found.body as string),
        links: {},
        isInCode: found.created_by === BY_CODE,
      };
      if (trail.some((above) => above.kind === node.kind && above.name === name)) {
        const message = `These refer to each other in a circle: ${[...trail, node].map((each) => each.name).join(" → ")}`;
        return fail("invalid_request", message, [{ path, message }]);
      }
      parent.links[linkKey(link)] = node;
      next.push(...linksOf(node, open, found.frozen ? (JSON.parse(found.frozen) as Frozen) : (frozen ?? undefined)));
    }
    level = next;
  }
  return ok(null);
}

/** Resolves a reference and everything below it. `path` is the request's field that holds the reference. */
export async function resolve(catalog: Catalog, link: Link, frozen?: Frozen): Promise<Result<Node>> {
  const holder: Pick<Node, "links"> = { links: {} };
  const filled = await fill(catalog, [{ link, parent: holder, trail: [], path: link.path, frozen }]);
  if (!filled.ok) return filled;
  const node = holder.links[linkKey(link)];
  return node ? ok(node) : fail("not_found", `'${link.ref}' comes from the deployment and is not in the catalog.`);
}

/** Resolves what a body refers to, before the body is saved. */
export async function resolveDraft(
  catalog: Catalog,
  kind: Kind,
  name: string,
  body: JsonObject,
): Promise<Result<Node>> {
  const node: Node = { kind, name, version: 0, body, links: {} };
  const filled = await fill(catalog, linksOf(node, { trail: [], path: "" }, undefined));
  return filled.ok ? ok(node) : filled;
}
