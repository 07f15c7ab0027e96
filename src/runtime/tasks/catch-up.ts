// A task from before search and usage sends its whole journal to them when it next wakes. This wakes those that are at rest.

import { sql } from "../../lib/db/database.ts";
import type { Migration } from "../../lib/db/migrate.ts";
import type { CronJob } from "../ports/cron.ts";
import { type TaskAddress, withTask } from "../ports/task-object.ts";

const AT_ONCE = 100;
/** An old object outlives a deploy by five minutes at most, and the tasks that it ends meanwhile count too. */
const SETTLED_MS = 600_000;
const NAME = "catch_up";

/** The bookmark is past every row, and moves down through the rows. */
export const catchUpMigration: Migration = {
  id: "catch-up-1",
  statements: [`INSERT INTO bookmarks SELECT '${NAME}', ${Number.MAX_SAFE_INTEGER} WHERE EXISTS (SELECT 1 FROM tasks)`],
};

export const catchUp: CronJob = {
  name: NAME,
  calls: 2,
  isDue: () => sql`SELECT 1 FROM bookmarks, migrations
    WHERE name = ${NAME} AND id = ${catchUpMigration.id} AND applied_at < ${Date.now() - SETTLED_MS}`,
  async run({ db, env }) {
    const rows = await db.all<TaskAddress & { position: number }>(sql`
      SELECT rowid AS position, id, tenant FROM tasks WHERE rowid < (SELECT position FROM bookmarks WHERE name = ${NAME})
      ORDER BY rowid DESC LIMIT ${AT_ONCE}`);
    const woken = await Promise.allSettled(
      rows.map(({ tenant, id }) => withTask(env, tenant, id, (task) => task.catchUp())),
    );
    // One task that cannot be read must not hold all older ones back.
    const failed = woken.filter((outcome) => outcome.status === "rejected");
    if (failed.length > AT_ONCE / 10) throw failed[0]?.reason;
    const last = rows[AT_ONCE - 1];
    await db.all(
      last
        ? sql`UPDATE bookmarks SET position = ${last.position} WHERE name = ${NAME}`
        : sql`DELETE FROM bookmarks WHERE name = ${NAME}`,
    );
  },
};
