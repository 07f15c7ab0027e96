import type { Task, TaskSummary } from "../../client/index.ts";
import { asText } from "../../src/lib/json.ts";
import { preview } from "../../src/lib/text.ts";
import { countArgument, defineCommand, EXIT, exitOf, misuse } from "../common/command.ts";
import { describeEnding, describePending } from "../common/steps.ts";
import { noteFiles } from "../common/task-files.ts";
import { note, table } from "../common/terminal.ts";
import { watch } from "../common/watch.ts";

function rowOf({ id, status, agent, workflow, user, created_at, usage, input_preview }: TaskSummary): string[] {
  const cost = usage.cost_usd === null ? "" : `$${usage.cost_usd.toFixed(4)}`;
  return [
    id,
    status,
    agent ?? workflow ?? "",
    user ?? "",
    `${created_at.slice(0, 16)}Z`,
    cost,
    preview(input_preview, 40),
  ];
}

function describe(task: Task): string {
  const output = task.output === null ? [] : [asText(task.output)];
  return [describeEnding(task), ...task.pending.map(describePending), ...output].join("\n\n");
}

export const command = defineCommand({
  summary: "List or search tasks, or read, follow, cancel or resume one",
  usage: [
    "tasks [--status STATUS] [--agent NAME] [--workflow NAME] [--user ID] [--limit N]",
    "tasks [--search WORDS] [--since DAY] [--until DAY] [--tool NAME] [--cause CAUSE] [the same flags]",
    "tasks TASK [--follow] [--cancel | --resume]",
  ],
  arity: [0, 1],
  options: {
    status: { type: "string" },
    agent: { type: "string" },
    workflow: { type: "string" },
    user: { type: "string" },
    search: { type: "string" },
    since: { type: "string" },
    until: { type: "string" },
    tool: { type: "string" },
    cause: { type: "string" },
    limit: { type: "string" },
    follow: { type: "boolean" },
    cancel: { type: "boolean" },
    resume: { type: "boolean" },
  },
  async run({ args: [id], flags, json, connect, report }) {
    const { follow, cancel, resume, status, agent, workflow, user, search: q, since, until, tool, cause } = flags;
    const filter = { status: status as Task["status"], agent, workflow, user, q, since, until, tool, cause };
    if (cancel && resume) throw misuse("Give either --cancel or --resume.");
    if (!id && (follow || cancel || resume)) throw misuse("--follow, --cancel and --resume need a task's id.");
    if (id && [...Object.values(filter), flags.limit].some((value) => value !== undefined))
      throw misuse("Flags such as --status, --search and --limit narrow the list, and take no task's id.");
    const limit = countArgument("--limit", flags.limit ?? "20");
    const client = connect();
    if (id) {
      const task = await client.tasks[cancel ? "cancel" : resume ? "resume" : "get"](id);
      if (!follow) {
        report(task, describe(task));
        if (!json) await noteFiles(client, task);
        return EXIT.ok;
      }
      const rested = await watch(client, task, {
        after: 0,
        prompts: process.stdin.isTTY && !json,
        json,
        cancels: false,
      });
      note(describeEnding(rested));
      await noteFiles(client, rested);
      return exitOf(rested);
    }
    const tasks: TaskSummary[] = [];
    for await (const task of client.tasks.list({ ...filter, limit: Math.min(limit, 100) }))
      if (tasks.push(task) === limit) break;
    const head = ["TASK", "STATUS", "NAME", "USER", "CREATED", "COST", "INPUT"];
    report(tasks, tasks.length > 0 ? table([head, ...tasks.map(rowOf)]) : "No tasks.");
    return EXIT.ok;
  },
});
