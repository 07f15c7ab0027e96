import { existsSync, renameSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { type Contents, describeCounts, writeBackup } from "../../client/backup.ts";
import { type ReinsClient, ReinsError } from "../../client/index.ts";
import { caveats, progress } from "../common/backup.ts";
import { CliError, defineCommand, EXIT } from "../common/command.ts";
import { note } from "../common/terminal.ts";

/** The server ends a backup whose definitions change while they are read. */
const ATTEMPTS = 3;

async function download(client: ReinsClient, path: string): Promise<Contents> {
  const tell = progress();
  for (let attempt = 1; ; attempt++) {
    rmSync(path, { force: true });
    const file = await open(path, "wx", 0o600);
    try {
      const contents = await writeBackup(
        client,
        (bytes) => file.appendFile(bytes),
        (pages) => tell(`${pages} pages read…`),
      );
      await file.sync();
      return contents;
    } catch (error) {
      if (!(error instanceof ReinsError && error.code === "conflict") || attempt === ATTEMPTS) throw error;
      note("The deployment changed under the backup, which starts again.");
    } finally {
      await file.close();
    }
  }
}

export const command = defineCommand({
  summary: "Write the tenant's definitions, with versions and labels, and all its memory to a file",
  usage: ["backup FILE [--force]"],
  arity: [1, 1],
  options: { force: { type: "boolean" } },
  async run({ args: [file = ""], flags, connect, report }) {
    if (existsSync(file) && !flags.force) throw new CliError(`${file} exists. Give another name, or --force.`);
    const client = connect();
    // A backup that fails must not take the place of one that is whole.
    const partial = `${file}.${process.pid}.partial`;
    const remove = (): void => rmSync(partial, { force: true });
    process.once("exit", remove);
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(EXIT.interrupted));
    const contents = await download(client, partial);
    renameSync(partial, file);

    const { tenant, created_at, secrets, not_carried } = contents.start;
    const names = secrets.map(({ name }) => name);
    report(
      { file, tenant, created_at, counts: contents.counts, secrets, not_carried },
      [
        `Backed up the tenant '${tenant}' to ${file} (${describeCounts(contents)}).`,
        ...(names.length > 0 ? [`Keep the values of these secrets, which a restore needs: ${names.join(", ")}.`] : []),
        ...caveats(contents),
      ].join("\n"),
    );
    return EXIT.ok;
  },
});
