import type { Shards } from "../../../lib/db/shards.ts";
import type { Retirement } from "./commit.ts";
import { type Draft, type Memory, sourcesOf } from "./memory.ts";
import { byOperator } from "./origin.ts";
import type { MemoryScope } from "./scope.ts";
import { type Removal, selectWithKin, type Withdrawal, withdraw } from "./withdraw.ts";

/**
 * Carries out what a flush decided, against the memories as they are now. A flush can be retried or approved long
 * after its run, so a fact may be older than its target, and in a pool the target may be an operator's. The fact is
 * then stored as superseded, and listed in `outdated`.
 */
export async function supersede(
  shards: Shards,
  scope: MemoryScope,
  facts: readonly Pick<Draft, "id" | "at" | "sources">[],
  wanted: readonly Retirement[],
): Promise<Withdrawal & { outdated: Map<string, string> }> {
  const kin =
    wanted.length > 0
      ? await shards.at(scope.id).all<Memory>(selectWithKin(wanted.map(({ memory_id }) => memory_id)))
      : [];
  const operators = await byOperator(shards, scope, kin);
  const current = (id: string | null): Memory[] => {
    const memory = kin.find((each) => each.id === id);
    if (memory?.status !== "superseded" || memory.kind === "episode")
      return memory?.status === "active" ? [memory] : [];
    // A summary that has absorbed the memory holds more than the model compared, so only that part of it is the target.
    return current(memory.superseded_by).map((next) => (next.kind === "summary" ? memory : next));
  };

  const removals: Removal[] = [];
  const outdated = new Map<string, string>();
  for (const fact of facts) {
    const targets = wanted.flatMap(({ memory_id, successor_id }) =>
      successor_id === fact.id ? current(memory_id) : [],
    );
    const stands = targets.find(
      ({ id, at, kind }) => operators.has(id) || (at > fact.at && kind !== "episode" && kind !== "summary"),
    );
    if (stands) for (const id of [fact.id, ...sourcesOf(fact)]) outdated.set(id, stands.id);
    else
      removals.push(
        ...targets.filter(({ at }) => at <= fact.at).map((memory) => ({ memory, successor: fact.id, until: fact.at })),
      );
  }
  const plan = await withdraw(shards, scope, removals, { isTasks: true });
  const yielded = [...outdated].map(([memory_id, successor_id]) => ({ memory_id, successor_id }));
  return { ...plan, retirements: [...plan.retirements, ...yielded], outdated };
}
