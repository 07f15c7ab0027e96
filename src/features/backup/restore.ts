// A restore takes a backup's lines in order, one for each request, and any of them may come again. Definitions wait
// out of sight and go live together at the end, so no agent runs on half of its memory.

import { listSecrets } from "../../adapters/access/secrets.ts";
import { newRevision } from "../../adapters/catalog/store.ts";
import {
  BACKUP_FORMAT,
  type BackupLine,
  type BackupPage,
  type BackupStart,
  type RestoreState,
} from "../../definitions/api/backup.ts";
import { sql } from "../../lib/db/database.ts";
import { type Failure, fail, failUnder, messageOf, ok, type Result } from "../../lib/result.ts";
import type { Services } from "../../runtime/ports/services.ts";
import { reviewCatalog } from "./catalog.ts";
import { hasDefinitions, isRunning, type Progress, readProgress, UNFINISHED } from "./progress.ts";
import { sectionsOf } from "./read.ts";

/** For one request. Each is a call to D1. */
const ABANDON_ROUNDS = 30;

function occupied(tenant: string, what: string): Failure {
  return fail(
    "conflict",
    `The tenant '${tenant}' already has ${what} of its own, and a restore does not mix with them. Use a new deployment, or the key of a new tenant.`,
  );
}

async function requireVacant(services: Services, tenant: string, claim: boolean): Promise<Result<null>> {
  for (const { name, isVacant } of sectionsOf(services))
    if (isVacant && !(await isVacant(services, tenant, claim))) return occupied(tenant, name.replaceAll("_", " "));
  return ok(null);
}

async function start(services: Services, tenant: string, line: BackupStart): Promise<Result<RestoreState>> {
  const { db } = services;
  const known = sectionsOf(services).map(({ name }) => name);
  if (line.format > BACKUP_FORMAT || !line.sections.every((name) => known.includes(name)))
    return fail("invalid_request", "A later release of Reins made this backup. Upgrade this deployment first.");
  let progress = await readProgress(db, tenant);
  if (!progress || (progress.status === "completed" && progress.backup !== line.backup)) {
    const vacant = await requireVacant(services, tenant, false);
    if (!vacant.ok) return vacant;
    await db.idempotentBatch([
      sql`INSERT INTO restores VALUES (${tenant}, ${line.backup}, 'running', 0, ${JSON.stringify(line)})
        ON CONFLICT DO UPDATE SET backup = excluded.backup, status = 'running', pages = 0, start = excluded.start
        WHERE status = 'completed' AND backup != excluded.backup`,
    ]);
    progress = await readProgress(db, tenant);
  }
  if (progress?.backup !== line.backup || progress.status === "abandoning") return fail("conflict", UNFINISHED);
  const { status, pages } = progress;
  const claimed = status === "running" ? await requireVacant(services, tenant, true) : ok(null);
  return claimed.ok ? ok({ status, pages }) : claimed;
}

async function storePage(
  services: Services,
  tenant: string,
  { start }: Progress,
  page: BackupPage,
): Promise<Result<null>> {
  const section = sectionsOf(services).find(({ name }) => name === page.section);
  if (!section) return fail("invalid_request", `Page ${page.number} is of no section that Reins knows.`);
  const restore = { tenant, from: start.tenant, began: Date.parse(start.created_at) };
  const written = await section.write(services, restore, page.rows, page.number);
  if (!written.ok) return written.problem.details ? failUnder(`page ${page.number}, rows`, written.problem) : written;
  await services.db.idempotentBatch([
    sql`UPDATE restores SET pages = max(pages, ${page.number}) WHERE tenant = ${tenant} AND backup = ${page.backup}`,
  ]);
  return written;
}

/** The first statement breaks a constraint, and so ends the batch, unless the catalog is still vacant. */
async function goLive(services: Services, tenant: string): Promise<Result<null>> {
  try {
    await services.db.batch([
      sql`UPDATE restores SET status = iif(${isRunning(tenant)} AND NOT ${hasDefinitions(tenant)}, 'completed', NULL)
        WHERE tenant = ${tenant}`,
      ...sectionsOf(services).flatMap(({ commit }) => commit?.(tenant) ?? []),
      ...services.features.flatMap(({ backup }) => backup?.onRestore?.(tenant) ?? []),
      sql`DELETE FROM restore_rows WHERE tenant = ${tenant}`,
      newRevision(tenant),
    ]);
  } catch (error) {
    if (!messageOf(error).includes("NOT NULL constraint failed: restores.status")) throw error;
  }
  const isLive = (await readProgress(services.db, tenant))?.status === "completed";
  return isLive ? ok(null) : occupied(tenant, "definitions");
}

async function end(services: Services, tenant: string, progress: Progress): Promise<Result<RestoreState>> {
  const live = progress.status === "running" ? await goLive(services, tenant) : ok(null);
  if (!live.ok) return live;
  for (const { finish } of sectionsOf(services)) await finish?.(services, tenant);
  const stored = new Set((await listSecrets(services.db, tenant, { limit: 1000 })).data.map(({ name }) => name));
  return ok({
    status: "completed",
    pages: progress.pages,
    missing_secrets: progress.start.secrets.filter(({ name }) => !stored.has(name)),
    warnings: await reviewCatalog(services, tenant),
  });
}

export async function restoreLine(services: Services, tenant: string, line: BackupLine): Promise<Result<RestoreState>> {
  if (line.type === "start") return start(services, tenant, line);
  const progress = await readProgress(services.db, tenant);
  if (progress?.backup !== line.backup || progress.status === "abandoning")
    return fail("conflict", "No restore of this backup is under way in this tenant. Send its first line first.");
  const { status, pages } = progress;
  if (line.type === "page" && line.number <= pages) return ok({ status, pages });
  if (line.type === "end" && line.pages === pages) return end(services, tenant, progress);
  if (line.type === "end" || line.number !== pages + 1 || status !== "running")
    return fail("conflict", `This line is out of order: ${pages} pages are stored.`);
  const stored = await storePage(services, tenant, progress, line);
  return stored.ok ? ok({ status, pages: line.number }) : stored;
}

/** Removes some of what an unfinished restore wrote, and gives true once none is left. A completed one stays. */
export async function abandonRestore(services: Services, tenant: string): Promise<boolean> {
  const { db } = services;
  const [found] = await db.idempotentBatch([
    sql`UPDATE restores SET status = 'abandoning' WHERE tenant = ${tenant} AND status != 'completed' RETURNING 1`,
  ]);
  if (!found?.length) {
    // It may have gone live and then been cut off, with its claims still in place.
    if ((await readProgress(db, tenant))?.status === "completed")
      for (const { finish } of sectionsOf(services)) await finish?.(services, tenant);
    return true;
  }
  let rounds = ABANDON_ROUNDS;
  for (const { abandon } of sectionsOf(services))
    for (let isClear = !abandon; !isClear; isClear = (await abandon?.(services, tenant)) === true)
      if (rounds-- <= 0) return false;
  await db.idempotentBatch([sql`DELETE FROM restores WHERE tenant = ${tenant} AND status = 'abandoning'`]);
  return true;
}
