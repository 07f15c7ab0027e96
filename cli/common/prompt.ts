import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { Decision, Pending } from "../../client/index.ts";
import { isObject, parseExact } from "../../src/lib/json.ts";
import { decodeStrictly } from "../../src/lib/reading/decode.ts";
import { CliError } from "./command.ts";
import { describePending } from "./steps.ts";
import { note } from "./terminal.ts";

let piped: AsyncIterator<string> | undefined;
const history: string[] = [];

/** One line, or undefined at the end of the input or on Ctrl+C. Between questions Ctrl+C is a plain signal. */
export async function ask(question: string, { hidden = false } = {}): Promise<string | undefined> {
  const { stdin: input, stderr } = process;
  if (!input.isTTY) {
    piped ??= createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })[Symbol.asyncIterator]();
    return (await piped.next()).value;
  }
  if (hidden) stderr.write(question);
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : stderr;
  const lines = createInterface({ input, output, terminal: true, history: hidden ? [] : history });
  const answer = await new Promise<string | undefined>((resolve) => {
    lines.once("close", () => resolve(undefined)).question(question, resolve);
  });
  lines.close();
  if (hidden || answer === undefined) stderr.write("\n");
  return answer;
}

/** A line typed while the task ran was not meant for a question that had not been shown yet. */
async function discardTypeAhead(): Promise<void> {
  const { stdin } = process;
  if (!stdin.isTTY) return;
  stdin.setRawMode(true).resume();
  await new Promise((resolve) => setTimeout(resolve, 50));
  stdin.setRawMode(false).pause();
}

/** All of standard input, without its last line break. */
export async function readInput(): Promise<string> {
  const text = decodeStrictly(await buffer(process.stdin));
  if (!text.ok) throw new CliError("Standard input is not valid UTF-8. Convert it first.");
  return text.value.replace(/\r?\n$/, "");
}

/** Each gives a decision, or undefined to have the choice asked again. */
export type Choice = (item: Pending) => Promise<Decision | undefined>;

const reject: Choice = async () => {
  const comment = await ask("Why (optional)? ");
  return comment === undefined ? undefined : { action: "reject", comment: comment.trim() || undefined };
};

const answer: Choice = async ({ kind }) => {
  const text = await ask(kind === "question" ? "Answer: " : "Result (JSON or text): ");
  return text?.trim()
    ? { action: "answer", value: kind === "question" ? text : (parseExact(text) ?? text) }
    : undefined;
};

const edit: Choice = async ({ kind, value }) => {
  const isText = kind === "review" && typeof value === "string";
  const text = await ask(isText ? "New text: " : "New JSON: ");
  if (!text?.trim()) return undefined;
  const edited = isText ? text : parseExact(text);
  if (kind === "review" && edited !== undefined) return { action: "approve", value: edited };
  if (isObject(edited)) return { action: "approve", args: edited };
  note(`That is not ${kind === "review" ? "JSON" : "a JSON object"}.`, "red");
  return undefined;
};

const VERDICTS: Record<string, Choice> = { yes: async () => ({ action: "approve" }), no: reject, edit };
const WAKING = { question: "Wake it now?", choices: { yes: async (): Promise<Decision> => ({ action: "answer" }) } };
type Menu = { question: string; choices: Record<string, Choice> };
const MENUS: Record<Pending["kind"], Menu> = {
  approval: { question: "Approve?", choices: VERDICTS },
  review: { question: "Approve?", choices: VERDICTS },
  question: { question: "Answer it?", choices: { yes: answer, no: reject } },
  client_tool: { question: "Give its result?", choices: { yes: answer, no: reject } },
  handover: {
    question: "Take the conversation over?",
    choices: { yes: async () => ({ action: "approve" }), no: reject },
  },
  authorization: {
    question: "Has the user connected it?",
    choices: { yes: async () => ({ action: "answer" }), no: reject },
  },
  timer: WAKING,
  signal: WAKING,
  unknown_outcome: {
    question: "Did it happen?",
    choices: { yes: answer, no: reject, retry: async () => ({ action: "retry" }) },
  },
};

/**
 * The person's decision, or undefined to leave the item open. There is no default: Enter alone decides nothing.
 * `connect` is for a person who acts as the task's user, and so may give its grant.
 */
export async function askDecision(item: Pending, connect?: Choice): Promise<Decision | undefined> {
  await discardTypeAhead();
  note(`\n${describePending(item)}`, "yellow");
  const direct = item.kind === "question" && (await answer(item));
  if (direct) return direct;
  const { question, choices }: Menu =
    connect && item.kind === "authorization"
      ? { question: "Connect your account?", choices: { yes: connect, no: reject } }
      : MENUS[item.kind];
  const words = [...Object.keys(choices), "later"];
  for (;;) {
    const line = await ask(`${question} ${words.map((word) => `[${word[0]}]${word.slice(1)}`).join(", ")}: `);
    // A Chinese keyboard often gives full-width letters.
    const typed = line?.normalize("NFKC").trim().toLowerCase();
    const word = words.find((each) => typed === each || typed === each[0]);
    if (typed === undefined || word === "later") return undefined;
    const decision = word && (await choices[word]?.(item));
    if (decision) return decision;
  }
}
