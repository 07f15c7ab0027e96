import { subjectKey } from "../../core/journal/ids.ts";
import { pendingItems, type TaskState } from "../../core/journal/state.ts";
import { PEOPLE_KINDS } from "../../definitions/api/pending-kinds.ts";
import type { InboxItem } from "../../definitions/api/task.ts";
import { statusSchema, type TaskSummary } from "../../definitions/api/task.ts";
import { anyOf } from "../../lib/db/any-of.ts";
import { type Database, type Statement, sql, when } from "../../lib/db/database.ts";
import { type PartialPage, pageOfAll } from "../../lib/db/merge.ts";
import type { Shards } from "../../lib/db/shards.ts";
import type { Cursor, PageRequest } from "../../lib/page.ts";
import { preview } from "../../lib/text.ts";
import { inboxItem, summaryOf, taskView } from "../views/task.ts";
import { addSpend } from "./budgets.ts";
import { NOT_BEING_ERASED } from "./task-erasures.ts";
import { notErased } from "./tombstones.ts";

/** Larger arguments are left out of the inbox and read from the task. */
const INBOX_ARGS_CHARS = 16_000;
/** So many of the largest items fit in one parameter. */
const ITEMS_A_STATEMENT = 30;

/** What D1 knows of a task, as of one `seq`. */
export interface IndexEntry {
  tenant: string;
  home?: number;
  summary: TaskSummary;
  cost_usd: number;
  /** When its alarm should fire next. The sweep wakes it if that time is long past. */
  due_at: number | null;
  /** Null when the task has never had an item, so that there is none to remove. */
  inbox: InboxItem[] | null;
}

/** No inbox lists it. It is how the tasks that people hold are found. */
const TAKEOVER_KIND = "takeover" as InboxItem["kind"];

function takeoverRow(state: TaskState): InboxItem[] {
  const { takeover } = state;
  return takeover
    ? [inboxItem(state, { id: TAKEOVER_KIND, kind: TAKEOVER_KIND, since: takeover.since, expires_at: 0 })]
    : [];
}

export function indexEntry(state: TaskState, due_at: number | null): IndexEntry {
  const summary = summaryOf(taskView(state));
  const inbox = pendingItems(state).map((item): InboxItem => {
    const fits = JSON.stringify([item.args, item.value, item.message]).length <= INBOX_ARGS_CHARS;
    return {
      ...inboxItem(state, item),
      ...(fits ? {} : { args: undefined, value: undefined, message: item.message && preview(item.message, 1000) }),
    };
  });
  return {
    tenant: state.task.tenant,
    home: state.task.home,
    summary,
    cost_usd: state.usage.cost_usd,
    due_at,
    inbox: state.has_waited ? [...inbox, ...takeoverRow(state)] : null,
  };
}

/** Safe to repeat and to reorder: it changes nothing once a higher `seq` or a tombstone is there. */
export function writeIndex(entry: IndexEntry): Statement[] {
  const { tenant, summary, cost_usd, due_at, inbox } = entry;
  const { id, seq, status, user, parent_id } = summary;
  const subject = subjectKey(summary);
  const upsert = sql`
    INSERT INTO tasks SELECT ${id}, ${tenant}, ${seq}, ${status}, ${subject}, ${user}, ${parent_id}, ${Number(!parent_id && !summary.eval_id)},
      ${Date.parse(summary.created_at)}, ${due_at}, ${cost_usd}, ${JSON.stringify(summary)}
    WHERE ${notErased(id)}
    ON CONFLICT DO UPDATE SET seq = excluded.seq, status = excluded.status, due_at = excluded.due_at,
      cost_usd = excluded.cost_usd, summary = excluded.summary
    WHERE excluded.seq > seq OR (excluded.seq = seq AND excluded.due_at IS NOT due_at)`;
  const spend = entry.home ? [] : addSpend(entry);
  const failures = summary.failed_tools
    ? [sql`INSERT OR IGNORE INTO task_failures SELECT tenant, created_at, id FROM tasks WHERE id = ${id}`]
    : [];
  if (!inbox) return [...spend, upsert, ...failures];

  const isLatest = sql`(SELECT seq FROM tasks WHERE id = ${id}) = ${seq}`;
  const open = JSON.stringify(inbox.map((item) => item.id));
  return [
    ...spend,
    upsert,
    ...failures,
    sql`DELETE FROM pending WHERE task_id = ${id} AND id NOT IN (SELECT value FROM json_each(${open})) AND ${isLatest}`,
    ...Array.from({ length: Math.ceil(inbox.length / ITEMS_A_STATEMENT) }, (_, part) => {
      const items = inbox.slice(part * ITEMS_A_STATEMENT, (part + 1) * ITEMS_A_STATEMENT);
      const rows = items.map((item) => [item.id, item.kind, Date.parse(item.created_at), JSON.stringify(item)]);
      return sql`INSERT OR IGNORE INTO pending SELECT ${id}, value ->> 0, ${tenant}, value ->> 1, value ->> 2, value ->> 3
        FROM json_each(${JSON.stringify(rows)}) WHERE ${isLatest}`;
    }),
  ];
}

export function eraseIndex(taskId: string): Statement[] {
  return [
    sql`DELETE FROM pending WHERE task_id = ${taskId}`,
    sql`DELETE FROM task_failures WHERE (tenant, created_at, id) = (SELECT tenant, created_at, id FROM tasks WHERE id = ${taskId})`,
    sql`DELETE FROM tasks WHERE id = ${taskId}`,
  ];
}

/** Writes a task's row and takes it out again. In one transaction, nothing else ever sees it. */
export function probeIndex({ tenant, id }: { tenant: string; id: string }): Statement[] {
  return [
    sql`INSERT INTO tasks (id, tenant, seq, status, subject, is_top, created_at, cost_usd, summary)
      VALUES (${id}, ${tenant}, 0, 'running', '', 0, 0, 0, '{}')`,
    sql`DELETE FROM tasks WHERE id = ${id}`,
  ];
}

export interface TaskFilter extends PageRequest {
  status?: string;
  agent?: string;
  workflow?: string;
  user?: string;
  parent?: string;
  /** Leaves out children and trials. */
  top_level?: boolean;
  /** Only those that have `failed_tools`. */
  failed_tools?: boolean;
  takeover?: boolean;
  /** Only those that a user's token started. */
  by_token?: boolean;
  /** By when they were created. Both ends count. */
  since?: number;
  until?: number;
  /** It fails if a database is down, and does not go on without that one. */
  isWhole?: boolean;
}

interface ListedRow {
  id: string;
  created_at: number;
  json: string;
}

const inOrder = { key: (row: ListedRow): Cursor => [row.created_at, row.id] };
const parsed = <T>(row: ListedRow): T => JSON.parse(row.json) as T;

/** The planner has no statistics, so the index is named. Ends inside a WHERE. */
function narrowest(
  { status, agent, workflow, user, parent, failed_tools, takeover }: TaskFilter,
  tenant: string,
): Statement {
  if (takeover)
    return sql`(SELECT task_id AS id FROM pending WHERE tenant = ${tenant} AND kind = ${TAKEOVER_KIND}) CROSS JOIN tasks USING (id) WHERE`;
  if (parent) return sql`tasks INDEXED BY tasks_by_parent WHERE`;
  if (user) return sql`tasks INDEXED BY tasks_by_user WHERE`;
  if (failed_tools) return sql`task_failures CROSS JOIN tasks USING (tenant, created_at, id) WHERE`;
  if (!(agent ?? workflow) || status === "running") return sql`tasks INDEXED BY tasks_by_status WHERE`;
  if (!status || status === "completed") return sql`tasks INDEXED BY tasks_by_subject WHERE`;
  return sql`tasks INDEXED BY tasks_unfinished WHERE status NOT IN ('running', 'completed') AND`;
}

/** The filter as a condition on `tasks`, apart from the tenant and `takeover`. */
export function matching(filter: TaskFilter): Statement {
  const { status, user = null, parent = null, since = null, until = null } = filter;
  return sql`status ${anyOf(statusSchema.options, status)} AND is_top ${anyOf([1, 0], filter.top_level ? 1 : null)} AND id ${NOT_BEING_ERASED}
    ${when(filter.agent ?? filter.workflow, sql`AND subject = ${subjectKey(filter)}`)}
    ${when(user, sql`AND user = ${user}`)} ${when(parent, sql`AND parent_id = ${parent}`)}
    ${when(since !== null, sql`AND created_at >= ${since}`)} ${when(until !== null, sql`AND created_at <= ${until}`)}
    ${when(filter.failed_tools, sql`AND summary ->> 'failed_tools' IS NOT NULL`)}
    ${when(filter.by_token, sql`AND summary -> 'chat_id' IS NOT NULL`)}`;
}

/** Newest first. */
export function listTasks(shards: Shards, tenant: string, filter: TaskFilter): Promise<PartialPage<TaskSummary>> {
  const { limit, cursor, until, isWhole } = filter;
  // The cursor is the nearer bound, and the index must be entered there.
  const bounded = { ...filter, until: cursor && Number(cursor[0]) <= (until ?? 0) ? undefined : until };
  const query = sql`
    SELECT id, created_at, summary AS json FROM ${narrowest(filter, tenant)} tenant = ${tenant} AND ${matching(bounded)}
    ${when(cursor, sql`AND (created_at, id) < (${cursor?.[0] ?? 0}, ${cursor?.[1] ?? ""})`)}
    ORDER BY created_at DESC, id DESC LIMIT ${limit + 1}`;
  return pageOfAll(shards, query, { ...inOrder, descending: true, limit, isWhole }, parsed<TaskSummary>);
}

/**
 * Oldest first, as a queue is worked. Timers and signals are nobody's work, and are listed only by their kind.
 * `where` is a further condition on the rows.
 */
export function listInbox(
  shards: Shards,
  tenant: string,
  filter: PageRequest & { kind?: string; tool?: string; where: Statement; isOfOneTask: boolean },
): Promise<PartialPage<InboxItem>> {
  const { kind, tool = null, where, isOfOneTask, limit, cursor } = filter;
  // The plus keeps one task's items off the tenant's index.
  const query = sql`
    SELECT id, created_at, json_remove(item, '$.rated_by') AS json FROM pending WHERE ${when(isOfOneTask, sql`+`)}tenant = ${tenant} AND kind ${anyOf(PEOPLE_KINDS, kind)}
    ${when(tool, sql`AND item ->> 'tool' = ${tool}`)} AND ${where}
    AND task_id ${NOT_BEING_ERASED}
    AND (created_at, id) > (${cursor?.[0] ?? 0}, ${cursor?.[1] ?? ""}) ORDER BY created_at, id LIMIT ${limit + 1}`;
  return pageOfAll(shards, query, { ...inOrder, limit }, parsed<InboxItem>);
}

/** Takes the tasks that were due before `overdue`, and moves them to the back, so that a stuck one starves no other. */
export function claimOverdue(db: Database, overdue: number, limit: number): Promise<{ id: string; tenant: string }[]> {
  return db.all(sql`
    UPDATE tasks SET due_at = ${Date.now()}
    WHERE id IN (SELECT id FROM tasks WHERE due_at < ${overdue} ORDER BY due_at LIMIT ${limit}) RETURNING id, tenant`);
}
