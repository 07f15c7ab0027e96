// What a reader of a backup needs, without the schemas, which the console does not bundle.
export type { BackupLine, BackupStart, RestoreState } from "./backup.ts";

export const MAX_LINE_BYTES = 16 * 1024 * 1024;
