// Stand-ins for the user, the client and the staff. A request is not waited for, since only the virtual clock can end a
// wait inside it.
import { pendingItems } from "../../src/core/journal/state.ts";
import { hasEnded } from "../../src/core/journal/statechart.ts";
import { wordOf } from "./model.ts";

export class People {
  /** What was approved, as `{task, op, cents}`, and the items that were signed off. */
  approvals = [];
  signOffs = new Set();
  #decided = new Map();
  #signsNothing;
  #world;

  constructor(world) {
    this.#world = world;
  }

  #send(task, action, body = {}) {
    this.#world.guard(this.#world.api("POST", `/tasks/${task.state.task.id}/${action}`, body));
  }

  /** Whoever is asked about a write first looks in the backend. */
  #decision(task, call, { kind, tool, args, value }) {
    const { random, backend } = this.#world;
    if (kind === "unknown_outcome")
      return { action: backend.hasAppliedCall(task, call.id) ? "answer" : random.pick(["retry", "reject"]) };
    this.#signsNothing ??= kind === "review" ? random.chance(0.35) : undefined;
    if (kind === "review" && this.#signsNothing) return { action: "reject" };
    if (random.chance(0.3) || (kind === "approval" && backend.hasApplied(task, tool, args)))
      return { action: "reject" };
    if (kind === "client_tool") {
      backend.apply(task, call.id, tool, args);
      return random.chance(0.8) && { action: "answer", value: "Signed" };
    }
    if (kind === "review") {
      if (value?.op) this.signOffs.add(value.op);
      return { action: "approve" };
    }
    const edit = args.cents === 25_000 && random.chance(0.4) ? { ...args, cents: 8000 } : undefined;
    if (edit && backend.hasApplied(task, tool, edit)) return { action: "reject" };
    this.approvals.push({ task, ...(edit ?? args) });
    return { action: "approve", args: edit };
  }

  /** A decision may be put off, or sent twice. */
  decide() {
    const { random, tasks } = this.#world;
    for (const task of tasks()) {
      for (const call of task.state.calls.filter(({ pending }) => pending && random.chance(0.6))) {
        const { id } = call.pending;
        const decision = this.#decided.get(id) ?? this.#decision(task, call, call.pending);
        this.#decided.set(id, decision);
        for (let copies = decision ? random.pick([1, 2]) : 0; copies > 0; copies--)
          this.#send(task.root, `pending/${id}`, decision);
      }
    }
  }

  async meddle() {
    const { random, tasks, model } = this.#world;
    const roots = tasks().filter((task) => task.root === task);
    const root = random.pick(roots);
    const { phase, flow, usage, task, seq } = root.state;
    if (random.chance(0.04)) await this.#world.crash(random.pick(tasks()));
    else if (random.chance(0.015)) this.#send(random.chance(0.7) ? root : random.pick(tasks()), "cancel");
    else if (random.chance(0.01)) model.outageUntil = Date.now() + 120_000;
    else if (random.chance(0.4) && (phase === "failed" || phase === "stopped")) this.#send(root, "resume");
    else if (!flow && random.chance(hasEnded(phase) ? 0.4 : 0.04))
      this.#send(root, "messages", { input: `Also ${seq}. My fruit is ${wordOf(task.user)}` });
    else if (!flow && usage.steps > 0 && roots.length < 2 && random.chance(0.03))
      this.#send(root, "fork", { step: 1 + random.below(usage.steps) });
    else if (random.chance(0.7)) this.decide();
  }

  /** Whether something waits that nobody is going to settle in a hurry, so that it is worth letting it expire. */
  get isAnyInDoubt() {
    return this.#world.tasks().some(({ state }) => pendingItems(state).some(({ kind }) => kind === "unknown_outcome"));
  }
}
