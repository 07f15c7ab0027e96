import type { JsonObject } from "../common/json.ts";
import { type Database, sql } from "../db/database.ts";

const MAX_OFFERS = 1000;

/** An agent or a workflow, as a door lists it. */
export interface Offer {
  kind: "agents" | "workflows";
  name: string;
  created_at: number;
  description: string | null;
  input_schema: JsonObject | null;
}

export async function listOffers(db: Database, tenant: string): Promise<Offer[]> {
  const rows = await db.all<Omit<Offer, "input_schema"> & { input_schema: string | null }>(sql`
    SELECT kind, name, created_at, body ->> 'description' AS description, body -> 'input_schema' AS input_schema
    FROM heads JOIN definitions USING (tenant, kind, name, version)
    WHERE tenant = ${tenant} AND kind IN ('agents', 'workflows') AND archived_at IS NULL
    ORDER BY kind, name LIMIT ${MAX_OFFERS}`);
  return rows.map((row) => ({ ...row, input_schema: JSON.parse(row.input_schema ?? "null") as JsonObject | null }));
}
