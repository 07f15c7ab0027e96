import { isObject } from "../../src/lib/json.ts";
import { readChecklist } from "../common/checklist.ts";
import { defineCommand, EXIT, exitOf, jsonArgument, misuse } from "../common/command.ts";
import { readInput } from "../common/prompt.ts";
import { startWithFiles } from "../common/start.ts";
import { describeEnding } from "../common/steps.ts";
import { noteFiles, readUpload } from "../common/task-files.ts";
import { note } from "../common/terminal.ts";
import { watch } from "../common/watch.ts";

export const command = defineCommand({
  summary: "Run one task, showing its steps",
  usage: [
    "run AGENT INPUT [--user ID] [--metadata JSON] [--json-input] [--idempotency-key KEY] [--detach]",
    "run AGENT INPUT [--checklist FILE] [--start-at TIME] [--file FILE]... [--charset NAME]",
    "run --workflow NAME INPUT ...",
    "run AGENT - < input.txt",
  ],
  arity: [1, Number.POSITIVE_INFINITY],
  options: {
    workflow: { type: "string" },
    user: { type: "string" },
    metadata: { type: "string" },
    "json-input": { type: "boolean" },
    "idempotency-key": { type: "string" },
    checklist: { type: "string" },
    "start-at": { type: "string" },
    file: { type: "string", multiple: true },
    charset: { type: "string" },
    detach: { type: "boolean" },
  },
  async run({ args, flags, json, connect, report }) {
    const { workflow } = flags;
    const [agent, ...words] = workflow === undefined ? args : [undefined, ...args];
    const typed = words.join(" ");
    if (!typed) throw misuse("Give the input after the agent's name, or - to read it from standard input.");
    const text = typed === "-" ? await readInput() : typed;
    const input = flags["json-input"] ? jsonArgument("The input", text) : text;
    const metadata = jsonArgument("--metadata", flags.metadata ?? "{}");
    if (!isObject(metadata)) throw misuse('--metadata must be a JSON object, such as {"plan": "pro"}.');
    if (flags.charset !== undefined && !flags.file) throw misuse("--charset goes with --file.");
    const checklist = flags.checklist === undefined ? undefined : readChecklist(flags.checklist);
    const uploads = (flags.file ?? []).map((file) => readUpload(file, flags.charset));
    const twin = uploads.find(({ path }, at) => uploads.findIndex((other) => other.path === path) < at);
    if (twin) throw misuse(`Two files are named ${twin.path}, and one would replace the other. Rename one.`);
    const client = connect();
    const created = await startWithFiles(
      client,
      { agent, workflow, input, user: flags.user, metadata, checklist, start_at: flags["start-at"] },
      uploads,
      flags["idempotency-key"],
    );
    if (flags.detach) {
      report(created, created.id);
      return EXIT.ok;
    }
    note(`${created.id} ${flags["start-at"] ? "scheduled" : "started"}`);
    const prompts = process.stdin.isTTY && typed !== "-" && !json;
    const task = await watch(client, created, { after: 0, prompts, json, cancels: true, isUser: true });
    note(describeEnding(task));
    await noteFiles(client, task);
    return exitOf(task);
  },
});
