// The lines of a backup: a start, pages numbered from 1, and an end.

import { z } from "zod";
import { host } from "../schemas/fields.ts";

/** Raise it when a release writes what an earlier one would misread. A later release reads every earlier format. */
export const BACKUP_FORMAT = 1;
export const MAX_PAGE_ROWS = 3000;

const backup = z.string().regex(/^backup_[0-9a-f]{32}$/);
const section = z.string().max(64);
const secret = z.object({ name: z.string().regex(/^\w{1,64}$/), hosts: z.array(host).max(50).nullable() });

const startSchema = z.object({
  type: z.literal("start"),
  backup,
  format: z.int().min(1),
  tenant: z.string().max(64),
  created_at: z.iso.datetime(),
  sections: z.array(section).max(100),
  secrets: z.array(secret).max(1000).meta({ description: "Without their values" }),
  not_carried: z.array(z.string().max(200)).max(100),
});

const pageSchema = z.object({
  type: z.literal("page"),
  backup,
  number: z.int().min(1),
  section,
  count: z.int().min(0).meta({ description: "How many of the section's things it adds" }),
  rows: z.array(z.unknown()).max(MAX_PAGE_ROWS),
});

const endSchema = z.object({ type: z.literal("end"), backup, pages: z.int().min(0) });

export const backupLineSchema = z.discriminatedUnion("type", [startSchema, pageSchema, endSchema]);
export type BackupLine = z.infer<typeof backupLineSchema>;
export type BackupStart = z.infer<typeof startSchema>;
export type BackupPage = z.infer<typeof pageSchema>;

export const restoreSchema = z.object({
  status: z.enum(["running", "completed"]),
  pages: z.int().meta({ description: "How many are stored. Send the next one, or the end" }),
  missing_secrets: z.array(secret).optional().meta({ description: "In the reply to the end" }),
  warnings: z.array(z.string()).optional().meta({ description: "In the reply to the end" }),
});
export type RestoreState = z.infer<typeof restoreSchema>;
