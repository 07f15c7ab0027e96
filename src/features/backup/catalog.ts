// Every kind of definition, with its versions and labels.

import { z } from "zod";
import { BY_CODE } from "../../adapters/catalog/shipped.ts";
import type { Deployment } from "../../adapters/deployment/deployment.ts";
import { KINDS, rulesOf } from "../../definitions/kinds.ts";
import { label, name } from "../../definitions/schemas/fields.ts";
import type { Kind } from "../../definitions/schemas/reference.ts";
import { LOADED } from "../../definitions/tools/index.ts";
import { type Statement, sql } from "../../lib/db/database.ts";
import { firstRows, wasCut } from "../../lib/db/first-rows.ts";
import type { JsonObject } from "../../lib/json.ts";
import { describeDetails } from "../../lib/result.ts";
import { preview } from "../../lib/text.ts";
import { parseWith } from "../../lib/validate.ts";
import type { BackupSection } from "../../runtime/ports/backup.ts";
import { hasDefinitions } from "./progress.ts";
import { carriedTable, objectText, time } from "./table.ts";

const address = { kind: z.enum(KINDS), name };
const number = z.int().min(1).max(999_999_999);

const versions = carriedTable({
  name: "versions",
  table: "definitions",
  key: ["kind", "name", "version"],
  columns: {
    ...address,
    version: number,
    digest: z.string().regex(/^\w{1,64}$/),
    created_at: time,
    created_by: z.string().max(100),
    body: objectText,
  },
});

/** Labels count on the backup's numbers. So the versions that code has shipped here make way, and follow them if they are new. */
function aroundCode(tenant: string, restoring: Statement[]): Statement[] {
  return [
    sql`UPDATE definitions SET version = -version WHERE tenant = ${tenant}`,
    ...restoring,
    sql`DELETE FROM definitions WHERE tenant = ${tenant} AND version < 0 AND (kind, name, digest) IN (
      SELECT kind, name, digest FROM definitions WHERE tenant = ${tenant} AND version > 0 AND created_by = ${BY_CODE})`,
    sql`UPDATE definitions SET version = top.highest - version
      FROM (SELECT kind, name, max(max(version), 0) AS highest FROM definitions WHERE tenant = ${tenant} GROUP BY kind, name) top
      WHERE tenant = ${tenant} AND definitions.kind = top.kind AND definitions.name = top.name AND version < 0`,
  ];
}

export const catalogSections: BackupSection[] = [
  {
    ...carriedTable({
      name: "definitions",
      table: "heads",
      key: ["kind", "name"],
      columns: { ...address, version: number, archived_at: time.nullable() },
    }),
    isVacant: async ({ db }, tenant) => !(await db.first(sql`SELECT 1 WHERE ${hasDefinitions(tenant)}`)),
  },
  { ...versions, commit: (tenant) => aroundCode(tenant, versions.commit?.(tenant) ?? []) },
  carriedTable({
    name: "label_moves",
    table: "labels",
    key: ["kind", "name", "label", "generation"],
    columns: {
      ...address,
      label,
      generation: number,
      version: number,
      created_at: time,
      undone_at: time.nullable(),
      frozen: objectText,
    },
  }),
  carriedTable({
    name: "canaries",
    table: "canaries",
    key: ["kind", "name", "label", "number"],
    columns: {
      ...address,
      label,
      number,
      version: number,
      percent: z.number().min(0).max(100),
      created_at: time,
      ended_at: time.nullable(),
      frozen: objectText,
    },
  }),
];

const REVIEWED = { definitions: 2000, bytes: 8_000_000 };
const MAX_WARNINGS = 100;

/**
 * A version that an earlier release stored must come back, so a restore refuses none for its content. It names the
 * live ones that a save would refuse here, and those that begin to act by themselves.
 */
export async function reviewCatalog({ db, settings }: Deployment, tenant: string): Promise<string[]> {
  const live = sql`SELECT kind, name, version, octet_length(body) AS size
    FROM heads CROSS JOIN definitions USING (tenant, kind, name, version)
    WHERE tenant = ${tenant} AND archived_at IS NULL AND kind NOT IN ('skills', 'datasets')`;
  const rows = await db.all<{ kind: Kind; name: string; body: string; found: number }>(sql`
    SELECT kind, name, body, found FROM ${firstRows(live, sql`size`, REVIEWED.definitions, REVIEWED.bytes)}
    CROSS JOIN definitions USING (kind, name, version) WHERE tenant = ${tenant} ORDER BY kind, name`);
  const warnings = rows.flatMap(({ kind, name, body }) => {
    const { [LOADED]: _, ...written } = JSON.parse(body) as JsonObject;
    const rules = rulesOf(kind);
    const parsed = parseWith(rules.schema, written);
    const faults = parsed.ok
      ? describeDetails(rules.check(parsed.value, { name, allowPrivate: settings.allowPrivate }))
      : parsed.problem.message;
    if (faults) return `${kind}/${name} could not be saved here as it is, and may not run. ${preview(faults, 500)}`;
    return kind === "triggers" && written.cron
      ? `${kind}/${name} now fires on its schedule here. Archive it in the old deployment, or it fires in both.`
      : [];
  });
  const isPartial = wasCut(rows) || warnings.length > MAX_WARNINGS;
  return [
    ...warnings.slice(0, MAX_WARNINGS),
    ...(isPartial ? ["There are too many definitions to review them all."] : []),
  ];
}
