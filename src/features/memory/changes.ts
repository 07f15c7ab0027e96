// Reading the log of changes.
import { z } from "zod";
import { anyOf } from "../../lib/db/any-of.ts";
import { type Statement, sql, when } from "../../lib/db/database.ts";
import { logOfAll, type PartialPage } from "../../lib/db/merge.ts";
import type { Shards } from "../../lib/db/shards.ts";
import { type PageRequest, toPage } from "../../lib/page.ts";
import { isoTime } from "../../lib/time.ts";
import { type Dropped, droppedSchema } from "./learning/extract.ts";
import { type DraftSkill, draftSkillSchema } from "./learning/procedures.ts";
import { type Located, selectMemories, viewOf } from "./read.ts";
import { CHANGE_KINDS, CHANGE_STATUSES } from "./store/commit.ts";
import { memorySchema } from "./store/memory.ts";
import { holderOf, type Requester, type ScopeColumns, visibleTo } from "./store/scope.ts";

/** Of each list in one change. `GET /v1/memories?change_id=` pages through more. */
const SHOWN = 500;

export const changeSchema = z
  .object({
    id: z.string(),
    kind: z.enum(CHANGE_KINDS),
    status: z.enum(CHANGE_STATUSES),
    user: z.string().nullable(),
    pool: z.string().nullable(),
    task_id: z.string().nullable(),
    added_count: z.int(),
    retired_count: z.int(),
    skill: draftSkillSchema.nullable(),
    dropped: z.array(droppedSchema),
    created_at: z.iso.datetime(),
    created_by: z.string().nullable(),
    approved_at: z.iso.datetime().nullable(),
    approved_by: z.string().nullable(),
    reverted_at: z.iso.datetime().nullable(),
    reverted_by: z.string().nullable(),
  })
  .meta({ id: "MemoryChange" });
export const fullChangeSchema = changeSchema.extend({ added: z.array(memorySchema), retired: z.array(memorySchema) });
export type ChangeView = z.infer<typeof changeSchema>;
export type FullChange = z.infer<typeof fullChangeSchema>;

export interface ChangeRow extends ScopeColumns, Omit<ChangeView, "skill" | "dropped" | `${string}_at`> {
  seq: number;
  /** Of its scope. */
  revision: number;
  /** JSON. */
  skill: string | null;
  /** JSON. */
  dropped: string | null;
  created_at: number;
  approved_at: number | null;
  reverted_at: number | null;
}

/** Ends inside a WHERE, on the change `c`. */
export function selectChanges(requester: Pick<Requester, "tenant" | "scope">): Statement {
  return sql`
    SELECT c.seq, c.id, c.kind, c.status, s.user, s.pool, c.task_id,
      (SELECT count(*) FROM memories WHERE change_id = c.id) AS added_count,
      (SELECT count(*) FROM memory_retirements WHERE change_id = c.id) AS retired_count,
      c.detail -> 'skill' AS skill, c.detail -> 'dropped' AS dropped,
      c.created_at, c.created_by, c.approved_at, c.approved_by, c.reverted_at, c.reverted_by,
      c.scope_id, s.tenant, s.revision
    FROM memory_changes c CROSS JOIN memory_scopes s ON s.id = c.scope_id WHERE ${visibleTo(requester)}`;
}

export function skillIn({ skill }: Pick<ChangeRow, "skill">): DraftSkill | null {
  return JSON.parse(skill ?? "null") as DraftSkill | null;
}

function changeView({ seq: _, scope_id: _id, tenant: _tenant, revision: _revision, ...row }: ChangeRow): ChangeView {
  const time = (ms: number | null): string | null => (ms === null ? null : isoTime(ms));
  const times = {
    created_at: isoTime(row.created_at),
    approved_at: time(row.approved_at),
    reverted_at: time(row.reverted_at),
  };
  return { ...row, ...times, skill: skillIn(row), dropped: JSON.parse(row.dropped ?? "[]") as Dropped[] };
}

/** Newest first. Without a scope it lists the whole tenant's, as a reviewer's queue. */
export async function listChanges(
  shards: Shards,
  requester: Pick<Requester, "tenant" | "scope">,
  filter: PageRequest & Partial<Pick<ChangeView, "status" | "kind" | "task_id">>,
): Promise<PartialPage<ChangeView>> {
  const { status, kind, task_id = null, limit, cursor } = filter;
  const whose = requester.scope ? sql`scope_id = ${requester.scope.id}` : sql`tenant = ${requester.tenant}`;
  // The page is chosen first, so that only its changes have their memories counted. The plus keeps to the task's index.
  const below = (seq: string | number | undefined): Statement => sql`${selectChanges(requester)} AND c.seq IN (
    SELECT seq FROM memory_changes WHERE ${when(task_id, sql`task_id = ${task_id} AND +`)}${whose}
    AND status ${anyOf(changeSchema.shape.status.options, status)} AND kind ${anyOf(CHANGE_KINDS, kind)}
    ${when(seq !== undefined, sql`AND seq < ${seq ?? 0}`)} ORDER BY seq DESC LIMIT ${limit + 1}) ORDER BY c.seq DESC`;
  if (!requester.scope) return logOfAll(shards, below, filter, changeView);
  const rows = await shards.at(requester.scope.id).all<ChangeRow>(below(cursor?.[0]));
  return toPage(rows, limit, ({ seq }) => [seq], changeView);
}

export async function getChange(shards: Shards, requester: Requester, id: string): Promise<FullChange | undefined> {
  const [[row], added, retired] = await (await holderOf(shards, requester, sql`memory_changes`, id)).batch<
    [ChangeRow, Located, Located]
  >([
    sql`${selectChanges(requester)} AND c.id = ${id}`,
    sql`${selectMemories(requester)} AND m.change_id = ${id} ORDER BY m.seq LIMIT ${SHOWN}`,
    sql`${selectMemories(requester)} AND m.id IN (SELECT memory_id FROM memory_retirements WHERE change_id = ${id})
      ORDER BY m.seq LIMIT ${SHOWN}`,
  ]);
  return row && { ...changeView(row), added: added.map(viewOf), retired: retired.map(viewOf) };
}
