import { z } from "zod";
import { subjectKey } from "../../core/journal/ids.ts";
import type { TaskSummary } from "../../definitions/api/task.ts";
import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { notErased } from "./tombstones.ts";

/** In the spend table, the row without a user is the total of the agent or workflow. */
export const EVERYONE = "";

/** What budgets need to know of a task. */
export interface Standing {
  tenant: string;
  summary: TaskSummary;
  cost_usd: number;
  due_at: number | null;
}

/** A subquery for the task's row, or for its entry in `task_costs` if that row is in another database. */
export function standingOf(id: Statement): Statement {
  return sql`(SELECT seq, status, due_at, cost_usd FROM tasks WHERE id = ${id}
    UNION ALL SELECT seq, status, due_at, cost_usd FROM task_costs WHERE id = ${id})`;
}

/**
 * Adds what a task has cost since its standing was last written, so it must precede that write in one batch.
 * A task's cost only grows, so a repeated or late batch adds nothing.
 */
export function addSpend({ tenant, summary, cost_usd }: Standing): Statement[] {
  const { id, user, eval_id, updated_at } = summary;
  if (cost_usd === 0 || eval_id) return [];
  return [
    sql`
    INSERT INTO spend
    SELECT ${tenant}, who.value, ${subjectKey(summary)}, ${updated_at.slice(0, 10)}, more
    FROM (SELECT ${cost_usd} - total(cost_usd) AS more FROM ${standingOf(sql`${id}`)}),
      json_each(${JSON.stringify(user === null ? [EVERYONE] : [EVERYONE, user])}) who
    WHERE more > 0 AND ${notErased(id)}
    ON CONFLICT DO UPDATE SET usd = usd + excluded.usd`,
  ];
}

/** A budget is one sum, so it is kept in `DB`. This is for a task whose own row is elsewhere. Safe to repeat and to reorder. */
export function writeCost(standing: Standing): Statement[] {
  const { summary, due_at, cost_usd } = standing;
  return [
    ...addSpend(standing),
    sql`INSERT INTO task_costs SELECT ${summary.id}, ${summary.seq}, ${summary.status}, ${due_at}, ${cost_usd} WHERE ${notErased(summary.id)}
      ON CONFLICT DO UPDATE SET seq = excluded.seq, status = excluded.status, due_at = excluded.due_at, cost_usd = excluded.cost_usd
      WHERE excluded.seq > seq OR (excluded.seq = seq AND excluded.due_at IS NOT due_at)`,
  ];
}

export function eraseCost(taskId: string): Statement {
  return sql`DELETE FROM task_costs WHERE id = ${taskId}`;
}

export const spendSchema = z.object({
  subject: z.string().meta({ description: "As in agents/support" }),
  day: z.iso.date(),
  usd: z.number(),
});

export function listSpend(db: Database, tenant: string, user: string): Promise<z.infer<typeof spendSchema>[]> {
  return db.all(sql`SELECT subject, day, usd FROM spend WHERE tenant = ${tenant} AND user = ${user}`);
}

export function eraseSpend(tenant: string, user: string): Statement {
  return sql`DELETE FROM spend WHERE tenant = ${tenant} AND user = ${user}`;
}
