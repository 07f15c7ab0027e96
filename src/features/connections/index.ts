import { z } from "zod";
import { grantsMigration } from "../../adapters/oauth/grants.ts";
import { type Database, sql } from "../../lib/db/database.ts";
import { isoTime } from "../../lib/time.ts";
import type { Feature, UserAddress } from "../../runtime/ports/feature.ts";
import { grantRequestsMigration } from "./requests.ts";
import { endSessionsJob } from "./sessions.ts";

export const grantSchema = z.object({ connection: z.string(), created_at: z.iso.datetime() });

export async function listGrants(db: Database, { tenant, user }: UserAddress): Promise<z.infer<typeof grantSchema>[]> {
  const rows = await db.all<{ connection: string; at: number }>(sql`
    SELECT connection, max(created_at) AS at FROM grants WHERE tenant = ${tenant} AND user = ${user} GROUP BY connection LIMIT 1000`);
  return rows.map(({ connection, at }) => ({ connection, created_at: isoTime(at) }));
}

/** Whether there was one. */
export async function deleteGrant(db: Database, { tenant, user }: UserAddress, connection: string): Promise<boolean> {
  const theirs = sql`tenant = ${tenant} AND user = ${user} AND connection = ${connection}`;
  const [deleted = []] = await db.batch([
    sql`DELETE FROM grants WHERE ${theirs} RETURNING 1`,
    sql`DELETE FROM grant_requests WHERE ${theirs}`,
  ]);
  return (deleted as unknown[]).length > 0;
}

export const connections: Feature = {
  migrations: [grantsMigration, grantRequestsMigration],
  backup: { leaves: { "OAuth grants": ["grants", "grant_requests"] } },
  jobs: [endSessionsJob],
  prune: () => [sql`DELETE FROM grant_requests WHERE expires_at <= ${Date.now()}`],
  userData: {
    grants: {
      schema: z.array(grantSchema),
      list: async ({ db }, user) => ({ data: await listGrants(db, user), next_cursor: null }),
    },
  },
  eraseUser: ({ tenant, user }) =>
    [sql`grants`, sql`grant_requests`].map(
      (table) => sql`DELETE FROM ${table} WHERE tenant = ${tenant} AND user = ${user}`,
    ),
};
