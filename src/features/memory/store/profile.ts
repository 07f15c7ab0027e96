import { z } from "zod";
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { fail, ok, type Result } from "../../../lib/result.ts";
import { isoTime } from "../../../lib/time.ts";
import {
  type Commit,
  commit,
  logChange,
  type NewChange,
  newChangeId,
  retire,
  selectRevision,
  untilCommitted,
} from "./commit.ts";
import { type Draft, draft, type Memory } from "./memory.ts";
import { type MemoryScope, type Owner, readScopes, scopeOfOwner } from "./scope.ts";
import { saysAny, type Wording } from "./wording.ts";

export const profileSchema = z
  .object({
    id: z.string(),
    user: z.string(),
    version: z.int(),
    text: z.string(),
    change_id: z.string(),
    created_at: z.iso.datetime(),
  })
  .meta({ id: "Profile" });
export const poolProfileSchema = profileSchema
  .omit({ user: true })
  .extend({ pool: z.string() })
  .meta({ id: "PoolProfile" });
export type Profile = Omit<z.infer<typeof profileSchema>, "user">;

/** A profile is a memory that search does not see, so it is superseded, reverted and erased like any other. */
export interface ProfileRow extends Memory {
  /** The highest version so far, which after a revert is not the active one. */
  latest: number;
  /** The kind of its change. Any but `profile` and `consolidation` only took lines out. */
  made_by: NewChange["kind"];
}

export function isShortened({ made_by }: ProfileRow): boolean {
  return made_by !== "profile" && made_by !== "consolidation";
}

/**
 * The active version comes first, if there is one. Then come the latest that a person wrote and the latest that a
 * consolidation wrote, newest first.
 */
export function selectProfiles(scope: MemoryScope): Statement {
  return sql`
    WITH versions AS MATERIALIZED (
      SELECT m.seq, m.status, m.position, c.kind AS made_by FROM memories m CROSS JOIN memory_changes c ON c.id = m.change_id
      WHERE m.scope_id = (SELECT id FROM memory_scopes WHERE id = ${scope.id}) AND m.kind = 'profile'
      AND m.status IN ('active', 'superseded', 'reverted'))
    SELECT m.*, v.made_by, (SELECT max(position) FROM versions) AS latest FROM versions v CROSS JOIN memories m ON m.seq = v.seq
    WHERE v.seq IN (
      SELECT * FROM (SELECT seq FROM versions ORDER BY status = 'active' DESC LIMIT 1)
      UNION SELECT max(seq) FROM versions WHERE status != 'reverted' AND made_by IN ('profile', 'consolidation') GROUP BY made_by)
    ORDER BY m.status = 'active' DESC, m.seq DESC`;
}

export function selectActiveProfile(...scopes: MemoryScope[]): Statement {
  return sql`SELECT m.* FROM memory_scopes s CROSS JOIN memories m ON m.scope_id = s.id
    WHERE s.id IN ${oneOf(scopes.map(({ id }) => id))} AND m.status = 'active' AND m.kind = 'profile'`;
}

export async function readProfile<Whose extends Owner>(
  shards: Shards,
  tenant: string,
  owner: Whose,
): Promise<(Profile & Whose) | undefined> {
  const scope = scopeOfOwner(tenant, owner);
  const row = await shards.at(scope.id).first<Memory>(selectActiveProfile(scope));
  if (!row) return undefined;
  const { id, text, change_id } = row;
  const profile: Profile = { id, version: row.position ?? 0, text, change_id, created_at: isoTime(row.created_at) };
  return { ...owner, ...profile };
}

/** The profiles that say anything, in the order of their scopes. */
export async function profileTexts(
  shards: Shards,
  scopes: readonly MemoryScope[],
): Promise<{ pool: string | null; text: string }[]> {
  const rows = await readScopes<Memory>(shards, scopes, (own) => selectActiveProfile(...own));
  return scopes.flatMap(({ id, pool }) => {
    const text = rows.find(({ scope_id }) => scope_id === id)?.text.trim();
    return text ? { pool, text } : [];
  });
}

type NextProfile = Pick<Commit, "moves" | "retirements"> & { added: Draft[] };

/**
 * Nothing when the text is unchanged, unless the version is a shortened one: a revert of the change that shortened it
 * would then bring back lines that must stay out.
 */
export function nextProfile(current: ProfileRow | undefined, text: string): NextProfile {
  const active = current?.status === "active" ? [current] : [];
  const next = draft({ kind: "profile", text, position: (current?.latest ?? 0) + 1 });
  const isSame = active[0]?.text === next.text && !isShortened(active[0]);
  return isSame ? { added: [] } : { added: [next], ...retire(active, next.id) };
}

/**
 * The profile without any line that shares a word with a removed memory. A model may have put the memory in other
 * words, so if one has written the profile since, only a person's lines stay. The next consolidation starts from the
 * last whole version, and so restores the rest.
 */
export function profileWithout(
  versions: readonly ProfileRow[],
  removed: readonly { memory: Memory; own: Wording }[],
): NextProfile {
  const [current] = versions;
  if (current?.status !== "active") return { added: [] };
  const [byPerson, byModel] = ["profile", "consolidation"].map((kind) =>
    versions.find(({ made_by }) => made_by === kind),
  );
  const wasSeen = removed.some(
    ({ memory }) =>
      memory.status !== "pending" && Math.min(memory.at, memory.created_at) <= (byModel?.created_at ?? -Infinity),
  );
  const written = new Set(byPerson?.text.split("\n"));
  const anyWord = removed.map(({ own }) => ({ ...own, needed: 1 }));
  const lines = current.text.split("\n").filter((line) => (!wasSeen || written.has(line)) && !saysAny(line, anyWord));
  return nextProfile(current, lines.join("\n"));
}

export function putProfile(
  shards: Shards,
  scope: MemoryScope,
  text: string,
  key_id: string,
  mayReplace: (version: number | null) => boolean,
): Promise<Result<null>> {
  return untilCommitted(async () => {
    const [[read], [current]] = await shards
      .at(scope.id)
      .batch<[{ revision: number }, ProfileRow]>([selectRevision(scope), selectProfiles(scope)]);
    const next = nextProfile(current, text);
    if (next.added.length === 0) return ok(null);
    if (!mayReplace(current?.status === "active" ? current.position : null))
      return fail("precondition_failed", "The profile has changed since it was read. Read it again.");
    const id = newChangeId();
    const log = [logChange(scope, { id, kind: "profile", created_by: key_id })];
    return (await commit(shards, { scope, change_id: id, ...read, ...next, log, settled: true })) ? ok(null) : null;
  });
}
