// What the soak's jobs are, whose they are, and what the stand-in model does with each.
import { COMPARE, EXTRACT } from "../../../src/features/memory/learning/prompts.ts";
import type { Completion, SeenRequest } from "../../../testing/stand-in/types.ts";

export const TOOL_TIMEOUT_S = 5;
export const TRIGGER_SECRET = "secret-of-the-sender";
/** What a refund asks for, and what a person who edits it allows. */
export const CENTS = { asked: 25_000, edited: 8000 };

/** Jobs are dealt in turn to this many places. Those of the first four have no user. */
const PLACES = 16;
const ANONYMOUS = 4;
/** The refunds that need an approval. */
const APPROVED = "[379]([.][a-c])?$";

/** The writes that each kind of job makes, as endings of its name. */
const WRITES = { clerk: [""], reader: [""], boss: [".a", ".b"], coder: [".a", ".b"], flow: [".a", ".b", ".c", ".z"] };
export type Kind = keyof typeof WRITES;

export function subjectOf(kind: string): object {
  return kind === "flow" ? { workflow: kind } : { agent: kind === "clerk" ? "clerk@live" : kind };
}

export function writesOf(job: string, kind: Kind): string[] {
  return WRITES[kind].map((ending) => job + ending);
}

/** Whether a person must allow this write: by the tool's rule, or by the workflow's sign-off. */
export function isGated(op: string): boolean {
  return new RegExp(APPROVED).test(op) || op.endsWith(".z");
}

export function answerOf(job: string): string {
  return `Done with ${job}`;
}

function numberOf(job: string): number {
  return Number(job.slice("job-".length));
}

/** It names a later job of the same user, which will recall it. A word that every memory has recalls none. */
export function factOf(job: string): string {
  return `Asked for ${job}, and will ask for job-${numberOf(job) + 10 * PLACES}`;
}

/** A job's name is all that its user says, so a name in a prompt shows whose words are there. */
export function userOf(job: string): string | undefined {
  const place = numberOf(job) % PLACES;
  return place < ANONYMOUS ? undefined : `user-${place}`;
}

/** One job of each user from before the soak, so that the first tasks have something to recall. */
export const EARLIER_JOBS: string[] = Array.from({ length: PLACES }, (_, n) => `job-${PLACES * 5000 + n}`).filter(
  userOf,
);

/** It goes on, as the model does, when the read runs out of attempts or a refund is rejected. */
const CODE = `await tools.find({ op: args.op }).catch(() => {});
for (const part of ["a", "b"]) await tools.refund({ op: args.op + "." + part, cents: ${CENTS.asked} }).catch(() => {});
return await tools.tag({ op: args.op });`;

const INSTRUCTIONS = { clerk: "Do the job.", reader: "Read it all.", boss: "Hand the work out.", coder: "Use code." };

/** The calls of each reply. No tool is in two of them. */
function planOf(system: string, op: string): NonNullable<Completion["calls"]>[] {
  const [refund, tag] = [
    { name: "refund", args: { op, cents: CENTS.asked } },
    { name: "tag", args: { op } },
  ];
  const finds = (length: number): { name: string; args: object }[] =>
    Array.from({ length }, (_, n) => ({ name: "find", args: { op: `${op} page ${n}` } }));
  if (system.includes(INSTRUCTIONS.boss))
    return [["a", "b"].map((part) => ({ name: "delegate", args: { agent: "clerk", task: `${op}.${part}` } }))];
  if (system.includes(INSTRUCTIONS.coder)) return [[{ name: "run_code", args: { code: CODE, args: { op } } }]];
  // The newest three results outlive a compaction, so it is the refund that is summarised.
  return system.includes(INSTRUCTIONS.reader) ? [[refund], finds(3), [tag]] : [finds(2), [refund, tag]];
}

/** It follows from the history alone, so a retry gets the same reply, and no write is asked for twice. */
export function replyTo({ system, messages, tools }: SeenRequest): Completion {
  const text = messages[0]?.text ?? "";
  if (system === COMPARE) return { text: JSON.stringify({ decisions: [{ new: 1, action: "add" }] }) };
  if (system === EXTRACT) {
    const said = (JSON.parse(text) as { turns: { role: string; text: string }[] }).turns.filter(
      ({ role }) => role === "user",
    );
    const memories = said.map((turn) => ({ text: factOf(turn.text), quote: turn.text, kind: "fact" }));
    return { text: JSON.stringify({ memories }) };
  }
  const op = /job-\d+(?:\.[a-z]\b)?/.exec(text)?.[0] ?? "";
  if (tools.length === 0) return { text: `The refund of ${op} has been dealt with.` };
  const plan = planOf(system, op);
  const last = messages.findLast(({ role }) => role === "tool")?.name;
  const calls = plan[plan.findIndex((step) => step.some(({ name }) => name === last)) + 1];
  return calls ? { calls } : { text: answerOf(op) };
}

/** By path under /v1, in the order in which they can be saved. */
export function definitionsFor(backend: string): Record<string, object> {
  const properties = { op: { type: "string" }, cents: { type: "integer" } };
  const parameters = { type: "object", properties, required: ["op"] };
  const tool = (name: string, terms: object): [string, object] => [
    `tools/${name}`,
    { description: name, parameters, http: { url: `${backend}/${name}` }, timeout_s: TOOL_TIMEOUT_S, ...terms },
  ];
  const tools = ["find", "tag", "refund"];
  const clerk = {
    instructions: INSTRUCTIONS.clerk,
    tools,
    skills: ["manners"],
    budget: { usd_per_day: 10_000, usd_per_user_per_day: 1000 },
    answer: { checks: [{ rule: "size(tool_calls) > 0", message: "Do the job first" }] },
    spot_check: { percent: 20, graders: [{ rule: "task.status == 'completed'" }] },
  };
  const value = { op: "${input}.z", cents: CENTS.asked };
  const steps = [
    { id: "parts", agent: "clerk", for_each: ["a", "b", "c"], input: "${input}.${item}" },
    { id: "signoff", needs: ["parts"], approval: { message: "Pay?", value } },
    { id: "pay", tool: "refund", input: "${steps.signoff.output}" },
  ];
  const verify = { scheme: "bearer", secret: "${secrets.SENDER}" };
  const trigger = (kind: string): [string, object] => [
    `triggers/${kind}`,
    { ...subjectOf(kind), verify, input: "${body.input}", user: "${body.user}" },
  ];
  return {
    "secrets/SENDER": { value: TRIGGER_SECRET },
    "models/default": { model: "stand-in", price: { input: 1, cached_input: 0.1, output: 4 } },
    "models/fast": { model: "stand-in", price: { input: 1, cached_input: 0.1, output: 4 } },
    "models/embedding": { model: "stand-in-embedding", price: { input: 0.1, output: 0 } },
    "skills/manners": { description: "Manners", body: "Be kind.", triggers: { keywords: ["job"] } },
    ...Object.fromEntries([
      tool("find", { effect: "read" }),
      tool("tag", { effect: "idempotent" }),
      tool("refund", { effect: "write", approval: `args.op.matches('${APPROVED}')` }),
    ]),
    "agents/clerk": clerk,
    "agents/clerk/labels/live": { version: 1 },
    // The query only makes the key differ.
    "agents/clerk?": { ...clerk, description: "The canary" },
    "agents/clerk/labels/live/canary": { version: 2, percent: 50 },
    "agents/reader": { instructions: INSTRUCTIONS.reader, tools, context: { max_turns: 2 } },
    "agents/coder": { instructions: INSTRUCTIONS.coder, tools: [...tools, "run_code"] },
    "agents/boss": { instructions: INSTRUCTIONS.boss, agents: ["clerk"] },
    "workflows/flow": { steps, output: "Done with ${input}" },
    ...Object.fromEntries(Object.keys(WRITES).map(trigger)),
    "alerts/busy": { when: "runs > 0" },
    "webhooks/all": { url: `${backend}/webhook` },
  };
}
