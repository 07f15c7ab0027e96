import { createReadStream, statSync } from "node:fs";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import {
  abandonRestore,
  type BackupFile,
  BackupFileError,
  checkBackup,
  describeCounts,
  isPacked,
  type Restored,
  restoreBackup,
} from "../../client/backup.ts";
import { type ReinsClient, ReinsError } from "../../client/index.ts";
import { caveats, progress } from "../common/backup.ts";
import { CliError, defineCommand, EXIT, misuse } from "../common/command.ts";
import { note } from "../common/terminal.ts";

/** Node's own streams, since its web streams read far ahead of a slow server. */
async function reading<T>(path: string, use: (file: BackupFile) => Promise<T>): Promise<T> {
  if (!statSync(path).isFile()) throw new CliError(`${path} is not a file. Give the one that \`reins backup\` wrote.`);
  const start = await buffer(createReadStream(path, { end: 1 }));
  try {
    return await use(() =>
      isPacked(start) ? pipeline(createReadStream(path), createGunzip(), () => {}) : createReadStream(path),
    );
  } catch (error) {
    throw error instanceof BackupFileError ? new CliError(`${path}: ${error.message}`) : error;
  }
}

async function restore(client: ReinsClient, file: BackupFile): Promise<Restored> {
  const tell = progress();
  let hasBegun = false;
  try {
    return await restoreBackup(client, file, (stored, pages) => {
      hasBegun = true;
      tell(`${stored} of ${pages} pages restored…`);
    });
  } catch (error) {
    if (hasBegun && error instanceof ReinsError)
      note("The restore has not finished. Run it again to go on, or undo it with `reins restore --abandon`.", "yellow");
    throw error;
  }
}

function describe(restored: Restored): string {
  const { start, already_restored, missing_secrets } = restored;
  const commands = missing_secrets.map(
    ({ name, hosts }) => `  reins secrets set ${name}${hosts ? ` --hosts '${hosts.join(",")}'` : ""}`,
  );
  return [
    `${already_restored ? "Nothing was written. An earlier run restored" : "Restored"} the backup of '${start.tenant}' from ${start.created_at} (${describeCounts(restored)}).`,
    ...(commands.length > 0 ? ["These secrets must be set:", ...commands] : []),
    ...caveats(restored),
  ].join("\n");
}

export const command = defineCommand({
  summary: "Put a backup into an empty tenant, or go on with one that was cut off",
  usage: ["restore FILE", "restore FILE --check", "restore --abandon"],
  arity: [0, 1],
  options: { check: { type: "boolean" }, abandon: { type: "boolean" } },
  async run({ args: [path], flags, connect, report }) {
    if (flags.abandon ? path !== undefined || flags.check : path === undefined)
      throw misuse("Write `reins restore FILE`, `reins restore FILE --check` or `reins restore --abandon`.");
    if (path === undefined) {
      await abandonRestore(connect());
      report({ done: true }, "Nothing is left of any unfinished restore. A completed one stays.");
    } else if (flags.check) {
      const contents = await reading(path, checkBackup);
      const { tenant, created_at } = contents.start;
      report(
        { tenant, created_at, counts: contents.counts },
        `${path} is a whole backup of '${tenant}' from ${created_at} (${describeCounts(contents)}).`,
      );
    } else {
      const client = connect();
      const restored = await reading(path, (file) => restore(client, file));
      const { start, pages: _, ...outcome } = restored;
      for (const warning of outcome.warnings) note(warning, "yellow");
      const { tenant, created_at, not_carried } = start;
      report({ tenant, created_at, not_carried, ...outcome }, describe(restored));
    }
    return EXIT.ok;
  },
});
