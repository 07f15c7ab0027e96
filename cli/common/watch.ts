import { type ReinsClient, ReinsError, type Task } from "../../client/index.ts";
import { isSleep } from "../../src/definitions/api/pending-kinds.ts";
import { asText } from "../../src/lib/json.ts";
import { EXIT } from "./command.ts";
import { ask, askDecision, type Choice } from "./prompt.ts";
import { describeEvent, describePending } from "./steps.ts";
import { note, print, printable } from "./terminal.ts";

export interface WatchOptions {
  /** The last event that has been shown. */
  after: number;
  /** Asks a person about each item that the task waits for. */
  prompts: boolean;
  json: boolean;
  /** Ctrl+C cancels the run. Otherwise it only stops the watching. */
  cancels: boolean;
  /** The person acts as the task's user, and may connect an account of their own. */
  isUser?: boolean;
}

/** One Ctrl+C can arrive twice within this time: from the terminal, and passed on by npx. */
const ECHO_MS = 1000;

/** Shows events until the task ends or waits. Returns the last one's number, and the text last streamed. */
async function show(
  client: ReinsClient,
  task: Task,
  { after, json, cancels }: WatchOptions,
): Promise<{ after: number; streamed: string }> {
  // In a pipe, standard output gets the answer alone.
  const streams = process.stdout.isTTY && !json;
  let [streamed, isMidLine] = ["", false];
  let pressedAt: number | undefined;
  const cancel = (): void => {
    if (pressedAt !== undefined) {
      if (performance.now() - pressedAt > ECHO_MS) process.exit(EXIT.interrupted);
      return;
    }
    pressedAt = performance.now();
    note("\nCancelling. Press Ctrl+C again to leave at once.");
    client.tasks.cancel(task.id, { run: task.run }).catch((error: Error) => {
      note(`reins: ${task.id} could not be cancelled: ${error.message}`, "red");
      process.exit(EXIT.interrupted);
    });
  };
  if (cancels) process.on("SIGINT", cancel);
  try {
    for await (const event of client.tasks.events(task.id, { after })) {
      if ("seq" in event) after = event.seq;
      if (event.type === "step.started") streamed = "";
      if (event.type === "text.delta" && streams) {
        process.stdout.write(printable(event.text));
        [streamed, isMidLine] = [streamed + event.text, !event.text.endsWith("\n")];
      }
      const lines = describeEvent(event);
      if (isMidLine && (lines.length > 0 || event.type === "end")) {
        print("");
        isMidLine = false;
      }
      for (const line of lines) note(line);
    }
  } finally {
    process.off("SIGINT", cancel);
  }
  return { after, streamed };
}

/** Prints the link, and takes codes until one confirms the grant. */
function connecting(client: ReinsClient, { id, user }: Task): Choice {
  return async (item) => {
    const { url } = await client.tasks.link(id, item.id);
    note(`Sign in at this link. The account will serve all tasks of the user ${user}.\n${url}`, "yellow");
    for (;;) {
      const code = await ask("The code that you are shown, or the address that you end at: ");
      if (!code?.trim()) return undefined;
      try {
        await client.users.confirmGrant({ code, user: user ?? undefined });
        // The confirmation has answered the item just so, and the same answer again changes nothing.
        return { action: "answer" };
      } catch (error) {
        if (!(error instanceof ReinsError) || (error.status !== 400 && error.status !== 403)) throw error;
        note(error.message, "red");
      }
    }
  };
}

/** Whether the task may have moved on. A refused decision, such as edited arguments that fail a check, is asked again. */
async function settleFirst(client: ReinsClient, task: Task, { isUser }: WatchOptions): Promise<boolean> {
  const { id, pending } = task;
  const item = pending.find(({ kind }) => !isSleep(kind));
  for (;;) {
    const decision = item && (await askDecision(item, isUser ? connecting(client, task) : undefined));
    if (!decision) return false;
    try {
      await client.tasks.decide(id, item.id, decision);
      return true;
    } catch (error) {
      if (!(error instanceof ReinsError) || (error.status !== 400 && error.status !== 409)) throw error;
      note(error.message, "red");
      if (error.status === 409) return true;
    }
  }
}

/** Follows a task until it has ended or is left waiting, and prints its answer: under --json, the task. */
export async function watch(client: ReinsClient, first: Task, options: WatchOptions): Promise<Task> {
  let [task, after] = [first, options.after];
  for (;;) {
    const shown = await show(client, task, { ...options, after });
    after = shown.after;
    task = await client.tasks.get(task.id);
    if (task.status === "running") continue;
    if (task.status === "waiting" && options.prompts && (await settleFirst(client, task, options))) continue;
    if (options.json) console.log(JSON.stringify(task));
    else if (task.output !== null && asText(task.output).trim() !== shown.streamed.trim()) print(asText(task.output));
    if (task.pending.some(({ kind }) => !isSleep(kind))) note(`Decide with: reins approve ${task.id}`);
    for (const item of task.pending.filter(({ kind }) => isSleep(kind)).slice(0, 10)) note(describePending(item));
    if (task.pending.some(({ signal }) => signal)) note(`Send one with: reins signal ${task.id} NAME`);
    return task;
  }
}
