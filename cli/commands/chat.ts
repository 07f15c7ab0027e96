import { ReinsError, type Task } from "../../client/index.ts";
import { defineCommand, EXIT, exitOf, misuse } from "../common/command.ts";
import { ask } from "../common/prompt.ts";
import { describeEnding } from "../common/steps.ts";
import { noteFiles } from "../common/task-files.ts";
import { note } from "../common/terminal.ts";
import { watch } from "../common/watch.ts";

export const command = defineCommand({
  summary: "Talk to an agent, and decide on what it waits for",
  usage: ["chat AGENT [--user ID]", "chat --task TASK"],
  arity: [0, 1],
  options: { user: { type: "string" }, task: { type: "string" } },
  async run({ args: [agent], flags, json, connect }) {
    if ((agent === undefined) === (flags.task === undefined))
      throw misuse("Give either an agent, or --task to continue a chat.");
    if (flags.task !== undefined && flags.user !== undefined)
      throw misuse("A task keeps the user that it began with. Leave out --user.");
    const client = connect();
    const follow = async (started: Task, after: number): Promise<Task> => {
      const rested = await watch(client, started, { after, prompts: true, json, cancels: true, isUser: true });
      if (rested.status !== "completed") note(describeEnding(rested));
      return rested;
    };
    let task = flags.task === undefined ? undefined : await client.tasks.get(flags.task);
    if (process.stdin.isTTY) note("Ctrl+C cancels an answer. Ctrl+D or /exit leaves.");
    if (task) task = await follow(task, task.seq);

    // A message to a waiting task would only be queued, so an item left for later ends the chat.
    while (task?.status !== "waiting") {
      const input = (await ask("> "))?.trim();
      if (input === undefined || input === "/exit") break;
      if (!input) continue;
      try {
        const sent = await (task
          ? client.tasks.send(task.id, { input })
          : client.tasks.create({ agent, user: flags.user, input }));
        task = await follow(sent, task?.seq ?? 0);
      } catch (error) {
        const concernsMessage =
          error instanceof ReinsError && ["invalid_input", "budget_exceeded"].includes(error.code);
        if (!concernsMessage || !process.stdin.isTTY) throw error;
        note(error.message, "red");
      }
    }
    if (task) await noteFiles(client, task);
    if (task) note(`Continue with: reins chat --task ${task.id}`);
    return task ? exitOf(task) : EXIT.ok;
  },
});
