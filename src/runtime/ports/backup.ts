import type { Deployment } from "../../adapters/deployment/deployment.ts";
import type { Statement } from "../../lib/db/database.ts";
import type { Cursor } from "../../lib/page.ts";
import type { Result } from "../../lib/result.ts";

export interface BackingUp {
  tenant: string;
  began: number;
}

/** `from` is the tenant that the backup was made of, and `began` when that was. */
export interface Restoring extends BackingUp {
  from: string;
}

export interface SectionPage {
  rows: unknown[];
  /** How many of the section's things the rows add, if that is not their number. */
  count?: number;
  /** Null at the section's end. */
  next: Cursor | null;
}

/** One kind of thing in a backup. Every step of a restore may be run twice. */
export interface BackupSection {
  /** It is stored in files, and shown after a count with spaces for underscores. */
  name: string;
  /** Those that it carries or rebuilds. */
  tables: string[];
  /** It is read first, and the backup fails if a definition or a label changes meanwhile. */
  withCatalog?: boolean;
  /** About a megabyte and a half, or one larger row. */
  read(deployment: Deployment, backup: BackingUp, cursor: Cursor | undefined): Promise<Result<SectionPage>>;

  /** Gives false if the tenant has such data of its own. With `claim`, it also keeps other writers out. */
  isVacant?(deployment: Deployment, tenant: string, claim: boolean): Promise<boolean>;
  /** The rows come from a file, so they are checked, and the tenant is never taken from them. */
  write(deployment: Deployment, restore: Restoring, rows: unknown[], page: number): Promise<Result<null>>;
  /** Part of the one transaction in which the definitions go live. */
  commit?(tenant: string): Statement[];
  /** After that transaction. */
  finish?(deployment: Deployment, tenant: string): Promise<void>;
  /** Removes some of what an unfinished restore wrote. Gives true when none is left. */
  abandon?(deployment: Deployment, tenant: string): Promise<boolean>;
}

/** What a backup does with a feature's tables. A test fails for a table that is named nowhere. */
export interface Backup {
  carries?: BackupSection[];
  /** By the words in which users are told that it is not carried. */
  leaves?: Record<string, string[]>;
  /** Caches, leases and counters that nobody would miss. */
  scratch?: string[];
  /** Runs last in the transaction in which the definitions go live. */
  onRestore?(tenant: string): Statement[];
}
