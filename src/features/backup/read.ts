// A backup is read a page for each request. All of its state is in the cursor, so the server stores nothing.

import { z } from "zod";
import { listSecrets } from "../../adapters/access/secrets.ts";
import { readRevision } from "../../adapters/catalog/store.ts";
import { BACKUP_FORMAT, type BackupLine } from "../../definitions/api/backup.ts";
import { type Cursor, encodeCursor, type Page } from "../../lib/page.ts";
import { randomHex } from "../../lib/random.ts";
import { fail, invalid, ok, type Result } from "../../lib/result.ts";
import { isoTime } from "../../lib/time.ts";
import type { BackupSection } from "../../runtime/ports/backup.ts";
import type { Services } from "../../runtime/ports/services.ts";

export function sectionsOf({ features }: Pick<Services, "features">): BackupSection[] {
  return features
    .flatMap(({ backup }) => backup?.carries ?? [])
    .sort((a, b) => Number(b.withCatalog ?? false) - Number(a.withCatalog ?? false));
}

/** The backup's id, when it began, the catalog's revision then, the pages so far, a section, and that section's own cursor. */
const cursorSchema = z.tuple([z.string(), z.int(), z.string(), z.int(), z.string()], z.union([z.string(), z.number()]));

async function start(services: Services, tenant: string): Promise<Page<BackupLine>> {
  const { db, features } = services;
  const [backup, began] = [`backup_${randomHex(16)}`, Date.now()];
  const [revision, secrets] = await Promise.all([readRevision(db, tenant), listSecrets(db, tenant, { limit: 1000 })]);
  const sections = sectionsOf(services).map(({ name }) => name);
  const line: BackupLine = {
    type: "start",
    backup,
    format: BACKUP_FORMAT,
    tenant,
    created_at: isoTime(began),
    sections,
    secrets: secrets.data.map(({ name, hosts }) => ({ name, hosts })),
    not_carried: [...new Set(features.flatMap((feature) => Object.keys(feature.backup?.leaves ?? {})))],
  };
  return { data: [line], next_cursor: encodeCursor([backup, began, revision, 0, sections[0] ?? ""]) };
}

export async function readBackup(
  services: Services,
  tenant: string,
  cursor?: Cursor,
): Promise<Result<Page<BackupLine>>> {
  if (!cursor) return ok(await start(services, tenant));
  const sections = sectionsOf(services);
  const parsed = cursorSchema.safeParse(cursor).data;
  const section = sections.find(({ name }) => name === parsed?.[4]);
  if (!parsed || !section)
    return invalid([{ path: "cursor", message: "Pass the next_cursor of the page before, unchanged" }]);
  const [backup, began, revision, before, , ...own] = parsed;

  const page = await section.read(services, { tenant, began }, own.length > 0 ? own : undefined);
  if (!page.ok) return page;
  if (section.withCatalog && (await readRevision(services.db, tenant)) !== revision)
    return fail("conflict", "A definition or a label changed while they were being read. Start the backup again.");
  const { rows, count = rows.length, next } = page.value;
  const pages = before + Number(rows.length > 0);
  const data: BackupLine[] =
    rows.length > 0 ? [{ type: "page", backup, number: pages, section: section.name, count, rows }] : [];
  const following = next ? section : sections[sections.indexOf(section) + 1];
  return ok(
    following
      ? { data, next_cursor: encodeCursor([backup, began, revision, pages, following.name, ...(next ?? [])]) }
      : { data: [...data, { type: "end", backup, pages }], next_cursor: null },
  );
}
