// Every write to a scope goes through `commit`, as one transaction.

import { inParameters, oneOf } from "../../../lib/db/any-of.ts";
import { type Statement, sql, when } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { randomHex } from "../../../lib/random.ts";
import { type Failure, fail, messageOf, type Result } from "../../../lib/result.ts";
import { DAY_MS } from "../../../lib/time.ts";
import { type Draft, type Memory, STATEMENT_KINDS, type Status } from "./memory.ts";
import { BEING_RESTORED, type MemoryScope } from "./scope.ts";
import { addToIndex, removeFromIndex, startScrubbing } from "./search-index.ts";
import type { Embedding } from "./vectors.ts";

export const WEEK_MS = 7 * DAY_MS;
const ATTEMPTS = 5;

export const CHANGE_KINDS = [
  "add",
  "edit",
  "archive",
  "document",
  "profile",
  "flush",
  "consolidation",
  "skill",
] as const;

export const CHANGE_STATUSES = ["pending", "running", "applied", "reverted", "rejected"] as const;

export interface NewChange {
  id: string;
  kind: (typeof CHANGE_KINDS)[number];
  status?: "pending" | "running";
  task_id?: string;
  /** The id of the key that asked for it. */
  created_by?: string;
  /** The digest of the request, when it came with an Idempotency-Key. */
  digest?: string;
  detail?: object;
}

export interface Move {
  memory: Pick<Memory, "id" | "kind" | "status" | "text" | "document">;
  to: Status;
  superseded_by?: string;
}

/** The log's entry for a memory that a change takes out of use. A revert keeps it. */
export interface Retirement {
  memory_id: string;
  successor_id: string | null;
}

export interface Commit {
  scope: MemoryScope;
  change_id: string;
  /** The scope's revision when the plan was made. Absent when the plan depends on no read. */
  revision?: number;
  /** A further condition, in SQL. */
  provided?: Statement;
  added?: readonly (Draft & { embedding?: Embedding })[];
  moves?: readonly Move[];
  retirements?: readonly Retirement[];
  /** Writes the change's own row, and anything else that belongs in the transaction. */
  log: Statement[];
  /** Runs when the added memories have entered the index, and the retired ones have not yet left it. */
  whileBothIndexed?: Statement;
  /** True when the change needs no consolidation, so none is scheduled. */
  settled?: boolean;
}

export function newChangeId(): string {
  return `chg_${randomHex(12)}`;
}

export function logChange(scope: MemoryScope, change: NewChange): Statement {
  const { id, kind, status = "applied", task_id = null, created_by = null, digest = null, detail } = change;
  return sql`
    INSERT INTO memory_changes (id, tenant, scope_id, kind, status, task_id, created_at, created_by, digest, detail)
    VALUES (${id}, ${scope.tenant}, ${scope.id}, ${kind}, ${status}, ${task_id}, ${Date.now()}, ${created_by}, ${digest},
      ${detail ? JSON.stringify(detail) : null})`;
}

export function notLogged(changeId: string): Statement {
  return sql`NOT EXISTS (SELECT 1 FROM memory_changes WHERE id = ${changeId})`;
}

/** For distinct ids. */
export function allActive(ids: readonly string[]): Statement {
  return sql`(SELECT count(*) FROM memories WHERE id IN ${oneOf(ids)} AND +status = 'active') = ${ids.length}`;
}

/** Gives one row. Read it before, or together with, the rows that a plan depends on. */
export function selectRevision(scope: MemoryScope): Statement {
  return sql`SELECT coalesce((SELECT revision FROM memory_scopes WHERE id = ${scope.id}), 0) AS revision`;
}

/** Takes the memories out of use: superseded when there is a successor, and else archived. */
export function retire(
  memories: readonly Move["memory"][],
  successor?: string,
): { moves: Move[]; retirements: Retirement[] } {
  return {
    moves: memories.map((memory) => ({ memory, to: successor ? "superseded" : "archived", superseded_by: successor })),
    retirements: memories.map(({ id }) => ({ memory_id: id, successor_id: successor ?? null })),
  };
}

/** D1 has no way to end a batch on a condition, except to break a constraint. */
function guard({ scope, revision, provided, added = [], moves = [], settled }: Commit): Statement[] {
  const now = Date.now();
  // A correction takes lines out of a user's profile, which is then written anew at once and not in a week.
  const corrects =
    scope.user !== null && moves.some(({ memory, to }) => STATEMENT_KINDS.includes(memory.kind) && to !== "active");
  const hasProfile = sql`EXISTS (SELECT 1 FROM memories WHERE scope_id = ${scope.id} AND status = 'active' AND kind = 'profile')`;
  const due = sql`iif(${Number(corrects)} AND ${hasProfile}, ${now}, ${now + WEEK_MS})`;
  return [
    sql`INSERT OR IGNORE INTO memory_scopes (id, tenant, user, pool) VALUES (${scope.id}, ${scope.tenant}, ${scope.user}, ${scope.pool})`,
    sql`UPDATE memory_scopes SET revision = iif(
        NOT EXISTS (SELECT 1 FROM user_erasures WHERE scope_id = ${scope.id} AND stage = 'memories')
        AND tenant NOT IN ${BEING_RESTORED}
        ${when(revision !== undefined, sql`AND revision = ${revision ?? 0}`)} AND ${provided ?? sql`1`}, revision + 1, NULL)
      ${when(!settled && added.length + moves.length > 0, sql`, consolidate_at = min(coalesce(consolidate_at, 1 << 62), ${due})`)}
      WHERE id = ${scope.id}`,
  ];
}

function statementsOf(plan: Commit): Statement[] {
  const { scope, change_id, added = [], moves = [], retirements = [] } = plan;
  const now = Date.now();
  const isSearched = (kind: string, status: Status): boolean => status === "active" && kind !== "profile";
  const leaving = moves.filter(({ memory, to }) => memory.status === "active" && to !== "active");
  const entering = [
    ...added.filter(({ kind, status }) => isSearched(kind, status)),
    ...moves
      .filter(({ memory, to }) => memory.status !== "active" && isSearched(memory.kind, to))
      .map(({ memory }) => memory),
  ];
  return [
    ...guard(plan),
    ...plan.log,
    ...inParameters(added.map(({ embedding: _, ...row }) => row)).map(
      (json) => sql`
        INSERT INTO memories
        SELECT NULL, value ->> 'id', ${scope.id}, ${change_id}, value ->> 'kind', value ->> 'status', value ->> 'superseded_by',
          value ->> 'at', value ->> 'confidence', value ->> 'task_id', value ->> 'role', value ->> 'conversation',
          value ->> 'document', value ->> 'position', value ->> 'sources', ${now}, ${now}, value ->> 'metadata', value ->> 'text'
        FROM json_each(${json}) ORDER BY key`,
    ),
    ...inParameters(moves.map(({ memory, to, superseded_by }) => [memory.id, to, superseded_by])).map(
      (json) => sql`UPDATE memories SET status = j.value ->> 1, superseded_by = j.value ->> 2, updated_at = ${now}
        FROM json_each(${json}) j WHERE memories.id = j.value ->> 0`,
    ),
    ...inParameters(retirements).map(
      (json) => sql`INSERT OR REPLACE INTO memory_retirements
        SELECT value ->> 'memory_id', ${change_id}, value ->> 'successor_id' FROM json_each(${json})`,
    ),
    ...addToIndex(scope.tenant, entering),
    ...(plan.whileBothIndexed ? [plan.whileBothIndexed] : []),
    ...(leaving.length > 0 ? removeFromIndex(oneOf(leaving.map(({ memory }) => memory.id))) : []),
  ];
}

/** False, with nothing written, when the scope's revision has changed, the condition fails, the user is being erased or the tenant restored. */
export async function commit(shards: Shards, plan: Commit): Promise<boolean> {
  const db = await shards.place(plan.scope.id);
  await startScrubbing(db);
  try {
    await db.batch(statementsOf(plan));
    return true;
  } catch (error) {
    if (messageOf(error).includes("NOT NULL constraint failed: memory_scopes.revision")) return false;
    throw error;
  }
}

export function busy(): Failure {
  return fail(
    "conflict",
    "These memories are being changed by other requests, erased or restored. Send this one again shortly.",
  );
}

/** Repeats an attempt, which reads, plans and commits, for as long as it gives null for a refused commit. */
export async function untilCommitted<T>(attempt: () => Promise<Result<T> | null>): Promise<Result<T>> {
  for (let count = 0; count < ATTEMPTS; count++) {
    const outcome = await attempt();
    if (outcome) return outcome;
  }
  return busy();
}
