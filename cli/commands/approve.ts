import type { Decision, Pending, Task } from "../../client/index.ts";
import { isObject } from "../../src/lib/json.ts";
import { preview } from "../../src/lib/text.ts";
import { CliError, defineCommand, EXIT, type Invocation, jsonArgument, misuse } from "../common/command.ts";
import { askDecision } from "../common/prompt.ts";
import { describeEnding } from "../common/steps.ts";
import { table } from "../common/terminal.ts";

const options = {
  yes: { type: "boolean", short: "y" },
  reject: { type: "boolean" },
  retry: { type: "boolean" },
  answer: { type: "string" },
  value: { type: "string" },
  args: { type: "string" },
  comment: { type: "string" },
  actor: { type: "string" },
} as const;

function inbox(items: Pending[]): string {
  const row = ({ task_id, id, kind, tool, step, connection, args, value, message }: Pending): string[] => [
    task_id,
    id,
    kind,
    tool ?? step ?? connection ?? "",
    preview(message ?? JSON.stringify(args ?? value) ?? "", 60),
  ];
  return table([["TASK", "ITEM", "KIND", "FOR", "ABOUT"], ...items.map(row)]);
}

function choose({ id, status }: Task, pending: Pending[], wanted: string | undefined): Pending {
  const [item, another] = pending.filter((each) => wanted === undefined || each.id === wanted);
  if (another) throw misuse(`${id} waits for ${pending.length} items. Name one after the task.\n${inbox(pending)}`);
  if (!item) throw new CliError(`${id} is ${status} and has no open item${wanted ? ` ${wanted}` : ""}.`);
  return item;
}

function fromFlags(flags: Invocation<typeof options>["flags"], { kind }: Pending): Decision | undefined {
  const args = flags.args === undefined ? undefined : jsonArgument("--args", flags.args);
  if (args !== undefined && !isObject(args)) throw misuse("--args must be a JSON object.");
  const value = flags.value === undefined ? flags.answer : jsonArgument("--value", flags.value);
  const given: (Decision | false | undefined)[] = [
    flags.reject && { action: "reject" },
    flags.retry && { action: "retry" },
    flags.yes && args === undefined && value === undefined && { action: "approve" },
    args && { action: "approve", args },
    value !== undefined && { action: kind === "review" ? "approve" : "answer", value },
  ];
  const [decision, another] = given.filter((each) => typeof each === "object");
  if (another || (flags.value !== undefined && flags.answer !== undefined))
    throw misuse("Give only one of --yes, --reject, --retry, --args, --answer and --value.");
  return decision;
}

export const command = defineCommand({
  summary: "List what waits for a person, or decide on an item",
  usage: [
    "approve [--actor NAME]",
    "approve TASK [ITEM]",
    "approve TASK [ITEM] --yes | --reject | --retry | --args JSON | --answer TEXT | --value JSON [--comment TEXT] [--actor NAME]",
  ],
  arity: [0, 2],
  options,
  async run({ args: [id, wanted], flags, connect, report }) {
    if (!id && Object.keys(options).some((name) => name !== "actor" && name in flags))
      throw misuse("A decision needs a task's id. `reins approve` alone lists them.");
    const client = connect();
    const listed = async (task_id?: string): Promise<Pending[]> => {
      const items: Pending[] = [];
      for await (const item of client.tasks.pending({ task_id, actor: flags.actor })) items.push(item);
      return items;
    };
    if (!id) {
      const items = await listed();
      report(items, items.length > 0 ? inbox(items) : "Nothing is waiting.");
      return EXIT.ok;
    }
    const before = await client.tasks.get(id);
    // A grade is of a run that has ended, so only the inbox has its item.
    const isGrade = wanted === undefined ? before.pending.length === 0 : wanted.startsWith("grade_");
    const open = isGrade ? (await listed(id)).filter((each) => each.id.startsWith("grade_")) : before.pending;
    const item = choose(before, open, wanted);
    const given = fromFlags(flags, item);
    if (!given && !process.stdin.isTTY)
      throw misuse("Without a terminal, give the decision as a flag, such as --yes or --reject.");
    const decision = given ?? (await askDecision(item));
    if (!decision) return EXIT.waiting;
    const task = await client.tasks.decide(id, item.id, {
      ...decision,
      comment: decision.comment ?? flags.comment,
      actor: flags.actor,
    });
    report(task, isGrade ? "Your grade is recorded." : describeEnding(task));
    return EXIT.ok;
  },
});
