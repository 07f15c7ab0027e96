import { messageOf, type Problem } from "../result.ts";

/**
 * D1 tells its faults apart only by their messages. The first match counts: an overload can end in a reset too.
 * Each of the first three also matches the message that Reins gives for it.
 */
const MESSAGES = {
  full: /database is full|maximum DB size|maximum account storage|SQLITE_FULL/i,
  daily_limit: /free tier daily|daily limit/i,
  overloaded: /overloaded|exceeded (?:timeout|its CPU time limit|its memory limit)/i,
  reset: /Network connection lost|code was updated|caused object to be reset|transient issue/i,
};

export type StorageFault = keyof typeof MESSAGES | "unknown";

/** How the message of a `NameClash` begins. Only its message crosses from a task's object. */
const CLASH = "Reins cannot make its tables";

/** The database has tables, indexes or views of another program's under names that Reins needs, or is in use under another binding. */
export class NameClash extends Error {
  constructor(binding: string, clash: { names: string[] } | { formerly: string }) {
    const why =
      "names" in clash
        ? `already has ${clash.names.join(", ")}, which Reins did not make. Nothing was changed. Bind ${binding} to a database that only Reins uses, or rename yours.`
        : `holds the rows of ${clash.formerly}. Nothing was changed. Bind it as ${clash.formerly}, and give ${binding} a database of its own.`;
    super(`${CLASH}: the D1 database bound as ${binding} ${why}`);
  }
}

/** Only its message crosses from a task's object, so that is where an error names its database. */
export function inShard(binding: string, message: string): string {
  return `${message} (in ${binding})`;
}

/** What a caller is told of the error. */
export function describeFault(error: unknown): string {
  const shard = /\(in (REINS_DB_\d+)\)/.exec(messageOf(error))?.[1];
  const { message } = STORAGE_FAULTS[storageFault(error)];
  return shard ? message.replace("D1", `D1 (${shard})`).replace("binding DB", `binding ${shard}`) : message;
}

/** The problem, if the error is a `NameClash` or wraps one. Trying again does not help. */
export function clashIn(error: unknown): Problem | undefined {
  const message = messageOf(error).replace(/^StorageError: /, "");
  return message.startsWith(CLASH) ? { code: "database_conflict", message } : undefined;
}

export function storageFault(error: unknown): StorageFault {
  const message = messageOf(error);
  return (Object.keys(MESSAGES) as (keyof typeof MESSAGES)[]).find((kind) => MESSAGES[kind].test(message)) ?? "unknown";
}

/** What a caller is told, and how long it should wait before it tries again. */
export const STORAGE_FAULTS: Record<StorageFault, { message: string; retry_after_s: number }> = {
  full: {
    message:
      "The D1 database is full. Lower TRACE_RETENTION_DAYS, set TASK_RETENTION_DAYS, bind another database, or move to the Paid plan.",
    retry_after_s: 60,
  },
  daily_limit: {
    message: "D1 has reached the Free plan's daily limit. It renews at 00:00 UTC, or move to the Paid plan.",
    retry_after_s: 60,
  },
  overloaded: { message: "D1 is overloaded. Send fewer requests at once.", retry_after_s: 10 },
  reset: { message: "D1 is restarting, or its connection was lost.", retry_after_s: 2 },
  unknown: {
    message: "D1 did not answer. If this lasts, check the binding DB.",
    retry_after_s: 2,
  },
};
