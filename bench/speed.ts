// Reins, with auth, traces and limits on, against a bare journalled loop on the same runtime and against its peers.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, loadavg } from "node:os";
import { join } from "node:path";
import { bundleWhole } from "../harness/workerd.ts";
import { ROOT } from "../harness/wrangler.ts";
import type { Row, SuiteOptions } from "./common/suite.ts";
import type { Contender } from "./speed/contender.ts";
import { floor } from "./speed/floor.ts";
import { installedPeers } from "./speed/peers.ts";
import { reins, reinsAt } from "./speed/reins.ts";
import { type Metrics, playRound } from "./speed/round.ts";
import { speedTable } from "./speed/table.ts";
import { startWorkload } from "./speed/workload.ts";

export async function speed({ rounds: count = 3, peers: wantsPeers, against }: SuiteOptions): Promise<Row[]> {
  if ((loadavg()[0] ?? 0) > availableParallelism()) {
    console.log("The machine is busy. Waiting for a core slows all alike, so do not trust the ratios of times.\n");
  }
  const peers = wantsPeers ? installedPeers() : [];
  const others = against ? [reinsAt("Other checkout", join(against, "src/index.ts"), bundleWhole)] : [];
  const contenders = [floor, reins, ...others, ...peers];
  // In the project, since the system's temporary folder may be in memory, where a commit costs nothing.
  mkdirSync(join(ROOT, ".cache"), { recursive: true });
  const folder = mkdtempSync(join(ROOT, ".cache", "speed-"));
  const workload = await startWorkload();
  const rounds: Map<Contender, Metrics>[] = [];
  try {
    for (let round = 0; round < count; round++) {
      const order = round % 2 === 0 ? contenders : contenders.toReversed();
      // Bytes do not vary from round to round, so they are counted once.
      rounds.push(await playRound(workload, order, { folder, weigh: round === count - 1 }));
    }
  } finally {
    await workload.close();
    rmSync(folder, { recursive: true, force: true });
  }
  return speedTable(rounds, peers, others);
}
